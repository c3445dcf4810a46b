#ifndef WORKER_WORKERS_H
#define WORKER_WORKERS_H

#include "stats/side_stats.h"
#include "util/buffer.h"
#include "worker/thread.h"

/* One end's measuring threads for one point, as the session sees them. */
struct crew {
    struct orders orders;
    const struct job *job;
    struct worker *workers;
    size_t count, running;
    struct snapshot *previous_cuts;
    struct histogram *taken; /* samples that intervals have already shown */
};

/* Gives ORDER_BUILD. Free the crew even on failure. */
bool crew_start(struct crew *crew, const struct job *job, const struct seat *seats, struct error *error);
void crew_order(struct crew *crew, enum order order);
bool crew_has_done(const struct crew *crew, enum order order);
bool crew_is_sound(const struct crew *crew, struct error *error);

/* Waits for the threads to end. Their QPs stay until the crew is freed. */
void crew_stop(struct crew *crew);
void crew_free(struct crew *crew);

struct lane *crew_lane(const struct crew *crew, size_t index);
size_t crew_lane_count(const struct crew *crew);

/* Lists for the peer, and the peer's for us. */
void crew_list_endpoints(const struct crew *crew, struct buffer *list);
bool crew_take_endpoints(struct crew *crew, struct bytes list);
void crew_list_sent(const struct crew *crew, struct buffer *list);
bool crew_take_sent(struct crew *crew, struct bytes list);

/* Intervals: ask, and take it once the threads have answered. */
void crew_ask_cut(struct crew *crew);
bool crew_take_cut(struct crew *crew, struct tally *tally);

/* After crew_stop. */
void crew_total(const struct crew *crew, struct tally *tally);

#endif
