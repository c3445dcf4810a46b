#include "cmd/mesh/schedule.h"

const char *const mesh_pattern_names[] = {"pairs", "ring", "incast", "all-to-all", NULL};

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
    return true;
}

uint32_t schedule_rounds(const struct mesh_schedule *s)
{
    return s->pattern == MESH_PAIRS ? s->ranks - 1 + s->ranks % 2 : 1;
}

static uint32_t steps_per_round(const struct mesh_schedule *s)
{
    return s->pattern == MESH_PAIRS && !s->two_way ? 2 : 1;
}

uint32_t schedule_steps(const struct mesh_schedule *s)
{
    return schedule_rounds(s) * steps_per_round(s);
}

size_t schedule_paths(const struct mesh_schedule *s)
{
    if (s->pattern == MESH_RING || s->pattern == MESH_INCAST)
        return s->ranks - (s->pattern == MESH_INCAST);
    return (size_t)s->ranks * (s->ranks - 1) / (s->two_way ? 2 : 1);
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
 * On a circle with an odd number of places, two ranks meet in the round that is their sum. That leaves one
 * alone in each round, who meets the rank outside the circle, if there is one.
 */
static uint32_t partner_of(const struct mesh_schedule *s, uint32_t round, uint32_t rank)
{
    const uint32_t places = schedule_rounds(s);

    if (rank == places)
        return (round % 2 ? round + places : round) / 2;
    const uint32_t partner = (round + places - rank) % places;
    return partner == rank ? places : partner;
}

/* Each rank is the client of the first step in about half of its pairs. */
static bool is_first_client(uint32_t rank, uint32_t other)
{
    return (rank < other) == ((rank + other) % 2 == 1);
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
    case MESH_PAIRS:
        *servers = partner_of(s, step / steps_per_round(s), rank);
        return *servers < s->ranks && is_first_client(rank, *servers) == (step % steps_per_round(s) == 0);
    case MESH_RING:
        *servers = (rank + 1) % s->ranks;
        return 1;
    case MESH_INCAST:
        *servers = s->receiver;
        return rank != s->receiver;
    default:
        return all_others(s, rank, servers);
    }
}
