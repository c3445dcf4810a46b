/* A set of QPs that share a send CQ, a receive CQ and, with --srq, an SRQ. */
#ifndef VERBS_QUEUES_H
#define VERBS_QUEUES_H

#include "verbs/cq.h"
#include "verbs/qp.h"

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
