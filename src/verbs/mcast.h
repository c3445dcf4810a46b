#ifndef VERBS_MCAST_H
#define VERBS_MCAST_H

#include "verbs/path.h"

/* Each end's UD QP listens on a group of its own, named after the QP, and sends to the other's. */
struct multicast {
    struct rdma_cm_id *id;
    struct ibv_qp *attached;
    union ibv_gid gid;
    uint16_t lid;
};

/* Redirects the address and the peer's QP number to the peer's group. Leave even on failure. */
bool multicast_join(struct multicast *multicast, const union address *own_address, struct ibv_qp *qp,
                    const struct qp_info *own, struct qp_info *peer, struct ibv_ah_attr *ah, int64_t timeout,
                    struct error *error);
void multicast_leave(struct multicast *multicast);

#endif
