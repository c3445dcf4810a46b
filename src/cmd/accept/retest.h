/* Chooses the paths that settle the doubts which a sample of a mesh has left. */
#ifndef CMD_ACCEPT_RETEST_H
#define CMD_ACCEPT_RETEST_H

#include "results/conclude/mesh.h"
#include "util/buffer.h"

/* No port is in more pairs than this at once, so a retest takes twice as many steps however large the mesh.
 */
enum { RETEST_PASSES = 3 };

/* A `choose_retests` for struct mesh_plan, without a context. The map must have its bounds. */
void choose_retests(void *unused, const struct mesh_map *map, const struct mesh_finding *finding,
                    struct buffer *pairs);

#endif
