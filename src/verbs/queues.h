#ifndef VERBS_QUEUES_H
#define VERBS_QUEUES_H

#include "config/layout.h"
#include "verbs/path.h"

/* One thread's view of a protection domain. */
struct thread_pd {
    struct ibv_pd *pd; /* a parent domain where the device has thread domains: its QPs then take no locks */
    struct ibv_td *td;
    struct ibv_comp_channel *channel;
};

/* QPs that share a pair of CQs, and an SRQ if there is one. */
struct queues {
    struct ibv_cq *send_cq, *recv_cq;
    struct ibv_srq *srq;
    struct ibv_qp **qps;
    size_t count;
};

struct qp_config {
    const struct port *port;
    const struct ib_path *ib_path;
    const struct point *point;
    const struct layout *layout;
    struct ibv_pd *pd;
    struct async_event_slot *async_event;
};

static inline struct ibv_cq_init_attr_ex extended_cq_of(uint32_t entries)
{
    return (struct ibv_cq_init_attr_ex){
        .cqe = entries,
        .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM,
        .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
        .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
    };
}

bool thread_pd_open(struct thread_pd *thread_pd, const struct qp_config *spec, struct error *error);
void thread_pd_close(struct thread_pd *thread_pd);

/* The QPs are left in INIT, ready for receives. Close the queues even on failure. */
bool queues_open(struct queues *queues, const struct qp_config *spec, const struct thread_pd *thread_pd,
                 size_t count, struct error *error);
void queues_close(struct queues *queues);

/* Of a receive. The second status is rxe's way to say it. */
static inline bool receive_overflowed(const struct ibv_wc *wc)
{
    return wc->status == IBV_WC_LOC_LEN_ERR || wc->status == IBV_WC_LOC_QP_OP_ERR;
}

/* What the peer may do to this end's working set. */
unsigned target_access(const struct point *point, const struct layout *layout);

#endif
