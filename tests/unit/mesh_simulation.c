/*
 * Seeded clusters with 3% noise: planted causes are named exactly, and healthy clusters are left alone, from
 * all pairs and from a sample with retests. With FULL=1 there are more of them, at every size from 64 to
 * 4,096 ranks.
 */
#include "cluster.h"

#include "cmd/accept/retest.h"
#include "cmd/mesh/mesh.h"
#include "stats/spread.h"
#include "util/list.h"

#define HEALTHY_GBIT 385.0
#define NOISE 0.03 /* the standard deviation of a normal distribution */

enum { MAX_FAULTS = 5, MAX_FAULTS_OF_ALL_PAIRS = 3 };

/* A part as in struct mesh_part, or with SCOPE_PAIR the path from `rank` to `peer`. */
#define SCOPE_PAIR SCOPE_COUNT
struct fault {
    enum mesh_scope scope;
    enum mesh_side side;
    uint32_t rank, peer;
    double factor; /* NAN: the paths fail */
    bool is_lossy;
};

struct scenario {
    struct cluster_shape shape;
    struct fault faults[MAX_FAULTS];
    size_t count;
    bool is_sample;
    uint32_t steps; /* that the sample and its retests took */
};

static double uniform(uint64_t *seed)
{
    return (double)(draw(seed) >> 11) * 0x1p-53;
}

/* Marsaglia's polar method, which gives two values at a time. */
static double normal(uint64_t *seed, double *spare)
{
    double x = *spare, y, square;

    *spare = NAN;
    if (!isnan(x))
        return x;
    do {
        x = 2 * uniform(seed) - 1;
        y = 2 * uniform(seed) - 1;
        square = x * x + y * y;
    } while (square >= 1 || square == 0);

    const double scale = sqrt(-2 * log(square) / square);
    *spare = y * scale;
    return x * scale;
}

static uint32_t part_of(struct cluster_shape shape, enum mesh_scope scope, uint32_t rank)
{
    switch (scope) {
    case SCOPE_HOST:
        return host_of(shape, rank);
    case SCOPE_RAIL:
        return rank % shape.rails;
    case SCOPE_UPLINKS:
        return group_of(shape, rank);
    default:
        return rank;
    }
}

static bool affects(struct cluster_shape shape, const struct fault *fault, uint32_t from, uint32_t to)
{
    if (fault->scope == SCOPE_PAIR)
        return (from == fault->rank && to == fault->peer) ||
               (fault->side == MESH_BOTH_SIDES && from == fault->peer && to == fault->rank);

    const uint32_t part = part_of(shape, fault->scope, fault->rank);
    const bool sends = part_of(shape, fault->scope, from) == part,
               receives = part_of(shape, fault->scope, to) == part;
    if (fault->scope == SCOPE_UPLINKS && sends && receives)
        return false;
    return (sends && fault->side != MESH_RECEIVING) || (receives && fault->side != MESH_SENDING);
}

/* Slow paths cannot show a fault inside another one, nor a fault of both rails of two. */
static bool hides(struct cluster_shape shape, const struct fault *outer, const struct fault *inner)
{
    if (inner->scope == SCOPE_PAIR)
        return affects(shape, outer, inner->rank, inner->peer) ||
               affects(shape, outer, inner->peer, inner->rank);
    if (outer->scope == SCOPE_RAIL && inner->scope == SCOPE_RAIL && shape.rails == 2)
        return true;
    if (outer->scope != inner->scope && (inner->scope != SCOPE_PORT || outer->scope > SCOPE_RAIL))
        return false;
    return part_of(shape, outer->scope, outer->rank) == part_of(shape, outer->scope, inner->rank);
}

static size_t count_of_scope(const struct scenario *s, enum mesh_scope scope)
{
    size_t count = 0;

    for (size_t i = 0; i < s->count; i++)
        count += s->faults[i].scope == scope;
    return count;
}

/*
 * A sample keeps to the rails, so some sets of faults look like others whatever is retested:
 * - more than half of the rails, or of the groups' uplinks, are the rule and not the exception;
 * - on the only good rail, a host is a port; and with four good rails or fewer, two bad ports may be a host;
 * - in a group of two hosts, any two of the hosts and the uplinks spoil the same paths.
 */
static bool is_decidable(const struct scenario *s)
{
    const struct cluster_shape shape = s->shape;
    const size_t good_rails = shape.rails - count_of_scope(s, SCOPE_RAIL);
    const size_t groups = shape.ranks / shape.rails / shape.hosts_per_group;

    if (2 * good_rails < shape.rails || 2 * count_of_scope(s, SCOPE_UPLINKS) > groups)
        return false;
    if (good_rails == 1 && count_of_scope(s, SCOPE_HOST))
        return false;
    for (const struct fault *a = s->faults; a < s->faults + s->count; a++)
        for (const struct fault *b = s->faults; b < s->faults + s->count; b++) {
            if (a == b || b->scope > SCOPE_HOST)
                continue;
            if (a->scope == SCOPE_PORT && good_rails <= 4 &&
                host_of(shape, a->rank) == host_of(shape, b->rank))
                return false;
            if ((a->scope == SCOPE_UPLINKS || (a->scope == SCOPE_HOST && b->scope == SCOPE_HOST)) &&
                shape.hosts_per_group == 2 && group_of(shape, a->rank) == group_of(shape, b->rank))
                return false;
        }
    return true;
}

static struct fault draw_fault(const struct scenario *s, uint64_t *seed)
{
    /* A sample cannot show the last three. */
    static const struct fault kinds[] = {
        {.scope = SCOPE_PORT, .side = MESH_SENDING},
        {.scope = SCOPE_PORT, .side = MESH_RECEIVING},
        {.scope = SCOPE_PORT},
        {.scope = SCOPE_PORT, .is_lossy = true},
        {.scope = SCOPE_HOST},
        {.scope = SCOPE_RAIL},
        {.scope = SCOPE_UPLINKS},
        {.scope = SCOPE_RAIL, .side = MESH_SENDING},
        {.scope = SCOPE_PAIR},
        {.scope = SCOPE_PAIR, .side = MESH_SENDING},
    };
    struct fault fault = kinds[draw_below(seed, (int64_t)COUNT_OF(kinds) - (s->is_sample ? 3 : 0))];

    fault.rank = (uint32_t)draw_below(seed, s->shape.ranks);
    do
        fault.peer = (uint32_t)draw_below(seed, s->shape.ranks);
    while (host_of(s->shape, fault.peer) == host_of(s->shape, fault.rank));
    fault.factor = draw_below(seed, 10) ? 0.1 + 0.6 * uniform(seed) : NAN;
    if (fault.is_lossy)
        fault.factor = 1; /* only its retransmissions show it */
    return fault;
}

/* 2, 4 or 8 rails, and 4 to 32 groups of at least 2 hosts. */
static struct scenario draw_scenario(uint32_t ranks, size_t faults, bool is_sample, uint64_t *seed)
{
    struct scenario s = {.shape = {.ranks = ranks, .rails = 2U << draw_below(seed, 3)},
                         .is_sample = is_sample};

    s.shape.hosts_per_group = (uint32_t)max64(ranks / s.shape.rails / (4U << draw_below(seed, 4)), 2);
    while (s.count < faults) {
        const struct fault fault = draw_fault(&s, seed);
        bool is_visible = true;

        for (size_t i = 0; i < s.count; i++)
            is_visible &= !hides(s.shape, &s.faults[i], &fault) && !hides(s.shape, &fault, &s.faults[i]);
        s.faults[s.count++] = fault;
        if (!is_visible || (is_sample && !is_decidable(&s)))
            s.count--;
    }
    return s;
}

static struct mesh_path measure(const struct scenario *s, uint32_t from, uint32_t to, uint64_t *seed)
{
    static double spare = NAN;
    double factor = 1;
    bool is_lossy = false;

    for (const struct fault *fault = s->faults; fault < s->faults + s->count; fault++) {
        if (!affects(s->shape, fault, from, to))
            continue;
        is_lossy |= fault->is_lossy;
        if (isnan(fault->factor) || fault->factor < factor)
            factor = fault->factor;
    }
    return (struct mesh_path){(uint16_t)from, (uint16_t)to,
                              (float)(HEALTHY_GBIT * factor * (1 + NOISE * normal(seed, &spare))),
                              .is_lossy = is_lossy};
}

static void run_all_pairs(struct cluster *c, const struct scenario *s, uint64_t *seed)
{
    for (uint32_t from = 0; from < s->shape.ranks; from++)
        for (uint32_t to = 0; to < s->shape.ranks; to++)
            if (from != to)
                c->paths[c->map.path_count++] = measure(s, from, to, seed);
}

static int by_ends(const void *first, const void *second)
{
    const struct mesh_path *a = first, *b = second;

    return a->from != b->from ? ORDER(a->from, b->from) : ORDER(a->to, b->to);
}

/* Adds each measurement to `tests`, and gives the map the median of those of each path, as a mesh does. */
static void run_schedule(struct cluster *c, struct scenario *s, struct mesh_schedule schedule,
                         struct buffer *tests, uint64_t *seed)
{
    struct rank_table ranks = {
        .ends = c->ends, .count = s->shape.ranks, .host_count = s->shape.ranks / s->shape.rails};
    struct error error;

    ranks.info = calloc(ranks.count, sizeof *ranks.info);
    ranks.hosts = calloc(ranks.count, sizeof *ranks.hosts);
    expect(ranks.info && ranks.hosts, "out of memory");
    for (uint32_t rank = 0; rank < ranks.count; rank++)
        ranks.hosts[rank] = rank - rank % s->shape.rails;
    expect_ok(schedule_open(&schedule, &ranks, &error), error);
    struct rank_pair *pairs = calloc(schedule_largest_step(&schedule), sizeof *pairs);
    expect(pairs, "out of memory");
    for (uint32_t step = 0; step < schedule_steps(&schedule); step++, s->steps++)
        for (size_t i = schedule_step(&schedule, step, pairs); i > 0; i--) {
            const struct mesh_path path = measure(s, pairs[i - 1].client, pairs[i - 1].server, seed);

            buffer_add(tests, &path, sizeof path);
        }
    schedule_close(&schedule);
    free(pairs);
    free(ranks.info);
    free(ranks.hosts);

    struct mesh_path *all = (struct mesh_path *)tests->data;
    const size_t count = tests->size / sizeof *all;
    expect(all, "no path");
    qsort(all, count, sizeof *all, by_ends);
    c->map.path_count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        double values[1 + MAX_RETESTS];

        for (; end < count && !by_ends(&all[first], &all[end]); end++)
            values[end - first] = all[end].figure;
        c->paths[c->map.path_count] = all[first];
        c->paths[c->map.path_count++].figure = (float)median_of(values, end - first);
    }
}

static void run_sample(struct cluster *c, struct scenario *s, uint64_t *seed)
{
    struct buffer tests = {0};

    c->map.pattern = MESH_SAMPLE;
    run_schedule(c, s, (struct mesh_schedule){.pattern = MESH_SAMPLE, .rounds = UNSET}, &tests, seed);
    for (int round = 0; round < MAX_RETESTS; round++) {
        struct buffer pairs = {0};

        c->map.bounds = calloc(c->map.path_count + 1, sizeof *c->map.bounds);
        const struct mesh_finding found = cluster_find(c);
        choose_retests(NULL, &c->map, &found, &pairs);
        free(c->map.bounds);
        c->map.bounds = NULL;
        if (!pairs.size)
            break;
        run_schedule(c, s,
                     (struct mesh_schedule){.pattern = MESH_RETEST,
                                            .listed = (const struct rank_pair *)pairs.data,
                                            .listed_count = pairs.size / sizeof(struct rank_pair)},
                     &tests, seed);
        buffer_free(&pairs);
    }
    buffer_free(&tests);
}

static bool is_named(struct cluster_shape shape, const struct fault *fault, const struct mesh_finding *found)
{
    for (const struct mesh_pair *pair = found->pairs; pair < found->pairs + found->pair_count; pair++)
        if (fault->scope == SCOPE_PAIR && affects(shape, fault, pair->path.from, pair->path.to))
            return pair->both_ways == (fault->side == MESH_BOTH_SIDES);
    for (const struct mesh_cause *cause = found->causes; cause < found->causes + found->cause_count; cause++)
        if (cause->part.scope == fault->scope &&
            part_of(shape, fault->scope, cause->part.end) == part_of(shape, fault->scope, fault->rank))
            return cause->part.side == fault->side && !cause->has_rival;
    return false;
}

static bool is_exact(const struct scenario *s, const struct mesh_finding *found)
{
    for (size_t i = 0; i < s->count; i++)
        if (!is_named(s->shape, &s->faults[i], found))
            return false;
    return found->cause_count + found->pair_count == s->count && !found->unlisted &&
           !found->is_below_line_rate;
}

static bool simulate(struct scenario *s, uint64_t *seed)
{
    struct cluster c = cluster_open(s->shape);

    if (s->is_sample)
        run_sample(&c, s, seed);
    else
        run_all_pairs(&c, s, seed);

    const struct mesh_finding found = cluster_find(&c);
    cluster_close(&c);
    return is_exact(s, &found);
}

static unsigned runs_at(uint32_t ranks, bool is_sample)
{
    const char *full = getenv("FULL");

    if (full && *full)
        return is_sample && ranks <= 512 ? 1000 : 100;
    if (is_sample)
        return ranks <= 256 ? 100 : 20480 / ranks;
    if (ranks > 512)
        return 0;
    return ranks <= 128 ? 100 : 5120 / ranks;
}

static void expect_exact(bool is_sample, size_t most_faults, unsigned percent)
{
    for (uint32_t ranks = 64, log2_ranks = 6; ranks <= 4096; ranks *= 2, log2_ranks++) {
        const unsigned runs = runs_at(ranks, is_sample);
        uint64_t seed = UINT64_C(0x9e3779b97f4a7c15) * (ranks + most_faults);
        unsigned exact = 0, most_steps = 0;

        for (unsigned run = 0; run < runs; run++) {
            struct scenario s =
                draw_scenario(ranks, most_faults ? 1 + run % most_faults : 0, is_sample, &seed);

            exact += simulate(&s, &seed);
            most_steps = (unsigned)max64(most_steps, s.steps);
        }
        if (runs)
            printf("%u ranks, up to %zu faults: %u of %u exact%s\n", ranks, most_faults, exact, runs,
                   is_sample ? phrase(", in at most %u steps", most_steps).text : "");
        expect(100 * exact >= percent * runs, "that is below %u%%", percent);
        expect(most_steps <= 2 * (log2_ranks + MAX_RETESTS * RETEST_PASSES), "those are too many steps");
    }
}

TEST(all_pairs_name_the_planted_causes_exactly_in_95_of_100)
{
    expect_exact(false, MAX_FAULTS_OF_ALL_PAIRS, 95);
}

TEST(a_sample_with_retests_names_them_in_99_of_100)
{
    expect_exact(true, MAX_FAULTS, 99);
}

TEST(nobody_is_accused_in_99_of_100_healthy_clusters)
{
    expect_exact(false, 0, 99);
    expect_exact(true, 0, 99);
}

RUN_CASES(CASE(all_pairs_name_the_planted_causes_exactly_in_95_of_100),
          CASE(a_sample_with_retests_names_them_in_99_of_100),
          CASE(nobody_is_accused_in_99_of_100_healthy_clusters))
