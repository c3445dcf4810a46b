/* Making EFA's CQs and QPs, and the memory of theirs that libefa maps. */
#include "efa.h"

#include <rdma/efa-abi.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, RNR_RETRY_FOR_EVER = 7 };

static size_t whole_pages(size_t bytes)
{
    return (bytes + PAGE - 1) / PAGE * PAGE;
}

static bool allocate(struct driver_memory *memory, size_t bytes)
{
    memory->base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memory->bytes = memory->base == MAP_FAILED ? 0 : bytes;
    return memory->bytes;
}

static uint64_t mmap_key(const struct head *object, size_t offset)
{
    return (uint64_t)object->handle << 32 | offset;
}

/* Remapping no bytes of a shared mapping makes a second view of it. */
void *efa_map(const struct file *context, off_t key, size_t bytes, int protection)
{
    const struct cq *cq = object_in(context, CQ, (uint32_t)(key >> 32));
    const struct qp *qp = object_in(context, QP, (uint32_t)(key >> 32));
    const struct driver_memory *memory = cq ? &cq->efa : qp ? &qp->efa : NULL;
    const size_t offset = (uint32_t)key;

    if (!memory || offset + bytes > memory->bytes) {
        errno = EINVAL;
        return MAP_FAILED;
    }
    void *view = mremap(memory->base + offset, 0, bytes, MREMAP_MAYMOVE);
    if (view != MAP_FAILED)
        mprotect(view, bytes, protection);
    return view;
}

void efa_release(const void *object)
{
    const struct head *head = object;
    const struct driver_memory *memory =
        head->kind == CQ ? &((const struct cq *)object)->efa : &((const struct qp *)object)->efa;

    if (memory->bytes)
        munmap(memory->base, memory->bytes);
    if (head->kind == QP)
        free(((const struct qp *)object)->in_flight);
}

int efa_create_cq(const struct call *call)
{
    const struct ib_uverbs_ex_create_cq *extended = call->in;
    const struct ib_uverbs_create_cq *plain = call->in;
    const struct efa_ibv_create_cq *driver =
        call->extended ? (const void *)(extended + 1) : (const void *)(plain + 1);
    const uint32_t entries = call->extended ? extended->cqe : plain->cqe;
    struct ib_uverbs_ex_create_cq_resp *out = call->out;
    struct efa_ibv_create_cq_resp *driver_out = call->extended ? (void *)(out + 1) : (void *)(&out->base + 1);

    if ((call->extended && extended->flags) || driver->flags)
        return EOPNOTSUPP;
    if (!entries || entries > EFA_MAX_CQ_ENTRIES || driver->num_sub_cqs != EFA_SUB_CQS ||
        (driver->cq_entry_size != offsetof(struct efa_cqe, length_high) &&
         driver->cq_entry_size != sizeof(struct efa_cqe)))
        return EINVAL;
    struct cq *cq = object_new(CQ, &call->context->head);
    if (!cq)
        return ENOMEM;
    if (!allocate(&cq->efa, whole_pages((size_t)entries * driver->cq_entry_size * EFA_SUB_CQS))) {
        object_free(cq);
        return ENOMEM;
    }
    cq->entries = entries;
    cq->entry_bytes = driver->cq_entry_size;
    out->base = (struct ib_uverbs_create_cq_resp){.cq_handle = cq->head.handle, .cqe = entries};
    if (call->extended)
        out->response_length = sizeof *out;
    *driver_out = (struct efa_ibv_create_cq_resp){.q_mmap_key = mmap_key(&cq->head, 0),
                                                  .q_mmap_size = cq->efa.bytes,
                                                  .cq_idx = (uint16_t)cq->head.handle};
    return 0;
}

struct qp *efa_qp_numbered(uint32_t number)
{
    struct qp *qp = number < EFA_MAX_QPS ? object_at(QP, host->efa_qps[number]) : NULL;

    return qp && qp->number == number ? qp : NULL;
}

/* The numbers are few, and go round. */
static bool take_number(struct qp *qp)
{
    qp->number = EFA_MAX_QPS;
    for (size_t tries = 0; tries < EFA_MAX_QPS; tries++) {
        const uint32_t number = host->next_efa_qp++ % EFA_MAX_QPS;

        if (!efa_qp_numbered(number)) {
            host->efa_qps[number] = qp->head.handle;
            qp->number = number;
            return true;
        }
    }
    return false;
}

/* A page for each doorbell, then the send ring, then the receive ring. */
static bool lay_out(struct qp *qp, const struct efa_ibv_create_qp *driver, struct efa_ibv_create_qp_resp *out)
{
    const size_t sends = 2 * (size_t)PAGE, receives = sends + whole_pages(driver->sq_ring_size);

    qp->sq_blocks = driver->sq_ring_size / sizeof(struct efa_send);
    qp->in_flight = calloc(qp->sq_blocks + 1, sizeof(struct efa_send));
    if (!qp->in_flight || !allocate(&qp->efa, receives + whole_pages(driver->rq_ring_size)))
        return false;
    qp->sq = qp->efa.base + sends;
    qp->sq_record = (const uint32_t *)qp->efa.base;
    qp->rq = (struct receive_ring){.ring = (uintptr_t)qp->efa.base + receives,
                                   .record = (uintptr_t)qp->efa.base + PAGE,
                                   .entries = driver->rq_ring_size / sizeof(struct efa_receive)};
    *out = (struct efa_ibv_create_qp_resp){
        .sq_db_mmap_key = mmap_key(&qp->head, 0),
        .rq_db_mmap_key = mmap_key(&qp->head, PAGE),
        .llq_desc_mmap_key = mmap_key(&qp->head, sends),
        .rq_mmap_key = mmap_key(&qp->head, receives),
        .rq_mmap_size = whole_pages(driver->rq_ring_size),
        .send_sub_cq_idx = qp->number % EFA_SUB_CQS,
        .recv_sub_cq_idx = qp->number % EFA_SUB_CQS,
    };
    return true;
}

int efa_create_qp(const struct call *call)
{
    const void *driver;
    const struct ib_uverbs_ex_create_qp in = qp_request(call, &driver);
    struct ib_uverbs_ex_create_qp_resp *out = call->out;

    if ((in.qp_type != IBV_QPT_UD && in.qp_type != IBV_QPT_DRIVER) || in.is_srq || in.create_flags)
        return EOPNOTSUPP;
    if (!object_in(call->context, PD, in.pd_handle) || !object_in(call->context, CQ, in.send_cq_handle) ||
        !object_in(call->context, CQ, in.recv_cq_handle) || in.max_send_wr > EFA_MAX_SENDS ||
        in.max_recv_wr > EFA_MAX_RECEIVES || in.max_inline_data > EFA_INLINE_BYTES)
        return EINVAL;
    struct qp *qp = object_new(QP, &call->context->head);
    if (!qp)
        return ENOMEM;
    if (!take_number(qp) ||
        !lay_out(qp, driver, call->extended ? (void *)(out + 1) : (void *)(&out->base + 1)) ||
        !card_adopt(qp)) {
        object_free(qp);
        return ENOMEM;
    }
    qp->type = in.qp_type;
    qp->attr.rnr_retry = RNR_RETRY_FOR_EVER;
    object_use(qp->pd = in.pd_handle, 1);
    object_use(qp->send_cq = in.send_cq_handle, 1);
    object_use(qp->recv_cq = in.recv_cq_handle, 1);
    out->base = (struct ib_uverbs_create_qp_resp){.qp_handle = qp->head.handle,
                                                  .qpn = qp->number,
                                                  .max_send_wr = in.max_send_wr,
                                                  .max_recv_wr = in.max_recv_wr,
                                                  .max_send_sge = in.max_send_sge,
                                                  .max_recv_sge = in.max_recv_sge,
                                                  .max_inline_data = in.max_inline_data};
    if (call->extended)
        out->response_length = sizeof *out;
    return 0;
}

/* SRD takes the steps of UD, and may set its RNR retries on the way to RTS. */
int efa_modify_qp(const struct call *call)
{
    const struct ib_uverbs_modify_qp *in = call->in;
    struct qp *qp = object_in(call->context, QP, in->qp_handle);

    if (!qp)
        return EINVAL;
    const enum ibv_qp_state to = in->attr_mask & IBV_QP_STATE ? in->qp_state : qp->attr.qp_state;
    const bool may_set_retries = qp->type == IBV_QPT_DRIVER && qp->attr.qp_state == IBV_QPS_RTR;
    const uint32_t mask = in->attr_mask & ~(uint32_t)(may_set_retries ? IBV_QP_RNR_RETRY : 0);
    if (!step_is_legal(IBV_QPT_UD, qp->attr.qp_state, to, mask) || !values_are_legal(in))
        return EINVAL;
    keep_values(&qp->attr, in);
    qp->attr.qp_state = (uint8_t)to;
    return 0;
}
