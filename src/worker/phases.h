/* The phases in which a worker moves data: warm-up, measurement and drain. */
#ifndef WORKER_PHASES_H
#define WORKER_PHASES_H

#include "worker/thread.h"

/* Each leaves the number of messages sent in worker->totals. */
bool worker_warm_up(struct worker *worker);
bool worker_measure(struct worker *worker);

/* Caches go cold in the barrier after the warm-up. This warms them again, and counts nothing. */
bool worker_lead_in(struct worker *worker);

/* Receives the rest of the messages that the peer sent. */
bool worker_drain(struct worker *worker);

#endif
