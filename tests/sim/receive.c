/* Receive queues, shared or not. The owner posts; whoever sends takes. */
#include "simnic.h"

static struct receive *receive_at(struct ring *ring, uint64_t index)
{
    return (struct receive *)(ring + 1) + index % ring->size;
}

bool take_receive(struct ring *ring, struct receive *receive)
{
    lock_shared(&ring->lock);
    const bool any = ring->head != ring->tail;
    if (any) {
        *receive = *receive_at(ring, ring->head);
        ring->head++;
    }
    pthread_mutex_unlock(&ring->lock);
    return any;
}

void fail_endpoint(const struct node *node, struct endpoint *end)
{
    /* The owner's thread flushes the sends that wait. */
    if (atomic_exchange(&end->state, IBV_QPS_ERR) != IBV_QPS_ERR)
        wake(node);
    struct receive receive;
    while (!end->shares_receives && take_receive(ring_at(node, end->receives), &receive))
        complete(node, end, ring_at(node, end->recv_cq),
                 (struct completion){.wc = {receive.wr_id, IBV_WC_WR_FLUSH_ERR}, .is_receive = true});
}

static int add_receive(struct ring *ring, const struct ibv_recv_wr *wr, uint32_t max_sge, uint64_t in_use)
{
    if ((uint32_t)wr->num_sge > max_sge)
        return violation(EINVAL, "a receive has %d buffers, and its queue allows %u", wr->num_sge, max_sge);
    if (in_use >= ring->size)
        return violation(ENOMEM, "a receive queue of %u entries is full", ring->size);
    struct receive *receive = receive_at(ring, ring->tail);
    receive->wr_id = wr->wr_id;
    receive->num_sge = wr->num_sge;
    for (int i = 0; i < wr->num_sge; i++)
        receive->sge[i] = wr->sg_list[i];
    ring->tail++;
    counts.recvs++;
    return 0;
}

static int post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    struct qp *qp = (struct qp *)ibv;
    struct ring *ring = ring_at(&self, qp->end->receives);
    int error = 0;
    if (ibv->srq || qp->end->state == IBV_QPS_RESET)
        error = violation(EINVAL, "ibv_post_recv: the QP has an SRQ, or is in RESET");
    lock_shared(&ring->lock);
    while (wr && !error) {
        error =
            add_receive(ring, wr, qp->attr.cap.max_recv_sge, (uint32_t)ring->tail - qp->end->receives_freed);
        wr = error ? wr : wr->next;
    }
    pthread_mutex_unlock(&ring->lock);
    if (qp->end->state == IBV_QPS_ERR)
        fail_endpoint(&self, qp->end);
    if (error)
        *bad = wr;
    return error;
}

static int post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    const struct srq *srq = (struct srq *)ibv;
    int error = 0;
    lock_shared(&srq->ring->lock);
    while (wr && !(error = add_receive(srq->ring, wr, srq->max_sge, srq->ring->tail - srq->ring->head)))
        wr = wr->next;
    pthread_mutex_unlock(&srq->ring->lock);
    if (error)
        *bad = wr;
    return error;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    LOCK_DEVICE_UNTIL_RETURN;
    const struct ibv_srq_attr *attr = &srq_init_attr->attr;
    if (!attr->max_wr || attr->max_wr > MAX_WR || attr->max_sge > MAX_SGE)
        return fail_with(EINVAL);
    struct ring *ring = new_ring(attr->max_wr, sizeof(struct receive));
    if (!ring)
        return fail_with(ENOMEM);
    ring->pd = pd->handle;
    struct srq *srq = new_object(sizeof *srq);
    *srq = (struct srq){
        .ibv = {pd->context, srq_init_attr->srq_context, .pd = pd}, ring, .max_sge = attr->max_sge};
    ((struct pd *)pd)->users++;
    return &srq->ibv;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    LOCK_DEVICE_UNTIL_RETURN;
    const struct srq *own = (struct srq *)srq;
    if (own->users)
        return violation(EBUSY, "ibv_destroy_srq: a QP still uses it");
    ((struct pd *)srq->pd)->users--;
    free_ring(own->ring, sizeof(struct receive));
    return free_object(srq);
}

void add_receive_ops(struct verbs_context *verbs)
{
    verbs->context.ops.post_recv = post_recv;
    verbs->context.ops.post_srq_recv = post_srq_recv;
}
