/* Both ends of a storage command: the initiator's ids, and the target's data and reply. */
#include "datapath/commands.h"

#include "datapath/post.h"
#include "datapath/verify.h"
#include "datapath/wr.h"

#include <endian.h>

_Static_assert(sizeof(struct command) <= REPLY_BYTES, "a reply repeats it");

/* slot->sequence is the turn of the id's latest command. The id's next has one depth more. */
void commands_build(const struct cq_group *group, struct qp_ctx *ctx)
{
    const struct layout *l = group->layout;

    for (int64_t id = 0; id < l->ring; id++) {
        struct send_slot *send = &ctx->ring[id];

        *send = (struct send_slot){
            .next_batch = &ctx->ring[(id + 1) % l->ring],
            .batch_head = send,
            .ctx = ctx,
            .sge = {(uintptr_t)(ctx->commands + id * COMMAND_BYTES), (uint32_t)l->send_size,
                    mr_buf_lkey(&group->memory->commands)},
            .wr = {.wr_id = (uintptr_t)send,
                   .sg_list = &send->sge,
                   .num_sge = 1,
                   .opcode = IBV_WR_SEND,
                   .qp_type.xrc.remote_srqn = ctx->peer.srqn},
            .sequence = (uint64_t)(id - l->ring),
        };
        if (l->initiates)
            continue;

        struct send_slot *data_wr = &ctx->data_wrs[id];

        *data_wr = (struct send_slot){
            .ctx = ctx,
            .sge.lkey = mr_buf_lkey(&group->memory->local),
            .wr = {.wr_id = (uintptr_t)data_wr,
                   .sg_list = &data_wr->sge,
                   .num_sge = 1,
                   .qp_type.xrc.remote_srqn = ctx->peer.srqn},
        };
        wr_give_pieces(group, ctx, data_wr, id);
    }
    ctx->next = ctx->ring;
}

/* With --verify, whole multiples of the depth give each id slots of its own. */
static int64_t slot_of(const struct cq_group *group, const struct qp_ctx *ctx, uint64_t turn)
{
    const struct layout *l = group->layout;
    const int64_t slots = l->slots - (is_on(group->point->verify) ? l->slots % l->ring : 0);

    return (int64_t)((turn + (uint64_t)ctx->first_slot) % (uint64_t)slots);
}

static const struct traffic_class *class_of(const struct cq_group *group, const struct send_slot *send)
{
    return &group->layout->mix.classes[send->class_index];
}

/* This end's buffer for the data of the command in a slot of the ring. */
static struct payload payload_of(const struct cq_group *group, const struct send_slot *send)
{
    const struct traffic_class *class = class_of(group, send);
    const int64_t offset = slot_offset(group, slot_of(group, send->ctx, send->sequence)) + class->offset;

    if (group->layout->initiates)
        return (struct payload){&group->memory->target, send->ctx->target + offset, (size_t) class->size};
    return (struct payload){&group->memory->local, send->ctx->source + offset, (size_t) class->size};
}

static bool gets_the_data(const struct cq_group *group, const struct send_slot *send)
{
    return (class_of(group, send)->op == OP_IO_READ) == group->layout->initiates;
}

/* Writes the command or reply. The buffer that awaits the data is made wrong, so that old data cannot pass.
 */
static void begin(struct cq_group *group, struct qp_ctx *ctx, struct send_slot *send)
{
    const struct command command = {.id = htole32((uint32_t)(send - ctx->ring)),
                                    .class_index = send->class_index,
                                    .turn = htole64(send->sequence)};

    memcpy(pointer_in(send->sge.addr), &command, sizeof command);
    if (is_on(group->point->verify))
        payload_fill(group, ctx, payload_of(group, send),
                     gets_the_data(group, send) ? ~send->sequence : send->sequence);
}

static void check_data(struct cq_group *group, const struct send_slot *send)
{
    if (is_on(group->point->verify) && gets_the_data(group, send))
        payload_check(group, send->ctx, payload_of(group, send), send->sequence);
}

/* ctx->sequence counts this end's SENDs. */
static void set_flags(const struct cq_group *group, struct qp_ctx *ctx, struct send_slot *send)
{
    ctx->sequence++;
    send->wr.send_flags = group->layout->inlined ? IBV_SEND_INLINE : 0;
    if (ctx->sequence % (uint64_t)group->point->signal_every == 0)
        send->wr.send_flags |= IBV_SEND_SIGNALED;
}

void command_prepare(struct cq_group *group, struct qp_ctx *ctx)
{
    struct send_slot *send = ctx->next;

    send->class_index = group->memory->class_order[ctx->sequence % MIX_PERIOD];
    send->sequence += (uint64_t)group->layout->ring;
    send->is_busy = true;
    begin(group, ctx, send);
    set_flags(group, ctx, send);
}

struct command command_in(const struct recv_slot *recv)
{
    struct command command;

    memcpy(&command, pointer_in(recv->sge.addr), sizeof command);
    command.id = le32toh(command.id);
    command.turn = le64toh(command.turn);
    return command;
}

__attribute__((cold)) static void refuse(struct cq_group *group, const char *what, struct command command)
{
    struct error error;

    fail(&error, "protocol error: a %s from %s has the id %u and class %u, which are not due", what,
         group->peer, command.id, command.class_index);
    cq_group_fail(group, &error);
}

const struct send_slot *command_take_reply(struct cq_group *group, struct qp_ctx *ctx, struct command reply)
{
    if (reply.id >= group->layout->ring || !ctx->ring[reply.id].is_busy ||
        ctx->ring[reply.id].sequence != reply.turn) {
        refuse(group, "reply", reply);
        return NULL;
    }

    struct send_slot *send = &ctx->ring[reply.id];

    check_data(group, send);
    send->is_busy = false;
    send->next_batch = ctx->next;
    ctx->next = send;
    return send;
}

static void reply(struct cq_group *group, struct send_slot *send, struct ibv_send_wr *first)
{
    set_flags(group, send->ctx, send);
    if (!cq_group_failed(group) && post(group, send->ctx, first, general_mode(group)))
        count_signal(group, send->ctx, send);
}

void command_serve(struct cq_group *group, struct qp_ctx *ctx, struct command command)
{
    if (command.id >= group->layout->ring || command.class_index >= group->layout->mix.count ||
        ctx->ring[command.id].is_busy) {
        refuse(group, "command", command);
        return;
    }

    struct send_slot *send = &ctx->ring[command.id];
    struct send_slot *data_wr = &ctx->data_wrs[command.id];

    send->class_index = command.class_index;
    send->sequence = command.turn;
    begin(group, ctx, send);

    const bool reads = gets_the_data(group, send);

    data_wr->class_index = command.class_index;
    data_wr->sge.length = (uint32_t)class_of(group, send)->size;
    data_wr->wr.opcode = reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
    data_wr->wr.send_flags = reads ? IBV_SEND_SIGNALED : 0;
    data_wr->wr.next = reads ? NULL : &send->wr;
    wr_set_addresses(group, ctx, data_wr, slot_of(group, ctx, command.turn));
    if (!reads) {
        reply(group, send, &data_wr->wr);
        return;
    }
    send->is_busy = true;
    group->fetches++;
    post(group, ctx, &data_wr->wr, general_mode(group));
}

void command_fetched(struct cq_group *group, const struct send_slot *read)
{
    struct send_slot *send = &read->ctx->ring[read - read->ctx->data_wrs];

    group->fetches--;
    send->is_busy = false;
    check_data(group, send);
    reply(group, send, &send->wr);
}
