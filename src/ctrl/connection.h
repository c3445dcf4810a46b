/* A control connection that is established, before any message has been exchanged. */
#ifndef CTRL_CONNECTION_H
#define CTRL_CONNECTION_H

#include "ctrl/transport.h"
#include "util/address.h"

#include <rdma/rdma_cma.h>

struct connection {
    struct ctrl_transport *transport;
    struct rdma_cm_id *id; /* owned by the transport; NULL over TCP */
    union address local, peer;
};

#endif
