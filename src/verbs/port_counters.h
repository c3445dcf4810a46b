/* Reads a port's counters from sysfs, and those of its netdev. */
#ifndef VERBS_PORT_COUNTERS_H
#define VERBS_PORT_COUNTERS_H

#include "stats/counters.h"

/* A port's running totals, which cover all its users. The folder is the device's, in sysfs. */
struct counter_reading {
    struct counters totals;
    int64_t fresh_at; /* the kernel repeats its last answer until then */
};

/* Waits until the previous reading's cache has expired. The netdev may be empty. */
void counters_read(struct counter_reading *reading, const char *folder, uint8_t port, const char *netdev);

/* One source, named as in stats/counters.def but without its "<". UNSET if the port lacks it. */
int64_t counter_source_read(const char *folder, uint8_t port, const char *netdev, const char *name);

/* A running total, or UNSET. */
int64_t packets_received(const char *folder, uint8_t port);

#endif
