#ifndef SERVER_EMBEDDED_H
#define SERVER_EMBEDDED_H

#include "server/server.h"

/* A server on a thread of this process, which may use all the memory there is. */
struct embedded {
    struct server *server;
    pthread_t thread;
};

bool embedded_start(struct embedded *embedded, struct server_options options, struct error *error);

/* Waits for its clients to leave. Does nothing if it never started. */
void embedded_stop(struct embedded *embedded);

#endif
