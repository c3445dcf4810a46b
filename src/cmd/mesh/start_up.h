/* The start of a mesh, on its coordinator: from the members of a job to ranks that each have a server. */
#ifndef CMD_MESH_START_UP_H
#define CMD_MESH_START_UP_H

#include "cmd/mesh/mesh.h"
#include "cmd/mesh/ranks.h"

/* Fills the table, with the groups. Close it even on failure, which is wrong usage or an interruption. */
bool mesh_find_ranks(struct job *job, const struct mesh_request *request, struct rank_table *ranks,
                     struct error *error);

/* A rank whose server cannot start is left out. False only if the job is interrupted. */
bool mesh_start_servers(struct job *job, struct rank_table *ranks, struct error *error);

#endif
