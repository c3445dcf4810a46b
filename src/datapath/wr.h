/* Builds the ring of send WRs of a QP. */
#ifndef DATAPATH_WR_H
#define DATAPATH_WR_H

#include "datapath/qp_ctx.h"

/* Of a plain operation: not a mix or a storage command. */
enum ibv_wr_opcode wr_opcode(int64_t op);

/* Fills the ring with every WR that the QP will ever post. The address handle is for UD. */
void wr_ring_build(const struct cq_group *group, struct qp_ctx *ctx, struct ibv_ah *ah);

/* With --sges, makes this WR of the QP list its own pieces, which wr_set_addresses then fills in. */
void wr_give_pieces(const struct cq_group *group, const struct qp_ctx *ctx, struct send_slot *send,
                    int64_t index);

#endif
