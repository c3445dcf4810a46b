/* Adds what a mesh has found to the findings of its hosts, so that one list names all that needs repair. */
#ifndef CMD_ACCEPT_SUSPECTS_H
#define CMD_ACCEPT_SUSPECTS_H

#include "cmd/accept/links.h"

/*
 * A rail, a group's uplinks or a single path belongs to the host with an empty name. A part is not named
 * again for what an earlier failure of its own, or a bad link, explains.
 */
void suspects_add(struct fleet *fleet, const struct rank_table *ranks, const struct mesh_map *map,
                  const struct mesh_finding *finding, const struct link_search *links);

#endif
