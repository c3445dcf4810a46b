#include "stats/side_stats.h"

#include <math.h>
#include <string.h>

void side_stats_clear(struct side_stats *stats, double ns_per_tick)
{
    memset(stats, 0, offsetof(struct side_stats, histogram));
    stats->descheduled_ppm = UNSET;
    stats->throttled_ppm = UNSET;
    stats->empty_poll_ppm = UNSET;
    stats->involuntary_switches = UNSET;
    histogram_clear(&stats->histogram, ns_per_tick);
}

void peak_start(struct peak *peak, uint64_t now, uint64_t shortest_window, int64_t most_in_flight)
{
    *peak = (struct peak){.shortest = shortest_window, .in_flight = most_in_flight};
    for (size_t i = 0; i < PEAK_SCALES; i++)
        peak->starts[i].at = now;
}

void peak_observe(struct peak *peak, uint64_t completed_at, int64_t completed)
{
    for (size_t i = 0; i < PEAK_SCALES; i++) {
        const uint64_t window = peak->shortest << (2 * i);

        if (completed_at <= peak->starts[i].at + window)
            return;

        const double rate =
            (double)(completed - peak->starts[i].posted) / (double)(completed_at - peak->starts[i].at);

        peak->per_tick = fmax(peak->per_tick, rate);
        peak->starts[i].at = completed_at;
        peak->starts[i].posted = completed + peak->in_flight;
    }
}
