/* Checks every host of a job, and compares them. `check --hosts` and `accept` both stand on it. */
#ifndef CMD_CHECK_FLEET_H
#define CMD_CHECK_FLEET_H

#include "cmd/check/inspect.h"
#include "launch/job.h"

/* A check for each host, in the order of their first members. */
struct fleet {
    struct host_check *checks;
    size_t count;
    bool has_shared_host; /* some host has more than one member */
};

/* A member's answer to ORDER_CHECK_HOST. */
bool fleet_answer(struct job_task *task, const struct check_options *options, const struct net_options *net,
                  struct error *error);

/* The coordinator's part. A host that does not answer has that as its failure. Free the fleet even on
 * failure. */
bool fleet_check(struct fleet *fleet, struct job *job, const struct check_options *options,
                 struct error *error);
void fleet_free(struct fleet *fleet);

/* Stands for the fleet if its job could not begin or go on. */
void check_of_failed_job(struct host_check *check, const struct error *cause);

/* NULL if the fleet has no such host. */
struct host_check *fleet_find(const struct fleet *fleet, const char *name);

/* The check with an empty name, for what belongs to no known host. It is added at the first call. */
struct host_check *fleet_rest(struct fleet *fleet);

#endif
