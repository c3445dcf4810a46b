/* Checks every host, measures a sample of the mesh with retests, and gives one verdict on both. */
#include "cmd/accept/accept.h"

#include "cmd/accept/links.h"
#include "cmd/accept/retest.h"
#include "cmd/accept/suspects.h"
#include "cmd/check/expect.h"
#include "cmd/check/verdict.h"
#include "cmd/report/report.h"
#include "results/io/replace.h"
#include "util/list.h"
#include "util/wait.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum sample { SAMPLE_BANDWIDTH, SAMPLE_LATENCY, SAMPLE_COUNT };

/* What a sample measures unless the user says otherwise. */
struct defaults {
    const char *settings; /* OPTION=VALUE, between spaces */
    double tolerance;     /* percent; NAN for that of mesh */
};

/* Four QPs take four ECMP paths, and with 4 MiB in flight they fill 800 Gbit/s. */
static const struct defaults hardware_defaults[SAMPLE_COUNT] = {
    [SAMPLE_BANDWIDTH] = {"qps=4 depth=16", NAN},
    [SAMPLE_LATENCY] = {"duration=200ms warmup=20ms", NAN},
};

/*
 * A software device is as fast as the CPU that it gets, and its round trip is mostly the wait for one. Its
 * threads sleep, so that paths do not starve each other. A QP has one packet in flight and a long ACK
 * timeout, since a packet that the kernel reorders or delays would count as lost.
 */
static const struct defaults software_defaults[SAMPLE_COUNT] = {
    [SAMPLE_BANDWIDTH] = {"qps=16 depth=1 size=4k events=1 qp-timeout=18 warmup=20ms", 70},
    [SAMPLE_LATENCY] = {"op=read events=1 qp-timeout=16 duration=100ms warmup=10ms", 9900},
};

/* Half as many as for the bandwidth of 4,096 ports, which keeps their rows under 100 MB. */
enum { LATENCY_ROUNDS = 6 };

struct acceptance {
    struct accept_request request;
    struct fleet fleet;
    struct mesh *mesh;
    struct link_search links;
    FILE *out;
    size_t hosts, ports;
};

static bool copy_axis(struct axis *to, const struct axis *from, struct error *error)
{
    to->values = calloc(from->count, sizeof *to->values);
    if (!to->values)
        return out_of_memory(error);
    memcpy(to->values, from->values, from->count * sizeof *to->values);
    to->count = from->count;
    return true;
}

/* The user's settings are for the bandwidth. The latency takes those that choose the path. */
static bool make_test(struct test_sweep *test, enum sample sample, const struct test_sweep *given,
                      const struct defaults *defaults, struct error *error)
{
    static const char *const of_the_path[] = {"tos", "sl", "mtu", "pkey-index", NULL};
    char list[128];

    *test = *given;
    test->sweep = (struct sweep){0};
    if (sample == SAMPLE_LATENCY) {
        test->kind = TEST_LAT;
        test->thresholds.has_min_gbit = false;
        test->thresholds.min_gbit = test->thresholds.min_line_percent = 0;
    } else {
        memset(test->thresholds.max_latency, 0, sizeof test->thresholds.max_latency);
    }
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct axis *axis = &given->sweep.axes[i];
        const bool applies = sample == SAMPLE_BANDWIDTH || word_index(of_the_path, settings[i].name) != UNSET;

        if (axis->count && !axis->preset && applies && !copy_axis(&test->sweep.axes[i], axis, error))
            return false;
    }
    text_copy(list, sizeof list, defaults->settings);
    for (char *rest = list; rest;) {
        const struct setting *setting = setting_named(strsep(&rest, "="));
        const char *value = strsep(&rest, " ");

        if (!sweep_axis(&test->sweep, setting)->count && !sweep_parse(&test->sweep, setting, value, error))
            return false;
    }
    return test_sweep_finalize(test, error);
}

static void take_finding(void *context, const struct mesh_map *map, const struct mesh_finding *finding)
{
    struct acceptance *run = context;

    if (!run->request.mesh.quiet && finding->measured)
        fprintf(run->out, "%s on %zu paths: median %s, worst %s\n",
                map->point.test == TEST_LAT ? "Round trip" : "Bandwidth", finding->measured,
                mesh_figure_show(&map->point, finding->median).text,
                mesh_figure_show(&map->point, finding->worst).text);
    fflush(run->out);
    link_search_run(&run->links, map, finding, &run->fleet);
    suspects_add(&run->fleet, mesh_ranks(run->mesh), map, finding, &run->links);
}

static const char *fault_of(void *context, const struct mesh_map *map, const struct mesh_path *path)
{
    const struct acceptance *run = context;

    return map->point.test == TEST_BW && has_bad_link_between(&run->links, path->from, path->to)
               ? "some flow labels of this path cross a bad link"
               : NULL;
}

static bool measure_samples(struct acceptance *run, struct error *error)
{
    const struct rank_table *ranks = mesh_ranks(run->mesh);
    const struct defaults *defaults = hardware_defaults;
    struct test_sweep tests[SAMPLE_COUNT] = {0};
    struct mesh_plan plans[SAMPLE_COUNT];
    bool ok = true;

    for (uint32_t rank = 0; rank < ranks->count; rank++)
        if (ranks->info[rank].is_software)
            defaults = software_defaults;
    for (enum sample sample = 0; ok && sample < SAMPLE_COUNT; sample++) {
        const double given = sample == SAMPLE_BANDWIDTH ? run->request.mesh.options.tolerance : NAN;

        ok = make_test(&tests[sample], sample, run->request.mesh.test, &defaults[sample], error);
        plans[sample] = (struct mesh_plan){.test = &tests[sample],
                                           .pattern = MESH_SAMPLE,
                                           .tolerance = isnan(given) ? defaults[sample].tolerance : given,
                                           .is_quiet = true,
                                           .choose_retests = choose_retests,
                                           .on_finding = take_finding,
                                           .fault_of = fault_of,
                                           .context = run};
    }
    if (run->request.mesh.options.rounds == UNSET)
        plans[SAMPLE_LATENCY].rounds = LATENCY_ROUNDS;
    run->ports = ranks->count;
    if (*ranks->left_out)
        fprintf(run->out, "%s\n", ranks->left_out);
    if (ok)
        mesh_measure(run->mesh, plans, SAMPLE_COUNT);
    for (enum sample sample = 0; sample < SAMPLE_COUNT; sample++)
        sweep_free(&tests[sample].sweep);
    return ok;
}

static enum exit_code measure(struct acceptance *run, struct job *job)
{
    enum exit_code code;
    struct error error;

    run->mesh = mesh_open(job, &run->request.mesh, &code);
    if (!run->mesh)
        return code;
    run->links = (struct link_search){.job = job, .ranks = mesh_ranks(run->mesh)};

    const bool ok = measure_samples(run, &error);
    code = mesh_close(run->mesh, true);
    if (ok)
        return code;
    print_error("%s", error.text);
    return EXIT_FAILED;
}

/* The rows may fail for what names no part, such as a threshold. The list must not be empty then. */
static void name_the_rest(struct acceptance *run, enum exit_code of_mesh)
{
    const struct topic topic = {fleet_rest(&run->fleet), "traffic", .part = "cluster"};

    const struct tally tally = tally_of(run->fleet.checks, run->fleet.count);

    if (of_mesh == EXIT_DONE || tally.counts[of_mesh == EXIT_CANNOT_TELL ? LEVEL_UNKNOWN : LEVEL_FAIL] ||
        tally.counts[LEVEL_FAIL])
        return;
    if (of_mesh == EXIT_MISSED)
        add_problem(&topic, (struct problem){LEVEL_FAIL, "failed rows", "see the rows' column 'missed'"},
                    "some paths missed a threshold, or lost packets in one of their tests");
    else
        add_problem(&topic,
                    (struct problem){of_mesh == EXIT_CANNOT_TELL ? LEVEL_UNKNOWN : LEVEL_FAIL, "not measured",
                                     "see the messages above"},
                    "not every path was measured and judged");
}

static struct phrase verdict_of(const struct acceptance *run, enum exit_code code)
{
    const size_t suspects = tally_of(run->fleet.checks, run->fleet.count).counts[LEVEL_FAIL];

    return phrase("%s: %s among %zu port%s on %zu host%s", verdict_word(code),
                  suspects ? phrase("%zu suspect%s", suspects, plural((int64_t)suspects)).text : "no suspect",
                  run->ports, plural((int64_t)run->ports), run->hosts, plural((int64_t)run->hosts));
}

static bool save_page(const struct acceptance *run, enum exit_code code, struct error *error)
{
    static const char *const headings[] = {"host", "device", "part", "cause", "evidence", "what to do"};
    LIST(const char *) cells = {0};
    bool ok = true;

    for (const struct host_check *check = run->fleet.checks; check < run->fleet.checks + run->fleet.count;
         check++)
        for (size_t i = 0; i < finding_count_of(check); i++) {
            const struct finding *finding = &findings_of(check)[i];
            const char *const row[] = {check->host.name, finding->device,   finding->part,
                                       finding->cause,   finding->evidence, finding->remedy};

            for (size_t k = 0; k < COUNT_OF(row) && finding->level >= LEVEL_UNKNOWN; k++)
                ok &= list_add(&cells, row[k]);
        }
    const struct phrase verdict = verdict_of(run, code);
    const struct page_table table = {.verdict = verdict.text,
                                     .is_alarm = code != EXIT_DONE,
                                     .headings = headings,
                                     .cells = cells.items,
                                     .columns = COUNT_OF(headings),
                                     .rows = cells.count / COUNT_OF(headings)};

    *error = (struct error){0};
    if (ok)
        report_with_table(run->request.mesh.files.csv, &table, run->request.html, error);
    else
        out_of_memory(error);
    list_free(&cells);
    return error->status == STATUS_OK;
}

/* 1 outranks 3, and 3 outranks 4. */
static enum exit_code worse(enum exit_code a, enum exit_code b)
{
    if (a == EXIT_DONE || b == EXIT_DONE)
        return a == EXIT_DONE ? b : a;
    return a < b ? a : b;
}

static void print_verdict(const struct acceptance *run, enum exit_code code)
{
    struct buffer list = {0};

    fleet_print(run->fleet.checks, run->fleet.count,
                run->request.mesh.quiet ? LEVEL_UNKNOWN : LEVEL_NOT_CHECKED, run->out);
    list_failed_hosts(&list, run->fleet.checks, run->fleet.count);
    if (!list.failed && *list.data)
        fprintf(run->out, "To drain them: scontrol update NodeName=%s State=DRAIN Reason=rdmabench\n",
                (const char *)list.data);
    buffer_free(&list);
    fprintf(run->out, "%s\n", verdict_of(run, code).text);
}

static enum exit_code conclude(struct acceptance *run, enum exit_code code)
{
    const struct check_files files = {.suspects = run->request.check.suspects};
    struct error error;

    if (tally_of(run->fleet.checks, run->fleet.count).counts[LEVEL_FAIL])
        code = worse(code, EXIT_MISSED);
    if (!check_files_save(&files, run->fleet.checks, run->fleet.count, &error)) {
        print_error("%s", error.text);
        code = EXIT_FAILED;
    }
    if (run->request.html && !save_page(run, code, &error)) {
        print_error("%s", error.text);
        code = EXIT_FAILED;
    }
    print_verdict(run, code);
    return stop_requested() ? EXIT_INTERRUPTED : code;
}

/* Otherwise the files would still hold the verdict of the run before. */
static enum exit_code conclude_without_hosts(struct acceptance *run, const struct error *cause)
{
    struct host_check job = {0};

    fleet_free(&run->fleet);
    check_of_failed_job(&job, cause);
    mesh_record_failure(&run->request.mesh, cause);
    run->fleet = (struct fleet){.checks = &job, .count = 1};
    const enum exit_code code = conclude(run, EXIT_FAILED);
    run->fleet = (struct fleet){0};
    host_check_free(&job);
    return code;
}

static enum exit_code check_and_measure(struct acceptance *run, struct job *job)
{
    struct error error;

    if (job_size(job) < 2) {
        print_error("accept measures between hosts, and this job has one process; 'rdmabench check' gates a "
                    "single host");
        return EXIT_USAGE;
    }
    if (!fleet_check(&run->fleet, job, &run->request.check, &error))
        return conclude_without_hosts(run, &error);
    const struct tally of_hosts = tally_of(run->fleet.checks, run->fleet.count);

    run->hosts = run->fleet.count - (fleet_find(&run->fleet, "") ? 1 : 0);
    run->request.mesh.options.takes_all_ports = !run->fleet.has_shared_host;
    if (!run->request.mesh.quiet)
        fprintf(run->out, "Checked %zu host%s; measuring a sample of the paths\n", run->hosts,
                plural((int64_t)run->hosts));
    fflush(run->out);
    enum exit_code of_mesh = measure(run, job);
    if (of_mesh == EXIT_USAGE)
        return EXIT_USAGE;
    /* Slow paths that busy CPUs explain leave the verdict open. A suspect beside them still makes it 3. */
    const struct tally of_all = tally_of(run->fleet.checks, run->fleet.count);
    if (of_mesh == EXIT_MISSED && of_all.counts[LEVEL_UNKNOWN] > of_hosts.counts[LEVEL_UNKNOWN])
        of_mesh = EXIT_CANNOT_TELL;
    name_the_rest(run, of_mesh);
    return conclude(run, worse(tally_exit_code(&of_hosts), of_mesh));
}

static bool outputs_are_valid(struct acceptance *run, struct error *error)
{
    const struct accept_request *request = &run->request;
    const struct file_names *files = &request->mesh.files;
    const char *const names[] = {request->check.suspects, request->html, files->csv, files->json,
                                 files->prom};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (is_standard_output(names[i]))
            run->out = stderr;
        for (size_t k = 0; k < i; k++)
            if (names[i] && names[k] && (!strcmp(names[i], names[k]) || is_same_file(names[i], names[k])))
                return fail(error, "two outputs cannot both go to %s", names[i]);
    }
    if (request->html && is_standard_output(files->csv))
        return fail(error, "--html draws the rows of --csv, so that must be a file");
    return check_files_may_replace(&(struct check_files){.suspects = request->check.suspects}, error) &&
           output_may_replace(request->html, &page_format, error) &&
           output_may_be_saved(request->html, error);
}

/* Takes a job, or the cause why there is none. */
static enum exit_code run_with_files(const struct accept_request *request, struct job *job,
                                     const struct error *cause)
{
    struct acceptance run = {.request = *request, .out = stdout};
    char scratch[PATH_MAX] = "";
    struct error error;

    if (!outputs_are_valid(&run, &error)) {
        print_error("%s", error.text);
        return EXIT_USAGE;
    }
    /* The page is drawn from the rows as a file. */
    if (run.request.html && !run.request.mesh.files.csv) {
        text_append(scratch, sizeof scratch, "%s.XXXXXX",
                    is_standard_output(run.request.html) ? "/tmp/rdmabench" : run.request.html);
        const int fd = mkstemp(scratch);
        if (fd < 0) {
            print_error("cannot make a file for the rows of the page, %s: %s", scratch, strerror(errno));
            return EXIT_USAGE;
        }
        close(fd);
        run.request.mesh.files.csv = scratch;
    }
    const enum exit_code code = job ? check_and_measure(&run, job) : conclude_without_hosts(&run, cause);
    if (*scratch)
        unlink(scratch);
    fleet_free(&run.fleet);
    return code;
}

static enum exit_code coordinate(struct job *job, void *context)
{
    return run_with_files(context, job, NULL);
}

static void record_failure(void *context, const struct error *cause)
{
    run_with_files(context, NULL, cause);
}

struct accept_member {
    const struct accept_request *request;
    struct mesh_member mesh;
};

static bool obey(void *context, struct job_task *task, struct error *error)
{
    struct accept_member *member = context;

    if (task->order == ORDER_CHECK_HOST)
        return fleet_answer(task, &member->request->check, &member->request->mesh.net, error);
    if (task->order == ORDER_SEARCH_LINKS)
        return link_search_answer(task, &member->request->mesh.net, error);
    return mesh_member_obey(&member->mesh, task, error);
}

static void leave(void *context)
{
    mesh_member_leave(&((struct accept_member *)context)->mesh);
}

enum exit_code accept_run(const struct accept_request *given)
{
    const struct axis *tos = sweep_axis(&given->mesh.test->sweep, SETTING_OF(tos));
    struct accept_request request = *given;
    struct error usage;

    request.mesh.options.pattern = MESH_SAMPLE;
    request.check.dscp = tos->count ? tos->values[0] / 4 : UNSET;

    struct accept_member member = {
        &request, {.net = &request.mesh.net, .fingerprint = mesh_fingerprint(&request.mesh)}};
    const bool is_valid = mesh_check_request(&request.mesh, &usage) &&
                          expect_parse(request.check.expect, &(struct facts){0}, &usage);

    return job_run(&(struct job_request){.launch = &request.mesh.launch,
                                         .key = request.mesh.net.key,
                                         .timeout = request.mesh.net.timeout,
                                         .barrier_timeout = request.mesh.options.barrier_timeout,
                                         .usage = is_valid ? NULL : &usage,
                                         .coordinate = coordinate,
                                         .on_failure = record_failure,
                                         .coordinator_context = &request,
                                         .obey = obey,
                                         .leave = leave,
                                         .member_context = &member});
}
