/* The finding of a mesh: the smallest set of causes that explains its slow and failed paths. */
/*
 * It needs only what the rows of one point hold, so `mesh` and `report` come to the same finding:
 *
 *     mesh_end.host, .rank      sender and sender_rank, or receiver and receiver_rank
 *     mesh_end.rail, .group     sender_rail and sender_group, or receiver_rail and receiver_group
 *     mesh_end.device           device if the end is the client, or server_device
 *     mesh_map.pattern          word_index(mesh_pattern_names, sweep)
 *     mesh_path.figure          the median of mesh_figure() over the repeats
 */
#ifndef RESULTS_CONCLUDE_MESH_H
#define RESULTS_CONCLUDE_MESH_H

#include "results/figures.h"
#include "util/error.h"

#include <stdio.h>

enum { MAX_RANKS = 65535, MAX_MESH_CAUSES = 32, MAX_MESH_PAIRS = 5 };

enum mesh_pattern {
    MESH_PAIRS,
    MESH_RING,
    MESH_INCAST,
    MESH_ALL_TO_ALL,
    MESH_RAIL,
    MESH_BISECTION,
    MESH_RAIL_RING,
    MESH_SAMPLE,
    MESH_RETEST /* pairs that the coordinator lists; no value of --pattern */
};

extern const char *const mesh_pattern_names[];

/* One rank and its port. Text is never NULL, and is empty if it is not known. */
struct mesh_end {
    const char *host, *group, *device;
    int64_t rank;
    int64_t rail;           /* UNSET: its place among the ranks of its host */
    double line_gbit_per_s; /* the highest of its rows; NAN if there is none, or for a software device */
};

/* It is small, since there may be many millions. */
struct mesh_path {
    uint16_t from, to;   /* indexes of ends */
    float figure;        /* NAN if the path failed */
    bool is_lossy;       /* see row_has_faults() */
    uint8_t off_cpu_pct; /* of the time, for which a thread of either end was descheduled or throttled */
    bool has_retransmits, has_slow_qp; /* signs of one bad link among several, which alone condemn nothing */
};

/* One point of a mesh. There are 1 to MAX_RANKS ends, in any order, and no path is listed twice. */
struct mesh_map {
    const struct mesh_end *ends;
    uint32_t end_count;
    const struct mesh_path *paths; /* those that were measured or that failed */
    size_t path_count;
    struct point point; /* as it was in force, with its --iters */
    int64_t pattern;    /* enum mesh_pattern, or UNSET */
    double tolerance;   /* percent; NAN for the default */
    float *bounds;      /* NULL, or room for each path: mesh_find sets the figure beyond which it is slow */
};

/* From the narrowest to the widest. */
enum mesh_scope {
    SCOPE_PORT,
    SCOPE_HOST,
    SCOPE_RAIL,
    SCOPE_UPLINKS, /* the paths that leave or enter one group */
    SCOPE_SPINE,   /* the paths between any two groups */
    SCOPE_COUNT,
};

enum mesh_side { MESH_BOTH_SIDES, MESH_SENDING, MESH_RECEIVING, MESH_SIDE_COUNT };

/* A part of the cluster: the port, host, rail or group of one end. */
struct mesh_part {
    enum mesh_scope scope;
    enum mesh_side side;
    uint32_t end, rail; /* the rail is that of the end */
};

/* The counts leave out the paths of earlier causes. */
struct mesh_cause {
    struct mesh_part part;
    bool has_rival; /* the rival explains the same paths, so the rows cannot tell which is at fault */
    struct mesh_part rival;
    bool overlaps_earlier;
    size_t paths, slow, lossy, failed;
    double slow_mean, usual;
};

/* Two ends whose path is slow or failed, and that no cause explains. */
struct mesh_pair {
    struct mesh_path path; /* the worse direction */
    bool both_ways;
    double usual;
};

struct mesh_finding {
    size_t measured, slow, failed; /* a lossy path counts as slow */
    bool weighs_loss;           /* each port had one path at a time, so its retransmissions are that path's */
    double worst, median, best; /* NAN if nothing was measured */
    double usual;               /* of a healthy path between hosts, or within the only host */
    double line_gbit_per_s;     /* of the median port; NAN if it is not known */
    double path_limit;          /* what that rate allows one path; NAN if the point could not reach it */
    bool is_below_line_rate;    /* even the usual path is, and so counts as slow */

    struct mesh_cause causes[MAX_MESH_CAUSES];
    size_t cause_count;
    struct mesh_pair pairs[MAX_MESH_PAIRS]; /* the worst first */
    size_t pair_count;
    size_t unlisted; /* slow or failed paths that belong to none of these */
};

/* The figure by which the paths of a point are judged. */
enum figure mesh_figure(const struct point *point);

/* Fails only for lack of memory. */
bool mesh_find(const struct mesh_map *map, struct mesh_finding *finding, struct error *error);

/* Whether an end lies in that part. */
bool mesh_part_holds(const struct mesh_map *map, const struct mesh_part *part, uint32_t end);

/* Whether one of the map's paths is bad, and belongs to none of the causes. The map must have its bounds. */
bool mesh_path_is_unexplained(const struct mesh_map *map, const struct mesh_finding *finding,
                              const struct mesh_path *path);

/* The pieces of the lines that mesh_finding_print makes. */
struct mesh_words {
    char text[ERROR_SIZE];
};

struct mesh_words mesh_part_name(const struct mesh_map *map, const struct mesh_part *part);
struct mesh_words mesh_cause_evidence(const struct mesh_map *map, const struct mesh_finding *finding,
                                      const struct mesh_cause *cause);
struct mesh_words mesh_pair_evidence(const struct mesh_map *map, const struct mesh_pair *pair);
struct mesh_words mesh_line_rate_evidence(const struct mesh_map *map, const struct mesh_finding *finding);

/* A line for each part of the finding, each after the prefix. Nothing for a healthy cluster. */
void mesh_finding_print(const struct mesh_map *map, const struct mesh_finding *finding, const char *prefix,
                        FILE *out);

/* A value of mesh_figure() with its unit. */
struct phrase mesh_figure_show(const struct point *point, double figure);

/* Orders ends by group, host, rail and rank, with node9 before node10. Negative if a comes first. */
int mesh_end_order(const struct mesh_end *a, const struct mesh_end *b);

/* HOST/DEVICE, or with its rank where the device is unknown or shared. */
struct phrase mesh_end_name(const struct mesh_map *map, uint32_t index);

#endif
