/*
 * Storage commands, as in NVMe over RDMA. A SEND carries the command. For io-read, the target posts the write
 * of the data and the SEND of its reply together. For io-write, it reads the data, and replies once that is
 * done, unless the data came in the command.
 *
 * A command's id is its place in the ring. Replies may overtake each other, so the ids that are free form a
 * list from ctx->next, linked by next_batch.
 */
#ifndef DATAPATH_COMMANDS_H
#define DATAPATH_COMMANDS_H

#include "datapath/post.h"
#include "datapath/wr.h"

#include <endian.h>

/* The start of a command, and the whole of its reply. It is little-endian on the wire. */
struct command {
    uint32_t id, class_index;
    uint64_t turn; /* gives the slot of the working set, and the bytes that --verify sends */
};

void commands_build(const struct cq_group *group, struct qp_ctx *ctx);

/* The general loops call these four. The first makes ctx->next the next command. */
void command_prepare(struct cq_group *group, struct qp_ctx *ctx);

/* Checks a command or reply and copies it out of its receive, which may then be posted again. */
bool command_take(struct cq_group *group, const struct recv_slot *recv, struct command *command);

/* Frees the id. Returns the command's slot, or NULL after an error. */
const struct send_slot *command_take_reply(struct cq_group *group, struct qp_ctx *ctx, struct command reply);
void command_serve(struct cq_group *group, struct qp_ctx *ctx, struct command command);

/* The read of an io-write has completed. */
void command_fetched(struct cq_group *group, const struct send_slot *read);

__attribute__((cold)) void command_refuse(struct cq_group *group, struct command command);

/* The parts that the fast loops share with them. */

ALWAYS_INLINE struct command command_at(const void *bytes)
{
    struct command command;

    memcpy(&command, bytes, sizeof command);
    return (struct command){.id = le32toh(command.id),
                            .class_index = le32toh(command.class_index),
                            .turn = le64toh(command.turn)};
}

/* Writes the command or reply into the slot's buffer. */
ALWAYS_INLINE void command_write(struct send_slot *send, struct command command)
{
    const struct command stored = {.id = htole32(command.id),
                                   .class_index = htole32(command.class_index),
                                   .turn = htole64(command.turn)};

    memcpy(pointer_in(send->sge.addr), &stored, sizeof stored);
    send->class_index = (uint8_t)command.class_index;
    send->sequence = command.turn;
}

/* Call it for each SEND as it is posted. ctx->sequence counts them. True if this one is signalled. */
ALWAYS_INLINE bool command_signal_in_turn(const struct cq_group *group, struct qp_ctx *ctx,
                                          struct send_slot *send)
{
    ctx->sequence++;
    send->wr.send_flags &= ~(unsigned)IBV_SEND_SIGNALED;
    if (LIKELY(ctx->sequence != ctx->next_signalled))
        return false;
    ctx->next_signalled += (uint64_t)group->point->signal_every;
    send->wr.send_flags |= IBV_SEND_SIGNALED;
    return true;
}

/* The next command of an id is one depth of turns after its last. */
ALWAYS_INLINE struct command command_after(const struct cq_group *group, const struct qp_ctx *ctx,
                                           uint32_t id, uint64_t turn)
{
    return (struct command){.id = id,
                            .class_index = group->memory->class_order[ctx->sequence % MIX_PERIOD],
                            .turn = turn + (uint64_t)group->layout->ring};
}

/* The slot of the command that a reply answers. Sets the group's error if there is none. */
ALWAYS_INLINE struct send_slot *command_answered(struct cq_group *group, const struct qp_ctx *ctx,
                                                 struct command reply)
{
    if (LIKELY(reply.id < group->layout->ring)) {
        struct send_slot *send = &ctx->ring[reply.id];

        if (LIKELY(send->is_busy && send->sequence == reply.turn && send->class_index == reply.class_index))
            return send;
    }
    command_refuse(group, reply);
    return NULL;
}

/* Sets the group's error when it returns false. */
ALWAYS_INLINE bool command_is_due(struct cq_group *group, const struct qp_ctx *ctx, struct command command)
{
    const struct layout *l = group->layout;

    if (LIKELY(command.id < l->ring && command.class_index < l->mix.count && !ctx->ring[command.id].is_busy))
        return true;
    command_refuse(group, command);
    return false;
}

/* With --verify, whole multiples of the depth give each id slots of its own. */
ALWAYS_INLINE int64_t command_slot(const struct cq_group *group, const struct qp_ctx *ctx, uint64_t turn,
                                   bool may_verify)
{
    const struct layout *l = group->layout;
    const int64_t slots = l->slots - (may_verify && is_on(group->point->verify) ? l->slots % l->ring : 0);

    return (int64_t)((turn + (uint64_t)ctx->first_slot) % (uint64_t)slots);
}

#endif
