/* Writes rows as JSON: an array with an object on each line. A file is whole after every row, and a stream
 * once it is finished. */
#ifndef RESULTS_IO_JSON_H
#define RESULTS_IO_JSON_H

#include "results/io/row_file.h"

extern const struct row_format json_format;

/* Whether rows can be added to what the locked file holds. */
bool json_takes_rows(const struct out_file *file, struct error *error);
bool json_finish(struct out_file *file, struct error *error);

#endif
