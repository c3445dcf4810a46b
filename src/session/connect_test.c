/* What the two ends of `connect` have in common. */
#include "session/connect_test.h"

#include "verbs/rlimits.h"

#include <errno.h>

bool trial_qp_create(struct trial_queues *queues, struct rdma_cm_id *id, struct error *error)
{
    if (!queues->pd)
        queues->pd = ibv_alloc_pd(id->verbs);
    if (!queues->pd)
        return resource_failed("a protection domain", errno, 0, error);
    if (!queues->cq)
        queues->cq = ibv_create_cq(id->verbs, 1, NULL, NULL, 0);
    if (!queues->cq)
        return resource_failed("a completion queue", errno, 0, error);

    struct ibv_qp_init_attr attr = {
        .send_cq = queues->cq,
        .recv_cq = queues->cq,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };

    if (rdma_create_qp(id, queues->pd, &attr))
        return resource_failed("a QP for a connection", errno, 0, error);
    return true;
}

void trial_id_destroy(struct rdma_cm_id *id)
{
    if (id->qp)
        rdma_destroy_qp(id);
    rdma_destroy_id(id);
}

void trial_queues_close(const struct trial_queues *queues)
{
    if (queues->cq)
        ibv_destroy_cq(queues->cq);
    if (queues->pd)
        ibv_dealloc_pd(queues->pd);
}
