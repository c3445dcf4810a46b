/* Creates the completion queues of the data QPs. */
#ifndef VERBS_CQ_H
#define VERBS_CQ_H

#include "verbs/pd.h"
#include "verbs/quirks.h"

static inline struct ibv_cq_init_attr_ex extended_cq_of(uint32_t entries, const struct quirks *quirks)
{
    return (struct ibv_cq_init_attr_ex){
        .cqe = entries,
        .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM,
        .comp_mask = quirks->refuses_cq_flags ? 0 : IBV_CQ_INIT_ATTR_MASK_FLAGS,
        .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
    };
}

/* Give it one entry for every WR of its queues: after an error, unsignalled WRs complete too. */
struct ibv_cq *cq_create(const struct qp_config *config, const struct thread_pd *thread_pd, int64_t entries,
                         struct error *error);

/* True if the message was larger than the receive buffer. rxe reports that with the second status. */
static inline bool receive_overflowed(const struct ibv_wc *wc)
{
    return wc->status == IBV_WC_LOC_LEN_ERR || wc->status == IBV_WC_LOC_QP_OP_ERR;
}

#endif
