#include "cmd/compare/change.h"

#include "cmd/csv_read/figure.h"
#include "stats/spread.h"

#include <math.h>

/* Figures are kept as floats, whose rounding must not push a change of exactly the tolerance over it. */
#define ROUNDING_PCT 1e-4

struct repeats {
    double count, mean;
    double variance; /* of the mean; NAN for a single repeat */
};

static struct repeats repeats_of(const struct results *results, const struct repeat_set *set,
                                 enum figure figure)
{
    const uint32_t count = repeats_values(results, set, figure);

    if (!count)
        return (struct repeats){0, NAN, NAN};
    const struct spread spread = spread_of(results->scratch, count);
    const double standard_error = (spread.high - spread.mean) / student_t95(count - 1);
    return (struct repeats){count, spread.mean, standard_error * standard_error};
}

/* How far apart the means may lie by chance, 19 times in 20. NAN if neither side was repeated. */
static double noise_between(struct repeats a, struct repeats b)
{
    if (a.count < 2 || b.count < 2) {
        const struct repeats many = a.count < 2 ? b : a;

        /* The prediction interval for one more repeat. */
        return student_t95(many.count - 1) * sqrt(many.variance * (many.count + 1));
    }
    const double variance = a.variance + b.variance;
    if (variance == 0)
        return 0;
    /* Welch's test. */
    const double freedom =
        variance * variance /
        (a.variance * a.variance / (a.count - 1) + b.variance * b.variance / (b.count - 1));
    return student_t95(round(freedom)) * sqrt(variance);
}

struct change change_between(const struct results *results, const struct repeat_set *before,
                             const struct repeat_set *after, enum figure figure, double tolerance_pct)
{
    const struct repeats old = repeats_of(results, before, figure), new = repeats_of(results, after, figure);
    const double difference = new.mean - old.mean, noise = noise_between(old, new);
    struct change change = {old.mean, new.mean, difference == 0 ? 0 : 100 * difference / old.mean,
                            VERDICT_UNKNOWN, !isnan(noise)};

    if (isnan(difference))
        return change;
    if (fabs(change.pct) <= tolerance_pct + ROUNDING_PCT)
        change.verdict = VERDICT_SAME;
    else if (fabs(difference) <= noise)
        change.verdict = VERDICT_NOISE;
    else
        change.verdict = (difference > 0) == figures[figure].more_is_better ? VERDICT_BETTER : VERDICT_WORSE;
    return change;
}
