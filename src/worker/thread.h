/* One measuring thread: its state, and the phases that it goes through. */
#ifndef WORKER_THREAD_H
#define WORKER_THREAD_H

#include "datapath/qp_ctx.h"
#include "util/topology.h"
#include "worker/transfers.h"

#include <stdalign.h>

/* What all the workers of a point share. It does not change once the threads have started. */
struct worker_config {
    struct point point;
    struct layout layout;
    enum side side;
    struct qp_config queues;
    struct mem_choice memory;
    const char *peer;
    int64_t timeout;
    double ns_per_tick;
    int waker; /* wakes the session thread */
};

/* A worker runs each phase once, in this order, when the session thread allows it. */
enum phase { PHASE_BUILD = 1, PHASE_SERVE, PHASE_WARM_UP, PHASE_DRAIN_WARM_UP, PHASE_MEASURE, PHASE_DRAIN };

/* Only the session thread writes this, and seldom, so workers can spin on it. */
struct worker_control {
    alignas(CACHE_LINE) atomic_int phase;
    atomic_int intervals; /* how many intervals have been asked for */
    atomic_bool quit;
    struct transfer_sync *transfers; /* this and the rail are set before PHASE_MEASURE */
    size_t rail;
};

/* Running totals since the measurement began. */
struct snapshot {
    int64_t completed, unanswered, received;
    int64_t mixed_bytes;
    uint64_t at, sending_until; /* in ticks */
    int64_t cpu_time, involuntary_switches;
    int64_t busy_polls, empty_polls;
};

/* The port's count of packets, which is read only while nothing completes. Times are ticks. */
struct stall_watch {
    uint64_t read_at;
    int64_t packets;
    bool port_is_quiet; /* between the last two readings */
};

/*
 * While the thread runs, only it writes this struct. The exceptions are `expected`,
 * `peer_may_share_cpu` and each QP's AH and peer, which the session thread sets before it allows the phase
 * that reads them, and `spare`, which the session thread empties between two intervals. The session thread
 * reads a result only after `done`, `intervals` or `failed` has announced it, or after it has joined the
 * thread.
 */
struct worker {
    alignas(CACHE_LINE) const struct worker_config *config;
    const struct worker_control *control;
    size_t index;
    struct cpu_slot cpu_slot;
    pthread_t thread;
    int waker;

    struct memory memory;
    struct thread_pd thread_pd;
    struct direct_register doorbell;
    struct qp_ctx *qp_ctxs;
    struct cq_group *groups;
    size_t group_count;
    struct histogram *histogram; /* takes the samples; this and the next two have one for each class */
    struct histogram *spare;     /* holds those of the last interval */
    struct histogram *discarded; /* takes those of the lead-in, and of the messages of transfers */

    /* The state of the running thread. */
    bool in_round, measuring, shares_core;
    bool armed; /* its CQs will raise an event */
    bool peer_may_share_cpu;
    uint64_t idle_since, no_yield_until;
    struct stall_watch stall;
    int64_t scheduled;      /* messages in the latest paced round */
    struct snapshot totals; /* of the rounds that have ended */

    /* Results. */
    int64_t expected; /* messages that the peer's thread sent */
    struct snapshot first, interval_end, last;
    struct snapshot sent; /* when it had no more to send; it may sleep from then on */
    uint64_t started, ended;
    int64_t abandoned;
    double peak_per_tick;
    struct error error;
    atomic_int done;      /* the last phase that it completed */
    atomic_int intervals; /* the last interval that it ended */
    atomic_bool failed;
    _Atomic(const struct transfer_gate *) gate; /* or NULL; the session thread sets it before the warm-up */
    atomic_int_least64_t arrivals;              /* changes whenever a message has been received */
};

static inline uint64_t config_ticks(const struct worker_config *config, int64_t ns)
{
    return (uint64_t)((double)ns / config->ns_per_tick);
}

static inline void clear_histograms(const struct worker_config *config, struct histogram *histograms)
{
    for (size_t i = 0; i < config->layout.mix.count; i++)
        histogram_clear(&histograms[i], config->ns_per_tick);
}

/* The histogram in which the loops record. */
static inline struct histogram *message_histogram(const struct worker *w)
{
    return point_has_transfers(&w->config->point) ? w->discarded : w->histogram;
}

void *worker_run(void *argument);

#endif
