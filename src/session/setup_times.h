/* What `connect` and `register` record: a histogram of the whole, one for each step, and the thread's CPU
 * time. */
#ifndef SESSION_SETUP_TIMES_H
#define SESSION_SETUP_TIMES_H

#include "session/parts.h"

struct setup_times {
    const struct point *point;
    struct side_result *own;
    struct histogram *steps; /* by enum setup_step */
    int64_t began, cpu_at_start, attempts;
};

/* Starts the window. The samples are nanoseconds. Call setup_times_close even after a failure. */
bool setup_times_open(struct setup_times *times, const struct point *point, struct side_result *own,
                      struct error *error);

/* Counts one more attempt, unless --iters or --duration has been reached. */
bool setup_times_may_attempt(struct setup_times *times);

/* Records the time since *since, and moves that to now. */
void setup_times_end_step(struct setup_times *times, enum setup_step step, int64_t *since);

/* Ends the window. own->part_histograms then points into the list. */
void setup_times_close(struct setup_times *times, struct buffer *list);

#endif
