#include "cmd/report/mesh_map.h"

#include "results/match.h"
#include "results/store.h"
#include "results/thresholds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static struct mesh_end end_of(const struct results *results, const struct csv_row *row, bool sends)
{
    const bool is_client = sends != is_on(point_of(results, row->point)->reverse);

    return (struct mesh_end){
        .host = text_of(results, place_of(results, row)->parts[sends ? PLACE_CLIENT : PLACE_SERVER]),
        .group =
            text_of(results, detail_of(results, row, sends ? DETAIL(sender_group) : DETAIL(receiver_group))),
        .device =
            text_of(results, detail_of(results, row, is_client ? DETAIL(device) : DETAIL(server_device))),
        .rank = whole_detail_of(results, row, sends ? DETAIL(sender_rank) : DETAIL(receiver_rank)),
        .rail = whole_detail_of(results, row, sends ? DETAIL(sender_rail) : DETAIL(receiver_rail)),
        .line_gbit_per_s = NAN,
    };
}

static bool add_end(struct saved_mesh *mesh, const struct results *results, const struct csv_row *row,
                    bool sends, uint32_t *index)
{
    const uint32_t text = sends ? row->rail : row->peer;

    if (!intern_add(&mesh->ids, &text, sizeof text, index))
        return false;
    if (*index == mesh->ends.count && !list_add(&mesh->ends, end_of(results, row, sends)))
        return false;
    struct mesh_end *end = &mesh->ends.items[*index];

    /* A row that failed may not have known its devices. */
    if (!*end->device)
        end->device = end_of(results, row, sends).device;
    if (!results->files.items[file_of(results, row)].software)
        end->line_gbit_per_s = fmax(end->line_gbit_per_s, row->figures[FIGURE_LINE_RATE]);
    return true;
}

static bool add_path(struct saved_mesh *mesh, const struct results *results, const struct repeat_set *set)
{
    const struct csv_row *failure = repeats_failure(set);
    const struct point *point = point_of(results, set->rows->point);
    const double figure = repeats_range(results, set, mesh_figure(point)).median;
    uint32_t from, to;

    if (!add_end(mesh, results, set->rows, true, &from) || !add_end(mesh, results, set->rows, false, &to))
        return false;
    if (!failure)
        mesh->map.point = *point;
    const bool has_failed = failure && failure->status == STATUS_FAILED;
    if ((isnan(figure) && !has_failed) || from >= MAX_RANKS || to >= MAX_RANKS)
        return true;
    struct mesh_path path = {.from = (uint16_t)from,
                             .to = (uint16_t)to,
                             .figure = has_failed ? NAN : (float)figure,
                             .is_lossy = repeats_have(results, set, row_is_lossy)};
    return list_add(&mesh->paths, path);
}

bool saved_mesh_build(struct saved_mesh *mesh, const struct results *results,
                      const struct chart_series *series)
{
    const struct csv_row *first = series->sets->rows;

    *mesh = (struct saved_mesh){
        .map = {.point = *point_of(results, first->point),
                .tolerance =
                    thresholds_tolerance(text_of(results, detail_of(results, first, DETAIL(thresholds)))),
                .pattern = word_index(mesh_pattern_names, text_of(results, first->sweep))}};
    for (size_t i = 0; i < series->count; i++)
        if (series->sets[i].rows->kind == KIND_POINT && !add_path(mesh, results, &series->sets[i]))
            return false;
    mesh->map.ends = mesh->ends.items;
    mesh->map.end_count = (uint32_t)at_most(mesh->ends.count, MAX_RANKS);
    mesh->map.paths = mesh->paths.items;
    mesh->map.path_count = mesh->paths.count;
    return true;
}

void saved_mesh_free(struct saved_mesh *mesh)
{
    intern_free(&mesh->ids);
    free(mesh->ends.items);
    free(mesh->paths.items);
}

const struct mesh_end *saved_mesh_end(const struct saved_mesh *mesh, uint32_t text)
{
    uint32_t index;

    return intern_find(&mesh->ids, &text, sizeof text, &index) ? &mesh->ends.items[index] : NULL;
}
