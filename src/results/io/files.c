#include "results/io/files.h"

#include "results/io/csv_write.h"
#include "results/io/json.h"
#include "results/io/replace.h"
#include "util/random.h"
#include "util/save.h"
#include "util/text.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_BUCKETS_HEADER = 64 };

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

static const struct file_format *const formats[GROWING_FILES] = {&csv_rows_format, &json_rows_format,
                                                                 &buckets_format};

struct file_name {
    char text[PATH_MAX];
};

static struct file_name with_suffix(const char *path, const char *suffix)
{
    struct file_name name = {""};

    text_append(name.text, sizeof name.text, "%s%s", path, suffix);
    return name;
}

static struct file_name previous_of(const struct out_file *file)
{
    return with_suffix(file->path, ".previous");
}

/* An empty file beside one that is appended to, so that a run that is killed early leaves a trace. */
static struct file_name started_mark_of(const char *path)
{
    return with_suffix(path, ".started");
}

bool files_await_a_row(const char *path)
{
    struct stat status;

    return !lstat(started_mark_of(path).text, &status) && S_ISREG(status.st_mode) && !status.st_size;
}

static void remove_started_marks(struct files *f)
{
    for (size_t i = 0; f->may_be_marked && i < GROWING_FILES; i++) {
        const struct out_file *file = &f->outputs[i].file;

        if (file->is_file && files_await_a_row(file->path))
            unlink(started_mark_of(file->path).text);
    }
    f->may_be_marked = false;
}

/* The lock keeps another run's half-written row out of sight. */
static bool check_appendable(struct out_file *file, size_t output, struct error *error)
{
    if (!out_file_lock(file, error))
        return false;

    const bool ok = output == FILE_JSON
                        ? json_takes_rows(file, error)
                        : csv_takes_rows(file, output == FILE_CSV ? columns : bucket_columns, error);

    out_file_unlock(file);
    return ok;
}

static bool check_all(struct files *f, const struct file_names *names, struct error *error)
{
    const char *const paths[GROWING_FILES] = {names->csv, names->json, names->histogram};

    if (names->append && !names->csv && !names->json && !names->histogram)
        return fail(error, "--append needs a file to add to: give --csv, --json or --histogram");
    for (size_t i = 0; i < GROWING_FILES; i++)
        if (!out_file_open(&f->outputs[i].file, paths[i], error))
            return false;
    if (!check_distinct(names, error))
        return false;
    for (size_t i = 0; i < GROWING_FILES; i++) {
        struct out_file *file = &f->outputs[i].file;

        if (!file->is_file)
            continue;
        if (names->append ? !check_appendable(file, i, error)
                          : !output_may_replace(file->path, formats[i], error))
            return false;
        if (!names->append && !output_may_replace(previous_of(file).text, formats[i], error))
            return false;
    }
    f->prom = names->prom ? prom_open(names->prom, error) : NULL;
    return f->prom || !names->prom;
}

/* Histograms do not show whether their run was whole, so they go with its rows. */
static enum holding holding_of(const struct files *f, size_t output)
{
    struct stat status;

    if (output != FILE_HISTOGRAM)
        return row_file_holding(&f->outputs[output]);
    if (stat(f->outputs[output].file.path, &status) || status.st_size < LONGEST_BUCKETS_HEADER)
        return HOLDS_NO_FIGURES;
    for (size_t i = FILE_CSV; i <= FILE_JSON; i++)
        if (f->outputs[i].file.is_file && row_file_holding(&f->outputs[i]) == HOLDS_PART_OF_A_RUN)
            return HOLDS_PART_OF_A_RUN;
    return HOLDS_A_WHOLE_RUN;
}

/* This run may be killed at any moment, so the copy is made first. Part of a run never replaces an earlier
 * copy. */
static bool keep_previous(struct files *f, size_t output, struct error *error)
{
    const struct out_file *file = &f->outputs[output].file;
    const struct file_name previous = previous_of(file);
    const enum holding holding = holding_of(f, output);

    if (holding == HOLDS_NO_FIGURES || (holding == HOLDS_PART_OF_A_RUN && !access(previous.text, F_OK)))
        return true;
    if (!save_copy(file->path, previous.text, error)) {
        error_prefix(error, "the results in %s must be kept until this run is whole: ", file->path);
        return false;
    }
    f->previous[output] = holding;
    return true;
}

static bool start(struct row_file *output, size_t index, bool append, struct error *error)
{
    struct out_file *file = &output->file;

    if (!out_file_lock(file, error))
        return false;

    bool ok = true;

    if (!append)
        ok = out_file_empty(file, error);
    else if (index != FILE_JSON)
        ok = csv_migrate(file, index == FILE_CSV ? columns : bucket_columns, error);
    out_file_unlock(file);
    if (!ok)
        return false;
    return output->format ? output->format->write_line(file, (struct bytes){0}, error)
                          : csv_add_buckets(file, NULL, NULL, error);
}

bool files_open(struct files *f, const struct file_names *names, struct error *error)
{
    *f = (struct files){.outputs = {[FILE_CSV].format = &csv_format, [FILE_JSON].format = &json_format},
                        .outcome = EXIT_FAILED};
    make_run_id(f->run_id, sizeof f->run_id);

    bool ok = check_all(f, names, error);

    for (size_t i = 0; ok && !names->append && i < GROWING_FILES; i++)
        ok = !f->outputs[i].file.is_file || keep_previous(f, i, error);
    for (size_t i = 0; ok && i < GROWING_FILES; i++) {
        struct error failure;

        if (f->outputs[i].file.is_file && !start(&f->outputs[i], i, names->append, &failure))
            error_merge(&f->error, &failure);
    }
    f->may_be_marked = ok;
    for (size_t i = 0; ok && names->append && i < GROWING_FILES; i++)
        if (f->outputs[i].file.is_file)
            mknod(started_mark_of(f->outputs[i].file.path).text, S_IFREG | DEFFILEMODE, 0);
    if (!ok)
        files_close(f, &(struct error){0});
    return ok;
}

bool files_close(struct files *f, struct error *error)
{
    const enum exit_code code = f->outcome;
    struct error failure;

    files_revise(f, NULL, 0);
    if (code == EXIT_DONE)
        remove_started_marks(f);
    if (!json_finish(&f->outputs[FILE_JSON].file, &failure))
        error_merge(&f->error, &failure);
    for (size_t i = 0; i < GROWING_FILES; i++) {
        struct out_file *file = &f->outputs[i].file;
        const bool is_whole = code != EXIT_FAILED && code != EXIT_INTERRUPTED && f->error.status == STATUS_OK;

        /* One run does not replace a history: --append may have been forgotten. */
        if (f->previous[i] != HOLDS_NO_FIGURES && f->previous[i] != HOLDS_SEVERAL_RUNS && is_whole)
            unlink(previous_of(file).text);
        else if (f->previous[i] != HOLDS_NO_FIGURES)
            print_error("the earlier results are kept in %s", previous_of(file).text);
        if (!out_file_close(file, &failure))
            error_merge(&f->error, &failure);
    }
    if (!prom_close(f->prom, f->error.status == STATUS_OK ? code : EXIT_FAILED, &failure))
        error_merge(&f->error, &failure);
    f->prom = NULL;
    *error = f->error;
    return error->status == STATUS_OK;
}

void files_add_buckets(struct files *f, struct row *row, const struct histogram *histogram)
{
    struct out_file *file = &f->outputs[FILE_HISTOGRAM].file;
    struct error failure;

    text_copy(row->run_id, sizeof row->run_id, f->run_id);
    if (file->path && histogram && !csv_add_buckets(file, row, histogram, &failure))
        error_merge(&f->error, &failure);
}

size_t files_add_row(struct files *f, struct row *row, const struct histogram *histogram)
{
    struct error failure;

    text_copy(row->run_id, sizeof row->run_id, f->run_id);
    for (size_t i = FILE_CSV; i <= FILE_JSON; i++)
        if (!row_file_add(&f->outputs[i], row, &failure))
            error_merge(&f->error, &failure);
    remove_started_marks(f);
    /* A mesh has one histogram for all the paths of a point. */
    if (!row_is_mesh(row))
        files_add_buckets(f, row, histogram);
    return f->rows++;
}

void files_hold(struct files *f)
{
    for (size_t i = FILE_CSV; i <= FILE_JSON; i++)
        row_file_hold(&f->outputs[i]);
}

void files_revise(struct files *f, const struct revision *revisions, size_t count)
{
    struct error failure;

    for (size_t i = FILE_CSV; i <= FILE_JSON; i++)
        if (!row_file_revise(&f->outputs[i], f->run_id, revisions, count, &failure))
            error_merge(&f->error, &failure);
}

size_t files_add_summary(struct files *f, const struct row *row, const struct histogram *histogram)
{
    return f->prom ? prom_add(f->prom, row, histogram) : SIZE_MAX;
}

void files_add_interval(struct files *f, const struct row *row, const struct histogram *histogram)
{
    struct error failure;

    if (f->prom && !prom_add_interval(f->prom, row, histogram, &failure))
        error_merge(&f->error, &failure);
}

void files_add_verdict(struct files *f, size_t series, int64_t verdict)
{
    if (f->prom)
        prom_add_verdict(f->prom, series, verdict);
}
