#include "cmd/csv_read/mesh_ends.h"

#include "cmd/csv_read/details.h"
#include "cmd/csv_read/places.h"

#include <stdlib.h>
#include <string.h>

/* One rank of one run. All but run, id and rank are ids in texts. */
struct mesh_end {
    uint32_t run, id, host, device, gpu;
    int64_t rank;
};

struct mesh_ends {
    struct intern_table names;  /* a run and a HOST/RANK */
    LIST(struct mesh_end) list; /* by the name's id */
};

int64_t mesh_end_rank(const struct results *results, uint32_t end)
{
    return strtoll(strrchr(text_of(results, end), '/') + 1, NULL, 10);
}

static bool add_end(struct mesh_ends *ends, struct results *results, const struct mesh_end *end,
                    uint32_t name)
{
    struct mesh_end added = *end;
    struct name host;

    text_copy(host.text, sizeof host.text, text_of(results, name));
    *strrchr(host.text, '/') = '\0';
    added.rank = mesh_end_rank(results, name);
    return intern_add(&results->texts, host.text, strlen(host.text), &added.host) &&
           list_add(&ends->list, added);
}

/* A failed row may lack the device, which another row of the same rank then gives. */
static bool note_end(struct mesh_ends *ends, struct results *results, const struct csv_row *row,
                     uint32_t name, enum side side)
{
    const uint32_t key[] = {row->run, name};
    struct mesh_end end = {.run = row->run};

    if (!intern_add(&ends->names, key, sizeof key, &end.id))
        return false;
    if (end.id == ends->list.count && !add_end(ends, results, &end, name))
        return false;
    struct mesh_end *known = &ends->list.items[end.id];
    if (known->device == NO_TEXT)
        known->device = detail_of(results, row, side == SIDE_CLIENT ? DETAIL(device) : DETAIL(server_device));
    if (known->gpu == NO_TEXT)
        known->gpu = detail_of(results, row, side == SIDE_CLIENT ? DETAIL(gpu) : DETAIL(server_gpu));
    return true;
}

static int port_order(const struct mesh_end *a, const struct mesh_end *b)
{
    if (a->run != b->run)
        return ORDER(a->run, b->run);
    if (a->host != b->host)
        return ORDER(a->host, b->host);
    return ORDER(a->device, b->device);
}

static int by_port_then_rank(const void *first, const void *second)
{
    const struct mesh_end *a = first, *b = second;
    const int order = port_order(a, b);

    return order ? order : ORDER(a->rank, b->rank);
}

static int by_id(const void *first, const void *second)
{
    const struct mesh_end *a = first, *b = second;

    return ORDER(a->id, b->id);
}

static bool number_shared_ports(struct mesh_ends *ends, struct results *results)
{
    struct mesh_end *list = ends->list.items;
    size_t first = 0;

    qsort(list, ends->list.count, sizeof *list, by_port_then_rank);
    for (size_t i = 1; i < ends->list.count; i++) {
        if (port_order(&list[first], &list[i])) {
            first = i;
            continue;
        }
        const struct phrase name = phrase("%s#%zu", text_of(results, list[i].device), i - first + 1);
        if (!intern_add(&results->texts, name.text, strlen(name.text), &list[i].device))
            return false;
    }
    qsort(list, ends->list.count, sizeof *list, by_id);
    return true;
}

static const struct mesh_end *end_named(const struct mesh_ends *ends, uint32_t run, uint32_t name)
{
    const uint32_t key[] = {run, name};
    uint32_t id;

    intern_find(&ends->names, key, sizeof key, &id);
    return &ends->list.items[id];
}

static bool set_place(const struct mesh_ends *ends, struct results *results, struct csv_row *row)
{
    const struct mesh_end *from = end_named(ends, row->run, row->rail);
    const struct mesh_end *to = end_named(ends, row->run, row->peer);
    const struct place place = {{[PLACE_CLIENT] = from->host,
                                 [PLACE_SERVER] = to->host,
                                 [PLACE_DEVICE] = from->device,
                                 [PLACE_SERVER_DEVICE] = to->device,
                                 [PLACE_GPU] = from->gpu,
                                 [PLACE_SERVER_GPU] = to->gpu}};

    return intern_add(&results->places, &place, sizeof place, &row->place);
}

static bool place_paths(struct mesh_ends *ends, struct results *results)
{
    struct csv_row *rows = results->rows.items;

    for (size_t i = 0; i < results->rows.count; i++) {
        if (!csv_row_is_mesh(&rows[i]))
            continue;
        const bool client_sends = point_initiates(point_of(results, rows[i].point), SIDE_CLIENT);
        const enum side sender = client_sends ? SIDE_CLIENT : SIDE_SERVER;
        if (!note_end(ends, results, &rows[i], rows[i].rail, sender) ||
            !note_end(ends, results, &rows[i], rows[i].peer, other_side(sender)))
            return false;
    }
    if (!ends->list.count)
        return true;
    if (!number_shared_ports(ends, results))
        return false;
    for (size_t i = 0; i < results->rows.count; i++)
        if (csv_row_is_mesh(&rows[i]) && !set_place(ends, results, &rows[i]))
            return false;
    return true;
}

bool assign_mesh_places(struct results *results)
{
    struct mesh_ends ends = {0};
    const bool ok = place_paths(&ends, results);

    intern_free(&ends.names);
    free(ends.list.items);
    return ok;
}
