/* Posts send WRs and receive WRs through any of the interfaces. */
#ifndef DATAPATH_POST_H
#define DATAPATH_POST_H

#include "datapath/loops.h"
#include "datapath/mlx5/post.h"
#include "datapath/wc_errors.h"

ALWAYS_INLINE void build_operation(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr,
                                   enum ibv_wr_opcode opcode)
{
    switch (opcode) {
    case IBV_WR_SEND:
        ibv_wr_send(qp);
        break;
    case IBV_WR_SEND_WITH_IMM:
        ibv_wr_send_imm(qp, wr->imm_data);
        break;
    case IBV_WR_RDMA_WRITE:
        ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
        break;
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
        break;
    case IBV_WR_RDMA_READ:
        ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
        break;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, wr->wr.atomic.compare_add);
        break;
    default:
        ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, wr->wr.atomic.compare_add,
                              wr->wr.atomic.swap);
    }
}

/* The control WRs of iWARP and UC have no slot. */
ALWAYS_INLINE const struct send_slot *send_slot_of(const struct ibv_send_wr *wr)
{
    return (const struct send_slot *)((const char *)wr - offsetof(struct send_slot, wr));
}

/* RC and UC need none. */
ALWAYS_INLINE void build_destination(struct ibv_qp_ex *qp, const struct qp_ctx *ctx)
{
    if (LIKELY(ctx->transport == TRANSPORT_RC || ctx->transport == TRANSPORT_UC))
        return;
    if (ctx->transport == TRANSPORT_XRC)
        ibv_wr_set_xrc_srqn(qp, ctx->peer.srqn);
    else if (ctx->transport == TRANSPORT_DC)
        mlx5dv_wr_set_dc_addr(ctx->dci, ctx->ah, ctx->peer.target_qpn, DC_KEY);
    else
        ibv_wr_set_ud_addr(qp, ctx->ah, ctx->peer.qpn, RDMA_UDP_QKEY);
}

ALWAYS_INLINE void build_extended(struct ibv_qp_ex *qp, const struct qp_ctx *ctx,
                                  const struct ibv_send_wr *wr, const struct loop_mode mode)
{
    qp->wr_id = wr->wr_id;
    qp->wr_flags = wr->send_flags; /* rxe needs IBV_SEND_INLINE here too */
    build_operation(qp, wr, mode.any_wr || mode.mixed ? wr->opcode : mode.opcode);
    if (mode.any_wr)
        build_destination(qp, ctx);

    const struct ibv_sge *sge = mode.any_wr ? wr->sg_list : &send_slot_of(wr)->sge;
    const bool inlined = mode.any_wr ? (wr->send_flags & IBV_SEND_INLINE) != 0 : mode.inlined;
    if (inlined)
        ibv_wr_set_inline_data(qp, pointer_in(sge->addr), sge->length);
    else if (mode.any_wr && wr->num_sge > 1)
        ibv_wr_set_sge_list(qp, (size_t)wr->num_sge, wr->sg_list);
    else
        ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
}

ALWAYS_INLINE int post_extended(struct ibv_qp_ex *qp, const struct qp_ctx *ctx, const struct ibv_send_wr *wr,
                                const struct loop_mode mode)
{
    ibv_wr_start(qp);
    do {
        build_extended(qp, ctx, wr, mode);
        wr = wr->next;
    } while (!mode.unbatched && wr);
    return ibv_wr_complete(qp);
}

/* What an interface posts to. A loop that posts several batches keeps it in a register. */
union send_queue {
    struct ibv_qp *classic;
    struct ibv_qp_ex *extended;
    struct direct_sq *direct;
};

ALWAYS_INLINE union send_queue send_queue_of(struct qp_ctx *ctx, const struct loop_mode mode)
{
    if (mode.verbs == VERBS_DIRECT)
        return (union send_queue){.direct = &ctx->direct_sq};
    if (mode.verbs == VERBS_EXTENDED)
        return (union send_queue){.extended = ctx->qp_ex};
    return (union send_queue){.classic = ctx->qp};
}

/* One doorbell for the whole list. Sets the group's error when it returns false. */
ALWAYS_INLINE bool post_to(struct cq_group *group, const struct qp_ctx *ctx, union send_queue sq,
                           struct ibv_send_wr *wr, const struct loop_mode mode)
{
    struct ibv_send_wr *bad;
    int status = 0;

    if (mode.verbs == VERBS_EXTENDED)
        status = post_extended(sq.extended, ctx, wr, mode);
    else if (mode.verbs == VERBS_CLASSIC)
        status = ibv_post_send(sq.classic, wr, &bad);
    else if (mode.general)
        direct_post_send(sq.direct, wr);
    else
        direct_post_batch(sq.direct, send_slot_of(wr), mode);
    if (UNLIKELY(status))
        post_failed(group, status);
    return !status;
}

ALWAYS_INLINE bool post(struct cq_group *group, struct qp_ctx *ctx, struct ibv_send_wr *wr,
                        const struct loop_mode mode)
{
    return post_to(group, ctx, send_queue_of(ctx, mode), wr, mode);
}

/* The union of a WR has the layout of an entry's first half. A send leaves it unused. */
ALWAYS_INLINE void cycle_addresses(struct qp_ctx *ctx, struct ibv_send_wr *wr, const struct loop_mode mode)
{
    do {
        const struct wr_addresses *entry = next_addresses(ctx);
        struct send_slot *send = (struct send_slot *)send_slot_of(wr);

        memcpy(&wr->wr.rdma, entry, sizeof wr->wr.rdma);
        send->sge.addr = entry->addr;
        send->sge.lkey = entry->lkey;
        wr = wr->next;
    } while (!mode.unbatched && wr);
}

/* How the streaming fast loops post. */
ALWAYS_INLINE bool post_fixed(struct cq_group *group, struct qp_ctx *ctx, union send_queue sq,
                              struct send_slot *batch_head, const struct loop_mode mode)
{
    if (mode.cycles && mode.verbs == VERBS_DIRECT)
        direct_cycle_addresses(group, ctx, batch_head, mode);
    else if (mode.cycles)
        cycle_addresses(ctx, &batch_head->wr, mode);
    return post_to(group, ctx, sq, &batch_head->wr, mode);
}

/* Adds the receive to its queue's list, and posts the list if that makes it full. */
ALWAYS_INLINE void repost(struct cq_group *group, struct recv_slot *recv, const struct loop_mode mode)
{
    struct recv_queue *recv_queue = recv->recv_queue;
    struct ibv_recv_wr *bad;
    int status = 0;

    recv->wr.next = recv_queue->used;
    recv_queue->used = &recv->wr;
    recv_queue->until_repost--;
    if (LIKELY(recv_queue->until_repost))
        return;
    if (mode.verbs == VERBS_DIRECT)
        direct_post_recv(&recv_queue->direct, recv_queue->used, group->repost_batch);
    else if (recv_queue->srq)
        status = ibv_post_srq_recv(recv_queue->srq, recv_queue->used, &bad);
    else
        status = ibv_post_recv(recv_queue->qp, recv_queue->used, &bad);
    recv_queue->used = NULL;
    recv_queue->lists++;
    recv_queue->until_repost = group->repost_batch;
    if (UNLIKELY(status))
        post_failed(group, status);
}

/* Round trips signal a send only now and then, to free the send queue. */
ALWAYS_INLINE void count_signal(struct cq_group *group, struct qp_ctx *ctx, const struct send_slot *send)
{
    if (LIKELY(!(send->wr.send_flags & IBV_SEND_SIGNALED)))
        return;
    group->unpolled_cqes++;
    ctx->unpolled_cqes++;
    if (ctx->unpolled_cqes == group->unpolled_limit)
        group->sq_full_qps++;
}

/* A write round trip changes its last byte. After 255 losses in a row, the next value would look answered. */
ALWAYS_INLINE void advance_last_byte(const struct send_slot *send)
{
    uint8_t value = (uint8_t)(*send->last_byte + 1);

    if (UNLIKELY(value == *send->polled_last_byte))
        value++;
    *send->last_byte = value;
}

#endif
