/* The server: listens, applies its limits, and serves each client on a thread of its own. It also runs inside
 * a client's process. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "session/point_run.h"

enum { DEFAULT_PORT = 18615, DEFAULT_MAX_CLIENTS = 64, MAX_ALLOWED = 64 };

#define DEFAULT_TIMEOUT (3 * SECOND)
#define DEFAULT_LONGEST_TIMEOUT (30 * SECOND)

struct server_options {
    const char *bind;      /* empty: every address */
    const struct key *key; /* or NULL */
    uint16_t port;         /* 0: a free one */
    bool lists_ports;      /* an embedded server gives its port list only with this */
    bool tcp;
    bool once;     /* stop when the first client has left, and any others that were connected */
    bool embedded; /* in a client's process: it logs nothing, and leaves Ctrl-C to the client */
    bool quiet;    /* logs only faults */
    int64_t max_memory, max_clients, timeout;
    int64_t
        longest_timeout; /* for a silent client, whatever its own --timeout; the timeout, if that is longer */
    struct subnet allowed[MAX_ALLOWED];
    size_t allowed_count;
    struct placement place;

    const char *test_args;    /* see struct caps_msg; or NULL */
    bool refusals_are_faults; /* a point that is unsupported, or runs out of RNR retries, fails the client */
    const struct observer *observer;
};

struct server_options server_defaults(void);

/* Adds the subnets of one --allow, between commas. "any" stands for all. */
bool server_options_allow(struct server_options *options, const char *list, struct error *error);

/* By --allow, or with neither that nor a key by whether an address over TCP is public. */
bool server_allows(const struct server_options *options, const union address *peer, bool is_over_tcp,
                   struct error *error);

/* A port that is down or a GPU that is missing fails a server with `once`. Any other logs it, and stays. */
struct server *server_open(const struct server_options *options, struct error *error);
uint16_t server_port(const struct server *server);

/*
 * Until it is stopped. False, with the cause logged, if it lost its listener, or if once is set and the run
 * failed. Unless it is embedded, it ends the process if a connection is still busy 4 s after SIGTERM.
 */
bool server_run(struct server *server);

void server_close(struct server *server);

/* A server on a thread of the client's process. --max-memory does not apply to it. */

struct embedded {
    struct server *server;
    pthread_t thread;
};

bool embedded_start(struct embedded *embedded, struct server_options options, struct error *error);

/* Waits for its clients to leave. Does nothing if it never started. */
void embedded_stop(struct embedded *embedded);

#endif
