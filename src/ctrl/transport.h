/* A control connection before any message, and its two transports, each a non-blocking byte stream. */
#ifndef CTRL_TRANSPORT_H
#define CTRL_TRANSPORT_H

#include "util/address.h"
#include "util/buffer.h"
#include "util/error.h"

#include <poll.h>
#include <rdma/rdma_cma.h>

enum { CTRL_TRANSPORT_FDS = 2 };

struct ctrl_transport {
    /* Moves what it can. On failure, what had already arrived is still added to in. */
    bool (*exchange)(struct ctrl_transport *transport, struct buffer *in, struct buffer *out,
                     struct error *error);
    /* True if every byte that it took from out has left this host. */
    bool (*drained)(const struct ctrl_transport *transport);
    void (*close)(struct ctrl_transport *transport);
    /* What to sleep on until the next exchange; unused entries are -1. */
    struct pollfd fds[CTRL_TRANSPORT_FDS];
};

/* The control connection adds what it knows of the cause. */
static inline bool ctrl_closed_by_peer(struct error *error)
{
    fail(error, "it closed the connection unexpectedly");
    error->symptom = true;
    return false;
}

/* A control connection that is established, before any message has been exchanged. */

struct connection {
    struct ctrl_transport *transport;
    struct rdma_cm_id *id; /* owned by the transport; NULL over TCP */
    union address local, peer;
};

#endif
