/* Creates and connects a data QP, and reads its settings back. */
#include "verbs/qp.h"

#include "config/point.h"
#include "config/settings.h"
#include "verbs/libefa.h"
#include "verbs/libmlx5.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* min_rnr_timer of an RC QP that posts no receives. */
enum { UNUSED_RNR_CODE = 12 };

static unsigned access_for(int64_t op)
{
    if (op == OP_READ || op == OP_IO_WRITE)
        return IBV_ACCESS_REMOTE_READ;
    if (op_is_atomic(op))
        return IBV_ACCESS_REMOTE_ATOMIC;
    return op_is_send(op) ? 0 : IBV_ACCESS_REMOTE_WRITE;
}

unsigned target_access(const struct point *point, const struct layout *layout)
{
    unsigned access = point_reads_back(point) ? IBV_ACCESS_REMOTE_READ : 0;

    if (!layout->is_target)
        return 0;
    for (size_t i = 0; i < layout->mix.count; i++)
        access |= access_for(layout->mix.classes[i].op);
    return access;
}

static uint64_t send_ops_flags(const struct point *point, const struct mix *mix)
{
    static const uint64_t op_flags[] = {
        [OP_SEND] = IBV_QP_EX_WITH_SEND,
        [OP_SEND_IMM] = IBV_QP_EX_WITH_SEND_WITH_IMM,
        [OP_WRITE] = IBV_QP_EX_WITH_RDMA_WRITE,
        [OP_WRITE_IMM] = IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
        [OP_READ] = IBV_QP_EX_WITH_RDMA_READ,
        [OP_FETCH_ADD] = IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
        [OP_CMP_SWAP] = IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP,
        [OP_IO_READ] = IBV_QP_EX_WITH_SEND,
        [OP_IO_WRITE] = IBV_QP_EX_WITH_SEND,
    };
    uint64_t flags = 0;

    for (size_t i = 0; i < mix->count; i++)
        flags |= op_flags[mix->classes[i].op];

    /* For the data of commands, the read-backs of --verify, and iWARP's credits and fences. */
    if (point_keeps_sequence(point))
        flags |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE;
    return flags;
}

static struct ibv_qp_cap wanted_cap(const struct qp_config *config, bool has_srq)
{
    const struct layout *layout = config->layout;
    const struct capabilities *device = &config->port->capabilities;
    /* A card rounds its queue up to a power of two, so a spare entry would double the usual depths. */
    const int64_t spare = config->port->device->quirks->spare_sends;
    const int64_t sends = min64(max64(layout->send_queue + spare, 1), device->max_qp_wr);
    struct ibv_qp_cap cap = {.max_send_wr = (uint32_t)sends,
                             .max_send_sge = (uint32_t)max64(layout->send_sges, 1)};

    if (!has_srq && !transport_of(config->point)->has_target_qp) {
        cap.max_recv_wr = (uint32_t)max64(layout->receive_queue, 1);
        cap.max_recv_sge = 1;
    }
    if (layout->inlined)
        cap.max_inline_data = (uint32_t)layout->send_size;
    return cap;
}

static struct ibv_qp *create_of_its_type(const struct qp_config *config, struct ibv_qp_init_attr_ex *attr)
{
    if (config->point->transport == TRANSPORT_DC)
        return libmlx5_create_dc(config->pd->context, attr, MLX5DV_DCTYPE_DCI);
    if (config->point->transport == TRANSPORT_SRD)
        return libefa_create_srd(config->pd->context, attr, (uint8_t)or_default(config->point->sl, 0));
    return ibv_create_qp_ex(config->pd->context, attr);
}

/*
 * max_qp_wr counts the device's smallest WQEs, so a send queue of larger ones may be refused. Tries without
 * the spare entries, and then with half the depth each time, to learn what fits. Leaves in attr what was
 * granted.
 */
static struct ibv_qp *create_deepest(const struct qp_config *config, struct ibv_qp_init_attr_ex *attr)
{
    const struct ibv_qp_init_attr_ex asked = *attr;
    const uint32_t needed = (uint32_t)max64(config->layout->send_queue, 1);
    const bool gpu_memory = is_on(config->port->capabilities.gpu_memory);
    uint32_t sends = asked.cap.max_send_wr;

    for (;;) {
        *attr = asked;
        attr->cap.max_send_wr = sends;
        scatter_to_cqe_lock(!gpu_memory);
        errno = 0; /* not every provider sets it */
        struct ibv_qp *qp = create_of_its_type(config, attr);
        scatter_to_cqe_unlock();
        if (qp || errno != EINVAL || sends == 1)
            return qp;
        sends = sends > needed ? needed : sends / 2;
    }
}

static bool check_granted(const struct qp_config *config, const struct ibv_qp_cap *asked,
                          const struct ibv_qp_cap *granted, struct error *error)
{
    const unsigned sends = (unsigned)config->layout->send_queue;

    if (granted->max_send_wr >= sends && granted->max_recv_wr >= asked->max_recv_wr &&
        granted->max_inline_data >= asked->max_inline_data)
        return true;
    return unsupported(error,
                       "the device grants only %u sends, %u receives and %u bytes inline, where this "
                       "point needs %u, %u and %u",
                       granted->max_send_wr, granted->max_recv_wr, granted->max_inline_data, sends,
                       asked->max_recv_wr, asked->max_inline_data);
}

static bool init_data_qp(struct ibv_qp *qp, const struct qp_config *config, struct error *error)
{
    const uint16_t pkey_index = (uint16_t)or_default(config->point->pkey_index, config->ib_path->pkey_index);
    unsigned access = target_access(config->point, config->layout);

    /* For credits and fences. */
    if (config->port->capabilities.link_layer == LINK_LAYER_IWARP)
        access |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    /* A DCI is never a responder, and the driver refuses access flags for it. */
    if (config->point->transport == TRANSPORT_DC) {
        struct ibv_qp_attr attr = {
            .qp_state = IBV_QPS_INIT, .pkey_index = pkey_index, .port_num = config->port->name.number};

        return qp_modify(qp, &attr, IBV_QP_PORT | IBV_QP_PKEY_INDEX, error);
    }
    return qp_to_init(qp, config->port->name.number, pkey_index, access, error);
}

static void explain_refusal(const struct qp_config *config, const struct ibv_qp_cap *asked, int cause,
                            struct error *error)
{
    enum { INLINE_THAT_ANY_WQE_TAKES = 256 };
    const struct point *point = config->point;
    const struct phrase what = phrase("a QP with %u sends, %u receives and %u bytes inline",
                                      asked->max_send_wr, asked->max_recv_wr, asked->max_inline_data);

    if (cause == EINVAL && point->transport == TRANSPORT_SRD && point->sl > 0)
        error_set(error, STATUS_UNSUPPORTED,
                  "this EFA refuses --sl %d; it needs a libefa and a driver that have service levels",
                  (int)point->sl);
    else if (cause == EINVAL && asked->max_inline_data > INLINE_THAT_ANY_WQE_TAKES)
        error_set(error, STATUS_UNSUPPORTED,
                  "the device refuses %s; its inline limit of %d is that of RC with extended verbs, and "
                  "others have less",
                  what.text, (int)config->port->capabilities.max_inline);
    else
        explain_resource(what.text, cause, config->layout->footprint, error);
}

struct ibv_qp *qp_create(const struct qp_config *config, const struct thread_pd *thread_pd,
                         struct ibv_cq *send_cq, struct ibv_cq *recv_cq, struct ibv_srq *srq,
                         struct error *error)
{
    const struct ibv_qp_cap asked = wanted_cap(config, srq != NULL);
    struct ibv_qp_init_attr_ex attr = {
        .qp_context = config->async_event,
        .send_cq = send_cq,
        .recv_cq = recv_cq,
        .srq = transport_of(config->point)->has_target_qp ? NULL : srq,
        .cap = asked,
        .qp_type = transport_of(config->point)->qp_type,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = thread_pd->pd,
    };

    if (config->point->verbs != VERBS_CLASSIC) {
        attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
        attr.send_ops_flags = send_ops_flags(config->point, &config->layout->mix);
    }
    struct ibv_qp *qp = create_deepest(config, &attr);
    if (!qp) {
        explain_refusal(config, &asked, errno, error);
        return NULL;
    }
    if (!check_granted(config, &asked, &attr.cap, error) || !init_data_qp(qp, config, error)) {
        ibv_destroy_qp(qp);
        return NULL;
    }
    return qp;
}

bool qp_modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct error *error)
{
    const int cause = abs(ibv_modify_qp(qp, attr, mask | IBV_QP_STATE));

    if (!cause)
        return true;
    if (attr->qp_state == IBV_QPS_RTR)
        return fail(error,
                    "cannot connect a QP to the peer's port: %s; check that both GIDs are of one kind and "
                    "network (--device, --gid-index), and that ping gets through",
                    strerror(cause));
    return fail(error, "the device refuses a QP's settings: %s", strerror(cause));
}

bool qp_to_init(struct ibv_qp *qp, uint8_t port, uint16_t pkey_index, unsigned access, struct error *error)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .qkey = RDMA_UDP_QKEY,
        .qp_access_flags = access,
        .pkey_index = pkey_index,
        .port_num = port,
    };
    int mask = IBV_QP_PORT;

    if (qp->context->device->transport_type != IBV_TRANSPORT_IWARP)
        mask |= IBV_QP_PKEY_INDEX;
    if (qp->qp_type == IBV_QPT_UD || device_is_efa(qp->context->device))
        mask |= IBV_QP_QKEY;
    else
        mask |= IBV_QP_ACCESS_FLAGS;
    return qp_modify(qp, &attr, mask, error);
}

struct ibv_qp_attr qp_attr_for(const struct ib_path *ib_path, const struct point *point, enum side side)
{
    const uint8_t reads = (uint8_t)or_default(point->read_depth, 0);

    return (struct ibv_qp_attr){
        .qp_state = IBV_QPS_RTR,
        .path_mtu = (enum ibv_mtu)(__builtin_ctzll((uint64_t)or_default(point->mtu, ib_path->mtu)) - 7),
        .ah_attr = ib_path_ah_attr(ib_path, point),
        .max_rd_atomic = point_fetches(point, side) ? reads : 0,
        .max_dest_rd_atomic = point_fetches(point, other_side(side)) ? reads : 0,
        .min_rnr_timer = (uint8_t)or_default(rnr_timer_code(point->rnr_timer), UNUSED_RNR_CODE),
        .rnr_retry = (uint8_t)or_default(point->rnr_retry, RNR_RETRY_FOREVER),
        .retry_cnt = (uint8_t)VALUE_OR_DEFAULT(point, retry_count),
        .timeout = (uint8_t)or_default(point->qp_timeout, 0),
    };
}

static int rtr_mask_of(const struct point *point)
{
    if (point->transport == TRANSPORT_DC)
        return IBV_QP_AV | IBV_QP_PATH_MTU;
    if (transport_of(point)->needs_ah)
        return 0;
    return QP_PEER_MASK | (point->transport == TRANSPORT_RC ? QP_RESPONDER_MASK : 0);
}

bool qp_connect(struct ibv_qp *qp, const struct ib_path *ib_path, const struct point *point, enum side side,
                uint32_t qp_index, uint32_t own_psn, const struct qp_info *peer, struct error *error)
{
    struct ibv_qp_attr attr = qp_attr_for(ib_path, point, side);
    int rts_mask = IBV_QP_SQ_PSN;

    attr.ah_attr.grh.flow_label = flow_label_of(point, qp_index);
    attr.dest_qp_num = peer->target_qpn;
    attr.rq_psn = peer->psn;
    attr.sq_psn = own_psn;
    if (point_keeps_sequence(point))
        rts_mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    if (!qp_modify(qp, &attr, rtr_mask_of(point), error))
        return false;
    attr.qp_state = IBV_QPS_RTS;
    return qp_modify(qp, &attr, rts_mask, error);
}

/* The two low bits are the device's to use, for ECN. */
static int64_t tos_in_force(int64_t reported, int64_t asked, const struct quirks *quirks)
{
    if (asked == UNSET)
        return reported;
    if (reported >> 2 == asked >> 2 || (quirks->may_report_dscp && reported == asked >> 2))
        return asked;
    return reported;
}

/*
 * RoCE drivers leave some settings at zero in their answer: mlx5 the SL, which it keeps as an Ethernet
 * priority, and irdma the timers. The software devices report all that they apply.
 */
static void forget_zeros(const struct point *point, struct qp_report *report)
{
    for (enum reported id = 0; id < REPORTED_COUNT; id++) {
        const int64_t zero = id == REPORTED_RNR_TIMER ? rnr_timer_ns(0) : 0;

        if (report->values[id] == zero && or_default(setting_get(reported_settings[id], point), zero) != zero)
            report->values[id] = UNSET;
    }
}

void qp_read_back(struct ibv_qp *qp, struct ibv_qp *target_qp, const struct port *port,
                  const struct point *point, enum side side, struct qp_report *report)
{
    const int mask = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_TIMEOUT | IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER |
                     IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC;
    const struct quirks *quirks = port->device->quirks;
    int64_t *values = report->values;
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr = {0};

    *report = qp_report_empty();
    report->is_present = true;
    report->ignores_rnr_timer = quirks->ignores_rnr_timer;
    if (ibv_query_qp(qp, &attr, mask, &init))
        return;
    /* XRC keeps the responder's settings in the target QP. */
    if (target_qp) {
        struct ibv_qp_attr target = {0};

        if (ibv_query_qp(target_qp, &target, mask, &init))
            return;
        attr.min_rnr_timer = target.min_rnr_timer;
        attr.max_dest_rd_atomic = target.max_dest_rd_atomic;
    }
    if (attr.path_mtu >= IBV_MTU_256 && attr.path_mtu <= IBV_MTU_4096)
        values[REPORTED_MTU] = mtu_bytes(attr.path_mtu);
    /* Some drivers leave the address out of their answer. */
    if (attr.ah_attr.port_num)
        values[REPORTED_SL] = attr.ah_attr.sl & 15;
    if (attr.ah_attr.is_global)
        values[REPORTED_TOS] = tos_in_force(attr.ah_attr.grh.traffic_class, point->tos, quirks);
    if (point->qp_timeout != UNSET)
        values[REPORTED_QP_TIMEOUT] = attr.timeout & 31;
    if (point->read_depth != UNSET)
        values[REPORTED_READ_DEPTH] =
            point_fetches(point, side) ? attr.max_rd_atomic : attr.max_dest_rd_atomic;
    if (point->rnr_timer != UNSET && !quirks->ignores_rnr_timer)
        values[REPORTED_RNR_TIMER] = rnr_timer_ns(attr.min_rnr_timer);
    if (point->rnr_retry != UNSET)
        values[REPORTED_RNR_RETRY] = attr.rnr_retry & 7;
    if (port->capabilities.link_layer == LINK_LAYER_ROCE && !quirks->is_software)
        forget_zeros(point, report);
}

int64_t qp_udp_sport(struct ibv_qp *qp, const struct port *port, const struct point *point, uint32_t qp_index,
                     uint32_t peer_qpn)
{
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr = {0};

    if (transport_of(point)->needs_ah)
        return UNSET;
    if (port->device->quirks->has_own_udp_sport) {
        if (ibv_query_qp(qp, &attr, IBV_QP_AV, &init))
            return UNSET;
        const uint32_t sport = attr.ah_attr.grh.flow_label;
        return sport > 0 && sport <= UINT16_MAX ? (int64_t)sport : UNSET;
    }
    if (!is_on(port->capabilities.steers_by_flow_label))
        return UNSET;
    return udp_sport_of(flow_label_of(point, qp_index), qp->qp_num, peer_qpn);
}
