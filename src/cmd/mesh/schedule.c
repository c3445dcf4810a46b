/* Works out each step of a pattern, in a time that follows the number of its paths. */
#include "cmd/mesh/schedule.h"

#include "util/random.h"

#include <stdlib.h>

enum { FEWEST_SAMPLE_ROUNDS = 4 };

/* Members that are paired only with each other: those of one rail, or all if the pattern ignores rails. */
struct span {
    uint32_t start, count;
};

static bool is_ring(const struct mesh_schedule *s)
{
    return s->pattern == MESH_RING || s->pattern == MESH_RAIL_RING;
}

static bool keeps_to_rails(const struct mesh_schedule *s)
{
    return s->pattern == MESH_RAIL || s->pattern == MESH_BISECTION || s->pattern == MESH_RAIL_RING ||
           s->pattern == MESH_SAMPLE || s->is_collective;
}

bool schedule_is_one_step(const struct mesh_schedule *s)
{
    return is_ring(s) || s->pattern == MESH_INCAST || s->pattern == MESH_ALL_TO_ALL;
}

/* Its count is 0 after the last. */
static struct span span_after(const struct mesh_schedule *s, struct span previous)
{
    const uint32_t start = previous.start + previous.count;
    uint32_t end = start;

    while (end < s->ranks && s->members[end].rail == s->members[start].rail)
        end++;
    return (struct span){.start = start, .count = end - start};
}

static struct span first_span(const struct mesh_schedule *s)
{
    return span_after(s, (struct span){0});
}

/* The rounds in which every two members meet, and the places on the circle that pairs them. */
static uint32_t circle_of(struct span span)
{
    return span.count - 1 + span.count % 2;
}

static uint32_t sample_rounds(const struct mesh_schedule *s)
{
    uint32_t rounds = FEWEST_SAMPLE_ROUNDS;

    while (UINT64_C(1) << rounds < s->ranks)
        rounds++;
    return (uint32_t)or_default(s->rounds, rounds);
}

/* A bisection of an odd number leaves one out, so it has a second round that leaves out another. */
static uint32_t rounds_of(const struct mesh_schedule *s, struct span span)
{
    if (span.count < 2)
        return 0;
    if (s->pattern == MESH_BISECTION)
        return 1 + span.count % 2;
    if (s->pattern == MESH_SAMPLE)
        return (uint32_t)min64(sample_rounds(s), circle_of(span));
    return circle_of(span);
}

uint32_t schedule_rounds(const struct mesh_schedule *s)
{
    uint32_t rounds = 1;

    if (s->pattern == MESH_RETEST)
        return s->listed_step_count;
    if (schedule_is_one_step(s))
        return 1;
    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        rounds = (uint32_t)max64(rounds, rounds_of(s, span));
    return rounds;
}

static uint32_t steps_per_round(const struct mesh_schedule *s)
{
    return schedule_is_one_step(s) || s->two_way || s->pattern == MESH_RETEST ? 1 : 2;
}

uint32_t schedule_steps(const struct mesh_schedule *s)
{
    return schedule_rounds(s) * steps_per_round(s);
}

static size_t paths_of(const struct mesh_schedule *s, struct span span)
{
    if (span.count < 2)
        return 0;
    if (is_ring(s))
        return span.count;
    if (s->pattern == MESH_INCAST)
        return span.count - 1;
    return (size_t)rounds_of(s, span) * (span.count / 2) * (s->two_way ? 1 : 2);
}

size_t schedule_paths(const struct mesh_schedule *s)
{
    size_t paths = s->lost_count;

    if (s->pattern == MESH_RETEST)
        return s->listed_count;
    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        paths += paths_of(s, span);
    return paths;
}

uint32_t schedule_idle_ranks(const struct mesh_schedule *s)
{
    uint32_t idle = 0;

    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        idle += span.count == 1;
    return idle;
}

void schedule_count_peers(const struct mesh_schedule *s, uint32_t *counts)
{
    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        for (uint32_t place = 0; place < span.count; place++)
            counts[s->members[span.start + place].rank] = span.count;
}

size_t schedule_largest_step(const struct mesh_schedule *s)
{
    return s->pattern == MESH_ALL_TO_ALL ? schedule_paths(s) : s->ranks;
}

/*
 * On a circle with an odd number of places, two places meet in the round that is their sum. That leaves one
 * alone in each round, which meets the place outside the circle, if there is one.
 */
static uint32_t partner_on_circle(uint32_t circle, uint32_t round, uint32_t place)
{
    if (place == circle)
        return (round % 2 ? round + circle : round) / 2;

    const uint32_t partner = (round + circle - place) % circle;
    return partner == place ? circle : partner;
}

/*
 * A sample takes rounds of that circle, so that no pair comes twice. Neighbouring rounds would join each
 * place only to its neighbours' partners. So they follow one another as x becomes 5x + 1 modulo a power of
 * two, which reaches every number once; those beyond the circle are passed over.
 */
static uint32_t scattered_round(uint32_t circle, uint32_t round)
{
    uint32_t modulus = 1, chosen = 0;

    while (modulus < circle)
        modulus *= 2;
    while (round) {
        chosen = (5 * chosen + 1) % modulus;
        round -= chosen < circle;
    }
    return chosen;
}

/* `count` for the place that is left out. */
static uint32_t partner_in_other_half(uint32_t count, uint32_t round, uint32_t place)
{
    const uint32_t half = count / 2, offset = half + round;

    if (place < half)
        return place + offset;
    if (place >= offset && place < offset + half)
        return place - offset;
    return count;
}

/* Each is the client of the first step in about half of its pairs. */
static bool is_first_client(uint32_t place, uint32_t other)
{
    return (place < other) == ((place + other) % 2 == 1);
}

static struct rank_pair pair_of(const struct mesh_schedule *s, struct span span, uint32_t client,
                                uint32_t server)
{
    return (struct rank_pair){.client = s->members[span.start + client].rank,
                              .server = s->members[span.start + server].rank};
}

static size_t list_disjoint_pairs(const struct mesh_schedule *s, struct span span, uint32_t step,
                                  struct rank_pair *pairs)
{
    const bool is_bisection = s->pattern == MESH_BISECTION, is_first_step = step % steps_per_round(s) == 0;
    uint32_t round = step / steps_per_round(s);
    size_t count = 0;

    if (round >= rounds_of(s, span))
        return 0;
    if (s->pattern == MESH_SAMPLE)
        round = scattered_round(circle_of(span), round);
    for (uint32_t place = 0; place < span.count; place++) {
        const uint32_t partner = is_bisection ? partner_in_other_half(span.count, round, place)
                                              : partner_on_circle(circle_of(span), round, place);
        const bool goes_first = is_bisection ? place < partner : is_first_client(place, partner);

        if (partner < span.count && goes_first == is_first_step)
            pairs[count++] = pair_of(s, span, place, partner);
    }
    return count;
}

static size_t list_pairs_at_once(const struct mesh_schedule *s, struct span span, struct rank_pair *pairs)
{
    size_t count = 0;

    for (uint32_t place = 0; span.count > 1 && place < span.count; place++) {
        if (is_ring(s))
            pairs[count++] = pair_of(s, span, place, (place + 1) % span.count);
        if (s->pattern == MESH_INCAST && place != s->receiver)
            pairs[count++] = pair_of(s, span, place, s->receiver);
        for (uint32_t step = 1; s->pattern == MESH_ALL_TO_ALL && step < span.count; step++)
            if (!s->two_way || is_first_client(place, (place + step) % span.count))
                pairs[count++] = pair_of(s, span, place, (place + step) % span.count);
    }
    return count;
}

size_t schedule_step(const struct mesh_schedule *s, uint32_t step, struct rank_pair *pairs)
{
    size_t count = 0;

    if (s->pattern == MESH_RETEST) {
        for (size_t i = 0; i < s->listed_count; i++)
            if (s->listed_steps[i] == step)
                pairs[count++] = s->listed[i];
        return count;
    }
    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        count += schedule_is_one_step(s) ? list_pairs_at_once(s, span, pairs + count)
                                         : list_disjoint_pairs(s, span, step, pairs + count);
    return count;
}

static int by_rail(const void *first, const void *second, void *context)
{
    const struct rail_member *a = first, *b = second;
    const struct mesh_end *ends = context;

    if (a->rail != b->rail)
        return a->rail < b->rail ? -1 : 1;
    return mesh_end_order(&ends[a->rank], &ends[b->rank]);
}

/* The seed is fixed, so that two runs on the same hosts measure the same paths, and can be compared. */
static void shuffle_rails(struct mesh_schedule *s)
{
    uint64_t seed = 0;

    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        for (uint32_t left = span.count; left > 1; left--) {
            struct rail_member *last = &s->members[span.start + left - 1];
            struct rail_member *chosen = &s->members[span.start + seeded_below(&seed, left)];
            const struct rail_member kept = *last;

            *last = *chosen;
            *chosen = kept;
        }
}

/* A rail with fewer than two ranks that work keeps all its members. */
static void set_aside_faulty(struct mesh_schedule *s, const struct rank_table *ranks,
                             struct rail_member *kept)
{
    uint32_t count = 0;

    for (struct span span = first_span(s); span.count; span = span_after(s, span)) {
        const struct rail_member *members = s->members + span.start;
        const uint32_t first = count;

        for (uint32_t i = 0; i < span.count; i++)
            if (ranks->info[members[i].rank].fault.status == STATUS_OK)
                kept[count++] = members[i];

        const uint32_t working = count - first;
        if (working < 2)
            count = first;
        for (uint32_t i = 0, next = 0; i < span.count; i++) {
            if (working < 2) {
                kept[count++] = members[i];
            } else if (ranks->info[members[i].rank].fault.status == STATUS_OK) {
                next++;
            } else {
                s->lost[s->lost_count++] = (struct rank_pair){
                    .client = kept[first + (next + working - 1) % working].rank, .server = members[i].rank};
                s->lost[s->lost_count++] = (struct rank_pair){.client = members[i].rank,
                                                              .server = kept[first + next % working].rank};
            }
        }
    }
    free(s->members);
    s->members = kept;
    s->ranks = count;
}

static bool list_members(struct mesh_schedule *s, const struct rank_table *ranks, struct error *error)
{
    /* A bisection or a collective on a single host takes all its ranks as one rail. */
    const bool has_rails =
        keeps_to_rails(s) && !((s->pattern == MESH_BISECTION || s->is_collective) && ranks->host_count == 1);

    s->members = calloc(ranks->count, sizeof *s->members);
    if (!s->members)
        return out_of_memory(error);
    s->ranks = ranks->count;
    for (uint32_t rank = 0; rank < ranks->count; rank++)
        s->members[rank] =
            (struct rail_member){.rail = has_rails ? (uint32_t)ranks->ends[rank].rail : 0, .rank = rank};
    if (keeps_to_rails(s))
        qsort_r(s->members, s->ranks, sizeof *s->members, by_rail, ranks->ends);
    if (s->pattern == MESH_SAMPLE)
        shuffle_rails(s);
    if (!is_ring(s) && s->pattern != MESH_BISECTION && !s->is_collective)
        return true;

    struct rail_member *kept = calloc(ranks->count, sizeof *kept);
    s->lost = calloc(2 * (size_t)ranks->count, sizeof *s->lost);
    if (!kept || !s->lost) {
        free(kept);
        return out_of_memory(error);
    }
    set_aside_faulty(s, ranks, kept);
    return true;
}

/* Each pair runs in the first step after those in which its ranks are busy. */
static bool place_listed(struct mesh_schedule *s, struct error *error)
{
    uint32_t *free_from = calloc(s->ranks, sizeof *free_from);

    s->listed_steps = calloc(s->listed_count + 1, sizeof *s->listed_steps);
    if (!free_from || !s->listed_steps) {
        free(free_from);
        return out_of_memory(error);
    }
    for (size_t i = 0; i < s->listed_count; i++) {
        const struct rank_pair pair = s->listed[i];
        const uint32_t step = (uint32_t)max64(free_from[pair.client], free_from[pair.server]);

        s->listed_steps[i] = step;
        free_from[pair.client] = step + 1;
        free_from[pair.server] = step + 1;
        s->listed_step_count = (uint32_t)max64(s->listed_step_count, step + 1);
    }
    free(free_from);
    return true;
}

bool schedule_open(struct mesh_schedule *s, const struct rank_table *ranks, struct error *error)
{
    if (ranks->count < 2)
        return fail(error, "mesh needs at least 2 ranks, and this job has 1; give it more hosts or tasks, or "
                           "a file of hosts as @FILE");
    if (s->pattern == MESH_ALL_TO_ALL && s->is_collective &&
        (ranks->host_count > 1 ? ranks->host_count : ranks->count) > MAX_ALL_TO_ALL)
        return fail(error, "alltoall takes up to %d ranks on a rail", MAX_ALL_TO_ALL);
    if (s->pattern == MESH_ALL_TO_ALL && !s->is_collective && ranks->count > MAX_ALL_TO_ALL)
        return fail(error, "all-to-all takes up to %d ranks, not %u; --pattern pairs covers the same paths",
                    MAX_ALL_TO_ALL, ranks->count);
    if (s->receiver >= ranks->count)
        return fail(error, "--receiver takes a rank from 0 to %u, not %u", ranks->count - 1, s->receiver);
    if (!list_members(s, ranks, error))
        return false;
    if (s->pattern == MESH_RETEST)
        return place_listed(s, error);
    if (!schedule_paths(s))
        return fail(error, "--pattern %s needs at least 2 hosts, and all ranks are on one",
                    mesh_pattern_names[s->pattern]);
    return true;
}

void schedule_close(struct mesh_schedule *s)
{
    free(s->members);
    free(s->listed_steps);
    free(s->lost);
}
