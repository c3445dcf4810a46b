/* Answers the probes of `watch`, on one thread for all ports. A watcher holds no connection and no place. */
#ifndef SERVER_ECHO_H
#define SERVER_ECHO_H

#include "session/handshake.h"

/* A watcher is forgotten when it has sent nothing for a long time, and then registers again. */
enum { MAX_WATCHERS_PER_PORT = 1024 };

/* One for each port and partition. */
enum { MAX_RESPONDERS = 256 };

/* It starts zeroed, with its lock initialised. */
struct echo {
    pthread_mutex_t lock; /* protects all the members, and the responders */
    struct responder *responders[MAX_RESPONDERS];
    size_t responder_count;
    pthread_t thread;
    bool has_thread, is_stopping;
    int waker;
};

/* For a MESSAGE_WATCH from a client whose address is proved. It sends the answer. */
bool echo_register(struct echo *echo, const struct session *session, struct bytes request, bool *is_new,
                   struct error *error);

/* Once no session is left. */
void echo_stop(struct echo *echo);

#endif
