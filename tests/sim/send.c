/* The send queue: what may be posted, in what order it runs, and how it completes. */
#include "simnic.h"

#include <signal.h>

void enter_qp(struct qp *qp)
{
    if (!pthread_mutex_trylock(&qp->ibv.mutex))
        return;
    if (((struct pd *)qp->ibv.pd)->td)
        violation(0, "a QP in a thread domain is posted to twice at once");
    pthread_mutex_lock(&qp->ibv.mutex);
}

int set_buffers(const struct qp *qp, struct work *work, const struct ibv_sge *sge, size_t count)
{
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    const bool is_inline = work->flags & IBV_SEND_INLINE;
    if (count > (is_inline ? MAX_SGE : cap->max_send_sge))
        return violation(EINVAL, "a request has %zu buffers, and its QP allows %u", count, cap->max_send_sge);
    work->num_sge = count;
    work->length = 0;
    for (size_t i = 0; i < count; work->length += sge[i++].length) {
        work->sge[i] = sge[i];
        if (is_inline && work->length + sge[i].length > cap->max_inline_data)
            return violation(ENOMEM, "inline data exceeds the QP's %u bytes", cap->max_inline_data);
        if (is_inline && sge[i].length)
            memcpy(work->data + work->length, (const void *)(uintptr_t)sge[i].addr, sge[i].length);
    }
    return 0;
}

int check_work(const struct qp *qp, const struct work *work, uint32_t ahead)
{
    const enum ibv_qp_state state = qp->end->state;
    if (state != IBV_QPS_RTS && state != IBV_QPS_ERR)
        return violation(EINVAL, "a request is posted in state %d, before RTS", state);
    if (qp->sends + ahead - qp->end->sends_freed >= qp->attr.cap.max_send_wr)
        return violation(ENOMEM, "a send queue of %u entries is full", qp->attr.cap.max_send_wr);
    if (work->opcode > IBV_WR_ATOMIC_FETCH_AND_ADD || !(transport_ops(qp->ibv.qp_type) & 1U << work->opcode))
        return violation(EINVAL, "opcode %d on a QP of type %d", work->opcode, qp->ibv.qp_type);
    if (fetches(work->opcode) && work->flags & IBV_SEND_INLINE)
        return violation(EINVAL, "reads and atomics cannot be inline");
    if (qp->ibv.qp_type == IBV_QPT_UD && (!work->ah || work->ah->pd->handle != qp->ibv.pd->handle))
        return violation(EINVAL, "a UD send needs an address handle of its QP's PD");
    return 0;
}

static void finish(struct qp *qp, const struct work *work, const struct outcome *outcome)
{
    static const enum ibv_wc_opcode opcodes[] = {IBV_WC_RDMA_WRITE, IBV_WC_RDMA_WRITE, IBV_WC_SEND,
                                                 IBV_WC_SEND,       IBV_WC_RDMA_READ,  IBV_WC_COMP_SWAP,
                                                 IBV_WC_FETCH_ADD};
    if (!outcome->status && !(work->flags & IBV_SEND_SIGNALED))
        return;
    const struct ibv_wc wc = {
        work->wr_id,           outcome->status,
        opcodes[work->opcode], .byte_len = fetches(work->opcode) ? (uint32_t)work->length : JUNK,
        .imm_data = JUNK,      .src_qp = JUNK};
    complete(&self, qp->end, ((struct cq *)qp->ibv.send_cq)->ring,
             (struct completion){wc, outcome->posted, outcome->due, .sends_done = work->number});
}

static bool attempt(struct qp *qp, struct work *work)
{
    const struct outcome outcome =
        qp->end->state == IBV_QPS_ERR ? (struct outcome){.status = IBV_WC_WR_FLUSH_ERR} : transfer(qp, work);
    if (outcome.wait_ns)
        qp->retry_at = now_ns() + outcome.wait_ns;
    else
        finish(qp, work, &outcome);
    return !outcome.wait_ns;
}

void retry_waiting(struct qp *qp)
{
    for (struct work *work; (work = qp->waiting) && attempt(qp, work); free(work))
        qp->waiting = work->next;
    if (!qp->waiting)
        qp->retry_at = NEVER;
}

static void make_wait(struct qp *qp, const struct work *work)
{
    struct work *copy = malloc(sizeof *copy);
    require(copy, "malloc");
    *copy = *work;
    copy->next = NULL;
    if (!qp->waiting)
        wake(&self);
    *(qp->waiting ? &qp->last_waiting->next : &qp->waiting) = copy;
    qp->last_waiting = copy;
}

/* As if the kernel had given the posting thread's CPU to another. */
static void pause_if_due(const struct qp *qp)
{
    static _Atomic uint64_t posts;
    if (settings.pause_every && qp->end->under_test && ++posts % settings.pause_every == 0)
        usleep((useconds_t)settings.pause_us);
}

/* A signal from outside could come at any point of a run, or after it. */
static void signal_if_due(const struct qp *qp)
{
    static _Atomic uint64_t posts;
    if (settings.signal_at && qp->end->under_test && ++posts == settings.signal_at)
        kill(getpid(), (int)settings.signal);
}

void submit(struct qp *qp, struct work *work)
{
    pause_if_due(qp);
    signal_if_due(qp);
    if (clock_is_simulated())
        simclock.progress();
    work->lands_at = 0;
    work->flags |= qp->signal_all ? IBV_SEND_SIGNALED : 0;
    work->number = ++qp->sends;
    work->rnr_tries = work->timeouts = 0;
    counts.wrs++;
    counts.bytes += work->length;
    if (work->flags & IBV_SEND_SIGNALED)
        counts.signalled++;
    if (work->flags & IBV_SEND_INLINE)
        counts.inlined++;
    pthread_mutex_lock(&qp->sending);
    if (qp->waiting || !attempt(qp, work))
        make_wait(qp, work);
    pthread_mutex_unlock(&qp->sending);
}

static int post_one(struct qp *qp, const struct ibv_send_wr *wr)
{
    struct work work;
    memset(&work, 0, offsetof(struct work, sge));
    work.wr_id = wr->wr_id;
    work.opcode = wr->opcode;
    work.flags = wr->send_flags;
    work.imm = wr->imm_data;
    if (qp->ibv.qp_type == IBV_QPT_UD) {
        work.ah = wr->wr.ud.ah;
        work.qpn = wr->wr.ud.remote_qpn;
        work.qkey = wr->wr.ud.remote_qkey;
    } else {
        work.remote_addr = wr->wr.rdma.remote_addr;
        work.rkey = is_atomic(wr->opcode) ? wr->wr.atomic.rkey : wr->wr.rdma.rkey;
        work.compare_add = wr->wr.atomic.compare_add;
        work.swap = wr->wr.atomic.swap;
    }
    int error = check_work(qp, &work, 0);
    if (!error)
        error = set_buffers(qp, &work, wr->sg_list, (size_t)wr->num_sge);
    if (!error)
        submit(qp, &work);
    return error;
}

int post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    int error = 0;
    enter_qp((struct qp *)ibv);
    counts.doorbells++;
    while (wr && !(error = post_one((struct qp *)ibv, wr)))
        wr = wr->next;
    pthread_mutex_unlock(&ibv->mutex);
    if (error)
        *bad = wr;
    return error;
}
