#include "sweep/thresholds.h"

#include "util/units.h"

#include <math.h>

bool finding_meets(const struct finding *f, const struct thresholds *t, struct error *error)
{
    const double line = f->line_gbit_per_s * (is_on(f->point.bidirectional) ? 2 : 1);

    if (f->status == STATUS_RNR_EXCEEDED && (t->min_gbit > 0 || t->min_line_percent > 0 || t->max_p99))
        return fail(error, "the RNR retries ran out, so there is no figure to meet the thresholds");
    if (isnan(f->msg_per_s))
        return true;
    if (f->gbit_per_s < t->min_gbit)
        return fail(error, "%.6g Gbit/s is below --min-gbit %g", f->gbit_per_s, t->min_gbit);
    if (t->min_line_percent > 0 && isnan(line))
        return fail(error, "the port reports no line rate to take %g%% of; give --min-gbit in Gbit/s",
                    t->min_line_percent);
    if (100 * f->gbit_per_s < t->min_line_percent * line)
        return fail(error, "%.6g Gbit/s is below --min-gbit %g%% of %g Gbit/s", f->gbit_per_s,
                    t->min_line_percent, line);
    return !t->max_p99 || !(f->p99 > (double)t->max_p99) ||
           fail(error, "a p99 of %s is above --max-p99 %s", show_time(f->p99).text,
                show_duration(t->max_p99).text);
}
