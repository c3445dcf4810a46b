/* Builds the ring of send WRs of a QP, and points each WR at its place in the working set. */
#ifndef DATAPATH_WR_H
#define DATAPATH_WR_H

#include "datapath/qp_ctx.h"

/*
 * Where each message lies. A QP goes round the slots of its working set in order. With --access random, each
 * slot stands for a buffer that is chosen from a seed, so both ends agree on it. Slot 0 is always buffer 0.
 */

/* How many a thread has. */
size_t working_set_count(const struct point *point, const struct layout *layout);

/* Once the buffers exist: chooses the order, and registers the MRs of --mrs. Close them even after a failure.
 */
bool working_sets_open(struct memory *memory, const struct point *point, const struct layout *layout,
                       struct error *error);
void working_sets_close(struct memory *memory, const struct point *point, const struct layout *layout);

static inline int64_t slot_offset(const struct cq_group *group, int64_t slot)
{
    const uint64_t *places = group->memory->places;

    return (places ? (int64_t)places[slot] : slot) * group->layout->stride;
}

/* --mrs: which of the thread's holds this offset of the QP's working set. */
static inline size_t mr_at(const struct cq_group *group, const struct qp_ctx *ctx, int64_t offset)
{
    const struct layout *l = group->layout;

    return ctx->working_set * (size_t)l->mrs + (size_t)(offset / l->stride * l->mrs / l->places);
}

/* Points a WR whose opcode, length and class are set at the slot, here and at the peer. */
void wr_set_addresses(const struct cq_group *group, const struct qp_ctx *ctx, struct send_slot *send,
                      int64_t slot);

/* Once the peer's addresses are known, and the ring is built. */
void address_table_build(const struct cq_group *group, struct qp_ctx *ctx);

/* Gives the WR the addresses of an entry, in whichever byte order the table has. */
void wr_take_addresses(const struct cq_group *group, struct send_slot *send,
                       const struct wr_addresses *entry);

ALWAYS_INLINE const struct wr_addresses *next_addresses(struct qp_ctx *ctx)
{
    const struct wr_addresses *entry = ctx->next_addresses;

    ctx->next_addresses = entry + 1;
    if (UNLIKELY(entry + 1 == ctx->addresses_end))
        ctx->next_addresses = ctx->addresses;
    return entry;
}

/* Of a plain operation: not a mix or a storage command. */
enum ibv_wr_opcode wr_opcode(int64_t op);

/* Fills the ring with every WR that the QP will ever post. */
void wr_ring_build(const struct cq_group *group, struct qp_ctx *ctx);

/* With --sges, makes this WR of the QP list its own pieces, which wr_set_addresses then fills in. */
void wr_give_pieces(const struct cq_group *group, const struct qp_ctx *ctx, struct send_slot *send,
                    int64_t index);

#endif
