/* The work for each message that only the general loops do: verifying, pacing, iWARP's credits, loss, a slow
 * receiver, storage commands, and a working set too large to build ahead. */
#ifndef DATAPATH_GENERAL_H
#define DATAPATH_GENERAL_H

#include "datapath/qp_ctx.h"

/* The wr_id of a WR that is not in a ring is the address of its qp_ctx, with one of these added. */
enum { ID_CREDIT = 1, ID_CONTROL_WR = 2 };

/* Does whatever has become due. */
void general_run_timers(struct cq_group *group);

/* When general_run_timers next has work, or UINT64_MAX. */
uint64_t general_due(const struct cq_group *group, uint64_t now);

void general_completed(struct cq_group *group, uint64_t id, uint64_t now);
void general_received(struct cq_group *group, const struct ibv_wc *wc, uint64_t now);
void general_write_arrived(struct cq_group *group, struct qp_ctx *ctx, uint64_t now);

/* Posts as much as the QP may. */
void general_fill(struct cq_group *group, struct qp_ctx *ctx);

/* Round trips: polls the send CQ. */
void poll_pingpong_sends(struct cq_group *group);

/* With no receive to spare, one must be posted again before the peer is made to send its next message. */
static inline bool reposts_first(const struct point *point)
{
    return op_takes_receive(point->op) && point->rx_depth <= point->depth;
}

#endif
