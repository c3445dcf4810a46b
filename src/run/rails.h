/* Turns the network options into rails, pairs their ports, and connects each rail. */
#ifndef RUN_RAILS_H
#define RUN_RAILS_H

#include "run/path_group.h"
#include "server/server.h"
#include "verbs/addresses.h"

#include <netdb.h>

/* Pairs this host's RDMA ports with the server's. */

/* This host's addresses, and the ports that already have a rail. */
struct pairing {
    const struct rdma_address *own; /* the best first */
    size_t own_count;
    struct port_name *used; /* with room for own_count */
    size_t used_count;
    int least_closeness; /* that makes a pair; see util/route.h */
};

struct remote_port {
    char port[NAME_SIZE];
    union address address;
    bool active;
};

enum { MAX_RAILS = 256 };

/* A server that --ssh has started, or why it has not. */
struct started_server {
    uint16_t port;
    struct error fault;
};

/* How to get to the server. Text is never NULL. A list has one item for all rails, or one for each. */
struct net_options {
    const char *hosts;                              /* a list; empty: this machine */
    const char *sources, *devices, *server_devices; /* lists */
    const char *gpus, *server_gpus;                 /* lists */
    const char *cpus, *server_cpus;
    struct mapped_file file;
    int64_t port, gid_index, timeout;     /* UNSET: the default */
    const char *key_file;                 /* or NULL */
    const struct key *key;                /* from that file or for this run, or NULL */
    const struct started_server *started; /* NULL, or one for each item of hosts */
    bool tcp, all_rails, prefer_ipv6, exclusive;
    bool shares_port;      /* the rails are not spread over the local ports */
    bool is_watcher;       /* see struct destination */
    const char *test_args; /* see struct caps_msg */
};

/* A port of this host, and the server's port that it is measured with. */
struct rail {
    char name[2 * NAME_SIZE]; /* empty if it is the only one */
    char host[NI_MAXHOST], source[NAME_SIZE], devices[2][NAME_SIZE], gpus[2][NAME_SIZE];
    struct embedded local_server;
    char server_port[NAME_SIZE]; /* with --all-rails */
    struct path path;
    bool is_out; /* it has a fault, and that has been reported */
};

struct rails {
    struct rail *list;
    size_t count;
};

struct net_options net_options_defaults(void);
bool net_options_have_rails(const struct net_options *net);   /* perhaps more than one */
bool net_options_have_servers(const struct net_options *net); /* more than one HOST */
bool net_options_are_valid(const struct net_options *net, struct error *error);

/* Connects each rail. A rail that fails keeps its fault, and the others go on. Close even on failure. */
bool rails_open(struct rails *rails, const struct net_options *net, struct error *error);
void rails_close(struct rails *rails);

/* True while at least one rail is not out. */
bool rails_are_usable(const struct rails *rails);

#endif
