#include "cmd/mesh/state.h"

#include "cmd/mesh/account.h"
#include "cmd/mesh/meeting.h"
#include "cmd/mesh/turn.h"
#include "util/clock.h"
#include "util/units.h"

#define PROGRESS_PERIOD (60 * SECOND)

struct schedule mesh_schedule(const struct mesh *mesh, const struct point *point)
{
    const struct mesh_choices *choices = &mesh->request->choices;

    return (struct schedule){(enum mesh_pattern)or_default(choices->pattern, MESH_PAIRS), mesh->job.ranks,
                             (uint32_t)or_default(choices->receiver, 0), is_on(point->bidirectional)};
}

static void show_progress(struct mesh *mesh)
{
    const int64_t now = now_ns();
    const double done = (double)mesh->run;

    if (!mesh->ledger || !mesh->run || now < mesh->told_at + PROGRESS_PERIOD)
        return;
    mesh->told_at = now;
    fprintf(stderr, "%.0f of %.0f runs are done, %s left\n", done, mesh->runs,
            show_wait((double)(now - mesh->began) / done * (mesh->runs - done)).text);
}

static bool run_turn(struct mesh *mesh, const struct point *point, const uint32_t *servers, uint32_t count,
                     struct error *error)
{
    struct mesh_turn turn = {.mesh = mesh, .point = point};
    struct buffer parcel = {0};
    bool ok = turn_open(&turn, servers, count, error);

    for (int64_t repeat = 1; ok && repeat <= mesh->request->test->repeat; repeat++) {
        show_progress(mesh);
        mesh->run++;
        parcel.size = 0;
        ok = turn_run(&turn, repeat, &parcel, error) && mesh_meet(mesh, &parcel, turn.due, error);
    }
    turn_close(&turn);
    buffer_free(&parcel);
    return ok;
}

static bool run_point(struct mesh *mesh, const struct point *point, struct error *error)
{
    const struct schedule schedule = mesh_schedule(mesh, point);
    uint32_t servers[MAX_ALL_TO_ALL];
    bool ok = true;

    if (mesh->ledger && !ledger_begin_point(mesh->ledger, &schedule, point, error))
        return false;
    for (uint32_t turn = 0; ok && turn < schedule_turns(&schedule); turn++)
        ok =
            run_turn(mesh, point, servers, schedule_servers(&schedule, turn, mesh->job.rank, servers), error);
    return (!mesh->ledger || ledger_end_point(mesh->ledger, error)) && ok;
}

static void announce(struct mesh *mesh)
{
    const struct test_sweep *test = mesh->request->test;
    struct schedule schedule = {0};
    double time = 0;

    for (size_t i = 0; i < test_sweep_size(test); i++) {
        const struct point point = test_sweep_point(test, i, 0);

        schedule = mesh_schedule(mesh, &point);
        const double runs = (double)schedule_turns(&schedule) * (double)test->repeat;
        mesh->runs += runs;
        time += runs * (double)point_planned_time(&point);
    }
    account_for_job(mesh->ledger, &schedule, test_sweep_planned_time(test) == UNSET ? UNSET : time);
    mesh->began = mesh->told_at = now_ns();
}

bool mesh_measure(struct mesh *mesh, struct error *error)
{
    const struct test_sweep *test = mesh->request->test;

    if (mesh->ledger)
        announce(mesh);
    for (size_t i = 0; i < test_sweep_size(test); i++) {
        const struct point point = test_sweep_point(test, i, 0);

        if (!run_point(mesh, &point, error))
            return false;
    }
    return true;
}
