/* The server's side of connecting: listens over rdma_cm or TCP, and accepts or rejects each request. */
#ifndef CTRL_LISTEN_H
#define CTRL_LISTEN_H

#include "ctrl/transport.h"

enum { LISTENER_FAMILIES = 2 };

struct listener {
    struct rdma_event_channel *channel; /* NULL over TCP */
    struct rdma_cm_id *ids[LISTENER_FAMILIES];
    struct pollfd fds[LISTENER_FAMILIES];
    uint16_t port;
};

/* A request to connect, with either an id or a socket. Each must be accepted or rejected. */
struct conn_request {
    struct rdma_cm_id *id;
    int socket;
    union address peer;
    bool is_probe;
    bool is_over_tcp;           /* a socket, or iWARP: any host of the internet could have sent it */
    struct error reject_reason; /* set if its private data is not acceptable */
};

/* With no host, on every IPv4 and IPv6 address. Port 0 takes a free one. */
bool listener_open(struct listener *listener, const char *host, uint16_t port, bool tcp, struct error *error);
void listener_close(struct listener *listener);

/* False if nobody is waiting; then the error is set only if the listener itself is lost. */
bool listener_next(struct listener *listener, struct conn_request *request, struct error *error);

void conn_request_reject(struct conn_request *request, const char *reason);

/* Gives the request its own event channel, so that another thread can accept it. Rejects it on failure. */
bool conn_request_detach(struct conn_request *request, struct error *error);
bool conn_request_accept(struct conn_request *request, int64_t timeout, struct connection *connection,
                         struct error *error);

#endif
