/* Combines the repeats of a point. */
#ifndef RESULTS_REPEATS_H
#define RESULTS_REPEATS_H

#include "results/figures.h"
#include "stats/spread.h"
#include "util/list.h"

struct repeat {
    int64_t number;
    double figures[FIGURE_COUNT];
};

/* The repeats of one point on one rail or path, taken together. It starts zeroed. */
struct summary {
    struct row row;              /* each figure combined as its table says, and the worst status */
    struct histogram *histogram; /* NULL if no repeat came with one */
    size_t runs;
    LIST(struct repeat) measured;

    /* Once it is finished, and if any repeat was measured. */
    struct spread spread;         /* of summary_figure() */
    const struct repeat *slowest; /* by that figure */
    const struct repeat *typical; /* it has the median rate */
};

/* The figure that a point is about: its median round trip, or else its rate. */
enum figure summary_figure(const struct point *point);

/* Both are false if memory runs out. The histogram may be NULL. */
bool summary_add(struct summary *summary, const struct row *row, const struct histogram *histogram);
bool summary_finish(struct summary *summary);
void summary_free(struct summary *summary);

#endif
