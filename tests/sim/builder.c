/* The ibv_wr_* calls: requests gather in a batch, which is posted whole or not at all. */
#include "simnic.h"

/* Stands in for the length until a data setter has been called. */
#define NO_DATA UINT64_MAX

static void note_error(struct qp *qp, int error)
{
    qp->batch_error = qp->batch_error ? qp->batch_error : error;
}

static void wr_start(struct ibv_qp_ex *ex)
{
    struct qp *qp = (struct qp *)ex;
    enter_qp(qp);
    qp->building = true;
    qp->batched = 0;
    qp->batch_error = 0;
}

static struct work *begin(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode, uint32_t rkey, uint64_t address)
{
    struct qp *qp = (struct qp *)ex;
    if (!qp->building || !(qp->send_ops & 1U << opcode))
        note_error(qp, violation(EINVAL, "opcode %d: no ibv_wr_start, or not in send_ops_flags", opcode));
    if (qp->batched == qp->batch_room) {
        qp->batch_room = qp->batch_room * 2 + 1;
        struct work *larger = reallocarray(qp->batch, qp->batch_room, sizeof *larger);
        require(larger, "realloc");
        qp->batch = larger;
    }
    struct work *work = &qp->batch[qp->batched++];
    memset(work, 0, offsetof(struct work, sge));
    work->wr_id = ex->wr_id;
    work->flags = ex->wr_flags & ~(unsigned)IBV_SEND_INLINE;
    work->opcode = opcode;
    work->rkey = rkey;
    work->remote_addr = address;
    work->length = NO_DATA;
    return work;
}

static void wr_send(struct ibv_qp_ex *ex)
{
    begin(ex, IBV_WR_SEND, 0, 0);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
    begin(ex, IBV_WR_SEND_WITH_IMM, 0, 0)->imm = imm;
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
    begin(ex, IBV_WR_RDMA_WRITE, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, __be32 imm)
{
    begin(ex, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->imm = imm;
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
    begin(ex, IBV_WR_RDMA_READ, rkey, address);
}

static void wr_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, uint64_t add)
{
    begin(ex, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address)->compare_add = add;
}

static void wr_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, uint64_t compare, uint64_t swap)
{
    struct work *work = begin(ex, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address);
    work->compare_add = compare;
    work->swap = swap;
}

static struct work *newest(struct qp *qp)
{
    if (qp->building && qp->batched)
        return &qp->batch[qp->batched - 1];
    note_error(qp, violation(EINVAL, "an ibv_wr_set_* call comes before its operation"));
    return NULL;
}

static void set_data(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sge, uint32_t flags)
{
    struct qp *qp = (struct qp *)ex;
    struct work *work = newest(qp);
    if (work) {
        work->flags |= flags;
        note_error(qp, set_buffers(qp, work, sge, count));
    }
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sge)
{
    set_data(ex, count, sge, 0);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address, uint32_t length)
{
    set_data(ex, 1, &(struct ibv_sge){address, length, lkey}, 0);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t length)
{
    set_data(ex, 1, &(struct ibv_sge){(uintptr_t)data, (uint32_t)length, 0}, IBV_SEND_INLINE);
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
    struct work *work = newest((struct qp *)ex);
    if (work) {
        work->ah = ah;
        work->qpn = qpn;
        work->qkey = qkey;
    }
}

static void wr_abort(struct ibv_qp_ex *ex)
{
    ((struct qp *)ex)->building = false;
    pthread_mutex_unlock(&ex->qp_base.mutex);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
    struct qp *qp = (struct qp *)ex;
    if (!qp->building)
        return violation(EINVAL, "ibv_wr_complete without ibv_wr_start");
    int error = qp->batch_error;
    for (uint32_t i = 0; !error && i < qp->batched; i++)
        error = qp->batch[i].length == NO_DATA ? violation(EINVAL, "an ibv_wr_* operation has no data setter")
                                               : check_work(qp, &qp->batch[i], i);
    if (!error && qp->batched) {
        counts.doorbells++;
        counts.extended_wrs += qp->batched;
        for (uint32_t i = 0; i < qp->batched; i++)
            submit(qp, &qp->batch[i]);
    }
    wr_abort(ex);
    return error;
}

void add_builder_ops(struct ibv_qp_ex *ex)
{
    ex->wr_start = wr_start;
    ex->wr_complete = wr_complete;
    ex->wr_abort = wr_abort;
    ex->wr_send = wr_send;
    ex->wr_send_imm = wr_send_imm;
    ex->wr_rdma_write = wr_rdma_write;
    ex->wr_rdma_write_imm = wr_rdma_write_imm;
    ex->wr_rdma_read = wr_rdma_read;
    ex->wr_atomic_fetch_add = wr_fetch_add;
    ex->wr_atomic_cmp_swp = wr_cmp_swp;
    ex->wr_set_sge = wr_set_sge;
    ex->wr_set_sge_list = wr_set_sge_list;
    ex->wr_set_inline_data = wr_set_inline_data;
    ex->wr_set_ud_addr = wr_set_ud_addr;
}
