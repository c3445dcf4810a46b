/* Maps the cells of a file's header to rdmabench's columns. */
#ifndef CMD_CSV_READ_HEADER_H
#define CMD_CSV_READ_HEADER_H

#include "cmd/csv_read/csv_reader.h"
#include "results/columns.h"

/* One line of a histogram file. */
struct bucket_row {
    char run_id[sizeof((struct row *)0)->run_id];
    int64_t point_number, repeat, count, part;
    double low, high;
};

/* Where a file keeps each column. Offsets are into a struct bucket_row for a histogram, else a struct row. */
struct csv_header {
    const struct column *at[MAX_CELLS]; /* NULL for a column that is not ours */
    size_t width;
    bool histogram;
};

bool header_is_ours(const struct csv_record *record);
bool header_read(struct csv_header *header, const struct csv_record *record, struct error *error);
bool header_has(const struct csv_header *header, const struct column *column);

/* Files that were joined with cat have a header in the middle. */
bool header_repeats(const struct csv_header *header, const struct csv_record *record);

#endif
