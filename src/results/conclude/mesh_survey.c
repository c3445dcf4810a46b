/* Groups the ends of a mesh, and finds the figure of its usual path. */
#include "results/conclude/mesh_survey.h"

#include "stats/histogram.h"

#include <stdlib.h>
#include <string.h>

/* Percent. Hop counts alone make round trips differ by more than healthy bandwidths do. */
enum { RATE_TOLERANCE = 20, LATENCY_TOLERANCE = 100 };

/* Less than this may leave a healthy 400 Gbit/s port far below its line rate. */
enum { FILLING_SIZE = 32 * KIB, FILLING_WINDOW = 1024 * KIB, FILLING_ITERS = 1000 };

/* Quantiles come from histograms, which need neither a copy of the figures nor a sort. */
#define STEPS_PER_UNIT 1e6

/* Figures within this share of each other are one level, apart from noise. */
#define LEVEL_WIDTH 0.1

/* So many of the paths, if they are much faster than the rest, show what all could reach. */
#define FAST_SHARE 0.05

const char *const mesh_pattern_names[] = {"pairs",     "ring",      "incast", "all-to-all", "rail",
                                          "bisection", "rail-ring", "sample", "retest",     NULL};

enum figure mesh_figure(const struct point *point)
{
    if (point->test == TEST_LAT)
        return FIGURE_P50;
    return point->size >= KIB ? FIGURE_GBIT : FIGURE_RATE;
}

int mesh_end_order(const struct mesh_end *a, const struct mesh_end *b)
{
    int order = strverscmp(a->group, b->group);

    if (!order)
        order = strverscmp(a->host, b->host);
    if (!order)
        order = (a->rail > b->rail) - (a->rail < b->rail);
    if (!order)
        order = (a->rank > b->rank) - (a->rank < b->rank);
    return order;
}

static int by_place(const void *a, const void *b)
{
    return mesh_end_order(*(const struct mesh_end *const *)a, *(const struct mesh_end *const *)b);
}

static int by_port(const void *first, const void *second)
{
    const struct mesh_end *a = *(const struct mesh_end *const *)first;
    const struct mesh_end *b = *(const struct mesh_end *const *)second;
    const int order = strcmp(a->host, b->host);

    return order ? order : strcmp(a->device, b->device);
}

/* Ends without a line rate come last. */
static int by_line_rate(const void *first, const void *second)
{
    const double a = fmin((*(const struct mesh_end *const *)first)->line_gbit_per_s, INFINITY);
    const double b = fmin((*(const struct mesh_end *const *)second)->line_gbit_per_s, INFINITY);

    return (a > b) - (a < b);
}

/* Each of the next three functions sorts the list of all ends in its own way. */
static void place_ends(struct mesh_survey *survey, const struct mesh_end **ends)
{
    const struct mesh_map *map = survey->map;
    uint32_t host = 0, group = 0, host_start = 0;

    qsort(ends, map->end_count, sizeof(struct mesh_end *), by_place);
    for (uint32_t i = 0; i < map->end_count; i++) {
        const struct mesh_end *end = ends[i];
        uint32_t *in = survey->places[end - map->ends].in;

        if (i && strcmp(end->group, ends[i - 1]->group) != 0)
            group++;
        if (i && strcmp(end->host, ends[i - 1]->host) != 0) {
            host++;
            host_start = i;
        }
        in[SCOPE_PORT] = i;
        in[SCOPE_HOST] = host;
        in[SCOPE_RAIL] = end->rail >= 0 && end->rail < MAX_RANKS ? (uint32_t)end->rail : i - host_start;
        in[SCOPE_UPLINKS] = group;
        for (enum mesh_scope scope = 0; scope < SCOPE_COUNT; scope++)
            survey->part_counts[scope] = (uint32_t)max64(survey->part_counts[scope], in[scope] + 1);
    }
}

static uint32_t most_ranks_on_a_port(const struct mesh_end **ends, uint32_t count)
{
    uint32_t most = 1, run = 1;

    qsort(ends, count, sizeof(struct mesh_end *), by_port);
    for (uint32_t i = 1; i < count; i++) {
        run = *ends[i]->device && !by_port(&ends[i], &ends[i - 1]) ? run + 1 : 1;
        most = (uint32_t)max64(most, run);
    }
    return most;
}

static double median_line_rate(const struct mesh_end **ends, uint32_t count)
{
    qsort(ends, count, sizeof(struct mesh_end *), by_line_rate);
    return ends[count / 2]->line_gbit_per_s;
}

static bool could_fill_a_port(const struct point *point)
{
    const double window = (double)point->size * (double)max64(point->depth, 1) *
                          (double)max64(point->qps, 1) * (double)max64(point->threads, 1);

    if (point->test != TEST_BW || point_is_paced(point) || point_has_transfers(point) || is_on(point->verify))
        return false;
    if (point->iters != UNSET && point->iters < FILLING_ITERS)
        return false;
    return point->size >= FILLING_SIZE && window >= FILLING_WINDOW;
}

static bool is_ring(const struct mesh_map *map)
{
    return map->pattern == MESH_RING || map->pattern == MESH_RAIL_RING;
}

/* The paths that share one direction of a rank's port. */
static uint32_t paths_per_rank(const struct mesh_map *map)
{
    if (map->pattern == MESH_INCAST || map->pattern == MESH_ALL_TO_ALL)
        return (uint32_t)max64(map->end_count - 1, 1);
    if (is_ring(map) && is_on(map->point.bidirectional))
        return 2;
    return 1;
}

static void find_path_limit(const struct mesh_map *map, const struct mesh_end **ends,
                            struct mesh_finding *finding)
{
    const double directions = is_on(map->point.bidirectional) ? 2 : 1;
    const double sharers = (double)paths_per_rank(map) * most_ranks_on_a_port(ends, map->end_count);

    finding->weighs_loss = sharers == 1 && !is_ring(map);
    finding->line_gbit_per_s = median_line_rate(ends, map->end_count);
    finding->path_limit = NAN;
    if (could_fill_a_port(&map->point))
        finding->path_limit = finding->line_gbit_per_s * directions / sharers;
}

static uint64_t steps_of(double figure)
{
    return (uint64_t)fmin(fmax(figure * STEPS_PER_UNIT, 0), 1e19);
}

static uint64_t count_below(const struct histogram *rates, double figure)
{
    const size_t end = histogram_bucket(steps_of(figure));
    uint64_t count = 0;

    for (size_t i = 0; i < end; i++)
        count += rates->buckets[i];
    return count;
}

/* The figure with that many below it, or NAN. */
static double nth_lowest(const struct histogram *rates, uint64_t below)
{
    uint64_t seen = 0;

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += rates->buckets[i];
        if (seen > below)
            return fmin(fmax(histogram_middle_ns(rates, i), (double)rates->min), (double)rates->max) /
                   STEPS_PER_UNIT;
    }
    return NAN;
}

/* The median of the level around a figure. */
static double middle_of_level(const struct histogram *rates, double figure)
{
    const uint64_t first = count_below(rates, figure * (1 - LEVEL_WIDTH));
    const uint64_t end = count_below(rates, figure * (1 + LEVEL_WIDTH));

    return nth_lowest(rates, (first + end) / 2);
}

/* The best quarter hides nothing while a quarter of the paths are healthy. With fewer, look above it. */
static double raise_to_fast_paths(const struct mesh_survey *survey, const struct histogram *rates,
                                  double usual)
{
    const uint64_t count = histogram_count(rates);
    const double margin = 1 - fmax(survey->tolerance, RATE_TOLERANCE / 100.0);

    while (usual > 0 && margin > 0) {
        const uint64_t fast = count - count_below(rates, usual / margin);
        const bool are_enough = usual < survey->line_floor || (double)fast >= FAST_SHARE * (double)count;
        const double raised = nth_lowest(rates, count - (fast + 1) / 2);

        if (fast < 2 || !are_enough || !(raised > usual))
            break;
        usual = raised;
    }
    return usual;
}

static double usual_of(const struct mesh_survey *survey, const struct histogram *rates,
                       enum path_distance distance)
{
    const uint64_t count = histogram_count(rates);

    if (!count)
        return NAN;

    const uint64_t quarter = (count - 1) / 4;
    const double usual =
        middle_of_level(rates, nth_lowest(rates, survey->is_latency ? quarter : count - 1 - quarter));
    /* Paths that compete for a port get uneven shares, and those within a host take different routes. */
    const bool are_comparable =
        paths_per_rank(survey->map) == 1 && (distance != WITHIN_HOST || survey->part_counts[SCOPE_HOST] == 1);

    if (survey->is_latency || !are_comparable)
        return usual;
    return raise_to_fast_paths(survey, rates, usual);
}

static void measure_paths(struct mesh_survey *survey, struct histogram rates[DISTANCE_COUNT],
                          struct mesh_finding *finding)
{
    const struct mesh_map *map = survey->map;
    struct histogram *all = &rates[0];

    for (enum path_distance distance = 0; distance < DISTANCE_COUNT; distance++)
        histogram_clear(&rates[distance], 1);
    for (const struct mesh_path *path = map->paths; path < map->paths + map->path_count; path++)
        if (!isnan(path->figure))
            histogram_record(&rates[path_distance(survey, path)], steps_of(path->figure));
    finding->usual = NAN;
    for (enum path_distance distance = 0; distance < DISTANCE_COUNT; distance++) {
        survey->usual[distance] = usual_of(survey, &rates[distance], distance);
        if (isnan(finding->usual))
            finding->usual = survey->usual[distance];
        if (distance)
            histogram_merge(all, &rates[distance]);
    }
    finding->measured = histogram_count(all);
    finding->failed = map->path_count - finding->measured;
    finding->median = nth_lowest(all, finding->measured / 2);
    finding->worst = finding->best = NAN;
    if (finding->measured) {
        finding->worst = (double)(survey->is_latency ? all->max : all->min) / STEPS_PER_UNIT;
        finding->best = (double)(survey->is_latency ? all->min : all->max) / STEPS_PER_UNIT;
    }
}

bool mesh_survey(const struct mesh_map *map, struct mesh_survey *survey, struct mesh_finding *finding,
                 struct error *error)
{
    const struct mesh_end **ends = calloc(map->end_count, sizeof(struct mesh_end *));
    struct histogram *rates = calloc(DISTANCE_COUNT, sizeof *rates);

    *survey = (struct mesh_survey){
        .map = map, .is_latency = map->point.test == TEST_LAT, .tolerance = map->tolerance / 100};
    if (isnan(map->tolerance))
        survey->tolerance = (survey->is_latency ? LATENCY_TOLERANCE : RATE_TOLERANCE) / 100.0;
    survey->places = calloc(map->end_count, sizeof *survey->places);

    const bool has_memory = ends && rates && survey->places;
    if (has_memory) {
        for (uint32_t i = 0; i < map->end_count; i++)
            ends[i] = &map->ends[i];
        place_ends(survey, ends);
        find_path_limit(map, ends, finding);
        /* Headers alone take up to 8% of the line rate, so a strict tolerance does not apply to it. */
        survey->line_floor = finding->path_limit * (1 - fmax(survey->tolerance, RATE_TOLERANCE / 100.0));
        measure_paths(survey, rates, finding);
        finding->is_below_line_rate = finding->usual < survey->line_floor;
    }
    free(ends);
    free(rates);
    if (!has_memory)
        return out_of_memory(error);
    return true;
}
