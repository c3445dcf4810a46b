#ifndef SWEEP_PATHS_H
#define SWEEP_PATHS_H

#include "sweep/rails.h"
#include "util/latch.h"

struct team;

/* One rail's part in a run. */
struct member {
    struct team *team;
    struct rail *rail;
    pthread_t thread;
    bool takes_part, has_thread, has_arrived;
    struct point_result measured;
    struct result result, interval;
};

/* The calls come from the rails' threads, one at a time. */
struct team_hooks {
    void *context;
    void (*tick)(void *context);
    int64_t interval;
    void (*on_interval)(void *context, const struct rail *rail, struct result *result);
    void (*on_sample)(void *context, double ns);
    bool accepts_read_back;
    bool (*adapt)(void *context, const struct session *session, struct point *point, struct error *error);
    void (*on_connected)(void *context, const struct connected_info *connected_info);
};

/* Runs one point on every rail that is not out, from a common start. */
struct team {
    struct member *members;
    size_t count;
    struct result total; /* if there are several rails */

    const struct point *point;
    const struct team_hooks *hooks;
    struct latch start;
    pthread_mutex_t lock;
};

struct team *team_open(const struct rails *rails, struct error *error);
void team_close(struct team *team);

/* Each member that takes part gets a result. */
void team_measure(struct team *team, const struct point *point, const struct team_hooks *hooks);
bool team_has_rails(const struct team *team);

#endif
