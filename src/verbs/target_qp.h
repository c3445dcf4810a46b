/*
 * XRC and DC split a QP in two. One QP posts, and the peer's target QP takes what it sends: an XRC receive QP
 * or a DCT. Each QP of a point has a target QP of its own, and those of a CQ group share an SRQ.
 */
#ifndef VERBS_TARGET_QP_H
#define VERBS_TARGET_QP_H

#include "verbs/queues.h"

/* Both transports need one for every operation. For XRC, this also opens the domain. */
bool target_srq_create(struct queues *queues, const struct qp_config *config,
                       const struct thread_pd *thread_pd, int64_t receives, struct error *error);

/* An XRC receive QP in INIT, or a DCT in RTR, which is when it gets its number; or NULL. */
struct ibv_qp *target_qp_create(const struct queues *queues, const struct qp_config *config,
                                struct error *error);

/* Does nothing for a DCT, which takes any DCI that has its key. */
bool target_qp_connect(struct ibv_qp *qp, const struct ib_path *ib_path, const struct point *point,
                       enum side side, uint32_t qp_index, const struct qp_info *peer, struct error *error);

#endif
