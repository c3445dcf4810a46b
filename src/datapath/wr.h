/* Builds the ring of send WRs of a QP. */
#ifndef DATAPATH_WR_H
#define DATAPATH_WR_H

#include "datapath/qp_ctx.h"

/* Fills the ring with every WR that the QP will ever post. The address handle is for UD. */
void wr_ring_build(const struct cq_group *group, struct qp_ctx *ctx, struct ibv_ah *ah);

#endif
