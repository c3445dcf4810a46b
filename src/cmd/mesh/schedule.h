/* Which rank connects to which, and when. */
#ifndef CMD_MESH_SCHEDULE_H
#define CMD_MESH_SCHEDULE_H

#include "results/conclude/mesh.h"

/* In all-to-all, each rank has threads of its own for every other. */
enum { MAX_ALL_TO_ALL = 256 };

struct rail_member {
    uint16_t rail, rank;
};

/* The paths of one step run at the same time. Every rank computes the same schedule by itself. */
struct mesh_schedule {
    enum mesh_pattern pattern;
    uint32_t ranks;
    uint32_t receiver; /* of an incast */
    bool two_way;      /* one path carries both directions, so a pair needs no second */

    /* For rail and bisection: every rank, ordered by rail, and then by group and host. */
    const struct rail_member *members;
};

bool schedule_is_possible(const struct mesh_schedule *schedule, struct error *error);

/* Whether all paths run in one step. In the other patterns, a round has a step for each direction. */
bool schedule_is_one_step(const struct mesh_schedule *schedule);
uint32_t schedule_rounds(const struct mesh_schedule *schedule);
uint32_t schedule_steps(const struct mesh_schedule *schedule);
size_t schedule_paths(const struct mesh_schedule *schedule);

/* The ranks that get no path, because no other host has their rail. */
uint32_t schedule_idle_ranks(const struct mesh_schedule *schedule);

/* The most servers and clients that one rank has in a step. */
uint32_t schedule_max_servers(const struct mesh_schedule *schedule);
uint32_t schedule_max_clients(const struct mesh_schedule *schedule);

/* Lists the servers of one rank in a step, and returns their number. */
uint32_t schedule_servers(const struct mesh_schedule *schedule, uint32_t step, uint32_t rank,
                          uint32_t *servers);

#endif
