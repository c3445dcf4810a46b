/* Runs a point on several paths at once, from a common start. A rail, a mesh peer and the background stream
 * are each a path. */
#ifndef RUN_PATH_GROUP_H
#define RUN_PATH_GROUP_H

#include "session/client.h"
#include "session/result.h"

/* A client, and the result of its latest run. Once the fault is set, every later run gives a failed row. */
struct path {
    struct client client;
    struct error fault;
    struct point_result measured;
    struct result result;

    /* The runner's own. */
    struct path_group *group;
    struct stream_member member;
    pthread_t thread;
    bool has_thread;
};

/*
 * One run of one point. The caller fills in the first eight members and leaves the others zero, and then
 * calls paths_prepare, paths_start and paths_finish, each once. Until the last returns, the paths are their
 * threads'.
 */
struct path_group {
    struct path *const *paths;
    size_t count;
    const struct point *point;
    struct run_options options; /* without .sync, which is the group's */
    bool shares_transfers;      /* each --transfer is spread over all the paths, as over rails */
    bool shares_stream; /* the first path without a fault sends one multicast stream to all the servers */

    /* Gets the rows that come before a path's result: intervals, QPs, classes and steps. It may be NULL. */
    void (*on_row)(void *context, struct path *path, struct result *result);
    void *context;

    struct run_sync sync;
    struct transfer_sync transfers;
    struct shared_stream stream;
    struct observer observer; /* makes those rows, one at a time */
    struct result early;
};

/* Returns when every path has connected its QPs and warmed up, or has failed. */
void paths_prepare(struct path_group *group);

/* Starts the measurement. A path that is still running at stop_at, which may be NEVER, ends there with what
 * it has. */
void paths_start(struct path_group *group, int64_t stop_at);

/* Makes every path end now, with what it has. */
void paths_stop(struct path_group *group);

/* Waits until each path has its result. */
void paths_finish(struct path_group *group);

#endif
