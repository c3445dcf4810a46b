/* Interval rows. The client ends each interval, and asks the server for its part. */
#ifndef SESSION_INTERVAL_H
#define SESSION_INTERVAL_H

#include "session/point_run.h"

struct point_run;

/* At most one interval is being collected, and at most one request to the server is unanswered. */
struct intervals {
    struct point_result *result;
    bool collecting;   /* the workers have been asked to end an interval */
    bool awaits_peer;  /* the server has not answered the last request */
    bool peer_is_late; /* that interval was shown without the answer */
    int64_t next;      /* when the client ends the next one, or NEVER */
    int64_t last_by;   /* no interval ends after this, except the one that ends the run */
};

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
