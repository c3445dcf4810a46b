/* Creates one thread's CQs, SRQ and QPs. */
#include "verbs/queues.h"

#include "config/settings.h"
#include "verbs/rlimits.h"
#include "verbs/target_qp.h"

#include <errno.h>
#include <stdlib.h>

/* Give it one entry for every WR of its queues: after an error, unsignalled WRs complete too. */
static struct ibv_cq *cq_create(const struct qp_config *config, const struct thread_pd *thread_pd,
                                int64_t entries, struct error *error)
{
    struct ibv_context *context = config->pd->context;
    struct ibv_cq_init_attr_ex attr =
        extended_cq_of((uint32_t)max64(entries, 1), config->port->device->quirks);
    struct ibv_cq *cq;

    attr.cq_context = config->async_event;
    attr.channel = thread_pd->channel;
    attr.comp_vector = (uint32_t)VALUE_OR_DEFAULT(config->point, comp_vector);
    if (config->point->verbs == VERBS_CLASSIC)
        cq = ibv_create_cq(context, (int)attr.cqe, attr.cq_context, attr.channel, (int)attr.comp_vector);
    else
        cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &attr));
    if (!cq)
        explain_resource(attr.channel ? "a completion queue for --events" : "a completion queue", errno,
                         config->layout->footprint, error);
    return cq;
}

static bool create_qp(struct queues *queues, size_t index, const struct qp_config *config,
                      const struct thread_pd *thread_pd, struct error *error)
{
    queues->qps[index] = qp_create(config, thread_pd, queues->send_cq, queues->recv_cq, queues->srq, error);
    return queues->qps[index] != NULL;
}

static bool create_target_qp(struct queues *queues, size_t index, const struct qp_config *config,
                             struct error *error)
{
    queues->target_qps[index] = target_qp_create(queues, config, error);
    return queues->target_qps[index] != NULL;
}

/*
 * mlx5 gives the members of a bond to QPs in turn as they enter INIT, and target QPs take a turn too. Were
 * the sending QP always first, half the members would never send. So all threads make their pairs one at a
 * time, and the order within a pair is swapped each time that the turns have gone round the bond.
 */
static bool create_qp_pair(struct queues *queues, size_t index, const struct qp_config *config,
                           const struct thread_pd *thread_pd, struct error *error)
{
    struct device *device = config->port->device;
    const int64_t members = or_default(config->port->capabilities.bond_members, 1);
    bool ok;

    pthread_mutex_lock(&device->qp_pair_lock);
    if (members % 2 == 0 && device->qp_pairs / (members / 2) % 2 == 1)
        ok = create_target_qp(queues, index, config, error) &&
             create_qp(queues, index, config, thread_pd, error);
    else
        ok = create_qp(queues, index, config, thread_pd, error) &&
             create_target_qp(queues, index, config, error);
    device->qp_pairs++;
    pthread_mutex_unlock(&device->qp_pair_lock);
    return ok;
}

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
        const size_t index = queues->count++; /* now, so that queues_close frees half a pair too */
        const bool ok = has_target_qps ? create_qp_pair(queues, index, config, thread_pd, error)
                                       : create_qp(queues, index, config, thread_pd, error);

        if (!ok)
            return false;
    }
    return true;
}

void queues_close(struct queues *queues)
{
    for (size_t i = 0; i < queues->count; i++) {
        if (queues->qps[i])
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
