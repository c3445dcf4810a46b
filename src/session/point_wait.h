#ifndef SESSION_POINT_WAIT_H
#define SESSION_POINT_WAIT_H

#include "ctrl/iwarp_cm.h"
#include "session/point_run.h"
#include "verbs/counters.h"
#include "verbs/mcast.h"
#include "worker/workers.h"

/* A trial in progress, and the waits that watch everything that can end it: peer, link, device, threads,
 * Ctrl-C. */
struct trial {
    struct crew crew;
    struct session *session;
    const struct trial_hooks *hooks;
    struct trial_result *result;
    struct error error; /* this end's */
    struct job job;
    struct seat *seats;
    struct alarm alarm;
    unsigned port_changes;
    struct data_cm data_cm;
    struct multicast multicast;
    struct counter_reading at_start, at_cut;
    bool measuring, ended_early;

    struct buffer steps[STAGE_MEASURED + 1]; /* the peer's */
    enum stage peer_stage;
    bool peer_ended;

    struct trial_result *interval;
    bool cutting, awaits_peer_cut;
    bool peer_cut_is_late; /* its interval has been shown without it */
    int64_t next_cut, last_cut_by;
};

/* One look at all that can end it, for a long step on the session's own thread. */
bool trial_may_go_on(struct trial *trial);

bool trial_await_crew(struct trial *trial, enum order order);

/* Sends this end's step and waits for the peer's, whose bytes stay valid until the trial ends. */
bool trial_exchange(struct trial *trial, const struct step *own, struct step *peer, int64_t patience);

/* Shows what is left of the run as a last interval. */
bool trial_last_interval(struct trial *trial);

/* With this end's outcome already sent, only the link can cut the wait short. */
bool trial_await_end(struct trial *trial, bool own_is_sent);

struct counters trial_counters(struct trial *trial, const struct counter_reading *since);

#endif
