/* The state of one rank, and the two stages that it goes through: set-up and measurement. */
#ifndef CMD_MESH_STATE_H
#define CMD_MESH_STATE_H

#include "cmd/mesh/collector.h"
#include "cmd/mesh/rank_port.h"

struct mesh {
    const struct mesh_request *request; /* NULL if this rank's command line is wrong */
    struct job job;
    struct rank_port port;
    struct gather gather;
    struct rail_member *members; /* see struct mesh_schedule */
    uint64_t runs_started;       /* a run is one repeat of one step of one point */

    /* Rank 0 only. It has a collector from the moment that it accepts the job. */
    struct rank_table ranks;
    struct collector *collector;
    double total_runs;
    int64_t start_time, last_progress_time;
};

struct mesh_schedule schedule_for_point(const struct mesh *mesh, const struct point *point);

/*
 * Joins the job, connects to rank 0 and starts this rank's server. `usage` is NULL, or what is wrong with
 * this rank's command line. If rank 0 refuses the job, it prints why, and every rank gets true with
 * *accepted false. False means that the job is broken.
 */
bool mesh_set_up(struct mesh *mesh, const struct error *usage, bool *accepted, struct error *error);

/* Runs every point. False if the job is broken. */
bool mesh_measure(struct mesh *mesh, struct error *error);

#endif
