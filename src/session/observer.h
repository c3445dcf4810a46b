/* The one table of callbacks through which a client's or a server's run is followed. */
#ifndef SESSION_OBSERVER_H
#define SESSION_OBSERVER_H

#include "config/point.h"

struct answers;
struct histogram;
struct point_result;
struct qp_figures;
struct result;
struct session;
struct summary;
struct test_sweep;
struct workers;

/* One end of a point whose QPs are connected. */
struct connected_info {
    const struct session *session;
    const struct point *point; /* as read back from the QP */
    const struct workers *workers;
};

struct progress {
    size_t done, runs; /* of all the tests; a run is one repeat of a point */
    int64_t left;      /* time, or UNSET */
};

/*
 * Any callback may be NULL. Each event goes to every observer of a chain, so none needs to forward one. The
 * calls come from several threads, but never overlap. A callback that returns false refuses, with the cause.
 */
struct observer {
    void *context;
    const struct observer *next;

    /* A server's handshake: once the client's test_args have come, and once the server has its port. */
    bool (*on_peer_args)(void *context, const char *test_args, struct error *error);
    bool (*on_session)(void *context, const struct session *session, struct error *error);

    /* A client's point, before it is agreed: the observer may complete it, now that the server is known. */
    bool (*on_plan)(void *context, const struct session *session, struct point *point, struct error *error);

    /* One run of a point. A server's interval holds only its own side. */
    void (*on_connected)(void *context, const struct connected_info *connected);
    void (*on_tick)(void *context, const struct session *session); /* a few times a second */
    void (*on_interval)(void *context, const struct session *session, const struct point_result *interval);
    void (*on_sample)(void *context, double ns); /* with --keep-samples, each in order */
    void (*on_qp)(void *context, const struct session *session, const struct point_result *point,
                  const struct qp_figures *qp); /* with --per-qp */
    void (*on_part)(void *context, const struct session *session, const struct point_result *point,
                    size_t index, const struct histogram *histogram); /* see session/parts.h */
    void (*on_point_served)(void *context, const struct session *session, const struct point_result *point);

    /* A client's sweep. Rows and summaries come for each rail, and then for any total. */
    void (*on_test_begin)(void *context, const struct test_sweep *test, size_t rails);
    void (*on_progress)(void *context, const struct progress *progress);
    void (*on_row)(void *context, const struct result *result);
    void (*on_summary)(void *context, const struct summary *summary); /* after a point's last repeat */
    void (*on_test_end)(void *context, const struct answers *answers);

    /* What the line of a failed point starts with, in place of the program's name. Only the first observer's.
     */
    const char *(*heading_of)(const struct error *failure);
};

/* The lock is recursive, so that a callback may raise another event. */
void observers_lock(void);
void observers_unlock(void);

#define NOTIFY(chain, event, ...)                                              \
    do {                                                                       \
        for (const struct observer *each = (chain); each; each = each->next) { \
            if (each->event) {                                                 \
                observers_lock();                                              \
                each->event(each->context, __VA_ARGS__);                       \
                observers_unlock();                                            \
            }                                                                  \
        }                                                                      \
    } while (0)

/* Each is false as soon as an observer refuses. The chain may be NULL. */
bool notify_peer_args(const struct observer *chain, const char *test_args, struct error *error);
bool notify_session(const struct observer *chain, const struct session *session, struct error *error);
bool notify_plan(const struct observer *chain, const struct session *session, struct point *point,
                 struct error *error);

#endif
