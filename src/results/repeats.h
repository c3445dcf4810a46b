/* Combines the repeats of a point. */
#ifndef RESULTS_REPEATS_H
#define RESULTS_REPEATS_H

#include "results/io/files.h"
#include "stats/spread.h"

/* The repeats of one point on one rail, taken together. */
struct summary {
    /* Medians of the rates and percentiles, extremes and sums of the rest, and the worst status. */
    struct row row;
    struct histogram histogram;
    size_t runs, measured;
    struct spread rate, p50;
    size_t misses;               /* repeats whose verdict is fail */
    struct row worst_miss;       /* the worst of those */
    struct row most_errors;      /* the repeat with the highest row_errors() */
    struct row slowest;          /* the repeat with the lowest rate or, for round trips, the highest median */
    struct row_position typical; /* the repeat with the median rate */

    struct repeat *repeats;
    double *scratch;
};

bool summary_open(struct summary *summary, size_t most_repeats, struct error *error);
void summary_close(struct summary *summary);

void summary_restart(struct summary *summary);
void summary_add(struct summary *summary, const struct row *row, const struct histogram *histogram);
void summary_finish(struct summary *summary);

#endif
