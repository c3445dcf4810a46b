/* Seeded clusters with 3% noise: planted causes are named exactly, and healthy clusters are left alone. With
 * FULL=1 there are 100 of each kind at every size from 64 to 4,096 ranks. */
#include "cluster.h"

#define HEALTHY_GBIT 385.0
#define NOISE 0.03 /* the standard deviation of a normal distribution */

enum { MAX_FAULTS = 3 };

/* A part as in struct mesh_part, or with SCOPE_PAIR the path from `rank` to `peer`. */
#define SCOPE_PAIR SCOPE_COUNT
struct fault {
    enum mesh_scope scope;
    enum mesh_side side;
    uint32_t rank, peer;
    double factor; /* NAN: the paths fail */
};

struct scenario {
    struct cluster_shape shape;
    struct fault faults[MAX_FAULTS];
    size_t count;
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

static struct fault draw_fault(struct cluster_shape shape, uint64_t *seed)
{
    static const struct fault kinds[] = {
        {.scope = SCOPE_PORT, .side = MESH_SENDING},
        {.scope = SCOPE_PORT, .side = MESH_RECEIVING},
        {.scope = SCOPE_PORT},
        {.scope = SCOPE_HOST},
        {.scope = SCOPE_RAIL},
        {.scope = SCOPE_RAIL, .side = MESH_SENDING},
        {.scope = SCOPE_UPLINKS},
        {.scope = SCOPE_PAIR},
        {.scope = SCOPE_PAIR, .side = MESH_SENDING},
    };
    struct fault fault = kinds[draw_below(seed, COUNT_OF(kinds))];

    fault.rank = (uint32_t)draw_below(seed, shape.ranks);
    do
        fault.peer = (uint32_t)draw_below(seed, shape.ranks);
    while (host_of(shape, fault.peer) == host_of(shape, fault.rank));
    fault.factor = draw_below(seed, 10) ? 0.1 + 0.6 * uniform(seed) : NAN;
    return fault;
}

/* 2, 4 or 8 rails, and 4 to 32 groups of at least 2 hosts. */
static struct scenario draw_scenario(uint32_t ranks, size_t faults, uint64_t *seed)
{
    struct scenario s = {.shape = {.ranks = ranks, .rails = 2U << draw_below(seed, 3)}};

    s.shape.hosts_per_group = (uint32_t)max64(ranks / s.shape.rails / (4U << draw_below(seed, 4)), 2);
    while (s.count < faults) {
        const struct fault fault = draw_fault(s.shape, seed);
        bool is_visible = true;

        for (size_t i = 0; i < s.count; i++)
            is_visible &= !hides(s.shape, &s.faults[i], &fault) && !hides(s.shape, &fault, &s.faults[i]);
        if (is_visible)
            s.faults[s.count++] = fault;
    }
    return s;
}

static struct mesh_finding simulate(const struct scenario *s, uint64_t *seed)
{
    struct cluster c = cluster_open(s->shape);
    double spare = NAN;

    for (uint32_t from = 0; from < s->shape.ranks; from++)
        for (uint32_t to = 0; to < s->shape.ranks; to++) {
            double factor = 1;

            for (const struct fault *fault = s->faults; fault < s->faults + s->count; fault++)
                if (affects(s->shape, fault, from, to) && (isnan(fault->factor) || fault->factor < factor))
                    factor = fault->factor;
            if (from != to)
                cluster_add(&c, from, to, HEALTHY_GBIT * factor * (1 + NOISE * normal(seed, &spare)));
        }

    const struct mesh_finding found = cluster_find(&c);
    cluster_close(&c);
    return found;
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

static void expect_exact(bool has_faults, unsigned percent)
{
    const char *full = getenv("FULL");
    const bool is_full = full && *full;

    for (uint32_t ranks = 64; ranks <= (is_full ? 4096U : 512U); ranks *= 2) {
        const unsigned runs = is_full || ranks <= 128 ? 100 : 5120 / ranks;
        uint64_t seed = UINT64_C(0x9e3779b97f4a7c15) * (ranks + has_faults);
        unsigned exact = 0;

        for (unsigned run = 0; run < runs; run++) {
            const struct scenario s = draw_scenario(ranks, has_faults ? 1 + run % MAX_FAULTS : 0, &seed);
            const struct mesh_finding found = simulate(&s, &seed);

            exact += is_exact(&s, &found);
        }
        printf("%u ranks, %s: %u of %u exact\n", ranks, has_faults ? "1 to 3 faults" : "healthy", exact,
               runs);
        expect(100 * exact >= percent * runs, "that is below %u%%", percent);
    }
}

TEST(planted_causes_are_named_exactly_in_95_of_100)
{
    expect_exact(true, 95);
}

TEST(nobody_is_accused_in_99_of_100_healthy_clusters)
{
    expect_exact(false, 99);
}

RUN_CASES(CASE(planted_causes_are_named_exactly_in_95_of_100),
          CASE(nobody_is_accused_in_99_of_100_healthy_clusters))
