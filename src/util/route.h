/* Asks the kernel whether a peer can be reached from one address of this host. */
#ifndef UTIL_ROUTE_H
#define UTIL_ROUTE_H

#include "util/address.h"

/* Closeness from UNREACHABLE up. Between ROUTED and SAME_SUBNET, a route with a longer prefix is closer. */
enum { UNREACHABLE = -1, ROUTED = 0, SAME_SUBNET = 200, SAME_ADDRESS };

/* As rdma_cm routes for an id that is bound to the address: by its netdev, and after ip rule. */
int route_closeness(const struct subnet *own, const char *netdev, const union address *peer);

#endif
