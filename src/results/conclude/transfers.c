/* From a sweep of --transfer: the fixed cost of one, and the sizes that reach half and 90% of the peak rate.
 */
#include "results/conclude/curve.h"

#include "cli/chart.h"
#include "util/units.h"

#include <math.h>

/* The peak follows from the last two points, if noise could move it by no more than this. */
#define MOST_DOUBT 0.2

static double bytes_at(struct curve curve, size_t index)
{
    return (double)curve.points[index]->point.transfer;
}

static double time_at(struct curve curve, size_t index)
{
    return median_at(curve.points[index], FIGURE_P50);
}

static struct phrase show_rate(double bytes_per_ns)
{
    return show_value(UNIT_GBIT, 8 * bytes_per_ns);
}

/* The time grows in a straight line between two points, and beyond the last as it did before it. */
static double size_that_reaches(struct curve curve, double bytes_per_ns)
{
    size_t above = 0;

    while (above + 1 < curve.count && bytes_at(curve, above) < bytes_per_ns * time_at(curve, above))
        above++;
    if (!above)
        return bytes_at(curve, 0);

    const double bytes = bytes_at(curve, above - 1), time = time_at(curve, above - 1);
    const double slope = (time_at(curve, above) - time) / (bytes_at(curve, above) - bytes);

    return bytes_per_ns * (time - slope * bytes) / (1 - bytes_per_ns * slope);
}

static void tell_size(FILE *text, struct curve curve, double peak, double share)
{
    const double size = size_that_reaches(curve, share * peak);

    fprintf(text, "%.0f%% of the peak takes a transfer of %s%s.\n", 100 * share, show_bytes(size).text,
            size <= bytes_at(curve, 0)                ? " or less"
            : size > bytes_at(curve, curve.count - 1) ? ", which is beyond the sweep"
                                                      : "");
}

static void tell_cost(const struct answer_writer *out, struct curve curve)
{
    const size_t last = curve.count - 1;
    const struct range longer = curve.points[last]->figures[FIGURE_P50],
                       shorter = curve.points[last - 1]->figures[FIGURE_P50];
    const double added = longer.median - shorter.median;
    const double peak = (bytes_at(curve, last) - bytes_at(curve, last - 1)) / added;
    const double fixed = time_at(curve, 0) - bytes_at(curve, 0) / peak;

    if (!(longer.median > 2 * time_at(curve, 0)) || !(added > 0)) {
        fprintf(out->text,
                "Cannot tell the peak: a transfer of %s takes hardly longer than one of %s. Sweep further.\n",
                show_bytes(bytes_at(curve, last)).text, show_bytes(bytes_at(curve, 0)).text);
    } else if (longer.high - longer.low + shorter.high - shorter.low > MOST_DOUBT * added) {
        fputs(
            "Cannot tell the peak: the repeats of the largest transfers differ too much. Raise --duration.\n",
            out->text);
    } else if (fixed < time_at(curve, 0) / 10) {
        fprintf(out->text,
                "Cannot tell the fixed cost: even a transfer of %s is near the peak of %s. Start with a "
                "smaller one.\n",
                show_bytes(bytes_at(curve, 0)).text, show_rate(peak).text);
    } else {
        out->answer->is_decided = true;
        fprintf(out->text, "A transfer has a fixed cost of %s, and its bytes then move at a peak of %s.\n",
                show_time(fixed).text, show_rate(peak).text);
        tell_size(out->text, curve, peak, 0.5);
        tell_size(out->text, curve, peak, 0.9);
    }
}

void conclude_transfers(const struct answer_writer *out, struct curve curve)
{
    double best = 0;
    size_t count = 0;

    /* The answer is from the sizes up to the first that was not measured. */
    for (; count < curve.count && !isnan(time_at(curve, count)); count++)
        best = fmax(best, bytes_at(curve, count) / time_at(curve, count));
    if (count < 2)
        return;
    curve.count = count;
    tell_cost(out, curve);
    fprintf(out->chart, "  %10s  %s\n", curve.subject->name, out->answer->title);
    for (size_t i = 0; i < count; i++)
        chart_bar(out->chart, show_size(curve.points[i]->point.transfer).text,
                  bytes_at(curve, i) / time_at(curve, i) / best,
                  phrase("%s in %s", show_rate(bytes_at(curve, i) / time_at(curve, i)).text,
                         show_time(time_at(curve, i)).text)
                      .text);
}
