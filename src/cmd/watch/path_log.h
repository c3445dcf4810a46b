/* The account of one watched path: which flows to probe next, and what the answers show of loss, delay and
 * blackouts. */
#ifndef CMD_WATCH_PATH_LOG_H
#define CMD_WATCH_PATH_LOG_H

#include "ctrl/messages.h"

enum { MAX_BLACKOUTS_AT_ONCE = 3, MOST_PROBES_IN_A_TURN = 1 + MAX_BLACKOUTS_AT_ONCE, RTT_BOUNDS = 12 };

/* In nanoseconds, ascending. */
extern const int64_t rtt_bounds[RTT_BOUNDS];

/* Flows that stopped answering together. The first is probed at every turn, until it answers. */
struct blackout {
    uint32_t first_flow;
    uint64_t flows;            /* a bit for each */
    int64_t began, ended;      /* when the first lost probe was sent, and the first that came back; or 0 */
    int64_t lost;              /* of the first flow */
    int64_t other_answered_at; /* when the first probe on another flow that came back was sent; or 0 */
    bool server_was_new;       /* the server had forgotten this watcher, so the fabric may have been sound */
};

/* They never fall. A probe is lost once its turn is over; those of a blackout have no direction until it
 * ends. */
struct path_totals {
    int64_t probes, answers, lost, forward_lost, reverse_lost;
    int64_t outages, outage_ns;
    int64_t rtt_buckets[RTT_BOUNDS + 1]; /* the last is for all above the bounds */
    double rtt_sum_ns;
};

/* It starts zeroed but for the first two members. Each turn probes the next flow. */
struct path_log {
    uint32_t flows;
    int64_t turn_ns;

    uint32_t next_flow;
    struct {
        uint32_t flow;
        int64_t sent_at; /* or 0, once it is answered */
    } latest;
    struct blackout blackouts[MAX_BLACKOUTS_AT_ONCE];
    size_t blackout_count;
    int64_t answered_at;

    struct path_totals totals;
    /* Of one registration: the probes sent and answered, and the highest numbers that an answer has had. */
    struct {
        int64_t sent, answered, sequence, received, forward_lost, reverse_lost;
    } counted;
};

/* Fills in the flow, the sequence and the time of this turn's probes, and returns how many there are. */
size_t path_log_turn(struct path_log *log, int64_t now, struct watch_probe probes[MOST_PROBES_IN_A_TURN]);

/* True if the answer ends an outage, which is then copied. */
bool path_log_answer(struct path_log *log, const struct watch_probe *answer, int64_t now,
                     struct blackout *outage);

/* The server counts from 0 again. */
void path_log_restart(struct path_log *log);

/* One or two lost probes are loss. A blackout that is longer is an outage. */
bool blackout_is_outage(const struct blackout *blackout, int64_t now);

/* Did other flows work meanwhile? Those that came back just before the first do not count. */
bool blackout_is_partial(const struct blackout *blackout, int64_t turn_ns, int64_t now);

bool path_log_has_outage(const struct path_log *log, int64_t now);

/* Has no flow answered for that long? */
bool path_log_is_silent(const struct path_log *log, int64_t for_ns, int64_t now);

/* The smallest ACK timeout, as an exponent, with which a QP's seventh retry comes after this time. */
int qp_timeout_to_survive(int64_t ns);

#endif
