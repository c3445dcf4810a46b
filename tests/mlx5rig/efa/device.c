/* What the efa driver tells a program about the card, and its PDs, address handles and MRs. */
#include "efa.h"

#include <rdma/efa-abi.h>

enum { CAN_WRITE = 1 << 5 }; /* Linux 6.4 */

int efa_get_context(const struct call *call)
{
    struct ib_uverbs_get_context_resp *out = call->out;

    if (call->context->pipe)
        return EINVAL;
    const int async_fd = events_open(call->context);
    if (async_fd < 0)
        return EMFILE;
    out->async_fd = (uint32_t)async_fd;
    out->num_comp_vectors = 1;
    *(struct efa_ibv_alloc_ucontext_resp *)(out + 1) = (struct efa_ibv_alloc_ucontext_resp){
        .cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE | EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
        .sub_cqs_per_cq = EFA_SUB_CQS,
        .inline_buf_size = EFA_INLINE_BYTES,
        .max_llq_size = EFA_MAX_SENDS * sizeof(struct efa_send),
        .max_tx_batch = 16,
        .min_sq_wr = 32,
    };
    return 0;
}

int efa_query_device(const struct call *call)
{
    struct ib_uverbs_ex_query_device_resp *out = call->out;
    const uint32_t rdma = (settings.efa >= EFA_READS ? EFA_QUERY_DEVICE_CAPS_RDMA_READ : 0) |
                          (settings.efa >= EFA_WRITES ? CAN_WRITE : 0);

    out->base = (struct ib_uverbs_query_device_resp){
        .max_mr_size = UINT64_C(1) << 36,
        .page_size_cap = ~UINT64_C(0xfff),
        .vendor_id = 0x1d0f,
        .vendor_part_id = 0xefa1,
        .max_qp = EFA_MAX_QPS,
        .max_qp_wr = EFA_MAX_SENDS,
        .max_sge = EFA_SEND_SGES,
        .max_sge_rd = rdma ? 1 : 0,
        .max_cq = 2 * EFA_MAX_QPS,
        .max_cqe = EFA_MAX_CQ_ENTRIES,
        .max_mr = 1 << 15,
        .max_pd = 256,
        .max_ah = 2048,
        .max_pkeys = 1,
        .phys_port_cnt = 1,
    };
    if (!call->extended)
        return 0;
    /* The library's structure may be longer than the one in these headers. */
    out->response_length = sizeof *out;
    *(struct efa_ibv_ex_query_device_resp *)((char *)out + call->common_out_size) =
        (struct efa_ibv_ex_query_device_resp){
            .max_sq_wr = EFA_MAX_SENDS,
            .max_rq_wr = EFA_MAX_RECEIVES,
            .max_sq_sge = EFA_SEND_SGES,
            .max_rq_sge = EFA_RECEIVE_SGES,
            .max_rdma_size = rdma ? MAX_MESSAGE : 0,
            .device_caps = rdma | EFA_QUERY_DEVICE_CAPS_RNR_RETRY,
        };
    return 0;
}

int efa_allocate_pd(const struct call *call)
{
    const struct head *pd = object_new(PD, &call->context->head);

    if (!pd)
        return ENOMEM;
    ((struct ib_uverbs_alloc_pd_resp *)call->out)->pd_handle = pd->handle;
    return 0;
}

int efa_create_ah(const struct call *call)
{
    const struct ib_uverbs_create_ah *in = call->in;
    struct ib_uverbs_create_ah_resp *out = call->out;
    struct ibv_gid_entry own;

    if (!object_in(call->context, PD, in->pd_handle) || in->attr.port_num != 1 || !in->attr.is_global ||
        !port_gid(in->attr.grh.sgid_index, &own))
        return EINVAL;
    struct ah *ah = object_new(AH, &call->context->head);
    if (!ah)
        return ENOMEM;
    object_use(ah->pd = in->pd_handle, 1);
    ah->arrives = !memcmp(in->attr.grh.dgid, own.gid.raw, sizeof own.gid) && !settings.efa_is_cut_off;
    out->ah_handle = ah->head.handle;
    ((struct efa_ibv_create_ah_resp *)(out + 1))->efa_address_handle = (uint16_t)ah->head.handle;
    return 0;
}

int efa_register_mr(const struct call *call)
{
    const uint32_t known = IBV_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_OPTIONAL_RANGE |
                           (settings.efa >= EFA_READS ? IBV_ACCESS_REMOTE_READ : 0) |
                           (settings.efa >= EFA_WRITES ? IBV_ACCESS_REMOTE_WRITE : 0);

    return ((const struct ib_uverbs_reg_mr *)call->in)->access_flags & ~known ? EOPNOTSUPP
                                                                              : register_mr(call);
}
