/* How launch/roles.c begins and ends the coordinator's side of a job. Commands need only launch/job.h. */
#ifndef LAUNCH_JOB_SETUP_H
#define LAUNCH_JOB_SETUP_H

#include "launch/job.h"
#include "launch/rendezvous.h"

/* How long a late member is waited for, and how long a member waits for a silent coordinator. */
int64_t job_patience_of(const struct job_request *request);
int64_t job_patience_with_coordinator(const struct job_request *request);

struct job *job_new(const struct job_request *request, uint32_t size, struct error *error);

/* One of these begins the job. If it succeeds, every member has joined or is lost. */
bool job_start_hosts(struct job *job, const struct host_list *hosts, struct error *error);
bool job_admit_ranks(struct job *job, struct rendezvous *rendezvous, struct error *error);

/* What is wrong with the command line of a member, or NULL. */
const struct error *job_usage(const struct job *job);

struct job_remains {
    bool has_hung_member;
    bool has_running_thread; /* of this process's own member: do not free the job, and use _exit */
};

/* Waits for the members to end, so that nothing of the job is left when the coordinator exits. */
struct job_remains job_dismiss(struct job *job, bool is_for_usage);
void job_free(struct job *job);

#endif
