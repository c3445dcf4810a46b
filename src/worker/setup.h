/* Builds one thread's buffers, queues and WRs, and frees them. */
#ifndef WORKER_SETUP_H
#define WORKER_SETUP_H

#include "worker/thread.h"

/* On the worker's own thread, so that what the driver allocates is local too. Receives are posted. */
bool worker_build(struct worker *worker);

/* Once the peer's endpoints are known. */
void worker_build_wrs(struct worker *worker);

void worker_destroy(struct worker *worker);

#endif
