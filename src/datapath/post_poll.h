#ifndef DATAPATH_POST_POLL_H
#define DATAPATH_POST_POLL_H

#include "datapath/wc_errors.h"

/*
 * Posting and polling, written once for both interfaces. Where the style is a constant, every test of it is
 * compiled away; where it is general, each request says for itself what it is.
 */
struct post_mode {
    bool slow_path, extended;
    enum ibv_wr_opcode opcode;
    bool inlined, datagram;
    bool singly; /* no request has another behind it */
};

static inline struct post_mode slow_path_mode(const struct cq_group *group)
{
    return (struct post_mode){.slow_path = true,
                              .extended = group->point->verbs == VERBS_EXTENDED,
                              .datagram = point_is_datagram(group->point)};
}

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

ALWAYS_INLINE const struct send_slot *send_slot_of(const struct ibv_send_wr *wr)
{
    return (const struct send_slot *)((const char *)wr - offsetof(struct send_slot, wr));
}

ALWAYS_INLINE int post_extended(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr,
                                const struct post_mode mode)
{
    ibv_wr_start(qp);
    do {
        qp->wr_id = wr->wr_id;
        qp->wr_flags = wr->send_flags; /* rxe needs IBV_SEND_INLINE here too */
        build_operation(qp, wr, mode.slow_path ? wr->opcode : mode.opcode);
        if (mode.datagram)
            ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
        const struct ibv_sge *sge = mode.slow_path ? wr->sg_list : &send_slot_of(wr)->sge;
        if (mode.slow_path ? (wr->send_flags & IBV_SEND_INLINE) != 0 : mode.inlined)
            ibv_wr_set_inline_data(qp, pointer_in(sge->addr), sge->length);
        else
            ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
    } while (!mode.singly && (wr = wr->next));
    return ibv_wr_complete(qp);
}

ALWAYS_INLINE struct ibv_qp *qp_of(const struct qp_ctx *ctx, const struct post_mode mode)
{
    return mode.extended ? &ctx->qp_ex->qp_base : ctx->qp;
}

/* One doorbell for the whole list. */
ALWAYS_INLINE bool post_to(struct cq_group *group, struct ibv_qp *qp, struct ibv_send_wr *wr,
                           const struct post_mode mode)
{
    struct ibv_send_wr *bad;
    const int status =
        mode.extended ? post_extended((struct ibv_qp_ex *)qp, wr, mode) : ibv_post_send(qp, wr, &bad);

    if (UNLIKELY(status))
        post_failed(group, status);
    return !status;
}

ALWAYS_INLINE bool post(struct cq_group *group, const struct qp_ctx *ctx, struct ibv_send_wr *wr,
                        const struct post_mode mode)
{
    return post_to(group, qp_of(ctx, mode), wr, mode);
}

/*
 * One completion to each start and end. ibv_next_poll would save a little, but when it finds nothing, rxe's
 * in rdma-core 44 ends the poll itself, and the ibv_end_poll that the specification then demands corrupts the
 * CQ.
 */
ALWAYS_INLINE int poll_extended(struct ibv_cq_ex *cq, int most, struct ibv_wc *wc, bool receives,
                                bool details)
{
    static struct ibv_poll_cq_attr attr; /* only ever read */
    int count = 0;

    do {
        const int status = ibv_start_poll(cq, &attr);

        if (status)
            return count || status == ENOENT ? count : -1;
        wc->wr_id = cq->wr_id;
        if (UNLIKELY(wc->status = cq->status)) {
            wc->qp_num = ibv_wc_read_qp_num(cq);
            wc->vendor_err = ibv_wc_read_vendor_err(cq);
        } else if (receives) {
            wc->byte_len = ibv_wc_read_byte_len(cq);
            if (details) {
                wc->qp_num = ibv_wc_read_qp_num(cq);
                wc->imm_data = ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM ? ibv_wc_read_imm_data(cq) : 0;
            }
        }
        ibv_end_poll(cq);
        wc++;
    } while (++count < most);
    return count;
}

/* Returns how many completed, or below zero for the caller to pass to poll_failed. */
ALWAYS_INLINE int poll_up_to(struct ibv_cq *cq, int most, struct ibv_wc *wc, bool receives,
                             const struct post_mode mode)
{
    return mode.extended ? poll_extended((struct ibv_cq_ex *)cq, most, wc, receives, mode.slow_path)
                         : ibv_poll_cq(cq, most, wc);
}

/* The list holds MAX_POLL. */
ALWAYS_INLINE int poll_queue(const struct cq_group *group, struct ibv_wc *wc, bool receives,
                             const struct post_mode mode)
{
    struct ibv_cq *cq = receives ? group->queues.recv_cq : group->queues.send_cq;

    return poll_up_to(cq, group->poll_batch, wc, receives, mode);
}

ALWAYS_INLINE void repost(struct cq_group *group, struct recv_slot *recv)
{
    struct recv_queue *recv_queue = recv->recv_queue;
    struct ibv_recv_wr *bad;

    recv->wr.next = recv_queue->used;
    recv_queue->used = &recv->wr;
    if (LIKELY(--recv_queue->until_repost))
        return;
    const int status = recv_queue->srq ? ibv_post_srq_recv(recv_queue->srq, recv_queue->used, &bad)
                                       : ibv_post_recv(recv_queue->qp, recv_queue->used, &bad);
    recv_queue->used = NULL;
    recv_queue->until_repost = group->repost_batch;
    if (UNLIKELY(status))
        post_failed(group, status);
}

ALWAYS_INLINE bool send_is_good(struct cq_group *group, const struct ibv_wc *wc)
{
    if (LIKELY(wc->status == IBV_WC_SUCCESS))
        return true;
    /* A copy, so that the original can live in registers. */
    completion_failed(
        group, &(struct ibv_wc){.status = wc->status, .vendor_err = wc->vendor_err, .qp_num = wc->qp_num});
    return false;
}

ALWAYS_INLINE bool receive_is_good(struct cq_group *group, const struct ibv_wc *wc)
{
    if (LIKELY(wc->status == IBV_WC_SUCCESS && wc->byte_len == group->expected_length))
        return true;
    receive_failed(group, wc);
    return false;
}

/* Round trips signal a send only now and then, to free the queue. */
ALWAYS_INLINE void count_signal(struct cq_group *group, struct qp_ctx *ctx, const struct send_slot *send)
{
    if (UNLIKELY(send->wr.send_flags & IBV_SEND_SIGNALED)) {
        group->unpolled_cqes++;
        group->sq_full_qps += ++ctx->unpolled_cqes == group->unpolled_limit;
    }
}

/* A write round trip changes its last byte. After 255 losses in a row, the next value would look answered. */
ALWAYS_INLINE void advance_last_byte(const struct send_slot *send)
{
    *send->last_byte =
        (uint8_t)(*send->last_byte + 1 + ((uint8_t)(*send->last_byte + 1) == *send->polled_last_byte));
}

/* The acquire keeps reads of the payload, and the reply, after it on weakly ordered CPUs. */
ALWAYS_INLINE uint8_t polled_byte(const struct send_slot *send)
{
    return __atomic_load_n(send->polled_last_byte, __ATOMIC_ACQUIRE);
}

#endif
