/* Judges the facts of hosts: against --expect, and against the majority of a fleet. */
#ifndef CMD_CHECK_EXPECT_H
#define CMD_CHECK_EXPECT_H

#include "cmd/check/findings.h"

/* The text is KEY=VALUE,... or NULL. A fact that it does not name is left empty. */
bool expect_parse(const char *text, struct facts *expected, struct error *error);

/* With ports=N, so many active ports must have what is expected. Otherwise every active port must. */
void expect_judge(struct host_check *check, const struct facts *expected);

/* Adds a failure to each host or port that differs from most of its like. Fails only for lack of memory. */
bool fleet_compare(struct host_check *checks, size_t count, struct error *error);

#endif
