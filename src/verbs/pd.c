/* Opens one thread's thread domain, parent domain and completion channel. */
#include "verbs/pd.h"

#include "util/wait.h"
#include "verbs/rlimits.h"

#include <errno.h>

bool thread_pd_open(struct thread_pd *thread_pd, const struct qp_config *config, struct error *error)
{
    struct ibv_context *context = config->pd->context;
    struct ibv_td_init_attr td_attr = {0};

    *thread_pd = (struct thread_pd){.pd = config->pd};
    if (is_on(config->point->events)) {
        thread_pd->channel = ibv_create_comp_channel(context);
        if (!thread_pd->channel)
            return resource_failed("a completion channel", errno, 0, error);
        set_nonblocking(thread_pd->channel->fd);
    }
    if (config->point->verbs == VERBS_CLASSIC)
        return true;
    thread_pd->td = ibv_alloc_td(context, &td_attr);
    if (!thread_pd->td) {
        thread_pd->was_refused_td = errno != EOPNOTSUPP && errno != ENOSYS;
        return true;
    }

    struct ibv_parent_domain_init_attr parent_attr = {.pd = config->pd, .td = thread_pd->td};
    thread_pd->pd = ibv_alloc_parent_domain(context, &parent_attr);
    if (!thread_pd->pd)
        return resource_failed("a thread domain", errno, config->layout->footprint, error);
    return true;
}

void thread_pd_close(struct thread_pd *thread_pd)
{
    if (thread_pd->td && thread_pd->pd)
        ibv_dealloc_pd(thread_pd->pd);
    if (thread_pd->td)
        ibv_dealloc_td(thread_pd->td);
    if (thread_pd->channel)
        ibv_destroy_comp_channel(thread_pd->channel);
    *thread_pd = (struct thread_pd){0};
}
