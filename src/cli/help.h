/* The text of --help and --dry-run, and the words for shell completion. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/options.h"
#include "config/test_sweep.h"

#include <stdio.h>

void help_overview(FILE *out);
void help_command(FILE *out, enum command command, bool shows_all);

/* For a shell, a word on each line: the commands, a command's options, or an option's words. Either may be
 * NULL. */
void help_completions(FILE *out, const char *command, const char *option);

/* --dry-run: lists the points of a run without measuring them. */

/* Lists the points and their time. It asks no device, so what only a device could refuse is not shown. */
void dry_run(FILE *out, const struct test_sweep *tests, size_t count);

#endif
