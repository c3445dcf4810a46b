#include "cmd/mesh/state.h"

#include "config.h"
#include "util/clock.h"
#include "util/topology.h"
#include "util/wait.h"
#include "verbs/port.h"

#include <math.h>
#include <string.h>
#include <sys/utsname.h>

#define LEAST_PATIENCE (90 * SECOND)
#define LAST_WORD (5 * SECOND)

const char *const mesh_test_names[] = {"bw", "lat", NULL};

static bool is_sound(const struct mesh_request *request, struct error *error)
{
    const struct mesh_choices *choices = &request->choices;
    const struct axis *durations = sweep_axis(&request->test->sweep, SETTING_OF(duration));

    if (durations->count && *durations->values == FOREVER)
        return fail(error,
                    "mesh has no endless run, since rows come only when a run ends; give a --duration");
    if (choices->receiver != UNSET && choices->pattern != MESH_INCAST)
        return fail(error, "--receiver goes with --pattern incast");
    if (request->test->kind == TEST_BW && choices->tolerance >= 100)
        return fail(error, "--tolerance must be below 100 for bandwidth, or no path could be slow");
    return station_lists_are_valid(&request->net, error);
}

static uint64_t mix(uint64_t hash, int64_t value)
{
    hash = (hash ^ (uint64_t)value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static int64_t fingerprint_of(const struct mesh_request *request)
{
    const struct test_sweep *test = request->test;
    const int64_t shared[] = {sizeof(struct row),
                              request->choices.pattern,
                              request->choices.receiver,
                              request->choices.barrier_timeout,
                              request->net.timeout,
                              test->repeat,
                              request->files.histogram || request->files.prom};
    uint64_t hash = 0;

    for (const char *letter = PACKAGE_VERSION; *letter; letter++)
        hash = mix(hash, *letter);
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        hash = mix(hash, shared[i]);
    for (const struct axis *axis = test->sweep.axes; axis < test->sweep.axes + SETTING_COUNT; axis++) {
        hash = mix(hash, (int64_t)axis->count);
        for (size_t i = 0; i < axis->count; i++)
            hash = mix(hash, axis->values[i]);
    }
    return (int64_t)(hash >> 1);
}

static void describe_station(struct mesh *mesh, struct card *card)
{
    struct station *station = &mesh->station;
    struct port port = {0};

    station_choose(station, &mesh->request->net, mesh->job.local_rank);
    if (station->fault.status == STATUS_OK && port_open(&port, station->device, &station->fault))
        card->is_software = is_on(port.capabilities.is_software);
    port_close(&port);
    text_copy(card->device, sizeof card->device, station->device);
    text_copy(card->address, sizeof card->address, station->address);
    card->fingerprint = fingerprint_of(mesh->request);
}

static bool introduce(struct mesh *mesh, const struct error *usage, struct error *error)
{
    struct card card = {0};
    struct utsname system;

    uname(&system);
    text_copy(card.host, sizeof card.host, system.nodename);
    if (usage)
        text_copy(card.refusal, sizeof card.refusal, usage->text);
    else
        describe_station(mesh, &card);
    return card_share(&mesh->job, &card, error);
}

static bool read_cards(struct mesh *mesh, struct error *error)
{
    bool ok = roster_open(&mesh->roster, mesh->job.ranks, error);

    for (uint32_t rank = 0; ok && rank < mesh->job.ranks; rank++)
        ok = card_of(&mesh->job, rank, &mesh->roster.cards[rank], error);
    return ok;
}

static bool fits_the_job(const struct mesh *mesh, struct error *error)
{
    const struct test_sweep *test = mesh->request->test;
    size_t paths = 0;

    for (size_t i = 0; i < test_sweep_size(test); i++) {
        const struct point point = test_sweep_point(test, i, 0);
        const struct schedule schedule = mesh_schedule(mesh, &point);

        if (!schedule_is_possible(&schedule, error))
            return false;
        paths += schedule_paths(&schedule);
    }
    return !mesh->request->files.prom || paths <= MAX_PROM_POINTS ||
           fail(error, "--prom takes up to %d paths over all points, and this run has %zu; use --csv",
                MAX_PROM_POINTS, paths);
}

static bool make_ruling(struct mesh *mesh, struct ruling *ruling, struct error *error)
{
    struct error usage;

    if (!read_cards(mesh, error))
        return false;
    ruling->go = roster_settle(&mesh->roster, &usage) && mesh->request && fits_the_job(mesh, &usage) &&
                 (mesh->ledger = ledger_open(mesh->request, &mesh->roster, &usage));
    if (!ruling->go)
        print_error("%s", usage.text);
    roster_subnets(&mesh->roster, ruling->subnets, sizeof ruling->subnets);
    if (ruling->go && !*ruling->subnets)
        files_spare_earlier_results(&mesh->ledger->files);
    return !ruling->go || courier_listen(&mesh->courier, mesh->job.ranks, mesh->roster.host_count == 1,
                                         mesh->station.address, &ruling->rows, error);
}

static bool link_up(struct mesh *mesh, const struct directions *directions, struct error *error)
{
    const int64_t deadline = now_ns() + job_patience(&mesh->job);

    if (mesh->job.rank)
        return courier_call(&mesh->courier, mesh->job.rank, directions, mesh->station.timeout, deadline,
                            error);
    const uint32_t missing = courier_admit(&mesh->courier, directions->token, deadline);
    if (missing && stop_requested())
        return interrupted(error);
    return !missing || fail(error,
                            "%s did not reach rank 0 over TCP, which carries the rows; check any firewall, "
                            "and that ulimit -n is above the number of ranks",
                            roster_name(&mesh->roster, missing).text);
}

static bool open_door(struct mesh *mesh, const struct ruling *ruling, struct error *error)
{
    const struct schedule schedule = mesh_schedule(mesh, &(struct point){0});
    struct station *station = &mesh->station;
    struct door door = {0};

    station_serve(station, ruling->subnets, schedule_most_clients(&schedule));
    text_copy(door.address, sizeof door.address, station->address);
    text_copy(door.fault, sizeof door.fault, station->fault.text);
    door.port = station->server.server ? server_port(station->server.server) : 0;
    return door_share(&mesh->job, &door, error);
}

/* A launcher kills the job when a rank fails, so the others succeed and leave the last word to rank 0. */
static enum exit_code conclude(struct mesh *mesh)
{
    if (mesh->ledger)
        return ledger_close(mesh->ledger);
    return mesh->job.rank ? EXIT_DONE : EXIT_USAGE;
}

static bool files_hold_rows(const struct files *files)
{
    return (files->csv.path || files->json.path) && files->error.status == STATUS_OK;
}

static void say_why(struct mesh *mesh, const struct error *cause)
{
    const bool was_stopped = cause->status == STATUS_INTERRUPTED;
    const bool has_saved = mesh->ledger && files_hold_rows(&mesh->ledger->files);

    if (mesh->ledger)
        ledger_close(mesh->ledger);
    if (mesh->run)
        print_error("the job ended in run %.0f of %.0f%s: %s", (double)mesh->run, mesh->runs,
                    has_saved ? ", with the finished rows saved" : "",
                    was_stopped ? "it was interrupted" : cause->text);
    else if (!was_stopped)
        print_error("%s", cause->text);
}

/* Another rank speaks only if rank 0 has not ended the job meanwhile, and rank 1 before the rest. */
static void say_why_in_turn(const struct mesh *mesh, const struct error *cause)
{
    sleep_on_one(-1, 0, now_ns() + (mesh->job.rank == 1 ? LAST_WORD : 2 * LAST_WORD));
    if (!stop_requested())
        print_error("%s: %s", mesh->job.has_joined ? phrase("rank %u", mesh->job.rank).text : "a rank",
                    cause->text);
}

static enum exit_code break_off(struct mesh *mesh, const struct error *cause)
{
    const bool is_first = mesh->job.has_joined ? !mesh->job.rank : job_rank_is_first();
    const enum exit_code code = cause->status == STATUS_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_FAILED;

    if (is_first)
        say_why(mesh, cause);
    else
        say_why_in_turn(mesh, cause);
    if (is_first || !stop_requested())
        job_abort(&mesh->job, code);
    courier_close(&mesh->courier);
    return code;
}

static enum exit_code take_part(struct mesh *mesh, const struct error *usage)
{
    struct ruling ruling = {0};
    struct error error;

    if (!job_is_launched(&error)) {
        if (!job_rank_is_first())
            return EXIT_DONE;
        print_error("%s", usage ? usage->text : error.text);
        return EXIT_USAGE;
    }
    stop_signals_init();
    topology_load(&mesh->station.fault);
    const bool whole = job_join(&mesh->job, &error) && introduce(mesh, usage, &error) &&
                       (mesh->job.rank || make_ruling(mesh, &ruling, &error)) &&
                       ruling_share(&mesh->job, &ruling, &error) &&
                       (!ruling.go || usage ||
                        (link_up(mesh, &ruling.rows, &error) && open_door(mesh, &ruling, &error) &&
                         mesh_measure(mesh, &error)));
    const enum exit_code code = whole ? conclude(mesh) : break_off(mesh, &error);
    embedded_stop(&mesh->station.server);
    courier_close(&mesh->courier);
    roster_close(&mesh->roster);
    job_leave(&mesh->job);
    return code;
}

enum exit_code mesh_refuse(const struct error *usage)
{
    return take_part(&(struct mesh){.job.timeout_ns = LEAST_PATIENCE, .courier = COURIER_CLOSED}, usage);
}

enum exit_code mesh_run(const struct mesh_request *request)
{
    const int64_t usual = max64(LEAST_PATIENCE, 10 * request->net.timeout);
    struct mesh mesh = {.request = request,
                        .courier = COURIER_CLOSED,
                        .job.timeout_ns = or_default(request->choices.barrier_timeout, usual)};
    struct error usage;

    return is_sound(request, &usage) ? take_part(&mesh, NULL) : mesh_refuse(&usage);
}
