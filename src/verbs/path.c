/* Builds the address vector to the peer's port, from rdma_cm or from its LID and GID. */
#include "verbs/path.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

enum { DEFAULT_HOP_LIMIT = 64 };

bool ib_path_from_cm(struct ib_path *ib_path, struct rdma_cm_id *id, struct error *error)
{
    struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT};
    struct ibv_qp_attr rtr = {.qp_state = IBV_QPS_RTR};
    struct ibv_port_attr port;
    int mask;

    if (rdma_init_qp_attr(id, &init, &mask) || rdma_init_qp_attr(id, &rtr, &mask) ||
        ibv_query_port(id->verbs, id->port_num, &port))
        return fail(error, "the connection ended before its path could be read: %s", strerror(errno));
    *ib_path =
        (struct ib_path){.ah = rtr.ah_attr, .pkey_index = init.pkey_index, .mtu = mtu_bytes(rtr.path_mtu)};
    /* With no flow label each QP gets its own UDP source port, and so its own path through an ECMP fabric. */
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
    if (inet_pton(AF_INET6, gid, ib_path->ah.grh.dgid.raw) != 1)
        return fail(error, "the peer sent no valid GID");
    return true;
}

struct ibv_ah_attr ib_path_ah_attr(const struct ib_path *ib_path, const struct point *point)
{
    struct ibv_ah_attr ah = ib_path->ah;

    ah.sl = (uint8_t)or_default(point->sl, ah.sl);
    ah.grh.traffic_class = (uint8_t)or_default(point->tos, ah.grh.traffic_class);
    ah.grh.hop_limit = (uint8_t)or_default(point->hop_limit, ah.grh.hop_limit);
    return ah;
}
