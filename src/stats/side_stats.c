#include "stats/side_stats.h"

#include <string.h>

void tally_clear(struct tally *tally, double ns_per_tick)
{
    memset(tally, 0, offsetof(struct tally, histogram));
    histogram_clear(&tally->histogram, ns_per_tick);
}
