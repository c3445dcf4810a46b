/* Where the rate falls for good as the working set, the MRs or the QPs grow: the point at which a cache
 * overflows. */
#include "cli/chart.h"
#include "results/conclude/curve.h"

#include <math.h>

#define FALL 0.8      /* a cliff leaves less than this share of the rate before it */
#define BUSY_PCT 20.0 /* a thread with fewer empty polls may itself be the limit */

static struct phrase value_at(struct curve curve, size_t index)
{
    return setting_show(curve.subject, setting_get(curve.subject, &curve.points[index]->point));
}

static double rate_at(struct curve curve, size_t index)
{
    return median_at(curve.points[index], FIGURE_RATE);
}

/* The best that any repeat from this point on could have reached, had no thread lost its CPU. */
static double best_from(struct curve curve, size_t start)
{
    double best = NAN;

    for (size_t i = start; i < curve.count; i++)
        best = fmax(best, curve.points[i]->figures[FIGURE_RATE].high /
                              fmax(1 - curve_point_off_cpu(curve.points[i]), 0.01));
    return best;
}

static size_t runs_between(struct curve curve, size_t start, size_t end)
{
    size_t runs = 0;

    for (size_t i = start; i < end; i++)
        runs += curve.points[i]->repeats;
    return runs;
}

static const char *cache_of(const struct setting *subject)
{
    if (subject == SETTING_OF(working_set))
        return "address translations; --hugepages needs fewer of them";
    return subject == SETTING_OF(mrs) ? "memory keys; fewer and larger MRs need less of it"
                                      : "QP contexts; fewer QPs need less of it";
}

static void tell_cliff(const struct answer_writer *out, struct curve curve, size_t peak, size_t below)
{
    const struct curve_point *fallen = curve.points[below];
    const double empty_polls =
        fmin(median_at(fallen, FIGURE_CLIENT_EMPTY_POLLS), median_at(fallen, FIGURE_SERVER_EMPTY_POLLS));

    out->answer->is_decided =
        runs_between(curve, 0, below) > 1 && runs_between(curve, below, curve.count) > 1;
    fprintf(out->text, "%s between --%s %s and %s: from %s at best to %s, and it does not recover.\n",
            out->answer->is_decided ? "The rate falls off a cliff"
                                    : "Cannot tell, but the rate may fall off a cliff",
            curve.subject->name, value_at(curve, below - 1).text, value_at(curve, below).text,
            curve_point_rate(curve.points[peak]).text, curve_point_rate(fallen).text);
    if (!out->answer->is_decided)
        fprintf(out->text, "That rests on one run; --repeat 3 would decide it.\n");
    else if (empty_polls < BUSY_PCT)
        fprintf(out->text,
                "Only %.0f%% of a thread's polls were empty there, so the limit may be its CPU and not the "
                "device.\n",
                empty_polls);
    else
        fprintf(out->text, "On a card, that usually marks the size of its cache of %s.\n",
                cache_of(curve.subject));
    fprintf(out->chart, "  %10s  %s\n", curve.subject->name, out->answer->title);
    for (size_t i = 0; i < curve.count; i++)
        chart_bar(
            out->chart, value_at(curve, i).text, rate_at(curve, i) / rate_at(curve, peak),
            phrase("%s%s", curve_point_rate(curve.points[i]).text, i == below ? "  <- cliff" : "").text);
}

void conclude_cliff(const struct answer_writer *out, struct curve curve)
{
    size_t peak = 0;

    for (size_t i = 1; i < curve.count; i++) {
        const double before = curve.points[peak]->figures[FIGURE_RATE].low;

        if (rate_at(curve, i) < FALL * before && best_from(curve, i) < FALL * before) {
            tell_cliff(out, curve, peak, i);
            return;
        }
        if (rate_at(curve, i) > rate_at(curve, peak) || isnan(before))
            peak = i;
    }
}
