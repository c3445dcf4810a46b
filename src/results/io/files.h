/* The result files of a run: --csv, --json, --histogram and --prom. */
#ifndef RESULTS_IO_FILES_H
#define RESULTS_IO_FILES_H

#include "results/io/prometheus.h"
#include "results/io/row_file.h"

/* Each is NULL, a path or "-". */
struct file_names {
    const char *csv, *json, *histogram, *prom;
    bool append;
};

enum { FILE_CSV, FILE_JSON, FILE_HISTOGRAM, GROWING_FILES };

/*
 * From the moment that they are open, the files tell of this run. The results that they held are in
 * FILE.previous until this run is whole. The first failure is kept in `error`, and the other files go on.
 */
struct files {
    struct row_file outputs[GROWING_FILES]; /* that of the histogram has no format */
    enum holding previous[GROWING_FILES];   /* what this run has put into FILE.previous */
    bool may_be_marked;                     /* FILE.started stands until the first row */
    struct prom *prom;
    char run_id[32];
    size_t rows;
    enum exit_code outcome; /* set it before closing: until then, the run counts as failed */
    struct error error;
};

bool files_take_standard_output(const struct file_names *names);

/* Has a run begun to append to this file, and ended or got no further before its first row? */
bool files_await_a_row(const char *path);

/* Refuses what could not be written or must not be replaced, before it touches any file. */
bool files_open(struct files *files, const struct file_names *names, struct error *error);

bool files_close(struct files *files, struct error *error);

/* Gives the row this run's id, and returns its place. The histogram may be NULL. */
size_t files_add_row(struct files *files, struct row *row, const struct histogram *histogram);
void files_add_buckets(struct files *files, struct row *row, const struct histogram *histogram);

/* The rows that are added between these two may get another verdict. */
void files_hold(struct files *files);
void files_revise(struct files *files, const struct revision *revisions, size_t count);

/* For --prom, as in results/io/prometheus.h. Without it, the series is SIZE_MAX. */
size_t files_add_summary(struct files *files, const struct row *row, const struct histogram *histogram);
void files_add_interval(struct files *files, const struct row *row, const struct histogram *histogram);
void files_add_verdict(struct files *files, size_t series, int64_t verdict);

#endif
