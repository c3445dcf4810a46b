#ifndef SERVER_STATE_H
#define SERVER_STATE_H

#include "ctrl/listen.h"
#include "server/log.h"
#include "server/server.h"

/* One caller, served by a thread of its own. */
struct visit {
    struct server *server;
    struct conn_request request;
    pthread_t thread;
    atomic_bool over;
    struct visit *next;
};

struct server {
    struct server_options options;
    struct listener listener;
    struct log log;
    int waker;
    atomic_bool stopping, has_served, has_failed;

    /* The listening thread's own. */
    struct visit *visits;
    int64_t visit_count;
    int devices_seen;

    pthread_mutex_t lock; /* over these two */
    int64_t clients;
    double pinned;
};

void *visit_run(void *argument);
bool server_has_room(const struct server *server, int64_t clients, struct error *error);

#endif
