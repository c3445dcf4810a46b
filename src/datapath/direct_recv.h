/* --verbs direct: writes receive WQEs into mlx5's receive queues and SRQs. */
#ifndef DATAPATH_DIRECT_RECV_H
#define DATAPATH_DIRECT_RECV_H

#include "datapath/qp_ctx.h"

/*
 * Like ibv_post_recv or ibv_post_srq_recv, for the WRs of recv_slots. After the first list of a QP's own
 * queue, receives must come back in the order in which they completed, `count` in each list.
 */
void direct_post_recv(struct direct_rq *rq, const struct ibv_recv_wr *wr, int64_t count);

#endif
