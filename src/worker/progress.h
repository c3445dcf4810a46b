#ifndef WORKER_PROGRESS_H
#define WORKER_PROGRESS_H

#include "worker/thread.h"

/* All that happens between runs of the hot loops: orders, intervals, and resting when there is nothing to do.
 */

/* Runs each loop for a moment, and not past the limit. False once the worker must stop. */
bool worker_progress(struct worker *worker, uint64_t limit);

/* Serves the peer meanwhile. */
bool worker_await(struct worker *worker, enum phase phase);

struct snapshot worker_snapshot(const struct worker *worker);
int64_t worker_completed(const struct worker *worker);
int64_t worker_received(const struct worker *worker);
uint64_t worker_completed_at(const struct worker *worker);

/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator takes none. */
#define FOR_EACH_CQ_GROUP(group, worker)                                                                \
    for (struct cq_group *group = (worker)->groups; (group) < (worker)->groups + (worker)->group_count; \
         (group)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
