#include "cmd/mesh/job.h"

#include "cmd/mesh/launcher.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* mpirun kills a second after it has asked a rank to stop. */
#define STOP_GRACE (250 * MILLISECOND)
#define ABORT_TIMEOUT (5 * SECOND)

/* Slurm ignores PMIx's timeouts. So each call runs in a thread, which the caller can abandon. */
struct timed_call {
    struct launcher_call call;
    launcher_function *function;
    bool ok;
    int waker;
    atomic_bool one_has_left; /* the thread or the caller; the second to leave frees the struct */
};

static bool has_abandoned_a_call;

static void timed_call_free(struct timed_call *timed)
{
    close_if_open(timed->waker);
    buffer_free(&timed->call.value);
    free(timed);
}

static void *timed_call_run(void *context)
{
    struct timed_call *timed = context;

    timed->ok = timed->function(&timed->call);
    waker_signal(timed->waker);
    if (atomic_exchange(&timed->one_has_left, true))
        timed_call_free(timed);
    return NULL;
}

static bool ends_in_time(int waker, int64_t timeout_ns)
{
    const int64_t deadline = now_ns() + timeout_ns;
    struct pollfd fd = {.fd = waker, .events = POLLIN};

    while (!stop_requested() && now_ns() < deadline)
        if (sleep_on_one(waker, POLLIN, deadline))
            return true;

    const int64_t last = min64(deadline, now_ns() + STOP_GRACE);
    while (!fd.revents && now_ns() < last)
        sleep_on(&fd, 1, last);
    return fd.revents;
}

static bool timed_call_start(struct timed_call *timed, pthread_t *thread, struct error *error)
{
    bool ok = waker_open(&timed->waker, error);

    if (ok)
        ok = thread_start(thread, timed_call_run, timed, error);
    if (!ok)
        timed_call_free(timed);
    return ok;
}

/* Takes over the call's value, and replaces it with the value of the answer. */
static bool call_with_timeout(launcher_function *function, struct launcher_call *call, int64_t timeout_ns,
                              const char *timeout_text, struct error *error)
{
    struct timed_call *timed = calloc(1, sizeof *timed);
    pthread_t thread;

    if (!timed) {
        buffer_free(&call->value);
        return out_of_memory(error);
    }
    timed->call = *call;
    timed->function = function;
    call->value = (struct buffer){0};
    if (!timed_call_start(timed, &thread, error))
        return false;
    if (!ends_in_time(timed->waker, timeout_ns)) {
        has_abandoned_a_call = true;
        pthread_detach(thread);
        if (atomic_exchange(&timed->one_has_left, true))
            timed_call_free(timed);
        if (stop_requested())
            return interrupted(error);
        return fail(error, "%s within %s", timeout_text, show_wait((double)timeout_ns).text);
    }
    pthread_join(thread, NULL);
    const bool ok = timed->ok;
    *call = timed->call;
    timed->call.value = (struct buffer){0};
    timed_call_free(timed);
    if (!ok)
        *error = call->error;
    return ok;
}

static const char no_answer[] = "the launcher did not answer";

bool job_rank_is_first(void)
{
    static const char *const names[] = {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *rank = getenv(names[i]);

        if (rank)
            return !strcmp(rank, "0");
    }
    return true;
}

bool job_is_launched(struct error *error)
{
    if (!launcher_is_built(error))
        return false;
    if (!getenv("PMIX_NAMESPACE"))
        return fail(error,
                    "mesh must be started by a launcher with PMIx, a rank for each port: 'mpirun "
                    "--map-by node --bind-to none rdmabench mesh' or 'srun --mpi=pmix rdmabench mesh'");
    return true;
}

bool job_join(struct job *job, struct error *error)
{
    struct launcher_call call = {0};

    job->has_joined = call_with_timeout(launcher_join, &call, job->timeout_ns, no_answer, error);
    job->rank = call.rank;
    job->ranks = call.ranks;
    job->local_rank = call.local_rank;
    return job->has_joined;
}

bool job_put(const struct job *job, const char *key, const struct buffer *value, struct error *error)
{
    struct launcher_call call = {.key = key};

    buffer_add(&call.value, value->data, value->size);
    bool ok;
    if (value->failed || call.value.failed)
        ok = out_of_memory(error);
    else
        ok = call_with_timeout(launcher_put, &call, job->timeout_ns, no_answer, error);
    buffer_free(&call.value);
    return ok;
}

/* The other ranks wait longer than rank 0, so that it can save the rows and print the cause. */
int64_t job_wait_ns(const struct job *job)
{
    return job->rank ? 2 * job->timeout_ns + ABORT_TIMEOUT : job->timeout_ns;
}

bool job_barrier(const struct job *job, bool collect, int64_t due, struct error *error)
{
    return call_with_timeout(launcher_fence, &(struct launcher_call){.collect = collect},
                             max64(due - now_ns(), 0) + job_wait_ns(job),
                             "not every rank reached the barrier", error);
}

bool job_get(const struct job *job, uint32_t rank, const char *key, struct buffer *value, struct error *error)
{
    struct launcher_call call = {.key = key, .rank = rank};
    const bool ok = call_with_timeout(launcher_get, &call, job->timeout_ns, no_answer, error);

    buffer_free(value);
    *value = call.value;
    return ok;
}

void job_abort(const struct job *job, enum exit_code code)
{
    if (job->has_joined)
        call_with_timeout(launcher_abort, &(struct launcher_call){.code = (int)code}, ABORT_TIMEOUT,
                          no_answer, &(struct error){0});
}

/* PMIx_Finalize would free what an abandoned call still uses. */
void job_leave(struct job *job)
{
    if (job->has_joined && !has_abandoned_a_call)
        call_with_timeout(launcher_leave, &(struct launcher_call){0}, job->timeout_ns, no_answer,
                          &(struct error){0});
    job->has_joined = false;
}
