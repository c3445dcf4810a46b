/* Rank 0's listener, and the TCP connections that have not yet shown that they belong to its job. */
#ifndef LAUNCH_CALLERS_H
#define LAUNCH_CALLERS_H

#include "launch/rendezvous.h"

struct callers;

/* It keeps up to `room` connections, and a further one replaces the oldest. NULL on failure. */
struct callers *callers_open(struct rendezvous *rendezvous, uint32_t room, int64_t deadline,
                             struct error *error);
void callers_close(struct callers *callers);

/* The key that each caller gets with its welcome. */
struct key callers_job_key(const struct callers *callers);

/*
 * Decides on a caller that has proved itself, and whose rank is one of the job's. Returns where its link is
 * to be moved, or NULL to refuse it with that error.
 */
typedef struct link *caller_admitter(void *context, const struct link_hello *hello, int socket,
                                     struct error *error);

/* Call callers_handle() whenever this descriptor is readable. It does not block. */
int callers_fd(const struct callers *callers);
void callers_handle(struct callers *callers, caller_admitter *admit, void *context);

#endif
