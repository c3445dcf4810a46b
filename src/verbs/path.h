/* The path to the peer's port on InfiniBand and RoCE: address vector, P_Key and MTU. */
#ifndef VERBS_PATH_H
#define VERBS_PATH_H

#include "config/point.h"
#include "verbs/port.h"

#include <rdma/rdma_cma.h>

/*
 * rdma_cm resolves the path once, for the control QP. The data QPs are connected along it with ibv_modify_qp,
 * so that a point can set its own MTU, SL and RNR retries, and can use UC.
 */
struct ib_path {
    struct ibv_ah_attr ah;
    uint16_t pkey_index;
    int64_t mtu;
};

bool ib_path_from_cm(struct ib_path *ib_path, struct rdma_cm_id *id, struct error *error);

/* Without rdma_cm: from the LID and GID that the peer sent. */
bool ib_path_to(struct ib_path *ib_path, const struct port *port, uint16_t lid, const char *gid, bool use_grh,
                struct error *error);

/* The path's address vector with the point's SL, ToS and hop limit. */
struct ibv_ah_attr ib_path_ah_attr(const struct ib_path *ib_path, const struct point *point);

#endif
