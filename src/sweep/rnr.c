#include "sweep/conclude.h"

#include "output/chart.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>

struct grid {
    struct curve depths;
    size_t timers, timer_stride;
};

static struct curve timers_at(const struct grid *grid, size_t depth)
{
    return (struct curve){curve_at(grid->depths, depth), grid->timers, grid->timer_stride};
}

static bool ran(const struct finding *f)
{
    return !isnan(f->msg_per_s) || f->status == STATUS_RNR_EXCEEDED;
}

/* Without a counter, a stall shows as a latency above a timer that is well above the usual latency. */
static bool met_rnr(const struct finding *f)
{
    const double timer = (double)f->point.rnr_timer;

    if (f->status == STATUS_RNR_EXCEEDED)
        return true;
    return ran(f) && (f->rnr_naks == UNSET ? f->max >= timer && timer > 10 * MILLISECOND : f->rnr_naks > 0);
}

static bool any(struct curve curve, bool (*test)(const struct finding *))
{
    for (size_t i = 0; i < curve.count; i++)
        if (test(curve_at(curve, i)))
            return true;
    return false;
}

/* The geometric mean of its rates at the receive depths that met RNR: 0 if its retries ever ran out. */
static double timer_score(const struct grid *grid, size_t timer)
{
    double logs = 0, count = 0;

    for (size_t depth = 0; depth < grid->depths.count; depth++) {
        const struct finding *f = curve_at(timers_at(grid, depth), timer);

        if (ran(f) && any(timers_at(grid, depth), met_rnr)) {
            logs += f->status == STATUS_RNR_EXCEEDED ? -INFINITY : log(f->msg_per_s);
            count++;
        }
    }
    return count > 0 ? exp(logs / count) : 0;
}

static void draw(FILE *out, const char *title, const struct grid *grid, size_t timer)
{
    double best = 0;

    for (size_t depth = 0; depth < grid->depths.count; depth++)
        best = fmax(best, curve_at(timers_at(grid, depth), timer)->msg_per_s);
    fprintf(out, "\n  %10s  %s%swith --rnr-timer %s\n", "rx-depth", title, *title ? ", " : "",
            show_duration(curve_at(timers_at(grid, 0), timer)->point.rnr_timer).text);
    for (size_t depth = 0; depth < grid->depths.count; depth++) {
        const struct finding *f = curve_at(timers_at(grid, depth), timer);

        chart_bar(
            out, phrase("%" PRId64, f->point.rx_depth).text, f->msg_per_s / best,
            f->rnr_naks > 0
                ? phrase("%s, %" PRId64 " NAK%s", finding_rate(f).text, f->rnr_naks, plural(f->rnr_naks)).text
                : finding_rate(f).text);
    }
}

static void name_safe_depth(FILE *out, const struct grid *grid)
{
    int64_t deepest_with = 0, shallowest_above = INT64_MAX;

    for (size_t i = 0; i < grid->depths.count; i++)
        if (any(timers_at(grid, i), met_rnr))
            deepest_with = max64(deepest_with, curve_at(grid->depths, i)->point.rx_depth);
    for (size_t i = 0; i < grid->depths.count; i++)
        if (any(timers_at(grid, i), ran) && curve_at(grid->depths, i)->point.rx_depth > deepest_with)
            shallowest_above = min64(shallowest_above, curve_at(grid->depths, i)->point.rx_depth);
    if (!deepest_with)
        fprintf(out,
                "No RNR was met, so the timer made no difference; a longer --recv-delay would provoke it.\n");
    else if (shallowest_above == INT64_MAX)
        fprintf(out,
                "RNR had not stopped at --rx-depth %" PRId64
                ": the receiver needs more, or must be faster.\n",
                deepest_with);
    else
        fprintf(out, "RNR stops at --rx-depth %" PRId64 ".\n", shallowest_above);
}

void conclude_rnr(FILE *out, const char *title, struct curve rx_depths, size_t timers, size_t timer_stride)
{
    const struct grid grid = {rx_depths, timers, timer_stride};
    size_t best = 0, worst = 0;
    bool measured = false;

    for (size_t depth = 0; depth < rx_depths.count; depth++)
        measured |= any(timers_at(&grid, depth), ran);
    if (!measured)
        return;
    for (size_t timer = 1; timer < timers; timer++) {
        best = timer_score(&grid, timer) > timer_score(&grid, best) ? timer : best;
        worst = timer_score(&grid, timer) < timer_score(&grid, worst) ? timer : worst;
    }
    draw(out, title, &grid, best);
    if (best != worst) {
        const struct phrase loser = show_duration(curve_at(timers_at(&grid, 0), worst)->point.rnr_timer);
        const double ratio = timer_score(&grid, best) / timer_score(&grid, worst);

        fprintf(out, "The best timer is %s: ",
                show_duration(curve_at(timers_at(&grid, 0), best)->point.rnr_timer).text);
        if (isfinite(ratio))
            fprintf(out, "under RNR it gives %s times the rate of %s. ", show_figure(ratio).text, loser.text);
        else
            fprintf(out, "with %s the retries ran out. ", loser.text);
    }
    name_safe_depth(out, &grid);
}
