#include "verbs/path.h"

#include "config/rnr_timer.h"
#include "config/settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_HOP_LIMIT = 64, UNUSED_RNR_CODE = 12 };

bool ib_path_from_cm(struct ib_path *ib_path, struct rdma_cm_id *id, struct error *error)
{
    struct ibv_qp_attr first = {.qp_state = IBV_QPS_INIT}, ready = {.qp_state = IBV_QPS_RTR};
    struct ibv_port_attr port;
    int mask;

    if (rdma_init_qp_attr(id, &first, &mask) || rdma_init_qp_attr(id, &ready, &mask) ||
        ibv_query_port(id->verbs, id->port_num, &port))
        return fail(error, "the connection ended before its path could be read: %s", strerror(errno));
    *ib_path = (struct ib_path){ready.ah_attr, first.pkey_index, mtu_bytes(ready.path_mtu)};
    /* With no flow label each QP gets its own UDP source port, and so its own way through an ECMP fabric. */
    ib_path->ah.grh.flow_label = 0;
    if (port.link_layer == IBV_LINK_LAYER_ETHERNET)
        ib_path->ah.static_rate = IBV_RATE_MAX;
    return true;
}

bool ib_path_to(struct ib_path *ib_path, const struct port *port, uint16_t lid, const char *gid, bool use_grh,
                struct error *error)
{
    *ib_path =
        (struct ib_path){.ah = {.dlid = lid, .port_num = port->name.number}, .mtu = port->capabilities.mtu};
    if (!use_grh)
        return true;
    ib_path->ah.is_global = 1;
    ib_path->ah.grh.sgid_index = (uint8_t)port->gid_index;
    ib_path->ah.grh.hop_limit = DEFAULT_HOP_LIMIT;
    return inet_pton(AF_INET6, gid, ib_path->ah.grh.dgid.raw) == 1 ||
           fail(error, "the peer sent no valid GID");
}

struct ibv_ah_attr ib_path_ah_attr(const struct ib_path *ib_path, const struct point *point)
{
    struct ibv_ah_attr ah = ib_path->ah;

    ah.sl = (uint8_t)or_default(point->sl, ah.sl);
    ah.grh.traffic_class = (uint8_t)or_default(point->tos, ah.grh.traffic_class);
    ah.grh.hop_limit = (uint8_t)or_default(point->hop_limit, ah.grh.hop_limit);
    return ah;
}

static bool modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct error *error)
{
    const int cause = abs(ibv_modify_qp(qp, attr, mask | IBV_QP_STATE));

    if (cause && attr->qp_state == IBV_QPS_RTR)
        return fail(error,
                    "cannot connect a QP to the peer's port: %s; check that both GIDs are of one kind and "
                    "network (--device, --gid-index), and that ping gets through",
                    strerror(cause));
    return !cause || fail(error, "the device refuses a QP's settings: %s", strerror(cause));
}

bool qp_to_init(struct ibv_qp *qp, uint8_t port, uint16_t pkey_index, unsigned access, struct error *error)
{
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                               .qkey = RDMA_UDP_QKEY,
                               .qp_access_flags = access,
                               .pkey_index = pkey_index,
                               .port_num = port};
    const int pkey = qp->context->device->transport_type == IBV_TRANSPORT_IWARP ? 0 : IBV_QP_PKEY_INDEX;

    return modify(qp, &attr,
                  IBV_QP_PORT | pkey | (qp->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
                  error);
}

bool qp_connect(struct ibv_qp *qp, const struct ib_path *ib_path, const struct point *point, enum side side,
                uint32_t own_psn, const struct qp_info *peer, struct error *error)
{
    const uint8_t reads = (uint8_t)or_default(point->read_depth, 0);
    const bool reliable = qp->qp_type == IBV_QPT_RC;
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = (enum ibv_mtu)(__builtin_ctzll((uint64_t)point->mtu) - 7),
        .ah_attr = ib_path_ah_attr(ib_path, point),
        .dest_qp_num = peer->qpn,
        .rq_psn = peer->psn,
        .sq_psn = own_psn,
        .max_rd_atomic = point_initiates(point, side) ? reads : 0,
        .max_dest_rd_atomic = point_initiates(point, other_side(side)) ? reads : 0,
        .min_rnr_timer = (uint8_t)or_default(rnr_timer_code(point->rnr_timer), UNUSED_RNR_CODE),
        .rnr_retry = (uint8_t)or_default(point->rnr_retry, RNR_RETRY_FOREVER),
        .retry_cnt = (uint8_t)VALUE_OR_DEFAULT(point, retry_count),
        .timeout = (uint8_t)or_default(point->qp_timeout, 0),
    };
    const int path =
        qp->qp_type == IBV_QPT_UD ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    const int retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

    if (!modify(qp, &attr, path | (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0), error))
        return false;
    attr.qp_state = IBV_QPS_RTS;
    return modify(qp, &attr, IBV_QP_SQ_PSN | (reliable ? retries : 0), error);
}

void qp_read_back(struct ibv_qp *qp, enum side side, struct point *point)
{
    const int mask = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_TIMEOUT | IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER |
                     IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC;
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr = {0};

    if (qp->qp_type == IBV_QPT_UD || ibv_query_qp(qp, &attr, mask, &init))
        return;
    point->mtu = mtu_bytes(attr.path_mtu);
    /* Some drivers leave the address out of their answer. */
    if (attr.ah_attr.port_num)
        point->sl = attr.ah_attr.sl;
    /* The two low bits are the device's to use, for ECN. */
    if (attr.ah_attr.is_global &&
        (point->tos == UNSET || attr.ah_attr.grh.traffic_class >> 2 != point->tos >> 2))
        point->tos = attr.ah_attr.grh.traffic_class;
    if (point->qp_timeout != UNSET)
        point->qp_timeout = attr.timeout;
    if (point->read_depth != UNSET)
        point->read_depth = point_initiates(point, side) ? attr.max_rd_atomic : attr.max_dest_rd_atomic;
    if (point->rnr_timer != UNSET) {
        point->rnr_timer = rnr_timer_ns(attr.min_rnr_timer);
        point->rnr_retry = attr.rnr_retry;
    }
}
