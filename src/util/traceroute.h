/* Learns the routers on one flow's path from UDP probes with a rising TTL, and turns them into a row's text.
 */
#ifndef UTIL_TRACEROUTE_H
#define UTIL_TRACEROUTE_H

#include "util/route.h"

enum { MAX_HOPS = 8, MAX_PROBES_PER_HOP = 100 };

/* A router answers from the address of the link by which the probe came in, or from one address for all. */
struct hop {
    char address[INET6_ADDRSTRLEN]; /* empty if it never answered */
    int64_t least_us;               /* of the round trip */
    int64_t sent, lost;
};

/* One direction of a path. It starts zeroed. */
struct route {
    struct hop hops[MAX_HOPS];
    size_t count;
    bool has_header; /* the two members below are known */
    int64_t arrived_dscp, arrived_ecn;
};

/* The probes must have all that switches hash: the flow's addresses, ports, flow label and ToS. */
struct trace_request {
    union address source, destination;
    const char *netdev;
    uint32_t flow_label;
    uint8_t tos;
    int64_t routers; /* so that no probe reaches the peer's card; or UNSET */
    int64_t probes;  /* for each hop: 1 is quick, a few outlast a delay, and many measure loss */
};

/* It needs no privilege. The route stays empty if the source port is taken. */
void traceroute(const struct trace_request *request, struct route *route);

/* Sets the three texts of the report. */
void route_describe(const struct route *route, struct route_report *report);

/* Adds a report's evidence. What is not an address or a number counts as unknown. */
void route_add_report(struct route *route, const struct route_report *report);

#endif
