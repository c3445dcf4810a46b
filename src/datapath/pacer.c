/* Works out when the next message of a schedule is due. */
#include "datapath/pacer.h"
#include "util/random.h"

#include <math.h>

enum { BLOCK = 1 << 20 };

static double uniform(const struct pacer *pacer)
{
    const uint64_t bits = scramble(pacer->schedule.seed + (uint64_t)pacer->index * GOLDEN_STEP);

    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

/*
 * Given their number, Poisson arrivals are sorted uniform times. Drawing them that way keeps the offered rate
 * exact, where free-running exponential gaps would miss it by 3% in a run of a thousand.
 */
static double poisson_offset(struct pacer *pacer)
{
    if (pacer->index >= pacer->block_end) {
        pacer->offset = (double)pacer->index * pacer->schedule.gap;
        pacer->block_end = pacer->index + max64(min64(pacer->schedule.count - pacer->index, BLOCK), 1);
    }
    const double end = (double)pacer->block_end * pacer->schedule.gap;
    return pacer->offset -
           (end - pacer->offset) * expm1(log(uniform(pacer)) / (double)(pacer->block_end - pacer->index));
}

void pacer_set_due(struct pacer *pacer)
{
    const struct schedule *schedule = &pacer->schedule;
    int64_t burst_start = pacer->index;

    if (schedule->burst > 1)
        burst_start -= pacer->index % schedule->burst;
    if (schedule->poisson)
        pacer->offset = poisson_offset(pacer);
    else
        pacer->offset = ((double)burst_start + schedule->phase) * schedule->gap;
    pacer->due = pacer->origin + (uint64_t)(pacer->offset < 0x1p62 ? pacer->offset : 0x1p62);
}

void pacer_start(struct pacer *pacer, const struct schedule *schedule, uint64_t now)
{
    *pacer = (struct pacer){.schedule = *schedule, .origin = now};
    pacer->is_even = !schedule->poisson && schedule->burst <= 1 && schedule->gap < 0x1p60;
    pacer_set_due(pacer);
}
