/* A worker's work between runs of the hot loops: it looks for phases, intervals and stalled QPs, or idles. */
#ifndef WORKER_PROGRESS_H
#define WORKER_PROGRESS_H

#include "worker/thread.h"

/* False, with the worker's error set, once the silence has lasted too long. */
bool worker_check_stall(struct worker *worker, uint64_t now);

/* Runs each loop for one time slice, and not past the limit. False once the worker must stop. */
bool worker_progress(struct worker *worker, uint64_t limit);

/* Waits until the session thread allows the phase, and serves the peer meanwhile. */
bool worker_await(struct worker *worker, enum phase phase);

struct snapshot worker_snapshot(const struct worker *worker);
int64_t worker_completed(const struct worker *worker);
int64_t worker_sent_to_receives(const struct worker *w); /* between rounds: what the peer must wait for */
int64_t worker_received(const struct worker *worker);
uint64_t worker_completed_at(const struct worker *worker); /* the last completion of this round, or 0 */

/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator takes none. */
#define FOR_EACH_CQ_GROUP(group, worker)                                                                \
    for (struct cq_group *group = (worker)->groups; (group) < (worker)->groups + (worker)->group_count; \
         (group)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
