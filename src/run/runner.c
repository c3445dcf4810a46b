#include "run/runner.h"

#include "results/analysis.h"
#include "results/exit_status.h"

#include "session/parts.h"
#include "util/clock.h"
#include "util/topology.h"
#include "util/wait.h"

#include <math.h>
#include <stdlib.h>

/* One invocation's tests, run one after another. The members from test on describe the one in progress. */
struct runner {
    struct observer observer; /* the runner's own, with the caller's behind it */
    struct files files;
    struct rails rails;
    const struct net_options *net;
    struct result part, total; /* a part is an interval, a QP, a class or a step */
    struct exit_status exit_status;
    struct progress progress;
    int64_t began, planned;

    const struct test_sweep *test;
    struct analysis analysis;
    struct summary *summaries; /* each rail's, then the total's, then those of each rail's classes or steps */
    size_t summary_count;
    int64_t point_number, repeat;
    int64_t points_before;    /* the number of the last point of the earlier tests */
    struct path_group *group; /* while a point is being measured */
    bool has_lost_output;
    bool test_has_figures;
};

static void show_progress(void *context, const struct session *session)
{
    struct runner *run = context;
    struct progress *progress = &run->progress;
    const int64_t elapsed = now_ns() - run->began;

    (void)session;
    progress->left = run->planned == UNSET ? UNSET : max64(run->planned - elapsed, 0);
    if (progress->done && (run->planned == UNSET || elapsed > run->planned))
        progress->left = (int64_t)fmin(
            (double)elapsed / (double)progress->done * (double)(progress->runs - progress->done), 1e18);
    NOTIFY(&run->observer, on_progress, progress);
}

static bool stands_for_the_point(const struct runner *run, const struct row *row)
{
    return row->kind == (run->rails.count > 1 ? KIND_TOTAL : KIND_POINT);
}

/* A run that will end by itself goes on without its terminal, as long as it has a file to write. */
static void check_output(struct runner *run)
{
    const bool has_file =
        run->files.csv.path || run->files.json.path || run->files.histogram.path || run->files.prom;

    if (ferror(stdout) && (!has_file || run->exit_status.is_endless))
        run->has_lost_output = true;
    if (run->files.error.status != STATUS_OK)
        run->has_lost_output = true;
}

static void save(struct runner *run, const char *rail, struct result *result)
{
    struct row *row = &result->row;
    const bool is_the_point = stands_for_the_point(run, row);

    row->point_number = run->point_number;
    row->repeat = run->repeat;
    text_copy(row->rail, sizeof row->rail, rail);
    text_copy(row->label, sizeof row->label, run->test->label);
    text_copy(row->sweep, sizeof row->sweep, run->test->name);
    analysis_add_row(&run->analysis, row, is_the_point);
    files_add_row(&run->files, row,
                  is_the_point || (row->part != UNSET && run->rails.count == 1) ? &result->histogram : NULL);
    NOTIFY(&run->observer, on_row, result);
    check_output(run);
}

static const struct rail *rail_of(const struct runner *run, const struct session *session)
{
    const struct rail *rail = run->rails.list;

    while (&rail->path.client.session != session)
        rail++;
    return rail;
}

static void save_interval(void *context, const struct session *session, const struct point_result *interval)
{
    struct runner *run = context;

    result_make(&run->part, session, interval, KIND_INTERVAL);
    if (row_has_traffic(&run->part.row))
        save(run, rail_of(run, session)->name, &run->part);
    if (run->has_lost_output)
        paths_stop(run->group);
}

static void save_qp(void *context, const struct session *session, const struct point_result *point,
                    const struct qp_figures *qp)
{
    struct runner *run = context;

    result_of_qp(&run->part, session, point, qp);
    save(run, rail_of(run, session)->name, &run->part);
}

static size_t whole_summary_count(const struct runner *run)
{
    return run->rails.count + (run->rails.count > 1);
}

static void save_part(void *context, const struct session *session, const struct point_result *point,
                      size_t index, const struct histogram *histogram)
{
    struct runner *run = context;
    const struct rail *rail = rail_of(run, session);

    result_of_part(&run->part, session, point, index, histogram);
    if (!row_has_traffic(&run->part.row))
        return;
    save(run, rail->name, &run->part);
    summary_add(
        &run->summaries[whole_summary_count(run) + (size_t)(rail - run->rails.list) * MAX_PARTS + index],
        &run->part.row, histogram);
}

static const char *heading_of(const struct runner *run, const struct error *failure)
{
    const struct observer *observer = run->observer.next;

    return failure && observer->heading_of ? observer->heading_of(failure) : NULL;
}

static void keep(struct runner *run, struct summary *summary, const char *rail, struct result *result)
{
    const struct description where = test_sweep_locate(run->test, &result->row.point, rail);

    save(run, rail, result);
    run->test_has_figures |= row_has_traffic(&result->row);
    summary_add(summary, &result->row, &result->histogram);
    if (result->row.kind == KIND_POINT)
        exit_status_add_row(&run->exit_status, &result->row, result->session || *rail ? where.text : "",
                            heading_of(run, result->measured ? &result->measured->error : NULL));
}

static bool may_go_on(const struct runner *run)
{
    return !stop_requested() && !run->has_lost_output && rails_are_usable(&run->rails);
}

static void measure_on_rails(struct runner *run, const struct point *point)
{
    struct path *paths[MAX_RAILS];
    struct path_group group = {
        .paths = paths,
        .point = point,
        .options = {.observer = &run->observer,
                    .interval = max64(run->test->interval, 0),
                    .accepts_read_back = run->test->accepts_read_back},
    };

    for (size_t i = 0; i < run->rails.count; i++)
        if (!run->rails.list[i].is_out)
            paths[group.count++] = &run->rails.list[i].path;
    run->group = &group;
    paths_prepare(&group);
    paths_start(&group, NEVER);
    paths_finish(&group);
    run->group = NULL;
}

static void run_repeat(struct runner *run, const struct point *point)
{
    const struct result *results[MAX_RAILS];
    size_t count = 0;

    measure_on_rails(run, point);
    run->progress.done++;
    for (size_t i = 0; i < run->rails.count; i++) {
        struct rail *rail = &run->rails.list[i];
        struct result *result = &rail->path.result;

        if (rail->is_out)
            continue;
        /* A server that never answered has not told its name. */
        if (!*result->row.server)
            text_copy(result->row.server, sizeof result->row.server, rail->host);
        text_clean(result->row.server);
        keep(run, &run->summaries[i], rail->name, result);
        results[count++] = result;
        rail->is_out = rail->path.client.gone || rail->path.fault.status != STATUS_OK;
    }
    if (run->rails.count > 1 && count) {
        result_total(&run->total, results, count);
        keep(run, &run->summaries[run->rails.count], "", &run->total);
    }
}

/* Returns its rate on each rail, or NAN. */
static double run_repeats(struct runner *run, const struct point *point)
{
    struct summary *const end = run->summaries + run->summary_count;
    double slowest = NAN;

    run->point_number++;
    for (struct summary *summary = run->summaries; summary < end; summary++)
        summary_restart(summary);
    run->repeat = 0;
    do {
        run->repeat++;
        run_repeat(run, point);
    } while (run->repeat < run->test->repeat && may_go_on(run));
    for (struct summary *summary = run->summaries; summary < end; summary++) {
        if (!summary->runs)
            continue;
        summary_finish(summary);
        files_add_summary(&run->files, &summary->row, &summary->histogram);
        NOTIFY(&run->observer, on_summary, summary);
        analysis_add_summary(&run->analysis, summary, stands_for_the_point(run, &summary->row));
        if (summary->row.part == UNSET)
            slowest = fmin(slowest, summary->row.msg_per_s);
    }
    check_output(run);
    return slowest;
}

static bool seeks_bad_paths(const struct test_sweep *test)
{
    return test_traits[test->kind].conclusion == CONCLUDE_PATHS;
}

/* Each dead label costs a timeout, so paths does not try them all where none can work. */
static bool no_label_works(const struct runner *run)
{
    enum { LABELS_TO_GIVE_UP = 8 };

    if (!seeks_bad_paths(run->test) || run->test_has_figures)
        return false;
    if (run->summaries->row.status == STATUS_UNSUPPORTED)
        return true;
    if (run->point_number - run->points_before < LABELS_TO_GIVE_UP)
        return false;
    print_error("the first %d flow labels all failed, so the fault is not in one path; see 'rdmabench check'",
                LABELS_TO_GIVE_UP);
    return true;
}

static void retest(struct runner *run, struct row_position position)
{
    const struct point point =
        test_sweep_point(run->test, (size_t)(position.point_number - run->points_before - 1), 0);
    const int64_t last_number = run->point_number;

    run->progress.runs++;
    run->point_number = position.point_number;
    run->repeat = position.repeat;
    summary_restart(run->summaries);
    run_repeat(run, &point);
    summary_finish(run->summaries);
    NOTIFY(&run->observer, on_summary, run->summaries);
    run->point_number = last_number;
}

/* Runs the repeats that the conclusions ask for. False once they ask for none. */
static bool retest_suspects(struct runner *run)
{
    struct answers answers;
    bool has_run = false;

    const bool concluded = conclude(&run->analysis.rows, &answers);
    for (size_t i = 0; concluded && i < answers.count; i++) {
        const struct buffer *retests = &answers.list[i].retests;

        for (size_t k = 0; k < retests->size / sizeof(struct row_position) && may_go_on(run); k++) {
            retest(run, ((const struct row_position *)retests->data)[k]);
            has_run = true;
        }
    }
    answers_free(&answers);
    return has_run && !run->analysis.lacks_memory;
}

static void run_points(struct runner *run)
{
    const struct test_sweep *test = run->test;
    double peak = 0;

    for (size_t i = 0; i < test_sweep_size(test) && (may_go_on(run) || !run->point_number); i++) {
        const struct point point = test_sweep_point(test, i, peak);
        const bool is_peak = test_sweep_seeks_peak(test) && !point_is_paced(&point);

        if (is_peak || !isnan(peak)) {
            const double rate = run_repeats(run, &point);

            peak = is_peak ? rate : peak;
        } else {
            run->progress.runs -= (size_t)test->repeat;
        }
        if (no_label_works(run))
            return;
    }
    for (bool again = seeks_bad_paths(test); again;)
        again = retest_suspects(run);
}

static bool open_summaries(struct runner *run, struct error *error)
{
    const bool has_parts =
        test_traits[run->test->kind].only_settings || sweep_axis(&run->test->sweep, SETTING_OF(mix))->count;

    run->summary_count = whole_summary_count(run) + (has_parts ? run->rails.count * MAX_PARTS : 0);
    run->summaries = calloc(run->summary_count, sizeof *run->summaries);
    if (!run->summaries)
        return out_of_memory(error);
    for (size_t i = 0; i < run->summary_count; i++)
        if (!summary_open(&run->summaries[i], (size_t)run->test->repeat, error))
            return false;
    return true;
}

static void describe_path(const struct net_options *net, char *text, size_t size)
{
    const char *const options[][2] = {
        {"--bind", net->sources}, {"--device", net->devices}, {"--server-device", net->server_devices}};

    text_append(text, size, "%s%s", net->hosts, net->tcp ? " --tcp" : "");
    if (net->port != UNSET)
        text_append(text, size, " --port %d", (int)net->port);
    if (net->gid_index != UNSET)
        text_append(text, size, " --gid-index %d", (int)net->gid_index);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (*options[i][1])
            text_append(text, size, " %s %s", options[i][0], options[i][1]);
}

/* The failed rows of dead paths are what the test is for, and no failure of the run. */
static void take_answers(struct runner *run, const struct answers *answers, bool had_failure)
{
    for (size_t i = 0; i < answers->count; i++) {
        if (!answers->list[i].found_fault)
            continue;
        run->exit_status.has_bad_path = true;
        if (rails_are_usable(&run->rails))
            run->exit_status.has_failure = had_failure;
    }
    NOTIFY(&run->observer, on_test_end, answers);
}

static bool run_test_sweep(struct runner *run, const struct test_sweep *test, struct error *error)
{
    const bool had_failure = run->exit_status.has_failure;

    run->test = test;
    run->points_before = run->point_number;
    run->test_has_figures = false;
    run->analysis = analysis_for(test, &run->files, &run->exit_status.gate);
    describe_path(run->net, run->analysis.rows.path_arguments, sizeof run->analysis.rows.path_arguments);
    run->exit_status.is_endless = test_sweep_is_endless(test);

    bool ok = open_summaries(run, error);

    if (ok) {
        struct answers answers;

        NOTIFY(&run->observer, on_test_begin, test, run->rails.count);
        run_points(run);
        ok = analysis_finish(&run->analysis, &answers, error);
        if (ok)
            take_answers(run, &answers, had_failure);
        answers_free(&answers);
    }
    for (size_t i = 0; run->summaries && i < run->summary_count; i++)
        summary_close(&run->summaries[i]);
    free(run->summaries);
    return ok;
}

static void fit_to_rails(struct runner *run, struct test_sweep *tests, size_t count)
{
    for (const struct rail *rail = run->rails.list; rail < run->rails.list + run->rails.count; rail++)
        for (size_t i = 0; i < count && rail->path.client.connected; i++)
            test_sweep_fit_devices(&tests[i], rail->path.client.session.ends);
    for (const struct test_sweep *test = tests; test < tests + count; test++) {
        const int64_t time = test_sweep_planned_time(test);

        run->progress.runs += test_sweep_size(test) * (size_t)test->repeat;
        run->planned =
            time == UNSET || run->planned == UNSET ? UNSET : min64(run->planned + time, INT64_MAX / 4);
    }
    run->began = now_ns();
}

static bool run_all(struct runner *run, struct test_sweep *tests, size_t count, const struct net_options *net,
                    struct error *error)
{
    bool ok = topology_load(error) && rails_open(&run->rails, net, error);

    if (ok)
        fit_to_rails(run, tests, count);
    for (size_t i = 0; ok && i < count && (!i || may_go_on(run)); i++)
        ok = run_test_sweep(run, &tests[i], error);
    if (ok && run->exit_status.has_result && run->progress.done < run->progress.runs && !stop_requested())
        print_error("stopped after %zu of %zu runs", run->progress.done, run->progress.runs);

    rails_close(&run->rails);
    return ok;
}

static bool fits_the_files(const struct test_sweep *tests, size_t count, const struct file_names *names,
                           struct error *error)
{
    size_t points = 0;

    for (size_t i = 0; i < count; i++)
        points += test_sweep_size(&tests[i]);
    if (names->prom && points > MAX_PROM_POINTS)
        return fail(error, "--prom takes up to %d points, and this run has %zu; use --csv", MAX_PROM_POINTS,
                    points);
    return true;
}

static bool fits_the_rails(const struct test_sweep *tests, size_t count, const struct net_options *net,
                           struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if ((seeks_bad_paths(&tests[i]) || test_traits[tests[i].kind].only_settings) &&
            net_options_have_rails(net))
            return fail(error, "%s tests one rail at a time; give one HOST and one --device",
                        test_names[tests[i].kind]);
    return true;
}

enum exit_code run_test_sweeps(struct test_sweep *tests, size_t count, const struct net_options *net,
                               const struct file_names *names, const struct observer *observer)
{
    struct runner run = {.observer = {.context = &run,
                                      .next = observer,
                                      .on_tick = show_progress,
                                      .on_interval = save_interval,
                                      .on_qp = save_qp,
                                      .on_part = save_part},
                         .net = net};
    struct error error;

    if (!net_options_are_valid(net, &error) || !fits_the_files(tests, count, names, &error) ||
        !fits_the_rails(tests, count, net, &error) || !files_open(&run.files, names, &error)) {
        print_error("%s", error.text);
        return EXIT_USAGE;
    }
    if (!run_all(&run, tests, count, net, &error)) {
        print_error_as(heading_of(&run, &error), "%s", error.text);
        run.exit_status.has_failure = true;
    }
    if (!files_close(&run.files, &error)) {
        print_error("%s", error.text);
        run.exit_status.has_failure = true;
    }
    if (run.has_lost_output && run.files.error.status == STATUS_OK) {
        print_error("standard output is closed or full, so the run has ended");
        run.exit_status.has_failure = true;
    }
    return exit_status_finish(&run.exit_status, files_take_standard_output(names) ? stderr : stdout);
}
