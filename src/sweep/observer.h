#ifndef SWEEP_OBSERVER_H
#define SWEEP_OBSERVER_H

#include "session/result.h"
#include "sweep/repeats.h"
#include "sweep/test_sweep.h"

struct progress {
    size_t done, runs; /* of all the studies; a run is one repeat of a point */
    int64_t left;      /* time, or UNSET */
};

/* What the user is shown of a run. Any member may be NULL. Calls never overlap. */
struct observer {
    void *context;
    void (*begin)(void *context, const struct test_sweep *test, size_t rails);
    void (*progress)(void *context, const struct progress *progress);
    /* Before any row or message, and at the end. */
    void (*clear_progress)(void *context);
    /* Each sample in nanoseconds, before its row, for a point that keeps them. */
    void (*sample)(void *context, double ns);
    /* Every row: for each repeat its intervals, then each rail, then any total. */
    void (*result)(void *context, const struct result *result);
    /* After a point's last repeat: each rail, then any total. */
    void (*summary)(void *context, const struct summary *summary);
    void (*end)(void *context, const char *conclusions);
    /* For each rail of each run, before its warm-up. */
    void (*connected)(void *context, const struct connected_info *connected_info);
};

#endif
