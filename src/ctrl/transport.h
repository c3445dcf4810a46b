/* The interface of a control transport: a non-blocking byte stream to the peer. */
#ifndef CTRL_TRANSPORT_H
#define CTRL_TRANSPORT_H

#include "util/buffer.h"
#include "util/error.h"

#include <poll.h>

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

static inline bool ctrl_closed_by_peer(struct error *error)
{
    fail(error, "it closed the connection unexpectedly; it has crashed or was killed");
    error->symptom = true;
    return false;
}

#endif
