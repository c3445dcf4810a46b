/* Starts a session: opens the local port, and exchanges capabilities with the peer. */
#ifndef SESSION_HANDSHAKE_H
#define SESSION_HANDSHAKE_H

#include "ctrl/channel.h"
#include "ctrl/key.h"
#include "ctrl/transport.h"
#include "mem/file.h"
#include "session/observer.h"
#include "verbs/path.h"

struct gpu;

/* For which a server keeps a client with --exclusive waiting. */
#define LONGEST_WAIT_FOR_TURN (1800 * SECOND)

/* What a user may choose for one end. Empty text means no preference. */
struct placement {
    const char *device, *cpus, *gpu;
    int64_t gid_index;
    bool prefer_ipv6;
    struct mapped_file file; /* only ever this end's own choice */
};

/* Does this host have that port, GID and GPU, and is the port up? For a fault to be told before any peer is
 * waited for. */
bool placement_check(const struct placement *place, struct error *error);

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
    bool is_greeted;      /* the peer has this protocol, and the key if there is one */
    bool needs_proof; /* of the client's address, before the server sends to it: see session/datagrams.h */
    int64_t proved_pkey_index; /* or UNSET */
    int64_t timeout, probe_timeout;
    char peer_name[2 * NAME_SIZE], cpus[CPUS_TEXT_SIZE];

    struct port port;
    struct ib_path ib_path;
    int client_gid_index; /* on a server that has matched the GIDs */
    int64_t counters_fresh_at;
    struct gpu *gpu;
    struct mapped_file file;
    struct capabilities ends[2];
    struct caps_msg peer_caps;
};

/* What a client asks of a session. */
struct client_terms {
    int64_t timeout;
    const struct placement *places; /* by side */
    const char *test_args;          /* or NULL */
    const struct key *key;          /* or NULL */
    bool wants_rails, is_exclusive, is_watcher;
    const union address *port_addresses; /* by side; NULL if those of the connection choose the ports */
};

/* What a server was started with. */
struct server_terms {
    int64_t timeout, longest_timeout;
    const struct placement *place;
    const char *test_args; /* or NULL */
    const struct key *key; /* or NULL */
    const struct observer *observer;
    bool is_bound; /* to the RDMA port with the connection's address */
};

/* Each of these two owns the connection. Close the session even on failure. */
bool session_begin_client(struct session *session, const struct connection *connection,
                          const struct client_terms *terms, struct error *error);
bool session_greet_client(struct session *session, const struct connection *connection,
                          const struct server_terms *terms, bool *wants_port_list, struct error *error);

/* The server then takes the client's caps, opens its port, and when the client's turn has come, welcomes it.
 */
bool session_take_client_caps(struct session *session, struct error *error);
bool session_place_server(struct session *session, const struct server_terms *terms, struct error *error);
void session_welcome(const struct session *session, const struct server_terms *terms);

/* The refusal is sent to the peer. It may be NULL. */
void session_close(struct session *session, const char *refusal);

/* Names the GID and the device of both ends. */
struct advice session_gids(const struct session *session);

/* Adds what may keep data from passing where the control connection works. */
void session_explain_no_data(const struct session *session, struct error *error);

/*
 * The session's path, with the SL that rdma_cm gives to the point's ToS: the traffic class alone would leave
 * the traffic in the priority of the control connection. False if rdma_cm cannot tell.
 */
bool session_path_for(const struct session *session, const struct point *point, struct ib_path *path);

/* For that ToS, which may be UNSET. */
struct ibv_ah_attr session_ah_attr_for(const struct session *session, int64_t tos);

/* On RoCE, the IP address in a GID of either end. */
union address session_address_of(const struct session *session, const union ibv_gid *gid);

#endif
