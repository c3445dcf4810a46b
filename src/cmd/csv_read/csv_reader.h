/* Splits a CSV file into records, and finds its header and delimiter. */
#ifndef CMD_CSV_READ_CSV_READER_H
#define CMD_CSV_READ_CSV_READER_H

#include "util/error.h"

enum { MAX_CELLS = 1024 };

/* One record of a CSV file that is not blank. */
struct csv_record {
    char *cells[MAX_CELLS];
    size_t count;
    uint32_t line;
    char delimiter;
    bool torn; /* the file ends inside its quotes */
};

struct csv_handler {
    bool (*is_header)(const struct csv_record *record);
    bool (*take)(void *context, const struct csv_record *record, struct error *error);
    void *context;
};

/* Finds the header and its delimiter, then hands over the header and every record below it. */
bool csv_read_file(const char *path, const struct csv_handler *handler, struct error *error);

#endif
