/* The peak message rate of a run, for the peak column under perftest's names. */
#ifndef STATS_PEAK_H
#define STATS_PEAK_H

#include "util/base.h"

enum { PEAK_SCALES = 8 };

/*
 * The best rate over windows of several lengths, in constant memory. A window counts only messages that were
 * both posted and completed inside it, so completions that arrive in a burst cannot make the rate too high.
 */
struct peak {
    double per_tick;
    uint64_t shortest;
    int64_t in_flight;
    struct {
        uint64_t at;
        int64_t posted;
    } starts[PEAK_SCALES];
};

void peak_start(struct peak *peak, uint64_t now, uint64_t shortest_window, int64_t most_in_flight);
void peak_observe(struct peak *peak, uint64_t completed_at, int64_t completed);

#endif
