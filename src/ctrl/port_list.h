/*
 * A server's list of its RDMA addresses, which it gives over TCP to a client that came by any address. A
 * server without a key sends it at once, and one with a key after the greeting. The same port takes control
 * connections.
 */
#ifndef CTRL_PORT_LIST_H
#define CTRL_PORT_LIST_H

#include "ctrl/connect.h"
#include "util/address.h"
#include "util/buffer.h"
#include "verbs/addresses.h"

enum { MAX_LISTED_ADDRESSES = 512 };

/* Of each address, only the port, the address itself, `active`, the link layer and the line rate are told. */
struct port_list {
    int64_t port, tcp; /* where and how the server listens */
    int64_t is_bound;  /* to the address that was asked, so it lists no others */
    char host[NAME_SIZE];
    struct rdma_address addresses[MAX_LISTED_ADDRESSES];
    size_t count;
};

/* The TCP port for a server on this one. On iWARP the two cannot be equal, and servers often take
 * neighbouring ports. */
uint16_t port_list_port(uint16_t server_port);

void port_list_encode(struct buffer *out, const struct port_list *list);
bool port_list_decode(struct bytes in, struct port_list *list, struct error *error);

/* At one of the destination's addresses, with the server's own port number. The error's code is
 * ERROR_REJECTED if the server refused. */
bool port_list_ask(const struct destination *to, const union address *server, int64_t deadline,
                   struct port_list *list, struct error *error);

#endif
