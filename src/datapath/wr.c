#include "datapath/wr.h"

#include "datapath/commands.h"
#include "datapath/working_set.h"

void wr_give_pieces(const struct cq_group *group, const struct qp_ctx *ctx, struct send_slot *send,
                    int64_t index)
{
    if (!ctx->pieces)
        return;
    send->pieces = ctx->pieces + index * group->point->sges;
    send->wr.sg_list = send->pieces;
    send->wr.num_sge = (int)group->point->sges;
}

enum ibv_wr_opcode wr_opcode(int64_t op)
{
    static const enum ibv_wr_opcode opcodes[] = {
        [OP_SEND] = IBV_WR_SEND,
        [OP_SEND_IMM] = IBV_WR_SEND_WITH_IMM,
        [OP_WRITE] = IBV_WR_RDMA_WRITE,
        [OP_WRITE_IMM] = IBV_WR_RDMA_WRITE_WITH_IMM,
        [OP_READ] = IBV_WR_RDMA_READ,
        [OP_FETCH_ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD,
        [OP_CMP_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP,
    };

    return opcodes[op];
}

static void set_operation(const struct cq_group *group, const struct qp_ctx *ctx, struct send_slot *send,
                          struct ibv_ah *ah)
{
    const struct point *p = group->point;
    const int64_t op = group->layout->mix.classes[send->class_index].op;
    const int64_t size =
        p->op == OP_MIX ? group->layout->mix.classes[send->class_index].size : group->layout->send_size;
    struct ibv_send_wr *wr = &send->wr;

    send->sge = (struct ibv_sge){.length = (uint32_t)size, .lkey = mr_buf_lkey(&group->memory->local)};
    /* Some devices read a length of 0 as 2 GiB, so an empty message has no SGE at all. */
    *wr = (struct ibv_send_wr){
        .wr_id = (uintptr_t)send,
        .sg_list = &send->sge,
        .num_sge = size > 0,
        .opcode = wr_opcode(op),
        .send_flags = group->layout->inlined ? IBV_SEND_INLINE : 0,
    };
    wr->qp_type.xrc.remote_srqn = ctx->peer.srqn;
    if (point_is_datagram(p)) {
        wr->wr.ud.ah = ah;
        wr->wr.ud.remote_qpn = ctx->peer.qpn;
        wr->wr.ud.remote_qkey = RDMA_UDP_QKEY;
    } else if (op == OP_FETCH_ADD) {
        wr->wr.atomic.compare_add = 1;
    }
    wr_give_pieces(group, ctx, send, send - ctx->ring);
}

/* Returns the read, which now ends the pair. */
static struct ibv_send_wr *follow_with_read(struct send_slot *write, struct send_slot *read)
{
    *read = *write;
    read->pieces = NULL;
    read->wr.sg_list = &read->sge;
    read->wr.num_sge = read->sge.length > 0;
    read->wr.opcode = IBV_WR_RDMA_READ;
    read->wr.send_flags = 0;
    write->wr.next = &read->wr;
    return &read->wr;
}

/* Links the WR into its batch, and signals it if its turn has come. */
static void set_grouping(const struct cq_group *group, struct qp_ctx *ctx, int64_t index)
{
    const int64_t batch = group->point->batch;
    const int64_t every = group->point->signal_every;
    const int64_t first = index - index % batch;
    const int64_t end = first + batch;
    struct send_slot *send = &ctx->ring[index];
    struct ibv_send_wr *last = &send->wr;

    send->ctx = ctx;
    if (ctx->read_backs && (last->opcode == IBV_WR_RDMA_WRITE || last->opcode == IBV_WR_RDMA_WRITE_WITH_IMM))
        last = follow_with_read(send, &ctx->read_backs[index]);
    send->batch_head = &ctx->ring[first];
    send->next_batch = &ctx->ring[end % group->layout->ring];
    send->is_timed = end % every == 0;
    if (index + 1 < end)
        last->next = &send[1].wr;
    else
        send->batches_freed = (int32_t)max64(every / batch, 1);
    if ((index + 1) % every == 0)
        last->send_flags |= IBV_SEND_SIGNALED;
}

void wr_ring_build(const struct cq_group *group, struct qp_ctx *ctx, struct ibv_ah *ah)
{
    const struct layout *layout = group->layout;

    ctx->ah = ah;
    if (op_is_command(group->point->op)) {
        commands_build(group, ctx);
        return;
    }
    for (int64_t index = 0; index < layout->ring; index++) {
        struct send_slot *send = &ctx->ring[index];
        const int64_t slot = (index + ctx->first_slot) % layout->slots;
        const int64_t last_byte = slot_offset(group, slot) + group->point->size - 1;

        send->sequence = (uint64_t)(index - layout->ring);
        send->class_index = group->memory->class_order[index % MIX_PERIOD];
        set_operation(group, ctx, send, ah);
        set_grouping(group, ctx, index);
        wr_set_addresses(group, ctx, send, slot);
        if (layout->polls_memory) {
            send->last_byte = ctx->source + last_byte;
            send->polled_last_byte = ctx->target + last_byte;
        }
    }
    ctx->next = ctx->ring;
    ctx->oldest = ctx->ring;
    if (layout->has_address_table)
        address_table_build(group, ctx);
}
