#ifndef CMD_MESH_TURN_H
#define CMD_MESH_TURN_H

#include "cmd/mesh/state.h"
#include "sweep/paths.h"

/* One rank's part in a turn: it calls its servers, and stays connected for the repeats. */
struct mesh_turn {
    struct mesh *mesh;
    const struct point *point;

    struct call *calls;
    uint32_t count;
    struct path **paths; /* those of the calls */
    int64_t due;         /* when the run should end */
};

/* Fill in the first two members. Close it even on failure. */
bool turn_open(struct mesh_turn *turn, const uint32_t *servers, uint32_t count, struct error *error);
void turn_close(struct mesh_turn *turn);

/* Runs one repeat from a start that all ranks share, and adds it to the parcel. Only the job can fail it. */
bool turn_run(struct mesh_turn *turn, int64_t repeat, struct buffer *parcel, struct error *error);

#endif
