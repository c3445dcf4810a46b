#include "results/recorder.h"

#include "config/validate.h"
#include "results/thresholds.h"
#include "util/wait.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* It stands in a saved row until the verdict is known, and so stays there if the run is killed. */
static const char not_judged_yet[] = "the run ended before this row was judged";

bool recorder_open(struct recorder *recorder, const struct file_names *names, struct error *error)
{
    *recorder = (struct recorder){.out = files_take_standard_output(names) ? stderr : stdout};
    return files_open(&recorder->files, names, error);
}

void recorder_begin_test(struct recorder *recorder, const struct test_sweep *test, bool has_totals)
{
    recorder->test = test;
    recorder->whole = has_totals ? KIND_TOTAL : KIND_POINT;
    for (const struct setting *const *setting = cliff_subjects; *setting; setting++)
        recorder->rows.seeks_cliff |= test_sweep_varies(test, *setting) && !test->is_searched;
}

static enum conclusion conclusion_of(const struct recorder *recorder)
{
    return test_traits[recorder->test->kind].conclusion;
}

/*
 * The bounds of `depth` hold at the knee only. So its points wait until every curve through them is whole:
 * such a block has each value of the swept setting, and of all settings that vary faster.
 */
static size_t block_size_of(const struct test_sweep *test)
{
    for (const struct setting *const *setting = knee_subjects; *setting; setting++)
        if (test_sweep_varies(test, *setting))
            return sweep_axis(&test->sweep, *setting)->count * sweep_stride(&test->sweep, *setting);
    return 1;
}

/* Each rail is judged by itself. In `depth` the knee is that of the total, and so is the verdict. */
static void judge(const struct recorder *recorder, struct row *row, struct open_row *open)
{
    const struct test_sweep *test = recorder->test;

    if (conclusion_of(recorder) != CONCLUDE_KNEE) {
        if (row->kind != KIND_TOTAL)
            thresholds_judge(test, row);
        return;
    }
    if (row->kind == KIND_POINT || row->kind == recorder->whole)
        thresholds_judge_health(test, row);
    if (row->kind == recorder->whole)
        row->knee = 0;
    open->waits_for_knee = row->verdict == UNSET && (row->kind != KIND_POINT || row->kind == recorder->whole);
    if (open->waits_for_knee)
        thresholds_judge(test, row);
}

static bool is_compared_later(const struct recorder *recorder, const struct row *row)
{
    return row->kind == KIND_POINT && (row_is_mesh(row) || conclusion_of(recorder) == CONCLUDE_PATHS);
}

/* A row is saved at once, but never with a verdict that it may yet lose. */
static void save(struct recorder *recorder, const struct row *row, const struct histogram *histogram,
                 struct open_row *open)
{
    struct row saved = *row;

    if (row->knee != UNSET || open->waits_for_knee || is_compared_later(recorder, row))
        files_hold(&recorder->files);
    if (open->waits_for_knee ? row->verdict != UNSET && row->kind != KIND_INTERVAL
                             : is_compared_later(recorder, row) && row->verdict == ROW_PASSES) {
        saved.verdict = ROW_CANNOT_TELL;
        saved.threshold_ratio = NAN;
        text_copy(saved.missed, sizeof saved.missed, not_judged_yet);
        open->is_revised = true;
    }
    open->place = files_add_row(&recorder->files, &saved, histogram);
}

static struct summary *summary_for(struct recorder *recorder, const struct row *row)
{
    struct {
        int64_t kind, part, sender_rank, receiver_rank;
        char rail[sizeof row->rail];
    } key = {row->kind, row->part, row->sender_rank, row->receiver_rank, ""};
    uint32_t id;

    text_copy(key.rail, sizeof key.rail, row->rail);
    if (!list_reserve(&recorder->summaries, 1) || /* NOLINT(bugprone-sizeof-expression): a list of pointers */
        !intern_add(&recorder->summary_keys, &key, sizeof key - sizeof key.rail + strlen(key.rail), &id))
        return NULL;
    if (id == recorder->summaries.count)
        recorder->summaries.items[recorder->summaries.count++] = calloc(1, sizeof(struct summary));
    return recorder->summaries.items[id];
}

/* A failure is printed at once, and those like it at the end. */
static void tell_of_failure(struct recorder *recorder, const struct row *row, const char *where)
{
    if (row->kind == KIND_POINT && row->status == STATUS_UNSUPPORTED)
        message_counts_add(&recorder->refusals, "", row->error);
    if (row->kind != KIND_POINT || row->status != STATUS_FAILED || recorder->cause_was_told)
        return;
    if (recorder->failures.count < MESSAGE_KINDS &&
        message_counts_add(&recorder->failures, where, row->error))
        print_error_as(recorder->heading, "%s%s%s", where, *where ? ": " : "", row->error);
}

static void keep_for_conclusions(struct recorder *recorder, const struct row *row)
{
    if ((row->kind != recorder->whole && row->kind != KIND_CLASS) || row_is_mesh(row))
        return;
    if (!sweep_rows_add(&recorder->rows, row) ||
        (row->knee != UNSET && !sweep_rows_add(&recorder->block, row)))
        recorder->lacks_memory = true;
}

static struct description locate(const struct test_sweep *test, const struct row *row)
{
    struct description where = test_sweep_locate(test, &row->point, row->rail);

    if (row->kind == KIND_CLASS)
        text_append(where.text, sizeof where.text, "%s%s:%s", *where.text ? ", " : "",
                    op_names[row->point.op], setting_show(SETTING_OF(size), row->point.size).text);
    return where;
}

void recorder_add_row(struct recorder *recorder, struct row *row, const struct histogram *histogram)
{
    const struct test_sweep *test = recorder->test;
    const struct description where = locate(test, row);
    const bool has_buckets =
        row->kind == recorder->whole || (row->part != UNSET && recorder->whole == KIND_POINT);
    struct open_row open = {.series = SIZE_MAX};

    row->planned = recorder->planned ? recorder->planned : UNSET;
    row->planned_repeats = or_default(row->planned_repeats, test->repeat);
    text_copy(row->label, sizeof row->label, test->label);
    if (!*row->sweep)
        text_copy(row->sweep, sizeof row->sweep, test->name);
    judge(recorder, row, &open);
    save(recorder, row, has_buckets ? histogram : NULL, &open);
    keep_for_conclusions(recorder, row);

    struct gate_row *kept = gate_add_row(&recorder->gate, row, where.text);

    if (kept) {
        kept->was_told = recorder->cause_was_told;
        kept->tag = recorder->open_rows.count;
        recorder->lacks_memory |= !list_add(&recorder->open_rows, open);
    }
    /* A point that never reached its server would have failed in the same way with any settings. */
    tell_of_failure(recorder, row, *row->device || *row->rail ? where.text : "");
    if (row->kind == KIND_INTERVAL)
        files_add_interval(&recorder->files, row, histogram);
    if (row->kind == KIND_INTERVAL || row->kind == KIND_QP)
        return;

    struct summary *summary = summary_for(recorder, row);

    recorder->lacks_memory |= !summary || !summary_add(summary, row, histogram);
}

/* NULL if memory ran out, or for an interval that has taken the place of another. */
static struct open_row *open_row_of(const struct recorder *recorder, const struct gate_row *row)
{
    return row->kind != KIND_INTERVAL && row->tag < recorder->open_rows.count
               ? &recorder->open_rows.items[row->tag]
               : NULL;
}

static bool is_of(const struct gate *gate, const struct gate_row *kept, const struct row *row)
{
    if (kept->kind != row->kind || kept->part != row->part + 1)
        return false;
    if (row_is_mesh(row))
        return kept->sender_rank == row->sender_rank && kept->receiver_rank == row->receiver_rank;
    return !strcmp(gate_text(gate, kept->path), row->rail);
}

/* Tells the rows of a summary, which are among the latest, what only the summary knows. */
static void mark_rows(struct recorder *recorder, const struct summary *summary, size_t series)
{
    const struct gate *gate = &recorder->gate;
    size_t left = summary->runs;

    for (size_t i = gate->rows.count;
         left && i-- && gate->rows.items[i].point == summary->row.point_number;) {
        const struct gate_row *kept = &gate->rows.items[i];
        struct open_row *open = open_row_of(recorder, kept);

        if (!open || !is_of(gate, kept, &summary->row))
            continue;
        open->series = series;
        open->is_typical = summary->typical && kept->repeat == summary->typical->number;
        left--;
    }
}

static void finish_summary(struct recorder *recorder, struct summary *summary)
{
    if (!summary_finish(summary)) {
        recorder->lacks_memory = true;
        return;
    }

    const size_t series = files_add_summary(&recorder->files, &summary->row, summary->histogram);
    const bool is_with_gate = summary->row.kind == KIND_POINT || summary->row.verdict != UNSET;

    if (summary->row.knee != UNSET || (series != SIZE_MAX && is_with_gate))
        mark_rows(recorder, summary, series);
    if (recorder->on_summary)
        recorder->on_summary(recorder->context, summary);
}

static void revise_files(struct recorder *recorder)
{
    const struct gate *gate = &recorder->gate;
    LIST(struct revision) revisions = {0};

    for (size_t i = 0; i < gate->rows.count && !gate->lacks_memory; i++) {
        const struct gate_row *row = &gate->rows.items[i];
        const struct open_row *open = open_row_of(recorder, row);

        if (!open || (!open->is_revised && !open->is_knee))
            continue;

        const struct revision revision = {.place = open->place,
                                          .is_knee = open->is_knee,
                                          .verdict = row->verdict,
                                          .ratio = row->ratio,
                                          .missed = gate_text(gate, row->cause)};

        recorder->lacks_memory |= !list_add(&revisions, revision);
    }
    files_revise(&recorder->files, revisions.items, revisions.count);
    list_free(&revisions);
}

static void save_verdict(void *context, const struct gate_row *row, int64_t verdict)
{
    struct recorder *recorder = context;
    const struct open_row *open = open_row_of(recorder, row);

    if (open)
        files_add_verdict(&recorder->files, open->series, verdict);
}

void recorder_settle(struct recorder *recorder, fault_finder *finder, void *context)
{
    struct gate *gate = &recorder->gate;

    for (struct gate_row *row = gate->rows.items; finder && row < gate->rows.items + gate->rows.count;
         row++) {
        struct open_row *open = open_row_of(recorder, row);
        const bool has_failed_already = row->verdict == ROW_FAILS && row->status != STATUS_FAILED;
        struct error cause;
        double ratio;

        if (!open || row->kind != KIND_POINT || has_failed_already)
            continue;

        const int64_t verdict = finder(context, row, &ratio, &cause);

        if (verdict == UNSET)
            continue;
        gate_revise(gate, row, verdict, ratio, cause.text);
        open->is_revised = true;
    }
    revise_files(recorder);
    gate_settle(gate, save_verdict, recorder);
    list_free(&recorder->open_rows);
}

/* The answer whose knee this point is, or would be if the curve had a clear one; or NULL. */
static const struct answer *answer_at(const struct answers *answers, int64_t point_number)
{
    for (size_t i = 0; i < answers->count; i++)
        if (answers->list[i].knee_point == point_number)
            return &answers->list[i];
    return NULL;
}

static void settle_knees(struct recorder *recorder)
{
    struct gate *gate = &recorder->gate;
    struct answers answers;

    recorder->lacks_memory |= !conclude(&recorder->block, &answers);
    for (struct gate_row *row = gate->rows.items; row < gate->rows.items + gate->rows.count; row++) {
        const struct answer *answer = answer_at(&answers, row->point);
        struct open_row *open = open_row_of(recorder, row);

        if (open && open->waits_for_knee && !answer)
            gate_revise(gate, row, UNSET, NAN, "");
        if (open && answer && row->kind == recorder->whole)
            open->is_knee = answer->is_decided && open->is_typical;
    }
    answers_free(&answers);
    sweep_rows_free(&recorder->block);
    recorder->block_points = 0;
    recorder_settle(recorder, NULL, NULL);
}

void recorder_end_point(struct recorder *recorder)
{
    bool is_mesh = false;

    for (int parts = 0; parts <= 1; parts++)
        for (size_t i = 0; i < recorder->summaries.count; i++) {
            struct summary *summary = recorder->summaries.items[i];

            if (summary && (summary->row.part != UNSET) == parts)
                finish_summary(recorder, summary);
        }
    for (size_t i = 0; i < recorder->summaries.count; i++) {
        if (!recorder->summaries.items[i])
            continue;
        is_mesh |= row_is_mesh(&recorder->summaries.items[i]->row);
        summary_free(recorder->summaries.items[i]);
        free(recorder->summaries.items[i]);
    }
    const bool had_rows = recorder->summaries.count;

    list_free(&recorder->summaries);
    intern_free(&recorder->summary_keys);
    if (!had_rows || is_mesh || conclusion_of(recorder) == CONCLUDE_PATHS)
        return;
    if (conclusion_of(recorder) != CONCLUDE_KNEE)
        recorder_settle(recorder, NULL, NULL);
    else if (++recorder->block_points == block_size_of(recorder->test))
        settle_knees(recorder);
}

static int64_t judge_label(void *context, const struct gate_row *row, double *ratio, struct error *cause)
{
    const struct answers *answers = context;

    for (const struct answer *answer = answers->list; answer < answers->list + answers->count; answer++)
        for (size_t i = 0; i < answer->faults.count; i++) {
            const struct point_fault *fault = &answer->faults.items[i];

            if (fault->point_number != row->point)
                continue;
            *ratio = fault->is_doubt ? NAN : fault->ratio;
            error_set(cause, STATUS_FAILED, "%s", fault->text);
            return fault->is_doubt ? ROW_CANNOT_TELL : ROW_FAILS;
        }
    return UNSET;
}

void recorder_end_test(struct recorder *recorder, struct answers *answers)
{
    recorder_end_point(recorder);
    if (recorder->block_points)
        settle_knees(recorder);
    recorder->lacks_memory |= !conclude(&recorder->rows, answers);
    recorder_settle(recorder, judge_label, answers);
    sweep_rows_free(&recorder->rows);
    sweep_rows_free(&recorder->block);
}

void recorder_fail(struct recorder *recorder, const struct test_sweep *test, const char *host,
                   const struct error *cause)
{
    struct answers answers;
    struct row row;

    row_start(&row, KIND_POINT);
    row.point = test_sweep_point(test, 0, 0);
    point_fill_defaults(&row.point);
    row.point_number = row.repeat = row.planned_repeats = 1;
    row.status = cause->status == STATUS_INTERRUPTED ? STATUS_INTERRUPTED : STATUS_FAILED;
    text_copy(row.error, sizeof row.error, cause->text);
    row_name_host(&row, host);
    recorder_begin_test(recorder, test, false);
    recorder_add_row(recorder, &row, NULL);
    recorder_end_test(recorder, &answers);
    answers_free(&answers);
}

bool recorder_can_write(const struct recorder *recorder)
{
    return recorder->files.error.status == STATUS_OK && !recorder->lacks_memory;
}

static void print_misses(const struct gate *gate)
{
    size_t left = gate->missed - gate->missed_and_told;

    for (size_t i = 0; i < gate_listed_misses(gate); i++) {
        if (gate->worst[i].was_told)
            continue;
        print_error("missed: %s", gate->worst[i].text);
        left--;
    }
    if (left)
        print_error("missed: %zu more, by less; the column 'missed' of --csv and --json has every one", left);
}

enum exit_code recorder_close(struct recorder *recorder)
{
    struct gate *gate = &recorder->gate;
    struct error error;

    gate->lacks_memory |= recorder->lacks_memory;
    /* A signal that comes after the last row has cut nothing short. */
    gate->was_interrupted |= stop_requested() && (gate_outcome(gate).is_cut_short || !gate->has_result);
    if (gate->lacks_memory)
        print_error("out of memory");

    struct outcome outcome = gate_outcome(gate);

    recorder->files.outcome = outcome.code;
    if (!files_close(&recorder->files, &error)) {
        print_error("%s", error.text);
        gate->has_failure = true;
        outcome = gate_outcome(gate);
    }
    message_counts_print(&recorder->failures, stderr, "rdmabench: ", 2);
    if (gate->is_set && gate->has_result && !recorder->hides_verdict)
        print_misses(gate);
    if (!gate->was_interrupted && !gate->has_result)
        message_counts_print(&recorder->refusals, stderr, "rdmabench: unsupported: ", 1);
    if (recorder->hides_verdict)
        return outcome.code;
    if (outcome.is_verdict)
        fprintf(recorder->out, "%s\n", outcome.line);
    else if (outcome.is_cut_short && gate->has_result && !gate->was_interrupted)
        print_error("stopped after %lld of %lld points", (long long)gate->done, (long long)gate->planned);
    fflush(recorder->out);
    return outcome.code;
}
