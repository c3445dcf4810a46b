/*
 * Storage commands, as in NVMe over RDMA. A SEND carries the command. For io-read, the peer posts the write
 * of the data and the SEND of its reply together. For io-write, it reads the data, and replies once that is
 * done.
 *
 * A command's id is its place in the ring. Replies may overtake each other, so the ids that are free form a
 * list from ctx->next, linked by next_batch.
 */
#ifndef DATAPATH_COMMANDS_H
#define DATAPATH_COMMANDS_H

#include "datapath/qp_ctx.h"

/* The start of a command and of its reply, little-endian on the wire. */
struct command {
    uint32_t id;
    uint8_t class_index, padding[3];
    uint64_t turn; /* gives the slot of the working set, and the bytes that --verify sends */
};

void commands_build(const struct cq_group *group, struct qp_ctx *ctx);

/* Makes ctx->next the next command. */
void command_prepare(struct cq_group *group, struct qp_ctx *ctx);

/* Copies it out of the receive buffer, which may then be posted again. */
struct command command_in(const struct recv_slot *recv);

/* Frees the id. Returns the command's slot, or NULL after an error. */
const struct send_slot *command_take_reply(struct cq_group *group, struct qp_ctx *ctx, struct command reply);

void command_serve(struct cq_group *group, struct qp_ctx *ctx, struct command command);

/* The read of an io-write has completed. */
void command_fetched(struct cq_group *group, const struct send_slot *read);

#endif
