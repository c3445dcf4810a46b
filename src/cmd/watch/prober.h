/* The watched paths, and the thread that sends their probes and takes the answers. It never waits for a peer.
 */
#ifndef CMD_WATCH_PROBER_H
#define CMD_WATCH_PROBER_H

#include "cmd/watch/path_log.h"
#include "session/client.h"
#include "util/list.h"
#include "verbs/ud_qps.h"

enum { MAX_WATCH_PORTS = 256, MAX_WAITING_OUTAGES = 16384 };

/* A port of this host. Once it is listed, only its QPs change, and only under the lock. */
struct watch_port {
    struct ud_qps ud;
    char sysfs_folder[IBV_SYSFS_PATH_MAX], netdev[IF_NAMESIZE];
};

struct path_names {
    size_t host; /* its place in the list of hosts */
    char rail[2 * NAME_SIZE], device[NAME_SIZE], server[NAME_SIZE], server_device[NAME_SIZE];
};

/* One rail to one host. Its place in the list is its number, which its probes carry. */
struct watched_path {
    struct path_names names;
    struct path_log log;

    /* Set once it has registered. */
    struct watch_port *port;
    struct ibv_ah *ahs[MAX_UD_FLOWS];
    uint32_t qpn;
    int64_t token;
};

struct outage {
    struct path_names names;
    struct blackout blackout;
};

struct prober {
    uint32_t flows, depth;
    int64_t turn_ns, tos; /* the ToS may be UNSET */
    int outage_waker;     /* readable when there are outages to take */

    pthread_mutex_t lock; /* protects the members below */
    struct watch_port *ports[MAX_WATCH_PORTS];
    size_t port_count;
    LIST(struct watched_path) paths;
    LIST(struct outage) outages; /* that have ended. Beyond MAX_WAITING_OUTAGES they are only in the totals */
    bool is_stopping;

    pthread_t thread;
    bool has_thread;
    int waker;
};

/* The caller has set the first four members, and zeroed the rest. Close it even on failure. */
bool prober_start(struct prober *prober, struct error *error);

/* Waits for the last answers. The paths and their totals stay. */
void prober_stop(struct prober *prober);
void prober_close(struct prober *prober);

/* From any thread: registers that rail with the client's server, or does so again. */
bool prober_register(struct prober *prober, size_t host, const char *rail, struct client *client,
                     struct error *error);

/* Lists a rail that could not register, so that it shows as down. */
void prober_expect(struct prober *prober, size_t host, const char *rail);

#endif
