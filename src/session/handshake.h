#ifndef SESSION_HANDSHAKE_H
#define SESSION_HANDSHAKE_H

#include "ctrl/channel.h"
#include "ctrl/connection.h"
#include "verbs/path.h"

struct gpu;
struct session;

/* What a user may choose for one end. Empty text means no preference. */
struct placement {
    const char *device, *cpus, *gpu;
    int64_t gid_index;
    bool prefer_ipv6;
};

/* For ends that each have a command line for the test. Any member may be NULL. */
struct terms {
    const char *text; /* goes into the greeting */
    /* On the server, before it greets: as soon as it has heard the client, and once it has its port. */
    bool (*accepts)(void *context, const char *heard, struct error *error);
    bool (*is_ready)(void *context, const struct session *session, struct error *error);
    void *context;
};

/* One end of a control connection, over any number of points. */
struct session {
    enum side side;
    struct ctrl *ctrl;
    union address local, peer;
    bool over_cm;
    bool ignores_signals; /* a server inside the client's process leaves Ctrl-C to the client */
    int64_t timeout;
    char peer_name[2 * NAME_SIZE], cpus[CPUS_TEXT_SIZE];

    struct port port;
    struct ib_path ib_path;
    int64_t counters_fresh_at;
    struct gpu *gpu;
    struct capabilities ends[2];
    struct caps_msg peer_caps;
};

/* Both take the connection, and exchange greetings. Close the session even on failure. */
bool session_begin_client(struct session *session, const struct connection *connection, int64_t timeout,
                          const struct placement places[2], const char *terms, bool wants_rails,
                          struct error *error);
bool session_begin_server(struct session *session, const struct connection *connection, int64_t timeout,
                          const struct placement *place, const struct terms *terms, struct error *error);

/* The refusal, if any, is for the peer. */
void session_close(struct session *session, const char *refusal);

#endif
