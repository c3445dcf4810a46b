/* The first stage of a mesh's finding: which ends belong together, and what a healthy path reaches. */
#ifndef RESULTS_CONCLUDE_MESH_SURVEY_H
#define RESULTS_CONCLUDE_MESH_SURVEY_H

#include "results/conclude/mesh.h"

#include <math.h>

/* Paths of each distance have their own usual figure. Only latency depends on the group. */
enum path_distance { ACROSS_FABRIC, WITHIN_GROUP, WITHIN_HOST, DISTANCE_COUNT };

/* In each scope, ends that belong together have the same number. */
struct end_place {
    uint32_t in[SCOPE_COUNT];
};

struct mesh_survey {
    const struct mesh_map *map;
    struct end_place *places;          /* by end; the caller frees it, even on failure */
    uint32_t part_counts[SCOPE_COUNT]; /* above every number in that scope */
    bool is_latency;
    double tolerance;             /* as a share of the usual figure */
    double usual[DISTANCE_COUNT]; /* NAN without a measured path */
    double line_floor;            /* a path below it is far from the line rate; NAN if that does not apply */
};

/* Also fills in the finding, up to is_below_line_rate, but for the count of slow paths. */
bool mesh_survey(const struct mesh_map *map, struct mesh_survey *survey, struct mesh_finding *finding,
                 struct error *error);

static inline enum path_distance path_distance(const struct mesh_survey *survey, const struct mesh_path *path)
{
    const uint32_t *from = survey->places[path->from].in, *to = survey->places[path->to].in;

    if (from[SCOPE_HOST] == to[SCOPE_HOST])
        return WITHIN_HOST;
    if (survey->is_latency && from[SCOPE_UPLINKS] == to[SCOPE_UPLINKS])
        return WITHIN_GROUP;
    return ACROSS_FABRIC;
}

/* How much worse than usual a path is, as a share of the usual figure. A failure is the worst of all. */
static inline double path_shortfall(const struct mesh_survey *survey, const struct mesh_path *path)
{
    if (isnan(path->figure))
        return INFINITY;

    const double ratio = path->figure / survey->usual[path_distance(survey, path)];
    return survey->is_latency ? ratio - 1 : 1 - ratio;
}

#endif
