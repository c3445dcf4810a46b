#ifndef NET_CONNECTION_H
#define NET_CONNECTION_H

#include "net/carrier.h"
#include "sys/address.h"

#include <rdma/rdma_cma.h>

/* A carrier that has just connected. */
struct connection {
    struct carrier *carrier;
    struct rdma_cm_id *id; /* the carrier's; NULL over TCP */
    union address local, peer;
};

#endif
