/* Lays the working set out in slots and MRs, and builds the WRs that reach them. */
#include "datapath/wr.h"

#include "datapath/mlx5/post.h"
#include "util/random.h"

_Static_assert(sizeof(struct wr_addresses) == ADDRESS_ENTRY_BYTES, "the footprint counts them");

size_t working_set_count(const struct point *point, const struct layout *layout)
{
    return layout->shares_buffer ? 1 : (size_t)point->qps;
}

/* One buffer from each of `slots` equal stretches of the working set, and then shuffled. */
static void choose_places(uint64_t *places, const struct layout *layout)
{
    const uint64_t slots = (uint64_t)layout->slots;
    uint64_t seed = 1;

    places[0] = 0;
    for (uint64_t slot = 1; slot < slots; slot++) {
        const uint64_t start = slot * (uint64_t)layout->places / slots;
        const uint64_t end = (slot + 1) * (uint64_t)layout->places / slots;
        const uint64_t other = 1 + seeded_below(&seed, slot);

        places[slot] = places[other];
        places[other] = start + seeded_below(&seed, end - start);
    }
}

/* The first buffer of an MR. */
static int64_t start_of_mr(const struct layout *layout, int64_t mr)
{
    return round_up(mr * layout->places, layout->mrs) / layout->mrs;
}

/* `spacing` is the distance between two working sets in the buffer. */
static bool register_parts(struct ibv_mr ***mrs, struct mr_buf *buf, size_t working_sets, int64_t spacing,
                           const struct layout *layout, struct error *error)
{
    *mrs = calloc(working_sets * (size_t)layout->mrs, sizeof(struct ibv_mr *));
    if (!*mrs)
        return out_of_memory(error);
    for (int64_t i = 0; i < (int64_t)working_sets * layout->mrs; i++) {
        const int64_t start = start_of_mr(layout, i % layout->mrs) * layout->stride;
        const int64_t end = start_of_mr(layout, i % layout->mrs + 1) * layout->stride;

        (*mrs)[i] =
            mr_buf_register(buf, (size_t)(i / layout->mrs * spacing + start), (size_t)(end - start), error);
        if (!(*mrs)[i])
            return false;
    }
    return true;
}

static bool split_into_mrs(struct memory *memory, size_t working_sets, const struct layout *l,
                           struct error *error)
{
    memory->peer_rkeys = calloc(working_sets * (size_t)l->mrs, sizeof *memory->peer_rkeys);
    if (!memory->peer_rkeys)
        return out_of_memory(error);
    if (l->source_bytes && !register_parts(&memory->local_mrs, &memory->local, working_sets,
                                           l->source_bytes + l->receive_bytes, l, error))
        return false;
    if (l->target_bytes)
        return register_parts(&memory->target_mrs, &memory->target, working_sets, l->target_bytes, l, error);
    return true;
}

bool working_sets_open(struct memory *memory, const struct point *point, const struct layout *layout,
                       struct error *error)
{
    const size_t working_sets = working_set_count(point, layout);

    mix_order(&layout->mix, memory->class_order);
    if (point->access == ACCESS_RANDOM) {
        memory->places = allocate_lines(layout->slots, sizeof *memory->places);
        if (!memory->places)
            return out_of_memory(error);
        choose_places(memory->places, layout);
    }
    if (layout->has_address_table) {
        memory->addresses = allocate_lines(layout->slots * (int64_t)working_sets, sizeof *memory->addresses);
        if (!memory->addresses)
            return out_of_memory(error);
    }
    if (layout->mrs)
        return split_into_mrs(memory, working_sets, layout, error);
    return true;
}

static void deregister_parts(struct ibv_mr **mrs, size_t count)
{
    for (size_t i = 0; mrs && i < count && mrs[i]; i++)
        ibv_dereg_mr(mrs[i]);
    free(mrs);
}

void working_sets_close(struct memory *memory, const struct point *point, const struct layout *layout)
{
    const size_t mrs = working_set_count(point, layout) * (size_t)layout->mrs;

    deregister_parts(memory->local_mrs, mrs);
    deregister_parts(memory->target_mrs, mrs);
    free(memory->peer_rkeys);
    free(memory->places);
    free(memory->addresses);
}

static void split_into_pieces(const struct send_slot *send)
{
    const uint64_t count = (uint64_t)send->wr.num_sge;

    for (uint64_t i = 0; i < count; i++) {
        const uint64_t start = i * send->sge.length / count;
        const uint64_t end = (i + 1) * send->sge.length / count;

        send->pieces[i] = (struct ibv_sge){send->sge.addr + start, (uint32_t)(end - start), send->sge.lkey};
    }
}

static void set_remote(struct ibv_send_wr *wr, uint64_t address, uint32_t rkey)
{
    if (wr_is_atomic(wr)) {
        wr->wr.atomic.remote_addr = address;
        wr->wr.atomic.rkey = rkey;
    } else if (wr->opcode != IBV_WR_SEND && wr->opcode != IBV_WR_SEND_WITH_IMM) {
        wr->wr.rdma.remote_addr = address;
        wr->wr.rdma.rkey = rkey;
    }
}

void wr_set_addresses(const struct cq_group *group, const struct qp_ctx *ctx, struct send_slot *send,
                      int64_t slot)
{
    const struct layout *l = group->layout;
    const struct memory *memory = group->memory;
    const int64_t place = slot_offset(group, slot);
    const uint64_t in_slot = (uint64_t)l->mix.classes[send->class_index].offset;
    uint32_t rkey = ctx->peer.target_rkey;

    send->sge.addr = (uintptr_t)ctx->source + (uint64_t)place + in_slot;
    if (l->mrs) {
        const size_t mr = mr_at(group, ctx, place);

        send->sge.lkey = memory->local_mrs[mr]->lkey;
        rkey = memory->peer_rkeys[mr];
    }
    /* Verified atomics count in one word, so that each result says how many came before. */
    if (is_on(group->point->verify) && wr_is_atomic(&send->wr))
        set_remote(&send->wr, ctx->peer.target + in_slot, ctx->peer.target_rkey);
    else
        set_remote(&send->wr, ctx->peer.target + (uint64_t)place + in_slot, rkey);
    if (send->pieces)
        split_into_pieces(send);
    if (ctx->read_backs && send->wr.next == &ctx->read_backs[send - ctx->ring].wr) {
        struct send_slot *read_back = &ctx->read_backs[send - ctx->ring];

        read_back->sge.addr = send->sge.addr + (uint64_t)l->working_set;
        read_back->wr.wr.rdma = send->wr.wr.rdma;
    }
}

/*
 * The classes of a mix all take the start of a slot here. A slot has space for the largest, and only --verify
 * needs them apart.
 */
void address_table_build(const struct cq_group *group, struct qp_ctx *ctx)
{
    const struct layout *l = group->layout;
    struct wr_addresses *table = group->memory->addresses + (int64_t)ctx->working_set * l->slots;
    struct send_slot write = {.sge = ctx->ring->sge, .wr.opcode = IBV_WR_RDMA_WRITE};

    ctx->addresses = table;
    ctx->addresses_end = table + l->slots;
    ctx->next_addresses = table + ctx->first_slot;
    if (table->addr) /* another QP shares the working set */
        return;
    for (int64_t slot = 0; slot < l->slots; slot++) {
        wr_set_addresses(group, ctx, &write, slot);
        table[slot] = (struct wr_addresses){.remote_addr = write.wr.wr.rdma.remote_addr,
                                            .rkey = write.wr.wr.rdma.rkey,
                                            .lkey = write.sge.lkey,
                                            .addr = write.sge.addr};
        if (group->point->verbs == VERBS_DIRECT)
            table[slot] = direct_swap_addresses(&table[slot]);
    }
}

void wr_take_addresses(const struct cq_group *group, struct send_slot *send, const struct wr_addresses *entry)
{
    const struct wr_addresses own =
        group->point->verbs == VERBS_DIRECT ? direct_swap_addresses(entry) : *entry;

    send->sge.addr = own.addr;
    send->sge.lkey = own.lkey;
    set_remote(&send->wr, own.remote_addr, own.rkey);
}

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

static void set_operation(const struct cq_group *group, const struct qp_ctx *ctx, struct send_slot *send)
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
        wr->wr.ud.ah = ctx->ah;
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

void wr_ring_build(const struct cq_group *group, struct qp_ctx *ctx)
{
    const struct layout *layout = group->layout;

    for (int64_t index = 0; index < layout->ring; index++) {
        struct send_slot *send = &ctx->ring[index];
        const int64_t slot = (index + ctx->first_slot) % layout->slots;
        const int64_t last_byte = slot_offset(group, slot) + group->point->size - 1;

        send->sequence = (uint64_t)(index - layout->ring);
        send->class_index = group->memory->class_order[index % MIX_PERIOD];
        set_operation(group, ctx, send);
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
