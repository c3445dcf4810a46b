#include "cmd/compare/change.h"

#include "stats/spread.h"

#include <math.h>
#include <stdlib.h>

/* Figures are kept as floats, whose rounding must not push a change of exactly the tolerance over it. */
#define ROUNDING_PCT 1e-4

/* The chance that two runs of the same system show any change, for better or worse. */
#define SIGNIFICANCE_LEVEL 0.05

/* Stands in for 0, which has no logarithm. */
#define LEAST_VALUE 1e-9

/* False if no repeat has the figure. */
static bool summarize(const struct results *results, const struct repeat_set *set, enum figure figure,
                      float *median, struct trimmed_mean *of_logs)
{
    const uint32_t count = repeats_values(results, set, figure);

    *median = NAN;
    if (!count)
        return false;
    *median = (float)median_of(results->scratch, count);
    for (uint32_t i = 0; i < count; i++)
        results->scratch[i] = log(fmax(results->scratch[i], LEAST_VALUE));
    *of_logs = trimmed_mean_of(results->scratch, count);
    return true;
}

static struct change measure_change(const struct results *results, const struct point_pair *pair,
                                    enum figure figure)
{
    struct change change = {.figure = figure, .p_value = NAN};
    struct trimmed_mean old, new;

    /* A step's row has the rate of the whole cycle, so only its time tells which step changed. */
    if (pair_either(pair)->rows->kind == KIND_STEP && (figure == FIGURE_RATE || figure == FIGURE_GBIT))
        return change;

    const bool has_old = summarize(results, &pair->sides[OLD], figure, &change.before, &old);
    const bool has_new = summarize(results, &pair->sides[NEW], figure, &change.after, &new);

    if (!has_old || !has_new)
        return change;
    change.kind = CHANGE_SAME;
    change.shift = (float)(new.mean - old.mean);
    change.weight = (float)(1 / old.kept + 1 / new.kept);
    change.noise[NOISE_OF_BOTH] = noise_pooled(old.noise, new.noise);
    change.noise[NOISE_OF_OLD] = old.noise;
    return change;
}

/* Tests one figure of all points, which lies at every stride-th place. */
static void test_figure(struct change *changes, size_t count, size_t stride)
{
    struct noise typical[NOISE_SOURCES];

    for (enum noise_source source = 0; source < NOISE_SOURCES; source++) {
        struct noise_survey survey = {0};

        for (size_t i = 0; i < count; i++)
            noise_survey_add(&survey, changes[i * stride].noise[source]);
        typical[source] = noise_typical(&survey);
    }
    for (size_t i = 0; i < count; i++) {
        struct change *change = &changes[i * stride];
        double least = 1;

        if (change->noise[NOISE_OF_BOTH].freedom == 0)
            continue;
        for (enum noise_source source = 0; source < NOISE_SOURCES; source++)
            least = fmin(
                least, noise_p_value(change->shift, change->weight, change->noise[source], typical[source]));
        change->p_value = (float)(least * NOISE_SOURCES);
    }
}

static enum change_kind classify(const struct change *change, double tolerance_pct, double p_bound)
{
    const double pct = change_pct(change);

    if (change->kind == CHANGE_UNKNOWN)
        return CHANGE_UNKNOWN;
    if (fabs(pct) <= tolerance_pct + ROUNDING_PCT)
        return CHANGE_SAME;
    if (change->p_value > p_bound || pct * change->shift < 0)
        return CHANGE_NOISE;
    return (pct > 0) == figures[change->figure].more_is_better ? CHANGE_BETTER : CHANGE_WORSE;
}

static bool classify_all(struct change *changes, size_t count, const struct compare_options *options)
{
    double *p_values = calloc(count + 1, sizeof *p_values);
    size_t tests = 0;

    if (!p_values)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!isnan(changes[i].p_value))
            p_values[tests++] = changes[i].p_value;
    const double p_bound = holm_bound(p_values, tests, SIGNIFICANCE_LEVEL);
    free(p_values);
    for (size_t i = 0; i < count; i++)
        changes[i].kind = classify(&changes[i], tolerance_of(options, changes[i].figure), p_bound);
    return true;
}

struct change *judge_changes(const struct results *results, const pair_list *pairs,
                             const struct compare_options *options)
{
    const size_t judged = options->judged_count;
    struct change *changes = calloc((pairs->count + 1) * judged, sizeof *changes);

    if (!changes)
        return NULL;
    for (size_t f = 0; f < judged; f++) {
        for (size_t i = 0; i < pairs->count; i++) {
            const struct point *point = repeats_point(results, pair_either(&pairs->items[i]));

            changes[i * judged + f] =
                measure_change(results, &pairs->items[i], judged_figure(options, f, point));
        }
        test_figure(changes + f, pairs->count, judged);
    }
    if (classify_all(changes, pairs->count * judged, options))
        return changes;
    free(changes);
    return NULL;
}
