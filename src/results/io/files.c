#include "results/io/files.h"

#include "results/io/csv_write.h"
#include "results/io/json.h"
#include "util/random.h"
#include "util/text.h"

#include <inttypes.h>
#include <time.h>

enum { CSV, JSON, ROW_OUTPUTS };

/* Bounds the memory of a run that fails everywhere. */
enum { MAX_UNMEASURED_ROWS = 20000 };

struct held_row {
    struct row row;
    int64_t
        knee_at[ROW_OUTPUTS]; /* the offset of the knee cell in each file that has had the row, or UNSET */
};

bool files_take_standard_output(const struct file_names *names)
{
    return is_standard_output(names->csv) || is_standard_output(names->json) ||
           is_standard_output(names->histogram) || is_standard_output(names->prom);
}

static bool check_distinct(const struct file_names *names, struct error *error)
{
    static const char *const options[] = {"--csv", "--json", "--histogram", "--prom"};
    const char *const paths[] = {names->csv, names->json, names->histogram, names->prom};

    for (size_t i = 0; i < COUNT_OF(paths); i++)
        for (size_t j = i + 1; j < COUNT_OF(paths); j++)
            if ((is_standard_output(paths[i]) && is_standard_output(paths[j])) ||
                is_same_file(paths[i], paths[j]))
                return fail(error, "%s and %s both name '%s'; give each its own file", options[i], options[j],
                            paths[j]);
    return true;
}

/* The letter in the middle keeps a spreadsheet from taking it for a number. */
static void make_run_id(char *id, size_t size)
{
    const time_t now = time(NULL);
    struct tm utc;

    strftime(id, size, "%Y%m%dT%H%M%S", gmtime_r(&now, &utc));
    text_append(id, size, "-%08" PRIx64, random_bits() >> 32);
}

/* The lock keeps another run's half-written row out of sight. */
static bool check_content(struct out_file *file, bool (*takes_rows)(const struct out_file *, struct error *),
                          struct error *error)
{
    if (!file->path || !file->keeps_content)
        return true;
    if (!out_file_lock(file, error))
        return false;
    const bool ok = takes_rows(file, error);

    out_file_unlock(file);
    return ok;
}

static bool open_all(struct files *f, const struct file_names *names, struct error *error)
{
    if (!out_file_open(&f->csv, names->csv, names->append, error) ||
        !out_file_open(&f->json, names->json, names->append, error) ||
        !out_file_open(&f->histogram, names->histogram, names->append, error) ||
        !check_distinct(names, error))
        return false;
    if (!check_content(&f->csv, csv_takes_rows, error) || !check_content(&f->json, json_takes_rows, error) ||
        !check_content(&f->histogram, csv_takes_buckets, error))
        return false;
    if (!names->prom)
        return true;
    f->prom = prom_open(names->prom, error);
    return f->prom != NULL;
}

bool files_open(struct files *f, const struct file_names *names, struct error *error)
{
    struct error ignored;

    *f = (struct files){0};
    make_run_id(f->run_id, sizeof f->run_id);
    if (names->append && !names->csv && !names->json && !names->histogram)
        return fail(error, "--append needs a file to add to: give --csv, --json or --histogram");
    if (open_all(f, names, error))
        return true;
    files_close(f, &ignored);
    return false;
}

static size_t held_count(const struct files *f)
{
    return f->held.size / sizeof(struct held_row);
}

static struct held_row *held_at(const struct files *f, size_t index)
{
    return (struct held_row *)f->held.data + index;
}

static struct out_file *row_output(struct files *f, size_t output)
{
    return output == CSV ? &f->csv : &f->json;
}

/* A file that is empty now may get another run's rows at any time, so an unmeasured row only adds to it. */
static bool may_write_now(const struct files *f, struct out_file *file)
{
    if (f->has_measured || file->keeps_content)
        return true;
    file->keeps_content = !out_file_has_content(file);
    return file->keeps_content;
}

static void write_held_to(struct files *f, size_t output)
{
    struct out_file *file = row_output(f, output);

    if (!file->path)
        f->written[output] = held_count(f);
    if (f->curve_is_open && (f->verdict_awaits_knee || !file->is_file))
        return;
    while (f->written[output] < held_count(f) && may_write_now(f, file)) {
        struct held_row *held = held_at(f, f->written[output]++);
        int64_t *knee_at = &held->knee_at[output];
        struct error error;
        const bool ok = output == CSV ? csv_add_row(file, &held->row, knee_at, &error)
                                      : json_add_row(file, &held->row, knee_at, &error);

        if (!ok) {
            *knee_at = UNSET;
            error_merge(&f->error, &error);
        }
    }
}

static void write_held(struct files *f)
{
    write_held_to(f, CSV);
    write_held_to(f, JSON);
    if (!f->curve_is_open && f->written[CSV] == held_count(f) && f->written[JSON] == held_count(f))
        f->held.size = f->written[CSV] = f->written[JSON] = 0;
}

bool files_close(struct files *f, struct error *error)
{
    struct error found[5] = {0};

    files_end_curve(f);
    for (size_t output = CSV; output < ROW_OUTPUTS; output++)
        if (f->written[output] < held_count(f))
            print_error("nothing was measured, so %s keeps its earlier content", row_output(f, output)->path);
    buffer_free(&f->held);
    json_finish(&f->json, &found[0]);
    out_file_close(&f->csv, &found[1]);
    out_file_close(&f->json, &found[2]);
    out_file_close(&f->histogram, &found[3]);
    prom_close(f->prom, &found[4]);
    f->prom = NULL;
    for (size_t i = 0; i < COUNT_OF(found); i++)
        error_merge(&f->error, &found[i]);
    *error = f->error;
    return error->status == STATUS_OK;
}

void files_add_row(struct files *f, struct row *row, const struct histogram *histogram)
{
    struct error error = {0};

    text_copy(row->run_id, sizeof row->run_id, f->run_id);
    f->has_measured |= row_has_traffic(row) || row->status == STATUS_RNR_EXCEEDED;
    if (row->knee != UNSET) {
        f->curve_is_open = true;
        f->verdict_awaits_knee = *row->thresholds != '\0';
    }
    buffer_add(&f->held, &(struct held_row){*row, {UNSET, UNSET}}, sizeof(struct held_row));
    write_held(f);
    if (f->held.failed)
        out_of_memory(&error);
    else if (!f->has_measured && held_count(f) > MAX_UNMEASURED_ROWS)
        fail(&error,
             "none of the first %d rows was measured; to save such rows, name a new file or use --append",
             MAX_UNMEASURED_ROWS);
    else if (f->histogram.path && histogram && may_write_now(f, &f->histogram))
        csv_add_buckets(&f->histogram, row, histogram, &error);
    error_merge(&f->error, &error);
}

void files_add_summary(struct files *f, const struct row *row, const struct histogram *histogram)
{
    if (f->prom)
        prom_add(f->prom, row, histogram);
}

void files_add_verdict(struct files *f, const struct row *row)
{
    if (f->prom)
        prom_add_verdict(f->prom, row);
}

void files_mark_knee(struct files *f, struct row_position position)
{
    for (size_t i = 0; i < held_count(f); i++) {
        struct held_row *held = held_at(f, i);
        struct error error = {0};

        if (held->row.knee == UNSET || held->row.point_number != position.point_number ||
            held->row.repeat != position.repeat)
            continue;
        held->row.knee = 1;
        for (size_t output = CSV; output < ROW_OUTPUTS; output++)
            if (held->knee_at[output] != UNSET)
                out_file_patch(row_output(f, output), held->knee_at[output], '0', '1', &error);
        error_merge(&f->error, &error);
    }
}

struct row *files_held_row(const struct files *f, size_t index)
{
    return index < held_count(f) ? &held_at(f, index)->row : NULL;
}

void files_end_curve(struct files *f)
{
    f->curve_is_open = false;
    write_held(f);
}
