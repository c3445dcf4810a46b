/* --transfer: the threads of every rail meet after each transfer, to time it and to agree on the next. */
#ifndef WORKER_TRANSFERS_H
#define WORKER_TRANSFERS_H

#include "datapath/pacer.h"

#include <pthread.h>
#include <stdatomic.h>

struct qp_ctx;

/* When transfers start. Every thread has the same plan. Times are ticks. */
struct transfer_plan {
    size_t threads;           /* on each rail */
    int64_t count;            /* at most */
    uint64_t span;            /* none starts later than this after the first; UINT64_MAX for no limit */
    uint64_t pause;           /* after each */
    struct schedule schedule; /* its gap is 0 without --rate */
};

/* A thread's part of a transfer, or the whole. last_qp is NULL if it had no message. */
struct transfer {
    uint64_t started, ended;
    const struct qp_ctx *last_qp;
};

/* What a meeting decided. It stays valid for a thread until that thread arrives at the next. */
struct transfer_meeting {
    uint64_t origin;          /* the time of the first meeting, which comes before any transfer */
    struct transfer finished; /* with --rate, it started when it was due */
    uint64_t next_due;
    bool has_next;
};

struct transfer_sync {
    pthread_mutex_t lock; /* guards all that is not atomic */
    size_t rails, arrived;
    struct transfer running;
    struct pacer pacer;
    struct transfer_meeting latest;
    atomic_int_least64_t meetings; /* that are over; it announces `latest` */
    atomic_bool is_broken;         /* a rail has stopped its threads, so no further meeting will end */
};

enum gate_state { GATE_CLOSED, GATE_OPEN, GATE_BROKEN };

/* Ties a run's transfers to other runs of this process. The workers call it, and it must not block. */
struct transfer_gate {
    void *context;

    /* A sender's. Every thread asks before each transfer, and the run ends early if the gate is broken. */
    enum gate_state (*may_start)(void *context, int64_t number);
    void (*on_sent)(void *context, bool is_whole); /* once for each transfer, and for a run that ends early */

    /* A receiver's: so many more messages have arrived since the warm-up. */
    void (*on_arrivals)(void *context, int64_t messages);
};

#define TRANSFER_SYNC_INITIALIZER         \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* Returns the rail's number. Every rail must join before any thread arrives. */
size_t transfer_sync_join(struct transfer_sync *sync);

/* The meeting is over once sync->meetings has grown. The last thread to arrive ends it. */
void transfer_sync_arrive(struct transfer_sync *sync, const struct transfer_plan *plan, struct transfer part);

#endif
