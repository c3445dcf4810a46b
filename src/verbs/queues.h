/* One thread's PD, CQs and SRQ, and the QPs that share them. */
#ifndef VERBS_QUEUES_H
#define VERBS_QUEUES_H

#include "verbs/pd.h"
#include "verbs/qp.h"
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

/* True if the message was larger than the receive buffer. rxe reports that with the second status. */
static inline bool receive_overflowed(const struct ibv_wc *wc)
{
    return wc->status == IBV_WC_LOC_LEN_ERR || wc->status == IBV_WC_LOC_QP_OP_ERR;
}

struct queues {
    struct ibv_cq *send_cq, *recv_cq;
    struct ibv_srq *srq;   /* or NULL */
    struct ibv_xrcd *xrcd; /* XRC only, like the SRQ's number */
    uint32_t srqn;
    struct ibv_qp **qps;
    struct ibv_qp **target_qps; /* NULL for each QP that has none; see verbs/target_qp.h */
    size_t count;               /* of the QPs that exist */
};

/* The QPs are left in INIT, ready for receives. Call queues_close even if this fails. */
bool queues_open(struct queues *queues, const struct qp_config *config, const struct thread_pd *thread_pd,
                 size_t count, struct error *error);
void queues_close(struct queues *queues);

#endif
