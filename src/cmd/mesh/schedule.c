#include "cmd/mesh/schedule.h"

/* Ranks that are paired only with each other: those of one rail, or in the pattern `pairs` all ranks. */
struct span {
    uint32_t start, count;
};

static bool keeps_to_rails(const struct mesh_schedule *s)
{
    return s->pattern == MESH_RAIL || s->pattern == MESH_BISECTION;
}

bool schedule_is_one_step(const struct mesh_schedule *s)
{
    return s->pattern != MESH_PAIRS && !keeps_to_rails(s);
}

/* Its count is 0 after the last. */
static struct span span_after(const struct mesh_schedule *s, struct span previous)
{
    const uint32_t start = previous.start + previous.count;
    uint32_t end = keeps_to_rails(s) ? start : s->ranks;

    while (end < s->ranks && s->members[end].rail == s->members[start].rail)
        end++;
    return (struct span){.start = start, .count = end - start};
}

static struct span first_span(const struct mesh_schedule *s)
{
    return span_after(s, (struct span){0});
}

/* A bisection of an odd number leaves one out, so it has a second round that leaves out another. */
static uint32_t rounds_of(const struct mesh_schedule *s, struct span span)
{
    if (span.count < 2)
        return 0;
    if (s->pattern == MESH_BISECTION)
        return 1 + span.count % 2;
    return span.count - 1 + span.count % 2;
}

bool schedule_is_possible(const struct mesh_schedule *s, struct error *error)
{
    if (s->ranks < 2)
        return fail(error, "mesh needs at least 2 ranks, and the launcher started 1; give it -n or -N");
    if (s->ranks > MAX_RANKS)
        return fail(error, "mesh takes up to %d ranks, not %u", MAX_RANKS, s->ranks);
    if (s->pattern == MESH_ALL_TO_ALL && s->ranks > MAX_ALL_TO_ALL)
        return fail(error, "all-to-all takes up to %d ranks, not %u; --pattern pairs covers the same paths",
                    MAX_ALL_TO_ALL, s->ranks);
    if (s->receiver >= s->ranks)
        return fail(error, "--receiver takes a rank from 0 to %u, not %u", s->ranks - 1, s->receiver);
    if (!schedule_paths(s))
        return fail(error, "--pattern %s needs at least 2 hosts, and all ranks are on one",
                    mesh_pattern_names[s->pattern]);
    return true;
}

uint32_t schedule_rounds(const struct mesh_schedule *s)
{
    uint32_t rounds = 1;

    if (schedule_is_one_step(s))
        return 1;
    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        rounds = (uint32_t)max64(rounds, rounds_of(s, span));
    return rounds;
}

static uint32_t steps_per_round(const struct mesh_schedule *s)
{
    return schedule_is_one_step(s) || s->two_way ? 1 : 2;
}

uint32_t schedule_steps(const struct mesh_schedule *s)
{
    return schedule_rounds(s) * steps_per_round(s);
}

size_t schedule_paths(const struct mesh_schedule *s)
{
    size_t pairs = 0;

    if (s->pattern == MESH_RING)
        return s->ranks;
    if (s->pattern == MESH_INCAST)
        return s->ranks - 1;
    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        pairs += (size_t)rounds_of(s, span) * (span.count / 2);
    return s->two_way ? pairs : 2 * pairs;
}

uint32_t schedule_idle_ranks(const struct mesh_schedule *s)
{
    uint32_t idle = 0;

    for (struct span span = first_span(s); span.count; span = span_after(s, span))
        idle += span.count == 1;
    return idle;
}

uint32_t schedule_max_servers(const struct mesh_schedule *s)
{
    return s->pattern == MESH_ALL_TO_ALL ? s->ranks - 1 : 1;
}

uint32_t schedule_max_clients(const struct mesh_schedule *s)
{
    return s->pattern == MESH_INCAST ? s->ranks - 1 : schedule_max_servers(s);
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

static uint32_t index_of(const struct mesh_schedule *s, uint32_t rank)
{
    uint32_t index = 0;

    if (!keeps_to_rails(s))
        return rank;
    while (s->members[index].rank != rank)
        index++;
    return index;
}

static uint32_t server_in_pair(const struct mesh_schedule *s, uint32_t step, uint32_t rank, uint32_t *server)
{
    const uint32_t index = index_of(s, rank), round = step / steps_per_round(s);
    struct span span = first_span(s);
    uint32_t partner;
    bool goes_first;

    while (index >= span.start + span.count)
        span = span_after(s, span);
    if (round >= rounds_of(s, span))
        return 0;

    const uint32_t place = index - span.start;
    if (s->pattern == MESH_BISECTION) {
        partner = partner_in_other_half(span.count, round, place);
        goes_first = place < partner;
    } else {
        partner = partner_on_circle(rounds_of(s, span), round, place);
        goes_first = is_first_client(place, partner);
    }
    if (partner >= span.count || goes_first != (step % steps_per_round(s) == 0))
        return 0;
    *server = keeps_to_rails(s) ? s->members[span.start + partner].rank : partner;
    return 1;
}

static uint32_t all_others(const struct mesh_schedule *s, uint32_t rank, uint32_t *servers)
{
    uint32_t count = 0;

    for (uint32_t step = 1; step < s->ranks; step++)
        if (!s->two_way || is_first_client(rank, (rank + step) % s->ranks))
            servers[count++] = (rank + step) % s->ranks;
    return count;
}

uint32_t schedule_servers(const struct mesh_schedule *s, uint32_t step, uint32_t rank, uint32_t *servers)
{
    switch (s->pattern) {
    case MESH_RING:
        *servers = (rank + 1) % s->ranks;
        return 1;
    case MESH_INCAST:
        *servers = s->receiver;
        return rank != s->receiver;
    case MESH_ALL_TO_ALL:
        return all_others(s, rank, servers);
    default:
        return server_in_pair(s, step, rank, servers);
    }
}
