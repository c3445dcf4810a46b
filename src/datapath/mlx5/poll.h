/* --verbs direct: reads CQEs from mlx5's ring, and arms the CQ. */
#ifndef DATAPATH_MLX5_POLL_H
#define DATAPATH_MLX5_POLL_H

#include "datapath/qp_ctx.h"
#include "util/barriers.h"

/* Like ibv_poll_cq. It fills in the fields that the general loops read. */
int direct_poll_cq(struct direct_cq *cq, enum cq_kind kind, int most, struct ibv_wc *wc);

/* Takes the failed CQE that is next in the CQ, and sets the group's error. */
__attribute__((cold)) void direct_poll_failed(struct cq_group *group, enum cq_kind kind);

/* Like ibv_req_notify_cq. Count each event that is read in cq->events. */
void direct_arm_cq(struct direct_cq *cq);

ALWAYS_INLINE const struct mlx5_cqe64 *cqe_at(const void *entry)
{
    return entry;
}

ALWAYS_INLINE uint8_t op_own_at(const uint8_t *entry)
{
    return *(const volatile uint8_t *)&cqe_at(entry)->op_own;
}

/* True if the card has written the entry in this pass, and it is a send or a receive that succeeded. */
ALWAYS_INLINE bool is_success(uint8_t op_own, uint8_t owner)
{
    enum { OTHER_OPCODES = 0xc0 }; /* those of success are 0 to 3, in the high four bits */

    return !((op_own ^ owner) & (OTHER_OPCODES | MLX5_CQE_OWNER_MASK));
}

/* True if the card has written the entry in this pass. */
ALWAYS_INLINE bool is_written(uint8_t op_own, uint8_t owner)
{
    return (op_own & MLX5_CQE_OWNER_MASK) == owner && op_own >> 4 != MLX5_CQE_INVALID;
}

enum direct_entry { DIRECT_SUCCESS, DIRECT_EMPTY, DIRECT_FAILURE };

/* What lies at cq->next. */
ALWAYS_INLINE enum direct_entry direct_peek(const struct direct_cq *cq)
{
    const uint8_t op_own = op_own_at(cq->next);

    if (is_success(op_own, cq->owner))
        return DIRECT_SUCCESS;
    return LIKELY(!is_written(op_own, cq->owner)) ? DIRECT_EMPTY : DIRECT_FAILURE;
}

/*
 * Moves past the CQEs up to `end`, and returns their number. They may be read afterwards: the CQ has an entry
 * for every WR, so the card cannot come round to a CQE before its WR has been posted again.
 */
ALWAYS_INLINE int direct_consume(struct direct_cq *cq, const uint8_t *end)
{
    enum { CONSUMER_MASK = 0xffffff };
    const uint32_t count = (uint32_t)(end - cq->next) >> cq->entry_shift;

    cq->next = end;
    if (UNLIKELY(end == cq->end)) {
        cq->next = cq->first;
        cq->owner ^= 1;
    }
    cq->consumed += count;
    *(volatile __be32 *)cq->record = htobe32(cq->consumed & CONSUMER_MASK);
    /* The rest of a CQE, and its payload, may be read only after the owner bit that announced them. */
    from_device_barrier();
    return (int)count;
}

/* The end of the run of successes that starts with the one at cq->next. A run stops at the end of the ring.
 */
ALWAYS_INLINE const uint8_t *direct_end_of_run(const struct direct_cq *cq, int most)
{
    const uint8_t *entry = cq->next + cq->entry_bytes;

    if (most == 1)
        return entry;
    const uint8_t *limit = cq->next + min64(cq->end - cq->next, (int64_t)most << cq->entry_shift);
    while (entry != limit && is_success(op_own_at(entry), cq->owner))
        entry += cq->entry_bytes;
    return entry;
}

/* The length of the message that a receive took. */
ALWAYS_INLINE uint32_t direct_byte_len(const void *entry)
{
    return be32toh(cqe_at(entry)->byte_cnt);
}

/*
 * The card may deliver a small send inside the CQE instead of to its buffer; otherwise this is NULL. It does
 * that with the answer to a read only on a QP that is created to signal every WR, which ours are not.
 */
ALWAYS_INLINE const void *direct_scattered_payload(const void *entry)
{
    const struct mlx5_cqe64 *cqe = cqe_at(entry);

    if (cqe->op_own & MLX5_INLINE_SCATTER_32)
        return cqe;
    return cqe->op_own & MLX5_INLINE_SCATTER_64 ? cqe - 1 : NULL;
}

ALWAYS_INLINE uint64_t direct_wr_id(const struct direct_cq *cq, const void *entry)
{
    const struct mlx5_cqe64 *cqe = cqe_at(entry);
    const struct direct_wq *wq = cq->by_qpn[be32toh(cqe->sop_drop_qpn) & cq->qpn_mask];

    return wq->wr_ids[be16toh(cqe->wqe_counter) & wq->mask];
}

#endif
