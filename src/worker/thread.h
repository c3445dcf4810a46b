#ifndef WORKER_THREAD_H
#define WORKER_THREAD_H

#include "datapath/qp_ctx.h"
#include "util/topology.h"

#include <stdalign.h>

/* What a crew is given. It does not change once the threads have started. */
struct worker_config {
    struct point point;
    struct layout layout;
    enum side side;
    struct qp_config queues;
    const struct gpu *gpu;
    const char *peer;
    int64_t timeout;
    double ns_per_tick;
    int waker; /* the session's */
};

/* Each is given once, in this order. */
enum phase { PHASE_BUILD = 1, PHASE_SERVE, PHASE_WARM_UP, PHASE_DRAIN_WARM_UP, PHASE_MEASURE, PHASE_DRAIN };

/* Written by the session only, and seldom, so that workers can spin on it. */
struct worker_control {
    alignas(CACHE_LINE) atomic_int phase;
    atomic_int intervals;
    atomic_bool quit;
};

/* Running totals since the measurement began. */
struct snapshot {
    int64_t completed, unanswered, received;
    uint64_t at, sending_until;
    int64_t cpu_time;
};

struct worker {
    alignas(CACHE_LINE) const struct worker_config *config;
    const struct worker_control *control;
    size_t index;
    struct cpu_slot cpu_slot;
    pthread_t thread;
    int waker;

    struct memory memory;
    struct thread_pd thread_pd;
    struct ibv_ah *ah;
    struct qp_ctx *qp_ctxs;
    struct cq_group *groups;
    size_t group_count;
    struct histogram *histogram, *spare, *discarded;

    /* Its own, while it runs. */
    bool in_round, measuring, armed, shares_core;
    uint64_t idle_since;
    struct snapshot totals;

    /* For the session: each is written before the order or cut that it belongs to is reported as done. */
    int64_t expected; /* from the session: what the peer's thread sent */
    struct snapshot first, interval_end, last;
    uint64_t started, ended;
    int64_t abandoned;
    double peak_per_tick;
    struct error error;
    atomic_int done, intervals;
    atomic_bool failed;
};

static inline uint64_t config_ticks(const struct worker_config *config, int64_t ns)
{
    return (uint64_t)((double)ns / config->ns_per_tick);
}

void *worker_run(void *argument);

#endif
