/* The report command: one HTML page from result files. */
#ifndef CMD_REPORT_REPORT_H
#define CMD_REPORT_REPORT_H

#include "util/error.h"

#include <stdio.h>

/* Both leave error->status set when there is something to tell the user. A regression is not an error. */
enum exit_code review_compare(const char *old_path, const char *new_path, double tolerance_pct, FILE *out,
                              struct error *error);

/* An html_path of "-" is standard output. */
enum exit_code report_run(const char *const *paths, size_t count, const char *html_path, struct error *error);

#endif
