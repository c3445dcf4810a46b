#include "results/store.h"

#include "results/io/cell_text.h"
#include "results/io/csv_read.h"
#include "results/io/files.h"
#include "results/match.h"
#include "stats/spread.h"

#include <inttypes.h>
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

static bool add_text(struct results *results, const char *text, uint32_t *id)
{
    *id = NO_TEXT;
    return !*text || intern_add(&results->texts, text, strlen(text), id);
}

static void list_env_columns(struct input_file *file)
{
    static const char *const told_elsewhere[] = {"time",
                                                 "run_id",
                                                 "error",
                                                 "sweep",
                                                 "notes",
                                                 "warnings",
                                                 "verdict",
                                                 "missed",
                                                 "host",
                                                 "sender",
                                                 "receiver",
                                                 "hops",
                                                 "reverse_hops",
                                                 "hop_us",
                                                 "reverse_hop_us",
                                                 "hop_lost",
                                                 "reverse_hop_lost",
                                                 NULL};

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
static bool add_rail(struct results *results, const struct row *row, struct csv_row *saved)
{
    if (!row_is_mesh(row))
        return add_text(results, row->rail, &saved->rail);
    return add_text(results, phrase("%s/%" PRId64, row->sender, row->sender_rank).text, &saved->rail) &&
           add_text(results, phrase("%s/%" PRId64, row->receiver, row->receiver_rank).text, &saved->peer);
}

static void note_progress(struct saved_run *run, const struct row *row)
{
    if (row->planned > 0 && (!run->planned || row->planned < run->planned))
        run->planned = row->planned;
    run->done += row_ends_point(row);
    run->was_interrupted |= row->status == STATUS_INTERRUPTED && row->point.duration != FOREVER;
}

/* A file that was appended to has the later columns too, but the rows of an earlier version say nothing
 * there. */
static void note_absent_columns(struct results *results, const struct row *row)
{
    for (const struct column *column = columns + columns_of_version(row->version); column->name; column++)
        if (column->setting && column->role == ROLE_KEY)
            axes_add(&results->absent, column);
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
    return add_rail(results, row, saved) && add_text(results, row->label, &saved->label) &&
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
    note_progress(&results->runs.items[saved.run], row);
    if (results->runs.items[saved.run].line == line)
        note_absent_columns(results, row);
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
    const struct input_file file = {
        .path = path, .first_run = results->runs.count, .awaits_a_row = files_await_a_row(path)};

    if (!list_add(&results->files, file))
        return out_of_memory(error);
    struct loader loader = {.results = results, .file = &results->files.items[results->files.count - 1]};
    const struct row_handler handler = {take_header, take_row, take_bucket, &loader};
    list_env_columns(loader.file);
    const bool loaded = read_rows(path, &handler, error) && resolve_times(results, loader.file, error);
    intern_free(&loader.run_ids);
    if (!loaded)
        error_prefix(error, "%s: ", path);
    else if (file.awaits_a_row)
        print_error("%s: " AWAITS_A_ROW, path);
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

static bool is_detail(const struct column *column)
{
    static const char *const kept_elsewhere[] = {"schema", "time",  "run_id", "point", "repeat", "status",
                                                 "error",  "sweep", "notes",  "label", NULL};

    return !column->figure && column->role == ROLE_FACT && word_index(kept_elsewhere, column->name) == UNSET;
}

void details_list_columns(struct results *results)
{
    for (const struct column *column = columns; column->name; column++)
        if (is_detail(column) && results->detail_count < MAX_DETAILS)
            results->detail_columns[results->detail_count++] = column;
}

/* A number, whole or decimal, is kept among the texts as its eight bytes. */
bool details_add(struct results *results, const struct row *row, uint32_t cells[MAX_DETAILS], uint32_t *id)
{
    for (size_t i = 0; i < results->detail_count; i++) {
        const struct column *column = results->detail_columns[i];
        const void *cell = (const char *)row + column->offset;
        const size_t size = column->type == COLUMN_TEXT ? strlen(cell) : sizeof(int64_t);

        if (size == results->texts.entries.items[cells[i]].size &&
            !memcmp(cell, text_of(results, cells[i]), size))
            continue;
        if (!intern_add(&results->texts, cell, size, &cells[i]))
            return false;
    }
    return intern_add(&results->details, cells, results->detail_count * sizeof *cells, id);
}

uint32_t detail_of(const struct results *results, const struct csv_row *saved, size_t offset)
{
    const uint32_t *cells = intern_value(&results->details, saved->details);

    for (size_t i = 0; i < results->detail_count; i++)
        if (results->detail_columns[i]->offset == offset)
            return cells[i];
    return NO_TEXT;
}

int64_t whole_detail_of(const struct results *results, const struct csv_row *saved, size_t offset)
{
    int64_t value;

    memcpy(&value, text_of(results, detail_of(results, saved, offset)), sizeof value);
    return value;
}

static void restore_details(const struct results *results, const struct csv_row *saved, struct row *row)
{
    const uint32_t *cells = intern_value(&results->details, saved->details);

    for (size_t i = 0; i < results->detail_count; i++) {
        const struct column *column = results->detail_columns[i];
        void *cell = (char *)row + column->offset;

        if (column->type == COLUMN_TEXT)
            text_copy(cell, column->text_size, text_of(results, cells[i]));
        else
            memcpy(cell, text_of(results, cells[i]), sizeof(int64_t));
    }
}

void csv_row_restore(const struct results *results, const struct csv_row *saved, struct row *row)
{
    const struct saved_run *run = &results->runs.items[saved->run];

    row_clear(row);
    row->point = *point_of(results, saved->point);
    row->point_number = saved->number;
    row->repeat = saved->repeat;
    row->kind = saved->kind;
    row->status = saved->status;
    text_copy(row->time, sizeof row->time, text_of(results, run->time_text));
    text_copy(row->run_id, sizeof row->run_id, text_of(results, run->id));
    text_copy(row->rail, sizeof row->rail, text_of(results, saved->rail));
    if (saved->peer != NO_TEXT)
        text_append(row->rail, sizeof row->rail, ">%s", text_of(results, saved->peer));
    text_copy(row->label, sizeof row->label, text_of(results, saved->label));
    text_copy(row->sweep, sizeof row->sweep, text_of(results, saved->sweep));
    text_copy(row->error, sizeof row->error, text_of(results, saved->error));
    text_copy(row->notes, sizeof row->notes, text_of(results, saved->notes));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        figure_put(figure, row, saved->figures[figure]);
    restore_details(results, saved, row);
}

uint32_t repeats_values(const struct results *results, const struct repeat_set *set, enum figure figure)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < set->count; i++)
        if (csv_row_is_measured(&set->rows[i]) && !isnan(set->rows[i].figures[figure]))
            results->scratch[count++] = set->rows[i].figures[figure];
    return count;
}

struct range repeats_range(const struct results *results, const struct repeat_set *set, enum figure figure)
{
    return range_of(results->scratch, repeats_values(results, set, figure));
}

bool repeats_is_measured(const struct repeat_set *set)
{
    for (uint32_t i = 0; i < set->count; i++)
        if (csv_row_is_measured(&set->rows[i]))
            return true;
    return false;
}

bool repeats_is_knee(const struct repeat_set *set)
{
    for (uint32_t i = 0; i < set->count; i++)
        if (set->rows[i].knee)
            return true;
    return false;
}

const struct csv_row *repeats_failure(const struct repeat_set *set)
{
    const struct csv_row *worst = NULL;

    for (uint32_t i = 0; i < set->count; i++) {
        const struct csv_row *row = &set->rows[i];

        if (row->status == STATUS_FAILED)
            return row;
        if (!csv_row_is_measured(row) && (!worst || worst->status == STATUS_INTERRUPTED))
            worst = row;
    }
    return worst;
}

int csv_row_point_order(const struct csv_row *a, const struct csv_row *b)
{
    if (a->key != b->key)
        return ORDER(a->key, b->key);
    if (a->kind != b->kind)
        return ORDER(a->kind, b->kind);
    if (a->rail != b->rail)
        return ORDER(a->rail, b->rail);
    if (a->peer != b->peer)
        return ORDER(a->peer, b->peer);
    return ORDER(a->place, b->place);
}

void name_add_rail(struct name *name, const struct results *results, const struct csv_row *row)
{
    if (row->kind == KIND_TOTAL)
        name_add(name, kind_names[row->kind]);
    name_add(name, text_of(results, row->rail));
    if (row->peer != NO_TEXT)
        text_append(name->text, sizeof name->text, ">%s", text_of(results, row->peer));
}

struct name failure_text(const struct results *results, const struct csv_row *row)
{
    struct name name = {""};

    text_append(name.text, sizeof name.text, "%s%s%s", status_names[row->status],
                row->error == NO_TEXT ? "" : ": ", text_of(results, row->error));
    text_clean(name.text);
    return name;
}

bool repeats_have(const struct results *results, const struct repeat_set *set,
                  bool (*test)(const struct row *row))
{
    static const enum figure counts[] = {FIGURE_MESSAGES,    FIGURE_LOST,     FIGURE_REJECTS,
                                         FIGURE_RETRANSMITS, FIGURE_RNR_NAKS, FIGURE_LINK_ERRORS};
    struct row sum = {.point = *point_of(results, set->rows->point)};

    for (size_t i = 0; i < COUNT_OF(counts); i++)
        figure_put(counts[i], &sum, repeats_range(results, set, counts[i]).sum);
    return test(&sum);
}
