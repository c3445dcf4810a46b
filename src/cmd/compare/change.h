/* Tests whether each figure of each matched point changed by more than its tolerance and its noise. */
#ifndef CMD_COMPARE_CHANGE_H
#define CMD_COMPARE_CHANGE_H

#include "cmd/compare/noise.h"
#include "cmd/compare/options.h"
#include "cmd/compare/pairs.h"

/* From the least to the most worth telling. */
enum change_kind { CHANGE_UNKNOWN, CHANGE_SAME, CHANGE_NOISE, CHANGE_BETTER, CHANGE_WORSE, CHANGE_KINDS };

/* The scatter of a new run that collapses would hide the collapse, so the old noise is also tried alone. */
enum noise_source { NOISE_OF_BOTH, NOISE_OF_OLD, NOISE_SOURCES };

struct change {
    enum figure figure;
    enum change_kind kind;
    float before, after; /* the medians of the repeats, NAN without any */
    float shift, weight; /* of the trimmed means of the logarithms; see noise_p_value */
    float p_value;       /* NAN if neither side has repeats */
    struct noise noise[NOISE_SOURCES];
};

/* For each pair, a change of each judged figure, in one array for the caller to free. NULL without memory. */
struct change *judge_changes(const struct results *results, const pair_list *pairs,
                             const struct compare_options *options);

static inline double change_pct(const struct change *change)
{
    const double difference = (double)change->after - change->before;

    return difference == 0 ? 0 : 100 * difference / change->before;
}

#endif
