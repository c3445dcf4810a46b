/* The launcher's job: PMIx calls that end by a deadline, or soon after a request to stop. */
#ifndef CMD_MESH_JOB_H
#define CMD_MESH_JOB_H

#include "util/buffer.h"
#include "util/error.h"

/* Only put, fence and get are used, because Slurm offers no more. */
struct job {
    uint32_t rank, ranks, local_rank; /* valid once has_joined is set */
    int64_t timeout_ns;
    bool has_joined;
};

/* For use before joining: it reads the launcher's environment variables. True without a launcher. */
bool job_rank_is_first(void);

/* False, with the remedy, if this build has no PMIx or no launcher started the process. */
bool job_is_launched(struct error *error);

bool job_join(struct job *job, struct error *error);

/* Put each key only once: launchers return stale values for a key that is put again. */
bool job_put(const struct job *job, const char *key, const struct buffer *value, struct error *error);

/* How long this rank waits for the others. */
int64_t job_wait_ns(const struct job *job);

/* Waits for every rank. The timeout starts at the time `due`. With `collect`, all values become visible. */
bool job_barrier(const struct job *job, bool collect, int64_t due, struct error *error);

/* Replaces the contents of `value`. */
bool job_get(const struct job *job, uint32_t rank, const char *key, struct buffer *value,
             struct error *error);

/* Asks the launcher to end every rank. */
void job_abort(const struct job *job, enum exit_code code);
void job_leave(struct job *job);

#endif
