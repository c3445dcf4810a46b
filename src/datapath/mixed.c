#include "datapath/mixed.h"

#include "datapath/verify.h"
#include "datapath/wc_errors.h"
#include "datapath/working_set.h"

static const struct traffic_class *class_of(const struct cq_group *group, const struct send_slot *send)
{
    return &group->layout->mix.classes[send->class_index];
}

static struct payload local_payload(const struct cq_group *group, uint64_t address, int64_t size)
{
    return (struct payload){&group->memory->local, pointer_in(address), (size_t)size};
}

static uint64_t slot_of(const struct cq_group *group, const struct qp_ctx *ctx, uint64_t sequence)
{
    return (sequence + (uint64_t)ctx->first_slot) % (uint64_t)group->layout->slots;
}

void mixed_prepare_target(struct cq_group *group, const struct qp_ctx *ctx)
{
    const struct layout *l = group->layout;

    if (!is_on(group->point->verify) || !l->is_target)
        return;
    for (const struct traffic_class *class = l->mix.classes; class < l->mix.classes + l->mix.count; class ++)
        for (int64_t slot = 0; class->op == OP_READ && slot < l->slots; slot++) {
            uint8_t *at = ctx->target + slot_offset(group, slot) + class->offset;

            payload_fill(group, ctx, (struct payload){&group->memory->target, at, (size_t) class->size},
                         (uint64_t)slot);
        }
}

/* Soft-iWARP completes a send before an earlier read, so a free place in the queue does not imply a free
 * buffer. */
bool mixed_buffer_is_busy(const struct cq_group *group, const struct qp_ctx *ctx)
{
    const struct layout *l = group->layout;
    const int64_t last_user = (ctx->next - ctx->ring + l->ring - min64(l->slots, l->ring)) % l->ring;

    return ctx->ring[last_user].is_busy;
}

void mixed_prepare(struct cq_group *group, struct qp_ctx *ctx, struct send_slot *send, uint64_t sequence)
{
    const struct traffic_class *class = class_of(group, send);
    const uint64_t slot = slot_of(group, ctx, sequence);

    send->sequence = sequence;
    if (group->layout->addr_per_post)
        wr_set_addresses(group, ctx, send, (int64_t)slot);
    if (!is_on(group->point->verify))
        return;

    const struct payload payload = local_payload(group, send->sge.addr, class->size);

    send->is_busy = true;

    /* The buffer of a read or atomic is made wrong first, so that an earlier result in it cannot pass. */
    payload_fill(group, ctx, payload, op_is_rd_atomic(class->op) ? ~slot : sequence);
    if (!op_is_atomic(class->op))
        return;
    /* A fetch-and-add has no use for `swap`, so for both kinds that holds the expected result plus one. */
    const uint64_t before = ctx->atomics[class->op == OP_CMP_SWAP]++;
    send->wr.wr.atomic.swap = before + 1;
    if (class->op == OP_CMP_SWAP)
        send->wr.wr.atomic.compare_add = before;
}

void mixed_check_fetched(struct cq_group *group, const struct qp_ctx *ctx, const struct send_slot *send)
{
    const struct traffic_class *class = class_of(group, send);
    const uint64_t read_back = send->sge.addr + (uint64_t)group->layout->working_set;

    ctx->ring[send - ctx->ring].is_busy = false;
    if (!is_on(group->point->verify) || op_is_send(class->op))
        return;
    if (op_is_atomic(class->op))
        payload_check_atomic(group, ctx, pointer_in(send->sge.addr), send->wr.wr.atomic.swap - 1);
    else if (class->op == OP_READ)
        payload_check(group, ctx, local_payload(group, send->sge.addr, class->size),
                      slot_of(group, ctx, send->sequence));
    else
        payload_check(group, ctx, local_payload(group, read_back, class->size), send->sequence);
}

void mixed_accept(struct cq_group *group, struct qp_ctx *ctx, const struct recv_slot *recv,
                  const struct ibv_wc *wc)
{
    const struct traffic_class *class;
    uint64_t sequence;

    /* Every class comes at least once in a period. */
    do {
        sequence = ctx->expected++;
        class = &group->layout->mix.classes[group->memory->class_order[sequence % MIX_PERIOD]];
    } while (!op_takes_receive(class->op));
    if (wc->byte_len != class->size)
        length_failed(group, wc->byte_len, class->size);
    else if (is_on(group->point->verify) && op_is_send(class->op))
        payload_check(group, ctx, local_payload(group, recv->sge.addr, class->size), sequence);
}
