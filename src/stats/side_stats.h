/* What the threads of one end counted, over a point or an interval, and its peak rate. */
#ifndef STATS_SIDE_STATS_H
#define STATS_SIDE_STATS_H

#include "stats/counters.h"
#include "stats/histogram.h"
#include "util/base.h"

/* Times are nanoseconds. Counts and CPU times are sums over the threads. */
struct side_stats {
    int64_t completed;  /* messages that it started and saw complete or answered */
    int64_t window;     /* from its first post to the last of those */
    int64_t unanswered; /* round trips given up as lost */
    int64_t abandoned;  /* still in flight when a timed run had to end */
    int64_t received;
    int64_t receive_window;
    int64_t peak_per_s; /* in thousandths */
    int64_t cpu_time, cpu_window;
    int64_t mixed_bytes;          /* the payload of the completed messages of a mix */
    int64_t verified, unverified; /* see datapath/verify.h; UNSET from a peer that does not count them */

    /* In millionths, of the thread that was worst off. UNSET where it cannot be known, and in an interval. */
    int64_t descheduled_ppm, throttled_ppm, empty_poll_ppm;
    int64_t involuntary_switches;

    struct histogram histogram;
};

enum { MILLION = 1000000 };

void side_stats_clear(struct side_stats *stats, double ns_per_tick);

/* The peak message rate of a run, for the peak column under perftest's names. */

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
