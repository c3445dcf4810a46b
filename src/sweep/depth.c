#include "sweep/conclude.h"

#include "output/chart.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>

#define NEAR_ENOUGH 0.95

static const struct finding *best_of(struct curve curve)
{
    const struct finding *best = NULL;

    for (size_t i = 0; i < curve.count; i++)
        if (curve_at(curve, i)->msg_per_s > (best ? best->msg_per_s : 0))
            best = curve_at(curve, i);
    return best;
}

static bool is_shallower(const struct point *a, const struct point *b)
{
    return a->depth < b->depth || a->rx_depth < b->rx_depth;
}

const struct finding *knee_of(struct curve curve)
{
    const struct finding *best = best_of(curve), *knee = best;

    for (size_t i = 0; best && i < curve.count; i++) {
        const struct finding *f = curve_at(curve, i);

        if (f->msg_per_s >= NEAR_ENOUGH * best->msg_per_s && is_shallower(&f->point, &knee->point))
            knee = f;
    }
    return knee;
}

static void add_cautions(FILE *out, struct curve curve, const struct finding *knee,
                         const struct finding *best)
{
    bool has_deeper = false, read_depth_limits = false;

    for (size_t i = 0; i < curve.count; i++) {
        const struct finding *f = curve_at(curve, i);

        has_deeper |= !isnan(f->msg_per_s) && is_shallower(&knee->point, &f->point);
        read_depth_limits |= f->read_depth_limits;
    }
    if (read_depth_limits ||
        (has_deeper && op_is_rd_atomic(knee->point.op) && knee->point.depth >= knee->point.read_depth &&
         knee->point.depth <= 2 * knee->point.read_depth))
        fprintf(out,
                "The device's read depth of %" PRId64
                " is the limit, not the path: more --qps would go further.\n",
                knee->point.read_depth);
    else if (!has_deeper && curve.count > 1)
        fprintf(out, "The rate was still rising at the last step, so the true knee may lie deeper.\n");
    if (fmax(knee->noise, best->noise) > 1 - NEAR_ENOUGH)
        fprintf(out,
                "The repeats leave the rate uncertain by %.0f%%, enough to move the knee; raise --repeat or "
                "--duration.\n",
                100 * fmax(knee->noise, best->noise));
}

void conclude_depth(FILE *out, const char *title, struct curve curve, const struct setting *setting)
{
    const struct finding *best = best_of(curve), *knee = knee_of(curve);

    if (!best)
        return;
    fprintf(out, "\n  %10s  %s\n", setting->name, title);
    for (size_t i = 0; i < curve.count; i++) {
        const struct finding *f = curve_at(curve, i);

        chart_bar(out, setting_show(setting, setting_get(setting, &f->point)).text,
                  f->msg_per_s / best->msg_per_s,
                  phrase("%s%s", finding_rate(f).text, f == knee ? "  <- knee" : "").text);
    }
    fprintf(out, "The knee is at --%s %" PRId64 ": %s, %.0f%% of the best, with a median latency of %s.\n",
            setting->name, setting_get(setting, &knee->point), finding_rate(knee).text,
            floor(100 * knee->msg_per_s / best->msg_per_s), show_time(knee->p50).text);
    add_cautions(out, curve, knee, best);
}
