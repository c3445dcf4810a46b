/* Pairs this host's RDMA ports with the server's. */
#ifndef RUN_RAIL_PAIRING_H
#define RUN_RAIL_PAIRING_H

#include "verbs/addresses.h"

/* This host's addresses, and the ports that already have a rail. */
struct pairing {
    const struct rdma_address *own; /* the best first */
    size_t own_count;
    struct port_name *used; /* with room for own_count */
    size_t used_count;
    int least_closeness; /* that makes a pair; see util/route.h */
};

/* The closest port that has no rail yet, or NULL. Of equally close ones, that with the name of the peer's
 * port. */
const struct rdma_address *pairing_take(struct pairing *pairing, const union address *peer,
                                        const char *peer_port);

struct remote_port {
    char port[NAME_SIZE];
    union address address;
    bool active;
};

/* From the server's caps message: the best address of each port that is close enough to a local port. */
size_t server_ports_parse(const char *text, const struct pairing *pairing, struct remote_port *ports,
                          size_t limit);

#endif
