/* Draws a line chart. */
#ifndef CMD_REPORT_PLOT_H
#define CMD_REPORT_PLOT_H

#include "cmd/report/html.h"
#include "results/figures.h"
#include "results/store.h"

#include <stdio.h>

enum { MAX_CURVES = COLOURS, MAX_DOTS = 160 };

struct dot {
    double x;
    struct range y;
    const struct csv_row *failure;
    bool knee;
};

struct plot_curve {
    struct name name;
    struct dot dots[MAX_DOTS];
    size_t count, stride, offered;
    double peak; /* an x to mark with a line, or 0 */
};

/* A line chart. */
struct plot {
    const struct results *results;
    struct phrase title, x_title;
    const char *detail;
    enum unit x_unit, y_unit;
    bool log_x, lines_only;
    double line_rate; /* a y to mark with a line, or 0 */
    struct plot_curve curves[MAX_CURVES];
    size_t count;
};

/* NULL without memory. plot_finish draws it, unless it has nothing to show, and frees it. */
struct plot *plot_new(const struct results *results, const char *x_title, enum unit x_unit, enum unit y_unit);
void plot_finish(struct plot *plot, FILE *out);

/* There must be room for the curve. Of more than MAX_DOTS dots, neighbours merge and keep their extremes. */
struct plot_curve *plot_add_curve(struct plot *plot, const struct name *name, size_t dots);
void curve_add(struct plot_curve *curve, struct dot dot);

struct dot dot_of(const struct results *results, const struct repeat_set *set, enum figure figure, double x);

/* The hover text of a mark: what it is, then its value, spread and failure. */
void put_tip(FILE *out, const struct results *results, const char *what, enum unit unit,
             const struct dot *dot);

#endif
