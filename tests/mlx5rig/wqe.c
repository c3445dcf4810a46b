/* Reading what was written for the card: send WQEs, and the doorbell registers. */
#include "rig.h"

enum { UNWRITTEN = 0xee };

/* RC stands for every reliable type. */
enum {
    RC = 1 << IBV_QPT_RC | 1 << IBV_QPT_XRC_SEND | 1 << QPT_DCI,
    UC = 1 << IBV_QPT_UC,
    UD = 1 << IBV_QPT_UD,
    LONG_ADDRESS = MLX5_EXTENDED_UD_AV
};

static const struct {
    uint16_t transports;
    bool remote, atomic;
} shapes[256] = {
    [MLX5_OPCODE_NOP] = {RC | UC | UD},
    [MLX5_OPCODE_SEND] = {RC | UC | UD},
    [MLX5_OPCODE_SEND_IMM] = {RC | UC | UD},
    [MLX5_OPCODE_RDMA_WRITE] = {RC | UC, true},
    [MLX5_OPCODE_RDMA_WRITE_IMM] = {RC | UC, true},
    [MLX5_OPCODE_RDMA_READ] = {RC, true},
    [MLX5_OPCODE_ATOMIC_CS] = {RC, true, true},
    [MLX5_OPCODE_ATOMIC_FA] = {RC, true, true},
};

static uint32_t size_in(const struct mlx5_wqe_ctrl_seg *control)
{
    return (be32toh(control->qpn_ds) & 0x3f) * SEGMENT;
}

/* A WQE may run over the end of the ring. */
void wqe_fetch(const struct qp *qp, uint16_t counter, struct wqe *wqe)
{
    wqe->blocks = 0;
    do {
        const size_t slot = (counter + wqe->blocks) & (qp->sq_blocks - 1);

        memcpy(wqe->bytes + (size_t)wqe->blocks * MLX5_SEND_WQE_BB, qp->sq + slot * MLX5_SEND_WQE_BB,
               MLX5_SEND_WQE_BB);
        wqe->size = size_in(&wqe->control);
    } while (++wqe->blocks * MLX5_SEND_WQE_BB < wqe->size);
    wqe->opcode = (uint8_t)be32toh(wqe->control.opmod_idx_opcode);
    wqe->address = NULL;
    wqe->remote = NULL;
    wqe->operands = NULL;
    wqe->inlined = false;
    wqe->data.count = wqe->data.length = 0;
}

static int malformed(const struct qp *qp, const char *why)
{
    violation("the WQE at %u on QP %#x %s", qp->executed, qp->number, why);
    return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
}

static int decode_data(const struct qp *qp, struct wqe *wqe, uint32_t at)
{
    while (at < wqe->size) {
        const struct mlx5_wqe_data_seg *segment = (const void *)(wqe->bytes + at);
        const uint32_t word = be32toh(segment->byte_count), length = word & ~(uint32_t)MLX5_INLINE_SEG;

        if (word & MLX5_INLINE_SEG) {
            if (wqe_fetches(wqe) || length > wqe->size - at - sizeof word)
                return malformed(qp, "has inline data that does not belong or does not fit");
            span_add(&wqe->data, wqe->bytes + at + sizeof word, length);
            wqe->inlined = true;
            at += (length + (uint32_t)sizeof word + SEGMENT - 1) / SEGMENT * SEGMENT;
            continue;
        }
        if (!length) {
            violation("a data segment on QP %#x has a count of 0, which means 2 GiB", qp->number);
            return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
        }
        if (!span_add_keyed(&wqe->data, qp->pd, be32toh(segment->lkey), be64toh(segment->addr), length,
                            wqe_fetches(wqe) ? IBV_ACCESS_LOCAL_WRITE : 0)) {
            violation("lkey %#x does not cover a buffer on QP %#x", be32toh(segment->lkey), qp->number);
            return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
        }
        at += SEGMENT;
    }
    return 0;
}

static bool length_is_legal(const struct qp *qp, const struct wqe *wqe)
{
    if (wqe->operands)
        return wqe->data.length == sizeof(uint64_t);
    return wqe->data.length <=
           (qp->type == IBV_QPT_UD ? mtu_bytes(port_attributes()->active_mtu) : MAX_MESSAGE);
}

int wqe_decode(const struct qp *qp, struct wqe *wqe)
{
    uint32_t at = sizeof wqe->control;

    if ((uint16_t)(be32toh(wqe->control.opmod_idx_opcode) >> 8) != qp->executed)
        return malformed(qp, "has the wrong index");
    if (be32toh(wqe->control.qpn_ds) >> 8 != qp->number)
        return malformed(qp, "names another QP");
    if (!(shapes[wqe->opcode].transports & 1 << qp->type))
        return malformed(qp, "has an opcode that this transport, or this model, lacks");
    if (wqe->opcode == MLX5_OPCODE_NOP)
        return 0;
    if (qp->type == IBV_QPT_XRC_SEND) {
        wqe->xrc_srq = be32toh(*(const uint32_t *)(wqe->bytes + at));
        at += SEGMENT;
    }
    if (qp->type == IBV_QPT_UD || qp->type == QPT_DCI) {
        wqe->address = (const void *)(wqe->bytes + at);
        at += be32toh(wqe->address->dqp_dct) & LONG_ADDRESS ? (uint32_t)sizeof *wqe->address : SEGMENT;
    }
    if (shapes[wqe->opcode].remote) {
        wqe->remote = (const void *)(wqe->bytes + at);
        at += sizeof *wqe->remote;
    }
    if (shapes[wqe->opcode].atomic) {
        wqe->operands = (const void *)(wqe->bytes + at);
        at += sizeof *wqe->operands;
    }
    if (at > wqe->size)
        return malformed(qp, "is too short for its opcode");
    const int syndrome = decode_data(qp, wqe, at);
    if (syndrome || length_is_legal(qp, wqe))
        return syndrome;
    violation("a message on QP %#x has a length that its kind cannot have", qp->number);
    return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
}

struct ib_uverbs_qp_dest path_in(const struct mlx5_wqe_av *address)
{
    struct ib_uverbs_qp_dest path = {.dlid = be16toh(address->rlid)};

    if (be32toh(address->dqp_dct) & MLX5_EXTENDED_UD_AV) {
        path.is_global = settings.roce || be32toh(address->grh_gid_fl) >> 30 & 1;
        path.sgid_index = (uint8_t)(be32toh(address->grh_gid_fl) >> 20);
        path.hop_limit = address->hop_limit;
        memcpy(path.dgid, address->rgid, sizeof path.dgid);
    }
    return path;
}

void doorbells_clear(uint8_t *page)
{
    memset(page + FIRST_REGISTER, UNWRITTEN, (size_t)HALVES * HALF);
}

/* A plain doorbell is a WQE's first eight bytes. BlueFlame is the whole WQE. */
void doorbell_collect(const struct qp *qp)
{
    const struct uar *uar = object_at(UAR, qp->uar);

    for (size_t i = 0; uar && uar->page && i < HALVES; i++) {
        uint8_t *half = uar->page + FIRST_REGISTER + i * HALF;
        const struct mlx5_wqe_ctrl_seg *control = (const void *)half;

        if (be32toh(control->qpn_ds) >> 8 != qp->number || control->qpn_ds == UNWRITTEN * 0x01010101U)
            continue;
        const bool is_whole = control->fm_ce_se != UNWRITTEN;
        const size_t size = !is_whole ? DOORBELL_BYTES : size_in(control) < HALF ? size_in(control) : HALF;
        self->tally.doorbells++;
        self->tally.blueflames += is_whole;
        dump(is_whole ? "blueflame" : "doorbell", qp->number, half, size);
        memset(half, UNWRITTEN, HALF);
    }
}
