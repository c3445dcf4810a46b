#ifndef SESSION_POINT_RUN_H
#define SESSION_POINT_RUN_H

#include "session/handshake.h"

/* One run of one agreed point. Both ends walk the same steps, and both learn how it went at the other. */
struct point_result {
    struct point point; /* as read back */
    struct error error;
    struct side_result sides[2]; /* by side */
    struct qp_info qp_infos[2];  /* of the first QP */
};

struct workers;

/* One end of a point whose QPs are connected. */
struct connected_info {
    const struct session *session;
    const struct point *point; /* as read back */
    const struct workers *workers;
};

/* Each may be NULL. */
struct point_hooks {
    void *context;
    /* Just before the measurement; it may block, to start together with others. */
    void (*ready)(void *context);
    /* A few times a second. False ends the point early, as a success. */
    bool (*tick)(void *context);
    int64_t interval;
    /* On the server the result holds only its own outcome. */
    void (*on_interval)(void *context, const struct point_result *result);
    /* Every sample in nanoseconds, for a point that keeps them. */
    void (*on_sample)(void *context, double ns);
    bool accepts_read_back; /* a setting that the device reports differently is no reason to refuse */
    /* On the client: completes the point, now that the other end is known. */
    bool (*adapt)(void *context, const struct session *session, struct point *point, struct error *error);
    void (*on_connected)(void *context, const struct connected_info *connected_info);
};

/* As for a point that has not run. */
void point_result_clear(struct point_result *result, const struct point *point);

/* The client sends the plan. A server that will not run the one it was sent passes its objection. */
void run_agreed_point(struct session *session, const struct point *point, const struct error *reject_reason,
                      const struct point_hooks *hooks, struct point_result *result);

#endif
