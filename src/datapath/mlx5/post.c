/* --verbs direct: builds a WQE from a WR, for whatever is not already in place in its ring. */
#include "datapath/mlx5/post.h"

#include "util/barriers.h"

/* What a WQE has between its control segment and its data. */
static const struct wqe_format {
    uint8_t opcode;
    bool has_immediate, has_remote_address, has_operands;
} formats[] = {
    [IBV_WR_SEND] = {.opcode = MLX5_OPCODE_SEND},
    [IBV_WR_SEND_WITH_IMM] = {.opcode = MLX5_OPCODE_SEND_IMM, .has_immediate = true},
    [IBV_WR_RDMA_WRITE] = {.opcode = MLX5_OPCODE_RDMA_WRITE, .has_remote_address = true},
    [IBV_WR_RDMA_WRITE_WITH_IMM] = {.opcode = MLX5_OPCODE_RDMA_WRITE_IMM,
                                    .has_immediate = true,
                                    .has_remote_address = true},
    [IBV_WR_RDMA_READ] = {.opcode = MLX5_OPCODE_RDMA_READ, .has_remote_address = true},
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = {.opcode = MLX5_OPCODE_ATOMIC_FA, .has_operands = true},
    [IBV_WR_ATOMIC_CMP_AND_SWP] = {.opcode = MLX5_OPCODE_ATOMIC_CS, .has_operands = true},
};

/* Each put_ function returns how many bytes it wrote. */
static uint32_t put_remote_address(uint8_t *at, uint64_t address, uint32_t rkey)
{
    const struct mlx5_wqe_raddr_seg segment = {.raddr = htobe64(address), .rkey = htobe32(rkey)};

    memcpy(at, &segment, sizeof segment);
    return sizeof segment;
}

static uint32_t put_operands(uint8_t *at, const struct ibv_send_wr *wr)
{
    struct mlx5_wqe_atomic_seg segment = {.swap_add = htobe64(wr->wr.atomic.compare_add)};

    if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
        segment.swap_add = htobe64(wr->wr.atomic.swap);
        segment.compare = htobe64(wr->wr.atomic.compare_add);
    }
    memcpy(at, &segment, sizeof segment);
    return sizeof segment;
}

/* The transport's segment always fits in the first block. Returns the offset of the data in the WQE. */
static uint32_t put_destination(const struct direct_sq *sq, uint16_t counter, const struct ibv_send_wr *wr)
{
    const struct wqe_format *format = &formats[wr->opcode];
    uint32_t offset = sq->transport_bytes;

    if (offset > WQE_SEGMENT)
        memcpy(wqe_byte(sq, counter, WQE_SEGMENT), &sq->peer, offset - WQE_SEGMENT);
    if (format->has_remote_address)
        offset +=
            put_remote_address(wqe_byte(sq, counter, offset), wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
    if (format->has_operands) {
        offset +=
            put_remote_address(wqe_byte(sq, counter, offset), wr->wr.atomic.remote_addr, wr->wr.atomic.rkey);
        offset += put_operands(wqe_byte(sq, counter, offset), wr);
    }
    return offset;
}

static uint32_t put_inline_data(const struct direct_sq *sq, uint8_t *at, const struct ibv_sge *sge)
{
    const __be32 header = htobe32(sge->length | MLX5_INLINE_SEG);
    const uint8_t *payload = pointer_in(sge->addr);
    const uint8_t *ring_end = block_at(sq, sq->wq.mask) + MLX5_SEND_WQE_BB;
    const size_t before_end = (size_t)min64(sge->length, ring_end - at - INLINE_HEADER_BYTES);

    memcpy(at, &header, sizeof header);
    memcpy(at + sizeof header, payload, before_end);
    if (before_end < sge->length)
        memcpy(sq->ring, payload + before_end, sge->length - before_end);
    return (uint32_t)round_up(INLINE_HEADER_BYTES + sge->length, WQE_SEGMENT);
}

/* The segments may run over the end of the ring. */
static uint32_t put_data(const struct direct_sq *sq, uint16_t counter, uint32_t offset,
                         const struct ibv_send_wr *wr)
{
    const uint32_t count = (uint32_t)wr->num_sge;

    if (count && wr->send_flags & IBV_SEND_INLINE)
        return put_inline_data(sq, wqe_byte(sq, counter, offset), wr->sg_list);
    for (uint32_t i = 0; i < count; i++) {
        const struct ibv_sge *sge = &wr->sg_list[i];

        mlx5dv_set_data_seg((struct mlx5_wqe_data_seg *)wqe_byte(sq, counter, offset + i * WQE_SEGMENT),
                            sge->length, sge->lkey, sge->addr);
    }
    return count * WQE_SEGMENT;
}

static uint32_t put_wqe(const struct direct_sq *sq, uint16_t counter, const struct ibv_send_wr *wr)
{
    const struct wqe_format *format = &formats[wr->opcode];
    uint32_t bytes = put_destination(sq, counter, wr);

    bytes += put_data(sq, counter, bytes, wr);
    put_control(sq, block_at(sq, counter), counter, format->opcode, bytes, wr->send_flags & IBV_SEND_SIGNALED,
                format->has_immediate ? wr->imm_data : 0);
    return bytes;
}

void direct_post_send(struct direct_sq *sq, const struct ibv_send_wr *wr)
{
    const bool is_alone = !wr->next;
    const bool inlined = (wr->send_flags & IBV_SEND_INLINE) != 0;
    uint16_t counter = (uint16_t)sq->counter;
    uint16_t last;
    uint32_t bytes, blocks;

    do {
        last = counter;
        bytes = put_wqe(sq, last, wr);
        blocks = (uint32_t)wqe_blocks(bytes);
        sq->wq.wr_ids[last & sq->wq.mask] = wr->wr_id;
        for (uint32_t i = 1; i < blocks; i++)
            sq->wq.wr_ids[(last + i) & sq->wq.mask] = 0;
        counter = (uint16_t)(last + blocks);
        wr = wr->next;
    } while (wr);
    sq->counter = counter;

    const bool uses_blueflame = is_alone && blueflame_takes(sq, bytes, inlined);
    ring_doorbell(sq, counter, block_at(sq, last), last, uses_blueflame ? blocks : 0);
}

static void put_buffer(struct mlx5_wqe_data_seg *segment, const struct ibv_recv_wr *wr)
{
    if (wr->num_sge)
        mlx5dv_set_data_seg(segment, wr->sg_list->length, wr->sg_list->lkey, wr->sg_list->addr);
    else
        mlx5dv_set_data_seg(segment, 0, MLX5_INVALID_LKEY, 0);
}

/* Returns the number of WRs. */
static uint32_t add_to_ring(const struct direct_rq *rq, const struct ibv_recv_wr *wr)
{
    struct mlx5_wqe_data_seg *ring = (struct mlx5_wqe_data_seg *)rq->wqes;
    const struct direct_wq wq = rq->wq;
    const uint32_t first = rq->counter;
    uint32_t counter = first;

    for (; wr; wr = wr->next) {
        put_buffer(&ring[counter & wq.mask], wr);
        wq.wr_ids[counter & wq.mask] = wr->wr_id;
        counter++;
    }
    return counter - first;
}

static struct mlx5_wqe_srq_next_seg *srq_wqe(const struct direct_rq *rq, uint16_t index)
{
    return (struct mlx5_wqe_srq_next_seg *)(rq->wqes + (size_t)index * rq->stride);
}

/* An SRQ's WQEs complete in any order, so each receive gives back the one it had and takes the head. */
static uint32_t add_to_srq(struct direct_rq *rq, const struct ibv_recv_wr *wr)
{
    uint32_t count = 0;

    for (; wr; wr = wr->next) {
        struct direct_srq_place *place = &((struct recv_slot *)pointer_in(wr->wr_id))->srq_place;
        struct mlx5_wqe_srq_next_seg *wqe = srq_wqe(rq, rq->head);

        if (place->is_taken) {
            srq_wqe(rq, rq->tail)->next_wqe_index = htobe16(place->wqe);
            rq->tail = place->wqe;
        }
        place->is_taken = true;
        place->wqe = rq->head;
        put_buffer((struct mlx5_wqe_data_seg *)(wqe + 1), wr);
        rq->wq.wr_ids[rq->head] = wr->wr_id;
        rq->head = be16toh(wqe->next_wqe_index);
        count++;
    }
    return count;
}

void direct_post_recv(struct direct_rq *rq, const struct ibv_recv_wr *wr, int64_t count)
{
    if (rq->is_srq) {
        count = add_to_srq(rq, wr);
    } else if (!rq->is_prebuilt) {
        count = add_to_ring(rq, wr);
        rq->is_prebuilt = count == rq->wq.mask + 1;
    }
    rq->counter = (uint16_t)(rq->counter + count);
    /* The card reads a receive WQE as soon as the record counts it. */
    to_device_barrier();
    *(volatile __be32 *)rq->record = htobe32(rq->counter);
}

struct wr_addresses direct_swap_addresses(const struct wr_addresses *entry)
{
    return (struct wr_addresses){.remote_addr = htobe64(entry->remote_addr),
                                 .rkey = htobe32(entry->rkey),
                                 .lkey = htobe32(entry->lkey),
                                 .addr = htobe64(entry->addr)};
}
