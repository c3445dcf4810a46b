/* Tests whether each figure of each matched point changed by more than its tolerance and its noise. */
#ifndef CMD_COMPARE_CHANGE_H
#define CMD_COMPARE_CHANGE_H

#include "cmd/compare/noise.h"
#include "cmd/compare/options.h"
#include "cmd/compare/pairs.h"

/* From the least to the most worth telling. */
enum change_kind {
    CHANGE_UNMEASURED,
    CHANGE_SAME,
    CHANGE_NOISE,
    CHANGE_BETTER,
    CHANGE_UNSURE,
    CHANGE_WORSE,
    CHANGE_KINDS
};

/*
 * The ways to estimate a shift and its noise. Trimming a fifth at each end keeps one odd repeat from
 * deciding. The scatter of a new run that collapses would hide the collapse, so the old noise is also tried
 * alone. The plain means are the sharpest where no repeat is odd, and serve only to rule a loss out.
 */
enum estimate { TRIMMED, TRIMMED_WITH_OLD_NOISE, PLAIN, ESTIMATES };

/* Of the logarithms. Its variance is weight times that of the noise. */
struct shift {
    float size, weight;
    struct noise noise;
};

struct change {
    enum figure figure;
    enum change_kind kind;
    float before, after; /* the medians of the repeats, NAN without any */
    float p_value;       /* NAN if neither side has repeats */
    struct shift shifts[ESTIMATES];
};

/*
 * For each pair, a change of each judged figure, in one array for the caller to free. NULL without memory. It
 * also gives the smallest change for the worse, in percent, that would have shown in every one.
 */
struct change *judge_changes(const struct results *results, const pair_list *pairs,
                             const struct compare_options *options, double *visible_pct);

static inline double change_pct(const struct change *change)
{
    const double difference = (double)change->after - change->before;

    return difference == 0 ? 0 : 100 * difference / change->before;
}

/* Positive for the worse. */
static inline double change_loss_pct(const struct change *change)
{
    return figures[change->figure].more_is_better ? -change_pct(change) : change_pct(change);
}

#endif
