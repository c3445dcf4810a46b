/* Writes rows and histogram buckets as CSV. */
#ifndef RESULTS_IO_CSV_WRITE_H
#define RESULTS_IO_CSV_WRITE_H

#include "results/io/out_file.h"
#include "results/row.h"

/* Whether rows can be added to what the file holds. */
bool csv_takes_rows(const struct out_file *file, struct error *error);
bool csv_takes_buckets(const struct out_file *file, struct error *error);

/* Gives the place of the knee's cell, or UNSET. */
bool csv_add_row(struct out_file *file, const struct row *row, int64_t *knee_at, struct error *error);
bool csv_add_buckets(struct out_file *file, const struct row *row, const struct histogram *histogram,
                     struct error *error);

/* A spreadsheet would run such a cell, so it is written behind an apostrophe, their mark for text. */
bool looks_like_a_formula(const char *text);

#endif
