/* The coordinator's collector: writes the rows of all ranks to the files, and sums up each point. */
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

/* Of one rank in a collective, over the repeats. */
struct rank_waiting {
    double sum; /* of the shares of the time */
    uint32_t count;
    bool is_awaited; /* by the others on its rail */
    double others;   /* their median share, if so */
};

/* Of the row with the least bus bandwidth, which is NAN if there is none. */
struct collective_figures {
    double time, bus_gbit_per_s;
    int64_t transfer;
};

/* Rows go straight to the files. Only one figure of each path is kept, and only until its point ends. */
struct collector {
    const struct mesh_request *request;
    struct rank_table *ranks;
    struct recorder recorder; /* set its `planned` to the paths of all points before the first row */
    const struct mesh_plan *plan;
    struct test_sweep test; /* the plan's, with its tolerance among the thresholds */
    struct message_counts notes;
    FILE *out;

    /* Of the current point. */
    struct mesh_schedule schedule;
    struct point point;
    int64_t point_number;
    LIST(struct mesh_path) paths;    /* a retest lists a path again */
    LIST(struct mesh_path) distinct; /* each path once, by the median of its figures; only after a retest */
    struct mesh_map map;
    size_t statuses[STATUS_FAILED + 1];
    bool has_figures; /* from then on, map.point has the settings that were in force */
    double total_msg_per_s, total_gbit_per_s, shortest, longest;
    struct incast_share *shares;
    size_t share_count;
    struct counters receiver_counters;
    LIST(struct counters) incast_counters;            /* for each rank, by side, over all repeats */
    struct histogram merged[1 + MAX_PARTS], received; /* of all paths: for the point, and for each class */
    struct rank_waiting *waiting;                     /* by rank, or NULL without a collective */
    struct collective_figures slowest;
    bool lacks_memory;
};

/* NULL on failure, which is wrong usage. */
struct collector *collector_open(const struct mesh_request *request, struct rank_table *ranks,
                                 struct error *error);

/* Prints the failures and, unless it is quiet, the notes and the verdict. Returns the job's exit status. */
enum exit_code collector_close(struct collector *collector, bool is_quiet);

void collector_begin_plan(struct collector *collector, const struct mesh_plan *plan);
bool collector_begin_point(struct collector *collector, const struct mesh_schedule *schedule,
                           const struct point *point, struct error *error);

/* The rows of one run on one path, in their wire form. */
bool collector_add_rows(struct collector *collector, struct rank_pair pair, int64_t repeat, struct bytes rows,
                        struct error *error);

/* The row of a run that could not take place, for a cause that was printed when its rank was left out. */
void collector_add_failure(struct collector *collector, struct rank_pair pair, int64_t repeat,
                           const struct error *cause);

void collector_add_waiting(struct collector *collector, uint32_t rank, double share);

/* The name of the pattern or the collective. */
const char *collector_traffic_name(const struct collector *collector);

/* Once the paths that have given rows so far have had all their repeats. */
void collector_end_paths(struct collector *collector);

/* The finding so far, which also sets the map. */
bool collector_find(struct collector *collector, struct mesh_finding *finding, struct error *error);

/* Also for a point that was cut short. */
bool collector_end_point(struct collector *collector, struct error *error);

#endif
