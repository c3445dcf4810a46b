#include "cmd/csv_read/places.h"

#include "cmd/csv_read/details.h"
#include "cmd/csv_read/mesh_ends.h"

#include <stdlib.h>

#define AMBIGUOUS UINT32_MAX

const char *const place_part_names[PLACE_PARTS] = {"client", "server",     "device", "server-device",
                                                   "gpu",    "server-gpu", "mmap",   "server-mmap"};

/* The measured place of a rail between two hosts, within a run or within a file. */
struct place_index {
    struct intern_table scopes;
    LIST(uint32_t) places; /* by the scope's id; AMBIGUOUS if it has several */
};

enum scope_kind { IN_RUN, IN_FILE, SCOPE_KINDS };

struct scope {
    uint32_t kind, run_or_file, row_kind, rail, client, server;
};

static bool read_place(struct results *results, struct csv_row *row)
{
    static const size_t offsets[PLACE_PARTS] = {DETAIL(client),        DETAIL(server),     DETAIL(device),
                                                DETAIL(server_device), DETAIL(gpu),        DETAIL(server_gpu),
                                                DETAIL(mmap),          DETAIL(server_mmap)};
    struct place place;

    for (size_t part = 0; part < PLACE_PARTS; part++)
        place.parts[part] = detail_of(results, row, offsets[part]);
    return intern_add(&results->places, &place, sizeof place, &row->place);
}

static struct scope scope_of(const struct results *results, const struct csv_row *row, enum scope_kind kind)
{
    const struct place *place = place_of(results, row);

    return (struct scope){.kind = kind,
                          .run_or_file = kind == IN_RUN ? row->run : file_of(results, row),
                          .row_kind = row->kind == KIND_TOTAL,
                          .rail = row->rail,
                          .client = place->parts[PLACE_CLIENT],
                          .server = place->parts[PLACE_SERVER]};
}

static bool index_add(struct place_index *index, const struct scope *scope, uint32_t place)
{
    uint32_t id;

    if (!intern_add(&index->scopes, scope, sizeof *scope, &id))
        return false;
    if (id == index->places.count)
        return list_add(&index->places, place);
    if (index->places.items[id] != place)
        index->places.items[id] = AMBIGUOUS;
    return true;
}

static bool index_row(struct place_index *index, const struct results *results, const struct csv_row *row)
{
    for (enum scope_kind kind = 0; kind < SCOPE_KINDS; kind++) {
        struct scope scope = scope_of(results, row, kind);

        if (!index_add(index, &scope, row->place))
            return false;
        /* A loopback run that failed has no server's name. */
        scope.server = NO_TEXT;
        if (!index_add(index, &scope, row->place))
            return false;
    }
    return true;
}

static bool fills_blanks(const struct place *whole, const struct place *partial)
{
    for (size_t part = 0; part < PLACE_PARTS; part++)
        if (partial->parts[part] != NO_TEXT && partial->parts[part] != whole->parts[part])
            return false;
    return true;
}

static void complete_place(const struct place_index *index, const struct results *results,
                           struct csv_row *row)
{
    for (enum scope_kind kind = 0; kind < SCOPE_KINDS; kind++) {
        const struct scope scope = scope_of(results, row, kind);
        uint32_t id;

        if (!intern_find(&index->scopes, &scope, sizeof scope, &id))
            continue;
        const uint32_t place = index->places.items[id];
        if (place != AMBIGUOUS &&
            fills_blanks(intern_value(&results->places, place), place_of(results, row))) {
            row->place = place;
            return;
        }
    }
}

/* A failed row with blanks takes the one measured place that fits it. */
static bool complete_failed_places(struct results *results)
{
    struct csv_row *rows = results->rows.items;
    struct place_index index = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < results->rows.count; i++)
        if (!csv_row_is_mesh(&rows[i]) && csv_row_is_measured(&rows[i]))
            ok = index_row(&index, results, &rows[i]);
    for (size_t i = 0; ok && index.places.items && i < results->rows.count; i++)
        if (!csv_row_is_mesh(&rows[i]) && !csv_row_is_measured(&rows[i]))
            complete_place(&index, results, &rows[i]);
    intern_free(&index.scopes);
    free(index.places.items);
    return ok;
}

bool assign_places(struct results *results)
{
    for (size_t i = 0; i < results->rows.count; i++)
        if (!csv_row_is_mesh(&results->rows.items[i]) && !read_place(results, &results->rows.items[i]))
            return false;
    return complete_failed_places(results) && assign_mesh_places(results);
}

bool varying_parts(const struct results *results, const repeat_set_list *sets, unsigned *parts)
{
    struct intern_table seen = {0};
    LIST(uint32_t) firsts = {0};
    bool ok = true;

    *parts = 0;
    for (size_t i = 0; ok && i < sets->count; i++) {
        const struct csv_row *row = sets->items[i].rows;

        for (uint32_t part = 0; ok && part < PLACE_PARTS && !csv_row_is_mesh(row); part++) {
            const uint32_t of_rail[] = {part, row->kind == KIND_TOTAL, row->rail};
            const uint32_t text = place_of(results, row)->parts[part];
            uint32_t id;

            if (!part_is_known(results, row, part))
                continue;
            ok = intern_add(&seen, of_rail, sizeof of_rail, &id);
            if (ok && id == firsts.count)
                ok = list_add(&firsts, text);
            else if (ok && id < firsts.count && firsts.items[id] != text)
                *parts |= 1U << part;
        }
    }
    intern_free(&seen);
    free(firsts.items);
    return ok;
}

void name_add_place(struct name *name, const struct results *results, unsigned parts,
                    const struct csv_row *row)
{
    for (enum place_part part = 0; part < PLACE_PARTS; part++) {
        const char *text = text_of(results, place_of(results, row)->parts[part]);

        if (!(parts & 1U << part) || !part_is_known(results, row, part))
            continue;
        name_add(name, place_part_names[part]);
        text_append(name->text, sizeof name->text, " %s", *text ? text : "none");
    }
}
