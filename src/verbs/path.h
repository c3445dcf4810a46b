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
struct route {
    struct ibv_ah_attr ah;
    uint16_t pkey_index;
    int64_t mtu;
};

/* What the peer must know of a QP. */
struct endpoint {
    uint32_t qpn, psn;
    uint32_t target_key, mailbox_key;
    uint64_t target, mailbox;
};

bool route_from_cm(struct route *route, struct rdma_cm_id *id, struct error *error);
bool route_to(struct route *route, const struct port *port, uint16_t lid, const char *gid, bool use_grh,
              struct error *error);

/* The route with the point's SL, ToS and so on. */
struct ibv_ah_attr route_address(const struct route *route, const struct point *point);

bool qp_initialise(struct ibv_qp *qp, uint8_t port, uint16_t pkey_index, unsigned access,
                   struct error *error);
bool qp_connect(struct ibv_qp *qp, const struct route *route, const struct point *point, enum side side,
                uint32_t own_psn, const struct endpoint *peer, struct error *error);

/* Overwrites the settings that a connected QP can report. */
void qp_read_back(struct ibv_qp *qp, enum side side, struct point *point);

#endif
