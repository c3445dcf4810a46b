#include "cmd/compare/pairs.h"

#include <stdlib.h>

/* One way to match. Each takes only the new sets that the ones before it left over. */
struct match_rule {
    unsigned parts;  /* of the place, where they tell points apart */
    bool loose;      /* automatic settings may differ */
    bool failed;     /* one side must have no figures, and the ends of a mesh path go by rank */
    bool reuses_old; /* the old set may be matched already; the new set must be the point's latest */
};

/* A run that reached no server knows no devices, and has the server's name as it was typed. */
static const struct match_rule rules[] = {
    {.parts = PLACE_ALL},
    {.parts = PLACE_ALL, .loose = true},
    {.parts = PLACE_HOSTS, .loose = true, .failed = true},
    {.parts = 1 << PLACE_CLIENT, .loose = true, .failed = true},
    {.parts = 1 << PLACE_CLIENT, .loose = true, .failed = true, .reuses_old = true},
};

struct identity {
    uint32_t key, kind, rail, peer;
    struct place place;
};

/* The latest set of each identity. */
struct set_index {
    struct intern_table identities;
    LIST(size_t) latest; /* by the identity's id: an index into the side's sets */
};

struct matcher {
    const struct results *results;
    const repeat_set_list *sets;
    unsigned varying[2], telling_parts;
    bool *matched[2];
    pair_list *pairs;
};

static struct identity identity_of(const struct matcher *matcher, const struct match_rule *rule,
                                   const struct csv_row *row)
{
    struct identity identity = {.key = rule->loose ? row->loose_key : row->key, .kind = row->kind};
    unsigned parts = rule->parts & matcher->telling_parts;

    if (csv_row_is_mesh(row) && !rule->failed) {
        parts = PLACE_HOSTS | 1 << PLACE_DEVICE | 1 << PLACE_SERVER_DEVICE;
        identity.peer = UINT32_MAX;
    } else {
        identity.rail = row->rail;
        identity.peer = row->peer;
    }
    for (enum place_part part = 0; part < PLACE_PARTS; part++)
        if (parts & 1U << part)
            identity.place.parts[part] = place_of(matcher->results, row)->parts[part];
    return identity;
}

static bool index_side(struct set_index *index, const struct matcher *matcher, const struct match_rule *rule,
                       int side)
{
    const struct repeat_set *sets = matcher->sets[side].items;

    for (size_t i = 0; i < matcher->sets[side].count; i++) {
        uint32_t id;

        if (matcher->matched[side][i] && !rule->reuses_old)
            continue;
        const struct identity identity = identity_of(matcher, rule, sets[i].rows);
        if (!intern_add(&index->identities, &identity, sizeof identity, &id))
            return false;
        if (id == index->latest.count && !list_add(&index->latest, i))
            return false;
        if (run_order(matcher->results, sets[i].rows->run, sets[index->latest.items[id]].rows->run) > 0)
            index->latest.items[id] = i;
    }
    return true;
}

/* SIZE_MAX if there is none. */
static size_t index_find(const struct set_index *index, const struct identity *identity)
{
    uint32_t id;

    if (!index->latest.items || !intern_find(&index->identities, identity, sizeof *identity, &id))
        return SIZE_MAX;
    return index->latest.items[id];
}

static bool rule_allows(const struct matcher *matcher, const struct match_rule *rule,
                        const struct point_pair *pair)
{
    if (!rule->failed)
        return true;
    /* In a fleet, an unknown server that failed is not any one of the others. */
    if (rule->reuses_old && matcher->varying[OLD] & 1 << PLACE_SERVER)
        return false;
    if (!repeats_is_measured(&pair->sides[NEW]))
        return true;
    return !rule->reuses_old && !repeats_is_measured(&pair->sides[OLD]);
}

static bool match_by(struct matcher *matcher, const struct match_rule *rule, const struct set_index index[2])
{
    for (size_t next = 0; next < matcher->sets[NEW].count; next++) {
        if (matcher->matched[NEW][next])
            continue;
        const struct identity identity = identity_of(matcher, rule, matcher->sets[NEW].items[next].rows);
        const size_t old = index_find(&index[OLD], &identity);
        if (old == SIZE_MAX || (rule->reuses_old && index_find(&index[NEW], &identity) != next))
            continue;
        const struct point_pair pair = {
            .sides = {matcher->sets[OLD].items[old], matcher->sets[NEW].items[next]}};
        if (!rule_allows(matcher, rule, &pair))
            continue;
        if (!list_add(matcher->pairs, pair))
            return false;
        matcher->matched[OLD][old] = true;
        matcher->matched[NEW][next] = true;
    }
    return true;
}

static bool apply_rule(struct matcher *matcher, const struct match_rule *rule)
{
    struct set_index index[2] = {0};
    bool ok = index_side(&index[OLD], matcher, rule, OLD);

    if (ok && rule->reuses_old)
        ok = index_side(&index[NEW], matcher, rule, NEW);
    if (ok)
        ok = match_by(matcher, rule, index);
    for (int side = OLD; side <= NEW; side++) {
        intern_free(&index[side].identities);
        free(index[side].latest.items);
    }
    return ok;
}

/* Sets the mask of the parts in which the two sides have a value in common. */
static bool find_shared_parts(const struct matcher *matcher, unsigned *shared)
{
    uint8_t *old_parts = calloc(matcher->results->texts.entries.count, 1);

    if (!old_parts)
        return false;
    for (int side = OLD; side <= NEW; side++)
        for (size_t i = 0; i < matcher->sets[side].count; i++)
            for (enum place_part part = 0; part < PLACE_PARTS; part++) {
                const struct csv_row *row = matcher->sets[side].items[i].rows;
                const uint32_t text = place_of(matcher->results, row)->parts[part];

                if (!part_is_known(matcher->results, row, part))
                    continue;
                if (side == OLD)
                    old_parts[text] |= (uint8_t)(1U << part);
                else
                    *shared |= old_parts[text] & 1U << part;
            }
    free(old_parts);
    return true;
}

/* A side with one value that the other lacks, such as a reference host, stands for all the other's values. */
static bool choose_telling_parts(struct matcher *matcher)
{
    unsigned *varying = matcher->varying, shared = 0;

    if (!varying_parts(matcher->results, &matcher->sets[OLD], &varying[OLD]) ||
        !varying_parts(matcher->results, &matcher->sets[NEW], &varying[NEW]) ||
        !find_shared_parts(matcher, &shared))
        return false;
    matcher->telling_parts = (varying[OLD] & varying[NEW]) | ((varying[OLD] | varying[NEW]) & shared);
    return true;
}

static bool add_unmatched(struct matcher *matcher, int side)
{
    for (size_t i = 0; i < matcher->sets[side].count; i++) {
        struct point_pair pair = {0};

        pair.sides[side] = matcher->sets[side].items[i];
        if (!matcher->matched[side][i] && !list_add(matcher->pairs, pair))
            return false;
    }
    return true;
}

static int by_line(const void *first, const void *second)
{
    const struct point_pair *a = first, *b = second;
    int order = ORDER(!a->sides[OLD].count, !b->sides[OLD].count);

    if (!order)
        order = ORDER(pair_either(a)->rows->line, pair_either(b)->rows->line);
    if (!order && pair_is_matched(a) && pair_is_matched(b))
        order = ORDER(a->sides[NEW].rows->line, b->sides[NEW].rows->line);
    return order;
}

bool pair_up(const struct results *results, const repeat_set_list sets[2], pair_list *pairs,
             unsigned *varying)
{
    struct matcher matcher = {
        .results = results,
        .sets = sets,
        .matched = {calloc(sets[OLD].count + 1, sizeof(bool)), calloc(sets[NEW].count + 1, sizeof(bool))},
        .pairs = pairs,
    };
    bool ok = matcher.matched[OLD] && matcher.matched[NEW] && choose_telling_parts(&matcher);

    for (size_t i = 0; ok && i < COUNT_OF(rules) && pairs->count < sets[NEW].count; i++)
        ok = apply_rule(&matcher, &rules[i]);
    for (int side = OLD; ok && side <= NEW; side++)
        ok = add_unmatched(&matcher, side);
    if (pairs->count)
        qsort(pairs->items, pairs->count, sizeof *pairs->items, by_line);
    *varying = matcher.varying[OLD] | matcher.varying[NEW];
    free(matcher.matched[OLD]);
    free(matcher.matched[NEW]);
    return ok;
}
