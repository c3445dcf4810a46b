/* UD multicast: joins the groups and attaches the QP. */
#ifndef VERBS_MCAST_H
#define VERBS_MCAST_H

#include "verbs/qp.h"

/* Each end's UD QP sends to its own group, whose address comes from its PSN, and receives from the peer's. */
struct multicast {
    struct rdma_cm_id *id;
    struct ibv_qp *attached;
    union ibv_gid gid;
    uint16_t lid;
};

/* Changes ah and peer->qpn to those of this end's group. Call multicast_leave even if this fails. */
bool multicast_join(struct multicast *multicast, const union address *own_address, struct ibv_qp *qp,
                    const struct qp_info *own, struct qp_info *peer, struct ibv_ah_attr *ah, int64_t timeout,
                    struct error *error);
void multicast_leave(struct multicast *multicast);

#endif
