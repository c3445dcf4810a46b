#include "datapath/credits.h"

#include "datapath/post.h"
#include "datapath/slow_path.h"

bool credits_spend(const struct cq_group *group, struct qp_ctx *ctx, int64_t messages)
{
    if (ctx->credits < messages) {
        const uint8_t count = __atomic_load_n(&ctx->credit_area->credit_count, __ATOMIC_ACQUIRE);

        ctx->credits += (uint8_t)(count - ctx->credit_seen) * group->layout->credit_unit;
        ctx->credit_seen = count;
        if (ctx->credits < messages)
            return false;
    }
    ctx->credits -= messages;
    return true;
}

static void tell_sender(struct cq_group *group, struct qp_ctx *ctx)
{
    const struct mr_buf *credit_area = &group->memory->credit_area;

    if (ctx->reposted < group->layout->credit_unit || ctx->credit_writes == MAX_CREDIT_WRITES)
        return;
    ctx->credit_sent = (uint8_t)(ctx->credit_sent + ctx->reposted / group->layout->credit_unit);
    ctx->reposted %= group->layout->credit_unit;

    struct ibv_sge sge = {(uintptr_t)&credit_area->base[ctx->credit_sent], 1, mr_buf_lkey(credit_area)};
    struct ibv_send_wr wr = {
        .wr_id = (uintptr_t)ctx + ID_CREDIT,
        .sg_list = &sge,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {ctx->peer.credit_area + offsetof(struct credit_area, credit_count),
                    ctx->peer.credit_rkey},
    };
    ctx->credit_writes++;
    post(group, ctx, &wr, general_mode(group));
}

void credits_earn(struct cq_group *group, struct qp_ctx *ctx)
{
    ctx->reposted++;
    tell_sender(group, ctx);
}

void credits_written(struct cq_group *group, struct qp_ctx *ctx)
{
    ctx->credit_writes--;
    tell_sender(group, ctx);
}
