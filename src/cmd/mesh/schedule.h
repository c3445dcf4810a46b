/* Which rank connects to which, and when. */
#ifndef CMD_MESH_SCHEDULE_H
#define CMD_MESH_SCHEDULE_H

#include "util/error.h"

enum mesh_pattern { MESH_PAIRS, MESH_RING, MESH_INCAST, MESH_ALL_TO_ALL };

/* In all-to-all, each rank has threads of its own for every other. */
enum { MAX_RANKS = 65535, MAX_ALL_TO_ALL = 256 };

extern const char *const mesh_pattern_names[];

/* The paths of one step run at the same time. Every rank computes the same schedule by itself. */
struct mesh_schedule {
    enum mesh_pattern pattern;
    uint32_t ranks;
    uint32_t receiver; /* of an incast */
    bool two_way;      /* one path carries both directions, so a pair needs no second */
};

bool schedule_is_possible(const struct mesh_schedule *schedule, struct error *error);

/* A round of pairs has a step for each direction. The other patterns have one round of one step. */
uint32_t schedule_rounds(const struct mesh_schedule *schedule);
uint32_t schedule_steps(const struct mesh_schedule *schedule);
size_t schedule_paths(const struct mesh_schedule *schedule);

/* The most servers and clients that one rank has in a step. */
uint32_t schedule_max_servers(const struct mesh_schedule *schedule);
uint32_t schedule_max_clients(const struct mesh_schedule *schedule);

/* Lists the servers of one rank in a step, and returns their number. */
uint32_t schedule_servers(const struct mesh_schedule *schedule, uint32_t step, uint32_t rank,
                          uint32_t *servers);

#endif
