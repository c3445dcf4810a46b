#ifndef DATAPATH_WR_H
#define DATAPATH_WR_H

#include "datapath/qp_ctx.h"

/* Fills a lane's ring with every request that it will ever post. The address handle is for UD. */
void wr_ring_build(const struct cq_group *group, struct qp_ctx *ctx, struct ibv_ah *ah);

#endif
