/* The client's side of connecting to a server, over rdma_cm or TCP. */
#ifndef CTRL_CONNECT_H
#define CTRL_CONNECT_H

#include "ctrl/hello.h"
#include "ctrl/transport.h"

struct destination {
    const char *host;
    uint16_t port;
    bool tcp;
    const char *source; /* an address to bind, or empty */
    const char *device; /* NAME[:PORT] that rdma_cm must go through, or empty */
    int64_t timeout;
    int64_t retry_for; /* how long to keep trying */
    bool tries_once;   /* for up to that long. If another try might work, the error's code is ERROR_NOT_YET */
};

/* Keeps trying while nobody listens, since the server may be starting. */
bool ctrl_connect(const struct destination *destination, enum hello_kind kind, struct connection *connection,
                  struct error *error);

#endif
