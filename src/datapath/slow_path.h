#ifndef DATAPATH_SLOW_PATH_H
#define DATAPATH_SLOW_PATH_H

#include "datapath/qp_ctx.h"

/*
 * What the general loops do for each message where the stamped ones would not be enough: verifying, pacing,
 * credits, loss, a slow receiver and a working set too large to build ahead.
 */

/* The ids of requests that are not in a ring: a lane's address with one of these added. */
enum { ID_CREDIT = 1, ID_EXTRA = 2, ID_TAGS = 3 };

/* Whatever time has made due. */
void general_tend(struct bank *bank);

/* When general_tend next has work, or UINT64_MAX. */
uint64_t general_due(const struct bank *bank, uint64_t now);

void general_completed(struct bank *bank, uint64_t id, uint64_t now);
void general_received(struct bank *bank, const struct ibv_wc *wc, uint64_t now);
void general_watched(struct bank *bank, struct lane *lane, uint64_t now);

/* Posts as much as the lane may. */
void general_fill(struct bank *bank, struct lane *lane);

/* Round trips: polls the send CQ. */
void reap_signals(struct bank *bank);

/* With no receive to spare, one must be back before the peer is provoked to use it. */
static inline bool reposts_first(const struct point *point)
{
    return op_takes_receive(point->op) && point->rx_depth <= point->depth;
}

#endif
