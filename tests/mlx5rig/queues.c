/* Creating and destroying completion channels, CQs and SRQs. */
#include "rig.h"

#include <rdma/mlx5-abi.h>

int create_channel(const struct call *call)
{
    const int fd = file_open(CHANNEL);

    ((struct ib_uverbs_create_comp_channel_resp *)call->out)->fd = (uint32_t)fd;
    return fd < 0 ? errno : 0;
}

static struct ib_uverbs_ex_create_cq cq_request(const struct call *call,
                                                const struct mlx5_ib_create_cq **driver)
{
    const struct ib_uverbs_ex_create_cq *extended = call->in;
    const struct ib_uverbs_create_cq *plain = call->in;

    *driver = call->extended ? (const void *)(extended + 1) : (const void *)(plain + 1);
    return call->extended
               ? *extended
               : (struct ib_uverbs_ex_create_cq){
                     plain->user_handle, plain->cqe, plain->comp_vector, plain->comp_channel, 0, 0, 0};
}

int create_cq(const struct call *call)
{
    const struct mlx5_ib_create_cq *driver;
    const struct ib_uverbs_ex_create_cq in = cq_request(call, &driver);
    const struct file *channel = file_of(in.comp_channel, CHANNEL);
    struct ib_uverbs_ex_create_cq_resp *out = call->out;
    struct mlx5_ib_create_cq_resp *driver_out = call->extended ? (void *)(out + 1) : (void *)(&out->base + 1);

    if (driver->cqe_comp_en || in.flags & ~(uint32_t)IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)
        return EOPNOTSUPP;
    if (in.cqe >= MAX_CQ_ENTRIES || in.comp_vector >= COMP_VECTORS || (in.comp_channel >= 0 && !channel) ||
        (driver->cqe_size != 64 && driver->cqe_size != 128))
        return EINVAL;
    struct cq *cq = object_new(CQ, &call->context->head);
    if (!cq)
        return ENOMEM;
    cq->user = in.user_handle;
    cq->ring = driver->buf_addr;
    cq->record = driver->db_addr;
    cq->entries = power_of_two_from(in.cqe + 1);
    cq->entry_bytes = driver->cqe_size;
    cq->channel = channel ? channel->head.handle : 0;
    cq->may_overrun = in.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
    out->base.cq_handle = driver_out->cqn = cq->head.handle;
    out->base.cqe = cq->entries - 1;
    if (call->extended)
        out->response_length = sizeof *out;
    return 0;
}

int destroy_cq(const struct call *call)
{
    struct cq *cq = object_in(call->context, CQ, ((const struct ib_uverbs_destroy_cq *)call->in)->cq_handle);
    struct ib_uverbs_destroy_cq_resp *out = call->out;

    if (!cq)
        return EINVAL;
    if (cq->head.users) {
        violation("a CQ was destroyed while in use");
        return EBUSY;
    }
    if (cq->channel)
        out->comp_events_reported =
            cq->events - events_withdraw(object_at(CHANNEL, cq->channel), sizeof cq->user, cq->user);
    out->async_events_reported = cq->async_events - async_withdraw(&cq->head, cq->user);
    object_free(cq);
    return 0;
}

static int add_srq(const struct call *call, const struct ib_uverbs_create_xsrq *in,
                   const struct mlx5_ib_create_srq *driver)
{
    struct ib_uverbs_create_srq_resp *out = call->out;

    if (driver->flags)
        return EOPNOTSUPP;
    if (!object_in(call->context, PD, in->pd_handle) || in->max_wr >= MAX_RING ||
        in->max_sge >= MAX_RECV_WQE / SEGMENT)
        return EINVAL;
    struct srq *srq = object_new(SRQ, &call->context->head);
    if (!srq)
        return ENOMEM;
    object_use(srq->pd = in->pd_handle, 1);
    object_use(srq->xrcd = in->xrcd_handle, 1);
    object_use(srq->cq = in->cq_handle, 1);
    srq->user = in->user_handle;
    srq->user_index = driver->uidx;
    srq->rq = (struct receive_ring){.ring = driver->buf_addr,
                                    .record = driver->db_addr,
                                    .entries = power_of_two_from(in->max_wr + 1),
                                    .stride = SEGMENT * power_of_two_from(1 + (in->max_sge ?: 1))};
    out->srq_handle = out->srqn = ((struct mlx5_ib_create_srq_resp *)(out + 1))->srqn = srq->head.handle;
    out->max_wr = srq->rq.entries - 1;
    out->max_sge = in->max_sge;
    return 0;
}

int create_srq(const struct call *call)
{
    const struct ib_uverbs_create_srq *in = call->in;
    const struct ib_uverbs_create_xsrq plain = {.user_handle = in->user_handle,
                                                .pd_handle = in->pd_handle,
                                                .max_wr = in->max_wr,
                                                .max_sge = in->max_sge};

    return add_srq(call, &plain, (const void *)(in + 1));
}

int create_xrc_srq(const struct call *call)
{
    const struct ib_uverbs_create_xsrq *in = call->in;

    if (in->srq_type != IBV_SRQT_XRC)
        return EOPNOTSUPP;
    if (!object_in(call->context, XRCD, in->xrcd_handle) || !object_in(call->context, CQ, in->cq_handle))
        return EINVAL;
    return add_srq(call, in, (const void *)(in + 1));
}

int modify_srq(const struct call *call)
{
    const struct ib_uverbs_modify_srq *in = call->in;
    struct srq *srq = object_in(call->context, SRQ, in->srq_handle);

    if (!srq || in->attr_mask != IBV_SRQ_LIMIT || in->srq_limit >= srq->rq.entries)
        return EINVAL;
    srq->limit = in->srq_limit;
    return 0;
}

int query_srq(const struct call *call)
{
    const struct srq *srq =
        object_in(call->context, SRQ, ((const struct ib_uverbs_query_srq *)call->in)->srq_handle);

    if (!srq)
        return EINVAL;
    *(struct ib_uverbs_query_srq_resp *)call->out =
        (struct ib_uverbs_query_srq_resp){srq->rq.entries - 1, srq->rq.stride / SEGMENT - 1, srq->limit, 0};
    return 0;
}

int destroy_srq(const struct call *call)
{
    struct srq *srq =
        object_in(call->context, SRQ, ((const struct ib_uverbs_destroy_srq *)call->in)->srq_handle);

    if (!srq)
        return EINVAL;
    if (srq->head.users) {
        violation("an SRQ was destroyed while in use");
        return EBUSY;
    }
    ((struct ib_uverbs_destroy_srq_resp *)call->out)->events_reported =
        srq->async_events - async_withdraw(&srq->head, srq->user);
    object_use(srq->pd, -1);
    object_use(srq->xrcd, -1);
    object_use(srq->cq, -1);
    object_free(srq);
    return 0;
}
