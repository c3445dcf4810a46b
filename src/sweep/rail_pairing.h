#ifndef SWEEP_RAIL_PAIRING_H
#define SWEEP_RAIL_PAIRING_H

#include "verbs/addresses.h"

/* Which of this host's ports leads to which of the server's. */
struct pairing {
    const struct rdma_address *own; /* the best first */
    size_t own_count;
    struct port_name *used; /* with room for own_count */
    size_t used_count;
};

/* A port in the address's subnet that has no rail yet, or NULL. The address itself is best, if it is ours. */
const struct rdma_address *pairing_take(struct pairing *pairing, const union address *peer);

/* Reads the server's list, from its greeting: the best address of each port that shares a subnet with one of
 * ours. */
struct offer {
    char port[NAME_SIZE];
    union address address;
    bool active;
};

size_t offers_read(const char *text, const struct pairing *pairing, struct offer *offers, size_t most);

#endif
