/* The barrier before and after each run, at which rank 0 also collects the rows. */
#ifndef CMD_MESH_BARRIER_H
#define CMD_MESH_BARRIER_H

#include "cmd/mesh/state.h"

/*
 * Each rank sends its batch, which may be empty, to rank 0 and waits for all other ranks. The timeout starts
 * at the time `due`. Rank 0 saves every batch that arrives, and names a rank whose batch does not.
 */
bool mesh_barrier(struct mesh *mesh, const struct buffer *batch, int64_t due, struct error *error);

#endif
