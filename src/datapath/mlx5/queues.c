/* --verbs direct: asks libmlx5 where the rings of each CQ, QP and SRQ lie. */
#include "datapath/mlx5/queues.h"

#include "datapath/mlx5/post.h"
#include "datapath/qp_ctx.h"

#include <stdlib.h>
#include <string.h>

enum { QPN_MASK = 0xffffff };

static bool wq_open(struct direct_wq *wq, uint32_t wqes, struct error *error)
{
    uint32_t count = 1;

    while (count < wqes)
        count *= 2;
    wq->mask = count - 1;
    wq->wr_ids = allocate_lines(count, sizeof *wq->wr_ids);
    if (!wq->wr_ids)
        return out_of_memory(error);
    return true;
}

/* Low bits that tell any two of the QP numbers apart. Firmware gives out numbers that lie close together. */
static uint32_t qpn_mask_for(const struct queues *queues)
{
    uint32_t lowest = QPN_MASK;
    uint32_t highest = 0;
    uint32_t mask = 0;

    for (size_t i = 0; i < queues->count; i++) {
        lowest = (uint32_t)min64(lowest, queues->qps[i]->qp_num);
        highest = (uint32_t)max64(highest, queues->qps[i]->qp_num);
    }
    while (mask < highest - lowest)
        mask = 2 * mask + 1;
    return mask;
}

static bool cq_open(struct direct_cq *cq, struct ibv_cq *verbs_cq, uint32_t qpn_mask, struct error *error)
{
    struct mlx5dv_cq ring = {0};
    struct mlx5dv_obj objects = {.cq = {.in = verbs_cq, .out = &ring}};

    if (!libmlx5_init_obj(&objects, MLX5DV_OBJ_CQ, error))
        return false;
    const uint8_t *first = (const uint8_t *)ring.buf + ring.cqe_size - sizeof(struct mlx5_cqe64);
    *cq = (struct direct_cq){
        .next = first,
        .first = first,
        .end = first + (size_t)ring.cqe_cnt * ring.cqe_size,
        .entry_bytes = ring.cqe_size,
        .entry_shift = (uint8_t)__builtin_ctz(ring.cqe_size),
        .record = ring.dbrec,
        /* calloc leaves untouched the pages that no QP number falls in. */
        .by_qpn = calloc((size_t)qpn_mask + 1, sizeof(struct direct_wq *)),
        .qpn_mask = qpn_mask,
        .cqn = ring.cqn,
        .uar = ring.cq_uar,
    };
    if (!cq->by_qpn)
        return out_of_memory(error);
    return true;
}

static bool srq_open(struct direct_rq *rq, struct ibv_srq *srq, struct error *error)
{
    struct mlx5dv_srq list = {0};
    struct mlx5dv_obj objects = {.srq = {.in = srq, .out = &list}};

    if (!libmlx5_init_obj(&objects, MLX5DV_OBJ_SRQ, error))
        return false;
    *rq = (struct direct_rq){
        .wqes = list.buf,
        .record = list.dbrec,
        .stride = list.stride,
        .is_srq = true,
        .head = (uint16_t)list.head,
        .tail = (uint16_t)list.tail,
    };
    /* The list of a new SRQ is its WQEs in order. */
    return wq_open(&rq->wq, list.tail + 1, error);
}

bool direct_group_open(struct cq_group *group)
{
    const struct queues *queues = &group->queues;
    const uint32_t qpn_mask = qpn_mask_for(queues);

    if (!cq_open(&group->direct_cqs[SEND_CQ], queues->send_cq, qpn_mask, group->error))
        return false;
    /* With an SRQ, every receive CQE is of that one queue, also where it names an XRC receive QP or a DCT. */
    if (!cq_open(&group->direct_cqs[RECV_CQ], queues->recv_cq, queues->srq ? 0 : qpn_mask, group->error))
        return false;
    if (queues->srq)
        return srq_open(&group->shared.direct, queues->srq, group->error);
    return true;
}

/* As libmlx5 reads its variables. */
static bool variable_is_on(const char *name, bool by_default)
{
    const char *value = getenv(name);

    return value ? strcmp(value, "0") != 0 : by_default;
}

/* BlueFlame is used where libmlx5 would use it, so that the two differ only in what they cost. */
static void describe_wqes(struct direct_sq *sq, const struct cq_group *group, uint32_t register_bytes)
{
    struct point own = *group->point;
    const struct point *p = &own;
    const bool inlined = group->layout->inlined;

    own.size = group->layout->send_size;
    if (op_is_command(own.op))
        own.op = OP_SEND;
    const uint32_t bytes = (uint32_t)wqe_bytes(p, inlined);

    if (!variable_is_on("MLX5_SHUT_UP_BF", false))
        sq->inline_blueflame_bytes = register_bytes;
    if (variable_is_on("MLX5_POST_SEND_PREFER_BF", true))
        sq->blueflame_bytes = sq->inline_blueflame_bytes;
    sq->transport_bytes = (uint32_t)wqe_transport_bytes(p);
    sq->batch = (uint32_t)p->batch;
    sq->wqe_blocks = (uint32_t)wqe_blocks(bytes);
    if (p->batch == 1 && blueflame_takes(sq, bytes, inlined))
        sq->blueflame_blocks = sq->wqe_blocks;
    if (inlined)
        sq->last_inline_byte = (uint32_t)(wqe_header_bytes(p) + INLINE_HEADER_BYTES + p->size - 1);
}

static bool rq_open(struct direct_rq *rq, const struct mlx5dv_qp *rings, struct error *error)
{
    /* The debugging aid MLX5_QP_SIGNATURE adds a segment, and makes the card check every WQE. */
    if (rings->rq.stride != sizeof(struct mlx5_wqe_data_seg))
        return unsupported(error,
                           "--verbs direct cannot write receive WQEs of %u bytes; unset MLX5_QP_SIGNATURE",
                           rings->rq.stride);
    *rq = (struct direct_rq){
        .wqes = rings->rq.buf,
        .record = &rings->dbrec[MLX5_RCV_DBR],
        .stride = rings->rq.stride,
    };
    return wq_open(&rq->wq, rings->rq.wqe_cnt, error);
}

static void route_cqes(struct direct_cq *cq, uint32_t qpn, const struct direct_wq *wq)
{
    cq->by_qpn[qpn & cq->qpn_mask] = wq;
}

bool direct_qp_open(struct cq_group *group, struct qp_ctx *ctx, struct direct_register *doorbell)
{
    struct mlx5dv_qp rings = {0};
    struct mlx5dv_obj objects = {.qp = {.in = ctx->qp, .out = &rings}};
    struct direct_sq *sq = &ctx->direct_sq;
    struct direct_rq *rq = group->queues.srq ? &group->shared.direct : &ctx->recv_queue.direct;

    if (!libmlx5_init_obj(&objects, MLX5DV_OBJ_QP, group->error))
        return false;
    if (!doorbell->next_half)
        *doorbell =
            (struct direct_register){.next_half = (uintptr_t)rings.bf.reg, .half_bytes = rings.bf.size};
    *sq = (struct direct_sq){
        .ring = rings.sq.buf,
        .record = &rings.dbrec[MLX5_SND_DBR],
        .doorbell = doorbell,
        .qpn = ctx->qp->qp_num,
    };
    describe_wqes(sq, group, rings.bf.size);
    route_cqes(&group->direct_cqs[SEND_CQ], sq->qpn, &sq->wq);
    route_cqes(&group->direct_cqs[RECV_CQ], sq->qpn, &rq->wq);
    if (!wq_open(&sq->wq, rings.sq.wqe_cnt, group->error))
        return false;
    if (group->queues.srq || ctx->target_qp)
        return true;
    return rq_open(rq, &rings, group->error);
}

bool direct_qp_set_destination(struct cq_group *group, struct qp_ctx *ctx)
{
    struct mlx5dv_ah address = {0};
    struct mlx5dv_obj objects = {.ah = {.in = ctx->ah, .out = &address}};
    struct mlx5_wqe_av *av = &ctx->direct_sq.peer.av;

    if (ctx->transport == TRANSPORT_XRC)
        ctx->direct_sq.peer.xrc_srqn = htobe32(ctx->peer.srqn);
    if (!ctx->ah)
        return true;
    if (!libmlx5_init_obj(&objects, MLX5DV_OBJ_AH, group->error))
        return false;
    *av = *address.av;
    if (ctx->transport == TRANSPORT_DC) {
        av->dqp_dct = htobe32(ctx->peer.target_qpn | MLX5_EXTENDED_UD_AV);
        av->key.dc_key = htobe64(DC_KEY);
    } else {
        av->dqp_dct = htobe32(ctx->peer.qpn | MLX5_EXTENDED_UD_AV);
        av->key.qkey.qkey = htobe32(RDMA_UDP_QKEY);
    }
    return true;
}

void direct_group_close(struct cq_group *group)
{
    FOR_EACH_QP (ctx, group) {
        free(ctx->direct_sq.wq.wr_ids);
        free(ctx->recv_queue.direct.wq.wr_ids);
    }
    free(group->shared.direct.wq.wr_ids);
    free(group->direct_cqs[SEND_CQ].by_qpn);
    free(group->direct_cqs[RECV_CQ].by_qpn);
}
