#include "datapath/round.h"

#include "datapath/post_poll.h"
#include "datapath/slow_path.h"
#include "datapath/verify.h"
#include "util/clock.h"

/* Messages to each thing that is awaited: a completion, or an answer. */
static int64_t unit_of(const struct point *point)
{
    return point_is_pingpong(point) ? 1 : point->signal_every;
}

/* Messages after which doorbells and signals line up again. */
static int64_t group_of(const struct point *point)
{
    return max64(point->batch, unit_of(point));
}

int64_t round_endless(const struct cq_group *group)
{
    const int64_t most = (INT64_C(1) << 62) / (int64_t)group->qp_count;

    return most - most % group_of(group->point);
}

/*
 * A count that is not whole groups starts part of the way into the first one, as if phantom messages had gone
 * before. So the last request is always signalled, and the loops need no code for a ragged end.
 */
void round_start(struct cq_group *group, int64_t messages_each, const struct schedule *schedule)
{
    const struct point *p = group->point;
    const int64_t whole = round_up(messages_each, group_of(p)), skipped = whole - messages_each;
    const int64_t qp_ctxs = (int64_t)group->qp_count;

    group->planned = group->pending = qp_ctxs * (whole / unit_of(p) - skipped / unit_of(p));
    group->pad_wrs = qp_ctxs * (skipped % unit_of(p));
    group->unanswered = 0;
    group->sample_count = 0;
    group->paced_qp = 0;
    group->alive_at = clock_ticks();
    group->has_completed |= group->completed_at != 0;
    group->completed_at = 0;
    if (schedule)
        pacer_start(&group->pacer, schedule, group->alive_at);
    for (struct qp_ctx *ctx = group->qp_ctxs; ctx < group->qp_ctxs + qp_ctxs && !cq_group_failed(group);
         ctx++) {
        if (!point_is_pingpong(p))
            ctx->next = &ctx->ring[skipped];
        ctx->batches_left = whole / p->batch - skipped / p->batch;
        ctx->sq_space = p->depth / p->batch - skipped / p->batch;
        /* The first completion makes room for a whole group, of which the phantoms took none. */
        slow_path_fill(group, ctx);
    }
}

void round_stop_posting(struct cq_group *group)
{
    const struct point *p = group->point;

    for (struct qp_ctx *ctx = group->qp_ctxs; ctx < group->qp_ctxs + group->qp_count; ctx++) {
        const int64_t left = max64(ctx->batches_left, 0), kept = left % (group_of(p) / p->batch);
        const int64_t dropped = (left - kept) * p->batch / unit_of(p);

        ctx->batches_left = kept;
        group->planned -= dropped;
        group->pending -= dropped;
    }
}

int64_t round_completed(const struct cq_group *group)
{
    return max64(
        (group->planned - group->pending - group->unanswered) * unit_of(group->point) - group->pad_wrs, 0);
}

int64_t round_in_flight(const struct cq_group *group)
{
    return group->pending * unit_of(group->point);
}

static void post_control_wr(struct cq_group *group, struct qp_ctx *ctx, struct ibv_send_wr wr,
                            struct ibv_sge sge)
{
    wr.wr_id = (uintptr_t)ctx + ID_CONTROL_WR;
    wr.sg_list = &sge;
    wr.num_sge = sge.length > 0;
    group->control_wrs += wr.send_flags == IBV_SEND_SIGNALED;
    post(group, ctx, &wr, slow_path_mode(group));
}

/* A read is answered only after all that went before it has been placed. */
void round_fence(struct cq_group *group)
{
    for (struct qp_ctx *ctx = group->qp_ctxs; ctx < group->qp_ctxs + group->qp_count; ctx++)
        post_control_wr(group, ctx,
                        (struct ibv_send_wr){.opcode = IBV_WR_RDMA_READ,
                                             .send_flags = IBV_SEND_SIGNALED,
                                             .wr.rdma = {ctx->peer.credit_area, ctx->peer.credit_rkey}},
                        (struct ibv_sge){(uintptr_t)&ctx->credit_area->fence, 1,
                                         mr_buf_lkey(&group->memory->credit_area)});
}

void round_close_uc(struct cq_group *group)
{
    for (struct qp_ctx *ctx = group->qp_ctxs; ctx < group->qp_ctxs + group->qp_count; ctx++) {
        payload_mark_closing(group, ctx);
        post_control_wr(group, ctx,
                        (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE,
                                             .send_flags = IBV_SEND_SIGNALED,
                                             .wr.rdma = {ctx->peer.target, ctx->peer.target_rkey}},
                        (struct ibv_sge){(uintptr_t)ctx->source, (uint32_t)group->point->size,
                                         mr_buf_lkey(&group->memory->local)});
    }
}

void round_open_iwarp(struct cq_group *group)
{
    for (struct qp_ctx *ctx = group->qp_ctxs; ctx < group->qp_ctxs + group->qp_count; ctx++)
        post_control_wr(group, ctx,
                        (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE,
                                             .wr.rdma = {ctx->peer.credit_area, ctx->peer.credit_rkey}},
                        (struct ibv_sge){0});
}

void round_find_cause(struct cq_group *group)
{
    struct ibv_wc wc[MAX_POLL];
    int count;

    while (group->error->symptom && (count = poll_queue(group, wc, false, slow_path_mode(group))) > 0)
        for (int i = 0; i < count; i++)
            if (wc[i].status)
                completion_failed(group, &wc[i]);
}
