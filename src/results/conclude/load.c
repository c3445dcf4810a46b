/* The sustainable load: the highest offered rate that the path keeps up with, at a p99 near that of a light
 * load. */
#include "results/conclude/curve.h"

#include "cli/chart.h"
#include "results/conclude/limit.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>

#define P99_GROWTH 2

/* A thread that is off its CPU for this share of the time can set the p99 by itself. */
#define OFF_CPU_IN_P99 0.01

enum { SAMPLES_FOR_P99 = 100 };

/* The paced points that have figures, lightest first, and the unpaced point or NULL. */
struct steps {
    struct curve curve;
    const struct curve_point *peak, *lightest;
};

static double offered(const struct curve_point *step)
{
    return (double)step->point.rate / RATE_UNIT;
}

static bool is_step(const struct curve_point *point)
{
    return point_is_paced(&point->point) && !isnan(median_at(point, FIGURE_P99));
}

static double achieved_share(const struct curve_point *step)
{
    return share_of_offered_rate(&step->point, median_at(step, FIGURE_RATE), median_at(step, FIGURE_SECONDS),
                                 step->figures[FIGURE_MIN].low);
}

static double p99_bound(const struct steps *steps)
{
    return P99_GROWTH * median_at(steps->lightest, FIGURE_P99);
}

/* With a threshold, that takes the place of the bound. */
static bool is_judged(const struct steps *steps)
{
    return steps->lightest->threshold_ratio.count > 0;
}

static bool is_sustained(const struct steps *steps, const struct curve_point *step)
{
    if (achieved_share(step) < KEPT_UP)
        return false;
    return is_judged(steps) ? step->threshold_ratio.median <= 1
                            : median_at(step, FIGURE_P99) <= p99_bound(steps);
}

static struct phrase show_rate(const struct curve_point *point)
{
    return show_figure_of(FIGURE_RATE, &point->point, median_at(point, FIGURE_RATE));
}

static struct phrase show_load(const struct steps *steps, const struct curve_point *step)
{
    if (steps->peak)
        return phrase("%.0f%%", 100 * offered(step) * (double)point_transfer_messages(&step->point) /
                                    median_at(steps->peak, FIGURE_RATE));
    return phrase("%s/s", show_amount(offered(step)).text);
}

static void draw(const struct answer_writer *out, const struct steps *steps)
{
    const struct curve_point *const *points = steps->curve.points;
    double highest = 0;

    for (size_t i = 0; i < steps->curve.count; i++)
        if (is_step(points[i]))
            highest = fmax(highest, median_at(points[i], FIGURE_P99));
    fprintf(out->chart, "  %10s  p99%s%s\n", "load", *out->answer->title ? " with " : "", out->answer->title);
    for (size_t i = 0; i < steps->curve.count; i++)
        if (is_step(points[i]))
            chart_bar(out->chart, show_load(steps, points[i]).text,
                      median_at(points[i], FIGURE_P99) / highest,
                      show_time(median_at(points[i], FIGURE_P99)).text);
}

static void tell_excess(FILE *text, const struct steps *steps, const struct curve_point *step)
{
    if (achieved_share(step) < KEPT_UP)
        fprintf(text, "At %s, only %.1f%% of the offered rate was achieved.\n", show_load(steps, step).text,
                floor(1000 * achieved_share(step)) / 10);
    else
        fprintf(text, "At %s, p99 is %s.\n", show_load(steps, step).text,
                show_time(median_at(step, FIGURE_P99)).text);
}

/* Says why the first step that was not sustained may not be the path's limit. False if there is no such
 * doubt. */
static bool tell_doubt(FILE *text, const struct steps *steps, const struct curve_point *excess)
{
    static const char opening[] = "Cannot tell the sustainable load:";
    const struct curve_point *recovered = NULL, *calmest = steps->lightest;

    for (size_t i = 0; i < steps->curve.count; i++) {
        const struct curve_point *step = steps->curve.points[i];

        if (is_step(step) && excess && offered(step) > offered(excess) && is_sustained(steps, step))
            recovered = step;
        if (is_step(step) && median_at(step, FIGURE_P99) < median_at(calmest, FIGURE_P99))
            calmest = step;
    }
    if (excess && curve_point_off_cpu(excess) >= fmax(OFF_CPU_IN_P99, (1 - achieved_share(excess)) / 2))
        fprintf(text, "%s at %s, %s. Run it on idle cores.\n", opening, show_load(steps, excess).text,
                curve_point_tell_off_cpu(excess).text);
    else if (recovered)
        fprintf(text,
                "%s %s was sustained though %s was not, which is noise. Raise --duration or --repeat.\n",
                opening, show_load(steps, recovered).text, show_load(steps, excess).text);
    else if (!is_judged(steps) &&
             P99_GROWTH * median_at(calmest, FIGURE_P99) < median_at(steps->lightest, FIGURE_P99))
        fprintf(text,
                "%s p99 at the lightest load is over twice the %s at %s, so it is no baseline. Raise "
                "--duration or --repeat.\n",
                opening, show_time(median_at(calmest, FIGURE_P99)).text, show_load(steps, calmest).text);
    else if (excess && achieved_share(excess) >= KEPT_UP &&
             (is_judged(steps) ? excess->threshold_ratio.low <= 1
                               : excess->figures[FIGURE_P99].low <= p99_bound(steps)))
        fprintf(text, "%s the repeats at %s lie on both sides of the bound for p99. Raise --duration.\n",
                opening, show_load(steps, excess).text);
    else
        return false;
    return true;
}

/* By Little's law, a full queue of round trips that take no longer than at a light load has not filled the
 * path. */
static void tell_peak(FILE *text, const struct steps *steps)
{
    const struct point *peak = &steps->peak->point;
    const double in_flight =
        median_at(steps->peak, FIGURE_RATE) * median_at(steps->lightest, FIGURE_MEAN) / SECOND;

    if (in_flight >= 0.9 * in_flight_limit(peak) && !point_has_transfers(peak))
        fprintf(text, "The peak of %s is that of --depth %" PRId64 ", and not the path's: raise --depth.\n",
                show_rate(steps->peak).text, peak->depth);
    else
        fprintf(text, "The peak is %s.\n", show_rate(steps->peak).text);
}

static void tell_load(const struct answer_writer *out, const struct steps *steps)
{
    const struct curve_point *limit = NULL, *excess = NULL;

    for (size_t i = 0; i < steps->curve.count && !excess; i++) {
        const struct curve_point *step = steps->curve.points[i];

        if (is_step(step) && is_sustained(steps, step))
            limit = step;
        else if (is_step(step))
            excess = step;
    }
    out->answer->is_decided = !tell_doubt(out->text, steps, excess);
    if (limit && is_judged(steps))
        fprintf(out->text, "The highest load that meets %s is %s: %s, with a p99 of %s.\n",
                steps->curve.thresholds, show_load(steps, limit).text, show_rate(limit).text,
                show_time(median_at(limit, FIGURE_P99)).text);
    else if (is_judged(steps) && out->answer->is_decided)
        fprintf(out->text, "No load meets %s, not even %s.\n", steps->curve.thresholds,
                show_load(steps, steps->lightest).text);
    else if (limit)
        fprintf(out->text,
                "Up to a load of %s (%s), the path keeps up and p99 stays within twice the %s that it is at "
                "%s.\n",
                show_load(steps, limit).text, curve_point_rate(limit).text,
                show_time(median_at(steps->lightest, FIGURE_P99)).text,
                show_load(steps, steps->lightest).text);
    else if (out->answer->is_decided)
        fprintf(out->text, "The path did not keep up even with a load of %s.\n",
                show_load(steps, steps->lightest).text);
    if (excess)
        tell_excess(out->text, steps, excess);
    else if (!steps->peak)
        fprintf(out->text, "No higher load was measured, so the limit may be higher.\n");
    if (steps->peak)
        tell_peak(out->text, steps);
    if (median_at(steps->lightest, FIGURE_SAMPLES) < SAMPLES_FOR_P99)
        fprintf(out->text,
                "The lightest load has only %.0f samples, so its p99 is its maximum; raise --duration.\n",
                median_at(steps->lightest, FIGURE_SAMPLES));
}

void conclude_load(const struct answer_writer *out, struct curve curve)
{
    struct steps steps = {.curve = curve};

    for (size_t i = curve.count; i--;) {
        if (is_step(curve.points[i]))
            steps.lightest = curve.points[i];
        else if (!point_is_paced(&curve.points[i]->point) && median_at(curve.points[i], FIGURE_RATE) > 0)
            steps.peak = curve.points[i];
    }
    if (!steps.lightest)
        return;
    draw(out, &steps);
    tell_load(out, &steps);
}
