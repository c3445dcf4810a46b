#include "datapath/direct_recv.h"

#include "util/barriers.h"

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
        struct recv_slot *recv = pointer_in(wr->wr_id);
        struct mlx5_wqe_srq_next_seg *wqe = srq_wqe(rq, rq->head);

        if (recv->has_srq_wqe) {
            srq_wqe(rq, rq->tail)->next_wqe_index = htobe16(recv->srq_wqe);
            rq->tail = recv->srq_wqe;
        }
        recv->has_srq_wqe = true;
        recv->srq_wqe = rq->head;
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
    to_device_barrier();
    *(volatile __be32 *)rq->record = htobe32(rq->counter);
}
