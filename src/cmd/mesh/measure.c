/* Runs every step of every point, and shows the progress. */
#include "cmd/mesh/state.h"

#include "cmd/mesh/barrier.h"
#include "cmd/mesh/print.h"
#include "cmd/mesh/step.h"
#include "util/clock.h"
#include "util/units.h"

#define PROGRESS_PERIOD (60 * SECOND)

struct mesh_schedule schedule_for_point(const struct mesh *mesh, const struct point *point)
{
    const struct mesh_options *options = &mesh->request->options;

    return (struct mesh_schedule){
        .pattern = (enum mesh_pattern)or_default(options->pattern, MESH_PAIRS),
        .ranks = mesh->job.ranks,
        .receiver = (uint32_t)or_default(options->receiver, 0),
        .two_way = is_on(point->bidirectional),
        .members = mesh->members,
    };
}

static void show_progress(struct mesh *mesh)
{
    const int64_t now = now_ns();
    const double done = (double)mesh->runs_started;

    if (!mesh->collector || !mesh->runs_started || now < mesh->last_progress_time + PROGRESS_PERIOD)
        return;
    mesh->last_progress_time = now;
    fprintf(stderr, "%.0f of %.0f runs are done, %s left\n", done, mesh->total_runs,
            show_wait((double)(now - mesh->start_time) / done * (mesh->total_runs - done)).text);
}

static bool run_step(struct mesh *mesh, const struct point *point, const uint32_t *servers, uint32_t count,
                     struct error *error)
{
    struct mesh_step step = {.mesh = mesh, .point = point};
    struct buffer batch = {0};
    bool ok = step_open(&step, servers, count, error);

    for (int64_t repeat = 1; ok && repeat <= mesh->request->test->repeat; repeat++) {
        show_progress(mesh);
        mesh->runs_started++;
        batch.size = 0;
        ok = step_run(&step, repeat, &batch, error);
        if (ok)
            ok = mesh_barrier(mesh, &batch, step.due, error);
    }
    if (mesh->collector)
        collector_end_paths(mesh->collector);
    step_close(&step);
    buffer_free(&batch);
    return ok;
}

static bool run_point(struct mesh *mesh, const struct point *point, struct error *error)
{
    const struct mesh_schedule schedule = schedule_for_point(mesh, point);
    uint32_t servers[MAX_ALL_TO_ALL];
    bool ok = true;

    if (mesh->collector && !collector_begin_point(mesh->collector, &schedule, point, error))
        return false;
    for (uint32_t step = 0; ok && step < schedule_steps(&schedule); step++) {
        const uint32_t count = schedule_servers(&schedule, step, mesh->job.rank, servers);

        ok = run_step(mesh, point, servers, count, error);
    }
    if (mesh->collector && !collector_end_point(mesh->collector, error))
        return false;
    return ok;
}

static void announce(struct mesh *mesh)
{
    const struct test_sweep *test = mesh->request->test;
    struct mesh_schedule schedule = {0};
    double time = 0;

    for (size_t i = 0; i < test_sweep_size(test); i++) {
        const struct point point = test_sweep_point(test, i, 0);

        schedule = schedule_for_point(mesh, &point);
        const double runs = (double)schedule_steps(&schedule) * (double)test->repeat;
        mesh->collector->recorder.planned += (int64_t)schedule_paths(&schedule);
        mesh->total_runs += runs;
        time += runs * (double)point_planned_time(&point);
    }
    print_job(mesh->collector, &schedule, test_sweep_planned_time(test) == UNSET ? UNSET : time);
    mesh->start_time = now_ns();
    mesh->last_progress_time = mesh->start_time;
}

bool mesh_measure(struct mesh *mesh, struct error *error)
{
    const struct test_sweep *test = mesh->request->test;

    if (mesh->collector)
        announce(mesh);
    for (size_t i = 0; i < test_sweep_size(test); i++) {
        const struct point point = test_sweep_point(test, i, 0);

        if (!run_point(mesh, &point, error))
            return false;
    }
    return true;
}
