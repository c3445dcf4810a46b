#include "cmd/report/section.h"

#include "cmd/csv_read/figure.h"
#include "cmd/csv_read/swept.h"

#include <stdlib.h>

static int section_order(const struct results *results, const struct sample *a, const struct sample *b)
{
    if (a->sweep != b->sweep)
        return ORDER(a->sweep, b->sweep);
    const int order =
        a->key == b->key ? 0 : ORDER(point_of(results, a->key)->test, point_of(results, b->key)->test);
    return order ? order : ORDER(a->peer == NO_TEXT, b->peer == NO_TEXT);
}

static int by_section(const void *first, const void *second, void *context)
{
    const struct sample *a = first, *b = second;
    int order = section_order(context, a, b);

    if (!order)
        order = sample_point_order(a, b);
    if (!order)
        order = ORDER(a->source, b->source);
    if (!order)
        order = run_order(context, a->run, b->run);
    return order ? order : ORDER(a->line, b->line);
}

void sort_into_sections(struct results *results)
{
    qsort_r(results->samples.items, results->samples.count, sizeof(struct sample), by_section, results);
}

bool same_point_and_source(const struct outcome *a, const struct outcome *b)
{
    return !sample_point_order(a->samples, b->samples) && a->samples->source == b->samples->source;
}

static bool add_outcome(struct section *section, struct outcome outcome)
{
    const bool live = outcome.samples->kind == KIND_INTERVAL;
    outcome_list *latest = live ? &section->intervals : &section->latest;

    if (latest->count && same_point_and_source(&latest->items[latest->count - 1], &outcome))
        latest->count--;
    section->many_sources |= outcome.samples->source != section->first->source;
    return list_add(latest, outcome) && (live || list_add(&section->every_run, outcome));
}

static bool gather(struct section *section, size_t *next)
{
    const struct results *results = section->results;
    const struct sample *samples = results->samples.items;

    while (*next < results->samples.count && !section_order(results, section->first, &samples[*next])) {
        struct outcome outcome = {&samples[(*next)++], 1};

        for (; *next < results->samples.count; (*next)++, outcome.count++) {
            const struct outcome following = {&samples[*next], 1};

            if (!same_point_and_source(&outcome, &following) ||
                outcome.samples->run != following.samples->run ||
                outcome.samples->sweep != following.samples->sweep)
                break;
        }
        if (!add_outcome(section, outcome))
            return false;
    }
    return true;
}

static bool is_along(const struct section *section, const struct column *axis)
{
    return axes_have(&section->varying, axis) && !section->mesh;
}

static void take_preset_axes(struct section *section)
{
    if (section->test == TEST_DEPTH && is_along(section, AXIS(depth))) {
        section->x = AXIS(depth);
    } else if (section->test == TEST_LOAD && is_along(section, AXIS(rate))) {
        section->x = AXIS(rate);
    } else if (section->test == TEST_RNR && is_along(section, AXIS(rx_depth)) &&
               is_along(section, AXIS(rnr_timer))) {
        section->x = AXIS(rx_depth);
        section->y = AXIS(rnr_timer);
    }
}

/* Two values, as of a switch, make better bars than a curve. */
static const struct column *longest_axis(const struct section *section)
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

static bool choose_axes(struct section *section)
{
    const outcome_list *outcomes = section->latest.count ? &section->latest : &section->intervals;

    section->swept = section->varying = varying_axes(section->results, outcomes);
    take_preset_axes(section);
    if (!keep_swept(section->results, outcomes, &(struct axes){{section->x, section->y}, 2}, &section->swept))
        return false;
    if (!section->x && !section->mesh)
        section->x = longest_axis(section);
    section->split = section->swept;
    axes_remove(&section->split, section->x);
    axes_remove(&section->split, section->y);
    return true;
}

static int series_order(const struct section *section, const struct outcome *a, const struct outcome *b)
{
    const struct sample *first = a->samples, *second = b->samples;
    int order =
        axes_order(&section->split, outcome_point(section->results, a), outcome_point(section->results, b));

    if (!order)
        order = ORDER(first->kind, second->kind);
    if (!order && !section->mesh)
        order = ORDER(first->rail, second->rail);
    return order ? order : ORDER(first->source, second->source);
}

static int by_series(const void *first, const void *second, void *context)
{
    const struct section *section = context;
    const struct outcome *a = first, *b = second;
    int order = series_order(section, a, b);

    if (!order)
        order = axes_order(&section->swept, outcome_point(section->results, a),
                           outcome_point(section->results, b));
    return order ? order : ORDER(a->samples, b->samples);
}

static bool cmdline_series(struct section *section)
{
    struct outcome *outcomes = section->latest.items;

    if (outcomes)
        qsort_r(outcomes, section->latest.count, sizeof *outcomes, by_series, section);
    for (size_t i = 0; outcomes && i < section->latest.count; i++) {
        const struct series series = {&outcomes[i], 0};

        if ((!i || series_order(section, &outcomes[i - 1], &outcomes[i])) &&
            !list_add(&section->series, series))
            return false;
        section->series.items[section->series.count - 1].count++;
    }
    return true;
}

bool section_build(struct section *section, const struct results *results, size_t *next)
{
    const struct sample *first = &results->samples.items[*next];

    *section =
        (struct section){results, first, point_of(results, first->key)->test, .mesh = first->peer != NO_TEXT};
    return gather(section, next) && choose_axes(section) && cmdline_series(section);
}

void section_free(struct section *section)
{
    free(section->every_run.items);
    free(section->latest.items);
    free(section->intervals.items);
    free(section->series.items);
}

struct name section_name(const struct section *section, const struct axes *axes,
                         const struct outcome *outcome)
{
    struct name name = {""};

    name_add_settings(&name, axes, outcome_point(section->results, outcome));
    name_add_rail(&name, section->results, outcome->samples);
    if (section->many_sources)
        name_add(&name, text_of(section->results, outcome->samples->source));
    text_clean(name.text);
    return name;
}

enum figure section_figure(const struct section *section)
{
    const struct point *point = point_of(section->results, section->first->key);

    if (point_times_round_trips(point))
        return FIGURE_P50;
    return axes_have(&section->varying, AXIS(size)) && section->test != TEST_RNR ? FIGURE_GBIT
                                                                                 : rate_figure(point);
}
