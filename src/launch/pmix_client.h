/* The few PMIx calls that a job needs. libpmix is loaded only under a launcher that offers it. */
#ifndef LAUNCH_PMIX_CLIENT_H
#define LAUNCH_PMIX_CLIENT_H

#include "util/buffer.h"
#include "util/error.h"
#include "util/text.h"

struct pmix_place {
    uint32_t rank, ranks, local_rank, local_ranks;
};

/* False, with the cause, if this build or this host lacks the library. */
bool pmix_client_load(struct error *error);

/* Each call ends by its deadline or on a request to stop, whatever the launcher does. */
bool pmix_client_join(struct pmix_place *place, int64_t deadline, struct error *error);

/* Rank 0 publishes one value, and the others wait for it. There is no fence, which a dead rank would hold. */
bool pmix_client_publish(struct bytes value, int64_t deadline, struct error *error);
bool pmix_client_look_up(struct buffer *value, int64_t deadline, struct error *error);

/* Empty if the launcher does not say. */
struct phrase pmix_client_host_of(uint32_t rank);

/* Asks the launcher to end every rank. */
void pmix_client_abort(enum exit_code code);

/* Does nothing unless this process has joined. */
void pmix_client_leave(void);

#endif
