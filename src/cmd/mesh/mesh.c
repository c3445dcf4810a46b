#include "cmd/mesh/state.h"

#include "util/clock.h"
#include "util/topology.h"
#include "util/wait.h"

#include <stdlib.h>

#define MIN_BARRIER_TIMEOUT (90 * SECOND)
#define ERROR_DELAY (5 * SECOND)

const char *const mesh_test_names[] = {"bw", "lat", NULL};

static bool check_request(const struct mesh_request *request, struct error *error)
{
    const struct mesh_options *options = &request->options;
    const struct axis *durations = sweep_axis(&request->test->sweep, SETTING_OF(duration));

    if (durations->count && *durations->values == FOREVER)
        return fail(error, "mesh has no endless run, because rows are written only when a run ends; give a "
                           "--duration");
    if (options->receiver != UNSET && options->pattern != MESH_INCAST)
        return fail(error, "--receiver needs --pattern incast");
    if (request->net.gid_index != UNSET && !request->net.tcp)
        return fail(error, "--gid-index needs --tcp, because rdma_cm takes the GID from the address");
    if (!mesh_measures_latency(request) && options->tolerance >= 100)
        return fail(error, "--tolerance must be below 100 for bandwidth, or no path could be slow");
    return rank_port_check_lists(&request->net, error);
}

/* A launcher kills the job when a rank fails. So the other ranks succeed, and rank 0 sets the exit status. */
static enum exit_code finish(struct mesh *mesh)
{
    if (mesh->collector)
        return collector_close(mesh->collector);
    return mesh->job.rank ? EXIT_DONE : EXIT_USAGE;
}

static void save_and_print_cause(struct mesh *mesh, const struct error *cause)
{
    const bool was_interrupted = cause->status == STATUS_INTERRUPTED;
    const bool has_saved = mesh->collector && (mesh->request->files.csv || mesh->request->files.json) &&
                           recorder_can_write(&mesh->collector->recorder);

    if (mesh->collector)
        collector_close(mesh->collector);
    if (mesh->runs_started)
        print_error("the job ended in run %.0f of %.0f%s: %s", (double)mesh->runs_started, mesh->total_runs,
                    has_saved ? ", with the finished rows saved" : "",
                    was_interrupted ? "it was interrupted" : cause->text);
    else if (!was_interrupted)
        print_error("%s", cause->text);
}

/* Another rank prints only if rank 0 has not ended the job by then, and rank 1 prints before the rest. */
static void print_cause_later(const struct mesh *mesh, const struct error *cause)
{
    const int64_t delay = mesh->job.rank == 1 ? ERROR_DELAY : 2 * ERROR_DELAY;

    sleep_on_one(-1, 0, now_ns() + delay);
    if (stop_requested())
        return;
    if (mesh->job.has_joined)
        print_error("rank %u: %s", mesh->job.rank, cause->text);
    else
        print_error("a rank: %s", cause->text);
}

static enum exit_code abort_job(struct mesh *mesh, const struct error *cause)
{
    const bool is_first = mesh->job.has_joined ? !mesh->job.rank : job_rank_is_first();
    const enum exit_code code = cause->status == STATUS_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_FAILED;

    if (is_first)
        save_and_print_cause(mesh, cause);
    else
        print_cause_later(mesh, cause);
    if (is_first || !stop_requested())
        job_abort(&mesh->job, code);
    return code;
}

static enum exit_code run_rank(struct mesh *mesh, const struct error *usage)
{
    struct error error;
    bool accepted = false;

    if (!job_is_launched(&error)) {
        if (!job_rank_is_first())
            return EXIT_DONE;
        print_error("%s", usage ? usage->text : error.text);
        return EXIT_USAGE;
    }
    stop_signals_init();
    topology_load(&mesh->port.fault);

    bool ok = mesh_set_up(mesh, usage, &accepted, &error);
    if (ok && accepted)
        ok = mesh_measure(mesh, &error);
    const enum exit_code code = ok ? finish(mesh) : abort_job(mesh, &error);

    gather_close(&mesh->gather);
    embedded_stop(&mesh->port.server);
    ranks_close(&mesh->ranks);
    free(mesh->members);
    job_leave(&mesh->job);
    return code;
}

enum exit_code mesh_refuse(const struct error *usage)
{
    struct mesh mesh = {.job.timeout_ns = MIN_BARRIER_TIMEOUT};

    return run_rank(&mesh, usage);
}

enum exit_code mesh_run(const struct mesh_request *request)
{
    const int64_t default_timeout = max64(MIN_BARRIER_TIMEOUT, 10 * request->net.timeout);
    struct mesh mesh = {.request = request,
                        .job.timeout_ns = or_default(request->options.barrier_timeout, default_timeout)};
    struct error usage;

    if (!check_request(request, &usage))
        return mesh_refuse(&usage);
    return run_rank(&mesh, NULL);
}
