#ifndef CMD_MESH_MEETING_H
#define CMD_MESH_MEETING_H

#include "cmd/mesh/state.h"

/*
 * Each rank hands rank 0 its parcel, which may be empty, and waits for all the others. Nobody is late before
 * the time that is due. Rank 0 saves what comes even if some of it does not, and names who is missing.
 */
bool mesh_meet(struct mesh *mesh, const struct buffer *parcel, int64_t due, struct error *error);

#endif
