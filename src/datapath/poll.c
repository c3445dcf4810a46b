#include "datapath/poll.h"

void direct_poll_failed(struct cq_group *group, enum cq_kind kind)
{
    struct ibv_wc wc = {0};

    direct_poll_cq(&group->direct_cqs[kind], kind, 1, &wc);
    if (kind == SEND_CQ)
        completion_failed(group, &wc);
    else
        receive_failed(group, &wc);
}

void cq_group_arm(struct cq_group *group)
{
    if (group->point->verbs == VERBS_DIRECT) {
        direct_arm_cq(&group->direct_cqs[SEND_CQ]);
        direct_arm_cq(&group->direct_cqs[RECV_CQ]);
    } else {
        ibv_req_notify_cq(group->queues.send_cq, 0);
        ibv_req_notify_cq(group->queues.recv_cq, 0);
    }
}

void cq_group_count_event(struct cq_group *group, const struct ibv_cq *cq)
{
    if (cq == group->queues.send_cq)
        group->direct_cqs[SEND_CQ].events++;
    else if (cq == group->queues.recv_cq)
        group->direct_cqs[RECV_CQ].events++;
}
