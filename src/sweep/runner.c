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
    ((run)->screen->event ? (run)->screen->event((run)->screen->context, __VA_ARGS__) : (void)0)

struct run {
    const struct screen *screen;
    struct files files;
    struct rails rails;
    struct team *team;
    struct score score;
    struct progress progress;
    int64_t began, planned;

    const struct study *study;
    struct analysis analysis;
    struct summary *summaries; /* each rail's, then the total's */
    size_t summary_count;
    int64_t point_number, repeat;
};

static void clear_progress(const struct run *run)
{
    if (run->screen->clear_progress)
        run->screen->clear_progress(run->screen->context);
}

static void show_progress(void *context)
{
    struct run *run = context;
    struct progress *progress = &run->progress;
    const int64_t elapsed = now_ns() - run->began;

    progress->left = run->planned == UNSET ? UNSET : max64(run->planned - elapsed, 0);
    if (progress->done && (run->planned == UNSET || elapsed > run->planned))
        progress->left = (int64_t)fmin(
            (double)elapsed / (double)progress->done * (double)(progress->runs - progress->done), 1e18);
    SHOW(run, progress, progress);
}

static struct bookmark save(struct run *run, const char *rail, struct result *result)
{
    struct row *row = &result->row;
    const bool stands_for_the_point = row->kind == (run->rails.count > 1 ? KIND_TOTAL : KIND_POINT);

    row->point_number = run->point_number;
    row->repeat = run->repeat;
    row->knee = run->study->test == TEST_DEPTH && stands_for_the_point ? 0 : UNSET;
    text_copy(row->rail, sizeof row->rail, rail);
    text_copy(row->label, sizeof row->label, run->study->label);
    text_copy(row->sweep, sizeof row->sweep, run->study->name);
    const struct bookmark mark =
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
    SHOW((struct run *)context, sample, ns);
}

static void show_wiring(void *context, const struct wiring *wiring)
{
    SHOW((struct run *)context, connected, wiring);
}

static bool adapt(void *context, const struct session *session, struct point *point, struct error *error)
{
    const struct study *study = ((struct run *)context)->study;

    return !study->adapt || study->adapt(study->context, session, point, error);
}

static void keep(struct run *run, struct summary *summary, const char *rail, struct result *result)
{
    const struct description where = study_locate(run->study, &result->row.point, rail);

    summary_add(summary, &result->row, &result->histogram, save(run, rail, result));
    if (result->row.kind == KIND_POINT)
        score_row(&run->score, &result->row, result->session || *rail ? where.text : "");
}

static bool may_go_on(const struct run *run)
{
    return !stop_requested() && run->files.error.status == STATUS_OK && team_has_rails(run->team);
}

static void run_repeat(struct run *run, const struct point *point)
{
    const struct team_hooks hooks = {run,           show_progress, max64(run->study->interval, 0),
                                     save_interval, show_sample,   run->study->accepts_read_back,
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
static double run_point(struct run *run, const struct point *point)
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
    } while (run->repeat < run->study->repeat && may_go_on(run));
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

static void run_points(struct run *run)
{
    const struct study *study = run->study;
    double peak = 0;

    for (size_t i = 0; i < study_size(study) && (may_go_on(run) || !run->point_number); i++) {
        const struct point point = study_point(study, i, peak);
        const bool is_peak = study_seeks_peak(study) && !point_is_paced(&point);

        if (is_peak || !isnan(peak)) {
            const double rate = run_point(run, &point);

            peak = is_peak ? rate : peak;
        } else {
            analysis_add(&run->analysis, &(struct finding){.point = point, .msg_per_s = NAN, .p99 = NAN});
            run->progress.runs -= (size_t)study->repeat;
        }
    }
}

static bool run_study(struct run *run, const struct study *study, struct error *error)
{
    bool ok = analysis_open(&run->analysis, study, &run->files, &run->score.misses, error);

    run->study = study;
    run->summary_count = run->rails.count + (run->rails.count > 1);
    run->summaries = calloc(run->summary_count, sizeof *run->summaries);
    ok = ok && (run->summaries || out_of_memory(error));
    for (size_t i = 0; ok && i < run->summary_count; i++)
        ok = summary_open(&run->summaries[i], (size_t)study->repeat, error);
    if (ok) {
        SHOW(run, begin, study, run->rails.count);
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

static void fit_to_rails(struct run *run, struct study *studies, size_t count)
{
    bool has_met = false;

    for (const struct rail *rail = run->rails.list; rail < run->rails.list + run->rails.count; rail++)
        for (size_t i = 0; i < count && rail->client.connected; i++) {
            study_fit(&studies[i], rail->client.session.ends);
            has_met = true;
        }
    if (!has_met)
        files_spare_earlier_results(&run->files);
    for (const struct study *study = studies; study < studies + count; study++) {
        const int64_t time = study_planned_time(study);

        run->progress.runs += study_size(study) * (size_t)study->repeat;
        run->planned =
            time == UNSET || run->planned == UNSET ? UNSET : min64(run->planned + time, INT64_MAX / 4);
    }
    run->began = now_ns();
}

static bool run_all(struct run *run, struct study *studies, size_t count, const struct reach *reach,
                    struct error *error)
{
    bool ok = topology_load(error) && rails_open(&run->rails, reach, error) &&
              (run->team = team_open(&run->rails, error));

    if (ok)
        fit_to_rails(run, studies, count);
    for (size_t i = 0; ok && i < count && (!i || may_go_on(run)); i++)
        ok = run_study(run, &studies[i], error);
    if (ok && run->score.has_result && run->progress.done < run->progress.runs && !stop_requested())
        complain("stopped after %zu of %zu runs", run->progress.done, run->progress.runs);
    team_close(run->team);
    rails_close(&run->rails);
    return ok;
}

static bool fits_the_files(const struct study *studies, size_t count, const struct file_names *names,
                           struct error *error)
{
    size_t points = 0;

    for (size_t i = 0; i < count; i++)
        points += study_size(&studies[i]);
    return !names->prom || points <= MAX_PROM_POINTS ||
           fail(error, "--prom takes up to %d points, and this run has %zu; use --csv", MAX_PROM_POINTS,
                points);
}

enum exit_code run_studies(struct study *studies, size_t count, const struct reach *reach,
                           const struct file_names *names, const struct screen *screen)
{
    struct run run = {.screen = screen};
    struct error error;

    if (!reach_is_valid(reach, &error) || !fits_the_files(studies, count, names, &error) ||
        !files_open(&run.files, names, &error)) {
        complain("%s", error.text);
        return EXIT_USAGE;
    }
    if (!run_all(&run, studies, count, reach, &error)) {
        complain("%s", error.text);
        run.score.has_failure = true;
    }
    if (!files_close(&run.files, &error)) {
        complain("%s", error.text);
        run.score.has_failure = true;
    }
    return score_finish(&run.score);
}
