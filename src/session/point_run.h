/* Runs one agreed point. Both ends go through the same stages, and each learns the result of the other. */
#ifndef SESSION_POINT_RUN_H
#define SESSION_POINT_RUN_H

#include "ctrl/hello.h"
#include "session/handshake.h"
#include "session/per_qp.h"
#include "session/shared_stream.h"
#include "util/route.h"
#include "util/wait.h"
#include "verbs/qp.h"
#include "worker/transfers.h"

enum { MAX_REJECT_REASONS = 4 };

/* Of `connect`. Rejects for further reasons are only in the total. */
struct rejects {
    int64_t total;
    struct {
        char text[LONGEST_REASON + 1];
        int64_t count;
    } reasons[MAX_REJECT_REASONS];
};

struct point_result {
    struct point point; /* as read back */
    struct error error;
    struct side_result sides[2]; /* by side */
    struct qp_info qp_infos[2];  /* of the first QP */
    struct qp_summary qps;
    struct rejects rejects;
    struct route_report routes[2];   /* of `paths`, by the side that sends */
    char unconfirmed[2 * NAME_SIZE]; /* the settings that their QP did not report, between spaces */
    bool was_ready;                  /* it got as far as the common start */
    bool ended_early;                /* at the client's run_sync.stop_at */
};

/* Lets the runs on several paths start together, and end early. */
struct run_sync {
    struct latch ready;           /* each run arrives here once it has warmed up */
    struct latch start;           /* and then waits for this */
    atomic_int_least64_t stop_at; /* from this now_ns() on, a run ends as a success with what it has */
    struct transfer_sync
        *transfers; /* rails share each --transfer; NULL where each run has its own, as in a mesh */
};

/* The server's own accounts. */
struct admission {
    void *context;
    /* For each connection of `connect`. A refusal gives the reason for the reject. */
    bool (*admit)(void *context, const union address *peer, struct error *error);
    void (*release)(void *context);
    /* Called when the traffic has stopped. Returns the most other clients that the port had. It may be NULL.
     */
    int64_t (*end_traffic)(void *context);
};

/* How one end runs a point. All zeros is valid. */
struct run_options {
    const struct observer *observer;
    struct run_sync *sync;
    struct stream_member *member; /* of a multicast stream to several servers, or NULL */
    struct admission admission;   /* a server must set it */
    int64_t interval;             /* between interval rows */
    bool accepts_read_back;       /* a setting that the device reports differently is no reason to refuse */
    const struct point
        *asked; /* otherwise client_measure sets this: the settings that it must report as given */
};

/* As for a point that has not run. */
void point_result_clear(struct point_result *result, const struct point *point);

/* The client sends the plan. A server that refuses the plan passes its reason, and otherwise NULL. */
void run_agreed_point(struct session *session, const struct point *point, const struct error *reject_reason,
                      const struct run_options *options, struct point_result *result);

#endif
