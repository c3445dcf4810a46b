/* The coordinator of a mesh: hands out each step's paths and point, and takes their rows. */
#include "cmd/mesh/mesh.h"

#include "cmd/mesh/collector.h"
#include "cmd/mesh/dead_ports.h"
#include "cmd/mesh/orders.h"
#include "cmd/mesh/print.h"
#include "cmd/mesh/start_up.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

#define PROGRESS_PERIOD (60 * SECOND)

/* A path of the step at hand. */
struct step_path {
    struct rank_pair pair;
    bool is_ordered;  /* both its ranks were in order when the step began */
    bool is_answered; /* in the repeat at hand */
};

struct mesh {
    struct job *job;
    const struct mesh_request *request;
    struct rank_table ranks;
    struct dead_ports dead;
    uint32_t *rail_sizes; /* by rank, in the schedule at hand */
    struct collector *collector;
    bool has_broken_off;

    /* Of the step at hand. A member's paths go from its first up to the next member's first. */
    struct step_path *paths;
    size_t *first_paths;
    int64_t repeat;
    int64_t earlier_repeats; /* the rows of a retest count on from these, and so are beyond the plan */

    /* A run is one repeat of one step of one point. */
    double runs_started, total_runs;
    int64_t start_time, last_progress_time;
};

/* The job has already told the user. */
static void note_lost_members(struct mesh *mesh)
{
    for (struct rank_info *info = mesh->ranks.info; info < mesh->ranks.info + mesh->ranks.count; info++)
        if (info->fault.status == STATUS_OK && job_member(mesh->job, info->member)->loss.status != STATUS_OK)
            info->fault = job_member(mesh->job, info->member)->loss;
}

static bool open_schedule(const struct mesh *mesh, const struct mesh_plan *plan, const struct point *point,
                          struct mesh_schedule *schedule, struct error *error)
{
    const struct mesh_options *options = &mesh->request->options;

    *schedule = (struct mesh_schedule){.pattern = plan->pattern,
                                       .receiver = (uint32_t)or_default(options->receiver, 0),
                                       .rounds = plan->rounds ? plan->rounds : options->rounds,
                                       .is_collective = plan->is_collective,
                                       .two_way = is_on(point->bidirectional)};
    return schedule_open(schedule, &mesh->ranks, error);
}

struct totals {
    size_t paths;
    double runs, time;
};

/* A schedule differs from point to point only by --bidirectional. */
static bool add_up(const struct mesh *mesh, const struct mesh_plan *plan, struct totals *totals,
                   struct error *error)
{
    struct mesh_schedule schedule;
    const bool ok = open_schedule(mesh, plan, &(struct point){0}, &schedule, error);

    for (size_t i = 0; ok && i < test_sweep_size(plan->test); i++) {
        const struct point point = test_sweep_point(plan->test, i, 0);

        schedule.two_way = is_on(point.bidirectional);
        const double runs = (double)schedule_steps(&schedule) * (double)plan->test->repeat;
        totals->paths += schedule_paths(&schedule);
        totals->runs += runs;
        totals->time += runs * (double)point_planned_time(&point);
    }
    schedule_close(&schedule);
    return ok;
}

struct mesh_plan mesh_plan_of(const struct mesh_request *request)
{
    const struct mesh_options *options = &request->options;
    struct mesh_plan plan = {.test = request->test,
                             .pattern = (enum mesh_pattern)or_default(options->pattern, MESH_PAIRS),
                             .is_collective = options->collective != UNSET,
                             .tolerance = options->tolerance};

    if (plan.is_collective)
        plan.pattern = options->collective == COLLECTIVE_ALLTOALL ? MESH_ALL_TO_ALL : MESH_RAIL_RING;
    return plan;
}

static bool check_pattern(const struct mesh *mesh, struct error *error)
{
    const struct mesh_plan plan = mesh_plan_of(mesh->request);
    struct totals totals = {0};

    if (!add_up(mesh, &plan, &totals, error))
        return false;
    if (mesh->request->files.prom && totals.paths > MAX_PROM_POINTS)
        return fail(error, "--prom takes up to %d paths over all points, and this run has %zu; use --csv",
                    MAX_PROM_POINTS, totals.paths);
    return true;
}

static bool allocate_lists(struct mesh *mesh, struct error *error)
{
    mesh->dead.records = calloc(mesh->ranks.count, sizeof *mesh->dead.records);
    mesh->first_paths = calloc(job_size(mesh->job) + 1, sizeof *mesh->first_paths);
    mesh->rail_sizes = calloc(mesh->ranks.count, sizeof *mesh->rail_sizes);
    return (mesh->dead.records && mesh->rail_sizes && mesh->first_paths) || out_of_memory(error);
}

static void mesh_free(struct mesh *mesh)
{
    ranks_close(&mesh->ranks);
    free(mesh->dead.records);
    free(mesh->rail_sizes);
    free(mesh->first_paths);
    free(mesh);
}

struct mesh *mesh_open(struct job *job, const struct mesh_request *request, enum exit_code *code)
{
    struct mesh *mesh = calloc(1, sizeof *mesh);
    struct error error;

    *code = EXIT_FAILED;
    if (!mesh) {
        print_error("out of memory");
        return NULL;
    }
    *mesh =
        (struct mesh){.job = job, .request = request, .start_time = now_ns(), .last_progress_time = now_ns()};
    if (mesh_find_ranks(job, request, &mesh->ranks, &error) && allocate_lists(mesh, &error) &&
        (!request->test || check_pattern(mesh, &error)) && mesh_start_servers(job, &mesh->ranks, &error))
        mesh->collector = collector_open(request, &mesh->ranks, &error);
    if (mesh->collector)
        return mesh;
    *code = error.status == STATUS_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_USAGE;
    if (*code == EXIT_USAGE)
        print_error("%s", error.text);
    mesh_free(mesh);
    return NULL;
}

const struct rank_table *mesh_ranks(const struct mesh *mesh)
{
    return &mesh->ranks;
}

static bool has_fault(const struct mesh *mesh, uint32_t rank)
{
    return mesh->ranks.info[rank].fault.status != STATUS_OK;
}

/* Sorts the paths by their client's member, in a time that follows their number. */
static void lay_out_step(struct mesh *mesh, const struct rank_pair *pairs, size_t count)
{
    const uint32_t size = job_size(mesh->job);
    size_t *first = mesh->first_paths;

    memset(first, 0, (size + 1) * sizeof *first);
    for (size_t i = 0; i < count; i++)
        first[mesh->ranks.info[pairs[i].client].member]++;
    for (uint32_t member = 1; member <= size; member++)
        first[member] += first[member - 1];
    for (size_t i = count; i--;)
        mesh->paths[--first[mesh->ranks.info[pairs[i].client].member]] = (struct step_path){
            .pair = pairs[i],
            .is_ordered = !has_fault(mesh, pairs[i].client) && !has_fault(mesh, pairs[i].server)};
}

/* Only the members that have a path to measure get the order. Their servers need none. */
static void order_members(struct mesh *mesh, enum job_order kind, const struct run_order *run)
{
    struct buffer request = {0};

    for (uint32_t member = 0; member < job_size(mesh->job); member++) {
        bool has_path = false;

        request.size = 0;
        for (size_t i = mesh->first_paths[member]; i < mesh->first_paths[member + 1]; i++) {
            const struct rank_info *server = &mesh->ranks.info[mesh->paths[i].pair.server];
            struct path_order order = {.client = mesh->paths[i].pair.client,
                                       .port = server->port,
                                       .ranks = mesh->rail_sizes[mesh->paths[i].pair.client]};

            if (!mesh->paths[i].is_ordered)
                continue;
            if (run && !has_path)
                item_add(&request, run_order_fields, run);
            has_path = true;
            text_copy(order.address, sizeof order.address, server->address);
            if (run)
                item_add(&request, path_order_fields, &order);
        }
        if (has_path)
            job_order(mesh->job, member, kind, &request);
    }
    buffer_free(&request);
}

static bool take_rows(void *context, uint32_t member, struct bytes answer, struct error *error)
{
    struct mesh *mesh = context;
    struct path_answer path;

    for (size_t i = mesh->first_paths[member]; i < mesh->first_paths[member + 1]; i++) {
        struct step_path *own = &mesh->paths[i];

        if (!own->is_ordered)
            continue;
        if (!item_take(&answer, path_answer_fields, &path, error) ||
            !collector_add_rows(mesh->collector, own->pair, mesh->earlier_repeats + mesh->repeat, path.rows,
                                error))
            return false;
        own->is_answered = true;
        if (path.waiting != UNSET)
            collector_add_waiting(mesh->collector, own->pair.client, (double)path.waiting / MILLION);
        if (mesh->repeat == 1 && (path.has_worked || path.is_unreachable))
            dead_ports_note(&mesh->dead, &mesh->ranks, own->pair, path.has_worked);
    }
    return true;
}

static void add_failure(struct mesh *mesh, struct rank_pair pair, int64_t repeat)
{
    const uint32_t faulty = has_fault(mesh, pair.client) ? pair.client : pair.server;
    struct error cause = mesh->ranks.info[faulty].fault;

    error_prefix(&cause, "%s: ", rank_port_name(&mesh->ranks, faulty).text);
    collector_add_failure(mesh->collector, pair, repeat, &cause);
}

static void show_progress(struct mesh *mesh)
{
    const int64_t now = now_ns();
    const double done = mesh->runs_started;

    if (done < 1 || now < mesh->last_progress_time + PROGRESS_PERIOD)
        return;
    mesh->last_progress_time = now;
    fprintf(stderr, "%.0f of %.0f runs are done, %s left\n", done, mesh->total_runs,
            show_wait((double)(now - mesh->start_time) / done * (mesh->total_runs - done)).text);
}

/* The answers to ORDER_PREPARE are the barrier, so that all paths start together. */
static bool run_once(struct mesh *mesh, const struct point *point, const struct run_order *run, size_t count,
                     struct error *error)
{
    show_progress(mesh);
    mesh->runs_started++;
    mesh->repeat = run->repeat;
    order_members(mesh, ORDER_PREPARE, run);
    if (!job_collect(mesh->job, now_ns() + max64(point->warmup, 0), NULL, NULL))
        return interrupted(error);
    order_members(mesh, ORDER_RUN, NULL);
    if (!job_collect(mesh->job, now_ns() + point_planned_time(point), take_rows, mesh))
        return interrupted(error);
    note_lost_members(mesh);
    for (struct step_path *path = mesh->paths; path < mesh->paths + count; path++) {
        if (!path->is_answered)
            add_failure(mesh, path->pair, mesh->earlier_repeats + run->repeat);
        path->is_answered = false;
    }
    return recorder_can_write(&mesh->collector->recorder) || fail(error, "no more rows can be written");
}

static void give_up_dead_ports(struct mesh *mesh)
{
    struct error fault;

    fail(
        &fault,
        "it was given up after several paths with working ports had failed; check its cable and switch port");
    for (uint32_t rank = 0; rank < mesh->ranks.count; rank++)
        if (!has_fault(mesh, rank) && dead_ports_has(&mesh->dead, rank))
            ranks_leave_out(&mesh->ranks, rank, &fault);
}

static bool run_step(struct mesh *mesh, const struct mesh_plan *plan, const struct point *point,
                     const struct rank_pair *pairs, size_t count, struct error *error)
{
    const struct file_names *files = &mesh->request->files;
    const struct test_sweep *test = plan->test;
    struct run_order run = {.repeats = test->repeat,
                            .wants_histogram = files->histogram || files->prom,
                            .interval = max64(test->interval, 0),
                            .collective = plan->is_collective ? mesh->request->options.collective : UNSET,
                            .time_limit = job_patience(mesh->job) / 2};
    struct buffer settings_buffer = {0};

    order_put_point(&run, point, &settings_buffer);
    bool ok = !settings_buffer.failed || out_of_memory(error);
    lay_out_step(mesh, pairs, count);
    for (run.repeat = 1; ok && run.repeat <= run.repeats; run.repeat++) {
        run.serial = (int64_t)mesh->runs_started + 1;
        ok = run_once(mesh, point, &run, count, error);
    }
    buffer_free(&settings_buffer);
    collector_end_paths(mesh->collector);
    if (ok)
        give_up_dead_ports(mesh);
    return ok;
}

static bool run_schedule(struct mesh *mesh, const struct mesh_plan *plan, const struct point *point,
                         const struct mesh_schedule *schedule, struct error *error)
{
    struct rank_pair *pairs = calloc(schedule_largest_step(schedule), sizeof *pairs);
    bool ok = true;

    mesh->paths = calloc(schedule_largest_step(schedule), sizeof *mesh->paths);
    if (!pairs || !mesh->paths)
        ok = out_of_memory(error);
    for (size_t i = 0; ok && i < schedule->lost_count; i++)
        for (int64_t repeat = 1; repeat <= plan->test->repeat; repeat++)
            add_failure(mesh, schedule->lost[i], repeat);
    collector_end_paths(mesh->collector);
    schedule_count_peers(schedule, mesh->rail_sizes);
    for (uint32_t step = 0; ok && step < schedule_steps(schedule); step++)
        ok = run_step(mesh, plan, point, pairs, schedule_step(schedule, step, pairs), error);
    free(pairs);
    free(mesh->paths);
    return ok;
}

static bool run_retests(struct mesh *mesh, const struct mesh_plan *plan, const struct point *point,
                        struct error *error)
{
    struct buffer pairs = {0};
    struct mesh_finding finding;
    bool ok = true;

    for (int round = 0; ok && plan->choose_retests && round < MAX_RETESTS; round++) {
        pairs.size = 0;
        ok = collector_find(mesh->collector, &finding, error);
        if (ok)
            plan->choose_retests(plan->context, &mesh->collector->map, &finding, &pairs);
        if (pairs.failed)
            ok = out_of_memory(error);
        if (!ok || !pairs.size)
            break;

        struct mesh_schedule schedule = {.pattern = MESH_RETEST,
                                         .listed = (const struct rank_pair *)pairs.data,
                                         .listed_count = pairs.size / sizeof(struct rank_pair)};
        ok = schedule_open(&schedule, &mesh->ranks, error);
        mesh->earlier_repeats += plan->test->repeat;
        mesh->total_runs += (double)schedule_steps(&schedule) * (double)plan->test->repeat;
        if (ok)
            ok = run_schedule(mesh, plan, point, &schedule, error);
        schedule_close(&schedule);
    }
    mesh->earlier_repeats = 0;
    buffer_free(&pairs);
    return ok;
}

static bool announce(const struct mesh *mesh, const struct mesh_plan *plan,
                     const struct mesh_schedule *schedule, struct error *error)
{
    struct totals totals = {0};

    if (!add_up(mesh, plan, &totals, error))
        return false;
    print_job(mesh->collector, schedule,
              plan->is_collective || test_sweep_planned_time(plan->test) == UNSET ? UNSET : totals.time);
    return true;
}

static bool run_point(struct mesh *mesh, const struct mesh_plan *plan, size_t index, struct error *error)
{
    struct point point = test_sweep_point(plan->test, index, 0);
    struct mesh_schedule schedule;
    struct error later;

    if (plan->is_collective)
        collective_fill_defaults(&point);
    note_lost_members(mesh);

    bool ok = open_schedule(mesh, plan, &point, &schedule, error);
    if (ok && !index && !plan->is_quiet)
        ok = announce(mesh, plan, &schedule, error);
    if (ok)
        ok = collector_begin_point(mesh->collector, &schedule, &point, error);
    if (ok) {
        ok = run_schedule(mesh, plan, &point, &schedule, error) && run_retests(mesh, plan, &point, error);
        if (!collector_end_point(mesh->collector, ok ? error : &later))
            ok = false;
    }
    schedule_close(&schedule);
    return ok;
}

bool mesh_measure(struct mesh *mesh, const struct mesh_plan *plans, size_t count)
{
    struct totals totals = {0};
    struct error error;
    bool ok = true;

    note_lost_members(mesh);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_up(mesh, &plans[i], &totals, &error);
    mesh->collector->recorder.planned += (int64_t)totals.paths;
    mesh->total_runs += totals.runs;
    for (const struct mesh_plan *plan = plans; ok && plan < plans + count; plan++) {
        collector_begin_plan(mesh->collector, plan);
        for (size_t i = 0; ok && i < test_sweep_size(plan->test); i++)
            ok = run_point(mesh, plan, i, &error);
    }
    if (ok)
        return true;
    mesh->has_broken_off = true;
    print_error("the job ended in run %.0f of %.0f: %s", mesh->runs_started, mesh->total_runs,
                error.status == STATUS_INTERRUPTED ? "it was interrupted" : error.text);
    return false;
}

enum exit_code mesh_close(struct mesh *mesh, bool is_quiet)
{
    struct gate *gate = &mesh->collector->recorder.gate;

    gate->was_interrupted |= mesh->has_broken_off && stop_requested();
    gate->has_failure |= mesh->has_broken_off && !stop_requested();
    /* A rank may be lost after its last path, or have none, and is still a finding. */
    note_lost_members(mesh);
    for (uint32_t rank = 0; !stop_requested() && rank < mesh->ranks.count; rank++)
        gate->has_failure |= has_fault(mesh, rank);

    const enum exit_code code = collector_close(mesh->collector, is_quiet);
    mesh_free(mesh);
    return code;
}
