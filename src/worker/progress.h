#ifndef WORKER_PROGRESS_H
#define WORKER_PROGRESS_H

#include "worker/thread.h"

/* All that happens between runs of the hot loops: orders, intervals, and resting when there is nothing to do.
 */

/* Runs each loop for a moment, and not past the limit. False once the worker must stop. */
bool worker_turn(struct worker *worker, uint64_t limit);

/* Serves the peer meanwhile. */
bool worker_await(struct worker *worker, enum order order);

struct snapshot worker_snapshot(const struct worker *worker);
int64_t worker_completed(const struct worker *worker);
int64_t worker_received(const struct worker *worker);
uint64_t worker_completed_at(const struct worker *worker);

/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator takes none. */
#define FOR_EACH_BANK(bank, worker) \
    for (struct bank *bank = (worker)->banks; (bank) < (worker)->banks + (worker)->bank_count; (bank)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
