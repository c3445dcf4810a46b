/* Pairs this host's RDMA ports with the server's. */
#ifndef SWEEP_RAIL_PAIRING_H
#define SWEEP_RAIL_PAIRING_H

#include "verbs/addresses.h"

/* This host's addresses, and the ports that already have a rail. */
struct pairing {
    const struct rdma_address *own; /* the best first */
    size_t own_count;
    struct port_name *used; /* with room for own_count */
    size_t used_count;
};

/* A port in the address's subnet that has no rail yet, or NULL. The address itself is best, if it is ours. */
const struct rdma_address *pairing_take(struct pairing *pairing, const union address *peer);

struct remote_port {
    char port[NAME_SIZE];
    union address address;
    bool active;
};

/* From the server's caps message: the best address of each port that shares a subnet with a local port. */
size_t server_ports_parse(const char *text, const struct pairing *pairing, struct remote_port *ports,
                          size_t limit);

#endif
