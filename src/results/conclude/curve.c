#include "results/conclude/curve.h"

#include "results/conclude/limit.h"
#include "util/units.h"

#include <math.h>

struct phrase curve_point_rate(const struct curve_point *point)
{
    if (!point->repeats)
        return phrase("%s", status_names[point->status]);
    if (point_payload(&point->point) >= KIB && !op_is_command(point->point.op))
        return phrase("%s Gbit/s", show_figure(median_at(point, FIGURE_GBIT)).text);
    return show_figure_of(FIGURE_RATE, &point->point, median_at(point, FIGURE_RATE));
}

double curve_point_off_cpu(const struct curve_point *point)
{
    const double percent =
        fmax(median_at(point, FIGURE_CLIENT_DESCHEDULED), median_at(point, FIGURE_SERVER_DESCHEDULED));

    return isnan(percent) ? 0 : percent / 100;
}

struct phrase curve_point_tell_off_cpu(const struct curve_point *point)
{
    const struct end_evidence ends[2] = {
        {.descheduled_pct = median_at(point, FIGURE_CLIENT_DESCHEDULED),
         .throttled_pct = median_at(point, FIGURE_CLIENT_THROTTLED)},
        {.descheduled_pct = median_at(point, FIGURE_SERVER_DESCHEDULED),
         .throttled_pct = median_at(point, FIGURE_SERVER_THROTTLED)},
    };
    const enum side side = most_descheduled(ends);

    return tell_off_cpu(side, &ends[side]);
}
