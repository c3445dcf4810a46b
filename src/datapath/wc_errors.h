/* Explains a failed post, poll or completion. */
#ifndef DATAPATH_WC_ERRORS_H
#define DATAPATH_WC_ERRORS_H

#include "datapath/qp_ctx.h"

/* Each records the cause in the group's error, and makes the running loop return. */
__attribute__((cold)) void post_failed(struct cq_group *group, int status);
__attribute__((cold)) void poll_failed(struct cq_group *group);
__attribute__((cold)) void completion_failed(struct cq_group *group, const struct ibv_wc *wc);
__attribute__((cold)) void receive_failed(struct cq_group *group, const struct ibv_wc *wc);
__attribute__((cold)) void length_failed(struct cq_group *group, int64_t length, int64_t agreed);
__attribute__((cold)) void cq_group_fail(struct cq_group *group, const struct error *cause);

static inline bool cq_group_failed(const struct cq_group *group)
{
    return group->error->status != STATUS_OK;
}

#endif
