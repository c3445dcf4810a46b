#include "cmd/report/section.h"

#include "results/figures.h"
#include "results/match.h"
#include "results/store.h"
#include "stats/spread.h"

#include <math.h>
#include <stdlib.h>

static int section_order(const struct results *results, const struct csv_row *a, const struct csv_row *b)
{
    if (a->sweep != b->sweep)
        return ORDER(a->sweep, b->sweep);
    const int order =
        a->key == b->key ? 0 : ORDER(point_of(results, a->key)->test, point_of(results, b->key)->test);
    return order ? order : ORDER(a->peer == NO_TEXT, b->peer == NO_TEXT);
}

static int by_section(const void *first, const void *second, void *context)
{
    const struct csv_row *a = first, *b = second;
    int order = section_order(context, a, b);

    if (!order)
        order = csv_row_point_order(a, b);
    if (!order)
        order = ORDER(a->source, b->source);
    if (!order)
        order = run_order(context, a->run, b->run);
    return order ? order : ORDER(a->line, b->line);
}

void sort_into_sections(struct results *results)
{
    if (results->rows.count)
        qsort_r(results->rows.items, results->rows.count, sizeof(struct csv_row), by_section, results);
}

bool same_point_and_source(const struct repeat_set *a, const struct repeat_set *b)
{
    return !csv_row_point_order(a->rows, b->rows) && a->rows->source == b->rows->source;
}

static bool add_set(struct report_section *section, struct repeat_set set)
{
    const bool live = set.rows->kind == KIND_INTERVAL;
    repeat_set_list *latest = live ? &section->intervals : &section->latest;

    if (latest->count && same_point_and_source(&latest->items[latest->count - 1], &set))
        latest->count--;
    section->many_sources |= set.rows->source != section->first->source;
    return list_add(latest, set) && (live || list_add(&section->every_run, set));
}

static bool gather(struct report_section *section, size_t *next)
{
    const struct results *results = section->results;
    const struct csv_row *rows = results->rows.items;

    while (*next < results->rows.count && !section_order(results, section->first, &rows[*next])) {
        struct repeat_set set = {&rows[(*next)++], 1};

        for (; *next < results->rows.count; (*next)++, set.count++) {
            const struct repeat_set following = {&rows[*next], 1};

            if (!same_point_and_source(&set, &following) || set.rows->run != following.rows->run ||
                set.rows->sweep != following.rows->sweep)
                break;
        }
        if (!add_set(section, set))
            return false;
    }
    return true;
}

static bool is_along(const struct report_section *section, const struct column *axis)
{
    return axes_have(&section->varying, axis) && !section->mesh;
}

static void take_preset_axes(struct report_section *section)
{
    if (section->test == TEST_DEPTH && is_along(section, AXIS(depth))) {
        section->x = AXIS(depth);
    } else if (section->test == TEST_LOAD && is_along(section, AXIS(rate))) {
        section->x = AXIS(rate);
    } else if (is_along(section, AXIS(transfer))) {
        section->x = AXIS(transfer);
    } else if (section->test == TEST_RNR && is_along(section, AXIS(rx_depth)) &&
               is_along(section, AXIS(rnr_timer))) {
        section->x = AXIS(rx_depth);
        section->y = AXIS(rnr_timer);
    }
}

/* Two values, as of a switch, make better bars than a curve. */
static const struct column *longest_axis(const struct report_section *section)
{
    const struct column *longest = NULL;
    size_t most = 2;

    for (size_t i = 0; i < section->swept.count; i++) {
        const struct column *axis = section->swept.at[i];
        const size_t count =
            column_is_number(axis) ? count_values(section->results, &section->latest, axis) : 0;

        if (count > most) {
            most = count;
            longest = axis;
        }
    }
    return longest;
}

static bool choose_axes(struct report_section *section)
{
    const repeat_set_list *sets = section->latest.count ? &section->latest : &section->intervals;

    section->swept = section->varying = varying_axes(section->results, sets);
    take_preset_axes(section);
    if (!keep_swept(section->results, sets, &(struct axes){{section->x, section->y}, 2}, &section->swept))
        return false;
    if (!section->x && !section->mesh)
        section->x = longest_axis(section);
    section->split = section->swept;
    axes_remove(&section->split, section->x);
    axes_remove(&section->split, section->y);
    return true;
}

static int series_order(const struct report_section *section, const struct repeat_set *a,
                        const struct repeat_set *b)
{
    const struct csv_row *first = a->rows, *second = b->rows;
    int order =
        axes_order(&section->split, repeats_point(section->results, a), repeats_point(section->results, b));

    if (!order)
        order = ORDER(first->kind, second->kind);
    if (!order && !section->mesh)
        order = ORDER(first->rail, second->rail);
    if (!order && section->place_parts)
        order = ORDER(first->place, second->place);
    return order ? order : ORDER(first->source, second->source);
}

static int by_series(const void *first, const void *second, void *context)
{
    const struct report_section *section = context;
    const struct repeat_set *a = first, *b = second;
    int order = series_order(section, a, b);

    if (!order)
        order = axes_order(&section->swept, repeats_point(section->results, a),
                           repeats_point(section->results, b));
    return order ? order : ORDER(a->rows, b->rows);
}

static bool split_into_series(struct report_section *section)
{
    struct repeat_set *sets = section->latest.items;

    if (sets)
        qsort_r(sets, section->latest.count, sizeof *sets, by_series, section);
    for (size_t i = 0; sets && i < section->latest.count; i++) {
        const struct chart_series series = {&sets[i], 0};

        if ((!i || series_order(section, &sets[i - 1], &sets[i])) && !list_add(&section->series, series))
            return false;
        section->series.items[section->series.count - 1].count++;
    }
    return true;
}

/* A section that has storage commands beside other operations counts messages. */
static struct point counted_point(const struct report_section *section)
{
    struct point point = *point_of(section->results, section->first->key);

    for (size_t i = 0; i < section->latest.count && op_is_command(point.op); i++)
        point.op = repeats_point(section->results, &section->latest.items[i])->op;
    return point;
}

enum unit section_unit(const struct report_section *section, enum figure figure)
{
    return figure_unit(figure, &section->counted);
}

const char *section_figure_title(const struct report_section *section, enum figure figure)
{
    return figure_title(figure, &section->counted);
}

static const enum figure *usual_figures(const struct report_section *section)
{
    static const enum figure bandwidth[] = {FIGURE_GBIT, FIGURE_RATE, FIGURE_COUNT};
    static const enum figure depth[] = {FIGURE_GBIT, FIGURE_RATE, FIGURE_P50, FIGURE_P99, FIGURE_COUNT};
    static const enum figure transfers[] = {FIGURE_GBIT, FIGURE_P50, FIGURE_P99, FIGURE_COUNT};
    static const enum figure setup[] = {FIGURE_P50, FIGURE_P99, FIGURE_RATE, FIGURE_COUNT};
    static const enum figure no_payload[] = {FIGURE_RATE, FIGURE_P50, FIGURE_P99, FIGURE_COUNT};
    static const enum figure latency[] = {FIGURE_P50, FIGURE_P99, FIGURE_COUNT};
    static const enum figure load[] = {FIGURE_P50, FIGURE_P99, FIGURE_RATE, FIGURE_COUNT};
    static const enum figure rnr[] = {FIGURE_RATE, FIGURE_P99, FIGURE_RNR_NAKS, FIGURE_COUNT};
    static const enum figure paths[] = {FIGURE_FORWARD_GBIT, FIGURE_REVERSE_GBIT, FIGURE_COUNT};

    if (section->test == TEST_RNR)
        return rnr;
    if (section->test == TEST_PATHS)
        return paths;
    if (point_times_setup(&section->counted))
        return setup;
    if (point_has_transfers(&section->counted))
        return transfers;
    if (section->x == AXIS(rate))
        return load;
    if (section_figure(section) == FIGURE_GBIT)
        return section->x == AXIS(depth) ? depth : bandwidth;
    return section_figure(section) == FIGURE_P50 ? latency : no_payload;
}

static bool has_counted(const struct report_section *section, enum figure figure)
{
    for (size_t i = 0; i < section->latest.count; i++)
        for (uint32_t k = 0; k < section->latest.items[i].count; k++)
            if (section->latest.items[i].rows[k].figures[figure] > 0)
                return true;
    return false;
}

/* A counter gets a chart once it has counted something. */
static void choose_figures(struct report_section *section)
{
    size_t count = 0;

    for (const enum figure *figure = usual_figures(section); *figure != FIGURE_COUNT; figure++)
        section->charted[count++] = *figure;
    for (enum figure figure = 0; figure < FIGURE_COUNT && section->test != TEST_RNR; figure++)
        if (is_error_counter(figure) && figure != FIGURE_UNCOUNTED && has_counted(section, figure))
            section->charted[count++] = figure;
    section->charted[count] = FIGURE_COUNT;
}

static double common_line_rate(const struct report_section *section)
{
    const struct results *results = section->results;
    double line = NAN;

    for (size_t i = 0; i < section->latest.count; i++) {
        const struct csv_row *row = section->latest.items[i].rows;
        const double own = row->figures[FIGURE_LINE_RATE] *
                           (is_on(point_of(results, row->point)->bidirectional) ? 2.0 : 1.0);

        if (results->files.items[file_of(results, row)].software || fabs(own - line) > 0)
            return NAN;
        line = fmax(line, own);
    }
    return line;
}

bool section_build(struct report_section *section, const struct results *results, size_t *next)
{
    const struct csv_row *first = &results->rows.items[*next];

    *section = (struct report_section){results, first, point_of(results, first->key)->test,
                                       .mesh = first->peer != NO_TEXT};
    if (!gather(section, next) || !varying_parts(results, &section->latest, &section->place_parts))
        return false;
    if (!choose_axes(section) || !split_into_series(section))
        return false;
    section->counted = counted_point(section);
    choose_figures(section);
    section->line_gbit_per_s = common_line_rate(section);
    return rank_sets(section);
}

void section_free(struct report_section *section)
{
    free(section->every_run.items);
    free(section->latest.items);
    free(section->intervals.items);
    free(section->series.items);
    free(section->ranked.items);
}

struct name section_name(const struct report_section *section, const struct axes *axes,
                         const struct repeat_set *set)
{
    struct name name = {""};

    name_add_settings(&name, axes, repeats_point(section->results, set));
    name_add_rail(&name, section->results, set->rows);
    if (!section->mesh && !section->many_sources)
        name_add_place(&name, section->results, section->place_parts, set->rows);
    if (section->many_sources)
        name_add(&name, text_of(section->results, set->rows->source));
    text_clean(name.text);
    return name;
}

enum figure section_figure(const struct report_section *section)
{
    const struct point *point = point_of(section->results, section->first->key);

    if (point_times_round_trips(point) || point_times_setup(point))
        return FIGURE_P50;
    return axes_have(&section->varying, AXIS(size)) && section->test != TEST_RNR ? FIGURE_GBIT
                                                                                 : rate_figure(point);
}

struct name section_title(const struct report_section *section)
{
    struct name title = {""};

    if (section->first->sweep != NO_TEXT)
        text_append(title.text, sizeof title.text, "%s: ", text_of(section->results, section->first->sweep));
    text_append(title.text, sizeof title.text, "%s%s",
                section->test == TEST_RNR ? "Receiver not ready"
                                          : test_of(point_of(section->results, section->first->key))->title,
                section->mesh ? " across the mesh" : "");
    text_clean(title.text);
    return title;
}

enum { SMALLEST_FLEET = 3 };

static int point_order(const struct ranked_set *a, const struct ranked_set *b)
{
    const struct csv_row *first = a->set->rows, *second = b->set->rows;

    return first->loose_key != second->loose_key ? ORDER(first->loose_key, second->loose_key)
                                                 : ORDER(first->kind, second->kind);
}

static int by_point(const void *first, const void *second)
{
    return point_order(first, second);
}

static int by_merit(const void *first, const void *second)
{
    const struct ranked_set *a = first, *b = second;

    return a->merit != b->merit ? ORDER(a->merit, b->merit) : ORDER(a->set, b->set);
}

static void rank_point(struct report_section *section, struct ranked_set *places, size_t count,
                       double *values)
{
    const enum figure figure = section_figure(section);
    size_t measured = 0;

    for (size_t i = 0; i < count; i++) {
        places[i].merit = repeats_range(section->results, places[i].set, figure).median;
        if (places[i].merit > 0)
            values[measured++] = places[i].merit;
    }
    const double usual = measured && count >= SMALLEST_FLEET ? median_of(values, measured) : NAN;

    section->is_fleet |= !isnan(usual);
    for (size_t i = 0; i < count; i++) {
        const double value = places[i].merit;

        places[i].usual = usual;
        if (!(value > 0))
            places[i].merit = 0;
        else if (isnan(usual))
            places[i].merit = 1;
        else
            places[i].merit = figures[figure].more_is_better ? value / usual : usual / value;
    }
}

bool rank_sets(struct report_section *section)
{
    const size_t count = section->mesh ? 0 : section->latest.count;

    if (!count)
        return true;
    double *values = calloc(count, sizeof *values);
    if (!values || !list_reserve(&section->ranked, count)) {
        free(values);
        return false;
    }
    struct ranked_set *ranked = section->ranked.items;

    section->ranked.count = count;
    for (size_t i = 0; i < count; i++)
        ranked[i] = (struct ranked_set){.set = &section->latest.items[i]};
    qsort(ranked, count, sizeof *ranked, by_point);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && !point_order(&ranked[start], &ranked[end]))
            end++;
        rank_point(section, ranked + start, end - start, values);
    }
    for (size_t i = 0; i < count && !section->is_fleet; i++)
        ranked[i].merit = 1;
    qsort(ranked, count, sizeof *ranked, by_merit);
    free(values);
    return true;
}
