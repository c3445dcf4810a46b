#include "stats/side_stats.h"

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
