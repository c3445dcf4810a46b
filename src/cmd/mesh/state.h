#ifndef CMD_MESH_STATE_H
#define CMD_MESH_STATE_H

#include "cmd/mesh/ledger.h"
#include "cmd/mesh/station.h"

struct mesh {
    const struct mesh_request *request;
    struct job_place job;
    struct station station;
    struct courier courier;
    uint64_t run; /* counts the repeats of every turn of every point */

    /* Rank 0's. */
    struct roster roster;
    struct ledger *ledger;
    double runs;
    int64_t began, told_at;
};

struct schedule mesh_schedule(const struct mesh *mesh, const struct point *point);

/* Runs every point. False if the job broke off. */
bool mesh_measure(struct mesh *mesh, struct error *error);

#endif
