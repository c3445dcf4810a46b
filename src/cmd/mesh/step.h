/* One rank's part in a step of the schedule: it connects to its servers, and stays connected for the repeats.
 */
#ifndef CMD_MESH_STEP_H
#define CMD_MESH_STEP_H

#include "cmd/mesh/state.h"
#include "run/path_group.h"

struct mesh_step {
    struct mesh *mesh;
    const struct point *point;

    struct peer_path *peers;
    uint32_t count;
    struct path **paths; /* paths[i] is that of peers[i] */
    int64_t repeat;
    struct buffer *batch;
    int64_t due; /* when the latest run should end */
};

/* Fill in the first two members. Close it even on failure. */
bool step_open(struct mesh_step *step, const uint32_t *servers, uint32_t count, struct error *error);
void step_close(struct mesh_step *step);

/*
 * Runs one repeat, which all ranks start together, and adds its rows to the batch. A path that fails gives a
 * failed row. False only if the job is broken.
 */
bool step_run(struct mesh_step *step, int64_t repeat, struct buffer *batch, struct error *error);

#endif
