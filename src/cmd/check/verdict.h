/* Tells what the checks of hosts found: on the terminal, as JSON, as metrics, and as a list of what to
 * repair. */
#ifndef CMD_CHECK_VERDICT_H
#define CMD_CHECK_VERDICT_H

#include "cmd/check/findings.h"

#include <stdio.h>

/* One host's findings from this one on. Ports with the same finding share a line. */
void findings_print(const struct host_check *check, size_t first, FILE *out);

/* Each failure, and a line for each lesser kind of finding from `least` up, however many hosts have it. */
void fleet_print(const struct host_check *checks, size_t count, enum level least, FILE *out);

/* The hosts that have a failure, between commas, as scontrol takes them. The buffer's text ends with a NUL.
 */
void list_failed_hosts(struct buffer *out, const struct host_check *checks, size_t count);

/* "PASS", "FAIL" or "CANNOT TELL". */
const char *verdict_word(enum exit_code code);

/* Each is NULL, a file's name or "-". */
struct check_files {
    const char *json, *prom, *suspects;
};

/* Refuses a file that holds something else, or could not be written. It touches none. */
bool check_files_may_replace(const struct check_files *files, struct error *error);

/* Standard output, unless one of the files goes there. */
FILE *check_files_terminal(const struct check_files *files);

/* After a failure, the other files are still saved. */
bool check_files_save(const struct check_files *files, const struct host_check *checks, size_t count,
                      struct error *error);

#endif
