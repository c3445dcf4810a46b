/* Rank 0's table of all ranks. */
#ifndef CMD_MESH_RANKS_H
#define CMD_MESH_RANKS_H

#include "cmd/mesh/exchange.h"

/* The arrays are indexed by rank. The texts of the ends point into `info`. */
struct rank_table {
    struct rank_info *info;
    struct mesh_end *ends;
    uint32_t *hosts; /* for each rank, the first rank on its host */
    uint32_t count, host_count;
};

/* Close it even on failure. Fill in `info`, and then call ranks_check(). */
bool ranks_open(struct rank_table *ranks, uint32_t count, struct error *error);
void ranks_close(struct rank_table *ranks);

/* Finds the hosts and rails. False if a rank's command line is wrong, or its build or options differ from
 * rank 0's. */
bool ranks_check(struct rank_table *ranks, struct error *error);

/* Fills in mesh_schedule.members. A bisection of a single host takes all its ranks as one rail. */
void ranks_list_members(const struct rank_table *ranks, enum mesh_pattern pattern,
                        struct rail_member *members);

/* The ranks' addresses or, if a server's allow list cannot hold so many, the smallest subnets around them. */
void ranks_subnets(const struct rank_table *ranks, char *text, size_t size);

/* HOST/RANK */
struct phrase rank_name(const struct rank_table *ranks, uint32_t rank);

#endif
