/* Creates the data QPs, moves them through INIT, RTR and RTS, and reads their settings back. */
#ifndef VERBS_QP_H
#define VERBS_QP_H

#include "config/in_force.h"
#include "verbs/pd.h"
#include "verbs/port.h"

enum {
    QP_PEER_MASK = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    QP_RESPONDER_MASK = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
};

/* What the peer must know of a QP. */
struct qp_info {
    uint32_t qpn, psn;
    uint32_t target_qpn, srqn; /* XRC and DC: see verbs/target_qp.h. Otherwise the first is qpn again */
    uint32_t target_rkey, credit_rkey;
    uint64_t target, credit_area; /* addresses */
};

/* Returns a QP in INIT, ready for receives, or NULL. The SRQ may be NULL. */
struct ibv_qp *qp_create(const struct qp_config *config, const struct thread_pd *thread_pd,
                         struct ibv_cq *send_cq, struct ibv_cq *recv_cq, struct ibv_srq *srq,
                         struct error *error);

bool qp_to_init(struct ibv_qp *qp, uint8_t port, uint16_t pkey_index, unsigned access, struct error *error);

/* From INIT to RTS. The index counts over all threads. */
bool qp_connect(struct ibv_qp *qp, const struct ib_path *ib_path, const struct point *point, enum side side,
                uint32_t qp_index, uint32_t own_psn, const struct qp_info *peer, struct error *error);

/* Sets the state in attr too. */
bool qp_modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct error *error);

/* For RTR and RTS, without what depends on the peer's QP. */
struct ibv_qp_attr qp_attr_for(const struct ib_path *ib_path, const struct point *point, enum side side);

/* The access flags that the peer needs for this end's working set. */
unsigned target_access(const struct point *point, const struct layout *layout);

/* What a connected QP reports of its settings. The point is the one that it was connected with. */
void qp_read_back(struct ibv_qp *qp, struct ibv_qp *target_qp, const struct port *port,
                  const struct point *point, enum side side, struct qp_report *report);

/* Of a connected QP on RoCE v2, or UNSET where it is not known. The index counts over all threads. */
int64_t qp_udp_sport(struct ibv_qp *qp, const struct port *port, const struct point *point, uint32_t qp_index,
                     uint32_t peer_qpn);

#endif
