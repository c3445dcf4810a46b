#include "stats/side_stats.h"

#include <string.h>

void side_stats_clear(struct side_stats *stats, double ns_per_tick)
{
    memset(stats, 0, offsetof(struct side_stats, histogram));
    histogram_clear(&stats->histogram, ns_per_tick);
}
