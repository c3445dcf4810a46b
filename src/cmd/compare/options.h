/* What compare judges, and by which tolerances. */
#ifndef CMD_COMPARE_OPTIONS_H
#define CMD_COMPARE_OPTIONS_H

#include "results/figures.h"

enum { MAX_JUDGED = 8 };

struct compare_options {
    double tolerance_pct;
    double figure_tolerance_pct[FIGURE_COUNT]; /* NAN where tolerance_pct holds */
    enum figure judged[MAX_JUDGED];
    size_t judged_count;
    bool figures_given; /* else the first judged figure is each point's rate_figure() */
    bool tolerance_given;
    bool strict, quiet;
    const char *json; /* or NULL */
};

struct compare_options compare_defaults(void);

/* The values of --figures and --tolerance. */
bool compare_parse_figures(const char *list, struct compare_options *options, struct error *error);
bool compare_parse_tolerance(const char *list, struct compare_options *options, struct error *error);

/* Refuses a tolerance for a figure that is not judged. */
bool compare_options_check(const struct compare_options *options, struct error *error);

enum figure judged_figure(const struct compare_options *options, size_t index, const struct point *point);
double tolerance_of(const struct compare_options *options, enum figure figure);

#endif
