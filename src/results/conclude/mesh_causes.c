/*
 * Covers the bad paths of a mesh with causes. It takes the part of the cluster that explains the most, sets
 * its paths aside, and repeats. Then it drops any cause that later ones have made needless.
 */
#include "results/conclude/mesh_survey.h"

#include "util/buffer.h"

#include <stdlib.h>
#include <string.h>

/* The search runs once for each of these, in this order. */
enum stage {
    STAGE_DEAD,    /* parts whose paths have failed, even inside a part that is slow */
    STAGE_SLOW,    /* parts with nearly all their paths bad */
    STAGE_PARTIAL, /* parts with far more than their share, such as a group with one bad uplink of eight */
    STAGE_COUNT,
};

/* Fewer bad paths than this may be chance, unless they are most of a part's paths. */
enum { PARTIAL_MIN_PATHS = 8 };

enum { MAX_COUNTS = 4 * SCOPE_COUNT + 1 };

/* The paths of one side of one part that no cause explains yet. */
struct part_paths {
    size_t healthy;
    size_t bad, excused; /* a slow path is excused while the search is for dead parts */
    uint64_t signature;  /* equal for equal sets of bad paths */
    uint32_t first_pair;
    bool has_two_pairs;
};

struct part_sides {
    struct part_paths sides[MESH_SIDE_COUNT];
    uint32_t end; /* one of its ends */
};

/* Bit i stands for finding->causes[i]. */
struct end_causes {
    uint32_t sending, receiving;
};

/* `end_causes` and `between_groups` always reflect the finding's causes. The counts are renewed for each
 * choice. */
struct cause_search {
    struct mesh_survey survey;
    struct mesh_finding *finding;
    struct buffer bad_paths; /* of struct mesh_path */
    struct part_sides *parts[SCOPE_COUNT];
    struct part_paths all;
    size_t healthy_within_hosts; /* these are counted in no part */
    struct end_causes *end_causes;
    uint32_t between_groups; /* the causes that spare the paths within a group */
    uint32_t dead_causes;    /* those of STAGE_DEAD, which are the lowest bits */
};

static const struct mesh_path *bad_begin(const struct cause_search *search)
{
    return (const struct mesh_path *)(const void *)search->bad_paths.data;
}

static size_t bad_count(const struct cause_search *search)
{
    return search->bad_paths.size / sizeof(struct mesh_path);
}

static bool is_bad(const struct cause_search *search, const struct mesh_path *path)
{
    return path_shortfall(&search->survey, path) > search->survey.tolerance ||
           (path->is_lossy && search->finding->weighs_loss);
}

static bool crosses_groups(const struct cause_search *search, const struct mesh_path *path)
{
    const struct end_place *places = search->survey.places;

    return places[path->from].in[SCOPE_UPLINKS] != places[path->to].in[SCOPE_UPLINKS];
}

/* A path within a host may bypass the cable, so its health clears no port. */
static bool proves_health(const struct cause_search *search, const struct mesh_path *path)
{
    return search->survey.part_counts[SCOPE_HOST] == 1 || path_distance(&search->survey, path) != WITHIN_HOST;
}

static uint32_t causes_of(const struct cause_search *search, const struct mesh_path *path)
{
    const uint32_t causes = search->end_causes[path->from].sending | search->end_causes[path->to].receiving;

    return crosses_groups(search, path) ? causes : causes & ~search->between_groups;
}

static void mark_causes(struct cause_search *search)
{
    const struct end_place *places = search->survey.places;
    const uint32_t end_count = search->survey.map->end_count;

    memset(search->end_causes, 0, end_count * sizeof *search->end_causes);
    search->between_groups = 0;
    for (size_t i = 0; i < search->finding->cause_count; i++) {
        const struct mesh_part *part = &search->finding->causes[i].part;
        const uint32_t bit = UINT32_C(1) << i;

        if (part->scope >= SCOPE_UPLINKS)
            search->between_groups |= bit;
        for (uint32_t end = 0; end < end_count; end++) {
            if (places[end].in[part->scope] != places[part->end].in[part->scope])
                continue;
            if (part->side != MESH_RECEIVING)
                search->end_causes[end].sending |= bit;
            if (part->side != MESH_SENDING)
                search->end_causes[end].receiving |= bit;
        }
    }
}

/* Lists the counts of every part that a path belongs to, and returns their number. */
static size_t counts_of(struct cause_search *search, const struct mesh_path *path,
                        struct part_paths *each_counts[MAX_COUNTS])
{
    const struct end_place *places = search->survey.places;
    const enum mesh_scope scopes = crosses_groups(search, path) ? SCOPE_COUNT : SCOPE_UPLINKS;
    size_t count = 0;

    each_counts[count++] = &search->all;
    for (enum mesh_scope scope = 0; scope < scopes; scope++) {
        struct part_sides *from = &search->parts[scope][places[path->from].in[scope]];
        struct part_sides *to = &search->parts[scope][places[path->to].in[scope]];

        each_counts[count++] = &from->sides[MESH_SENDING];
        each_counts[count++] = &to->sides[MESH_RECEIVING];
        each_counts[count++] = &from->sides[MESH_BOTH_SIDES];
        if (to != from)
            each_counts[count++] = &to->sides[MESH_BOTH_SIDES];
    }
    return count;
}

static float bound_of(const struct cause_search *search, const struct mesh_path *path)
{
    const struct mesh_survey *survey = &search->survey;
    const double bound =
        survey->usual[path_distance(survey, path)] * (1 + (survey->is_latency ? 1 : -1) * survey->tolerance);

    return (float)(search->finding->is_below_line_rate ? fmax(bound, survey->line_floor) : bound);
}

/* Counts the healthy paths, once and for all, and keeps the bad ones. */
static void sort_paths(struct cause_search *search)
{
    const struct mesh_map *map = search->survey.map;
    struct mesh_finding *finding = search->finding;
    struct part_paths *each_counts[MAX_COUNTS];

    for (const struct mesh_path *path = map->paths; path < map->paths + map->path_count; path++) {
        if (map->bounds)
            map->bounds[path - map->paths] = bound_of(search, path);
        if (is_bad(search, path)) {
            buffer_add(&search->bad_paths, path, sizeof *path);
            finding->slow += isnan(path->figure) ? 0 : 1;
            continue;
        }
        if (finding->is_below_line_rate && path->figure < search->survey.line_floor)
            finding->slow++;
        if (!proves_health(search, path)) {
            search->healthy_within_hosts++;
            continue;
        }

        const size_t count = counts_of(search, path, each_counts);
        for (size_t i = 0; i < count; i++)
            each_counts[i]->healthy++;
    }
}

static void add_bad_path(struct part_paths *counts, const struct mesh_path *path)
{
    const uint32_t there = (uint32_t)path->from << 16 | path->to,
                   back = (uint32_t)path->to << 16 | path->from;
    const uint32_t pair = there < back ? there : back;
    const uint64_t mixed = (there + UINT64_C(1)) * UINT64_C(0x9e3779b97f4a7c15);

    if (!counts->bad)
        counts->first_pair = pair;
    counts->has_two_pairs |= pair != counts->first_pair;
    counts->signature += mixed ^ mixed >> 29;
    counts->bad++;
}

static void tally_bad_paths(struct cause_search *search, enum stage stage)
{
    struct part_paths *each_counts[MAX_COUNTS];

    search->all = (struct part_paths){.healthy = search->all.healthy};
    for (enum mesh_scope scope = 0; scope < SCOPE_COUNT; scope++)
        for (uint32_t i = 0; i < search->survey.part_counts[scope]; i++)
            for (enum mesh_side side = 0; side < MESH_SIDE_COUNT; side++) {
                struct part_paths *counts = &search->parts[scope][i].sides[side];

                *counts = (struct part_paths){.healthy = counts->healthy};
            }
    for (size_t i = 0; i < bad_count(search); i++) {
        const struct mesh_path *path = &bad_begin(search)[i];

        if (causes_of(search, path))
            continue;

        const size_t count = counts_of(search, path, each_counts);
        for (size_t k = 0; k < count; k++) {
            if (stage == STAGE_DEAD && !isnan(path->figure))
                each_counts[k]->excused++;
            else
                add_bad_path(each_counts[k], path);
        }
    }
}

static size_t path_total(const struct part_paths *counts)
{
    return counts->healthy + counts->bad + counts->excused;
}

/* A part is at fault only if its paths are clearly worse than all other paths. */
static bool stands_out(const struct cause_search *search, const struct part_paths *counts, enum stage stage)
{
    const double share = (double)counts->bad / (double)path_total(counts);
    const size_t others = path_total(&search->all) - path_total(counts);

    if (!others)
        return counts->bad == path_total(counts) && search->healthy_within_hosts;

    const double other_share = (double)(search->all.bad - counts->bad) / (double)others;
    if (stage != STAGE_PARTIAL)
        return share > 0.75 && 1 - share < (1 - other_share) / 2;
    if (share > 0.5)
        return share > 2 * other_share;
    return counts->bad >= PARTIAL_MIN_PATHS && share >= 0.02 && share > 4 * other_share;
}

/* How well one side of a part explains the bad paths, or 0 if it does not. */
static double score_of(const struct cause_search *search, const struct part_sides *part, enum mesh_side side,
                       enum stage stage)
{
    const struct part_paths *counts = &part->sides[side];

    if (is_on(search->survey.map->point.bidirectional)) {
        if (side != MESH_BOTH_SIDES)
            return 0;
    } else if (side == MESH_BOTH_SIDES &&
               !(part->sides[MESH_SENDING].bad && part->sides[MESH_RECEIVING].bad)) {
        return 0;
    }
    if (!counts->has_two_pairs || !stands_out(search, counts, stage))
        return 0;

    /* The high power keeps three bad ports from being taken for a bad host of four ports. */
    const double share = (double)counts->bad / (double)path_total(counts);
    return (double)counts->bad * pow(share, stage == STAGE_PARTIAL ? 1 : 8);
}

/* Bad uplinks and rails together may spoil most paths between groups, so the spines wait unless it is all. */
static bool spares_some(const struct part_paths *counts)
{
    return 100 * counts->healthy > path_total(counts);
}

/* Of equal parts it takes the narrowest. */
static bool choose_cause(const struct cause_search *search, enum stage stage, struct mesh_cause *cause)
{
    const struct part_sides *chosen = NULL;
    double best = 0;

    for (enum mesh_scope scope = 0; scope < SCOPE_COUNT; scope++)
        for (uint32_t i = 0; i < search->survey.part_counts[scope]; i++)
            for (enum mesh_side side = 0; side < MESH_SIDE_COUNT; side++) {
                const struct part_sides *part = &search->parts[scope][i];
                const struct mesh_part named = {.scope = scope,
                                                .side = side,
                                                .end = part->end,
                                                .rail = search->survey.places[part->end].in[SCOPE_RAIL]};
                const bool is_early =
                    scope == SCOPE_SPINE && stage != STAGE_PARTIAL && spares_some(&part->sides[side]);
                const double score = is_early ? 0 : score_of(search, part, side, stage);

                if (score > best) {
                    best = score;
                    chosen = part;
                    *cause = (struct mesh_cause){.part = named};
                } else if (chosen && score == best && scope == cause->part.scope && part != chosen &&
                           part->sides[side].signature == chosen->sides[cause->part.side].signature) {
                    cause->has_rival = true;
                    cause->rival = named;
                }
            }
    return chosen != NULL;
}

static bool drop_a_needless_cause(struct cause_search *search)
{
    struct mesh_finding *finding = search->finding;
    uint32_t needed = 0;

    for (size_t i = 0; i < bad_count(search); i++) {
        const struct mesh_path *path = &bad_begin(search)[i];
        const uint32_t causes = causes_of(search, path);
        uint32_t dead = 0;

        /* A slow part does not explain a dead one inside it. */
        if (isnan(path->figure))
            dead = causes & search->dead_causes;
        const uint32_t owners = dead ? dead : causes;
        if (__builtin_popcount(owners) == 1)
            needed |= owners;
    }
    for (size_t i = 0; i < finding->cause_count; i++) {
        if (needed >> i & 1)
            continue;
        finding->cause_count--;
        memmove(&finding->causes[i], &finding->causes[i + 1],
                (finding->cause_count - i) * sizeof *finding->causes);
        if (search->dead_causes >> i & 1)
            search->dead_causes >>= 1;
        mark_causes(search);
        return true;
    }
    return false;
}

static void find_causes(struct cause_search *search)
{
    struct mesh_finding *finding = search->finding;

    for (enum stage stage = finding->failed ? STAGE_DEAD : STAGE_SLOW; stage < STAGE_COUNT; stage++)
        while (finding->cause_count < MAX_MESH_CAUSES) {
            tally_bad_paths(search, stage);
            if (!choose_cause(search, stage, &finding->causes[finding->cause_count]))
                break;
            if (stage == STAGE_DEAD)
                search->dead_causes |= UINT32_C(1) << finding->cause_count;
            finding->cause_count++;
            mark_causes(search);
        }
    while (drop_a_needless_cause(search))
        continue;
}

static void count_for_cause(const struct cause_search *search, struct mesh_cause *cause,
                            const struct mesh_path *path)
{
    if (!is_bad(search, path)) {
        cause->paths += proves_health(search, path);
        return;
    }
    cause->paths++;
    if (isnan(path->figure)) {
        cause->failed++;
        return;
    }
    cause->lossy += path->is_lossy && search->finding->weighs_loss;
    if (path_shortfall(&search->survey, path) <= search->survey.tolerance)
        return;
    cause->slow++;
    cause->slow_mean += path->figure;
    cause->usual += search->survey.usual[path_distance(&search->survey, path)];
}

/* Each path counts for the first cause that it belongs to. */
static void gather_evidence(const struct cause_search *search)
{
    const struct mesh_map *map = search->survey.map;
    struct mesh_finding *finding = search->finding;
    uint32_t overlapping = 0;

    for (size_t i = 0; finding->cause_count && i < map->path_count; i++) {
        const uint32_t causes = causes_of(search, &map->paths[i]);

        if (!causes)
            continue;
        overlapping |= causes & (causes - 1);
        count_for_cause(search, &finding->causes[__builtin_ctz(causes)], &map->paths[i]);
    }
    for (size_t i = 0; i < finding->cause_count; i++) {
        struct mesh_cause *cause = &finding->causes[i];

        cause->overlaps_earlier = overlapping >> i & 1;
        cause->slow_mean = cause->slow ? cause->slow_mean / (double)cause->slow : NAN;
        cause->usual = cause->slow ? cause->usual / (double)cause->slow : NAN;
    }
}

static bool is_worse(const struct cause_search *search, const struct mesh_path *a, const struct mesh_path *b)
{
    return path_shortfall(&search->survey, a) > path_shortfall(&search->survey, b);
}

static void keep_if_among_worst(const struct cause_search *search, const struct mesh_path *path)
{
    struct mesh_finding *finding = search->finding;
    struct mesh_pair *pairs = finding->pairs;
    size_t place = finding->pair_count;

    /* The other direction of the same pair makes way only for a worse one. */
    for (size_t i = 0; i < finding->pair_count; i++)
        if (pairs[i].path.from == path->to && pairs[i].path.to == path->from)
            place = i;
    if (place == MAX_MESH_PAIRS)
        place--;
    if (place == finding->pair_count)
        finding->pair_count++;
    else if (!is_worse(search, path, &pairs[place].path))
        return;
    while (place && is_worse(search, path, &pairs[place - 1].path)) {
        pairs[place] = pairs[place - 1];
        place--;
    }
    pairs[place] = (struct mesh_pair){.path = *path,
                                      .usual = search->survey.usual[path_distance(&search->survey, path)]};
}

static void find_pairs(const struct cause_search *search)
{
    struct mesh_finding *finding = search->finding;
    const struct mesh_path *bad = bad_begin(search);

    for (size_t i = 0; i < bad_count(search); i++) {
        if (causes_of(search, &bad[i]))
            continue;
        finding->unlisted++;
        keep_if_among_worst(search, &bad[i]);
    }
    for (struct mesh_pair *pair = finding->pairs; pair < finding->pairs + finding->pair_count; pair++) {
        for (size_t i = 0; i < bad_count(search); i++)
            if (bad[i].from == pair->path.to && bad[i].to == pair->path.from && !causes_of(search, &bad[i]))
                pair->both_ways = true;
        finding->unlisted -= pair->both_ways ? 2 : 1;
    }
}

static bool search_open(struct cause_search *search, struct error *error)
{
    const struct mesh_survey *survey = &search->survey;

    search->end_causes = calloc(survey->map->end_count, sizeof *search->end_causes);
    if (!search->end_causes)
        return out_of_memory(error);
    for (enum mesh_scope scope = 0; scope < SCOPE_COUNT; scope++) {
        search->parts[scope] = calloc(survey->part_counts[scope], sizeof(struct part_sides));
        if (!search->parts[scope])
            return out_of_memory(error);
        for (uint32_t end = survey->map->end_count; end > 0; end--)
            search->parts[scope][survey->places[end - 1].in[scope]].end = end - 1;
    }
    sort_paths(search);
    if (search->bad_paths.failed)
        return out_of_memory(error);
    return true;
}

bool mesh_find(const struct mesh_map *map, struct mesh_finding *finding, struct error *error)
{
    struct cause_search search = {.finding = finding};

    *finding = (struct mesh_finding){0};
    bool ok = mesh_survey(map, &search.survey, finding, error);
    if (ok)
        ok = search_open(&search, error);
    /* If nothing works, anything could be at fault. */
    if (ok && finding->measured && bad_count(&search)) {
        find_causes(&search);
        gather_evidence(&search);
        find_pairs(&search);
    }
    for (enum mesh_scope scope = 0; scope < SCOPE_COUNT; scope++)
        free(search.parts[scope]);
    free(search.end_causes);
    free(search.survey.places);
    buffer_free(&search.bad_paths);
    return ok;
}

bool mesh_part_holds(const struct mesh_map *map, const struct mesh_part *part, uint32_t end)
{
    const struct mesh_end *named = &map->ends[part->end], *other = &map->ends[end];

    switch (part->scope) {
    case SCOPE_PORT:
        return end == part->end;
    case SCOPE_HOST:
        return !strcmp(other->host, named->host);
    case SCOPE_RAIL:
        return other->rail == named->rail;
    case SCOPE_UPLINKS:
        return !strcmp(other->group, named->group);
    default:
        return true;
    }
}

bool mesh_path_is_unexplained(const struct mesh_map *map, const struct mesh_finding *finding,
                              const struct mesh_path *path)
{
    const float bound = map->bounds[path - map->paths];
    const bool is_slow = map->point.test == TEST_LAT ? path->figure > bound : path->figure < bound;

    if (!isnan(path->figure) && !is_slow && !(path->is_lossy && finding->weighs_loss))
        return false;
    for (size_t i = 0; i < finding->cause_count; i++) {
        const struct mesh_part *part = &finding->causes[i].part;

        if (part->scope >= SCOPE_UPLINKS && !strcmp(map->ends[path->from].group, map->ends[path->to].group))
            continue;
        if ((part->side != MESH_RECEIVING && mesh_part_holds(map, part, path->from)) ||
            (part->side != MESH_SENDING && mesh_part_holds(map, part, path->to)))
            return false;
    }
    return true;
}
