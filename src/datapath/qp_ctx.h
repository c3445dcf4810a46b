#ifndef DATAPATH_QP_CTX_H
#define DATAPATH_QP_CTX_H

#include "datapath/pacer.h"
#include "stats/histogram.h"
#include "verbs/mr.h"
#include "verbs/queues.h"

/*
 * A lane is one QP with a ring of requests that are built once and posted over and over. A bank is the lanes
 * that share a pair of CQs. One thread owns a bank, and nothing in it is written by any other while it runs.
 */

struct qp_ctx;

struct send_slot {
    struct send_slot *next_batch; /* the first request of the following doorbell */
    struct send_slot *batch_head; /* the first of its own, which holds the stamp for all */
    struct qp_ctx *ctx;
    uint64_t post_time;
    int32_t batches_freed; /* doorbells that its completion makes room for */
    bool is_timed;         /* its doorbell has a signalled request */
    struct ibv_sge sge;
    struct ibv_send_wr wr;

    uint64_t sequence;
    uint8_t *last_byte;              /* write round trips: the last byte that it sends */
    const uint8_t *polled_last_byte; /* and the byte where the other direction's arrives */
};

/* A receive queue or an SRQ, and the used receives that wait to go back to it as one list. */
struct recv_queue {
    struct ibv_recv_wr *used;
    int64_t until_repost;
    struct ibv_qp *qp;
    struct ibv_srq *srq;
};

struct recv_slot {
    struct ibv_recv_wr wr;
    struct ibv_sge sge;
    struct recv_queue *recv_queue;
    struct qp_ctx *ctx; /* from an SRQ: the one that last used it */
    uint64_t due;       /* when a held one goes back */
};

/* Each QP's cache line of registered memory on iWARP. */
struct credit_area {
    uint8_t credit_count; /* written by the peer. One byte, because a longer write could be seen half done */
    uint8_t fence;
    uint8_t padding[CACHE_LINE - 2];
};

struct qp_ctx {
    struct ibv_qp *qp;
    struct ibv_qp_ex *qp_ex;
    struct send_slot *next;
    int64_t batches_left;     /* doorbells still to post in this round; may go below zero */
    struct send_slot *oldest; /* round trips: the one that is answered next */
    int64_t in_flight;
    int64_t unpolled_cqes; /* round trips: send completions not yet polled */

    /* Only the general loops use these. */
    int64_t sq_space; /* doorbells that the depth allows now */
    uint64_t sequence, checked, expected;
    int64_t credits, reposted, credit_writes;
    uint8_t credit_seen, credit_sent;

    uint32_t index; /* among all of the point's */
    struct send_slot *ring, *read_backs;
    struct recv_queue recv_queue;
    uint8_t *source, *target;
    struct credit_area *credit_area;
    struct qp_info own, peer;
};

/* One thread's memory. */
struct memory {
    struct mr_buf local;  /* what it sends from, reads into and receives into */
    struct mr_buf target; /* what the peer may reach */
    struct mr_buf
        credit_area;  /* the 256 byte values, as a source for credits, then a mailbox for each lane */
    uint8_t *scratch; /* one message on the host, for GPU memory */
};

enum { CREDIT_VALUES = 256 };

struct cq_group;

/* Runs until bank->until, or bank->spins empty polls in a row. True if anything completed. */
typedef bool loop_function(struct cq_group *group);

struct cq_group {
    struct queues queues;
    struct histogram *histogram;
    uint64_t until;
    uint32_t spins, expected_length;
    int poll_batch;
    int64_t pending; /* completions or answers until the round is over */
    uint64_t completed_at;
    int64_t received;
    uint64_t first_arrival, last_arrival;
    int64_t repost_batch;
    int64_t unpolled_cqes, unpolled_limit, sq_full_qps; /* lanes at that limit must not post */
    struct qp_ctx *qp_ctxs;
    size_t qp_count;

    const struct point *point;
    const struct layout *layout;
    const struct memory *memory;
    struct error *error;
    const char *peer; /* for messages */
    double ticks_per_ns;
    loop_function *send_loop, *receive_loop;

    int64_t planned, unanswered, pad_wrs; /* of this round; see round.c */
    int64_t control_wrs;                  /* fences and closing writes in flight */
    uint64_t alive_at;                    /* when it last had nothing to wait for */
    bool has_completed;

    /* Only the general loops use these. */
    bool post_blocked; /* a lane has room but must wait for something else */
    uint64_t not_before, expiry_check;
    struct pacer pacer;
    size_t paced_qp;
    struct recv_slot *held, *last_held;
    struct qp_ctx **by_number; /* sorted by QP number */
    uint64_t *samples;         /* every one, in order, where that was asked for */
    int64_t sample_count;
    int64_t verified, unverified; /* messages; see verify.h */

    struct recv_queue shared;
    struct recv_slot *receives;
};

static inline uint64_t cq_group_ticks(const struct cq_group *group, int64_t ns)
{
    return (uint64_t)((double)ns * group->ticks_per_ns);
}

/* A work request's id is the address of its request or receive. */
ALWAYS_INLINE void *pointer_in(uint64_t id)
{
    return (void *)(uintptr_t)id; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
