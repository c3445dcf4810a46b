#ifndef DATAPATH_ROUND_H
#define DATAPATH_ROUND_H

#include "datapath/qp_ctx.h"

/* A round is so many messages on each lane of a bank, from an empty pipeline to an empty one. */

/* More than could ever be sent. */
int64_t round_endless(const struct cq_group *group);

/* The schedule is NULL unless the point is paced. */
void round_start(struct cq_group *group, int64_t messages_each, const struct schedule *schedule);

/* Posts no more than it takes to end each lane on a signalled request. */
void round_stop_posting(struct cq_group *group);

int64_t round_completed(const struct cq_group *group);
int64_t round_in_flight(const struct cq_group *group);

/* One more request on each lane, counted in bank->extras. */
void round_fence(struct cq_group *group);
void round_close_uc(struct cq_group *group);

/* iWARP lets the accepting side send only after it has heard from the other. */
void round_open_iwarp(struct cq_group *group);

/* After a failure that may be a symptom, looks through the send CQ for its cause. */
void round_find_cause(struct cq_group *group);

#endif
