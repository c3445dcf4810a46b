#include "cmd/report/charts.h"

#include "cmd/report/heat.h"
#include "cmd/report/mesh_map.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MAPS = 12 };

struct map_step {
    int64_t rank; /* what the steps are ordered by */
    uint32_t id;  /* in the table */
    const struct repeat_set *set;
    const struct mesh_end *end; /* in a mesh, it gives the order */
};

/* The distinct values along one side of a map: those of an axis, or without one the ranks of a mesh. */
struct map_side {
    const struct results *results;
    const struct column *axis;
    const struct saved_mesh *mesh;
    struct intern_table values;
    LIST(struct map_step) steps;
    size_t *places; /* by id */
};

static int64_t value_for(const struct map_side *side_steps, const struct repeat_set *set, uint32_t end)
{
    return side_steps->axis ? axis_value(side_steps->axis, repeats_point(side_steps->results, set)) : end;
}

static bool side_add(struct map_side *side_steps, const struct repeat_set *set, uint32_t end)
{
    const int64_t value = value_for(side_steps, set, end);
    struct map_step step = {value, 0, set, NULL};

    if (!intern_add(&side_steps->values, &value, sizeof value, &step.id))
        return false;
    if (step.id < side_steps->steps.count)
        return true;
    if (!side_steps->axis)
        step.end = saved_mesh_end(side_steps->mesh, end);
    return list_add(&side_steps->steps, step);
}

static int by_rank(const void *first, const void *second)
{
    const struct map_step *a = first, *b = second;

    if (a->end && b->end && mesh_end_order(a->end, b->end))
        return mesh_end_order(a->end, b->end);
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(a->id, b->id);
}

static bool side_fill(struct map_side *side_steps, const struct chart_series *series)
{
    for (const struct repeat_set *set = series->sets; set < series->sets + series->count; set++)
        if (!side_add(side_steps, set, set->rows->rail) || !side_add(side_steps, set, set->rows->peer))
            return false;
    side_steps->places = calloc(side_steps->steps.count + 1, sizeof *side_steps->places);
    if (!side_steps->places || !side_steps->steps.items)
        return false;
    qsort(side_steps->steps.items, side_steps->steps.count, sizeof(struct map_step), by_rank);
    for (size_t i = 0; i < side_steps->steps.count; i++)
        side_steps->places[side_steps->steps.items[i].id] = i;
    return true;
}

static size_t side_place(const struct map_side *side_steps, const struct repeat_set *set, uint32_t end)
{
    const int64_t value = value_for(side_steps, set, end);
    uint32_t id;

    return intern_find(&side_steps->values, &value, sizeof value, &id) ? side_steps->places[id] : 0;
}

static void side_label(const struct map_side *side_steps, const char *role, struct heat_side *side)
{
    heat_side_begin(side, side_steps->axis ? axis_title(side_steps->axis).text : role,
                    side_steps->steps.count);
    for (size_t i = 0; i < side_steps->steps.count; i++) {
        const struct map_step *step = &side_steps->steps.items[i];
        const int64_t *value = intern_value(&side_steps->values, step->id);

        if (side_steps->axis)
            heat_side_label(side, i,
                            axis_show(side_steps->axis, repeats_point(side_steps->results, step->set)).text);
        else
            heat_side_label(side, i, text_of(side_steps->results, (uint32_t)*value));
    }
}

static void side_free(struct map_side *side_steps)
{
    intern_free(&side_steps->values);
    free(side_steps->steps.items);
    free(side_steps->places);
}

static bool draw_map(const struct report_section *section, const struct chart_series *series,
                     const struct map_side *across, const struct map_side *down, enum figure figure,
                     FILE *out)
{
    struct heat *heat = heat_new(section->results, &section->swept, figure);
    struct csv_row whole = *series->sets->rows;

    if (!heat)
        return false;
    side_label(across, "receiver", &heat->across);
    side_label(down, "sender", &heat->down);
    for (const struct repeat_set *set = series->sets; set < series->sets + series->count; set++)
        heat_add(heat, side_place(across, set, set->rows->peer), side_place(down, set, set->rows->rail), set);
    if (section->mesh)
        whole.rail = whole.peer = NO_TEXT;
    heat_finish(heat, section_name(section, &section->split, &(struct repeat_set){&whole, 1}).text, out);
    return true;
}

static bool draw_series(const struct report_section *section, const struct chart_series *series, FILE *out)
{
    struct saved_mesh mesh = {0};
    struct map_side across = {section->results, .axis = section->x, .mesh = &mesh};
    struct map_side down = {section->results, .axis = section->y, .mesh = &mesh};
    bool ok = !section->mesh || saved_mesh_build(&mesh, section->results, series);

    ok = ok && side_fill(&across, series) && side_fill(&down, series);

    /* Within one map the size is fixed, so the message rate would repeat the bandwidth. */
    for (const enum figure *figure = section->charted; ok && *figure != FIGURE_COUNT; figure++)
        if (*figure != FIGURE_RATE || section_figure(section) != FIGURE_GBIT)
            ok = draw_map(section, series, &across, &down, *figure, out);
    side_free(&across);
    side_free(&down);
    saved_mesh_free(&mesh);
    return ok;
}

bool draw_maps(const struct report_section *section, FILE *out)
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
