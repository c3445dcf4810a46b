/* The rows of the files that report and compare read, in a compact form, and the repeats of each point among
 * them. */
#ifndef RESULTS_STORE_H
#define RESULTS_STORE_H

#include "results/axes.h"
#include "results/columns.h"
#include "results/figures.h"
#include "stats/spread.h"
#include "util/intern.h"

/* The rows of all input files, in a compact form. */

enum { NO_TEXT = 0, MAX_DETAILS = 80, MAX_ENV_VALUES = 6 };

/* What is kept of a row. Rows are repeats of one point if run, key, kind, rail, peer and place are equal. */
struct csv_row {
    uint32_t run;            /* index into runs */
    uint32_t point;          /* in points: the settings as they were read */
    uint32_t key;            /* in points: the settings that tell it from other points */
    uint32_t loose_key;      /* in points: the key without automatic settings that are not swept */
    uint32_t place, details; /* in places and in details */
    uint32_t rail, peer;     /* in texts; a mesh has its sender in rail, its receiver in peer */
    uint32_t label, sweep, error, notes; /* in texts */
    uint32_t source;                     /* in texts: the name that a page gives its file and label */
    uint32_t number, repeat, line;
    float figures[FIGURE_COUNT];
    uint8_t kind, status;
    uint8_t part; /* one more than the column, so 0 for none; likewise in a bucket */
    bool knee;
};

struct saved_run {
    uint32_t file, line;
    uint32_t id, time_text; /* in texts */
    double time;            /* NAN if unknown */
    int64_t planned, done;  /* points; the first is 0 in the file of an earlier version */
    bool was_interrupted;
};

static inline bool run_was_cut_short(const struct saved_run *run)
{
    return run->planned ? run->done < run->planned : run->was_interrupted;
}

/* The first few values that a text column such as device takes in a file. */
struct env_column {
    const struct column *column;
    uint32_t values[MAX_ENV_VALUES], count;
    bool more;
};

struct input_file {
    const char *path;
    struct env_column env_columns[MAX_DETAILS];
    size_t env_column_count, first_run, runs, rows, buckets;
    bool software;
    bool awaits_a_row; /* its latest run has left nothing but FILE.started */
};

#define AWAITS_A_ROW \
    "a later run began to append to it and has written no row, so its rows are of earlier runs"

struct saved_bucket {
    uint32_t run_id, number, repeat;
    float low, high, count;
    uint8_t part;
};

/* Everything that was read. It starts zeroed. Sorting the rows ends every repeat_set that points into them.
 */
struct results {
    LIST(struct input_file) files;
    LIST(struct saved_run) runs;
    LIST(struct csv_row) rows;
    LIST(struct saved_bucket) buckets;
    struct intern_table texts, points, places, details;
    const struct column *detail_columns[MAX_DETAILS]; /* a value in details has a uint32_t for each */
    size_t detail_count;
    struct axes absent; /* settings that some file has no column for */
    double *scratch;    /* room for a value from every row */
};

bool results_load(struct results *results, const char *const *paths, size_t count, struct error *error);
void results_free(struct results *results);

/* Negative if run a is the earlier. */
int run_order(const struct results *results, uint32_t a, uint32_t b);

static inline const char *text_of(const struct results *results, uint32_t id)
{
    return intern_value(&results->texts, id);
}

static inline const struct point *point_of(const struct results *results, uint32_t id)
{
    return intern_value(&results->points, id);
}

static inline uint32_t file_of(const struct results *results, const struct csv_row *row)
{
    return results->runs.items[row->run].file;
}

static inline bool csv_row_is_mesh(const struct csv_row *row)
{
    return row->peer != NO_TEXT;
}

/* A run that only Ctrl-C ends has valid figures too. */
static inline bool csv_row_is_measured(const struct csv_row *row)
{
    return row->status == STATUS_OK || (row->status == STATUS_INTERRUPTED && row->figures[FIGURE_RATE] > 0);
}

/* Keeps the columns that are neither a setting nor a figure, such as firmware, and restores whole rows. */

#define DETAIL(member) offsetof(struct row, member)

void details_list_columns(struct results *results);

/* cells holds the previous row's details, or zeros, and gets this row's. False when memory runs out. */
bool details_add(struct results *results, const struct row *row, uint32_t cells[MAX_DETAILS], uint32_t *id);

/* The id in texts of a text column, which DETAIL() names. */
uint32_t detail_of(const struct results *results, const struct csv_row *saved, size_t offset);

int64_t whole_detail_of(const struct results *results, const struct csv_row *saved, size_t offset);

/* The row as it was read, with its figures to seven digits. */
void csv_row_restore(const struct results *results, const struct csv_row *saved, struct row *row);

/* The repeats of one point in one run, and their medians. */

/* The repeats of one point in one run, which lie side by side once the rows are sorted. */
struct repeat_set {
    const struct csv_row *rows;
    uint32_t count;
};

typedef LIST(struct repeat_set) repeat_set_list;

/* Puts the figure of each measured repeat in results->scratch, and returns how many there are. */
uint32_t repeats_values(const struct results *results, const struct repeat_set *set, enum figure figure);
struct range repeats_range(const struct results *results, const struct repeat_set *set, enum figure figure);

/* Whether its repeats together are lossy, or have any fault: as row_is_lossy() and its like. */
bool repeats_have(const struct results *results, const struct repeat_set *set,
                  bool (*test)(const struct row *row));

bool repeats_is_measured(const struct repeat_set *set);
bool repeats_is_knee(const struct repeat_set *set);

/* The repeat that went worst, or NULL if all were measured. */
const struct csv_row *repeats_failure(const struct repeat_set *set);

/* 0 for rows of the same point, whatever the run. */
int csv_row_point_order(const struct csv_row *a, const struct csv_row *b);

/* Appends the rail, the path or "total". */
void name_add_rail(struct name *name, const struct results *results, const struct csv_row *row);

/* Such as "failed: connection refused". */
struct name failure_text(const struct results *results, const struct csv_row *row);

static inline const struct point *repeats_point(const struct results *results, const struct repeat_set *set)
{
    return point_of(results, set->rows->key);
}

#endif
