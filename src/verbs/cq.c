#include "verbs/cq.h"

#include "config/settings.h"
#include "verbs/rlimits.h"

#include <errno.h>

struct ibv_cq *cq_create(const struct qp_config *config, const struct thread_pd *thread_pd, int64_t entries,
                         struct error *error)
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
