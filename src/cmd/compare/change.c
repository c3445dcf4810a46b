#include "cmd/compare/change.h"

#include <math.h>
#include <stdlib.h>

/* Figures are kept as floats, whose rounding must not push a change of exactly the tolerance over it. */
#define ROUNDING_PCT 1e-4

/* The chance that two runs of the same system show any change, for better or worse. */
#define SIGNIFICANCE_LEVEL 0.05

/* The chance that a loss of twice the tolerance is ruled out all the same. It adds up to 4%. */
#define PLAIN_RISK 0.035
#define TRIMMED_RISK 0.005

/* No run could rule out twice a tolerance of 0, so the loss that must be is at least this far above it. */
#define LEAST_MARGIN_PCT 5

/* Without repeats, noise explains neither a rate that falls by a third nor a time that doubles. */
#define GROSS_FALL_PCT (100.0 / 3)
#define GROSS_RISE_PCT 100.0

/* Stands in for 0, which has no logarithm. */
#define LEAST_VALUE 1e-9

struct means {
    struct trimmed_mean trimmed, plain; /* of the logarithms */
};

/* False if no repeat has the figure. */
static bool summarize(const struct results *results, const struct repeat_set *set, enum figure figure,
                      float *median, struct means *means)
{
    const struct range range = repeats_range(results, set, figure);

    *median = (float)range.median;
    if (!range.count)
        return false;
    for (size_t i = 0; i < range.count; i++)
        results->scratch[i] = log(fmax(results->scratch[i], LEAST_VALUE));
    means->trimmed = trimmed_mean_of(results->scratch, range.count, range.count / 5);
    means->plain = trimmed_mean_of(results->scratch, range.count, 0);
    return true;
}

static struct shift shift_between(struct trimmed_mean old, struct trimmed_mean new)
{
    return (struct shift){.size = (float)(new.mean - old.mean),
                          .weight = (float)(1 / old.kept + 1 / new.kept),
                          .noise = noise_pooled(old.noise, new.noise)};
}

static struct change measure_change(const struct results *results, const struct point_pair *pair,
                                    enum figure figure)
{
    struct change change = {.figure = figure, .before = NAN, .after = NAN, .p_value = NAN};
    struct means old, new;

    /* A step's row has the rate of the whole cycle, so only its time tells which step changed. */
    if (pair_either(pair)->rows->kind == KIND_STEP && (figure == FIGURE_RATE || figure == FIGURE_GBIT))
        return change;

    const bool has_old = summarize(results, &pair->sides[OLD], figure, &change.before, &old);
    const bool has_new = summarize(results, &pair->sides[NEW], figure, &change.after, &new);

    if (!has_old || !has_new)
        return change;
    change.kind = CHANGE_SAME;
    change.shifts[PLAIN] = shift_between(old.plain, new.plain);
    change.shifts[TRIMMED] = change.shifts[TRIMMED_WITH_OLD_NOISE] = shift_between(old.trimmed, new.trimmed);
    change.shifts[TRIMMED_WITH_OLD_NOISE].noise = old.trimmed.noise;
    return change;
}

static double standard_error(const struct shift *shift)
{
    return sqrt((double)shift->weight * shift->noise.variance);
}

/* The two-sided chance of a shift this far from the supposed one. */
static double p_value_of(const struct shift *shift, double supposed)
{
    if (shift->noise.freedom == 0)
        return 1;
    return student_p_value((shift->size - supposed) / standard_error(shift), shift->noise.freedom);
}

/* Tests one figure of all points, which lies at every stride-th place. */
static void test_figure(struct change *changes, size_t count, size_t stride)
{
    for (enum estimate estimate = 0; estimate < ESTIMATES; estimate++) {
        struct noise_survey survey = {0};

        for (size_t i = 0; i < count; i++)
            noise_survey_add(&survey, changes[i * stride].shifts[estimate].noise);

        const struct noise typical = noise_typical(&survey);

        for (size_t i = 0; i < count; i++) {
            struct noise *noise = &changes[i * stride].shifts[estimate].noise;

            *noise = noise_moderated(*noise, typical);
        }
    }
    for (struct change *change = changes; change < changes + count * stride; change += stride)
        if (change->shifts[TRIMMED].noise.freedom > 0)
            change->p_value = (float)(2 * fmin(p_value_of(&change->shifts[TRIMMED], 0),
                                               p_value_of(&change->shifts[TRIMMED_WITH_OLD_NOISE], 0)));
}

static bool rules_out_loss(const struct change *change, double loss_pct)
{
    const double sign = figures[change->figure].more_is_better ? -1 : 1;
    const double loss = log(fmax(1 + sign * loss_pct / 100, LEAST_VALUE));
    const struct shift *plain = &change->shifts[PLAIN], *trimmed = &change->shifts[TRIMMED];

    return (sign * (loss - plain->size) > 0 && p_value_of(plain, loss) / 2 <= PLAIN_RISK) ||
           (sign * (loss - trimmed->size) > 0 && p_value_of(trimmed, loss) / 2 <= TRIMMED_RISK);
}

static double gross_pct(enum figure figure)
{
    return figures[figure].more_is_better ? GROSS_FALL_PCT : GROSS_RISE_PCT;
}

static enum change_kind classify(const struct change *change, const struct compare_options *options,
                                 double p_bound)
{
    const double tolerance = tolerance_of(options, change->figure), loss = change_loss_pct(change);
    const bool is_within = fabs(loss) <= tolerance + ROUNDING_PCT;

    if (change->kind == CHANGE_UNMEASURED)
        return CHANGE_UNMEASURED;
    if (isnan(change->p_value) && !options->tolerance_given)
        return loss >= gross_pct(change->figure) ? CHANGE_WORSE : CHANGE_UNSURE;
    if (!is_within && !(change->p_value > p_bound) && change_pct(change) * change->shifts[TRIMMED].size >= 0)
        return loss > 0 ? CHANGE_WORSE : CHANGE_BETTER;
    if (!isnan(change->p_value) && !rules_out_loss(change, tolerance + fmax(tolerance, LEAST_MARGIN_PCT)))
        return CHANGE_UNSURE;
    return is_within ? CHANGE_SAME : CHANGE_NOISE;
}

/* Student's t is slow to invert, so it is only for the noisiest change of each number of repeats. */
static double least_visible(const struct change *changes, size_t count, size_t tests,
                            const struct compare_options *options)
{
    enum { FREEDOMS = 32 };
    const struct change *noisiest[FREEDOMS] = {NULL};
    double visible = 0;

    for (const struct change *change = changes; change < changes + count; change++) {
        const struct shift *shift = &change->shifts[TRIMMED];
        const struct change **kept = &noisiest[(size_t)fminf(shift->noise.freedom, FREEDOMS - 1)];

        if (change->kind == CHANGE_UNMEASURED)
            continue;
        visible = fmax(visible, tolerance_of(options, change->figure));
        if (isnan(change->p_value) && !options->tolerance_given)
            visible = fmax(visible, gross_pct(change->figure));
        if (!isnan(change->p_value) &&
            (!*kept || standard_error(shift) > standard_error(&(*kept)->shifts[TRIMMED])))
            *kept = change;
    }
    for (size_t i = 0; i < FREEDOMS; i++) {
        if (!noisiest[i])
            continue;

        const struct shift *shift = &noisiest[i]->shifts[TRIMMED];
        const double least =
            student_t(SIGNIFICANCE_LEVEL / 2 / (double)tests, shift->noise.freedom) * standard_error(shift);

        visible =
            fmax(visible, 100 * fabs(expm1(figures[noisiest[i]->figure].more_is_better ? -least : least)));
    }
    return visible;
}

static bool classify_all(struct change *changes, size_t count, const struct compare_options *options,
                         double *visible_pct)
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
        changes[i].kind = classify(&changes[i], options, p_bound);
    *visible_pct = least_visible(changes, count, tests, options);
    return true;
}

struct change *judge_changes(const struct results *results, const pair_list *pairs,
                             const struct compare_options *options, double *visible_pct)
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
    if (classify_all(changes, pairs->count * judged, options, visible_pct))
        return changes;
    free(changes);
    return NULL;
}
