/* Readings of a port's counters, or changes in them. stats/counters.def lists the counters. */
#ifndef STATS_COUNTERS_H
#define STATS_COUNTERS_H

#include "util/base.h"

/*
 * Each is UNSET where the device has no such counter. With saturated_counters above 0, link_errors and
 * link_downs are lower bounds; with uncounted_ports above 0, so is retransmits.
 */
struct counters {
#define COUNTER(id, member, ...) int64_t member;
#include "stats/counters.def"
};

struct counters counters_unknown(void);
void counters_add(struct counters *sum, const struct counters *more);
struct counters counters_change(const struct counters *before, const struct counters *after);

#endif
