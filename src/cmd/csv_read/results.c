#include "cmd/csv_read/results.h"

#include "cmd/csv_read/date.h"
#include "cmd/csv_read/details.h"
#include "cmd/csv_read/keys.h"
#include "cmd/csv_read/places.h"
#include "cmd/csv_read/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILES = 1000, MAX_ROWS = 20 * 1000 * 1000, MAX_SAVED_POINTS = 2 * 1000 * 1000 };

struct loader {
    struct results *results;
    struct input_file *file;
    struct intern_table run_ids;   /* of this file */
    uint32_t details[MAX_DETAILS]; /* of the previous row */
};

static bool add_span(struct results *results, const char *text, size_t length, uint32_t *id)
{
    *id = NO_TEXT;
    return !length || intern_add(&results->texts, text, length, id);
}

static bool add_text(struct results *results, const char *text, uint32_t *id)
{
    return add_span(results, text, strlen(text), id);
}

static void list_env_columns(struct input_file *file)
{
    static const char *const told_elsewhere[] = {"time",  "run_id",  "error",  "sweep",
                                                 "notes", "verdict", "missed", NULL};

    for (const struct column *column = columns; column->name && file->env_column_count < MAX_DETAILS;
         column++)
        if (column->type == COLUMN_TEXT && column->role == ROLE_FACT &&
            word_index(told_elsewhere, column->name) == UNSET)
            file->env_columns[file->env_column_count++].column = column;
}

static bool note_env_value(struct results *results, struct env_column *env, const char *value)
{
    if (!*value || env->more)
        return true;
    for (uint32_t i = 0; i < env->count; i++)
        if (!strcmp(text_of(results, env->values[i]), value))
            return true;
    env->more = env->count == MAX_ENV_VALUES;
    return env->more || add_text(results, value, &env->values[env->count++]);
}

static bool is_software(const char *device)
{
    return !strncmp(device, "rxe", 3) || !strncmp(device, "siw", 3);
}

static bool note_env_values(struct loader *loader, const struct row *row)
{
    struct input_file *file = loader->file;

    file->software |= is_on(row->software) || is_software(row->device) || is_software(row->server_device);
    for (size_t i = 0; i < file->env_column_count; i++)
        if (!note_env_value(loader->results, &file->env_columns[i],
                            (const char *)row + file->env_columns[i].column->offset))
            return false;
    return true;
}

static bool add_run(struct loader *loader, const struct row *row, struct csv_row *saved)
{
    struct results *results = loader->results;
    struct saved_run run = {.file = (uint32_t)results->files.count - 1, .line = saved->line};
    uint32_t nth;

    if (!intern_add(&loader->run_ids, row->run_id, strlen(row->run_id), &nth))
        return false;
    saved->run = (uint32_t)loader->file->first_run + nth;
    if (nth < loader->file->runs)
        return true;
    loader->file->runs++;
    return add_text(results, row->run_id, &run.id) && add_text(results, row->time, &run.time_text) &&
           list_add(&results->runs, run);
}

/* The ends of a mesh's path are kept apart: thousands of ranks make millions of paths. */
static bool add_rail(struct results *results, const char *rail, struct csv_row *saved)
{
    const char *arrow = strchr(rail, '>');

    if (!arrow || !memchr(rail, '/', (size_t)(arrow - rail)) || !strchr(arrow, '/'))
        return add_text(results, rail, &saved->rail);
    return add_span(results, rail, (size_t)(arrow - rail), &saved->rail) &&
           add_text(results, arrow + 1, &saved->peer);
}

static struct csv_row numbers_of(const struct row *row, uint32_t line)
{
    struct csv_row saved = {
        .number = (uint32_t)row->point_number,
        .repeat = (uint32_t)row->repeat,
        .line = line,
        .kind = (uint8_t)row->kind,
        .status = (uint8_t)row->status,
        .part = (uint8_t)(row->part + 1),
        .knee = is_on(row->knee),
    };

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        saved.figures[figure] = (float)figure_get(figure, row);

    return saved;
}

static bool check_room(const struct results *results, struct error *error)
{
    if (results->rows.count >= MAX_ROWS || results->buckets.count >= MAX_ROWS)
        return fail(error, "more than %d rows in all; give fewer runs", MAX_ROWS);
    if (results->points.entries.count > MAX_SAVED_POINTS)
        return fail(error, "more than %d different points in all; give fewer runs", MAX_SAVED_POINTS);
    return true;
}

static bool add_texts(struct results *results, const struct row *row, struct csv_row *saved)
{
    return add_rail(results, row->rail, saved) && add_text(results, row->label, &saved->label) &&
           add_text(results, row->sweep, &saved->sweep) && add_text(results, row->error, &saved->error) &&
           add_text(results, row->notes, &saved->notes);
}

static bool take_row(void *context, const struct row *row, uint32_t line, struct error *error)
{
    struct loader *loader = context;
    struct results *results = loader->results;
    struct csv_row saved = numbers_of(row, line);

    /* QPs have other numbers and paths in each run. Their point has the slowest of them. */
    if (row->kind == KIND_QP)
        return true;
    loader->file->rows++;
    if (!check_room(results, error))
        return false;
    const bool kept = add_run(loader, row, &saved) && add_texts(results, row, &saved) &&
                      intern_add(&results->points, &row->point, sizeof row->point, &saved.point) &&
                      details_add(results, row, loader->details, &saved.details) &&
                      note_env_values(loader, row) && list_add(&results->rows, saved);
    if (!kept)
        return out_of_memory(error);
    return true;
}

static bool take_bucket(void *context, const struct bucket_row *row, struct error *error)
{
    struct loader *loader = context;
    struct results *results = loader->results;
    struct saved_bucket bucket = {
        NO_TEXT,          (uint32_t)row->point_number, (uint32_t)row->repeat,   (float)row->low,
        (float)row->high, (float)row->count,           (uint8_t)(row->part + 1)};

    loader->file->buckets++;
    if (!check_room(results, error))
        return false;
    if (!row->count)
        return true;
    if (!add_text(results, row->run_id, &bucket.run_id) || !list_add(&results->buckets, bucket))
        return out_of_memory(error);
    return true;
}

static bool take_header(void *context, const struct csv_header *header, struct error *error)
{
    const struct loader *loader = context;
    const struct axes keys = axes_with_role(ROLE_KEY);

    (void)error;
    for (size_t i = 0; i < keys.count && !header->histogram; i++)
        if (!header_has(header, keys.at[i]))
            axes_add(&loader->results->absent, keys.at[i]);
    return true;
}

/* Returns the first run whose time cannot be read that way, or NULL. */
static const struct saved_run *read_times(struct results *results, const struct input_file *file,
                                          bool day_first)
{
    const struct saved_run *unread = NULL;

    for (size_t i = file->first_run; i < results->runs.count; i++) {
        struct saved_run *run = &results->runs.items[i];

        run->time = date_read(text_of(results, run->time_text), day_first);
        if (isnan(run->time) && run->time_text != NO_TEXT && !unread)
            unread = run;
    }
    return unread;
}

static bool refuse_time(const struct results *results, const struct saved_run *run, const char *cause,
                        struct error *error)
{
    return fail(error, "line %u: time is \"%s\", %s; write it as 2026-01-31T23:59:00Z", run->line,
                text_of(results, run->time_text), cause);
}

/* Times only put runs in order, so a file of one run may spell its time in any way. */
static bool resolve_times(struct results *results, const struct input_file *file, struct error *error)
{
    if (read_times(results, file, false)) {
        const struct saved_run *unread = read_times(results, file, true);

        if (unread && file->runs > 1)
            return refuse_time(results, unread, "which is not a date", error);
        return true;
    }
    struct saved_run *doubtful = NULL;
    for (size_t i = file->first_run; i < results->runs.count; i++) {
        struct saved_run *run = &results->runs.items[i];
        const double day_first = date_read(text_of(results, run->time_text), true);

        if (isnan(day_first) && !isnan(run->time))
            return true;
        if (!doubtful && fabs(day_first - run->time) > 0)
            doubtful = run;
    }
    if (doubtful)
        doubtful->time = NAN;
    if (doubtful && file->runs > 1)
        return refuse_time(results, doubtful, "where day or month could come first", error);
    return true;
}

static bool load_file(struct results *results, const char *path, struct error *error)
{
    const struct input_file file = {.path = path, .first_run = results->runs.count};

    if (!list_add(&results->files, file))
        return out_of_memory(error);
    struct loader loader = {.results = results, .file = &results->files.items[results->files.count - 1]};
    const struct row_handler handler = {take_header, take_row, take_bucket, &loader};
    list_env_columns(loader.file);
    const bool loaded = read_rows(path, &handler, error) && resolve_times(results, loader.file, error);
    intern_free(&loader.run_ids);
    if (!loaded)
        error_prefix(error, "%s: ", path);
    return loaded;
}

bool results_load(struct results *results, const char *const *paths, size_t count, struct error *error)
{
    uint32_t no_text;

    if (count > MAX_FILES)
        return fail(error, "more than %d files; join them with cat", MAX_FILES);
    if (!intern_add(&results->texts, "", 0, &no_text))
        return out_of_memory(error);
    details_list_columns(results);
    for (size_t i = 0; i < count; i++)
        if (!load_file(results, paths[i], error))
            return false;
    results->scratch = calloc(results->rows.count + 1, sizeof *results->scratch);
    if (!results->scratch || !assign_keys(results) || !assign_places(results))
        return out_of_memory(error);
    return true;
}

void results_free(struct results *results)
{
    free(results->files.items);
    free(results->runs.items);
    free(results->rows.items);
    free(results->buckets.items);
    free(results->scratch);
    intern_free(&results->texts);
    intern_free(&results->points);
    intern_free(&results->places);
    intern_free(&results->details);
}

int run_order(const struct results *results, uint32_t a, uint32_t b)
{
    if (a == b)
        return 0;
    /* fmax puts a run without a time before the others. */
    const double first = fmax(results->runs.items[a].time, 0), second = fmax(results->runs.items[b].time, 0);
    return first != second ? ORDER(first, second) : ORDER(a, b);
}
