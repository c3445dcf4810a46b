/* The client's side of connecting to a server, over rdma_cm or TCP. */
#ifndef CTRL_CONNECT_H
#define CTRL_CONNECT_H

#include "ctrl/hello.h"
#include "ctrl/key.h"
#include "ctrl/transport.h"
#include "verbs/addresses.h"

struct destination {
    const char *host;
    uint16_t port;
    bool tcp;
    const char *source; /* an address to bind, or empty */
    const char *device; /* NAME[:PORT] that rdma_cm must go through, or empty */
    int64_t timeout;
    int64_t retry_for; /* how long to keep trying */
    bool tries_once;   /* for up to that long. If another try might work, the error's code is ERROR_NOT_YET */
    const struct key *key; /* or NULL */
    bool is_exclusive;     /* wait until the server's port has no other client, and keep it so */
    bool is_watcher; /* it only registers probes, so it takes no place on the server, and prints no notices */
    union address list_address; /* where the server has given its port list; its family is 0 if it has not */
};

/* This host's address that is closest to the peer, on that device, which may be empty. */
bool closest_rdma_address(const char *device, const union address *peer, struct rdma_address *own);

/* Keeps trying while nobody listens, since the server may be starting. */
bool ctrl_connect(const struct destination *destination, enum hello_kind kind, struct connection *connection,
                  struct error *error);

#endif
