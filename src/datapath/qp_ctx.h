/* The state that the loops work on: the WRs, each QP, and each group of QPs that share CQs. */
#ifndef DATAPATH_QP_CTX_H
#define DATAPATH_QP_CTX_H

#include "datapath/mlx5/queues.h"
#include "datapath/pacer.h"
#include "stats/histogram.h"
#include "verbs/mr.h"
#include "verbs/queues.h"

#include <stdlib.h>
#include <string.h>

struct qp_ctx;

/*
 * One WR of a QP's ring. The ring is built once and posted over and over. A batch is the consecutive WRs that
 * are posted in one call; wr.next links them. wr.wr_id is the address of the slot.
 */
struct send_slot {
    struct send_slot *next_batch; /* the first slot of the following batch */
    struct send_slot *batch_head; /* the first slot of this batch, which holds post_time for all */
    struct qp_ctx *ctx;
    uint64_t post_time;
    int32_t batches_freed; /* how many batches may be posted when this WR completes */
    bool is_timed;         /* the batch has a signalled WR */
    bool is_busy;          /* a storage command being served or awaited, or a verified WR of a mix */
    uint8_t class_index;   /* in layout->mix */
    struct ibv_sge sge;
    struct ibv_send_wr wr;

    uint64_t sequence;               /* general loops: the number of the message on its QP */
    struct ibv_sge *pieces;          /* --sges: `sge` in parts, which the WR points to; otherwise NULL */
    uint8_t *last_byte;              /* write round trips: the last byte that this WR sends */
    const uint8_t *polled_last_byte; /* and the byte where that of the other direction arrives */
};

/* One slot of a working set, at both ends. It starts like wr.rdma of a WR, so that one copy sets both fields.
 */
struct wr_addresses {
    uint64_t remote_addr;
    uint32_t rkey, zero;
    uint64_t addr;
    uint32_t lkey;
};

/* A QP's receive queue, or an SRQ. Used receives wait in `used`, and are posted again as one list. */
struct recv_queue {
    struct ibv_recv_wr *used;
    int64_t until_repost; /* how many more the list takes; at least 1 */
    int64_t lists;        /* posted so far */
    struct ibv_qp *qp;
    struct ibv_srq *srq;
    struct direct_rq direct;
};

/* One receive WR. wr.wr_id is the address of the slot. */
struct recv_slot {
    struct ibv_recv_wr wr;
    struct ibv_sge sge;
    struct recv_queue *recv_queue;
    struct qp_ctx *ctx; /* in an SRQ: the QP that last used it, known to the general loops only */
    uint64_t due;       /* in a held_receives: when it is let go */
    uint32_t length;    /* of the command or reply that it holds */
    struct direct_srq_place srq_place;
};

/* Receives that wait, in order of `due`. wr.next links them. */
struct held_receives {
    struct recv_slot *first, *last;
};

/* Each QP's cache line of registered memory on iWARP. */
struct credit_area {
    uint8_t credit_count; /* written by the peer. One byte, because a longer write could be seen half done */
    uint8_t fence;
    uint8_t padding[CACHE_LINE - 2];
};

/*
 * One QP. `next` and `oldest` point into `ring`. `next` is the head of a batch, except at the start of a
 * round (see round_start). No more than the point's depth is in flight, so the send queue cannot overflow.
 */
struct qp_ctx {
    struct ibv_qp *qp;
    struct ibv_qp_ex *qp_ex;  /* extended verbs only */
    struct send_slot *next;   /* the next WR to post */
    int64_t batches_left;     /* still to post in this round; the fast loops take it below zero */
    struct send_slot *oldest; /* round trips: the WR that is answered next */
    int64_t in_flight;        /* round trips: not yet answered */
    int64_t unpolled_cqes;    /* round trips: signalled sends whose CQEs have not been polled */
    struct direct_sq direct_sq;
    const struct wr_addresses *addresses, *next_addresses,
        *addresses_end; /* with layout->has_address_table */

    /* For the QP's own count, which follows from batches_left and costs the loops nothing; see round.c. */
    int64_t round_batches, pad_wrs, unanswered;
    uint64_t finished_at;         /* of the last completion that had nothing more to post, or 0 */
    int64_t in_earlier_transfers; /* messages */
    int64_t times_last;           /* transfers of which its completion was the last, on any rail */
    int64_t received_before;      /* the measurement */

    /* Only the general and the paced loops keep these up to date. */
    int64_t sq_space;        /* batches that the depth allows now */
    uint64_t sequence;       /* of the next message to send */
    uint64_t next_signalled; /* storage commands: `sequence` after the next signalled SEND */
    uint64_t checked;  /* the messages before this one have been verified, or have had time to be answered */
    uint64_t expected; /* the sequence of the next message to arrive */
    int64_t credits, reposted, credit_writes;
    uint8_t credit_seen, credit_sent;

    uint32_t index;    /* among all QPs of the point */
    int64_t udp_sport; /* or UNSET */
    struct send_slot *ring;
    struct send_slot *read_backs; /* verified RC writes: the read that follows each slot of the ring */
    struct send_slot *data_wrs;   /* the end that serves commands: the write or read of each one's data */
    struct ibv_sge *pieces;       /* --sges: those of all its slots */
    size_t working_set;           /* which of the thread's it uses */
    int64_t first_slot;           /* QPs that share a working set start at different slots */
    uint8_t *commands;   /* a buffer for each command or reply in flight, and then one for each receive */
    uint64_t atomics[2]; /* a verified mix: how many of each kind have been posted */
    struct recv_queue recv_queue;
    uint8_t *source, *target;
    struct credit_area *credit_area;
    struct qp_info own, peer;

    /* XRC, DC and SRD. */
    enum transport transport;
    struct ibv_qp *target_qp;
    struct mlx5dv_qp_ex *dci;
    struct ibv_ah *ah;
};

/* One thread's memory. */
struct memory {
    struct mr_buf local;       /* what it sends from, reads into and receives into */
    struct mr_buf target;      /* what the peer may reach */
    struct mr_buf credit_area; /* the 256 byte values, as a source for credits, then an area for each QP */
    uint8_t *scratch;          /* one message on the host, for GPU memory */
    struct mr_buf commands;    /* always in host memory */

    /* See datapath/wr.h. Each is NULL where the point has no use for it. */
    uint64_t *places;                        /* --access random: the buffer of each slot */
    struct ibv_mr **local_mrs, **target_mrs; /* --mrs: those of each working set in turn */
    uint32_t *peer_rkeys;
    struct wr_addresses *addresses;

    uint8_t class_order[MIX_PERIOD];
};

enum { CREDIT_VALUES = 256 };

enum cq_kind { SEND_CQ, RECV_CQ };

struct cq_group;

/* Runs until group->until, or for group->spins empty polls in a row. True if anything completed. */
typedef bool loop_function(struct cq_group *group);

/*
 * The QPs that share a send CQ and a receive CQ. One thread owns a group, and no other thread writes to it
 * while that one runs. Times are clock ticks. `pending` counts down from `planned`, and the round is over
 * when it is 0. Whatever sets the error also sets `until` to 0, which ends the running loop.
 */
struct cq_group {
    struct queues queues;
    struct histogram *histogram; /* one for each class */
    uint64_t until;
    uint32_t spins;
    uint32_t expected_length; /* of every receive */
    int poll_batch;
    int64_t pending;       /* send CQEs, or answers, until the round is over */
    uint64_t completed_at; /* of the latest one in this round, or 0 */
    int64_t received;
    uint64_t first_arrival, last_arrival;
    int64_t repost_batch;
    int64_t unpolled_cqes;  /* the sum over the QPs */
    int64_t unpolled_limit; /* for one QP */
    int64_t sq_full_qps;    /* QPs at that limit; no loop may run until there is none */
    struct qp_ctx *qp_ctxs, *last_qp;
    size_t qp_count;
    struct direct_cq direct_cqs[RECV_CQ + 1];

    const struct point *point;
    const struct layout *layout;
    const struct memory *memory;
    const struct quirks *quirks;
    struct error *error;
    const char *peer; /* its name, for messages */
    double ticks_per_ns;
    loop_function *send_loop, *receive_loop; /* NULL where this end has no such work */
    loop_function *fill;                     /* posts all that the depth allows, at the start of a round */
    struct qp_ctx *next_qp;                  /* is filled first, or sends the next paced message */
    bool wrs_are_fixed; /* send_loop is a fast loop, so nothing may change a WR of a ring */

    int64_t planned, unanswered, pad_wrs; /* of this round; see round.c */
    int64_t control_wrs;                  /* fences and closing writes in flight */
    uint64_t alive_at;                    /* when it last had nothing to wait for */
    bool has_completed;                   /* in an earlier round */

    /* Only the general and the paced loops use these. */
    bool is_measuring;
    bool post_blocked; /* a QP has space, but waits for credits or for not_before */
    uint64_t not_before, expiry_check;
    struct pacer pacer;
    struct held_receives delayed;    /* for --recv-delay, until they are posted again */
    struct held_receives in_service; /* for --service-time, until their commands are served */
    struct qp_ctx **by_number;       /* sorted by the number of the QP that receives */
    uint64_t *samples;               /* every one, in order, where that was asked for */
    int64_t sample_count;
    int64_t busy_polls, empty_polls; /* of the loops, since the point began */
    int64_t verified, unverified;    /* messages; see verify.h */

    int64_t class_completed[MAX_CLASSES]; /* since the warm-up; the fast loops count them only in a mix */
    int64_t fetches;                      /* reads in flight for commands */

    struct recv_queue shared; /* the SRQ */
    struct recv_slot *receives;
};

static inline uint64_t cq_group_ticks(const struct cq_group *group, int64_t ns)
{
    return (uint64_t)((double)ns * group->ticks_per_ns);
}

ALWAYS_INLINE struct qp_ctx *qp_after(const struct cq_group *group, struct qp_ctx *ctx)
{
    return ctx == group->last_qp ? group->qp_ctxs : ctx + 1;
}

/* Zeroed, in whole cache lines, so that no two threads write to one. NULL if there is no memory. */
static inline void *allocate_lines(int64_t count, size_t size)
{
    const size_t bytes = (size_t)round_up(max64(count, 1) * (int64_t)size, CACHE_LINE);
    void *memory = aligned_alloc(CACHE_LINE, bytes);

    if (memory)
        memset(memory, 0, bytes);
    return memory;
}

static inline bool wr_is_atomic(const struct ibv_send_wr *wr)
{
    return wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

/* For a wr_id, or the address in an SGE. */
ALWAYS_INLINE void *pointer_in(uint64_t id)
{
    return (void *)(uintptr_t)id; /* NOLINT(performance-no-int-to-ptr) */
}

/* NOLINTBEGIN(bugprone-macro-parentheses): ctx is the name of the variable that the loop declares. */
#define FOR_EACH_QP(ctx, group) \
    for (struct qp_ctx *ctx = (group)->qp_ctxs; ctx < (group)->qp_ctxs + (group)->qp_count; ctx++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
