#ifndef PERFTEST_COUNTERS_H
#define PERFTEST_COUNTERS_H

#include "verbs/port.h"

#include <stdio.h>

enum { MAX_WATCHED = 64 };

/* The counters of -W, on one port. */
struct watched {
    const char *list;
    char folder[IBV_SYSFS_PATH_MAX + NAME_SIZE];
    int64_t starts[MAX_WATCHED];
};

/* Takes the first reading. The list has files below the port's folder in sysfs, between commas. */
bool watched_start(struct watched *watched, const char *list, const struct port *port, struct error *error);

/* The changes since the last reading. */
void watched_print(struct watched *watched, FILE *out);

#endif
