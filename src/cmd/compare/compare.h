/* The compare command: what changed between two result files. */
#ifndef CMD_COMPARE_COMPARE_H
#define CMD_COMPARE_COMPARE_H

#include "cmd/compare/options.h"

#include <stdio.h>

/* Leaves error->status set when there is something to tell the user. A regression is not an error. */
enum exit_code compare_run(const char *const paths[2], const struct compare_options *options, FILE *out,
                           struct error *error);

#endif
