/*
 * Retests a mesh in three passes, each of which gives a port at most one peer on its rail, in both
 * directions:
 *
 * 1. Each bad path that no cause explains is repeated, so that a fluke is outvoted.
 * 2. Each doubtful port meets a good one in another group, which shows whether the fault goes with the port.
 * 3. It meets one in its own group, which tells the port from the group's uplinks.
 */
#include "cmd/accept/retest.h"

#include "cmd/mesh/schedule.h"
#include "util/list.h"
#include "util/random.h"

#include <stdlib.h>
#include <string.h>

enum standing {
    GOOD,
    BEHIND_BAD_UPLINKS, /* good for a peer in its own group */
    DOUBTFUL,
    DEAD, /* no path of it works, so there is no doubt, and it is no peer */
};

struct port_state {
    enum standing standing;
    bool is_busy;      /* in the pass at hand */
    size_t peer_count; /* in this retest */
    uint32_t peers[RETEST_PASSES];
};

struct retest {
    const struct mesh_map *map;
    const struct mesh_finding *finding;
    struct port_state *ports;
    uint32_t *pair_keys; /* of the map's paths, sorted */
    struct buffer *pairs;
};

static uint32_t key_of(uint32_t a, uint32_t b)
{
    return a < b ? a << 16 | b : b << 16 | a;
}

static int by_key(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool have_met(const struct retest *retest, uint32_t a, uint32_t b)
{
    const uint32_t key = key_of(a, b);

    return bsearch(&key, retest->pair_keys, retest->map->path_count, sizeof key, by_key) != NULL;
}

static bool may_pair(const struct retest *retest, uint32_t a, uint32_t b)
{
    const struct port_state *port = &retest->ports[a];

    for (size_t i = 0; i < port->peer_count; i++)
        if (port->peers[i] == b)
            return false;
    return !port->is_busy && !retest->ports[b].is_busy;
}

static void add_pair(struct retest *retest, uint32_t a, uint32_t b)
{
    const struct rank_pair ways[] = {{.client = a, .server = b}, {.client = b, .server = a}};

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct port_state *port = &retest->ports[ways[i].client];

        port->is_busy = true;
        port->peers[port->peer_count++] = ways[i].server;
    }
    buffer_add(retest->pairs, ways, sizeof ways);
}

static void doubt_part(struct retest *retest, const struct mesh_cause *cause, const struct mesh_part *part)
{
    enum standing standing = DOUBTFUL;

    if (part->scope >= SCOPE_UPLINKS)
        standing = BEHIND_BAD_UPLINKS;
    else if (cause->failed == cause->paths && part->side == MESH_BOTH_SIDES && !cause->has_rival)
        standing = DEAD;
    for (uint32_t end = 0; end < retest->map->end_count; end++)
        if (mesh_part_holds(retest->map, part, end) && retest->ports[end].standing < standing)
            retest->ports[end].standing = standing;
}

static void doubt_unexplained_paths(struct retest *retest)
{
    const struct mesh_map *map = retest->map;

    for (const struct mesh_path *path = map->paths; path < map->paths + map->path_count; path++) {
        if (!mesh_path_is_unexplained(map, retest->finding, path))
            continue;
        retest->ports[path->from].standing = DOUBTFUL;
        retest->ports[path->to].standing = DOUBTFUL;
        if (may_pair(retest, path->from, path->to))
            add_pair(retest, path->from, path->to);
    }
}

/* 0 for a port that is no peer for this one. A good one comes first, and then one that it has not met. */
static int worth_as_peer(const struct retest *retest, uint32_t port, uint32_t peer, bool in_own_group)
{
    const struct mesh_end *own = &retest->map->ends[port], *other = &retest->map->ends[peer];

    if (other->rail != own->rail || retest->ports[peer].standing == DEAD || !may_pair(retest, port, peer) ||
        !strcmp(other->host, own->host))
        return 0;
    const bool shares_group = !strcmp(other->group, own->group);
    if (*own->group && shares_group != in_own_group)
        return 0;
    const bool is_good = retest->ports[peer].standing <= (shares_group ? BEHIND_BAD_UPLINKS : GOOD);
    return 1 + 2 * is_good + !have_met(retest, port, peer);
}

static void find_peers(struct retest *retest, enum standing standing, bool in_own_group)
{
    enum { BEST_WORTH = 4 };
    const uint32_t count = retest->map->end_count;

    for (uint32_t port = 0; port < count; port++) {
        /* The search starts at another place for each port, so that no good port serves them all. */
        const uint32_t start = (uint32_t)(scramble(port + GOLDEN_STEP) % count);
        uint32_t best = 0;
        int best_worth = 0;

        if (retest->ports[port].standing != standing || retest->ports[port].is_busy)
            continue;
        for (uint32_t i = 0; i < count && best_worth < BEST_WORTH; i++) {
            const int worth = worth_as_peer(retest, port, (start + i) % count, in_own_group);

            if (worth > best_worth) {
                best_worth = worth;
                best = (start + i) % count;
            }
        }
        if (best_worth)
            add_pair(retest, port, best);
    }
}

static void run_pass(struct retest *retest, bool in_own_group)
{
    for (uint32_t port = 0; port < retest->map->end_count; port++)
        retest->ports[port].is_busy = false;
    find_peers(retest, DOUBTFUL, in_own_group);
    find_peers(retest, BEHIND_BAD_UPLINKS, in_own_group);
}

static void choose(struct retest *retest)
{
    const struct mesh_map *map = retest->map;

    for (size_t i = 0; i < map->path_count; i++)
        retest->pair_keys[i] = key_of(map->paths[i].from, map->paths[i].to);
    qsort(retest->pair_keys, map->path_count, sizeof *retest->pair_keys, by_key);
    for (size_t i = 0; i < retest->finding->cause_count; i++) {
        const struct mesh_cause *cause = &retest->finding->causes[i];

        doubt_part(retest, cause, &cause->part);
        if (cause->has_rival)
            doubt_part(retest, cause, &cause->rival);
    }
    doubt_unexplained_paths(retest);
    run_pass(retest, false);
    run_pass(retest, true);
}

void choose_retests(void *unused, const struct mesh_map *map, const struct mesh_finding *finding,
                    struct buffer *pairs)
{
    struct retest retest = {map, finding, .pairs = pairs};

    (void)unused;
    /* If nothing works, or everything is slow, there is no good peer. */
    if (!finding->measured || finding->is_below_line_rate)
        return;
    retest.ports = calloc(map->end_count, sizeof *retest.ports);
    retest.pair_keys = calloc(map->path_count, sizeof *retest.pair_keys);
    if (retest.ports && retest.pair_keys)
        choose(&retest);
    else
        pairs->failed = true;
    free(retest.ports);
    free(retest.pair_keys);
}
