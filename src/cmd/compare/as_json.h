/* Writes a comparison as JSON. */
#ifndef CMD_COMPARE_AS_JSON_H
#define CMD_COMPARE_AS_JSON_H

#include "cmd/compare/comparison.h"
#include "results/io/replace.h"

extern const struct file_format comparison_format;

/* To the file of --json. The times are those of each side's latest run, and the line is the verdict's. */
bool comparison_save(const struct comparison *comparison, const char *const times[2], enum exit_code code,
                     const char *line, struct error *error);

#endif
