/* Starts and stops a round, counts what it completed, and posts the WRs that follow it. */
#include "datapath/round.h"

#include "datapath/general.h"
#include "datapath/poll.h"
#include "datapath/post.h"
#include "datapath/verify.h"
#include "util/clock.h"

/* A completion is a send CQE, or the answer of a round trip. */
static int64_t messages_per_completion(const struct point *point)
{
    return point_is_pingpong(point) ? 1 : point->signal_every;
}

/* Messages after which batches and signals line up again. */
static int64_t period_of(const struct point *point)
{
    return max64(point->batch, messages_per_completion(point));
}

int64_t round_endless(const struct cq_group *group)
{
    const int64_t most = (INT64_C(1) << 62) / (int64_t)group->qp_count;

    return most - most % period_of(group->point);
}

void round_open(struct cq_group *group)
{
    group->planned = 0;
    group->pending = 0;
    group->pad_wrs = 0;
    group->unanswered = 0;
    group->sample_count = 0;
    group->next_qp = group->qp_ctxs;
    group->alive_at = clock_ticks();
    if (group->completed_at)
        group->has_completed = true;
    group->completed_at = 0;
}

/*
 * A count that is not whole periods starts part of the way into a period, as if padding WRs had gone before.
 * So the last WR is always signalled, and the loops need no code for a short last batch.
 */
void round_add(struct cq_group *group, struct qp_ctx *ctx, int64_t messages)
{
    const struct point *p = group->point;
    const int64_t unit = messages_per_completion(p);
    const int64_t whole = round_up(messages, period_of(p));
    const int64_t skipped = whole - messages;

    group->planned += whole / unit - skipped / unit;
    group->pending = group->planned;
    group->pad_wrs += skipped % unit;
    ctx->next += skipped;
    ctx->round_batches = whole / p->batch;
    ctx->batches_left = ctx->round_batches - skipped / p->batch;
    ctx->pad_wrs = skipped;
    ctx->unanswered = 0;
    ctx->finished_at = 0;
    /* The first CQE frees a whole period, so the padding must count against the depth until then. */
    ctx->sq_space = p->depth / p->batch - skipped / p->batch;
}

void round_start(struct cq_group *group, int64_t messages_each, const struct schedule *schedule)
{
    const int64_t qps = (int64_t)group->qp_count;

    round_open(group);
    if (schedule)
        pacer_start(&group->pacer, schedule, group->alive_at);
    FOR_EACH_QP (ctx, group)
        round_add(group, ctx,
                  schedule ? share_of(schedule->count, qps, ctx - group->qp_ctxs) : messages_each);
    group->fill(group);
}

void round_stop_posting(struct cq_group *group)
{
    const struct point *p = group->point;

    FOR_EACH_QP (ctx, group) {
        const int64_t left = max64(ctx->batches_left, 0);
        const int64_t kept = left % (period_of(p) / p->batch);
        const int64_t dropped = (left - kept) * p->batch / messages_per_completion(p);

        ctx->round_batches -= ctx->batches_left - kept;
        ctx->batches_left = kept;
        group->planned -= dropped;
        group->pending -= dropped;
    }
}

int64_t round_completed(const struct cq_group *group)
{
    const int64_t completions = group->planned - group->pending - group->unanswered;

    return max64(completions * messages_per_completion(group->point) - group->pad_wrs, 0);
}

/*
 * A fast loop takes each batch that a completion frees from batches_left. A general loop adds it to sq_space,
 * and takes it from both when it posts. So their difference counts the completions either way.
 */
static int64_t batches_completed(const struct cq_group *group, const struct qp_ctx *ctx)
{
    const struct point *p = group->point;

    return ctx->round_batches - ctx->batches_left + ctx->sq_space - p->depth / p->batch;
}

int64_t round_qp_completed(const struct cq_group *group, const struct qp_ctx *ctx)
{
    const int64_t answered =
        batches_completed(group, ctx) * group->point->batch - ctx->pad_wrs - ctx->unanswered;

    return ctx->in_earlier_transfers + max64(answered, 0);
}

bool round_qp_is_waiting(const struct cq_group *group, const struct qp_ctx *ctx)
{
    return group->pending && batches_completed(group, ctx) < ctx->round_batches;
}

int64_t qp_received(const struct cq_group *group, const struct qp_ctx *ctx)
{
    int64_t held = 0;

    for (const struct recv_slot *recv = group->delayed.first; recv;
         recv = (const struct recv_slot *)recv->wr.next)
        held += recv->ctx == ctx;
    return ctx->recv_queue.lists * group->repost_batch - ctx->recv_queue.until_repost + held;
}

int64_t round_in_flight(const struct cq_group *group)
{
    return group->pending * messages_per_completion(group->point);
}

static void post_control_wr(struct cq_group *group, struct qp_ctx *ctx, struct ibv_send_wr wr,
                            struct ibv_sge sge)
{
    wr.wr_id = (uintptr_t)ctx + ID_CONTROL_WR;
    wr.sg_list = &sge;
    wr.num_sge = sge.length > 0;
    if (wr.send_flags & IBV_SEND_SIGNALED)
        group->control_wrs++;
    post(group, ctx, &wr, general_mode(group));
}

/* A read is answered only after all that went before it has been placed. */
void round_fence(struct cq_group *group)
{
    FOR_EACH_QP (ctx, group)
        post_control_wr(group, ctx,
                        (struct ibv_send_wr){.opcode = IBV_WR_RDMA_READ,
                                             .send_flags = IBV_SEND_SIGNALED,
                                             .wr.rdma = {ctx->peer.credit_area, ctx->peer.credit_rkey}},
                        (struct ibv_sge){(uintptr_t)&ctx->credit_area->fence, 1,
                                         mr_buf_lkey(&group->memory->credit_area)});
}

void round_close_uc(struct cq_group *group)
{
    FOR_EACH_QP (ctx, group) {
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
    FOR_EACH_QP (ctx, group)
        post_control_wr(group, ctx,
                        (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE,
                                             .wr.rdma = {ctx->peer.credit_area, ctx->peer.credit_rkey}},
                        (struct ibv_sge){0});
}

void round_find_cause(struct cq_group *group)
{
    struct ibv_wc wc[MAX_POLL];

    while (group->error->symptom) {
        const int count = poll_cq(group, SEND_CQ, wc, general_mode(group)).count;

        if (count <= 0)
            return;
        for (int i = 0; i < count; i++)
            if (wc[i].status != IBV_WC_SUCCESS)
                completion_failed(group, &wc[i]);
    }
}
