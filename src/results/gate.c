#include "results/gate.h"

#include "results/thresholds.h"
#include "stats/spread.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The column threshold_ratio has four decimals, and a saved row must lead to the same verdict. */
#define RATIO_STEP 1e-4

static uint32_t text_id(struct gate *gate, const char *text)
{
    uint32_t id = 0;

    gate->lacks_memory |= !intern_add(&gate->texts, text, strlen(text), &id);
    return id;
}

static void note_run(struct gate *gate, const struct row *row)
{
    if (*row->thresholds && !gate->is_set)
        text_copy(gate->thresholds, sizeof gate->thresholds, row->thresholds);
    else if (*row->thresholds && strcmp(gate->thresholds, row->thresholds) != 0)
        *gate->thresholds = '\0';
    gate->is_set |= *row->thresholds || row->verdict == ROW_CANNOT_TELL;
    /* A plan shrinks when a point turns out to have no steps to follow it. */
    if (row->planned > 0 && (!gate->planned || row->planned < gate->planned))
        gate->planned = row->planned;
    gate->done += row_ends_point(row);
    gate->is_mesh |= row_is_mesh(row);
}

/* An endless run may have any number of intervals, so a point keeps only its worst. It is among the latest
 * rows. */
static struct gate_row *earlier_interval(const struct gate *gate, const struct gate_row *row)
{
    enum { LATEST = 1024 };

    for (size_t i = gate->rows.count - at_most(gate->rows.count, LATEST); i < gate->rows.count; i++) {
        struct gate_row *other = &gate->rows.items[i];

        if (other->kind == KIND_INTERVAL && other->point == row->point && other->path == row->path)
            return other;
    }
    return NULL;
}

static double severity_of(const struct gate_row *row)
{
    return isnan(row->ratio) ? INFINITY : row->ratio;
}

static struct gate_row summarize(struct gate *gate, const struct row *row)
{
    struct gate_row kept = {
        .point = (uint32_t)row->point_number,
        .repeat = (uint32_t)row->repeat,
        .sender_rank = (uint16_t)row->sender_rank,
        .receiver_rank = (uint16_t)row->receiver_rank,
        .ratio = row->threshold_ratio,
        .verdict = row->verdict,
        .kind = (uint8_t)row->kind,
        .part = (uint8_t)(row->part + 1),
        .status = (uint8_t)row->status,
        .has_figures = row_has_traffic(row),
        .miss_decides = row->verdict == ROW_FAILS && thresholds_miss_decides(row),
        .is_endless = row->point.duration == FOREVER,
        .may_be_dead = test_of(&row->point)->sweeps_flow_labels,
        .is_loopback = is_on(row->loopback) && !test_of(&row->point)->is_local,
        .is_at_knee = test_of(&row->point)->conclusion == CONCLUDE_KNEE,
        .is_mesh = row_is_mesh(row),
    };

    kept.path =
        row_is_mesh(row) ? (uint32_t)kept.sender_rank << 16 | kept.receiver_rank : text_id(gate, row->rail);
    return kept;
}

struct gate_row *gate_add_row(struct gate *gate, const struct row *row, const char *where)
{
    char cause[2 * ERROR_SIZE] = "";

    note_run(gate, row);
    if (row->kind == KIND_INTERVAL ? row->verdict != ROW_FAILS
                                   : row->kind != KIND_POINT && row->verdict == UNSET && row->knee == UNSET)
        return NULL;

    struct gate_row kept = summarize(gate, row);
    struct gate_row *earlier = row->kind == KIND_INTERVAL ? earlier_interval(gate, &kept) : NULL;

    if (earlier && severity_of(earlier) >= severity_of(&kept))
        return NULL;
    if (row->kind == KIND_INTERVAL)
        text_append(cause, sizeof cause, "in the interval that ended at %s, ", row->time);
    text_append(cause, sizeof cause, "%s", row->missed);
    if (row->status == STATUS_FAILED && row->verdict == ROW_FAILS && !kept.may_be_dead)
        text_append(cause, sizeof cause, ": %s", row->error);
    kept.where = text_id(gate, where);
    kept.cause = text_id(gate, cause);
    if (earlier)
        *earlier = kept;
    else if (gate->lacks_memory || !list_add(&gate->rows, kept))
        gate->lacks_memory = true;
    return earlier || gate->lacks_memory ? NULL : &gate->rows.items[gate->rows.count - 1];
}

void gate_revise(struct gate *gate, struct gate_row *row, int64_t verdict, double ratio, const char *cause)
{
    row->verdict = verdict;
    row->ratio = ratio;
    row->cause = text_id(gate, cause);
    row->miss_decides = verdict == ROW_FAILS && isnan(ratio);
}

/* An interval belongs to its point. */
static int point_order(const struct gate_row *a, const struct gate_row *b)
{
    if (a->point != b->point)
        return ORDER(a->point, b->point);
    if (a->path != b->path)
        return ORDER(a->path, b->path);
    return ORDER(a->part, b->part);
}

static int by_point_then_repeat(const void *first, const void *second)
{
    const struct gate_row *a = first, *b = second;
    const int order = point_order(a, b);

    if (order)
        return order;
    if ((a->kind == KIND_INTERVAL) != (b->kind == KIND_INTERVAL))
        return a->kind == KIND_INTERVAL ? -1 : 1;
    return ORDER(a->repeat, b->repeat);
}

/* The rows of one point on one path. */
struct point_rows {
    const struct gate_row *rows;
    size_t count;
    const struct gate_row *worst_miss, *unknown; /* or NULL */
    size_t judged, misses;
};

static void note_statuses(struct gate *gate, const struct point_rows *point)
{
    const struct gate_row *last = &point->rows[point->count - 1];
    bool has_failed = false;

    for (const struct gate_row *row = point->rows; row <= last; row++) {
        const bool ends_as_meant = row->is_endless && row->has_figures;

        if (row->kind != KIND_POINT)
            continue;
        gate->has_result |= row->status == STATUS_OK || row->status == STATUS_RNR_EXCEEDED || ends_as_meant;
        gate->was_interrupted |= row->status == STATUS_INTERRUPTED;
        gate->is_endless |= ends_as_meant;
        /* A dead flow label is what `paths` looks for: a finding, which has a ratio, and no failure of the
         * run. */
        has_failed |= row->status == STATUS_FAILED && !(row->may_be_dead && !isnan(row->ratio));
    }
    gate->has_failure |= has_failed;
    if (last->is_mesh && last->kind == KIND_POINT) {
        gate->paths++;
        gate->failed_paths += has_failed;
    }
}

/* The median of the repeats decides, unless a miss is of a kind that no repeat may have. */
static int64_t verdict_of(struct point_rows *point, double *scratch)
{
    bool is_decided = false;

    for (const struct gate_row *row = point->rows; row < point->rows + point->count; row++) {
        const double ratio = nearbyint(row->ratio / RATIO_STEP) * RATIO_STEP;

        if (row->verdict == ROW_CANNOT_TELL && !point->unknown)
            point->unknown = row;
        /* A repeat that is in doubt, but within its bounds, still counts against a miss of the median. */
        if (row->verdict == ROW_PASSES || (row->verdict == ROW_CANNOT_TELL && ratio <= 1))
            scratch[point->judged++] = fmin(ratio, 1);
        if (row->verdict != ROW_FAILS)
            continue;
        if (row->kind != KIND_INTERVAL) {
            scratch[point->judged++] = fmax(ratio, 1 + RATIO_STEP);
            point->misses++;
        }
        is_decided |= row->miss_decides;
        if (!point->worst_miss || severity_of(row) > severity_of(point->worst_miss))
            point->worst_miss = row;
    }
    if (is_decided || (point->misses && median_of(scratch, point->judged) > 1 + RATIO_STEP / 4))
        return ROW_FAILS;
    if (point->unknown)
        return ROW_CANNOT_TELL;
    return point->judged ? ROW_PASSES : UNSET;
}

static struct gate_example example_of(const struct gate *gate, const struct point_rows *point,
                                      const struct gate_row *row)
{
    const char *where = gate_text(gate, row->where);
    struct gate_example example = {.severity = severity_of(row), .was_told = row->was_told};

    text_append(example.text, sizeof example.text, "%s%s", where, *where ? ": " : "");
    if (row->verdict == ROW_FAILS && row->kind != KIND_INTERVAL && point->judged > 1)
        text_append(example.text, sizeof example.text,
                    "in %zu of %zu repeats, the worst being repeat %" PRIu32 ": ", point->misses,
                    point->judged, row->repeat);
    text_append(example.text, sizeof example.text, "%s", gate_text(gate, row->cause));
    text_clean(example.text);
    return example;
}

static void count_miss(struct gate *gate, const struct point_rows *point)
{
    size_t place = gate_listed_misses(gate);

    gate->missed++;
    for (; place && gate->worst[place - 1].severity < severity_of(point->worst_miss); place--)
        if (place < LISTED_MISSES)
            gate->worst[place] = gate->worst[place - 1];
    if (place < LISTED_MISSES)
        gate->worst[place] = example_of(gate, point, point->worst_miss);
}

static void count_verdict(struct gate *gate, const struct point_rows *point, int64_t verdict)
{
    if (verdict == ROW_FAILS) {
        count_miss(gate, point);
        gate->missed_and_told += point->worst_miss->was_told;
    }
    if (verdict == ROW_CANNOT_TELL && !gate->unknown++)
        gate->first_unknown = example_of(gate, point, point->unknown);
    if (verdict != ROW_PASSES)
        return;
    gate->passed++;
    if (point->misses && !gate->passed_on_median++)
        gate->first_on_median = example_of(gate, point, point->worst_miss);
    gate->passed_on_loopback += point->rows->is_loopback;
    gate->passed_off_knee += !point->rows->is_at_knee;
}

void gate_settle(struct gate *gate, void (*tell)(void *context, const struct gate_row *row, int64_t verdict),
                 void *context)
{
    struct gate_row *rows = gate->rows.items;
    double *scratch = calloc(gate->rows.count + 1, sizeof *scratch);

    gate->lacks_memory |= !scratch;
    if (rows)
        qsort(rows, gate->rows.count, sizeof *rows, by_point_then_repeat);
    for (size_t start = 0, end = 0; rows && !gate->lacks_memory && start < gate->rows.count; start = end) {
        while (end < gate->rows.count && !point_order(&rows[start], &rows[end]))
            end++;

        struct point_rows point = {.rows = rows + start, .count = end - start};
        const int64_t verdict = verdict_of(&point, scratch);

        note_statuses(gate, &point);
        count_verdict(gate, &point, verdict);
        if (tell)
            tell(context, &rows[end - 1], verdict);
    }
    free(scratch);
    list_free(&gate->rows);
    intern_free(&gate->texts);
}

/* What fails the run apart from its thresholds. Empty if nothing does. */
static struct phrase trouble_of(const struct gate *gate, bool is_cut_short)
{
    const int64_t planned = gate->planned;
    const struct phrase progress = is_cut_short ? phrase(" after %" PRId64 " of %" PRId64 " planned point%s",
                                                         gate->done, planned, plural(planned))
                                                : (struct phrase){""};

    if (gate->lacks_memory)
        return phrase("the memory ran out");
    if (gate->was_interrupted && !gate->is_endless)
        return phrase("the run was interrupted%s", progress.text);
    if (!gate->has_result && (gate->done || gate->has_failure || !is_cut_short))
        return phrase("nothing was measured");
    if (is_cut_short)
        return phrase("the run was cut short%s", progress.text);
    if (gate->failed_paths)
        return phrase("%zu of %zu paths could not be measured", gate->failed_paths, gate->paths);
    return phrase("%s", gate->has_failure ? "the run had a failure" : "");
}

static void write_failure(const struct gate *gate, const char *trouble, char *line, size_t size)
{
    text_append(line, size, "FAIL: %s", gate->missed ? gate->worst->text : trouble);
    if (gate->missed && gate->missed + gate->passed > 1)
        text_append(line, size, "; %zu missed and %zu passed", gate->missed, gate->passed);
    /* With thresholds, a point that failed is the worst miss, and has said so. */
    if (gate->missed && *trouble &&
        !(gate->is_set && (strstr(trouble, "measured") || strstr(trouble, "failure"))))
        text_append(line, size, "; %s", trouble);
    if (gate->unknown)
        text_append(line, size, "; %zu could not be judged (%s)", gate->unknown, gate->first_unknown.text);
}

static void write_doubt(const struct gate *gate, char *line, size_t size)
{
    text_append(line, size, "CANNOT TELL: %s",
                gate->unknown ? gate->first_unknown.text : "no point could be judged");
    if (gate->unknown + gate->passed > 1)
        text_append(line, size, "; %zu of %zu points could not be judged", gate->unknown,
                    gate->unknown + gate->passed);
}

static void write_pass(const struct gate *gate, char *line, size_t size)
{
    text_append(line, size, "PASS: %zu point%s%s met %s", gate->passed, plural((int64_t)gate->passed),
                gate->passed_off_knee ? "" : " at the knee",
                *gate->thresholds ? gate->thresholds : "the thresholds");
    if (gate->passed_on_loopback == gate->passed)
        text_append(line, size, "; both ends were on one port, so no cable was crossed");
    else if (gate->passed_on_loopback)
        text_append(line, size, "; %zu of them had both ends on one port, and crossed no cable",
                    gate->passed_on_loopback);
    if (gate->passed_on_median)
        text_append(line, size, "; %zu passed only on the median, and would fail --strict (%s)",
                    gate->passed_on_median, gate->first_on_median.text);
}

struct outcome gate_outcome(const struct gate *gate)
{
    struct outcome outcome = {.is_cut_short = gate->done < gate->planned};
    const struct phrase trouble = trouble_of(gate, outcome.is_cut_short);

    if (*trouble.text || gate->missed) {
        outcome.code = *trouble.text ? EXIT_FAILED : EXIT_MISSED;
        write_failure(gate, trouble.text, outcome.line, sizeof outcome.line);
    } else if (gate->unknown || (gate->is_set && !gate->passed)) {
        outcome.code = EXIT_CANNOT_TELL;
        write_doubt(gate, outcome.line, sizeof outcome.line);
    } else if (gate->is_set) {
        write_pass(gate, outcome.line, sizeof outcome.line);
    }
    if (gate->was_interrupted)
        outcome.code = EXIT_INTERRUPTED;
    outcome.is_verdict =
        gate->is_set || gate->missed || gate->unknown || (gate->is_mesh && outcome.code == EXIT_FAILED);
    return outcome;
}
