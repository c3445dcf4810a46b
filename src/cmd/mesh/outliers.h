#ifndef CMD_MESH_OUTLIERS_H
#define CMD_MESH_OUTLIERS_H

#include "util/error.h"

enum { MAX_SUSPECTS = 32, MAX_STRAYS = 5 };

/* Eight bytes, since there may be many millions. */
struct path_result {
    uint16_t from, to;
    float figure; /* NAN if it failed */
};

/* One point's paths. */
struct path_map {
    struct path_result *paths;
    size_t count;
    const uint32_t *hosts; /* for each rank, the first rank on its host */
    uint32_t ranks;
    bool lower_is_better;
    double tolerance; /* how much worse than the usual a path may be, as a share of it */
};

/* A rank, or every rank of a host, with trouble on most of its paths in at least one direction. */
struct suspect {
    uint32_t rank;
    bool whole_host;
    size_t paths;                        /* that it has */
    size_t slow, failed, sent, received; /* of those that no earlier suspect explains */
    double slow_mean;
};

struct outliers {
    size_t measured, slow, failed;
    double worst, median, best;
    /* What the best quarter reach: [0] between hosts, [1] within one. Unlike the median, it is still a
     * healthy figure when one rank of four is slow. */
    double usual[2];

    struct suspect suspects[MAX_SUSPECTS];
    size_t suspect_count;
    size_t unexplained;
    struct path_result strays[MAX_STRAYS]; /* the worst of those */
    size_t stray_count;
};

/* It overwrites the paths. */
bool outliers_find(const struct path_map *map, struct outliers *found, struct error *error);

#endif
