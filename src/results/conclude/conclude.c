/* Takes the repeats of each point together, and sorts the points into curves. */
#include "results/conclude/curve.h"

#include "config/capabilities.h"
#include "stats/spread.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct kept_row {
    int64_t number;
    struct point point;
    enum status status;
    bool is_total, is_iwarp, timer_unconfirmed, has_retransmits;
    struct route_report routes[2];
    float figures[FIGURE_COUNT];
    int64_t class;         /* of a mix, if this row is kept only for that class's thresholds; else UNSET */
    float threshold_ratio; /* infinite for a miss that has no measure, and NAN if it was not judged */
};

/* A point on its way into a curve. Points of one curve have equal keys and an equal occurrence. */
struct placed_point {
    const struct curve_point *point;
    struct point key;
    int64_t position[2]; /* along the curve */
    int64_t occurrence;  /* tells curves with equal keys apart */
    int64_t curve_start; /* the lowest point number in its curve */
};

/* With no more digits than its column, so that a saved row leads to the same answer. */
static float as_saved(enum figure figure, const struct row *row)
{
    const double scale = pow(10, figures[figure].decimals);

    return (float)(nearbyint(figure_get(figure, row) * scale) / scale);
}

static float threshold_ratio_of(const struct row *row)
{
    if (row->verdict == ROW_FAILS && !(row->threshold_ratio > 1))
        return INFINITY;
    return row->verdict == UNSET ? NAN : (float)row->threshold_ratio;
}

bool sweep_rows_add(struct sweep_rows *rows, const struct row *row)
{
    const bool is_judged_class = row->kind == KIND_CLASS && row->verdict != UNSET;

    if ((row->kind != KIND_POINT && row->kind != KIND_TOTAL && !is_judged_class) ||
        (test_of(&row->point)->conclusion == CONCLUDE_NOTHING && !rows->seeks_cliff))
        return true;
    if (!list_reserve(&rows->kept, 1))
        return false;

    struct kept_row *kept = &rows->kept.items[rows->kept.count++];

    *kept = (struct kept_row){
        .number = row->point_number,
        .point = row->point,
        .status = (enum status)row->status,
        .has_retransmits = row_has_traffic(row) && row->counters.retransmits > 0,
        .routes = {row->routes[SIDE_CLIENT], row->routes[SIDE_SERVER]},
        .is_total = row->kind == KIND_TOTAL,
        .is_iwarp = !strcmp(row->link, link_layer_names[LINK_LAYER_IWARP]),
        .timer_unconfirmed = row_is_unconfirmed(row, SETTING_OF(rnr_timer)->name),
        .class = is_judged_class ? row->part : UNSET,
        .threshold_ratio = threshold_ratio_of(row),
    };
    if (*row->thresholds)
        text_copy(rows->thresholds, sizeof rows->thresholds, row->thresholds);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        kept->figures[figure] = as_saved(figure, row);
    return true;
}

void sweep_rows_free(struct sweep_rows *rows)
{
    list_free(&rows->kept);
    *rows = (struct sweep_rows){0};
}

/* Totals come first and classes last. Among the rest, the rows that have figures come first. */
static int by_point(const void *first, const void *second)
{
    const struct kept_row *a = *(const struct kept_row *const *)first;
    const struct kept_row *b = *(const struct kept_row *const *)second;

    if (a->number != b->number)
        return ORDER(a->number, b->number);
    if (a->class != b->class)
        return ORDER(a->class, b->class);
    if (a->is_total != b->is_total)
        return ORDER(b->is_total, a->is_total);
    return ORDER(!isnan(b->figures[FIGURE_RATE]), !isnan(a->figures[FIGURE_RATE]));
}

static void join_repeats(struct curve_point *point, const struct kept_row *const *repeats, size_t count,
                         double *scratch)
{
    *point = (struct curve_point){.number = repeats[0]->number,
                                  .runs = count,
                                  .point = repeats[0]->point,
                                  .is_iwarp = repeats[0]->is_iwarp};
    for (size_t i = 0; i < count; i++) {
        if (repeats[i]->status > point->status)
            point->status = repeats[i]->status;
        point->repeats += isnan(repeats[i]->figures[FIGURE_RATE]) ? 0 : 1;
        point->timer_unconfirmed |= repeats[i]->timer_unconfirmed;
        point->retransmitting_runs += repeats[i]->has_retransmits;
        for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
            route_add_report(&point->routes[side], &repeats[i]->routes[side]);
    }
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        for (size_t i = 0; i < count; i++)
            scratch[i] = repeats[i]->figures[figure];
        point->figures[figure] = range_of(scratch, count);
    }
}

/* A point is as near to its thresholds as the nearest of itself and its classes. */
static struct range join_threshold_ratios(const struct kept_row *const *rows, size_t count, double *scratch)
{
    struct range nearest = {0};

    for (size_t start = 0, end = 0; start < count; start = end) {
        for (; end < count && rows[end]->class == rows[start]->class; end++)
            scratch[end - start] = rows[end]->threshold_ratio;

        const struct range ratio = range_of(scratch, end - start);

        if (ratio.count && (!nearest.count || ratio.median > nearest.median))
            nearest = ratio;
    }
    return nearest;
}

/* In the order of their numbers. With several rails, a point is its total. Returns 0 if memory runs out. */
static size_t join_rows(const struct sweep_rows *rows, struct curve_point *points)
{
    const struct kept_row **sorted = calloc(rows->kept.count, sizeof(const struct kept_row *));
    double *scratch = calloc(rows->kept.count, sizeof *scratch);
    size_t count = 0;

    if (sorted && scratch) {
        for (size_t i = 0; i < rows->kept.count; i++)
            sorted[i] = &rows->kept.items[i];
        qsort((void *)sorted, rows->kept.count, sizeof(const struct kept_row *), by_point);
        for (size_t start = 0, end = 0; start < rows->kept.count; start = end) {
            size_t repeats = 0;

            for (; end < rows->kept.count && sorted[end]->number == sorted[start]->number; end++)
                repeats += sorted[end]->is_total == sorted[start]->is_total && sorted[end]->class == UNSET;
            if (!repeats)
                continue;
            join_repeats(&points[count], sorted + start, repeats, scratch);
            points[count++].threshold_ratio = join_threshold_ratios(sorted + start, end - start, scratch);
        }
    }
    free((void *)sorted);
    free(scratch);
    return count;
}

/* The settings that are never chosen to suit another one, and so are equal along a curve. */
static struct point key_of(const struct point *point, const struct setting *subject)
{
    const struct setting *const chosen_by_user[] = {
        SETTING_OF(op),      SETTING_OF(mix),           SETTING_OF(transport),
        SETTING_OF(reverse), SETTING_OF(bidirectional), SETTING_OF(threads),
        SETTING_OF(qps),     SETTING_OF(size),
    };
    struct point key = point_unset();

    for (size_t i = 0; i < COUNT_OF(chosen_by_user); i++)
        /* A transfer that is smaller than --size is one message of its own size. */
        if (chosen_by_user[i] != subject &&
            !(chosen_by_user[i] == SETTING_OF(size) && subject == SETTING_OF(transfer)))
            setting_put(chosen_by_user[i], &key, setting_get(chosen_by_user[i], point));
    return key;
}

static bool is_swept(const struct curve_point *points, size_t count, const struct setting *setting)
{
    for (size_t i = 1; i < count; i++) {
        const int64_t before = setting_get(setting, &points[i - 1].point);
        const int64_t after = setting_get(setting, &points[i].point);
        const struct point keys[] = {key_of(&points[i - 1].point, setting),
                                     key_of(&points[i].point, setting)};

        /* The default receive depth and working set follow other settings, so they can vary without being
         * swept. */
        if (before != after && before != UNSET && after != UNSET &&
            ((setting != SETTING_OF(rx_depth) && setting != SETTING_OF(working_set)) ||
             !memcmp(&keys[0], &keys[1], sizeof *keys)))
            return true;
    }
    return false;
}

const struct setting *const knee_subjects[] = {SETTING_OF(depth), SETTING_OF(rx_depth), SETTING_OF(qps),
                                               SETTING_OF(threads), NULL};

const struct setting *const cliff_subjects[] = {SETTING_OF(transfer), SETTING_OF(mrs),
                                                SETTING_OF(working_set), SETTING_OF(qps), NULL};

static const struct setting *subject_of(const struct curve_point *points, size_t count)
{
    const enum conclusion conclusion = test_of(&points->point)->conclusion;

    if (conclusion == CONCLUDE_RNR)
        return points->point.srq_size == UNSET ? SETTING_OF(rx_depth) : SETTING_OF(srq_size);
    if (conclusion == CONCLUDE_PATHS)
        return SETTING_OF(flow_label);
    if (conclusion == CONCLUDE_LOAD)
        return SETTING_OF(rate);
    const struct setting *const *subjects = conclusion == CONCLUDE_KNEE ? knee_subjects : cliff_subjects;

    for (const struct setting *const *setting = subjects; *setting; setting++)
        if (is_swept(points, count, *setting))
            return *setting;
    return *subjects;
}

static int order_of_keys(const struct placed_point *a, const struct placed_point *b)
{
    return memcmp(&a->key, &b->key, sizeof a->key);
}

static int order_of_positions(const struct placed_point *a, const struct placed_point *b)
{
    if (a->position[0] != b->position[0])
        return ORDER(a->position[0], b->position[0]);
    return ORDER(a->position[1], b->position[1]);
}

static int by_position(const void *first, const void *second)
{
    const struct placed_point *a = first, *b = second;

    if (a->curve_start != b->curve_start)
        return ORDER(a->curve_start, b->curve_start);
    if (order_of_keys(a, b))
        return order_of_keys(a, b);
    if (a->occurrence != b->occurrence)
        return ORDER(a->occurrence, b->occurrence);
    if (order_of_positions(a, b))
        return order_of_positions(a, b);
    return ORDER(a->point->number, b->point->number);
}

static size_t curve_end(const struct placed_point *placed, size_t count, size_t start)
{
    size_t end = start + 1;

    while (end < count && placed[end].occurrence == placed[start].occurrence &&
           !order_of_keys(&placed[end], &placed[start]))
        end++;
    return end;
}

/*
 * A row does not say whether a setting such as the batch was swept, or was chosen to suit the depth. But a
 * sweep is a product of lists, so the Nth point at each position belongs to the Nth curve.
 */
static void count_occurrences(struct placed_point *placed, size_t count)
{
    qsort(placed, count, sizeof *placed, by_position);
    for (size_t i = 1; i < count; i++)
        if (!order_of_keys(&placed[i - 1], &placed[i]) && !order_of_positions(&placed[i - 1], &placed[i]))
            placed[i].occurrence = placed[i - 1].occurrence + 1;
}

/* The steps that follow a peak differ from curve to curve, so there each peak starts a curve. */
static void count_peaks(struct placed_point *placed, size_t count)
{
    for (size_t i = 1; i < count; i++)
        placed[i].occurrence = placed[i - 1].occurrence + !point_is_paced(&placed[i].point->point);
}

static void sort_into_curves(struct placed_point *placed, const struct curve_point *points, size_t count,
                             const struct setting *subject)
{
    const enum conclusion conclusion = test_of(&points->point)->conclusion;

    for (size_t i = 0; i < count; i++)
        placed[i] = (struct placed_point){
            .point = &points[i],
            .key = key_of(&points[i].point, subject),
            .position = {setting_get(subject, &points[i].point),
                         conclusion == CONCLUDE_RNR ? points[i].point.rnr_timer : 0},
        };
    if (conclusion == CONCLUDE_LOAD && !point_is_paced(&points->point))
        count_peaks(placed, count);
    else
        count_occurrences(placed, count);
    qsort(placed, count, sizeof *placed, by_position);
    for (size_t start = 0, end; start < count; start = end) {
        int64_t lowest = INT64_MAX;

        end = curve_end(placed, count, start);
        for (size_t i = start; i < end; i++)
            lowest = min64(lowest, placed[i].point->number);
        for (size_t i = start; i < end; i++)
            placed[i].curve_start = lowest;
    }
    qsort(placed, count, sizeof *placed, by_position);
}

/* The curve's last point that has figures, or NULL. Its settings are those in force, and it is not the peak.
 */
static const struct point *point_for_title(struct curve curve)
{
    for (size_t i = curve.count; i--;)
        if (curve.points[i]->repeats || curve.points[i]->status == STATUS_RNR_EXCEEDED)
            return &curve.points[i]->point;
    return NULL;
}

/* Is the setting different in two curves that are equal in every setting already named? */
static bool tells_curves_apart(const struct curve *curves, size_t count, const struct setting *setting,
                               const bool named[SETTING_COUNT])
{
    for (size_t i = 1; i < count; i++) {
        const struct point *a = point_for_title(curves[i - 1]), *b = point_for_title(curves[i]);
        bool rest_is_equal = true;

        for (size_t other = 0; other < SETTING_COUNT; other++)
            if (named[other] && setting_get(&settings[other], a) != setting_get(&settings[other], b))
                rest_is_equal = false;
        if (rest_is_equal && setting_get(setting, a) != setting_get(setting, b))
            return true;
    }
    return false;
}

static void choose_titles(const struct curve *curves, struct answers *answers)
{
    const bool is_rnr = test_of(point_for_title(*curves))->conclusion == CONCLUDE_RNR;
    bool named[SETTING_COUNT] = {false};

    /* Two passes, so that a setting which the user swept is named before one that follows from it. */
    for (int automatic = 0; automatic <= 1; automatic++)
        for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
            if ((setting->automatic || setting == SETTING_OF(rx_depth)) == automatic &&
                setting != curves->subject && !(is_rnr && setting == SETTING_OF(rnr_timer)))
                named[setting - settings] = tells_curves_apart(curves, answers->count, setting, named);
    for (size_t i = 0; i < answers->count; i++) {
        struct answer *answer = &answers->list[i];

        for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
            const int64_t value = setting_get(setting, point_for_title(curves[i]));

            if (named[setting - settings] && value != UNSET)
                text_append(answer->title, sizeof answer->title, "%s%s %s", *answer->title ? ", " : "",
                            setting->name, setting_tell(setting, value).text);
        }
    }
}

static bool write_answer(struct curve curve, struct answer *answer)
{
    const enum conclusion conclusion = test_of(point_for_title(curve))->conclusion;
    size_t chart_size, text_size;
    const struct answer_writer out = {
        .answer = answer,
        .chart = open_memstream(&answer->chart, &chart_size),
        .text = open_memstream(&answer->text, &text_size),
    };
    bool ok = out.chart && out.text;

    answer->knee_point = UNSET;
    if (ok && conclusion == CONCLUDE_KNEE)
        conclude_knee(&out, curve);
    else if (ok && conclusion == CONCLUDE_RNR)
        ok = conclude_rnr(&out, curve);
    else if (ok && conclusion == CONCLUDE_PATHS)
        ok = conclude_paths(&out, curve);
    else if (ok && conclusion == CONCLUDE_LOAD)
        conclude_load(&out, curve);
    else if (ok && curve.subject == SETTING_OF(transfer))
        conclude_transfers(&out, curve);
    else if (ok)
        conclude_cliff(&out, curve);
    if (out.chart && fclose(out.chart))
        ok = false;
    if (out.text && fclose(out.text))
        ok = false;
    return ok;
}

static void drop_empty_answers(struct answers *answers)
{
    size_t kept = 0;

    for (size_t i = 0; i < answers->count; i++) {
        if (*answers->list[i].text) {
            answers->list[kept++] = answers->list[i];
        } else {
            free(answers->list[i].chart);
            free(answers->list[i].text);
        }
    }
    answers->count = kept;
}

static bool conclude_points(const struct curve_point *points, size_t count, const struct sweep_rows *rows,
                            struct answers *answers)
{
    const struct setting *subject = subject_of(points, count);
    struct placed_point *placed = calloc(count, sizeof *placed);
    const struct curve_point **ordered = calloc(count, sizeof(const struct curve_point *));
    struct curve *curves = calloc(count, sizeof *curves);

    answers->list = calloc(count, sizeof *answers->list);
    bool ok = placed && ordered && curves && answers->list;

    if (ok) {
        sort_into_curves(placed, points, count, subject);
        for (size_t i = 0; i < count; i++)
            ordered[i] = placed[i].point;
        for (size_t start = 0, end; start < count; start = end) {
            end = curve_end(placed, count, start);
            curves[answers->count] =
                (struct curve){ordered + start, end - start, subject, rows->path_arguments, rows->thresholds};
            answers->count += point_for_title(curves[answers->count]) != NULL;
        }
        if (answers->count)
            choose_titles(curves, answers);
    }
    for (size_t i = 0; ok && i < answers->count; i++)
        ok = write_answer(curves[i], &answers->list[i]);
    if (ok)
        drop_empty_answers(answers);
    free(curves);
    free((void *)ordered);
    free(placed);
    return ok;
}

bool conclude(const struct sweep_rows *rows, struct answers *answers)
{
    *answers = (struct answers){0};
    if (!rows->kept.count)
        return true;

    struct curve_point *points = calloc(rows->kept.count, sizeof *points);
    const size_t count = points ? join_rows(rows, points) : 0;
    const bool ok = count && conclude_points(points, count, rows, answers);

    free(points);
    return ok;
}

void answers_free(struct answers *answers)
{
    for (size_t i = 0; i < answers->count; i++) {
        free(answers->list[i].chart);
        free(answers->list[i].text);
        list_free(&answers->list[i].retests);
        list_free(&answers->list[i].faults);
    }
    free(answers->list);
    *answers = (struct answers){0};
}
