/* The life of a queue pair: creation, states and destruction. */
#include "simnic.h"

#include <time.h>

enum {
    PLACE = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
    PATH = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    REQUESTER = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
    ACCESS = IBV_QP_ACCESS_FLAGS,
    UD_OPS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
    UC_OPS = UD_OPS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
    RC_OPS = UC_OPS | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
             IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
};

/* The masks are for RC, UC and UD in that order. */
static const struct transition {
    enum ibv_qp_state from, to;
    int required[3], optional[3];
} transitions[] = {
    {IBV_QPS_RESET, IBV_QPS_INIT, {PLACE | ACCESS, PLACE | ACCESS, PLACE | IBV_QP_QKEY}, {0}},
    {IBV_QPS_INIT, IBV_QPS_INIT, {0}, {PLACE | ACCESS, PLACE | ACCESS, PLACE | IBV_QP_QKEY}},
    {IBV_QPS_INIT,
     IBV_QPS_RTR,
     {PATH | RESPONDER, PATH, 0},
     {ACCESS | IBV_QP_PKEY_INDEX, ACCESS | IBV_QP_PKEY_INDEX, IBV_QP_QKEY | IBV_QP_PKEY_INDEX}},
    {IBV_QPS_RTR,
     IBV_QPS_RTS,
     {IBV_QP_SQ_PSN | REQUESTER, IBV_QP_SQ_PSN, IBV_QP_SQ_PSN},
     {ACCESS | IBV_QP_MIN_RNR_TIMER, ACCESS, IBV_QP_QKEY}},
    {IBV_QPS_RTS, IBV_QPS_RTS, {0}, {ACCESS | IBV_QP_MIN_RNR_TIMER, ACCESS, IBV_QP_QKEY}},
};

static struct slots qps;

uint64_t transport_ops(enum ibv_qp_type type)
{
    return type == IBV_QPT_RC ? RC_OPS : type == IBV_QPT_UC ? UC_OPS : type == IBV_QPT_UD ? UD_OPS : 0;
}

static int check_init(const struct ibv_context *context, const struct ibv_qp_init_attr_ex *init)
{
    const struct ibv_qp_cap *cap = &init->cap;
    const uint64_t ops = transport_ops(init->qp_type);
    if (!ops ||
        init->comp_mask & ~(uint32_t)(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS |
                                      IBV_QP_INIT_ATTR_CREATE_FLAGS) ||
        (init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS && init->send_ops_flags & ~ops))
        return EOPNOTSUPP;
    if (!(init->comp_mask & IBV_QP_INIT_ATTR_PD) || !init->pd || !init->send_cq || !init->recv_cq ||
        init->pd->context != context || init->send_cq->context != context ||
        init->recv_cq->context != context)
        return violation(EINVAL, "a QP needs a PD and two CQs of its own context");
    const bool fits = cap->max_send_wr <= MAX_WR && cap->max_send_sge <= MAX_SGE &&
                      cap->max_inline_data <= MAX_INLINE &&
                      (init->srq || (cap->max_recv_wr <= MAX_WR && cap->max_recv_sge <= MAX_SGE));
    return fits ? 0 : EINVAL;
}

static void count_users(const struct ibv_qp *qp, int change)
{
    ((struct pd *)qp->pd)->users += change;
    ((struct cq *)qp->send_cq)->users += change;
    ((struct cq *)qp->recv_cq)->users += change;
    if (qp->srq)
        ((struct srq *)qp->srq)->users += change;
}

static void open_endpoint(struct qp *qp, const struct ring *receives)
{
    struct endpoint *end = qp->end = own_endpoint(qp->ibv.handle);
    end->type = qp->ibv.qp_type;
    end->pd = qp->ibv.pd->handle;
    end->receives = ring_offset(receives);
    end->recv_cq = ring_offset(((struct cq *)qp->ibv.recv_cq)->ring);
    end->shares_receives = qp->ibv.srq;
    end->under_test = !settings.test_cm_qps;
    end->sends_freed = end->receives_freed = 0;
    end->access_error = false;
    end->state = IBV_QPS_RESET;
    end->qpn = qp->ibv.qp_num;
}

struct ibv_qp *create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
    LOCK_DEVICE_UNTIL_RETURN;
    static uint32_t generation;
    const int error = check_init(context, init);
    if (error)
        return fail_with(error);
    struct ring *receives =
        init->srq ? ((struct srq *)init->srq)->ring : new_ring(init->cap.max_recv_wr, sizeof(struct receive));
    if (!receives)
        return fail_with(ENOMEM);
    if (!init->srq)
        receives->pd = init->pd->handle;
    struct qp *qp = new_object(sizeof *qp);
    const uint32_t slot = take_slot(&qps, qp);
    qp->ibv = (struct ibv_qp){context,
                              init->qp_context,
                              init->pd,
                              init->send_cq,
                              init->recv_cq,
                              init->srq,
                              slot,
                              .qp_num = ((self.lid + generation++) % 1022 + 1) * SLOTS + slot,
                              .qp_type = init->qp_type};
    pthread_mutex_init(&qp->ibv.mutex, NULL);
    pthread_mutex_init(&qp->sending, NULL);
    qp->attr.cap = init->cap;
    qp->retry_at = NEVER;
    qp->signal_all = init->sq_sig_all;
    qp->extended = init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    qp->send_ops = qp->extended ? init->send_ops_flags : 0;
    add_builder_ops(&qp->ex);
    open_endpoint(qp, receives);
    count_users(&qp->ibv, 1);
    return &qp->ibv;
}

struct ibv_qp_init_attr_ex extend_init(struct ibv_pd *pd, const struct ibv_qp_init_attr *init)
{
    return (struct ibv_qp_init_attr_ex){init->qp_context, init->send_cq,       init->recv_cq,
                                        init->srq,        init->cap,           init->qp_type,
                                        init->sq_sig_all, IBV_QP_INIT_ATTR_PD, .pd = pd};
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr_ex init = extend_init(pd, qp_init_attr);
    return create_qp(pd->context, &init);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    return ((struct qp *)qp)->extended ? (struct ibv_qp_ex *)qp : NULL;
}

/* Afterwards no peer touches memory through this QP. The time limit is for a peer stopped in mid-copy. */
static void settle(struct endpoint *end, enum ibv_qp_state state)
{
    end->state = state;
    const int error = pthread_mutex_timedlock(&end->serving, &(struct timespec){.tv_sec = time(NULL) + 3});
    if (error == EOWNERDEAD)
        pthread_mutex_consistent(&end->serving);
    if (error != ETIMEDOUT)
        pthread_mutex_unlock(&end->serving);
    end->state = state;
}

static void reset(struct qp *qp)
{
    settle(qp->end, IBV_QPS_RESET);
    for (struct work *work; (work = qp->waiting); free(work))
        qp->waiting = work->next;
    qp->retry_at = NEVER;
    qp->end->sends_freed = qp->sends;
    struct ring *receives = ring_at(&self, qp->end->receives);
    if (!qp->ibv.srq) {
        const uint64_t posted = receives->tail;
        receives->head = posted;
        qp->end->receives_freed = (uint32_t)posted;
    }
    release_peer(qp->peer);
    qp->peer = NULL;
}

static bool is_legal(const struct qp *qp, enum ibv_qp_state to, int mask)
{
    const size_t type = qp->ibv.qp_type - IBV_QPT_RC;
    mask &= ~(IBV_QP_STATE | IBV_QP_CUR_STATE);
    for (size_t i = 0; i < sizeof transitions / sizeof *transitions; i++) {
        const struct transition *rule = &transitions[i];
        if (rule->from == qp->end->state && rule->to == to)
            return (mask & ~rule->optional[type]) == rule->required[type];
    }
    return !mask && (to == IBV_QPS_RESET || to == IBV_QPS_ERR);
}

static bool merge(struct ibv_qp_attr *into, const struct ibv_qp_attr *from, int mask)
{
#define MERGE(bit, field) (into->field = mask & IBV_QP_##bit ? from->field : into->field)
    MERGE(ACCESS_FLAGS, qp_access_flags);
    MERGE(PKEY_INDEX, pkey_index);
    MERGE(PORT, port_num);
    MERGE(QKEY, qkey);
    MERGE(AV, ah_attr);
    MERGE(PATH_MTU, path_mtu);
    MERGE(TIMEOUT, timeout);
    MERGE(RETRY_CNT, retry_cnt);
    MERGE(RNR_RETRY, rnr_retry);
    MERGE(RQ_PSN, rq_psn);
    MERGE(SQ_PSN, sq_psn);
    MERGE(MAX_QP_RD_ATOMIC, max_rd_atomic);
    MERGE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
    MERGE(MIN_RNR_TIMER, min_rnr_timer);
    MERGE(DEST_QPN, dest_qp_num);
    return (!(mask & IBV_QP_PORT) || has_port(into->port_num)) && !into->pkey_index && into->timeout < 32 &&
           into->retry_cnt < 8 && into->rnr_retry < 8 && into->min_rnr_timer < 32 &&
           into->max_rd_atomic <= MAX_READS && into->max_dest_rd_atomic <= MAX_READS &&
           (!(mask & IBV_QP_AV) || (has_port(into->ah_attr.port_num) && into->ah_attr.sl < 16 &&
                                    into->path_mtu >= IBV_MTU_256 && into->path_mtu <= IBV_MTU_4096));
}

static void enter_state(struct qp *qp, enum ibv_qp_state state)
{
    struct endpoint *end = qp->end;
    end->access = qp->attr.qp_access_flags;
    end->qkey = qp->attr.qkey;
    end->rnr_timer = qp->attr.min_rnr_timer;
    if (state == IBV_QPS_RTR && end->type != IBV_QPT_UD) {
        end->dest_lid = qp->attr.ah_attr.dlid;
        end->dest_qpn = qp->attr.dest_qp_num;
        end->psn = qp->attr.rq_psn;
        end->reads = qp->attr.max_dest_rd_atomic;
        qp->peer = find_peer(qp->attr.ah_attr.dlid);
    }
    if (state == IBV_QPS_RESET) {
        reset(qp);
    } else if (state == IBV_QPS_ERR) {
        settle(end, state);
        fail_endpoint(&self, end);
        retry_waiting(qp);
    }
    end->state = qp->ibv.state = state;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct qp *own = (struct qp *)qp;
    struct ibv_qp_attr merged = own->attr;
    const enum ibv_qp_state from = own->end->state, to = attr_mask & IBV_QP_STATE ? attr->qp_state : from;
    if (!is_legal(own, to, attr_mask))
        return errno = violation(EINVAL, "ibv_modify_qp: state %d to %d with mask %#x", from, to, attr_mask);
    if (!merge(&merged, attr, attr_mask))
        return errno = violation(EINVAL, "ibv_modify_qp: a value for state %d is out of range", to);
    pthread_mutex_lock(&own->sending);
    /* Posting threads read the capabilities, which never change, without this lock. */
    merge(&own->attr, attr, attr_mask);
    enter_state(own, to);
    pthread_mutex_unlock(&own->sending);
    return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    LOCK_DEVICE_UNTIL_RETURN;
    const struct qp *own = (struct qp *)qp;
    (void)attr_mask;
    *attr = own->attr;
    attr->qp_state = attr->cur_qp_state = own->end->state;
    *init_attr = (struct ibv_qp_init_attr){qp->qp_context, qp->send_cq, qp->recv_cq,    qp->srq,
                                           attr->cap,      qp->qp_type, own->signal_all};
    return 0;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
    (void)qp;
    return op == IBV_WR_RDMA_WRITE && !flags;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    struct qp *own = (struct qp *)qp;
    if (await_acks(&own->unacked, "ibv_destroy_qp"))
        return EBUSY;
    LOCK_DEVICE_UNTIL_RETURN;
    reset(own);
    own->end->qpn = 0;
    if (!qp->srq)
        free_ring(ring_at(&self, own->end->receives), sizeof(struct receive));
    drop_events(async_events(qp->context), &own->unacked);
    count_users(qp, -1);
    free_slot(&qps, qp->handle);
    free(own->batch);
    return free_object(qp);
}

uint64_t tend_qps(uint64_t now)
{
    uint64_t next = NEVER;
    for (uint32_t slot = 0; slot < qps.end; slot++) {
        struct qp *qp = qps.items[slot];
        if (!qp)
            continue;
        if (qp->end->access_error && atomic_exchange(&qp->end->access_error, false))
            add_event(async_events(qp->ibv.context), &qp->unacked)->async =
                (struct ibv_async_event){.element.qp = &qp->ibv, .event_type = IBV_EVENT_QP_ACCESS_ERR};
        if (qp->retry_at <= now || (qp->retry_at != NEVER && qp->end->state == IBV_QPS_ERR)) {
            pthread_mutex_lock(&qp->sending);
            retry_waiting(qp);
            pthread_mutex_unlock(&qp->sending);
        }
        next = qp->retry_at < next ? qp->retry_at : next;
    }
    return next;
}
