/* Rounds: a number of messages on each QP of a CQ group, from empty send queues to empty send queues. */
#ifndef DATAPATH_ROUND_H
#define DATAPATH_ROUND_H

#include "datapath/qp_ctx.h"

/* More than could ever be sent. */
int64_t round_endless(const struct cq_group *group);

/* The schedule is NULL unless the point is paced. Then its count is shared among the QPs. */
void round_start(struct cq_group *group, int64_t messages_each, const struct schedule *schedule);

/* The same for counts that differ: open the round, add every QP of the group, and then call group->fill. */
void round_open(struct cq_group *group);
void round_add(struct cq_group *group, struct qp_ctx *ctx, int64_t messages);

/* Posts no more than it takes to end each QP on a signalled WR. */
void round_stop_posting(struct cq_group *group);

int64_t round_completed(const struct cq_group *group);
int64_t round_in_flight(const struct cq_group *group);

/* Of one QP, in the latest round, or in all transfers. */
int64_t round_qp_completed(const struct cq_group *group, const struct qp_ctx *ctx);
bool round_qp_is_waiting(const struct cq_group *group, const struct qp_ctx *ctx);

/* A running total of the QP's own receive queue. */
int64_t qp_received(const struct cq_group *group, const struct qp_ctx *ctx);

/* Each posts one more WR on every QP, and counts it in group->control_wrs. */
void round_fence(struct cq_group *group);
void round_close_uc(struct cq_group *group);

/* iWARP lets the accepting side send only after it has heard from the other. */
void round_open_iwarp(struct cq_group *group);

/* After a failure that may be a symptom, looks through the send CQ for its cause. */
void round_find_cause(struct cq_group *group);

#endif
