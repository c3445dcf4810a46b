/* Rank 0's collector: writes the rows of all ranks to the files, and sums up each point. */
#ifndef CMD_MESH_COLLECTOR_H
#define CMD_MESH_COLLECTOR_H

#include "cmd/mesh/mesh.h"

#include "cmd/mesh/ranks.h"
#include "cmd/mesh/schedule.h"
#include "results/io/row_wire.h"
#include "results/recorder.h"
#include "session/parts.h"

/* One sender of an incast. */
struct incast_share {
    uint32_t rank;
    double msg_per_s, gbit_per_s, p99;
    struct counters counters;
};

/* Rows go straight to the files. Only one figure of each path is kept, and only until its point ends. */
struct collector {
    const struct mesh_request *request;
    struct rank_table *ranks;
    struct recorder recorder; /* set its `planned` to the paths of all points before the first row */
    struct test_sweep test;   /* the request's, with --tolerance among its thresholds */
    struct message_counts notes;
    FILE *out;

    /* Of the current point. */
    struct mesh_schedule schedule;
    struct point point;
    int64_t point_number;
    LIST(struct mesh_path) paths;
    struct mesh_map map; /* of those paths */
    size_t statuses[STATUS_FAILED + 1];
    bool has_figures; /* from then on, map.point has the settings that were in force */
    double total_msg_per_s, total_gbit_per_s, shortest, longest;
    struct incast_share *shares;
    size_t share_count;
    struct counters receiver_counters;
    LIST(struct counters) incast_counters;            /* for each rank, by side, over all repeats */
    struct histogram merged[1 + MAX_PARTS], received; /* of all paths: for the point, and for each class */
    bool lacks_memory;
};

/* NULL on failure, which is wrong usage. */
struct collector *collector_open(const struct mesh_request *request, struct rank_table *ranks,
                                 struct error *error);

/* Prints the notes and failures, and returns the job's exit status. */
enum exit_code collector_close(struct collector *collector);

bool collector_begin_point(struct collector *collector, const struct mesh_schedule *schedule,
                           const struct point *point, struct error *error);

/* A row that the rank, as a client, has measured, or that says why it could not. It needs its repeat. */
bool collector_add_row(struct collector *collector, uint32_t rank, struct path_row *entry,
                       struct error *error);

/* The same for rows in their wire form. */
bool collector_add_batch(struct collector *collector, uint32_t rank, struct bytes entries,
                         struct error *error);

/* Once the paths that have given rows so far have had all their repeats. */
void collector_end_paths(struct collector *collector);

/* Also for a point that was cut short. */
bool collector_end_point(struct collector *collector, struct error *error);

#endif
