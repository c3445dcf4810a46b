#include "sweep/finding.h"

#include "session/notes.h"
#include "util/units.h"

#include <math.h>

struct finding finding_of(const struct summary *summary)
{
    const struct row *row = &summary->row;

    return (struct finding){
        .point = row->point,
        .status = (enum status)row->status,
        .msg_per_s = row->msg_per_s,
        .gbit_per_s = row->gbit_per_s,
        .line_gbit_per_s = row->line_gbit_per_s,
        .p50 = row->latency.p50,
        .p99 = row->latency.p99,
        .max = row->latency.max,
        .noise = (summary->rate.high - summary->rate.low) / 2 / summary->rate.mean,
        .rnr_naks = row->counters.rnr_naks,
        .read_depth_limits = summary->measured && read_depth_is_the_limit(row),
        .mark = summary->typical,
    };
}

struct phrase finding_rate(const struct finding *finding)
{
    if (isnan(finding->msg_per_s))
        return phrase("%s", status_names[finding->status]);
    return finding->point.size >= KIB ? phrase("%s Gbit/s", show_figure(finding->gbit_per_s).text)
                                      : phrase("%s msg/s", show_amount(finding->msg_per_s).text);
}
