#ifndef CMD_CSV_READ_CSV_READER_H
#define CMD_CSV_READ_CSV_READER_H

#include "util/error.h"

enum { MAX_CELLS = 1024 };

/* One record of a CSV file that is not blank. */
struct record {
    char *cells[MAX_CELLS];
    size_t count;
    uint32_t line;
    char delimiter;
    bool torn; /* the file ends inside its quotes */
};

struct sheet_handler {
    bool (*is_header)(const struct record *record);
    bool (*take)(void *context, const struct record *record, struct error *error);
    void *context;
};

/* Finds the header and its delimiter, then hands over the header and every record below it. */
bool sheet_read(const char *path, const struct sheet_handler *handler, struct error *error);

#endif
