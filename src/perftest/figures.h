/* Turns a measured point into the figures of perftest's table. */
#ifndef PERFTEST_FIGURES_H
#define PERFTEST_FIGURES_H

#include "perftest/args.h"
#include "session/result.h"

struct traffic {
    int64_t iterations;
    double per_s, peak_per_s;
};

/* One row of perftest's table, as one end prints it. */
struct table_row {
    int64_t size, lost;
    struct traffic all, local, remote, ports[2];
    struct latency latency; /* of the whole round trip, in nanoseconds */
    double cpu_percent;
};

struct table_row figures_of(const struct result *result, enum side side);

/* A server knows only its own part of an interval. False if that is not all of the traffic. */
bool figures_of_server_interval(struct table_row *figures, const struct point_result *interval);

struct table_row figures_of_ports(const struct table_row ports[2]);

/* Each in the unit of the table. */
double bandwidth_shown(const struct invocation *invocation, int64_t size, double per_s);
double peak_shown(const struct invocation *invocation, int64_t size, const struct traffic *traffic);
double latency_shown(const struct invocation *invocation, double ns);

static inline double in_millions(double per_s)
{
    return per_s / 1e6;
}

#endif
