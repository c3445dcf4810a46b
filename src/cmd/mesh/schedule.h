/* Which rank connects to which, and when. */
#ifndef CMD_MESH_SCHEDULE_H
#define CMD_MESH_SCHEDULE_H

#include "cmd/mesh/ranks.h"

/* In all-to-all, each rank has threads of its own for every other. */
enum { MAX_ALL_TO_ALL = 256 };

/* The client sends, unless the point is --reverse. */
struct rank_pair {
    uint32_t client, server;
};

struct rail_member {
    uint32_t rail, rank;
};

/* A schedule is a series of steps, whose paths run at the same time. */
struct mesh_schedule {
    enum mesh_pattern pattern;
    uint32_t receiver;              /* of an incast */
    int64_t rounds;                 /* of a sample, or UNSET */
    const struct rank_pair *listed; /* of a retest, with none twice */
    size_t listed_count;
    bool is_collective; /* each rail runs the pattern by itself, among its ranks that have no fault */
    bool two_way;       /* one path carries both directions, so a pair needs no second */

    /* Set by schedule_open. The members are in the order of their rails, if the pattern keeps to rails. */
    struct rail_member *members;
    uint32_t ranks;
    uint32_t *listed_steps; /* for each listed pair */
    uint32_t listed_step_count;

    /*
     * Where a rank has only one or two peers, one with a fault would leave them unmeasured. So it is no
     * member, and gets these paths, which fail at once, to show it in the rows.
     */
    struct rank_pair *lost;
    size_t lost_count;
};

/* Fill in the members up to two_way. Close it even on failure, which is wrong usage. */
bool schedule_open(struct mesh_schedule *schedule, const struct rank_table *ranks, struct error *error);
void schedule_close(struct mesh_schedule *schedule);

/* Whether all paths run in one step. In the other patterns, a round has a step for each direction. */
bool schedule_is_one_step(const struct mesh_schedule *schedule);
uint32_t schedule_rounds(const struct mesh_schedule *schedule);
uint32_t schedule_steps(const struct mesh_schedule *schedule);
size_t schedule_paths(const struct mesh_schedule *schedule); /* with the lost ones */

/* The ranks that get no path, because no other host has their rail. */
uint32_t schedule_idle_ranks(const struct mesh_schedule *schedule);

/* For each rank that is a member: how many are paired among themselves with it. */
void schedule_count_peers(const struct mesh_schedule *schedule, uint32_t *counts);

/* Lists the paths of a step, and returns their number. There must be room for the largest step. */
size_t schedule_largest_step(const struct mesh_schedule *schedule);
size_t schedule_step(const struct mesh_schedule *schedule, uint32_t step, struct rank_pair *pairs);

#endif
