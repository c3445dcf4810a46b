/* The port counters that -W prints after each row. */
#ifndef PERFTEST_COUNTERS_H
#define PERFTEST_COUNTERS_H

#include "verbs/port.h"

#include <stdio.h>

enum { MAX_REPORTED_COUNTERS = 64 };

/* The counters of -W, on one port. */
struct counter_report {
    const char *list;
    char folder[IBV_SYSFS_PATH_MAX + NAME_SIZE];
    int64_t starts[MAX_REPORTED_COUNTERS];
};

/* Takes the first reading. The list has files below the port's folder in sysfs, between commas. */
bool counter_report_start(struct counter_report *report, const char *list, const struct port *port,
                          struct error *error);

/* The changes since the last reading. */
void counter_report_print(struct counter_report *report, FILE *out);

#endif
