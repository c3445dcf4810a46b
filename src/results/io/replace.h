/* Guards the files that an output would replace: by what they hold, whatever their names. */
#ifndef RESULTS_IO_REPLACE_H
#define RESULTS_IO_REPLACE_H

#include "util/error.h"

/* How a file of one kind is known. */
struct file_format {
    const char *title; /* such as "rows as CSV" */
    char opening;      /* its first character; 0 for CSV, which may have any but those of the other kinds */
    const char *marks[2]; /* texts near its start, in any letter case; the second may be NULL */
};

extern const struct file_format csv_rows_format, json_rows_format, buckets_format, prom_format, page_format;

/* False, with the cause, if the path leads to a regular file that is neither empty nor of this format. */
bool output_may_replace(const char *path, const struct file_format *format, struct error *error);

/* False, with the cause, if save_file could not write there. Both functions take NULL and "-" too. */
bool output_may_be_saved(const char *path, struct error *error);

#endif
