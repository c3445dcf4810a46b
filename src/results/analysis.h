/* Follows one test's points: gives each to the gate, marks the knees, and draws the conclusions. */
#ifndef RESULTS_ANALYSIS_H
#define RESULTS_ANALYSIS_H

#include "results/conclude/conclude.h"
#include "results/gate.h"
#include "results/repeats.h"

/*
 * The thresholds of `depth` hold at the knee only. So its points wait in a block until every curve through
 * them is whole: a block has each value of the swept setting, and of all settings that vary faster.
 */
struct analysis {
    const struct test_sweep *test;
    struct files *files;
    struct gate *gate;
    struct sweep_rows rows, block_rows;
    struct buffer block; /* of struct waiting_point */
    size_t block_size;
    bool lacks_memory;
};

struct analysis analysis_for(const struct test_sweep *test, struct files *files, struct gate *gate);

/* Takes each row before it is written, and sets its verdict and its knee cell. */
void analysis_add_row(struct analysis *analysis, struct row *row, bool stands_for_the_point);

/* Takes each finished summary: those of a point's rails, and then that of any total. */
void analysis_add_summary(struct analysis *analysis, struct summary *summary, bool stands_for_the_point);

/* Gives the conclusions, also from a curve that was cut short, and frees the analysis. Free the answers. */
bool analysis_finish(struct analysis *analysis, struct answers *answers, struct error *error);

#endif
