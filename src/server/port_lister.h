/* The TCP listener that tells a client the server's RDMA addresses. It reads nothing, and keeps no
 * connection. */
#ifndef SERVER_PORT_LISTER_H
#define SERVER_PORT_LISTER_H

struct server;

/* A server that cannot have the port logs that, and works without. */
void port_lister_open(struct server *server);
void port_lister_close(struct server *server);

/* Answers one connection, if one is waiting. */
void port_lister_answer(struct server *server);

#endif
