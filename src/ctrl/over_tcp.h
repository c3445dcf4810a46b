/* The control transport that uses a TCP socket. */
#ifndef CTRL_OVER_TCP_H
#define CTRL_OVER_TCP_H

#include "ctrl/transport.h"
#include "util/address.h"

/* Each returns a socket that does not block, or -1 with errno set. The source may be NULL. */
int tcp_listen(const union address *address);
int tcp_connect(const union address *source, const union address *peer, int64_t deadline);

/* Owns the socket, even on failure. */
struct ctrl_transport *tcp_transport(int socket, struct error *error);

union address tcp_local_address(int socket);

#endif
