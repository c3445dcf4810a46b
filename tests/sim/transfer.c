/* One attempt at one request, as both its requester and its responder. */
#include "simnic.h"

#include <sys/syscall.h>
#include <sys/uio.h>

enum { GRH_BYTES = 40, FOR_EVER = 7, PSN_MASK = 0xffffff, LONGEST_ENDLESS_RNR_NS = 1000000 };

struct buffers {
    struct iovec part[MAX_SGE + 1];
    size_t count;
};

struct job {
    struct qp *qp;
    struct work *work;
    const struct node *node;
    struct endpoint *target;
    struct buffers local, remote;
    struct outcome outcome;
};

/* Finds the `wanted` bytes that follow the first `skip`. */
static enum ibv_wc_status gather(const struct node *node, uint32_t pd, const struct ibv_sge *sge,
                                 size_t count, uint32_t access, size_t skip, size_t wanted,
                                 struct buffers *buffers)
{
    for (size_t i = 0; i < count && skip + wanted; i++) {
        if (!sge[i].length)
            continue;
        char *start = translate(node, pd, sge[i].lkey, sge[i].addr, sge[i].length, access);
        if (!start)
            return violation(IBV_WC_LOC_PROT_ERR, "lkey %#x does not allow %s %u bytes at %#lx", sge[i].lkey,
                             access ? "writing" : "reading", sge[i].length, (uint64_t)sge[i].addr);
        const size_t skipped = skip < sge[i].length ? skip : sge[i].length;
        const size_t used = wanted < sge[i].length - skipped ? wanted : sge[i].length - skipped;
        buffers->part[buffers->count++] = (struct iovec){start + skipped, used};
        skip -= skipped;
        wanted -= used;
    }
    return skip + wanted ? violation(IBV_WC_LOC_LEN_ERR, "a receive is %zu bytes too short", skip + wanted)
                         : 0;
}

/* Through the kernel even within one process, so that sanitizers see no more of it than of real DMA. */
static bool copy(long call, pid_t pid, const struct buffers *here, const struct buffers *there, size_t length)
{
    const long copied = syscall(call, pid, here->part, here->count, there->part, there->count, 0UL);
    require(copied >= 0 || (errno != EPERM && errno != ENOSYS), "process_vm_writev");
    return copied == (long)length;
}

static struct buffers one_buffer(void *start, size_t length)
{
    return (struct buffers){.part = {{start, length}}, .count = 1};
}

/* Bytes from `placed` on keep what the destination held, except the last of a plain write, which is polled.
 */
static bool move_damaged(const struct job *job, bool flips, size_t placed)
{
    const size_t length = job->work->length, end = length - (job->work->opcode == IBV_WR_RDMA_WRITE);
    const bool reads = job->work->opcode == IBV_WR_RDMA_READ;
    const pid_t here = self.arena->pid, there = job->node->arena->pid;
    const pid_t from = reads ? there : here, to = reads ? here : there;
    const struct buffers *source = reads ? &job->remote : &job->local,
                         *sink = reads ? &job->local : &job->remote;
    uint8_t *stage = calloc(2, length);
    require(stage, "calloc");
    const struct buffers fresh = one_buffer(stage, length), old = one_buffer(stage + length, length);
    bool moved = copy(SYS_process_vm_readv, from, &fresh, source, length) &&
                 copy(SYS_process_vm_readv, to, &old, sink, length);
    stage[length / 2] ^= flips ? 0xff : 0;
    for (size_t i = placed; i < end; i++)
        stage[i] = stage[length + i];
    moved = moved && copy(SYS_process_vm_writev, to, &fresh, sink, length);
    free(stage);
    return moved;
}

static bool move_payload(const struct job *job)
{
    if (job->qp->end->under_test && fault_fires(&settings.flip))
        return move_damaged(job, true, job->work->length);
    if (job->qp->end->under_test && fault_fires(&settings.stale))
        return move_damaged(job, false, 0);
    if (job->qp->end->under_test && fault_fires(&settings.cut))
        return move_damaged(job, false, job->work->length / 2);
    return copy(job->work->opcode == IBV_WR_RDMA_READ ? SYS_process_vm_readv : SYS_process_vm_writev,
                job->node->arena->pid, &job->local, &job->remote, job->work->length);
}

static bool run_atomic(const struct job *job)
{
    const struct work *work = job->work;
    struct arena *arena = job->node->arena;
    uint64_t old = 0, new;
    const struct buffers before = one_buffer(&old, 8), after = one_buffer(&new, 8);
    lock_shared(&arena->atomics);
    bool done = copy(SYS_process_vm_readv, arena->pid, &before, &job->remote, 8);
    new = work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? old + work->compare_add : work->swap;
    if (done && (work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || old == work->compare_add))
        done = copy(SYS_process_vm_writev, arena->pid, &after, &job->remote, 8);
    pthread_mutex_unlock(&arena->atomics);
    if (job->qp->end->under_test && fault_fires(&settings.flip))
        ((uint8_t *)&old)[sizeof old / 2] ^= 0xff;
    if (job->qp->end->under_test && (fault_fires(&settings.stale) || fault_fires(&settings.cut)))
        return done;
    return done && copy(SYS_process_vm_writev, self.arena->pid, &before, &job->local, 8);
}

static void drop(struct job *job)
{
    counts.dropped++;
    if (!job->outcome.due)
        cross_link(job->qp, job->work, &job->outcome);
}

static void no_answer(struct job *job)
{
    const struct ibv_qp_attr *attr = &job->qp->attr;
    if (job->qp->ibv.qp_type != IBV_QPT_RC)
        drop(job);
    else if (attr->timeout && job->work->timeouts++ > attr->retry_cnt)
        job->outcome.status = IBV_WC_RETRY_EXC_ERR;
    else
        job->outcome.wait_ns = 4096UL << (attr->timeout ? attr->timeout : 14);
}

static uint64_t rnr_wait_ns(uint32_t code)
{
    if (code < 2)
        return code ? 10000 : 655360000;
    return (code % 2 ? 15000UL : 10000UL) << code / 2;
}

static void not_ready(struct job *job)
{
    const uint8_t retries = job->qp->attr.rnr_retry;
    const uint64_t wait = rnr_wait_ns(job->target->rnr_timer);
    if (job->qp->ibv.qp_type != IBV_QPT_RC) {
        drop(job);
        return;
    }
    counts.rnr += !job->work->rnr_tries++;
    if (retries == FOR_EVER)
        job->outcome.wait_ns =
            wait < LONGEST_ENDLESS_RNR_NS || clock_is_simulated() ? wait : LONGEST_ENDLESS_RNR_NS;
    else if (job->work->rnr_tries > retries)
        job->outcome.status = IBV_WC_RNR_RETRY_EXC_ERR;
    else
        job->outcome.wait_ns = wait;
}

static enum ibv_wc_status find_remote(struct job *job)
{
    const struct work *work = job->work;
    const uint32_t access = is_atomic(work->opcode) ? IBV_ACCESS_REMOTE_ATOMIC
                            : fetches(work->opcode) ? IBV_ACCESS_REMOTE_READ
                                                    : IBV_ACCESS_REMOTE_WRITE;
    if (fetches(work->opcode) && (!job->target->reads || !job->qp->attr.max_rd_atomic))
        return violation(IBV_WC_REM_INV_REQ_ERR, "max_rd_atomic or the peer's max_dest_rd_atomic is 0");
    if (is_atomic(work->opcode) && work->remote_addr % 8)
        return violation(IBV_WC_REM_INV_REQ_ERR, "an atomic is not aligned to 8 bytes");
    if (!(job->target->access & access))
        return violation(IBV_WC_REM_ACCESS_ERR, "the peer's qp_access_flags forbid opcode %d", work->opcode);
    if (!work->length)
        return IBV_WC_SUCCESS;
    char *start =
        translate(job->node, job->target->pd, work->rkey ^ 1, work->remote_addr, work->length, access);
    if (!start)
        return violation(IBV_WC_REM_ACCESS_ERR, "rkey %#x does not allow opcode %d on %lu bytes at %#lx",
                         work->rkey, work->opcode, work->length, work->remote_addr);
    job->remote = one_buffer(start, work->length);
    /* A write's last byte lands last, for those who poll it. */
    if (!fetches(work->opcode)) {
        job->remote.part[0].iov_len--;
        job->remote.part[job->remote.count++] = (struct iovec){start + work->length - 1, 1};
    }
    return IBV_WC_SUCCESS;
}

static size_t header_bytes(const struct job *job)
{
    return job->target->type == IBV_QPT_UD ? GRH_BYTES : 0;
}

static void complete_receive(const struct job *job, uint64_t wr_id, enum ibv_wc_status status)
{
    const struct work *work = job->work;
    const bool has_imm = work->opcode != IBV_WR_SEND, datagram = header_bytes(job);
    const struct ibv_wc wc = {wr_id,
                              status,
                              is_send(work->opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
                              .byte_len = (uint32_t)(work->length + header_bytes(job)),
                              .imm_data = has_imm ? work->imm : JUNK,
                              .src_qp = datagram ? job->qp->ibv.qp_num : JUNK,
                              .wc_flags = has_imm ? IBV_WC_WITH_IMM : 0,
                              .slid = datagram ? self.lid : (uint16_t)JUNK};
    complete(job->node, job->target, ring_at(job->node, job->target->recv_cq),
             (struct completion){.wc = wc, .due = job->outcome.due, .is_receive = true});
}

static bool move_data(const struct job *job)
{
    const struct work *work = job->work;
    if (!work->length ||
        !(settings.moves_data || is_send(work->opcode) || work->length < settings.copy_below))
        return true;
    return is_atomic(work->opcode) ? run_atomic(job) : move_payload(job);
}

/* A program may time a write by polling memory, so on the simulated clock a second attempt moves the data. */
static void cross_link_before_landing(struct job *job)
{
    struct work *work = job->work;
    if (!work->lands_at) {
        cross_link(job->qp, work, &job->outcome);
        work->posted = job->outcome.posted;
        work->lands_at = job->outcome.due;
    }
    const uint64_t now = now_ns();
    job->outcome.posted = work->posted;
    job->outcome.due = work->lands_at;
    job->outcome.wait_ns = work->lands_at > now ? work->lands_at - now : 0;
}

static void deliver(struct job *job, const struct receive *receive)
{
    enum ibv_wc_status status = IBV_WC_SUCCESS;
    if (receive && is_send(job->work->opcode))
        status = gather(job->node, ring_at(job->node, job->target->receives)->pd, receive->sge,
                        (size_t)receive->num_sge, IBV_ACCESS_LOCAL_WRITE, header_bytes(job),
                        job->work->length, &job->remote);
    if (clock_is_simulated() && job->work->opcode == IBV_WR_RDMA_WRITE &&
        job->work->length < settings.copy_below)
        cross_link_before_landing(job);
    else
        cross_link(job->qp, job->work, &job->outcome);
    if (job->outcome.wait_ns)
        return;
    if (!status && !move_data(job)) {
        no_answer(job);
        return;
    }
    if (receive)
        complete_receive(job, receive->wr_id, status);
    if (status && job->target->type == IBV_QPT_RC)
        job->outcome.status = status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
}

static void respond(struct job *job)
{
    const enum ibv_wr_opcode opcode = job->work->opcode;
    const enum ibv_wc_status refusal = is_send(opcode) ? IBV_WC_SUCCESS : find_remote(job);
    struct receive receive;
    if (refusal && job->target->type != IBV_QPT_RC) {
        drop(job);
    } else if (refusal) {
        job->outcome.status = refusal;
        job->target->access_error = true;
        fail_endpoint(job->node, job->target);
    } else if (!is_send(opcode) && opcode != IBV_WR_RDMA_WRITE_WITH_IMM) {
        deliver(job, NULL);
    } else if (take_receive(ring_at(job->node, job->target->receives), &receive)) {
        deliver(job, &receive);
    } else {
        not_ready(job);
    }
}

static bool is_listening(const struct job *job, uint32_t qpn)
{
    const struct endpoint *target = job->target;
    const enum ibv_qp_state state = target->state;
    if (target->qpn != qpn || (state != IBV_QPS_RTR && state != IBV_QPS_RTS) ||
        target->type != job->qp->ibv.qp_type)
        return false;
    if (target->type == IBV_QPT_UD)
        return target->qkey == (job->work->qkey >> 31 ? job->qp->attr.qkey : job->work->qkey);
    if (target->dest_lid != self.lid || target->dest_qpn != job->qp->ibv.qp_num)
        return violation(false, "QP %#x is connected to another QP than its sender", qpn);
    if (target->type == IBV_QPT_RC && (target->psn ^ job->qp->attr.sq_psn) & PSN_MASK)
        return violation(false, "sq_psn is %#x, and the peer's rq_psn %#x", job->qp->attr.sq_psn,
                         target->psn);
    return true;
}

static enum ibv_wc_status find_local(struct job *job)
{
    struct work *work = job->work;
    if (work->length > (job->qp->ibv.qp_type == IBV_QPT_UD ? MTU_BYTES : MAX_MESSAGE) ||
        (is_atomic(work->opcode) && work->length != 8))
        return violation(IBV_WC_LOC_LEN_ERR, "opcode %d cannot carry %lu bytes here", work->opcode,
                         work->length);
    if (!(work->flags & IBV_SEND_INLINE))
        return gather(&self, job->qp->end->pd, work->sge, work->num_sge,
                      fetches(work->opcode) ? IBV_ACCESS_LOCAL_WRITE : 0, 0, work->length, &job->local);
    job->local = one_buffer(work->data, work->length);
    return IBV_WC_SUCCESS;
}

static bool is_lost(const struct qp *qp)
{
    static _Atomic uint64_t messages;
    const bool lost = settings.drop_every && qp->ibv.qp_type != IBV_QPT_RC && qp->end->under_test &&
                      ++messages % settings.drop_every == 0;
    if (lost)
        counts.faults++;
    return lost;
}

struct outcome transfer(struct qp *qp, struct work *work)
{
    const uint32_t qpn = work->ah ? work->qpn : qp->attr.dest_qp_num;
    struct job job = {.qp = qp, .work = work, .node = work->ah ? ((struct ah *)work->ah)->peer : qp->peer};
    job.outcome.status = find_local(&job);
    if (job.outcome.status)
        return job.outcome;
    if (job.node)
        job.target = &job.node->arena->endpoints[qpn % SLOTS];
    if (!job.node || !qpn || job.target->qpn != qpn || is_lost(qp)) {
        no_answer(&job);
        return job.outcome;
    }
    lock_shared(&job.target->serving);
    if (is_listening(&job, qpn))
        respond(&job);
    else
        no_answer(&job);
    pthread_mutex_unlock(&job.target->serving);
    return job.outcome;
}
