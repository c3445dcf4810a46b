/* The state of a running point, its intervals, and its waits, which end on any fault or on Ctrl-C. */
#ifndef SESSION_POINT_WAIT_H
#define SESSION_POINT_WAIT_H

#include "ctrl/iwarp_cm.h"
#include "session/point_run.h"
#include "verbs/mcast.h"
#include "verbs/port_counters.h"
#include "worker/workers.h"

/* At most one interval is being collected, and at most one request to the server is unanswered. */
struct intervals {
    struct point_result *result;
    bool collecting;   /* the workers have been asked to end an interval */
    bool awaits_peer;  /* the server has not answered the last request */
    bool peer_is_late; /* that interval was shown without the answer */
    int64_t next;      /* when the client ends the next one, or NEVER */
    int64_t last_by;   /* no interval ends after this, except the one that ends the run */
};

/*
 * Only the session thread uses this. `error` is what this end found, and the peer's error is in its side of
 * `result`. Each end sends one MESSAGE_END, and reads no further control message once `peer_ended` is set.
 */
struct point_run {
    struct workers workers;
    struct session *session;
    const struct run_options *options;
    struct point_result *result;
    struct error error;
    struct worker_config config;
    struct cpu_slot *cpu_slots;
    double cgroup_bytes; /* reserved, or 0 */
    struct async_event_slot async_event;
    unsigned port_changes_at_start;
    unsigned port_changes; /* the device's count, when it was last checked */
    struct iwarp_cm iwarp_cm;
    struct multicast multicast;
    struct counter_reading at_start, at_interval;
    double throttled_at_start; /* see cgroup_throttled_ns() */
    bool measuring;            /* both ends have passed STAGE_READY */
    bool has_stream_totals;    /* a shared stream has passed STREAM_MEASURED */

    struct buffer stages[STAGE_MEASURED + 1]; /* the peer's, up to peer_stage */
    enum stage peer_stage;
    bool peer_ended;
    struct buffer peer_end, qp_counts,
        part_histograms;                   /* what the bytes in the two side results point into */
    int64_t arrivals, arrivals_changed_at; /* for a stream that is counted where it arrives */

    struct intervals intervals;
};

/* Checks the peer, the control channel, the device and the workers once. For long work without a wait. */
bool point_run_check(struct point_run *run);

bool point_run_await_workers(struct point_run *run, enum phase phase);

/* Sends this end's stage and waits for the peer's, whose bytes stay valid until the point ends. */
bool point_run_exchange(struct point_run *run, const struct stage_msg *own, struct stage_msg *peer,
                        int64_t timeout_ns);

/* Waits until the other paths of a shared stream, if there is one, have reached the step too. */
bool point_run_meet(struct point_run *run, enum stream_step step);

/* Shows what is left of the run as a last interval. */
bool point_run_last_interval(struct point_run *run);

/* Waits for the peer's result. Once this end has sent its own, only the control channel ends the wait. */
bool point_run_await_end(struct point_run *run, bool own_is_sent);

struct counters point_run_counters(struct point_run *run, const struct counter_reading *since);

/* Interval rows. The client ends each interval, and asks the server for its part. */

/* Sets the schedule, at the start of the measurement. */
void intervals_start(struct point_run *run);

/* Begins an interval that is due, and shows one that is complete. */
void intervals_advance(struct point_run *run);

/* When intervals_advance() next has work that nothing else will wake it for. */
int64_t intervals_due(const struct intervals *intervals);

/* On the client: ends the current interval now. */
void interval_begin(struct point_run *run);

/* Takes a MESSAGE_SAMPLE or a MESSAGE_INTERVAL. */
bool interval_take_message(struct point_run *run, const struct message *message, struct error *error);

#endif
