#ifndef CTRL_CONNECTION_H
#define CTRL_CONNECTION_H

#include "ctrl/transport.h"
#include "util/address.h"

#include <rdma/rdma_cma.h>

/* A carrier that has just connected. */
struct connection {
    struct ctrl_transport *transport;
    struct rdma_cm_id *id; /* the carrier's; NULL over TCP */
    union address local, peer;
};

#endif
