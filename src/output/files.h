#ifndef OUTPUT_FILES_H
#define OUTPUT_FILES_H

#include "output/out_file.h"
#include "output/prometheus.h"

/* Each is NULL, a path or "-". */
struct file_names {
    const char *csv, *json, *histogram, *prom;
    bool append;
};

/* The result files of one run. The first failure is kept, and the other files go on. */
struct files {
    struct out_file csv, json, histogram;
    struct prom *prom;
    char run_id[32];
    struct error error;
};

/* Where a row's knee cell lies in each file. */
struct row_position {
    int64_t csv, json;
};

bool files_take_standard_output(const struct file_names *names);

/* Refuses what could not be written, before anything is measured or lost. */
bool files_open(struct files *files, const struct file_names *names, struct error *error);
bool files_close(struct files *files, struct error *error);

/* Leaves alone each file whose earlier results a row would replace: for a run that never began. */
void files_spare_earlier_results(struct files *files);

/* Gives the row this run's id. The histogram may be NULL. */
struct row_position files_add_row(struct files *files, struct row *row, const struct histogram *histogram);

/* A point with its repeats taken together. */
void files_add_summary(struct files *files, const struct row *row, const struct histogram *histogram);

/* Rows with a knee cell wait in a pipe until they are released. */
void files_mark_knee(struct files *files, struct row_position row);
void files_release(struct files *files);

#endif
