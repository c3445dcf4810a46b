/* Changing a QP's state: which attributes each step needs, which it allows, and their bounds. */
#include "rig.h"

#include <rdma/mlx5-abi.h>

enum {
    PLACE = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
    PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    RESPONDING = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    REQUESTING = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
    EARLY = IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH,
    LATE = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
    LATE_UD = IBV_QP_CUR_STATE | IBV_QP_QKEY,
};

enum { TO_INIT, INIT_AGAIN, TO_RTR, TO_RTS, RTS_AGAIN, STEPS, NEVER = 1 << 30 };

static const enum ibv_qp_state ends_of[STEPS][2] = {
    {IBV_QPS_RESET, IBV_QPS_INIT}, {IBV_QPS_INIT, IBV_QPS_INIT}, {IBV_QPS_INIT, IBV_QPS_RTR},
    {IBV_QPS_RTR, IBV_QPS_RTS},    {IBV_QPS_RTS, IBV_QPS_RTS},
};

/* clang-format off */
#define CONNECTED_INIT {PLACE | IBV_QP_ACCESS_FLAGS}, {0, PLACE | IBV_QP_ACCESS_FLAGS}

/* For each type of QP and each step. */
static const struct {
    uint32_t needs, allows;
} masks[QP_TYPES][STEPS] = {
    [IBV_QPT_RC] = {CONNECTED_INIT, {PEER | RESPONDING, EARLY},
                    {IBV_QP_SQ_PSN | REQUESTING, LATE | IBV_QP_MIN_RNR_TIMER}, {0, LATE | IBV_QP_MIN_RNR_TIMER}},
    [IBV_QPT_UC] = {CONNECTED_INIT, {PEER, EARLY}, {IBV_QP_SQ_PSN, LATE}, {0, LATE}},
    [IBV_QPT_UD] = {{PLACE | IBV_QP_QKEY}, {0, PLACE | IBV_QP_QKEY}, {0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
                    {IBV_QP_SQ_PSN, LATE_UD}, {0, LATE_UD}},
    [IBV_QPT_XRC_SEND] = {CONNECTED_INIT, {PEER, EARLY}, {IBV_QP_SQ_PSN | REQUESTING, LATE}, {0, LATE}},
    [IBV_QPT_XRC_RECV] = {CONNECTED_INIT, {PEER | RESPONDING, EARLY},
                          {IBV_QP_SQ_PSN | IBV_QP_TIMEOUT, LATE | IBV_QP_MIN_RNR_TIMER},
                          {0, LATE | IBV_QP_MIN_RNR_TIMER}},
    [QPT_DCI] = {{PLACE}, {0, PLACE}, {IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV},
                 {IBV_QP_SQ_PSN | REQUESTING, IBV_QP_MIN_RNR_TIMER}, {0, IBV_QP_MIN_RNR_TIMER}},
    [QPT_DCT] = {{PLACE | IBV_QP_ACCESS_FLAGS}, {NEVER}, {IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU},
                 {NEVER}, {NEVER}},
};
/* clang-format on */

bool step_is_legal(uint8_t type, enum ibv_qp_state from, enum ibv_qp_state to, uint32_t mask)
{
    mask &= ~(uint32_t)IBV_QP_STATE;
    /* The kernel drops what only the other half of an XRC pair has a use for. */
    if (type == IBV_QPT_XRC_SEND)
        mask &= ~(uint32_t)RESPONDING;
    if (type == IBV_QPT_XRC_RECV)
        mask &= ~(uint32_t)REQUESTING | IBV_QP_TIMEOUT;
    if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
        return !mask && type != QPT_DCT;
    for (size_t step = 0; step < STEPS; step++)
        if (ends_of[step][0] == from && ends_of[step][1] == to)
            return (mask & ~masks[type][step].allows) == masks[type][step].needs;
    return false;
}

bool values_are_legal(const struct ib_uverbs_modify_qp *in)
{
    const struct {
        uint32_t bit;
        bool ok;
    } checks[] = {
        {IBV_QP_PORT, in->port_num == 1},
        {IBV_QP_PKEY_INDEX, in->pkey_index < port_attributes()->pkey_tbl_len},
        {IBV_QP_AV, path_is_valid(&in->dest)},
        {IBV_QP_PATH_MTU, in->path_mtu >= IBV_MTU_256 && in->path_mtu <= IBV_MTU_4096},
        {IBV_QP_MAX_QP_RD_ATOMIC, in->max_rd_atomic <= MAX_RD_ATOMIC},
        {IBV_QP_MAX_DEST_RD_ATOMIC, in->max_dest_rd_atomic <= MAX_RD_ATOMIC},
    };

    for (size_t i = 0; i < COUNT_OF(checks); i++)
        if (in->attr_mask & checks[i].bit && !checks[i].ok)
            return false;
    return true;
}

/* On Ethernet the SL becomes a priority, which a query does not turn back. */
static struct ib_uverbs_qp_dest kept_path(const struct ib_uverbs_qp_dest *given)
{
    struct ib_uverbs_qp_dest path = given->is_global ? *given : (struct ib_uverbs_qp_dest){0};

    path.dlid = settings.roce ? 0 : given->dlid;
    path.sl = settings.roce ? 0 : given->sl & 15;
    path.src_path_bits = settings.roce ? 0 : given->src_path_bits & 127;
    path.static_rate = given->static_rate;
    path.port_num = given->port_num;
    return path;
}

/* The card's fields are narrow, and the driver lets the rest of a value fall off. */
void keep_values(struct ib_uverbs_modify_qp *attr, const struct ib_uverbs_modify_qp *in)
{
#define KEEP(bit, field, bits) (attr->field = in->attr_mask & (bit) ? in->field & (bits) : attr->field)
    KEEP(IBV_QP_PORT, port_num, 0xff);
    KEEP(IBV_QP_PKEY_INDEX, pkey_index, 0xffff);
    KEEP(IBV_QP_QKEY, qkey, UINT32_MAX);
    KEEP(IBV_QP_ACCESS_FLAGS, qp_access_flags, 0xf);
    KEEP(IBV_QP_PATH_MTU, path_mtu, 7);
    KEEP(IBV_QP_DEST_QPN, dest_qp_num, MASK_24);
    KEEP(IBV_QP_RQ_PSN, rq_psn, MASK_24);
    KEEP(IBV_QP_SQ_PSN, sq_psn, MASK_24);
    KEEP(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, 0xff);
    KEEP(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, 0xff);
    KEEP(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, 31);
    KEEP(IBV_QP_TIMEOUT, timeout, 31);
    KEEP(IBV_QP_RETRY_CNT, retry_cnt, 7);
    KEEP(IBV_QP_RNR_RETRY, rnr_retry, 7);
#undef KEEP
    if (in->attr_mask & IBV_QP_AV)
        attr->dest = kept_path(&in->dest);
}

static void reset(struct qp *qp)
{
    doorbell_audit(qp, true);
    qp->attr = (struct ib_uverbs_modify_qp){0};
    qp->rq.posted = qp->rq.taken = qp->executed = qp->last_seen = qp->announced = 0;
    qp->rnr_tries = qp->timeouts = qp->unrung_looks = 0;
    qp->resume_at = 0;
}

/* Only now does the card make the DCT. It takes as many reads as any DCI sends. */
static void start_dct(struct qp *qp, struct ib_uverbs_ex_modify_qp_resp *out)
{
    out->response_length = sizeof *out;
    *(struct mlx5_ib_modify_qp_resp *)(out + 1) = (struct mlx5_ib_modify_qp_resp){
        .response_length = sizeof(struct mlx5_ib_modify_qp_resp), .dctn = qp->number};
    qp->attr.max_dest_rd_atomic = MAX_RD_ATOMIC;
}

int modify_qp(const struct call *call)
{
    const struct ib_uverbs_modify_qp *in = call->in;
    struct qp *qp = object_in(call->context, QP, in->qp_handle);

    if (!qp)
        return EINVAL;
    const enum ibv_qp_state to = in->attr_mask & IBV_QP_STATE ? in->qp_state : qp->attr.qp_state;
    if (to == IBV_QPS_SQD)
        return EOPNOTSUPP;
    if (!step_is_legal(qp->type, qp->attr.qp_state, to, in->attr_mask) || !values_are_legal(in))
        return EINVAL;
    keep_values(&qp->attr, in);
    if (to == IBV_QPS_RTR && qp->type == QPT_DCT)
        start_dct(qp, call->out);
    if (to == IBV_QPS_RESET)
        reset(qp);
    if (to == IBV_QPS_ERR)
        qp_fail(qp);
    qp->attr.qp_state = (uint8_t)to;
    while (to == IBV_QPS_ERR && qp_run(qp))
        continue;
    return 0;
}
