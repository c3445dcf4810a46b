/* --verbs direct: the rings of mlx5's queues, which verbs creates and the loops then write and read. */
#ifndef DATAPATH_MLX5_QUEUES_H
#define DATAPATH_MLX5_QUEUES_H

#include "verbs/libmlx5.h"

/* A CQE names its WQE by a 16-bit counter. The WR's id is wr_ids[counter & mask]. */
struct direct_wq {
    uint64_t *wr_ids;
    uint32_t mask;
};

/* The doorbell register of a thread domain. All QPs of a thread write its two halves in turn. */
struct direct_register {
    uintptr_t next_half;
    uintptr_t half_bytes; /* 0 if the register has no BlueFlame */
};

/*
 * A send queue is a ring of 64-byte blocks. A WQE is whole blocks, and may run over the end of the ring.
 * wq.wr_ids holds a WQE's id at its first block, and 0 at its others.
 */
struct direct_sq {
    struct direct_wq wq;
    uint32_t counter; /* blocks posted so far; the card takes the low 16 bits */
    uint8_t *ring;
    __be32 *record;
    struct direct_register *doorbell;

    /* These describe the batches of the QP's ring of WRs, which are all alike. */
    uint32_t batch;
    uint32_t wqe_blocks;
    uint32_t blueflame_blocks; /* wqe_blocks, or 0 if a batch gets a plain doorbell */
    uint32_t last_inline_byte; /* its offset in a WQE, or 0 if the payload is not inline */

    uint32_t qpn;
    uint32_t blueflame_bytes, inline_blueflame_bytes; /* the largest WQE of each kind that BlueFlame takes */

    /* Every WQE of UD, DC and XRC names the peer after its control segment. */
    uint32_t transport_bytes; /* of both segments */
    union {
        struct mlx5_wqe_av av;
        __be32 xrc_srqn;
    } peer;
};

/* A QP's receive queue is a ring of WQEs. An SRQ is a linked list, whose free WQEs run from head to tail. */
struct direct_rq {
    struct direct_wq wq;
    uint8_t *wqes;
    __be32 *record;
    uint32_t stride;
    uint16_t counter; /* WQEs posted so far */
    bool is_srq;
    bool is_prebuilt; /* the receives fill the ring, so each returns to the WQE that already describes it */
    uint16_t head, tail;
};

/* The WQE that a receive has in an SRQ. */
struct direct_srq_place {
    uint16_t wqe;
    bool is_taken;
};

/* `next` lies from `first` up to, not including, `end`. All three point at the last 64 bytes of an entry. */
struct direct_cq {
    const uint8_t *next, *first, *end;
    size_t entry_bytes;
    uint8_t entry_shift;
    uint8_t owner;     /* the owner bit of the CQEs of this pass through the ring */
    uint32_t consumed; /* CQEs so far */
    __be32 *record;

    /* The queue of a CQE is by_qpn[qpn & qpn_mask]. The mask is wide enough to tell the QPs apart. */
    const struct direct_wq **by_qpn;
    uint32_t qpn_mask;

    uint32_t cqn;
    uint32_t events; /* how many have been read */
    uint8_t *uar;
};

struct cq_group;
struct qp_ctx;

/*
 * From here on, the provider must not post to or poll these queues. Open the group first, and then each of
 * its QPs. `doorbell` is the thread's, and zero at first. Call direct_group_close even if one of these fails.
 */
bool direct_group_open(struct cq_group *group);
bool direct_qp_open(struct cq_group *group, struct qp_ctx *ctx, struct direct_register *doorbell);

/* Once the peer is known. */
bool direct_qp_set_destination(struct cq_group *group, struct qp_ctx *ctx);

void direct_group_close(struct cq_group *group);

#endif
