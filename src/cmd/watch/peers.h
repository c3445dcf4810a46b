/* The watched hosts. Each that needs it is connected to on a thread of its own, so a dead one delays no
 * other. */
#ifndef CMD_WATCH_PEERS_H
#define CMD_WATCH_PEERS_H

#include "cmd/watch/prober.h"
#include "launch/host_list.h"
#include "run/rails.h"

struct peer {
    struct peers *all;
    size_t number;
    bool is_registered;  /* on every rail, at the latest attempt */
    bool was_registered; /* ever */
    int64_t next_attempt, pause, next_look;
    char reported[ERROR_SIZE]; /* the latest failure, which is not told twice in a row */

    /* While it has a thread, only that uses the members from `failure` on. */
    bool has_thread;
    pthread_t thread;
    atomic_bool is_done;
    struct error failure;
    size_t rails;
};

struct peers {
    struct host_list hosts;
    struct peer *list;
    struct net_options net;
    struct prober *prober;
    bool is_quiet;
};

/* Close them even on failure. */
bool peers_open(struct peers *peers, const struct net_options *net, struct prober *prober,
                struct error *error);

/* Call it a few times a second. It connects to those that have a silent rail or none, with growing pauses. */
void peers_tend(struct peers *peers);

/* Waits for the attempts that are under way. */
void peers_finish(struct peers *peers);
void peers_close(struct peers *peers);

#endif
