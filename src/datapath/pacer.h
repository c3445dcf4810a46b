/* The times at which the messages of a paced run are due. */
#ifndef DATAPATH_PACER_H
#define DATAPATH_PACER_H

#include "util/base.h"

/* When each message of an open-loop run is meant to leave. It reads no clock, so it cannot drift. */
struct schedule {
    double gap;   /* mean ticks between messages */
    double phase; /* 0 to 1: even arrivals start this part of a gap late, to interleave with other threads' */
    int64_t count, burst;
    bool poisson;
    uint64_t seed;
};

struct pacer {
    struct schedule schedule;
    uint64_t origin, due;
    int64_t index, block_end;
    double offset;
    bool is_even; /* and without bursts */
};

void pacer_start(struct pacer *pacer, const struct schedule *schedule, uint64_t now);
void pacer_set_due(struct pacer *pacer);

/* A message is posted only once it is due, so the next is one gap from the present, and its time cannot
 * overflow. */
ALWAYS_INLINE void pacer_advance(struct pacer *pacer)
{
    const struct schedule *schedule = &pacer->schedule;

    pacer->index++;
    if (LIKELY(pacer->is_even))
        pacer->due =
            pacer->origin + (uint64_t)(int64_t)(((double)pacer->index + schedule->phase) * schedule->gap);
    else
        pacer_set_due(pacer);
}

#endif
