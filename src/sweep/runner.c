#include "sweep/runner.h"

#include "sweep/analysis.h"
#include "sweep/exit_status.h"
#include "sweep/paths.h"
#include "util/clock.h"
#include "util/topology.h"
#include "util/wait.h"

#include <math.h>
#include <stdlib.h>

#define SHOW(run, event, ...) \
    ((run)->observer->event ? (run)->observer->event((run)->observer->context, __VA_ARGS__) : (void)0)

struct runner {
    const struct observer *observer;
    struct files files;
    struct rails rails;
    struct team *team;
    struct exit_status exit_status;
    struct progress progress;
    int64_t began, planned;

    const struct test_sweep *test;
    struct analysis analysis;
    struct summary *summaries; /* each rail's, then the total's */
    size_t summary_count;
    int64_t point_number, repeat;
};

static void clear_progress(const struct runner *run)
{
    if (run->observer->clear_progress)
        run->observer->clear_progress(run->observer->context);
}

static void show_progress(void *context)
{
    struct runner *run = context;
    struct progress *progress = &run->progress;
    const int64_t elapsed = now_ns() - run->began;

    progress->left = run->planned == UNSET ? UNSET : max64(run->planned - elapsed, 0);
    if (progress->done && (run->planned == UNSET || elapsed > run->planned))
        progress->left = (int64_t)fmin(
            (double)elapsed / (double)progress->done * (double)(progress->runs - progress->done), 1e18);
    SHOW(run, progress, progress);
}

static struct row_position save(struct runner *run, const char *rail, struct result *result)
{
    struct row *row = &result->row;
    const bool stands_for_the_point = row->kind == (run->rails.count > 1 ? KIND_TOTAL : KIND_POINT);

    row->point_number = run->point_number;
    row->repeat = run->repeat;
    row->knee = test_traits[run->test->kind].conclusion == CONCLUDE_KNEE && stands_for_the_point ? 0 : UNSET;
    text_copy(row->rail, sizeof row->rail, rail);
    text_copy(row->label, sizeof row->label, run->test->label);
    text_copy(row->sweep, sizeof row->sweep, run->test->name);
    const struct row_position mark =
        files_add_row(&run->files, row, stands_for_the_point ? &result->histogram : NULL);
    clear_progress(run);
    SHOW(run, result, result);
    return mark;
}

static void save_interval(void *context, const struct rail *rail, struct result *result)
{
    save(context, rail->name, result);
}

static void show_sample(void *context, double ns)
{
    SHOW((struct runner *)context, sample, ns);
}

static void show_wiring(void *context, const struct connected_info *connected_info)
{
    SHOW((struct runner *)context, connected, connected_info);
}

static bool adapt(void *context, const struct session *session, struct point *point, struct error *error)
{
    const struct test_sweep *test = ((struct runner *)context)->test;

    return !test->adapt || test->adapt(test->context, session, point, error);
}

static void keep(struct runner *run, struct summary *summary, const char *rail, struct result *result)
{
    const struct description where = test_sweep_locate(run->test, &result->row.point, rail);

    summary_add(summary, &result->row, &result->histogram, save(run, rail, result));
    if (result->row.kind == KIND_POINT)
        exit_status_add_row(&run->exit_status, &result->row, result->session || *rail ? where.text : "");
}

static bool may_go_on(const struct runner *run)
{
    return !stop_requested() && run->files.error.status == STATUS_OK && team_has_rails(run->team);
}

static void run_repeat(struct runner *run, const struct point *point)
{
    const struct team_hooks hooks = {run,           show_progress, max64(run->test->interval, 0),
                                     save_interval, show_sample,   run->test->accepts_read_back,
                                     adapt,         show_wiring};

    team_measure(run->team, point, &hooks);
    run->progress.done++;
    for (size_t i = 0; i < run->team->count; i++)
        if (run->team->members[i].takes_part)
            keep(run, &run->summaries[i], run->rails.list[i].name, &run->team->members[i].result);
    if (run->team->count > 1)
        keep(run, &run->summaries[run->team->count], "", &run->team->total);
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
        SHOW(run, summary, summary);
        if (summary->row.kind == KIND_POINT)
            analysis_judge(&run->analysis, summary);
        slowest = fmin(slowest, summary->row.msg_per_s);
    }
    const struct finding finding = finding_of(end - 1);
    analysis_add(&run->analysis, &finding);
    return slowest;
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
            analysis_add(&run->analysis, &(struct finding){.point = point, .msg_per_s = NAN, .p99 = NAN});
            run->progress.runs -= (size_t)test->repeat;
        }
    }
}

static bool run_test_sweep(struct runner *run, const struct test_sweep *test, struct error *error)
{
    bool ok = analysis_open(&run->analysis, test, &run->files, &run->exit_status.misses, error);

    run->test = test;
    run->summary_count = run->rails.count + (run->rails.count > 1);
    run->summaries = calloc(run->summary_count, sizeof *run->summaries);
    ok = ok && (run->summaries || out_of_memory(error));
    for (size_t i = 0; ok && i < run->summary_count; i++)
        ok = summary_open(&run->summaries[i], (size_t)test->repeat, error);
    if (ok) {
        SHOW(run, begin, test, run->rails.count);
        run_points(run);
        clear_progress(run);
        const char *conclusions = analysis_finish(&run->analysis);
        SHOW(run, end, conclusions);
    }
    for (size_t i = 0; run->summaries && i < run->summary_count; i++)
        summary_close(&run->summaries[i]);
    free(run->summaries);
    analysis_close(&run->analysis);
    return ok;
}

static void fit_to_rails(struct runner *run, struct test_sweep *tests, size_t count)
{
    bool has_met = false;

    for (const struct rail *rail = run->rails.list; rail < run->rails.list + run->rails.count; rail++)
        for (size_t i = 0; i < count && rail->client.connected; i++) {
            test_sweep_fit_devices(&tests[i], rail->client.session.ends);
            has_met = true;
        }
    if (!has_met)
        files_spare_earlier_results(&run->files);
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
    bool ok = topology_load(error) && rails_open(&run->rails, net, error) &&
              (run->team = team_open(&run->rails, error));

    if (ok)
        fit_to_rails(run, tests, count);
    for (size_t i = 0; ok && i < count && (!i || may_go_on(run)); i++)
        ok = run_test_sweep(run, &tests[i], error);
    if (ok && run->exit_status.has_result && run->progress.done < run->progress.runs && !stop_requested())
        print_error("stopped after %zu of %zu runs", run->progress.done, run->progress.runs);
    team_close(run->team);
    rails_close(&run->rails);
    return ok;
}

static bool fits_the_files(const struct test_sweep *tests, size_t count, const struct file_names *names,
                           struct error *error)
{
    size_t points = 0;

    for (size_t i = 0; i < count; i++)
        points += test_sweep_size(&tests[i]);
    return !names->prom || points <= MAX_PROM_POINTS ||
           fail(error, "--prom takes up to %d points, and this run has %zu; use --csv", MAX_PROM_POINTS,
                points);
}

enum exit_code run_test_sweeps(struct test_sweep *tests, size_t count, const struct net_options *net,
                               const struct file_names *names, const struct observer *observer)
{
    struct runner run = {.observer = observer};
    struct error error;

    if (!net_options_are_valid(net, &error) || !fits_the_files(tests, count, names, &error) ||
        !files_open(&run.files, names, &error)) {
        print_error("%s", error.text);
        return EXIT_USAGE;
    }
    if (!run_all(&run, tests, count, net, &error)) {
        print_error("%s", error.text);
        run.exit_status.has_failure = true;
    }
    if (!files_close(&run.files, &error)) {
        print_error("%s", error.text);
        run.exit_status.has_failure = true;
    }
    return exit_status_finish(&run.exit_status);
}
