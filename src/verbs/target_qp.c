/* Creates and connects XRC receive QPs and DCTs. */
#include "verbs/target_qp.h"

#include "config/point.h"
#include "verbs/libmlx5.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <fcntl.h>

bool target_srq_create(struct queues *queues, const struct qp_config *config,
                       const struct thread_pd *thread_pd, int64_t receives, struct error *error)
{
    struct ibv_context *context = config->pd->context;
    struct ibv_xrcd_init_attr domain = {
        .comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = -1, .oflags = O_CREAT};
    struct ibv_srq_init_attr_ex attr = {
        .srq_context = config->async_event,
        .attr = {.max_wr = (uint32_t)max64(receives, 1), .max_sge = 1},
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
        .srq_type = IBV_SRQT_BASIC,
        .pd = thread_pd->pd,
    };

    if (config->point->transport == TRANSPORT_XRC) {
        queues->xrcd = ibv_open_xrcd(context, &domain);
        if (!queues->xrcd)
            return resource_failed("an XRC domain", errno, 0, error);
        attr.comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
        attr.srq_type = IBV_SRQT_XRC;
        attr.pd = config->pd;
        attr.xrcd = queues->xrcd;
        attr.cq = queues->recv_cq;
    }
    queues->srq = ibv_create_srq_ex(context, &attr);
    if (!queues->srq)
        return resource_failed("a shared receive queue", errno, config->layout->footprint, error);
    if (queues->xrcd && ibv_get_srq_num(queues->srq, &queues->srqn))
        return fail(error, "the device does not tell the number of an XRC SRQ");
    return true;
}

static struct ibv_qp *create(const struct queues *queues, const struct qp_config *config)
{
    struct ibv_qp_init_attr_ex attr = {.qp_context = config->async_event};

    if (queues->xrcd) {
        attr.qp_type = IBV_QPT_XRC_RECV;
        attr.comp_mask = IBV_QP_INIT_ATTR_XRCD;
        attr.xrcd = queues->xrcd;
        return ibv_create_qp_ex(config->pd->context, &attr);
    }
    attr.qp_type = IBV_QPT_DRIVER;
    attr.comp_mask = IBV_QP_INIT_ATTR_PD;
    attr.pd = config->pd;
    attr.send_cq = queues->recv_cq;
    attr.recv_cq = queues->recv_cq;
    attr.srq = queues->srq;
    return libmlx5_create_dc(config->pd->context, &attr, MLX5DV_DCTYPE_DCT);
}

static bool prepare(struct ibv_qp *qp, const struct qp_config *config, struct error *error)
{
    const struct point *p = config->point;
    const uint16_t pkey_index = (uint16_t)or_default(p->pkey_index, config->ib_path->pkey_index);
    struct ibv_qp_attr attr = qp_attr_for(config->ib_path, p, SIDE_SERVER);

    if (!qp_to_init(qp, config->port->name.number, pkey_index, target_access(p, config->layout), error))
        return false;
    if (p->transport == TRANSPORT_XRC)
        return true;
    return qp_modify(qp, &attr, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER, error);
}

struct ibv_qp *target_qp_create(const struct queues *queues, const struct qp_config *config,
                                struct error *error)
{
    scatter_to_cqe_lock(!is_on(config->port->capabilities.gpu_memory));
    struct ibv_qp *qp = create(queues, config);
    const int cause = errno;
    scatter_to_cqe_unlock();

    if (!qp) {
        explain_resource(queues->xrcd ? "an XRC receive QP" : "a DCT", cause, config->layout->footprint,
                         error);
        return NULL;
    }
    if (!prepare(qp, config, error)) {
        ibv_destroy_qp(qp);
        return NULL;
    }
    return qp;
}

bool target_qp_connect(struct ibv_qp *qp, const struct ib_path *ib_path, const struct point *point,
                       enum side side, uint32_t qp_index, const struct qp_info *peer, struct error *error)
{
    struct ibv_qp_attr attr = qp_attr_for(ib_path, point, side);

    if (point->transport != TRANSPORT_XRC)
        return true;
    attr.ah_attr.grh.flow_label = flow_label_of(point, qp_index);
    attr.dest_qp_num = peer->qpn;
    attr.rq_psn = peer->psn;
    return qp_modify(qp, &attr, QP_PEER_MASK | QP_RESPONDER_MASK, error);
}
