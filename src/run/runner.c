#include "run/runner.h"

#include "config/validate.h"
#include "results/recorder.h"
#include "util/clock.h"
#include "util/topology.h"
#include "util/wait.h"

#include <math.h>
#include <stdlib.h>

/* One invocation's tests, run one after another. The members from test on describe the one in progress. */
struct runner {
    struct observer observer; /* the runner's own, with the caller's behind it */
    struct recorder recorder;
    struct rails rails;
    struct result total;
    struct progress progress;
    int64_t began, planned_time;
    bool has_files, has_lost_terminal, has_servers;

    const struct test_sweep *test;
    int64_t point_number, repeat;
    int64_t points_before; /* the number of the last point of the earlier tests */
    bool has_figures;

    /* Of the point in progress. */
    struct path_group *group; /* while it is being measured */
    LIST(double) repeats;     /* summary_figure() of each, for --precision */
    bool is_precise;
    double slowest_rate; /* among its rails, or NAN */
    struct row summary;  /* of the whole */
};

static void show_progress(void *context, const struct session *session)
{
    struct runner *run = context;
    struct progress *progress = &run->progress;
    const int64_t elapsed = now_ns() - run->began;

    (void)session;
    progress->left = run->planned_time == UNSET ? UNSET : max64(run->planned_time - elapsed, 0);
    if (progress->done && (run->planned_time == UNSET || elapsed > run->planned_time))
        progress->left = (int64_t)fmin(
            (double)elapsed / (double)progress->done * (double)(progress->runs - progress->done), 1e18);
    NOTIFY(&run->observer, on_progress, progress);
}

/* A run that will end by itself goes on without its terminal, as long as it has a file to write. */
static bool has_output(struct runner *run)
{
    run->has_lost_terminal |= ferror(stdout) && (!run->has_files || test_sweep_is_endless(run->test));
    return !run->has_lost_terminal && recorder_can_write(&run->recorder);
}

static bool may_go_on(struct runner *run)
{
    return has_output(run) && !stop_requested() && rails_are_usable(&run->rails);
}

static const char *heading_of(const struct runner *run, const struct error *failure)
{
    const struct observer *observer = run->observer.next;

    return failure && observer->heading_of ? observer->heading_of(failure) : NULL;
}

/* The rail is NULL for a total. */
static void save(struct runner *run, const struct rail *rail, struct result *result)
{
    struct row *row = &result->row;

    row->point_number = run->point_number;
    row->repeat = run->repeat;
    if (run->is_precise)
        row->planned_repeats = run->repeat;
    if (rail) {
        text_copy(row->rail, sizeof row->rail, rail->name);
        row_name_host(row, rail->host);
    }
    run->has_figures |= row_has_traffic(row);
    run->recorder.heading = heading_of(run, result->measured ? &result->measured->error : NULL);
    recorder_add_row(&run->recorder, row, &result->histogram);
    NOTIFY(&run->observer, on_row, result);
}

static void save_early_row(void *context, struct path *path, struct result *result)
{
    struct runner *run = context;
    const struct rail *rail = run->rails.list;

    while (&rail->path != path)
        rail++;
    save(run, rail, result);
    if (!has_output(run))
        paths_stop(run->group);
}

static void show_summary(void *context, const struct summary *summary)
{
    struct runner *run = context;

    NOTIFY(&run->observer, on_summary, summary);
    if (summary->row.part != UNSET)
        return;
    run->slowest_rate = fmin(run->slowest_rate,
                             summary->row.msg_per_s / (double)point_transfer_messages(&summary->row.point));
    run->summary = summary->row;
}

static void check_precision(struct runner *run, struct row *row)
{
    const double value = figure_get(summary_figure(&row->point), row);

    if (run->test->precision <= 0 || isnan(value) || !list_add(&run->repeats, value) ||
        run->repeats.count < FEWEST_FOR_PRECISION)
        return;

    const double margin = spread_margin_pct(spread_of(run->repeats.items, run->repeats.count));

    run->is_precise = margin <= run->test->precision;
    if (!run->is_precise && run->repeat == run->test->repeat)
        row_add_warning(
            row,
            "the mean is known only to %.2g%%, not to the %g%% of --precision; raise --repeat or --duration",
            margin, run->test->precision);
}

/* The steps of a load test follow from its peak, so without one they are no longer part of the plan. */
static void drop_steps_without_peak(struct runner *run, const struct point *point, const struct row *row)
{
    if (test_sweep_seeks_peak(run->test) && !point_is_paced(point) && row->status == STATUS_UNSUPPORTED &&
        run->repeat == 1)
        run->recorder.planned -= LOAD_STEPS * (int64_t)run->rails.count;
}

static void run_repeat(struct runner *run, const struct point *point)
{
    struct path *paths[MAX_RAILS];
    const struct result *results[MAX_RAILS];
    struct path_group group = {
        .paths = paths,
        .point = point,
        .options = {.observer = &run->observer,
                    .interval = max64(run->test->interval, 0),
                    .accepts_read_back = run->test->accepts_read_back},
        .on_row = save_early_row,
        .context = run,
        .shares_transfers = true,
        .shares_stream = run->has_servers && is_on(point->multicast),
    };

    for (struct rail *rail = run->rails.list; rail < run->rails.list + run->rails.count; rail++)
        if (!rail->is_out) {
            results[group.count] = &rail->path.result;
            paths[group.count++] = &rail->path;
        }
    if (!group.count)
        return;
    run->group = &group;
    paths_prepare(&group);
    paths_start(&group, NEVER);
    paths_finish(&group);
    run->group = NULL;
    run->progress.done++;

    struct result *whole = run->rails.count > 1 ? &run->total : &paths[0]->result;

    if (group.shares_stream)
        result_total_of_stream(whole, results, group.count);
    else if (whole == &run->total)
        result_total(whole, results, group.count);
    check_precision(run, &whole->row);
    drop_steps_without_peak(run, point, &whole->row);
    for (struct rail *rail = run->rails.list; rail < run->rails.list + run->rails.count; rail++)
        if (!rail->is_out) {
            save(run, rail, &rail->path.result);
            rail->is_out = rail->path.client.gone || rail->path.fault.status != STATUS_OK;
        }
    if (whole == &run->total)
        save(run, NULL, whole);
}

static void run_point(struct runner *run, const struct point *point)
{
    run->point_number++;
    run->repeat = 0;
    run->slowest_rate = NAN;
    do {
        run->repeat++;
        run_repeat(run, point);
    } while (run->repeat < run->test->repeat && !run->is_precise && may_go_on(run));
    if (run->is_precise)
        run->progress.runs -= (size_t)(run->test->repeat - run->repeat);
    run->is_precise = false;
    list_free(&run->repeats);
    recorder_end_point(&run->recorder);
}

/* Each dead label costs a timeout, so they are not all tried where none can work. */
static bool no_label_works(const struct runner *run)
{
    enum { LABELS_TO_GIVE_UP = 8 };

    if (!test_traits[run->test->kind].sweeps_flow_labels || run->has_figures)
        return false;
    if (run->summary.status == STATUS_UNSUPPORTED)
        return true;
    if (run->point_number - run->points_before < LABELS_TO_GIVE_UP)
        return false;
    print_error("the first %d flow labels all failed, so the fault is not in one path; see 'rdmabench check'",
                LABELS_TO_GIVE_UP);
    return true;
}

/* Runs the repeats that the conclusions ask for. False once they ask for none. */
static bool run_retests(struct runner *run)
{
    const int64_t last_number = run->point_number;
    struct answers answers;
    bool has_run = false;
    const bool concluded = conclude(&run->recorder.rows, &answers);

    for (const struct answer *answer = answers.list; concluded && answer < answers.list + answers.count;
         answer++)
        for (size_t i = 0; i < answer->retests.count && may_go_on(run); i++) {
            const struct retest *retest = &answer->retests.items[i];
            const struct point point =
                test_sweep_point(run->test, (size_t)(retest->point_number - run->points_before - 1), 0);

            run->progress.runs++;
            run->point_number = retest->point_number;
            run->repeat = retest->repeat;
            run_repeat(run, &point);
            recorder_end_point(&run->recorder);
            has_run = true;
        }
    run->point_number = last_number;
    answers_free(&answers);
    return has_run;
}

static void run_points(struct runner *run)
{
    const struct test_sweep *test = run->test;
    double peak = 0;

    for (size_t i = 0; i < test_sweep_size(test) && (may_go_on(run) || !run->point_number); i++) {
        const struct point point = test_sweep_point(test, i, peak);
        const bool is_peak = test_sweep_seeks_peak(test) && !point_is_paced(&point);

        if (is_peak || !isnan(peak))
            run_point(run, &point);
        else
            run->progress.runs -= (size_t)test->repeat;
        if (is_peak)
            peak = run->slowest_rate;
        if (no_label_works(run))
            return;
    }
    while (run_retests(run))
        continue;
}

static bool probe(void *context, const struct point *point, struct row *summary)
{
    struct runner *run = context;

    run_point(run, point);
    *summary = run->summary;
    return may_go_on(run);
}

/* The points that it did not need are no longer part of the plan. */
static void run_search(struct runner *run, const struct searcher *searcher)
{
    const struct client *first = &run->rails.list->path.client;
    const struct prober prober = {
        .ends = first->connected ? first->session.ends : NULL, .measure = probe, .context = run};
    struct error error;

    if (!searcher->search(searcher->context, &prober, &error)) {
        print_error("%s", error.text);
        run->recorder.lacks_memory = true;
    }

    const int64_t unused = (int64_t)searcher->most_points - (run->point_number - run->points_before);

    if (may_go_on(run))
        run->recorder.planned -= unused * (int64_t)run->rails.count;
    run->progress.runs -= (size_t)(unused * run->test->repeat);
}

void describe_ends(const struct net_options *net, char *text, size_t size)
{
    const char *const options[][2] = {{"--bind", net->sources},
                                      {"--device", net->devices},
                                      {"--server-device", net->server_devices},
                                      {"--gpu", net->gpus},
                                      {"--server-gpu", net->server_gpus},
                                      {"--cpus", net->cpus},
                                      {"--server-cpus", net->server_cpus}};

    text_append(text, size, "%s%s%s", net->hosts, net->tcp ? " --tcp" : "",
                net->all_rails ? " --all-rails" : "");
    if (net->port != UNSET)
        text_append(text, size, " --port %d", (int)net->port);
    if (net->gid_index != UNSET)
        text_append(text, size, " --gid-index %d", (int)net->gid_index);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (*options[i][1])
            text_append(text, size, " %s %s", options[i][0], options[i][1]);
}

static void run_test(struct runner *run, const struct test_sweep *test, const struct net_options *net)
{
    struct sweep_rows *rows = &run->recorder.rows;
    struct answers answers;

    run->test = test;
    run->points_before = run->point_number;
    run->has_figures = false;
    recorder_begin_test(&run->recorder, test, run->rails.count > 1);
    describe_ends(net, rows->path_arguments, sizeof rows->path_arguments);
    NOTIFY(&run->observer, on_test_begin, test, run->rails.count);
    if (test->searcher)
        run_search(run, test->searcher);
    else
        run_points(run);
    recorder_end_test(&run->recorder, &answers);
    NOTIFY(&run->observer, on_test_end, &answers);
    answers_free(&answers);
}

static void plan(struct runner *run, struct test_sweep *tests, size_t count)
{
    for (const struct rail *rail = run->rails.list; rail < run->rails.list + run->rails.count; rail++)
        for (size_t i = 0; i < count && rail->path.client.connected; i++)
            test_sweep_fit_devices(&tests[i], rail->path.client.session.ends);
    for (const struct test_sweep *test = tests; test < tests + count; test++) {
        const size_t points = test->searcher ? test->searcher->most_points : test_sweep_size(test);
        const int64_t time = test->searcher ? UNSET : test_sweep_planned_time(test);

        run->recorder.planned += (int64_t)(points * run->rails.count);
        run->progress.runs += points * (size_t)test->repeat;
        run->planned_time = time == UNSET || run->planned_time == UNSET
                                ? UNSET
                                : min64(run->planned_time + time, INT64_MAX / 4);
    }
    run->began = now_ns();
}

static bool has_multicast(const struct test_sweep *test)
{
    const struct axis *axis = sweep_axis(&test->sweep, SETTING_OF(multicast));

    for (size_t i = 0; i < axis->count; i++)
        if (is_on(axis->values[i]))
            return true;
    return false;
}

static bool check_shared_stream(const struct test_sweep *test, struct error *error)
{
    for (size_t i = 0; i < test_sweep_size(test); i++) {
        struct point point = test_sweep_point(test, i, 0);

        point_fill_defaults(&point);
        if (is_on(point.multicast) && !point_suits_shared_stream(&point, error))
            return false;
    }
    return true;
}

static bool check_request(const struct test_sweep *tests, size_t count, const struct net_options *net,
                          const struct file_names *names, struct error *error)
{
    size_t points = 0;

    for (const struct test_sweep *test = tests; test < tests + count; test++) {
        const struct axis *transfers = sweep_axis(&test->sweep, SETTING_OF(transfer));

        points += test_sweep_size(test);
        if (!net_options_have_rails(net))
            continue;
        if (test_traits[test->kind].takes_one_rail)
            return fail(error, "%s tests one rail at a time; give one HOST and one --device",
                        test_names[test->kind]);
        if (net_options_have_servers(net) && has_multicast(test) && !check_shared_stream(test, error))
            return false;
        if (transfers->count && test_sweep_server_posts(test))
            return fail(error, "a transfer over several rails starts at the client; leave out --reverse and "
                               "--bidirectional");
    }
    if (names->prom && points > MAX_PROM_POINTS)
        return fail(error, "--prom takes up to %d points, and this run has %zu; use --csv", MAX_PROM_POINTS,
                    points);
    return net_options_are_valid(net, error);
}

enum exit_code run_test_sweeps(struct test_sweep *tests, size_t count, const struct net_options *net,
                               const struct file_names *names, const struct observer *observer)
{
    struct runner run = {.observer = {.context = &run, .next = observer, .on_tick = show_progress},
                         .test = tests,
                         .has_servers = net_options_have_servers(net),
                         .has_files = names->csv || names->json || names->histogram || names->prom};
    struct net_options rails_net = *net;
    struct error error;

    for (size_t i = 0; i < count; i++)
        rails_net.shares_port |= run.has_servers && has_multicast(&tests[i]);
    if (!check_request(tests, count, net, names, &error) || !recorder_open(&run.recorder, names, &error)) {
        print_error("%s", error.text);
        return EXIT_USAGE;
    }
    if (topology_load(&error) && rails_open(&run.rails, &rails_net, &error)) {
        run.recorder.on_summary = show_summary;
        run.recorder.context = &run;
        plan(&run, tests, count);
        for (size_t i = 0; i < count && (!i || may_go_on(&run)); i++)
            run_test(&run, &tests[i], net);
    } else {
        run.recorder.heading = heading_of(&run, &error);
        recorder_fail(&run.recorder, tests, net->hosts, &error);
    }
    rails_close(&run.rails);
    if (run.has_lost_terminal) {
        print_error("standard output is closed or full, so the run has ended");
        run.recorder.gate.has_failure = true;
    }
    return recorder_close(&run.recorder);
}
