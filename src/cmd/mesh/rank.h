/* A member's part in a mesh: it serves on its ports, and measures the paths that the coordinator names. */
#ifndef CMD_MESH_RANK_H
#define CMD_MESH_RANK_H

#include "launch/job.h"
#include "run/rails.h"

/* Fill in the first two, and leave the others zero. */
struct mesh_member {
    const struct net_options *net; /* its lists have an item for each port of this host */
    int64_t fingerprint;           /* of the options that all members must share */

    struct own_port *ports;
    size_t port_count;
    struct own_step *step; /* from the first ORDER_PREPARE of a step to its last ORDER_RUN */
};

/* For struct job_request. The context is a struct mesh_member. */
bool mesh_member_obey(void *context, struct job_task *task, struct error *error);
void mesh_member_leave(void *context);

/* Two builds can share a job only if this is equal, since rows are sent without the names of their cells. */
int64_t mesh_build_hash(void);

#endif
