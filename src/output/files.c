#include "output/files.h"

#include "output/csv.h"
#include "output/json.h"
#include "util/entropy.h"
#include "util/text.h"

#include <inttypes.h>
#include <time.h>

bool files_take_standard_output(const struct file_names *names)
{
    return is_standard_output(names->csv) || is_standard_output(names->json) ||
           is_standard_output(names->histogram) || is_standard_output(names->prom);
}

static bool are_distinct(const struct files *f, const struct file_names *names, struct error *error)
{
    const struct out_file *const outputs[] = {&f->csv, &f->json, &f->histogram};
    const char *const paths[] = {names->csv, names->json, names->histogram, names->prom};
    static const char *const options[] = {"--csv", "--json", "--histogram", "--prom"};

    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        for (size_t j = i + 1; j < COUNT_OF(paths); j++)
            if (out_file_is_same_file(outputs[i], paths[j]))
                return fail(error, "%s and %s both name '%s'; give each its own file", options[i], options[j],
                            paths[j]);
    return true;
}

/* The letter in the middle keeps a spreadsheet from taking it for a number. */
static void name_run(char *id, size_t size)
{
    const time_t now = time(NULL);
    struct tm utc;

    strftime(id, size, "%Y%m%dT%H%M%S", gmtime_r(&now, &utc));
    text_append(id, size, "-%08" PRIx64, random_bits() >> 32);
}

bool files_open(struct files *f, const struct file_names *names, struct error *error)
{
    struct error ignored;

    *f = (struct files){0};
    name_run(f->run_id, sizeof f->run_id);
    if (names->append && !names->csv && !names->json && !names->histogram)
        return fail(error, "--append needs a file to add to: give --csv, --json or --histogram");
    if (out_file_open(&f->csv, names->csv, names->append, error) &&
        out_file_open(&f->json, names->json, names->append, error) &&
        out_file_open(&f->histogram, names->histogram, names->append, error) &&
        are_distinct(f, names, error) && csv_takes_rows(&f->csv, error) && json_takes_rows(&f->json, error) &&
        csv_takes_buckets(&f->histogram, error) &&
        (!names->prom || (f->prom = prom_open(names->prom, error))))
        return true;
    files_close(f, &ignored);
    return false;
}

bool files_close(struct files *f, struct error *error)
{
    struct error found[5] = {0};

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

void files_spare_earlier_results(struct files *f)
{
    struct out_file *const outputs[] = {&f->csv, &f->json, &f->histogram};

    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        if (out_file_would_replace(outputs[i]))
            out_file_close(outputs[i], &f->error);
}

struct row_position files_add_row(struct files *f, struct row *row, const struct histogram *histogram)
{
    struct row_position mark = {UNSET, UNSET};
    struct error found[3] = {0};

    text_copy(row->run_id, sizeof row->run_id, f->run_id);
    f->csv.holds = f->json.holds = row->knee != UNSET || f->csv.holds;
    if (f->csv.path && !csv_add_row(&f->csv, row, &mark.csv, &found[0]))
        mark.csv = UNSET;
    if (f->json.path && !json_add_row(&f->json, row, &mark.json, &found[1]))
        mark.json = UNSET;
    if (f->histogram.path && histogram)
        csv_add_buckets(&f->histogram, row, histogram, &found[2]);
    for (size_t i = 0; i < COUNT_OF(found); i++)
        error_merge(&f->error, &found[i]);
    return mark;
}

void files_add_summary(struct files *f, const struct row *row, const struct histogram *histogram)
{
    if (f->prom)
        prom_add(f->prom, row, histogram);
}

void files_mark_knee(struct files *f, struct row_position row)
{
    out_file_patch(&f->csv, row.csv, '1', &f->error);
    out_file_patch(&f->json, row.json, '1', &f->error);
}

void files_release(struct files *f)
{
    f->csv.holds = f->json.holds = false;
    out_file_release(&f->csv, &f->error);
    out_file_release(&f->json, &f->error);
}
