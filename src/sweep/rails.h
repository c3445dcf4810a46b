#ifndef SWEEP_RAILS_H
#define SWEEP_RAILS_H

#include "server/embedded.h"
#include "session/client.h"
#include "session/result.h"

#include <netdb.h>

enum { MAX_RAILS = 256 };

/* How to get to the server. Text is never NULL. A list has one item for all rails, or one for each. */
struct net_options {
    const char *hosts;                              /* a list; empty: this machine */
    const char *sources, *devices, *server_devices; /* lists */
    const char *gpus, *server_gpus;                 /* lists */
    const char *cpus, *server_cpus;
    int64_t port, gid_index, timeout; /* UNSET: the default */
    bool tcp, all_rails, prefer_ipv6;
    const char *terms; /* see struct terms */
};

/* One path from a port of this host to a server. */
struct rail {
    char name[2 * NAME_SIZE]; /* empty if it is the only one */
    char host[NI_MAXHOST], source[NAME_SIZE], devices[2][NAME_SIZE], gpus[2][NAME_SIZE];
    struct embedded local_server;
    struct client client;
    struct error fault; /* why it could not be used from the start */
    bool is_out;        /* it is gone, and that has been reported */
};

struct rails {
    struct rail *list;
    size_t count;
};

struct net_options net_options_defaults(void);
bool net_options_are_valid(const struct net_options *net, struct error *error);

/* Connects each. One that cannot be used keeps its fault, and the others go on. Close them even on failure.
 */
bool rails_open(struct rails *rails, const struct net_options *net, struct error *error);
void rails_close(struct rails *rails);

#endif
