/* Reads a CSV file of rows or of histogram buckets, as rdmabench or a spreadsheet saved it. */
#ifndef RESULTS_IO_CSV_READ_H
#define RESULTS_IO_CSV_READ_H

#include "results/io/csv_write.h"

enum { MAX_CELLS = 1024 };

/* Where a file keeps each column: of bucket_columns for a histogram, and else of columns. */
struct csv_header {
    const struct column *at[MAX_CELLS]; /* NULL for a column that is not ours */
    size_t width;
    bool histogram;
};

bool header_has(const struct csv_header *header, const struct column *column);

/* What is passed to these lasts only for the call. */
struct row_handler {
    bool (*header)(void *context, const struct csv_header *header, struct error *error);
    bool (*row)(void *context, const struct row *row, uint32_t line, struct error *error);
    bool (*bucket)(void *context, const struct bucket_row *bucket, struct error *error);
    void *context;
};

/* Reads a file of results or of histograms. Half-written rows are skipped with a warning. */
bool read_rows(const char *path, const struct row_handler *handler, struct error *error);

#endif
