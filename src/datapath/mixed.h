/*
 * The slow path's work for a mix of plain operations. Message n of a QP has class class_order[n %
 * MIX_PERIOD], and RC keeps the order, so a receiver knows what comes next.
 */
#ifndef DATAPATH_MIXED_H
#define DATAPATH_MIXED_H

#include "datapath/qp_ctx.h"

/* With --verify, gives the reads something to read. */
void mixed_prepare_target(struct cq_group *group, const struct qp_ctx *ctx);

void mixed_prepare(struct cq_group *group, struct qp_ctx *ctx, struct send_slot *send, uint64_t sequence);

/* With --verify, checks what the WR, or the read behind it, has brought. */
void mixed_check_fetched(struct cq_group *group, const struct qp_ctx *ctx, const struct send_slot *send);

/* Checks the length of a message that has arrived, and with --verify the bytes of a send. */
void mixed_accept(struct cq_group *group, struct qp_ctx *ctx, const struct recv_slot *recv,
                  const struct ibv_wc *wc);

/* With --verify: is the buffer of the QP's next message still in use by an earlier one? */
bool mixed_buffer_is_busy(const struct cq_group *group, const struct qp_ctx *ctx);

#endif
