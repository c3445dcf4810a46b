/* The work for each message that only the general loops do: verifying, pacing, iWARP's credits, loss, a slow
 * receiver, storage commands, and a working set too large to build ahead. */
#ifndef DATAPATH_GENERAL_H
#define DATAPATH_GENERAL_H

#include "datapath/post.h"

/* The wr_id of a WR that is not in a ring is the address of its qp_ctx, with one of these added. */
enum { ID_CREDIT = 1, ID_CONTROL_WR = 2 };

/* Does whatever has become due. */
void general_run_timers(struct cq_group *group);

/* When general_run_timers next has work, or UINT64_MAX. */
uint64_t general_due(const struct cq_group *group, uint64_t now);

void general_completed(struct cq_group *group, uint64_t id, uint64_t now);
void general_received(struct cq_group *group, const struct ibv_wc *wc, uint64_t now);
void general_write_arrived(struct cq_group *group, struct qp_ctx *ctx, uint64_t now);

/* A paced batch is timed from when it was due, not from when it leaves. `due` is 0 for the others. */
bool general_post_batch(struct cq_group *group, struct qp_ctx *ctx, uint64_t due);

/* Posts as much as the QP may. */
void general_fill(struct cq_group *group, struct qp_ctx *ctx);

/* Round trips: polls the send CQ. */
void poll_pingpong_sends(struct cq_group *group);

ALWAYS_INLINE bool has_batch_to_post(const struct qp_ctx *ctx)
{
    return ctx->sq_space > 0 && ctx->batches_left > 0;
}

ALWAYS_INLINE bool post_paced(struct cq_group *group, struct qp_ctx *ctx, const struct loop_mode mode)
{
    struct send_slot *send = ctx->next;

    if (mode.general)
        return general_post_batch(group, ctx, group->pacer.due);
    ctx->next = send->next_batch;
    ctx->batches_left--;
    ctx->sq_space--;
    send->post_time = group->pacer.due;
    return post_fixed(group, ctx, send_queue_of(ctx, mode), send, mode);
}

/* The paced fast loops share this. The QPs take turns. A full one holds up the rest, and the wait counts
 * against all. */
ALWAYS_INLINE void post_what_is_due(struct cq_group *group, uint64_t now, const struct loop_mode mode)
{
    struct qp_ctx *ctx = group->next_qp;

    for (int posts = MAX_POLL; posts && group->pacer.due <= now && has_batch_to_post(ctx); posts--) {
        if (!post_paced(group, ctx, mode))
            break;
        pacer_advance(&group->pacer);
        ctx = qp_after(group, ctx);
    }
    group->next_qp = ctx;
    /* With nothing in flight and nothing due, silence is no stall. */
    if (group->pacer.due > now && group->pacer.index == group->planned - group->pending)
        group->alive_at = now;
}

/* With no receive to spare, one must be posted again before the peer is made to send its next message. */
static inline bool reposts_first(const struct point *point)
{
    return op_takes_receive(point->op) && point->rx_depth <= point->depth;
}

#endif
