/* One thread's protection domain and completion channel. */
#ifndef VERBS_PD_H
#define VERBS_PD_H

#include "verbs/qp_config.h"

struct thread_pd {
    struct ibv_pd *pd;   /* a parent domain if the device has thread domains: its QPs then take no locks */
    struct ibv_td *td;   /* NULL if pd is the process's PD */
    bool was_refused_td; /* although the device has thread domains */
    struct ibv_comp_channel *channel; /* NULL without --events */
};

/* Call thread_pd_close even if this fails. */
bool thread_pd_open(struct thread_pd *thread_pd, const struct qp_config *config, struct error *error);
void thread_pd_close(struct thread_pd *thread_pd);

#endif
