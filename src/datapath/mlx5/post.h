/* --verbs direct: writes WQEs into mlx5's send and receive queues, and rings the doorbell. */
#ifndef DATAPATH_MLX5_POST_H
#define DATAPATH_MLX5_POST_H

#include "datapath/loops.h"
#include "datapath/mlx5/wqe_size.h"
#include "datapath/qp_ctx.h"
#include "datapath/wr.h"
#include "util/barriers.h"

#include <string.h>

/* --verbs direct: writes send WQEs into mlx5's ring, and rings the doorbell. */

/* Like ibv_post_send. The caller knows that the ring has space. */
void direct_post_send(struct direct_sq *sq, const struct ibv_send_wr *wr);

/* An address table is in the card's byte order. This converts an entry, either way. */
struct wr_addresses direct_swap_addresses(const struct wr_addresses *entry);

/* For a WQE that is posted alone. */
static inline bool blueflame_takes(const struct direct_sq *sq, uint32_t bytes, bool inlined)
{
    const uint32_t most = inlined ? sq->inline_blueflame_bytes : sq->blueflame_bytes;

    return bytes > sizeof(struct mlx5_wqe_ctrl_seg) && bytes <= most;
}

ALWAYS_INLINE uint8_t *block_at(const struct direct_sq *sq, uint32_t counter)
{
    return sq->ring + (size_t)(counter & sq->wq.mask) * MLX5_SEND_WQE_BB;
}

/* A byte of the WQE that starts at this counter. */
ALWAYS_INLINE uint8_t *wqe_byte(const struct direct_sq *sq, uint32_t counter, uint32_t offset)
{
    return block_at(sq, counter + offset / MLX5_SEND_WQE_BB) + offset % MLX5_SEND_WQE_BB;
}

/* The register must get each byte once and in order, which memcpy does not promise. */
ALWAYS_INLINE void copy_block_to_register(uintptr_t address, const uint8_t *block)
{
    typedef uint64_t quarter __attribute__((vector_size(MLX5_SEND_WQE_BB / 4), may_alias));
    const quarter *from = (const quarter *)block;
    const quarter a = from[0], b = from[1], c = from[2], d = from[3];
    volatile quarter *to = pointer_in(address);

    to[0] = a;
    to[1] = b;
    to[2] = c;
    to[3] = d;
}

/*
 * Hands the card all WQEs before sq->counter. The last of them is `wqe`, which starts at the counter `last`.
 * BlueFlame writes its blocks to the register, which saves the card a DMA read. A plain doorbell, for 0
 * blocks, writes its first 8 bytes.
 */
ALWAYS_INLINE void ring_doorbell(const struct direct_sq *sq, uint32_t counter, const uint8_t *wqe,
                                 uint32_t last, uint32_t blueflame_blocks)
{
    typedef uint64_t first_bytes __attribute__((may_alias));
    struct direct_register *doorbell = sq->doorbell;
    const uintptr_t half = doorbell->next_half;

    /* The card may read the record at any time, so the WQEs must be in memory before the record counts them.
     */
    to_device_barrier();
    *(volatile __be32 *)sq->record = htobe32(counter & UINT16_MAX);
    /* The card that sees the doorbell reads the record, and a write-combining store could pass the one above.
     */
    register_barrier();
    if (blueflame_blocks)
        copy_block_to_register(half, wqe);
    else
        *(volatile uint64_t *)pointer_in(half) = *(const first_bytes *)wqe;
    for (uint32_t i = 1; i < blueflame_blocks; i++)
        copy_block_to_register(half + (size_t)i * MLX5_SEND_WQE_BB, block_at(sq, last + i));
    /* Sends the doorbell out of the write-combining buffer now, and before the next QP writes this register.
     */
    register_barrier();
    doorbell->next_half = half ^ doorbell->half_bytes;
}

/* The second and third bytes of a WQE hold its counter. */
ALWAYS_INLINE void set_wqe_counter(uint8_t *wqe, uint32_t counter)
{
    const __be16 field = htobe16((uint16_t)counter);

    memcpy(wqe + 1, &field, sizeof field);
}

ALWAYS_INLINE bool batch_is_in_place(const struct direct_sq *sq, const struct send_slot *batch_head)
{
    return sq->wq.wr_ids[sq->counter & sq->wq.mask] == (uintptr_t)batch_head;
}

/* Puts the next addresses where direct_post_batch will take them from: into the WQEs, or else into the WRs.
 */
ALWAYS_INLINE void direct_cycle_addresses(const struct cq_group *group, struct qp_ctx *ctx,
                                          struct send_slot *batch_head, const struct loop_mode mode)
{
    const struct direct_sq *sq = &ctx->direct_sq;
    const uint32_t count = mode.unbatched ? 1 : sq->batch;

    if (UNLIKELY(!batch_is_in_place(sq, batch_head))) {
        for (uint32_t i = 0; i < count; i++)
            wr_take_addresses(group, &batch_head[i], next_addresses(ctx));
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct wr_addresses *entry = next_addresses(ctx);
        uint8_t *segment = block_at(sq, sq->counter + i * sq->wqe_blocks) + sizeof(struct mlx5_wqe_ctrl_seg);

        if (batch_head[i].wr.opcode != IBV_WR_SEND && batch_head[i].wr.opcode != IBV_WR_SEND_WITH_IMM) {
            /* An entry starts as that segment does. */
            memcpy(segment, entry, sizeof(struct mlx5_wqe_raddr_seg));
            segment += sizeof(struct mlx5_wqe_raddr_seg);
        }
        if (!sq->last_inline_byte) {
            memcpy(segment + offsetof(struct mlx5_wqe_data_seg, lkey), &entry->lkey, sizeof entry->lkey);
            memcpy(segment + offsetof(struct mlx5_wqe_data_seg, addr), &entry->addr, sizeof entry->addr);
        }
    }
}

/*
 * Posts a whole batch of WRs that have not changed since they were last posted. If the last pass through the
 * ring put the batch's first WR in this block, then all of its WQEs are still in place, and only their
 * counters are out of date. That is the rule where the number of WRs and the blocks of a WQE are powers of
 * two.
 */
ALWAYS_INLINE void direct_post_batch(struct direct_sq *sq, const struct send_slot *batch_head,
                                     const struct loop_mode mode)
{
    uint32_t last = sq->counter;
    uint8_t *wqe = block_at(sq, last);

    if (UNLIKELY(!batch_is_in_place(sq, batch_head))) {
        direct_post_send(sq, &batch_head->wr);
        return;
    }
    const uint32_t blocks = mode.blocks ? mode.blocks : sq->wqe_blocks;
    set_wqe_counter(wqe, last);
    if (mode.polls_memory && sq->last_inline_byte)
        *wqe_byte(sq, last, sq->last_inline_byte) = *batch_head->last_byte;
    if (!mode.unbatched) {
        const struct direct_sq ring = {.wq.mask = sq->wq.mask, .ring = sq->ring}; /* stays in registers */

        for (uint32_t left = sq->batch - 1; left; left--) {
            last += blocks;
            wqe = block_at(&ring, last);
            set_wqe_counter(wqe, last);
        }
    }
    const uint32_t counter = last + blocks;
    sq->counter = counter;
    ring_doorbell(sq, counter, wqe, last, mode.blocks ? mode.blocks : sq->blueflame_blocks);
}

/* --verbs direct: writes receive WQEs into mlx5's receive queues and SRQs. */

ALWAYS_INLINE void put_control(const struct direct_sq *sq, uint8_t *wqe, uint32_t counter, uint8_t opcode,
                               uint32_t bytes, bool is_signalled, __be32 immediate)
{
    *(struct mlx5_wqe_ctrl_seg *)wqe = (struct mlx5_wqe_ctrl_seg){
        .opmod_idx_opcode = htobe32((counter & UINT16_MAX) << 8 | opcode),
        .qpn_ds = htobe32(sq->qpn << 8 | bytes / WQE_SEGMENT),
        .fm_ce_se = is_signalled ? MLX5_WQE_CTRL_CQ_UPDATE : 0,
        .imm = immediate,
    };
}

/*
 * Storage commands that go inline on RC. The initiator posts nothing else, so after one pass through the
 * ring, each pair of blocks holds a command that differs from the next only in its counter, flag and first
 * bytes.
 */
ALWAYS_INLINE void direct_post_command(struct direct_sq *sq, const struct send_slot *command,
                                       bool is_signalled)
{
    enum { PAYLOAD = WQE_SEGMENT + INLINE_HEADER_BYTES, BLOCKS = 2 };
    const uint32_t first = sq->counter;
    uint8_t *wqe = block_at(sq, first);

    if (UNLIKELY(!sq->wq.wr_ids[first & sq->wq.mask] || !sq->blueflame_blocks)) {
        direct_post_send(sq, &command->wr);
        return;
    }
    set_wqe_counter(wqe, first);
    ((struct mlx5_wqe_ctrl_seg *)wqe)->fm_ce_se = is_signalled ? MLX5_WQE_CTRL_CQ_UPDATE : 0;
    memcpy(wqe + PAYLOAD, pointer_in(command->sge.addr), REPLY_BYTES);
    sq->counter = first + BLOCKS;
    ring_doorbell(sq, first + BLOCKS, wqe, first, BLOCKS);
}

/* The target's write of the data, and its inline reply, on RC. Each is one block. */
ALWAYS_INLINE void direct_post_data_and_reply(struct direct_sq *sq, const struct send_slot *write,
                                              const struct send_slot *reply)
{
    const uint32_t first = sq->counter;
    const __be32 inline_header = htobe32(REPLY_BYTES | MLX5_INLINE_SEG);
    uint8_t *wqe = block_at(sq, first);
    uint8_t *reply_wqe = block_at(sq, first + 1);

    put_control(sq, wqe, first, MLX5_OPCODE_RDMA_WRITE, 3 * WQE_SEGMENT, false, 0);
    *(struct mlx5_wqe_raddr_seg *)(wqe + WQE_SEGMENT) = (struct mlx5_wqe_raddr_seg){
        .raddr = htobe64(write->wr.wr.rdma.remote_addr), .rkey = htobe32(write->wr.wr.rdma.rkey)};
    mlx5dv_set_data_seg((struct mlx5_wqe_data_seg *)wqe + 2, write->sge.length, write->sge.lkey,
                        write->sge.addr);
    put_control(sq, reply_wqe, first + 1, MLX5_OPCODE_SEND, 3 * WQE_SEGMENT,
                reply->wr.send_flags & IBV_SEND_SIGNALED, 0);
    memcpy(reply_wqe + WQE_SEGMENT, &inline_header, sizeof inline_header);
    memcpy(reply_wqe + WQE_SEGMENT + INLINE_HEADER_BYTES, pointer_in(reply->sge.addr), REPLY_BYTES);
    sq->wq.wr_ids[(first + 1) & sq->wq.mask] = (uintptr_t)reply;
    sq->counter = first + 2;
    ring_doorbell(sq, first + 2, reply_wqe, first + 1, 0);
}

/*
 * Like ibv_post_recv or ibv_post_srq_recv, for the WRs of recv_slots. After the first list of a QP's own
 * queue, receives must come back in the order in which they completed, `count` in each list.
 */
void direct_post_recv(struct direct_rq *rq, const struct ibv_recv_wr *wr, int64_t count);

#endif
