#include "cmd/report/charts.h"

#include "cmd/report/heat.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MAPS = 12 };

struct step {
    int64_t rank; /* what the steps are ordered by */
    uint32_t id;  /* in the pool */
    const struct outcome *outcome;
};

/* The distinct values along one side of a map: those of an axis, or without one the ranks of a mesh. */
struct ruler {
    const struct results *results;
    const struct column *axis;
    struct pool values;
    LIST(struct step) steps;
    size_t *places; /* by id */
};

static int64_t value_for(const struct ruler *ruler, const struct outcome *outcome, uint32_t end)
{
    return ruler->axis ? axis_value(ruler->axis, outcome_point(ruler->results, outcome)) : end;
}

static bool ruler_add(struct ruler *ruler, const struct outcome *outcome, uint32_t end)
{
    const int64_t value = value_for(ruler, outcome, end);
    struct step step = {value, 0, outcome};

    if (!pool_add(&ruler->values, &value, sizeof value, &step.id))
        return false;
    if (step.id < ruler->steps.count)
        return true;
    if (!ruler->axis)
        step.rank = strtoll(strrchr(text_of(ruler->results, end), '/') + 1, NULL, 10);
    return list_add(&ruler->steps, step);
}

static int by_rank(const void *first, const void *second)
{
    const struct step *a = first, *b = second;

    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(a->id, b->id);
}

static bool ruler_fill(struct ruler *ruler, const struct series *series)
{
    for (const struct outcome *outcome = series->outcomes; outcome < series->outcomes + series->count;
         outcome++)
        if (!ruler_add(ruler, outcome, outcome->samples->rail) ||
            !ruler_add(ruler, outcome, outcome->samples->peer))
            return false;
    ruler->places = calloc(ruler->steps.count + 1, sizeof *ruler->places);
    if (!ruler->places || !ruler->steps.items)
        return false;
    qsort(ruler->steps.items, ruler->steps.count, sizeof(struct step), by_rank);
    for (size_t i = 0; i < ruler->steps.count; i++)
        ruler->places[ruler->steps.items[i].id] = i;
    return true;
}

static size_t ruler_place(const struct ruler *ruler, const struct outcome *outcome, uint32_t end)
{
    const int64_t value = value_for(ruler, outcome, end);
    uint32_t id;

    return pool_find(&ruler->values, &value, sizeof value, &id) ? ruler->places[id] : 0;
}

static void ruler_label(const struct ruler *ruler, const char *role, struct heat_side *side)
{
    heat_side_begin(side, ruler->axis ? axis_title(ruler->axis).text : role, ruler->steps.count);
    for (size_t i = 0; i < ruler->steps.count; i++) {
        const struct step *step = &ruler->steps.items[i];
        const int64_t *value = pool_value(&ruler->values, step->id);

        if (ruler->axis)
            heat_side_label(side, i,
                            axis_show(ruler->axis, outcome_point(ruler->results, step->outcome)).text);
        else
            heat_side_label(side, i, text_of(ruler->results, (uint32_t)*value));
    }
}

static void ruler_free(struct ruler *ruler)
{
    pool_free(&ruler->values);
    free(ruler->steps.items);
    free(ruler->places);
}

static bool draw_map(const struct section *section, const struct series *series, const struct ruler *across,
                     const struct ruler *down, enum figure figure, FILE *out)
{
    struct heat *heat = heat_new(section->results, &section->swept, figure);
    struct sample whole = *series->outcomes->samples;

    if (!heat)
        return false;
    ruler_label(across, "receiver", &heat->across);
    ruler_label(down, "sender", &heat->down);
    for (const struct outcome *outcome = series->outcomes; outcome < series->outcomes + series->count;
         outcome++)
        heat_add(heat, ruler_place(across, outcome, outcome->samples->peer),
                 ruler_place(down, outcome, outcome->samples->rail), outcome);
    if (section->mesh)
        whole.rail = whole.peer = NO_TEXT;
    heat_finish(heat, section_name(section, &section->split, &(struct outcome){&whole, 1}).text, out);
    return true;
}

static bool draw_series(const struct section *section, const struct series *series, FILE *out)
{
    struct ruler across = {section->results, .axis = section->x},
                 down = {section->results, .axis = section->y};
    bool enough = ruler_fill(&across, series) && ruler_fill(&down, series);

    /* Within one map the size is fixed, so the message rate would repeat the bandwidth. */
    for (const enum figure *figure = charted_figures(section); enough && *figure != FIGURE_COUNT; figure++)
        if (*figure != FIGURE_RATE || section_figure(section) != FIGURE_GBIT)
            enough = draw_map(section, series, &across, &down, *figure, out);
    ruler_free(&across);
    ruler_free(&down);
    return enough;
}

bool draw_maps(const struct section *section, FILE *out)
{
    if (!section->y && !section->mesh)
        return true;
    for (size_t i = 0; i < at_most(section->series.count, MAX_MAPS); i++)
        if (!draw_series(section, &section->series.items[i], out))
            return false;
    if (section->series.count > MAX_MAPS)
        fprintf(out, "<p class=\"wide warning\">Only %d of %zu maps are drawn.</p>\n", MAX_MAPS,
                section->series.count);
    return true;
}
