/* The report command: one HTML page from result files. */
#ifndef CMD_REPORT_REPORT_H
#define CMD_REPORT_REPORT_H

#include "util/error.h"

/* An html_path of "-" is standard output. Leaves error->status set when there is something to tell. */
enum exit_code report_run(const char *const *paths, size_t count, const char *html_path, struct error *error);

#endif
