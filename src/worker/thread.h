#ifndef WORKER_THREAD_H
#define WORKER_THREAD_H

#include "datapath/qp_ctx.h"
#include "util/topology.h"

#include <stdalign.h>

/* What a crew is given. It does not change once the threads have started. */
struct job {
    struct point point;
    struct layout layout;
    enum side side;
    struct queue_spec queues;
    const struct gpu *gpu;
    const char *peer;
    int64_t timeout;
    double ns_per_tick;
    int waker; /* the session's */
};

/* Each is given once, in this order. */
enum order { ORDER_BUILD = 1, ORDER_SERVE, ORDER_WARM_UP, ORDER_SETTLE_WARM_UP, ORDER_MEASURE, ORDER_SETTLE };

/* Written by the session only, and seldom, so that workers can spin on it. */
struct orders {
    alignas(CACHE_LINE) atomic_int order;
    atomic_int cuts;
    atomic_bool quit;
};

/* Running totals since the measurement began. */
struct snapshot {
    int64_t completed, unanswered, received;
    uint64_t at, sending_until;
    int64_t cpu_time;
};

struct worker {
    alignas(CACHE_LINE) const struct job *job;
    const struct orders *orders;
    size_t index;
    struct seat seat;
    pthread_t thread;
    int waker;

    struct memory memory;
    struct domain domain;
    struct ibv_ah *ah;
    struct lane *lanes;
    struct bank *banks;
    size_t bank_count;
    struct histogram *histogram, *spare, *discarded;

    /* Its own, while it runs. */
    bool in_round, measuring, armed, shares_core;
    uint64_t idle_since;
    struct snapshot totals;

    /* For the session: each is written before the order or cut that it belongs to is reported as done. */
    int64_t expected; /* from the session: what the peer's thread sent */
    struct snapshot first, cut, last;
    uint64_t started, ended;
    int64_t abandoned;
    double peak_per_tick;
    struct error error;
    atomic_int done, cuts;
    atomic_bool failed;
};

static inline uint64_t job_ticks(const struct job *job, int64_t ns)
{
    return (uint64_t)((double)ns / job->ns_per_tick);
}

void *worker_run(void *argument);

#endif
