/* Maps values to pixels, and chooses the ticks of an axis. */
#ifndef CMD_REPORT_SCALE_H
#define CMD_REPORT_SCALE_H

#include "results/figures.h"

enum { MAX_TICKS = 16 };

/* The values that a scale must hold. */
struct extent {
    double low, high, least_positive;
};

struct scale {
    enum unit unit;
    bool log;
    double low, high; /* in values */
    double from, to;  /* in pixels */
    double ticks[MAX_TICKS];
    size_t tick_count;
};

struct extent extent_empty(void);
void extent_add(struct extent *extent, double value);

/* For what was measured: from zero, or logarithmic for times that span much. */
struct scale scale_of_figures(enum unit unit, struct extent extent, double from, double to);

/* For what was swept: just wide enough. */
struct scale scale_of_steps(enum unit unit, struct extent extent, bool log, double from, double to);

/* A logarithmic scale has zero at its low end. */
double scale_place(const struct scale *scale, double value);
struct phrase scale_label(const struct scale *scale, double tick);

#endif
