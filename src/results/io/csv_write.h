/* Writes rows and histogram buckets as CSV, and brings the file of an earlier version up to date. */
#ifndef RESULTS_IO_CSV_WRITE_H
#define RESULTS_IO_CSV_WRITE_H

#include "results/io/row_file.h"

extern const struct row_format csv_format;

/* A line of a histogram file. */
struct bucket_row {
    char run_id[sizeof((struct row *)0)->run_id];
    int64_t point_number, repeat, count, part;
    double low, high;
};

/* Like `columns`, but the offsets are into a struct bucket_row. */
extern const struct column bucket_columns[];

/* Whether rows of these columns can be added to what the locked file holds. */
bool csv_takes_rows(const struct out_file *file, const struct column *table, struct error *error);

/* Gives the locked file the columns that it lacks, as empty cells in its rows. */
bool csv_migrate(struct out_file *file, const struct column *table, struct error *error);

/* Without a histogram it only starts the file. */
bool csv_add_buckets(struct out_file *file, const struct row *row, const struct histogram *histogram,
                     struct error *error);

/* Adds one cell of text, quoted as needed, and so that no spreadsheet runs it. */
void csv_add_text(struct buffer *out, const char *text);

/* A spreadsheet would run such a cell, so it is written behind an apostrophe, their mark for text. */
bool looks_like_a_formula(const char *text);

#endif
