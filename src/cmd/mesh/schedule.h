#ifndef CMD_MESH_SCHEDULE_H
#define CMD_MESH_SCHEDULE_H

#include "util/error.h"

enum mesh_pattern { MESH_PAIRS, MESH_RING, MESH_INCAST, MESH_ALL_TO_ALL };

/* In all-to-all, each rank has threads of its own for every other. */
enum { MAX_RANKS = 65535, MAX_ALL_TO_ALL = 256 };

extern const char *const mesh_pattern_names[];

/* Who calls whom, and when. The paths of one turn run together. Every rank works it out alone. */
struct schedule {
    enum mesh_pattern pattern;
    uint32_t ranks;
    uint32_t receiver; /* of an incast */
    bool two_way;      /* one path carries both directions, so a pair needs no second */
};

bool schedule_is_possible(const struct schedule *schedule, struct error *error);

/* A round of pairs has a turn for each direction. The other patterns have one round of one turn. */
uint32_t schedule_rounds(const struct schedule *schedule);
uint32_t schedule_turns(const struct schedule *schedule);
size_t schedule_paths(const struct schedule *schedule);

/* The most that one rank calls, or is called by, in a turn. */
uint32_t schedule_most_servers(const struct schedule *schedule);
uint32_t schedule_most_clients(const struct schedule *schedule);

/* Lists the ranks that this one calls in a turn, and returns how many. */
uint32_t schedule_servers(const struct schedule *schedule, uint32_t turn, uint32_t rank, uint32_t *servers);

#endif
