/* Turns the records of a CSV file into rows or histogram buckets. */
#ifndef CMD_CSV_READ_READER_H
#define CMD_CSV_READ_READER_H

#include "cmd/csv_read/header.h"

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
