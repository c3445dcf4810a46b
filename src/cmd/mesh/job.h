#ifndef CMD_MESH_JOB_H
#define CMD_MESH_JOB_H

#include "util/buffer.h"
#include "util/error.h"

/*
 * The launcher's job, through PMIx. It keeps to put, fence and get, which is all that Slurm serves.
 * Every call ends by its deadline, or soon after a request to stop.
 */
struct job_place {
    uint32_t rank, ranks, local_rank;
    int64_t timeout_ns;
    bool has_joined;
};

/* Before joining, by the launcher's environment. True without one. */
bool job_rank_is_first(void);

/* False, with what to do, if this build has no PMIx or no launcher started the process. */
bool job_is_launched(struct error *error);

bool job_join(struct job_place *job, struct error *error);

/* Once for each key: launchers give stale values for a key that is put again. */
bool job_put(const struct job_place *job, const char *key, const struct buffer *value, struct error *error);

int64_t job_patience(const struct job_place *job);

/* Waits for every rank, of which none is late before it is due. Sharing makes all that was put visible. */
bool job_barrier(const struct job_place *job, bool shares, int64_t due, struct error *error);

/* Replaces the value. */
bool job_get(const struct job_place *job, uint32_t rank, const char *key, struct buffer *value,
             struct error *error);

/* Has the launcher end every rank. */
void job_abort(const struct job_place *job, enum exit_code code);
void job_leave(struct job_place *job);

#endif
