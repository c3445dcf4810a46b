/* Flow control for iWARP, where a send that finds no receive ends the connection. */
#ifndef DATAPATH_CREDITS_H
#define DATAPATH_CREDITS_H

#include "datapath/qp_ctx.h"

/*
 * On iWARP a sender holds a credit for each receive that the peer has posted. The receiver counts its reposts
 * in units of a quarter of the depth, and writes the count into the sender's credit area.
 */
bool credits_spend(const struct cq_group *group, struct qp_ctx *ctx, int64_t messages);
void credits_earn(struct cq_group *group, struct qp_ctx *ctx);
void credits_written(struct cq_group *group, struct qp_ctx *ctx);

#endif
