/* The content of each message, and the checks of --verify. */
#ifndef DATAPATH_VERIFY_H
#define DATAPATH_VERIFY_H

#include "datapath/qp_ctx.h"

/*
 * A wrong payload sets the error of the CQ group. Otherwise a message counts as verified, or as unverified if
 * its bytes prove nothing: they were overwritten before the check, or the buffer held the same bytes before.
 */

/* One buffer, for points whose messages differ. A check of fewer than 8 bytes counts as unverified. */
struct payload {
    const struct mr_buf *mr_buf;
    uint8_t *at;
    size_t size;
};

void payload_fill(struct cq_group *group, const struct qp_ctx *ctx, struct payload payload, uint64_t content);
void payload_check(struct cq_group *group, const struct qp_ctx *ctx, struct payload payload,
                   uint64_t content);
void payload_check_atomic(struct cq_group *group, const struct qp_ctx *ctx, const uint8_t *at,
                          uint64_t sequence);

void payload_prepare(struct cq_group *group, struct qp_ctx *ctx, struct send_slot *send, uint64_t sequence);

/* Between the warm-up and the measurement. */
void payload_start_measuring(struct cq_group *group);

/* With --verify, gives reads something to read, and blanks the buffers that messages will land in. */
void payload_prepare_target(struct cq_group *group, const struct qp_ctx *ctx);

/* Checks what reads, atomics and read-backs brought, up to and including this message. */
void payload_check_fetched(struct cq_group *group, struct qp_ctx *ctx, uint64_t sequence);

/* Both check a message that has arrived, and return its sequence number. */
uint64_t payload_accept(struct cq_group *group, struct qp_ctx *ctx, const struct recv_slot *recv,
                        const struct ibv_wc *wc);
uint64_t payload_accept_polled(struct cq_group *group, struct qp_ctx *ctx, const struct send_slot *send);

/* How many messages lie between the oldest and the one that an answer belongs to. */
uint64_t payload_skipped(const struct cq_group *group, uint64_t answer, uint64_t oldest);

/* A plain UC write raises no CQE at its target. So the last one carries a mark, which the target polls. */
void payload_mark_closing(struct cq_group *group, const struct qp_ctx *ctx);
bool payload_has_closing(struct cq_group *group, const struct qp_ctx *ctx);
void payload_check_written(struct cq_group *group, const struct qp_ctx *ctx);

/*
 * A mix of plain operations. Message n of a QP has class class_order[n %
 * MIX_PERIOD], and RC keeps the order, so a receiver knows what comes next.
 */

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
