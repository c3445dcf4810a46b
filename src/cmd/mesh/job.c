#include "cmd/mesh/job.h"

#include "cmd/mesh/launcher.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* mpirun kills a second after it has asked a rank to stop. */
#define GRACE (250 * MILLISECOND)
#define FAREWELL (5 * SECOND)

/* PMIx's own timeouts are optional, and Slurm ignores them. So each call gets a thread that can be left. */
struct errand {
    struct launcher_call call;
    launcher_function *function;
    bool ok;
    int waker;
    atomic_bool is_left; /* by the thread or by its caller; the second to leave frees it */
};

static bool has_abandoned_a_call;

static void errand_free(struct errand *errand)
{
    close_if_open(errand->waker);
    buffer_free(&errand->call.value);
    free(errand);
}

static void *run_errand(void *context)
{
    struct errand *errand = context;

    errand->ok = errand->function(&errand->call);
    waker_signal(errand->waker);
    if (atomic_exchange(&errand->is_left, true))
        errand_free(errand);
    return NULL;
}

static bool ends_in_time(int waker, int64_t timeout_ns)
{
    const int64_t deadline = now_ns() + timeout_ns;
    struct pollfd fd = {waker, POLLIN, 0};

    while (!stop_requested() && now_ns() < deadline)
        if (sleep_on_one(waker, POLLIN, deadline))
            return true;
    for (const int64_t last = min64(deadline, now_ns() + GRACE); !fd.revents && now_ns() < last;)
        sleep_on(&fd, 1, last);
    return fd.revents;
}

static bool start_errand(struct errand *errand, pthread_t *thread, struct error *error)
{
    if (waker_open(&errand->waker, error) && thread_start(thread, run_errand, errand, error))
        return true;
    errand_free(errand);
    return false;
}

/* The call's value is taken, and replaced by the answer's. */
static bool ask(launcher_function *function, struct launcher_call *call, int64_t timeout_ns, const char *late,
                struct error *error)
{
    struct errand *errand = calloc(1, sizeof *errand);
    pthread_t thread;

    if (!errand) {
        buffer_free(&call->value);
        return out_of_memory(error);
    }
    errand->call = *call;
    errand->function = function;
    call->value = (struct buffer){0};
    if (!start_errand(errand, &thread, error))
        return false;
    if (!ends_in_time(errand->waker, timeout_ns)) {
        has_abandoned_a_call = true;
        pthread_detach(thread);
        if (atomic_exchange(&errand->is_left, true))
            errand_free(errand);
        return stop_requested() ? interrupted(error)
                                : fail(error, "%s within %s", late, show_wait((double)timeout_ns).text);
    }
    pthread_join(thread, NULL);
    const bool ok = errand->ok;
    *call = errand->call;
    errand->call.value = (struct buffer){0};
    errand_free(errand);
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
    return launcher_is_built(error) &&
           (getenv("PMIX_NAMESPACE") ||
            fail(error, "mesh must be started by a launcher with PMIx, a rank for each port: 'mpirun "
                        "--map-by node --bind-to none rdmabench mesh' or 'srun --mpi=pmix rdmabench mesh'"));
}

bool job_join(struct job_place *job, struct error *error)
{
    struct launcher_call call = {0};

    job->has_joined = ask(launcher_join, &call, job->timeout_ns, no_answer, error);
    job->rank = call.rank;
    job->ranks = call.ranks;
    job->local_rank = call.local_rank;
    return job->has_joined;
}

bool job_put(const struct job_place *job, const char *key, const struct buffer *value, struct error *error)
{
    struct launcher_call call = {.key = key};

    buffer_add(&call.value, value->data, value->size);
    const bool ok = value->failed || call.value.failed
                        ? out_of_memory(error)
                        : ask(launcher_put, &call, job->timeout_ns, no_answer, error);
    buffer_free(&call.value);
    return ok;
}

/* The others outwait rank 0, so that it can save what there is and say what happened. */
int64_t job_patience(const struct job_place *job)
{
    return job->rank ? 2 * job->timeout_ns + FAREWELL : job->timeout_ns;
}

bool job_barrier(const struct job_place *job, bool shares, int64_t due, struct error *error)
{
    return ask(launcher_fence, &(struct launcher_call){.shares = shares},
               max64(due - now_ns(), 0) + job_patience(job), "not every rank reached the barrier", error);
}

bool job_get(const struct job_place *job, uint32_t rank, const char *key, struct buffer *value,
             struct error *error)
{
    struct launcher_call call = {.key = key, .rank = rank};
    const bool ok = ask(launcher_get, &call, job->timeout_ns, no_answer, error);

    buffer_free(value);
    *value = call.value;
    return ok;
}

void job_abort(const struct job_place *job, enum exit_code code)
{
    if (job->has_joined)
        ask(launcher_abort, &(struct launcher_call){.code = (int)code}, FAREWELL, no_answer,
            &(struct error){0});
}

/* Finalizing would pull the library from under a call that is still waiting. */
void job_leave(struct job_place *job)
{
    if (job->has_joined && !has_abandoned_a_call)
        ask(launcher_leave, &(struct launcher_call){0}, job->timeout_ns, no_answer, &(struct error){0});
    job->has_joined = false;
}
