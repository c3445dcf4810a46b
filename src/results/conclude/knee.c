/* The knee: the smallest depth, or number of QPs or threads, that gives nearly the best rate. */
#include "results/conclude/curve.h"

#include "cli/chart.h"
#include "results/conclude/limit.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>

#define NEAR_BEST 0.95
#define NEAR_LINE_RATE 0.9 /* headers take the rest */

/* Indices into the curve. The knee lies between earliest and latest, whatever the noise; latest may be count.
 */
struct knee {
    size_t best, knee, earliest, latest, last_measured;
};

static int64_t value_at(struct curve curve, size_t index)
{
    return setting_get(curve.subject, &curve.points[index]->point);
}

static double rate_at(struct curve curve, size_t index)
{
    return median_at(curve.points[index], FIGURE_RATE);
}

/* What the rate could have been, had the threads never lost their CPUs. */
static double undisturbed(const struct curve_point *point, double rate)
{
    return rate / fmax(1 - curve_point_off_cpu(point), 0.01);
}

static struct knee find_knee(struct curve curve)
{
    struct knee found = {.knee = curve.count, .earliest = curve.count, .latest = curve.count};
    double best = 0, possible_best = 0;

    for (size_t i = 0; i < curve.count; i++) {
        if (curve.points[i]->repeats)
            found.last_measured = i;
        if (rate_at(curve, i) > best) {
            best = rate_at(curve, i);
            found.best = i;
        }
        possible_best = fmax(possible_best, undisturbed(curve.points[i], rate_at(curve, i)));
    }
    for (size_t i = curve.count; best > 0 && i--;) {
        const struct range rate = curve.points[i]->figures[FIGURE_RATE];

        if (rate.median >= NEAR_BEST * best)
            found.knee = i;
        if (undisturbed(curve.points[i], rate.high) >= NEAR_BEST * best)
            found.earliest = i;
        if (rate.low >= NEAR_BEST * possible_best)
            found.latest = i;
    }
    return found;
}

/* Noise may move the knee by one step of the sweep, or by a factor of two if the steps are finer. */
static bool is_sharp(struct curve curve, const struct knee *found)
{
    return found->latest < curve.count &&
           (found->latest <= found->earliest + 1 ||
            value_at(curve, found->latest) <= 2 * value_at(curve, found->earliest));
}

static bool is_at_line_rate(const struct curve_point *point)
{
    const double directions = is_on(point->point.bidirectional) ? 2 : 1;

    return median_at(point, FIGURE_GBIT) >= NEAR_LINE_RATE * directions * median_at(point, FIGURE_LINE_RATE);
}

static bool read_depth_limits(struct curve curve, const struct knee *found)
{
    const struct point *knee = &curve.points[found->knee]->point;

    if (curve.subject != SETTING_OF(depth))
        return false;
    for (size_t i = 0; i < curve.count; i++)
        if (read_depth_is_the_limit(&curve.points[i]->point, rate_at(curve, i),
                                    curve.points[i]->figures[FIGURE_MIN].low))
            return true;
    return found->knee < found->last_measured && op_is_rd_atomic(knee->op) &&
           knee->depth >= knee->read_depth && knee->depth <= 2 * knee->read_depth;
}

static void draw(const struct answer_writer *out, struct curve curve, const struct knee *found)
{
    fprintf(out->chart, "  %10s  %s\n", curve.subject->name, out->answer->title);
    for (size_t i = 0; i < curve.count; i++) {
        const bool is_knee = out->answer->is_decided && i == found->knee;

        chart_bar(out->chart, setting_show(curve.subject, value_at(curve, i)).text,
                  rate_at(curve, i) / rate_at(curve, found->best),
                  phrase("%s%s", curve_point_rate(curve.points[i]).text, is_knee ? "  <- knee" : "").text);
    }
}

static void tell_noise(FILE *text, struct curve curve, const struct knee *found)
{
    const struct curve_point *disturbed = curve.points[found->knee];
    double spread = 0;

    for (size_t i = found->earliest; i < curve.count; i++) {
        const struct range rate = curve.points[i]->figures[FIGURE_RATE];

        spread = fmax(spread, (rate.high - rate.low) / rate.median);
        if (curve_point_off_cpu(curve.points[i]) > curve_point_off_cpu(disturbed))
            disturbed = curve.points[i];
    }
    fprintf(text, "No knee found: the rates are too noisy. It could be at --%s %" PRId64, curve.subject->name,
            value_at(curve, found->earliest));
    if (found->latest < curve.count)
        fprintf(text, " or anywhere up to %" PRId64 ".\n", value_at(curve, found->latest));
    else
        fprintf(text, " or anywhere above.\n");
    if (curve_point_off_cpu(disturbed) >= fmin(spread, 1 - NEAR_BEST))
        fprintf(text, "At --%s %" PRId64 ", %s. Run it on idle cores.\n", curve.subject->name,
                setting_get(curve.subject, &disturbed->point), curve_point_tell_off_cpu(disturbed).text);
    else
        fprintf(text, "The repeats of a point differ by up to %.0f%%. Raise --duration.\n", 100 * spread);
}

static void tell_knee(FILE *text, struct curve curve, const struct knee *found)
{
    const struct curve_point *knee = curve.points[found->knee];

    fprintf(text, "The knee is at --%s %" PRId64 ": %s, %.0f%% of the best, with a median latency of %s.\n",
            curve.subject->name, value_at(curve, found->knee), curve_point_rate(knee).text,
            floor(100 * rate_at(curve, found->knee) / rate_at(curve, found->best)),
            show_time(median_at(knee, FIGURE_P50)).text);
    if (found->earliest != found->latest)
        fprintf(text, "Within the noise, it is between %" PRId64 " and %" PRId64 ".\n",
                value_at(curve, found->earliest), value_at(curve, found->latest));
    if (found->knee == 0 && value_at(curve, 0) > 1)
        fprintf(text, "That is the smallest value tried, so a smaller one may be enough.\n");
    else if (found->knee > 0 && !curve.points[found->knee - 1]->repeats)
        fprintf(text, "--%s %" PRId64 " was not measured, so it may be enough.\n", curve.subject->name,
                value_at(curve, found->knee - 1));
    if (knee->repeats == 1)
        fprintf(text, "One repeat does not show the noise; --repeat 3 does.\n");
}

/* Little's law. It needs a latency that includes the way to the peer and back. */
static void tell_need(FILE *text, struct curve curve, const struct knee *found, bool is_decided)
{
    const struct curve_point *knee = curve.points[found->knee];
    double base = INFINITY;

    if (curve.subject == SETTING_OF(rx_depth) || point_has_transfers(&knee->point) ||
        !completes_remotely(&knee->point, knee->is_iwarp))
        return;
    for (size_t i = 0; i < curve.count; i++)
        base = fmin(base, curve.points[i]->figures[FIGURE_MIN].low);
    if (curve.points[0]->repeats && in_flight_limit(&curve.points[0]->point) == 1)
        base = curve.points[0]->figures[op_is_mix(knee->point.op) ? FIGURE_MEAN : FIGURE_P50].low;
    else if (op_is_mix(knee->point.op))
        return; /* its shortest latency is that of its smallest class */

    const double need = rate_at(curve, found->best) * base / SECOND;

    if (!isfinite(need))
        return;
    fprintf(text, "Rate x base latency: %s x %s = %.1f messages in flight",
            show_figure_of(FIGURE_RATE, &knee->point, rate_at(curve, found->best)).text, show_time(base).text,
            need);
    if (sending_qps(&knee->point) > 1 && curve.subject == SETTING_OF(depth))
        fprintf(text, ", or %.1f on each QP", need / sending_qps(&knee->point));
    fprintf(text, ".\n");
    if (is_decided && found->knee > 0 && in_flight_limit(&curve.points[found->knee - 1]->point) > 2 * need)
        fprintf(text, "The knee is well above that, so it comes from the hosts or the device, not from the "
                      "path's delay.\n");
}

void conclude_knee(const struct answer_writer *out, struct curve curve)
{
    const struct knee found = find_knee(curve);
    size_t measured = 0;

    if (found.knee == curve.count)
        return;
    for (size_t i = 0; i < curve.count; i++)
        measured += curve.points[i]->repeats > 0;
    out->answer->knee_point = curve.points[found.knee]->number;
    if (measured == 1) {
        fprintf(out->text, "No knee found: only --%s %" PRId64 " was measured.%s\n", curve.subject->name,
                value_at(curve, found.knee), curve.count == 1 ? " Give a range, such as 1..1024." : "");
    } else if (found.earliest == found.last_measured ||
               (is_sharp(curve, &found) && found.knee == found.last_measured)) {
        fprintf(out->text, "No knee found: the rate was still rising at --%s %" PRId64 ". Sweep further.\n",
                curve.subject->name, value_at(curve, found.knee));
    } else if (!is_sharp(curve, &found)) {
        tell_noise(out->text, curve, &found);
    } else {
        out->answer->is_decided = true;
        tell_knee(out->text, curve, &found);
    }
    tell_need(out->text, curve, &found, out->answer->is_decided);
    if (is_at_line_rate(curve.points[found.best]))
        fprintf(out->text, "The line rate of %g Gbit/s is the limit.\n",
                median_at(curve.points[found.best], FIGURE_LINE_RATE));
    else if (read_depth_limits(curve, &found))
        fprintf(out->text,
                "The device's read depth of %" PRId64
                " is the limit, not the path: more --qps would go further.\n",
                curve.points[found.knee]->point.read_depth);
    draw(out, curve, &found);
}
