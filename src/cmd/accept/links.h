/* Runs `paths` between ports whose traffic may cross one bad link among several, which names that link. */
#ifndef CMD_ACCEPT_LINKS_H
#define CMD_ACCEPT_LINKS_H

#include "cmd/check/fleet.h"
#include "cmd/mesh/ranks.h"

enum { MAX_LINK_SEARCHES = 4 };

/* Fill in the first two members, and leave the others zero. */
struct link_search {
    struct job *job;
    const struct rank_table *ranks;

    struct searched_path {
        uint32_t from, to;
        bool has_bad_link;
    } searched[MAX_LINK_SEARCHES];
    size_t count;
};

/* The path to search next, or NULL. The map must have its bounds. */
const struct mesh_path *link_search_next(const struct link_search *search, const struct mesh_map *map,
                                         const struct mesh_finding *finding);

/* The coordinator's part, between two points of a mesh. Each bad link becomes a finding of the fleet. */
void link_search_run(struct link_search *search, const struct mesh_map *map,
                     const struct mesh_finding *finding, struct fleet *fleet);

/* Whether a bad link was found between the two ports. */
bool has_bad_link_between(const struct link_search *search, uint32_t a, uint32_t b);

/* Whether a bad link was found from or to that port's group. Without groups, all ports are of one. */
bool is_behind_bad_link(const struct link_search *search, const struct mesh_map *map, uint32_t end);

/* A member's answer to ORDER_SEARCH_LINKS. */
bool link_search_answer(struct job_task *task, const struct net_options *net, struct error *error);

#endif
