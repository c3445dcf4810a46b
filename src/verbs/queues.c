#include "verbs/queues.h"

#include "verbs/rlimits.h"
#include "verbs/target_qp.h"

#include <errno.h>
#include <stdlib.h>

bool queues_open(struct queues *queues, const struct qp_config *config, const struct thread_pd *thread_pd,
                 size_t count, struct error *error)
{
    const bool has_target_qps = transport_of(config->point)->has_target_qp;
    const int64_t sends = (int64_t)count * config->layout->send_queue;
    const int64_t receives = (int64_t)count * config->layout->receive_queue;

    *queues = (struct queues){.qps = calloc(count, sizeof(struct ibv_qp *)),
                              .target_qps = calloc(count, sizeof(struct ibv_qp *))};
    if (!queues->qps || !queues->target_qps)
        return out_of_memory(error);
    queues->send_cq = cq_create(config, thread_pd, sends, error);
    if (!queues->send_cq)
        return false;
    queues->recv_cq = cq_create(config, thread_pd, receives, error);
    if (!queues->recv_cq)
        return false;
    if (has_target_qps) {
        if (!target_srq_create(queues, config, thread_pd, receives, error))
            return false;
    } else if (is_on(config->point->srq) && receives) {
        struct ibv_srq_init_attr attr = {
            .srq_context = config->async_event,
            .attr = {.max_wr = (uint32_t)receives, .max_sge = 1},
        };

        queues->srq = ibv_create_srq(thread_pd->pd, &attr);
        if (!queues->srq)
            return resource_failed("a shared receive queue", errno, config->layout->footprint, error);
    }
    while (queues->count < count) {
        struct ibv_qp *qp =
            qp_create(config, thread_pd, queues->send_cq, queues->recv_cq, queues->srq, error);

        if (!qp)
            return false;
        queues->qps[queues->count++] = qp;
        if (!has_target_qps)
            continue;
        queues->target_qps[queues->count - 1] = target_qp_create(queues, config, error);
        if (!queues->target_qps[queues->count - 1])
            return false;
    }
    return true;
}

void queues_close(struct queues *queues)
{
    for (size_t i = 0; i < queues->count; i++) {
        ibv_destroy_qp(queues->qps[i]);
        if (queues->target_qps[i])
            ibv_destroy_qp(queues->target_qps[i]);
    }
    if (queues->srq)
        ibv_destroy_srq(queues->srq);
    if (queues->xrcd)
        ibv_close_xrcd(queues->xrcd);
    if (queues->send_cq)
        ibv_destroy_cq(queues->send_cq);
    if (queues->recv_cq)
        ibv_destroy_cq(queues->recv_cq);
    free(queues->qps);
    free(queues->target_qps);
    *queues = (struct queues){0};
}
