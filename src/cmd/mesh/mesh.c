/* The coordinator of a mesh: finds the ranks' ports, and hands out each step's paths and point. */
#include "cmd/mesh/mesh.h"

#include "cmd/mesh/collector.h"
#include "cmd/mesh/dead_ports.h"
#include "cmd/mesh/groups.h"
#include "cmd/mesh/orders.h"
#include "cmd/mesh/print.h"
#include "results/thresholds.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FAULTS_SHOWN = 20 };

#define PROGRESS_PERIOD (60 * SECOND)

const char *const mesh_test_names[] = {"bw", "lat", NULL};

/* A path of the step at hand. */
struct step_path {
    struct rank_pair pair;
    bool is_ordered;  /* both its ranks were in order when the step began */
    bool is_answered; /* in the repeat at hand */
};

struct mesh {
    struct job *job;
    const struct mesh_request *request;
    struct member_ports *members; /* until the ranks have their ports */
    struct error usage;           /* what a member's first answer has shown to be wrong */
    struct rank_table ranks;
    struct dead_ports dead;
    uint32_t *rail_sizes; /* by rank, in the schedule at hand */
    struct collector *collector;
    uint32_t faults_shown;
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

int64_t mesh_fingerprint(const struct mesh_request *request)
{
    const struct test_sweep *test = request->test;
    const int64_t shared[] = {
        request->options.pattern, request->options.collective,      request->options.receiver,
        request->options.rounds,  request->options.barrier_timeout, request->net.timeout,
        request->net.all_rails};
    char thresholds[THRESHOLDS_SIZE];
    uint64_t hash = 0;

    for (size_t i = 0; i < COUNT_OF(shared); i++)
        hash = hash_number(hash, shared[i]);
    if (!test)
        return hash_finish(hash);
    hash = hash_number(hash_number(hash, test->repeat), test->interval);
    thresholds_list(&test->thresholds, thresholds, sizeof thresholds);
    hash = hash_text(hash, thresholds);
    for (const struct axis *axis = test->sweep.axes; axis < test->sweep.axes + SETTING_COUNT; axis++) {
        hash = hash_number(hash, (int64_t)axis->count);
        for (size_t i = 0; i < axis->count; i++)
            hash = hash_number(hash, axis->values[i]);
    }
    return hash_finish(hash);
}

static bool check_lists(const struct net_options *net, struct error *error)
{
    if (strlen(net->devices) >= DEVICES_SIZE || rank_list_length(net->devices) > MAX_RAILS)
        return fail(error, "--device takes up to %d items and %d characters", MAX_RAILS, DEVICES_SIZE - 1);
    for (size_t i = 0; i < rank_list_length(net->devices) || i < rank_list_length(net->gpus); i++) {
        const struct phrase device = rank_list_item(net->devices, i), gpu = rank_list_item(net->gpus, i);
        struct net_options one = *net;

        if (*net->gpus && !*gpu.text)
            return fail(error, "--gpu has an empty item in its list");
        if (*net->devices && !*device.text)
            return fail(error, "--device has an empty item in its list");
        one.devices = device.text;
        one.gpus = gpu.text;
        one.all_rails = false;
        if (!net_options_are_valid(&one, error))
            return false;
    }
    return true;
}

bool mesh_check_request(const struct mesh_request *request, struct error *error)
{
    const struct mesh_options *options = &request->options;
    const struct test_sweep *test = request->test;

    if (test && test_sweep_is_endless(test))
        return fail(error, "mesh has no endless run, because rows are written only when a run ends; give a "
                           "--duration");
    if (options->collective != UNSET && options->pattern != UNSET)
        return fail(error, "--collective has its own pattern; leave out --pattern");
    if (test && options->collective != UNSET && !collective_check(test, error))
        return false;
    if (options->receiver != UNSET && options->pattern != MESH_INCAST)
        return fail(error, "--receiver needs --pattern incast");
    if (test && options->rounds != UNSET && options->pattern != MESH_SAMPLE)
        return fail(error, "--rounds needs --pattern sample");
    if (request->net.gid_index != UNSET && !request->net.tcp)
        return fail(error, "--gid-index needs --tcp, because rdma_cm takes the GID from the address");
    if ((!test || test->kind != TEST_LAT) && options->tolerance >= 100)
        return fail(error, "--tolerance must be below 100 for bandwidth, or no path could be slow");
    return check_lists(&request->net, error);
}

static void set_fault(struct mesh *mesh, uint32_t rank, const char *fate, const struct error *fault)
{
    mesh->ranks.info[rank].fault = *fault;
    if (++mesh->faults_shown <= MAX_FAULTS_SHOWN)
        print_error("%s is %s: %s", rank_port_name(&mesh->ranks, rank).text, fate, fault->text);
    else if (mesh->faults_shown == MAX_FAULTS_SHOWN + 1)
        print_error("more ports are left out, and are named only in the results");
}

/* The job has already told the user. */
static void note_lost_members(struct mesh *mesh)
{
    for (struct rank_info *info = mesh->ranks.info; info < mesh->ranks.info + mesh->ranks.count; info++)
        if (info->fault.status == STATUS_OK && job_member(mesh->job, info->member)->loss.status != STATUS_OK)
            info->fault = job_member(mesh->job, info->member)->loss;
}

static bool take_ports(void *context, uint32_t member, struct bytes answer, struct error *error)
{
    struct mesh *mesh = context;
    struct member_ports *has = &mesh->members[member];
    struct buffer ports = {0};
    struct member_info info;
    struct host_port port;
    bool ok = item_take(&answer, member_info_fields, &info, error);

    if (!ok)
        return false;
    if (info.build != mesh_build_hash())
        return fail(error, "it runs another build of rdmabench; install the same one on every host");
    if (info.fingerprint != mesh_fingerprint(mesh->request) && mesh->usage.status == STATUS_OK)
        fail(&mesh->usage,
             "%s/%u has other options than rank 0; only --device, --gid-index, --gpu and --cpus may differ",
             job_member(mesh->job, member)->host, member);
    text_copy(has->devices, sizeof has->devices, info.devices);
    has->wants_tcp = info.tcp;
    while (ok && answer.size && ports.size < MAX_RAILS * sizeof port) {
        ok = item_take(&answer, host_port_fields, &port, error);
        buffer_add(&ports, &port, sizeof port);
    }
    has->ports = (struct host_port *)ports.data;
    has->count = ok ? ports.size / sizeof port : 0;
    return ok && (!ports.failed || out_of_memory(error));
}

static bool assign_ports(struct mesh *mesh, struct error *error)
{
    const struct net_options *net = &mesh->request->net;
    const uint32_t size = job_size(mesh->job);

    for (uint32_t i = 0; i < size; i++)
        job_order(mesh->job, i, ORDER_LIST_PORTS, &(struct buffer){0});
    if (!job_collect(mesh->job, 0, take_ports, mesh))
        return interrupted(error);
    if (mesh->usage.status != STATUS_OK)
        return fail(error, "%s", mesh->usage.text);
    for (uint32_t i = 0; i < size; i++) {
        const struct job_member *member = job_member(mesh->job, i);
        struct member_ports *has = &mesh->members[i];

        text_copy(has->host, sizeof has->host, *member->host ? member->host : phrase("rank%u", i).text);
        has->address = member->address;
        has->local_rank = member->local_rank;
        has->fault = member->loss;
    }
    return ranks_assign(
        &mesh->ranks, mesh->members, size,
        job_has_whole_hosts(mesh->job) || net->all_rails || mesh->request->options.takes_all_ports, error);
}

static bool find_ranks(struct mesh *mesh, struct error *error)
{
    const uint32_t size = job_size(mesh->job);

    mesh->members = calloc(size, sizeof *mesh->members);
    if (!mesh->members)
        return out_of_memory(error);

    const bool ok = assign_ports(mesh, error);
    for (uint32_t i = 0; i < size; i++)
        free(mesh->members[i].ports);
    free(mesh->members);
    mesh->members = NULL;
    if (!ok)
        return false;
    mesh->dead.records = calloc(mesh->ranks.count, sizeof *mesh->dead.records);
    mesh->first_paths = calloc(size + 1, sizeof *mesh->first_paths);
    mesh->rail_sizes = calloc(mesh->ranks.count, sizeof *mesh->rail_sizes);
    if (!mesh->dead.records || !mesh->rail_sizes || !mesh->first_paths)
        return out_of_memory(error);
    return !mesh->request->options.groups || groups_read(mesh->request->options.groups, &mesh->ranks, error);
}

static bool take_servers(void *context, uint32_t member, struct bytes answer, struct error *error)
{
    struct mesh *mesh = context;
    struct serve_answer server;
    struct error fault;

    while (answer.size) {
        if (!item_take(&answer, serve_answer_fields, &server, error))
            return false;
        if (server.rank >= mesh->ranks.count || mesh->ranks.info[server.rank].member != member)
            return protocol_error(error, "it serves a port that is not its own");
        mesh->ranks.info[server.rank].port = server.port;
        mesh->ranks.info[server.rank].is_software = server.is_software;
        if (*server.fault) {
            fail(&fault, "%s", server.fault);
            set_fault(mesh, (uint32_t)server.rank, "left out", &fault);
        }
    }
    return true;
}

static bool start_servers(struct mesh *mesh, struct error *error)
{
    const struct rank_table *ranks = &mesh->ranks;
    struct buffer request = {0};

    for (uint32_t member = 0; member < job_size(mesh->job); member++) {
        request.size = 0;
        for (uint32_t rank = ranks->first_ranks[member]; rank < ranks->first_ranks[member + 1]; rank++) {
            const struct rank_info *info = &ranks->info[rank];
            /* Each client may add a background stream, and the clients of the previous step may not have
             * left. */
            struct serve_order order = {.rank = rank,
                                        .place = info->place,
                                        .tcp = ranks->tcp,
                                        .max_clients = 4 * (int64_t)ranks->count};

            text_copy(order.device, sizeof order.device, info->port_name);
            text_copy(order.address, sizeof order.address, info->address);
            if (info->fault.status == STATUS_OK)
                item_add(&request, serve_order_fields, &order);
            else if (job_member(mesh->job, member)->loss.status == STATUS_OK)
                set_fault(mesh, rank, "left out", &info->fault);
        }
        job_order(mesh->job, member, ORDER_SERVE, &request);
    }
    buffer_free(&request);
    return job_collect(mesh->job, 0, take_servers, mesh) || interrupted(error);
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

static struct mesh_plan plan_of(const struct mesh_request *request)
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
    const struct mesh_plan plan = plan_of(mesh->request);
    struct totals totals = {0};

    if (!add_up(mesh, &plan, &totals, error))
        return false;
    if (mesh->request->files.prom && totals.paths > MAX_PROM_POINTS)
        return fail(error, "--prom takes up to %d paths over all points, and this run has %zu; use --csv",
                    MAX_PROM_POINTS, totals.paths);
    return true;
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
    if (find_ranks(mesh, &error) && (!request->test || check_pattern(mesh, &error)) &&
        start_servers(mesh, &error))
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
            set_fault(mesh, rank, "left out", &fault);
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

static enum exit_code coordinate(struct job *job, void *context)
{
    const struct mesh_request *request = context;
    const struct mesh_plan plan = plan_of(request);
    enum exit_code code;
    struct mesh *mesh = mesh_open(job, request, &code);

    if (!mesh)
        return code;
    mesh_measure(mesh, &plan, 1);
    return mesh_close(mesh, false);
}

/* Otherwise the files would still hold the run before. */
static void record_failure(const struct mesh_request *request, const struct error *cause, bool ends_with_fail)
{
    struct recorder recorder;

    if (!recorder_open(&recorder, &request->files, &(struct error){0})) {
        print_error("%s", cause->text);
        return;
    }
    recorder.gate.is_mesh = ends_with_fail;
    recorder_fail(&recorder, request->test, "", cause);
    recorder_close(&recorder);
}

void mesh_record_failure(const struct mesh_request *request, const struct error *cause)
{
    record_failure(request, cause, false);
}

static void end_with_failure(void *context, const struct error *cause)
{
    record_failure(context, cause, true);
}

enum exit_code mesh_refuse(const struct launch_options *launch, const struct error *usage)
{
    return job_run(
        &(struct job_request){.launch = launch, .timeout = UNSET, .barrier_timeout = UNSET, .usage = usage});
}

enum exit_code mesh_run(const struct mesh_request *request)
{
    struct mesh_member member = {.net = &request->net, .fingerprint = mesh_fingerprint(request)};
    struct error usage;

    return job_run(&(struct job_request){.launch = &request->launch,
                                         .key = request->net.key,
                                         .timeout = request->net.timeout,
                                         .barrier_timeout = request->options.barrier_timeout,
                                         .usage = mesh_check_request(request, &usage) ? NULL : &usage,
                                         .coordinate = coordinate,
                                         .on_failure = end_with_failure,
                                         .coordinator_context = (void *)request,
                                         .obey = mesh_member_obey,
                                         .leave = mesh_member_leave,
                                         .member_context = &member});
}
