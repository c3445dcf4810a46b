#ifndef VERBS_PATH_H
#define VERBS_PATH_H

#include "config/point.h"
#include "verbs/port.h"

#include <rdma/rdma_cma.h>

/*
 * The way to the peer's port on InfiniBand and RoCE. rdma_cm finds it once, for the control QP, and every
 * data QP is then connected along it: that is what lets a point set its own MTU, SL and RNR retries, and use
 * UC.
 */
struct ib_path {
    struct ibv_ah_attr ah;
    uint16_t pkey_index;
    int64_t mtu;
};

/* What the peer must know of a QP. */
struct qp_info {
    uint32_t qpn, psn;
    uint32_t target_rkey, credit_rkey;
    uint64_t target, credit_area;
};

bool ib_path_from_cm(struct ib_path *ib_path, struct rdma_cm_id *id, struct error *error);
bool ib_path_to(struct ib_path *ib_path, const struct port *port, uint16_t lid, const char *gid, bool use_grh,
                struct error *error);

/* The route with the point's SL, ToS and so on. */
struct ibv_ah_attr ib_path_ah_attr(const struct ib_path *ib_path, const struct point *point);

bool qp_to_init(struct ibv_qp *qp, uint8_t port, uint16_t pkey_index, unsigned access, struct error *error);
bool qp_connect(struct ibv_qp *qp, const struct ib_path *ib_path, const struct point *point, enum side side,
                uint32_t own_psn, const struct qp_info *peer, struct error *error);

/* Overwrites the settings that a connected QP can report. */
void qp_read_back(struct ibv_qp *qp, enum side side, struct point *point);

#endif
