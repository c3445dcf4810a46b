/* The result files of a run: --csv, --json, --histogram and --prom. */
#ifndef RESULTS_IO_FILES_H
#define RESULTS_IO_FILES_H

#include "results/io/out_file.h"
#include "results/io/prometheus.h"

/* Each is NULL, a path or "-". */
struct file_names {
    const char *csv, *json, *histogram, *prom;
    bool append;
};

/*
 * A row is written at once, and in order, except that it is held back
 * - from a file with earlier content that it would replace, until some row has been measured;
 * - from a pipe, while the knee of its curve is unknown (in a file, the knee cell is patched later);
 * - from both, while its verdict depends on that knee.
 * The first failure is kept in `error`, and the other files go on.
 */
struct files {
    struct out_file csv, json, histogram;
    struct prom *prom;
    char run_id[32];
    struct error error;

    struct buffer held; /* rows that some output has not had yet, and all rows of an open curve */
    size_t written[2];  /* how many of them the CSV and the JSON have had */
    bool has_measured, curve_is_open, verdict_awaits_knee;
};

/* Identifies a row that stands for its point. */
struct row_position {
    int64_t point_number, repeat;
};

bool files_take_standard_output(const struct file_names *names);

/* Refuses what could not be written, before anything is measured or lost. */
bool files_open(struct files *files, const struct file_names *names, struct error *error);
bool files_close(struct files *files, struct error *error);

/* Gives the row this run's id. The histogram may be NULL. A row with a knee cell opens a curve. */
void files_add_row(struct files *files, struct row *row, const struct histogram *histogram);

/* Both take a point with its repeats combined. The verdict of a point may be known later than its figures. */
void files_add_summary(struct files *files, const struct row *row, const struct histogram *histogram);
void files_add_verdict(struct files *files, const struct row *row);

/* Until the curve ends, its knee can be marked and its verdicts revised. NULL is past the last held row. */
void files_mark_knee(struct files *files, struct row_position position);
struct row *files_held_row(const struct files *files, size_t index);
void files_end_curve(struct files *files);

#endif
