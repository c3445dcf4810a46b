#ifndef SESSION_POINT_WAIT_H
#define SESSION_POINT_WAIT_H

#include "ctrl/iwarp_cm.h"
#include "session/point_run.h"
#include "verbs/counters.h"
#include "verbs/mcast.h"
#include "worker/workers.h"

/* A trial in progress, and the waits that watch everything that can end it: peer, link, device, threads,
 * Ctrl-C. */
struct point_run {
    struct workers workers;
    struct session *session;
    const struct run_options *options;
    struct point_result *result;
    struct error error; /* this end's */
    struct worker_config config;
    struct cpu_slot *cpu_slots;
    struct async_event_slot async_event;
    unsigned port_changes;
    struct iwarp_cm iwarp_cm;
    struct multicast multicast;
    struct counter_reading at_start, at_interval;
    bool measuring;

    struct buffer steps[STAGE_MEASURED + 1]; /* the peer's */
    enum stage peer_stage;
    bool peer_ended;

    struct point_result *interval;
    bool interval_pending, awaits_peer_interval;
    bool peer_interval_is_late; /* its interval has been shown without it */
    int64_t next_interval, last_interval_by;
};

/* One look at all that can end it, for a long step on the session's own thread. */
bool point_run_check(struct point_run *run);

bool point_run_await_workers(struct point_run *run, enum phase phase);

/* Sends this end's step and waits for the peer's, whose bytes stay valid until the trial ends. */
bool point_run_exchange(struct point_run *run, const struct step *own, struct step *peer, int64_t timeout_ns);

/* Shows what is left of the run as a last interval. */
bool point_run_last_interval(struct point_run *run);

/* With this end's outcome already sent, only the link can cut the wait short. */
bool point_run_await_end(struct point_run *run, bool own_is_sent);

struct counters point_run_counters(struct point_run *run, const struct counter_reading *since);

#endif
