/* Whether a peer can be reached from one address of this host, and what lies on the way. */
#ifndef UTIL_ROUTE_H
#define UTIL_ROUTE_H

#include "util/address.h"

/* Closeness from UNREACHABLE up. Between ROUTED and SAME_SUBNET, a route with a longer prefix is closer. */
enum { UNREACHABLE = -1, ROUTED = 0, SAME_SUBNET = 200, SAME_ADDRESS };

/* As rdma_cm routes for an id that is bound to the address: by its netdev, and after ip rule. */
int route_closeness(const struct subnet *own, const char *netdev, const union address *peer);

/* One direction of a path through the fabric, as a row has it. Empty or UNSET where nothing is known. */
struct route_report {
    char hops[384];    /* the routers' addresses between spaces, with * for one that did not answer */
    char hop_us[96];   /* the shortest round trip to each */
    char hop_lost[96]; /* for each, LOST/SENT of the probes */
    int64_t arrived_dscp, arrived_ecn;
};

#define ROUTE_UNKNOWN ((struct route_report){.arrived_dscp = UNSET, .arrived_ecn = UNSET})

#endif
