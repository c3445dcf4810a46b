/* A server on a thread of the client's process. --max-memory does not apply to it. */
#ifndef SERVER_EMBEDDED_H
#define SERVER_EMBEDDED_H

#include "server/server.h"

struct embedded {
    struct server *server;
    pthread_t thread;
};

bool embedded_start(struct embedded *embedded, struct server_options options, struct error *error);

/* Waits for its clients to leave. Does nothing if it never started. */
void embedded_stop(struct embedded *embedded);

#endif
