/* Starts a session: opens the local port, and exchanges capabilities with the peer. */
#ifndef SESSION_HANDSHAKE_H
#define SESSION_HANDSHAKE_H

#include "ctrl/channel.h"
#include "ctrl/transport.h"
#include "mem/file.h"
#include "session/observer.h"
#include "verbs/path.h"

struct gpu;

/* What a user may choose for one end. Empty text means no preference. */
struct placement {
    const char *device, *cpus, *gpu;
    int64_t gid_index;
    bool prefer_ipv6;
    struct mapped_file file; /* only ever this end's own choice */
};

/*
 * One end of a control connection, for any number of points. After the handshake, port is open, ends holds
 * both ports' capabilities, and on InfiniBand and RoCE ib_path leads to the peer's port.
 */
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
    struct mapped_file file;
    struct capabilities ends[2];
    struct caps_msg peer_caps;
};

/* Both own the connection, and exchange caps messages. Close the session even on failure. */
bool session_begin_client(struct session *session, const struct connection *connection, int64_t timeout,
                          const struct placement places[2], const char *test_args, bool wants_rails,
                          struct error *error);
bool session_begin_server(struct session *session, const struct connection *connection, int64_t timeout,
                          const struct placement *place, const char *test_args,
                          const struct observer *observer, struct error *error);

/* The refusal is sent to the peer. It may be NULL. */
void session_close(struct session *session, const char *refusal);

/* Names the GID and the device of both ends. */
struct advice session_gids(const struct session *session);

#endif
