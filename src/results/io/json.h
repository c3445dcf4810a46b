/* Writes rows as JSON. */
#ifndef RESULTS_IO_JSON_H
#define RESULTS_IO_JSON_H

#include "results/io/out_file.h"
#include "results/row.h"

/* An array with an object on each line. A file is whole after every row, and a stream once it is finished. */
bool json_takes_rows(const struct out_file *file, struct error *error);
bool json_add_row(struct out_file *file, const struct row *row, int64_t *knee_at, struct error *error);
bool json_finish(struct out_file *file, struct error *error);

#endif
