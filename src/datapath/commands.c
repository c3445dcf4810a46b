/* Both ends of a storage command: the initiator's ids, and the target's data and reply. */
#include "datapath/commands.h"

#include "datapath/pattern.h"
#include "datapath/verify.h"

_Static_assert(sizeof(struct command) == REPLY_BYTES, "a reply repeats it");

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
            .sge = {(uintptr_t)(ctx->commands + id * COMMAND_BYTES),
                    l->initiates ? COMMAND_BYTES : REPLY_BYTES, mr_buf_lkey(&group->memory->commands)},
            .wr = {.wr_id = (uintptr_t)send,
                   .sg_list = &send->sge,
                   .num_sge = 1,
                   .opcode = IBV_WR_SEND,
                   .send_flags = l->inlined ? IBV_SEND_INLINE : 0,
                   .qp_type.xrc.remote_srqn = ctx->peer.srqn},
            .sequence = (uint64_t)(id - l->ring),
        };
        if (l->initiates && l->capsule_bytes) {
            send->pieces = ctx->pieces + id * l->send_sges;
            send->pieces[0] = send->sge;
            send->wr.sg_list = send->pieces;
        }
        if (l->initiates)
            continue;

        struct send_slot *data_wr = &ctx->data_wrs[id];

        *data_wr = (struct send_slot){
            .ctx = ctx,
            .sge.lkey = mr_buf_lkey(&group->memory->local),
            .wr = {.wr_id = (uintptr_t)data_wr,
                   .sg_list = &data_wr->sge,
                   .num_sge = 1,
                   .next = &send->wr,
                   .opcode = IBV_WR_RDMA_WRITE,
                   .wr.rdma.rkey = ctx->peer.target_rkey,
                   .qp_type.xrc.remote_srqn = ctx->peer.srqn},
        };
        wr_give_pieces(group, ctx, data_wr, id);
    }
    ctx->next = ctx->ring;
    ctx->next_signalled = (uint64_t)group->point->signal_every;
}

static const struct traffic_class *class_of(const struct cq_group *group, size_t class_index)
{
    return &group->layout->mix.classes[class_index];
}

/* The bytes of data that follow a command of the class in its SEND. */
static int64_t capsule_bytes(const struct cq_group *group, size_t class_index)
{
    return class_in_capsule(group->point, class_of(group, class_index)) ? class_of(group, class_index)->size
                                                                        : 0;
}

/* This end's buffer for the data of the command in a slot of the ring. */
static struct payload payload_of(const struct cq_group *group, const struct send_slot *send)
{
    const struct traffic_class *class = class_of(group, send->class_index);
    const int64_t offset =
        slot_offset(group, command_slot(group, send->ctx, send->sequence, true)) + class->offset;

    if (group->layout->initiates)
        return (struct payload){&group->memory->target, send->ctx->target + offset, (size_t) class->size};
    return (struct payload){&group->memory->local, send->ctx->source + offset, (size_t) class->size};
}

static bool gets_the_data(const struct cq_group *group, const struct send_slot *send)
{
    return (class_of(group, send->class_index)->op == OP_IO_READ) == group->layout->initiates;
}

/* The buffer that awaits the data is made wrong, so that old data cannot pass. */
static void fill_data(struct cq_group *group, const struct send_slot *send)
{
    if (is_on(group->point->verify))
        payload_fill(group, send->ctx, payload_of(group, send),
                     gets_the_data(group, send) ? ~send->sequence : send->sequence);
}

static void check_data(struct cq_group *group, const struct send_slot *send)
{
    if (is_on(group->point->verify) && gets_the_data(group, send))
        payload_check(group, send->ctx, payload_of(group, send), send->sequence);
}

/* With --verify, the rest of a command is a pattern that follows from its start. */
enum { REST_BYTES = COMMAND_BYTES - sizeof(struct command) };

static uint64_t rest_content(struct command command)
{
    return command.turn * MAX_CLASSES + command.class_index;
}

static void attach_capsule(const struct cq_group *group, struct send_slot *send)
{
    const struct payload data = payload_of(group, send);
    const struct qp_ctx *ctx = send->ctx;

    send->wr.num_sge = 1;
    send->wr.send_flags |= group->layout->inlined ? IBV_SEND_INLINE : 0;
    if (!capsule_bytes(group, send->class_index))
        return;
    send->pieces[1] = (struct ibv_sge){(uintptr_t)data.at, (uint32_t)data.size, mr_buf_lkey(data.mr_buf)};
    if (group->layout->mrs)
        send->pieces[1].lkey = group->memory->target_mrs[mr_at(group, ctx, data.at - ctx->target)]->lkey;
    send->wr.num_sge = 2;
    send->wr.send_flags &= ~(unsigned)IBV_SEND_INLINE;
}

void command_prepare(struct cq_group *group, struct qp_ctx *ctx)
{
    struct send_slot *send = ctx->next;
    const struct command command = command_after(group, ctx, (uint32_t)(send - ctx->ring), send->sequence);

    command_write(send, command);
    command_signal_in_turn(group, ctx, send);
    send->is_busy = true;
    if (is_on(group->point->verify))
        pattern_fill(pointer_in(send->sge.addr + sizeof command), REST_BYTES, ctx->index,
                     rest_content(command));
    fill_data(group, send);
    if (group->layout->capsule_bytes)
        attach_capsule(group, send);
}

void command_refuse(struct cq_group *group, struct command command)
{
    struct error error;

    fail(&error, "protocol error: a %s from %s has the id %u and class %u, which are not due",
         group->layout->initiates ? "reply" : "command", group->peer, command.id, command.class_index);
    cq_group_fail(group, &error);
}

static bool check_command(struct cq_group *group, const struct recv_slot *recv, struct command command)
{
    uint8_t *rest = pointer_in(recv->sge.addr + sizeof command);
    const bool verifies = is_on(group->point->verify);
    struct error error;

    if (verifies && pattern_match(rest, REST_BYTES, recv->ctx->index, rest_content(command)) < REST_BYTES) {
        fail(&error,
             "--verify found corrupt data: a command on QP %#x from %s is wrong; suspect the NIC, its driver "
             "or memory",
             recv->ctx->own.qpn, group->peer);
        cq_group_fail(group, &error);
        return false;
    }
    if (!command_is_due(group, recv->ctx, command))
        return false;

    const int64_t capsule = capsule_bytes(group, command.class_index);

    if (recv->length != COMMAND_BYTES + capsule)
        length_failed(group, recv->length, COMMAND_BYTES + capsule);
    else if (verifies && capsule)
        payload_check(group, recv->ctx,
                      (struct payload){&group->memory->commands, rest + REST_BYTES, (size_t)capsule},
                      command.turn);
    return !cq_group_failed(group);
}

bool command_take(struct cq_group *group, const struct recv_slot *recv, struct command *command)
{
    *command = command_at(pointer_in(recv->sge.addr));
    if (!group->layout->initiates && !check_command(group, recv, *command))
        return false;
    if (is_on(group->point->verify))
        pattern_blank(pointer_in(recv->sge.addr), recv->length);
    return true;
}

const struct send_slot *command_take_reply(struct cq_group *group, struct qp_ctx *ctx, struct command reply)
{
    struct send_slot *send = command_answered(group, ctx, reply);

    if (!send)
        return NULL;
    check_data(group, send);
    send->is_busy = false;
    send->next_batch = ctx->next;
    ctx->next = send;
    return send;
}

static void reply(struct cq_group *group, struct send_slot *send, struct ibv_send_wr *first)
{
    command_signal_in_turn(group, send->ctx, send);
    if (!cq_group_failed(group) && post(group, send->ctx, first, general_mode(group)))
        count_signal(group, send->ctx, send);
}

void command_serve(struct cq_group *group, struct qp_ctx *ctx, struct command command)
{
    struct send_slot *send = &ctx->ring[command.id];
    struct send_slot *data_wr = &ctx->data_wrs[command.id];

    command_write(send, command);
    if (capsule_bytes(group, command.class_index)) {
        reply(group, send, &send->wr);
        return;
    }
    const bool reads = gets_the_data(group, send);

    fill_data(group, send);
    data_wr->class_index = send->class_index;
    data_wr->sge.length = (uint32_t)class_of(group, command.class_index)->size;
    data_wr->wr.opcode = reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
    data_wr->wr.send_flags = reads ? IBV_SEND_SIGNALED : 0;
    data_wr->wr.next = reads ? NULL : &send->wr;
    wr_set_addresses(group, ctx, data_wr, command_slot(group, ctx, command.turn, true));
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
