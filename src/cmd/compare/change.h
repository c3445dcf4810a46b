/* Tests whether a figure changed by more than its noise. */
#ifndef CMD_COMPARE_CHANGE_H
#define CMD_COMPARE_CHANGE_H

#include "cmd/csv_read/repeat_set.h"

/* From the least to the most worth telling. */
enum verdict { VERDICT_UNKNOWN, VERDICT_SAME, VERDICT_NOISE, VERDICT_BETTER, VERDICT_WORSE, VERDICT_COUNT };

struct change {
    double before, after, pct; /* the means of the repeats, NAN without any */
    enum verdict verdict;
    bool noise_known;
};

struct change change_between(const struct results *results, const struct repeat_set *before,
                             const struct repeat_set *after, enum figure figure, double tolerance_pct);

#endif
