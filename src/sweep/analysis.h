#ifndef SWEEP_ANALYSIS_H
#define SWEEP_ANALYSIS_H

#include "output/message_counts.h"
#include "sweep/thresholds.h"

/* Gathers a study's points as they end, and draws a conclusion as soon as a curve is whole. */
struct analysis {
    const struct test_sweep *test;
    struct files *files;
    struct message_counts *misses; /* of the thresholds */
    struct finding *block;
    size_t block_size, count;
    FILE *out;
    char *text;
    size_t text_size;
};

/* Close it even on failure. */
bool analysis_open(struct analysis *analysis, const struct test_sweep *test, struct files *files,
                   struct message_counts *misses, struct error *error);

/* Each rail of a point is judged; its only rail, or the total, is added. */
void analysis_judge(struct analysis *analysis, const struct summary *summary);
void analysis_add(struct analysis *analysis, const struct finding *finding);

/* The conclusions, including those from a curve that was cut short. */
const char *analysis_finish(struct analysis *analysis);
void analysis_close(struct analysis *analysis);

#endif
