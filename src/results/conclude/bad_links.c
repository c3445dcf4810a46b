/*
 * Each hop of a bad label's route is a suspect: the link into that router, or for a dead label the link after
 * the last router that answered. The best suspect has the most bad labels and almost no good ones. The two
 * links of one spine carry the same labels, so between those the probes decide, by where their loss or their
 * delay begins.
 */
#include "results/conclude/bad_links.h"

#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { DIRECTIONS = 2, MOST_LINKS = 4, MOST_TIED = DIRECTIONS * MAX_HOPS, MOST_PATHS = 256 };

/* A lossy link now and then passes a label's one run, so a few good labels may cross it. */
enum { BAD_FOR_EACH_GOOD = 2 };

/* Fewer lost probes could be chance, and a shorter delay could be the router's own CPU. */
enum { FEWEST_LOST = 2, MANY_LOST = 8, LEAST_DELAY_US = 1000 };

#define SMALL_CHANCE 0.05

static const char *const direction_names[DIRECTIONS] = {"forward", "reverse"};
static const char *const health_names[] = {
    [LABEL_DEAD] = "dead", [LABEL_SLOW] = "slow", [LABEL_LOSSY] = "lossy"};
static const char *const health_titles[] = {
    [LABEL_DEAD] = "Dead", [LABEL_SLOW] = "Slow", [LABEL_LOSSY] = "Lossy"};

struct evidence {
    FILE *text;
    struct traced_label *labels;
    size_t count;
    router_namer *name_of;
    bool seeks_dead;         /* otherwise slow and lossy, since one fault causes both */
    bool is_symmetric;       /* as far as the good labels show, one returns over the links that it went by */
    size_t cuts[DIRECTIONS]; /* the dead links that have been named */
};

struct suspect {
    size_t direction, index;
    const struct route *route; /* of one bad label: the hop at the index is the suspect's */
    bool is_cut;               /* nothing after that hop answers */
    size_t bad, good;          /* the labels that fit it */
};

static bool is_sought(const struct evidence *e, const struct traced_label *label)
{
    if (label->is_explained)
        return false;
    return e->seeks_dead ? label->health == LABEL_DEAD
                         : label->health == LABEL_SLOW || label->health == LABEL_LOSSY;
}

static const char *address_at(const struct route *route, size_t index)
{
    return index < route->count ? route->hops[index].address : "";
}

static bool ends_at(const struct route *route, size_t index)
{
    for (size_t i = index + 1; i < route->count; i++)
        if (*address_at(route, i))
            return false;
    return index + 1 < route->count;
}

static bool fits(const struct suspect *s, const struct traced_label *label)
{
    const struct route *route = &label->routes[s->direction];

    return !strcmp(address_at(route, s->index), address_at(s->route, s->index)) &&
           (!s->is_cut || ends_at(route, s->index));
}

/* Probes that end before a router that never answers may have ended on either side of it. */
static bool is_answered_at(const struct evidence *e, size_t direction, size_t index)
{
    for (size_t i = 0; i < e->count; i++)
        if (*address_at(&e->labels[i].routes[direction], index))
            return true;
    return false;
}

/* The probes to one hop, of the suspect's bad labels or of the good ones. */
static struct hop probes_to(const struct evidence *e, const struct suspect *s, size_t index, bool of_good)
{
    struct hop sum = {0};

    for (const struct traced_label *label = e->labels; label < e->labels + e->count; label++) {
        const struct route *route = &label->routes[s->direction];
        const bool counts = of_good ? label->health == LABEL_GOOD : is_sought(e, label) && fits(s, label);

        if (!counts || !*address_at(route, index))
            continue;
        sum.sent += route->hops[index].sent;
        sum.lost += route->hops[index].lost;
        if (route->hops[index].least_us && (!sum.least_us || route->hops[index].least_us < sum.least_us))
            sum.least_us = route->hops[index].least_us;
    }
    return sum;
}

/*
 * A fault on the link into a router shows in the probes to it and to the next, and not in those to the one
 * before. A router that limits its ICMP, or is slow to answer, shows in its own alone.
 */
static bool loss_begins_at(const struct evidence *e, const struct suspect *s, struct phrase *why)
{
    const struct hop own = probes_to(e, s, s->index, false);
    const struct hop before = s->index ? probes_to(e, s, s->index - 1, false) : (struct hop){0};
    const struct hop after = probes_to(e, s, s->index + 1, false);

    if (own.lost < FEWEST_LOST || 2 * own.lost > own.sent || 4 * before.lost >= own.lost ||
        (after.sent && 8 * after.lost < own.lost && own.lost > MANY_LOST))
        return false;
    *why = phrase("%" PRId64 " of %" PRId64 " probes were lost there, and %" PRId64 " a hop before", own.lost,
                  own.sent, before.lost);
    return true;
}

/*
 * Slight loss on a link that all share makes some labels lossy by chance, and others clean or cleared. With
 * such labels on other routes, only many lost probes still speak against the suspect.
 */
static bool may_be_shared_loss(const struct evidence *e, const struct suspect *s)
{
    size_t elsewhere[LABEL_UNCLEAR + 1] = {0}, lossy = 0;

    for (const struct traced_label *label = e->labels; label < e->labels + e->count; label++) {
        if (fits(s, label))
            lossy += label->health == LABEL_LOSSY;
        else if (!label->is_explained)
            elsewhere[label->health]++;
    }
    if (!lossy || e->seeks_dead ||
        (elsewhere[LABEL_CLEARED] < lossy &&
         elsewhere[LABEL_CLEARED] + elsewhere[LABEL_LOSSY] <= elsewhere[LABEL_GOOD]))
        return false;
    return probes_to(e, s, s->index, false).lost < MANY_LOST || !loss_begins_at(e, s, &(struct phrase){""});
}

/* 0 for one that is no suspect. */
static int64_t score_of(const struct evidence *e, struct suspect *s)
{
    size_t good_elsewhere = 0;

    for (const struct traced_label *label = e->labels; label < e->labels + e->count; label++) {
        const bool is_good = label->health == LABEL_GOOD;

        if (fits(s, label)) {
            s->bad += is_sought(e, label);
            s->good += is_good;
        } else if (is_good && *address_at(&label->routes[s->direction], s->index)) {
            good_elsewhere++;
        }
    }
    if (!good_elsewhere || s->good * BAD_FOR_EACH_GOOD > s->bad || (e->seeks_dead && s->good))
        return 0;
    if (s->is_cut ? !is_answered_at(e, s->direction, s->index + 1) : may_be_shared_loss(e, s))
        return 0;
    /* Of two with the same labels, probes that end are the better evidence. */
    return 2 * (int64_t)(s->bad - s->good) + s->is_cut;
}

static bool have_same_labels(const struct evidence *e, const struct suspect *a, const struct suspect *b)
{
    for (const struct traced_label *label = e->labels; label < e->labels + e->count; label++)
        if (is_sought(e, label) && fits(a, label) != fits(b, label))
            return false;
    return true;
}

/* The suspects of one label that have the best score and the same bad labels. They are in the order of its
 * two routes. */
struct tie {
    struct suspect list[MOST_TIED];
    size_t count;
    int64_t score;
};

static struct tie best_of_label(const struct evidence *e, const struct traced_label *label)
{
    struct tie tie = {0};

    for (size_t direction = 0; direction < DIRECTIONS; direction++) {
        const struct route *route = &label->routes[direction];

        for (size_t index = 0; index < route->count; index++) {
            struct suspect s = {.direction = direction,
                                .index = index,
                                .route = route,
                                .is_cut = e->seeks_dead && ends_at(route, index)};
            const int64_t score = *address_at(route, index) ? score_of(e, &s) : 0;

            if (score > tie.score)
                tie = (struct tie){.score = score};
            if (score && score == tie.score && (!tie.count || have_same_labels(e, tie.list, &s)))
                tie.list[tie.count++] = s;
        }
    }
    return tie;
}

static struct tie best_of_all(const struct evidence *e)
{
    struct tie best = {0};

    for (const struct traced_label *label = e->labels; label < e->labels + e->count; label++) {
        if (!is_sought(e, label))
            continue;
        const struct tie tie = best_of_label(e, label);
        if (tie.score > best.score || (tie.score == best.score && tie.count > best.count))
            best = tie;
    }
    return best;
}

static int64_t extra_delay_us(const struct evidence *e, const struct suspect *s, size_t index)
{
    const int64_t bad = probes_to(e, s, index, false).least_us, good = probes_to(e, s, index, true).least_us;

    return bad && good ? bad - good : 0;
}

static bool delay_begins_at(const struct evidence *e, const struct suspect *s, struct phrase *why)
{
    const int64_t own = extra_delay_us(e, s, s->index),
                  before = s->index ? extra_delay_us(e, s, s->index - 1) : 0;
    const bool has_next = probes_to(e, s, s->index + 1, false).least_us;

    if (own < LEAST_DELAY_US || 2 * before >= own ||
        (has_next && 2 * extra_delay_us(e, s, s->index + 1) < own))
        return false;
    *why = phrase("probes take %s longer from there on", show_time((double)(own * MICROSECOND)).text);
    return true;
}

/*
 * Probes also seem to end where only the next router's answer is lost, on a dead link of the opposite
 * direction. That is likely if the router has just one way on, and other labels pass there.
 */
static bool may_have_lost_answer(const struct evidence *e, const struct suspect *s)
{
    const char *next = NULL;

    for (const struct traced_label *label = e->labels; label < e->labels + e->count; label++) {
        const struct route *route = &label->routes[s->direction];
        const char *address = address_at(route, s->index + 1);

        if (strcmp(address_at(route, s->index), address_at(s->route, s->index)) != 0 || !*address)
            continue;
        if (next && strcmp(next, address) != 0)
            return false;
        next = address;
    }
    return next != NULL;
}

/* Leaves the suspects at which the probes' trouble begins, the first of each direction, if there are any. */
static struct phrase break_tie(const struct evidence *e, struct tie *tie)
{
    struct phrase why = {""};
    size_t kept = 0;

    for (size_t i = 0; i < tie->count; i++) {
        const struct suspect s = tie->list[i];

        if (kept && tie->list[kept - 1].direction == s.direction)
            continue;
        if (e->seeks_dead ? s.is_cut && !e->is_symmetric && !may_have_lost_answer(e, &s)
                          : delay_begins_at(e, &s, &why) || loss_begins_at(e, &s, &why))
            tie->list[kept++] = s;
    }
    if (kept)
        tie->count = kept;
    return why;
}

/*
 * Where the hash is symmetric, a label takes the same links both ways. A router's answer returns over the
 * link that the probe came by, so that link may then be the suspect in both directions.
 */
static bool is_one_link(const struct evidence *e, const struct tie *tie)
{
    const struct suspect *a = &tie->list[0], *b = &tie->list[1];

    return e->is_symmetric && tie->count == 2 && a->direction != b->direction &&
           a->route->count == b->route->count &&
           a->index + a->is_cut + b->index + b->is_cut == a->route->count;
}

/* The leading bits that two addresses share, or 0 if either is unknown. */
static int common_bits(const char *a, const char *b)
{
    struct subnet first, second;

    if (!subnet_parse(a, &first) || !subnet_parse(b, &second))
        return 0;
    while (first.bits && !subnet_holds(&first, &second.address))
        first.bits--;
    return first.bits;
}

/* How much two routes of opposite directions look like one path: the two ends of a link share a subnet. */
static int likeness(const struct route *a, const struct route *b, size_t index)
{
    const size_t mirrored = a->count - 1 - index;
    const int same_router = common_bits(address_at(a, index), address_at(b, mirrored));
    const int link_before = common_bits(address_at(a, index), address_at(b, mirrored + 1));
    const int link_after = common_bits(address_at(a, index + 1), address_at(b, mirrored));

    return (int)max64(same_router, max64(link_before, link_after));
}

static size_t known_hops(const struct route *route)
{
    size_t known = 0;

    for (size_t i = 0; i < route->count; i++)
        known += *address_at(route, i) != '\0';
    return known;
}

/* For each address that answered at that distance, the most complete route through it. Returns their number.
 */
static size_t list_routers(const struct evidence *e, size_t direction, size_t index,
                           const struct route *routes[MOST_PATHS])
{
    size_t count = 0;

    for (size_t i = 0; i < e->count && count < MOST_PATHS; i++) {
        const struct route *route = &e->labels[i].routes[direction];
        size_t place = 0;

        if (!*address_at(route, index))
            continue;
        while (place < count && strcmp(address_at(routes[place], index), address_at(route, index)) != 0)
            place++;
        if (place == count)
            routes[count++] = route;
        else if (known_hops(route) > known_hops(routes[place]))
            routes[place] = route;
    }
    return count;
}

/* Of one path among that many, that no label takes it. */
static double chance_of_missing(const struct evidence *e, size_t paths)
{
    return pow(1 - 1 / (double)paths, (double)e->count);
}

/*
 * No probe reaches the router behind a dead link, but the opposite direction comes through it. If several
 * routers answer at that distance, it is the one whose addresses are least like any that this direction saw.
 * NULL unless one stands out, and this direction can hardly have missed it by chance.
 */
static const char *router_behind(const struct evidence *e, const struct suspect *s)
{
    const size_t mirrored = s->route->count - 2 - s->index;
    const struct route *seen[MOST_PATHS], *candidates[MOST_PATHS];
    const size_t seen_count = list_routers(e, s->direction, s->index + 1, seen);
    const size_t count = list_routers(e, 1 - s->direction, mirrored, candidates);
    const char *found = NULL;
    int64_t least = INT64_MAX;

    if (count > 1 && (count != seen_count + 1 || chance_of_missing(e, count) > SMALL_CHANCE))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        int64_t like = 0;

        if (candidates[i]->count != s->route->count)
            return NULL;
        for (size_t k = 0; k < seen_count; k++)
            like = max64(like, likeness(seen[k], candidates[i], s->index + 1));
        if (like <= least)
            found = like < least ? address_at(candidates[i], mirrored) : NULL;
        least = min64(least, like);
    }
    return found;
}

static void tell_router(const struct evidence *e, const char *address)
{
    const struct phrase name = address && *address ? e->name_of(address) : (struct phrase){""};

    fputs(address && *address ? address : "a router that does not answer", e->text);
    if (*name.text)
        fprintf(e->text, " (%s)", name.text);
}

static const char *router_before(const struct evidence *e, const struct suspect *s)
{
    for (const struct traced_label *label = e->labels; label < e->labels + e->count; label++)
        if (fits(s, label) && *address_at(&label->routes[s->direction], s->index - 1))
            return address_at(&label->routes[s->direction], s->index - 1);
    return NULL;
}

static void tell_near_end(const struct evidence *e, const struct suspect *s)
{
    if (s->is_cut)
        tell_router(e, address_at(s->route, s->index));
    else if (s->index)
        tell_router(e, router_before(e, s));
    else
        fputs(s->direction ? "the server" : "the client", e->text);
}

static void tell_link(const struct evidence *e, const struct suspect *s)
{
    fputs("from ", e->text);
    tell_near_end(e, s);
    fputs(" to ", e->text);
    tell_router(e, s->is_cut ? router_behind(e, s) : address_at(s->route, s->index));
    fprintf(e->text, ", %s", direction_names[s->direction]);
}

/* Each direction's probes give the address of the end at which they come in, unless the link is dead. */
static void tell_both_ends(const struct evidence *e, const struct tie *tie)
{
    for (size_t i = 0; i < DIRECTIONS; i++) {
        const struct suspect *opposite = &tie->list[1 - i];

        fputs(i ? " and " : "between ", e->text);
        if (opposite->is_cut)
            tell_near_end(e, &tie->list[i]);
        else
            tell_router(e, address_at(opposite->route, opposite->index));
    }
    fputs(", in one direction or both", e->text);
}

/* Marks the suspect's labels as explained, and returns the word for them. */
static enum label_health explain(struct evidence *e, const struct suspect *s)
{
    size_t lossy = 0;

    for (struct traced_label *label = e->labels; label < e->labels + e->count; label++) {
        if (fits(s, label) && is_sought(e, label)) {
            label->is_explained = true;
            lossy += label->health == LABEL_LOSSY;
        }
    }
    if (e->seeks_dead)
        return LABEL_DEAD;
    return 2 * lossy >= s->bad ? LABEL_LOSSY : LABEL_SLOW;
}

static void mark_cut(struct evidence *e, const struct suspect *s)
{
    for (struct traced_label *label = e->labels; label < e->labels + e->count; label++)
        label->is_cut[s->direction] |= s->is_cut && fits(s, label);
    e->cuts[s->direction] += s->is_cut;
}

static size_t count_health(const struct evidence *e, enum label_health health)
{
    size_t count = 0;

    for (size_t i = 0; i < e->count; i++)
        count += e->labels[i].health == health;
    return count;
}

static void tell_finding(struct evidence *e, const struct tie *tie, const char *why)
{
    const struct suspect *first = tie->list;
    const enum label_health health = explain(e, first);

    if (is_one_link(e, tie)) {
        fprintf(e->text, "%s link: ", health_titles[health]);
        tell_both_ends(e, tie);
    } else if (tie->count == 1) {
        fprintf(e->text, "%s link: ", health_titles[health]);
        tell_link(e, first);
    } else {
        fprintf(e->text, "The evidence fits %zu links, of which one is %s: ", tie->count,
                health_names[health]);
        for (size_t i = 0; i < tie->count; i++) {
            fputs(i ? "; or " : "", e->text);
            tell_link(e, &tie->list[i]);
        }
    }
    for (size_t i = 0; i < tie->count; i++)
        mark_cut(e, &tie->list[i]);
    fprintf(e->text, ". %s %zu bad label%s and %zu of the %zu good ones%s%s.\n",
            first->is_cut ? "Probes end there for" : "It is on the route of", first->bad,
            plural((int64_t)first->bad), first->good, count_health(e, LABEL_GOOD), *why ? "; " : "", why);
}

static size_t count_sought(const struct evidence *e)
{
    size_t count = 0;

    for (size_t i = 0; i < e->count; i++)
        count += is_sought(e, &e->labels[i]);
    return count;
}

/* Returns how many labels no link explains. */
static size_t tell_links(struct evidence *e)
{
    for (size_t named = 0; named < MOST_LINKS; named++) {
        struct tie tie = best_of_all(e);

        if (!tie.count)
            break;
        const struct phrase why = break_tie(e, &tie);
        /* Some hop of a single label is often on no other's route, which alone shows nothing. */
        if (tie.list->bad == 1 && !tie.list->is_cut && !*why.text && count_sought(e) > 1)
            break;
        tell_finding(e, &tie, tie.list->is_cut ? "each address names a router, and not its port" : why.text);
    }
    return count_sought(e);
}

static bool may_be_one_path(const struct route *a, const struct route *b)
{
    for (size_t i = 0; i < MAX_HOPS; i++)
        if (*address_at(a, i) && *address_at(b, i) && strcmp(address_at(a, i), address_at(b, i)) != 0)
            return false;
    return true;
}

static bool has_symmetric_hash(const struct traced_label *labels, size_t count)
{
    const struct route *paths[MOST_PATHS];
    size_t known = 0;

    for (const struct traced_label *label = labels; label < labels + count && known < MOST_PATHS; label++) {
        const struct route *routes = label->routes;
        bool is_new = label->health == LABEL_GOOD && known_hops(&routes[0]) == routes[0].count &&
                      known_hops(&routes[1]) == routes[1].count && routes[0].count && routes[1].count;

        for (size_t k = 0; is_new && k < known; k++) {
            is_new = !may_be_one_path(&routes[0], &paths[k][0]);
            if (is_new == may_be_one_path(&routes[1], &paths[k][1]))
                return false;
        }
        if (is_new)
            paths[known++] = routes;
    }
    return true;
}

/* The most complete routes come first, so that one with silent hops counts only if it fits none of them. */
static size_t count_paths(const struct evidence *e, size_t direction)
{
    const struct route *paths[MOST_PATHS];
    size_t count = 0;

    for (size_t known = MAX_HOPS; known; known--)
        for (size_t i = 0; i < e->count && count < MOST_PATHS; i++) {
            const struct route *route = &e->labels[i].routes[direction];
            bool is_new = known_hops(route) == known && !e->labels[i].is_cut[direction];

            for (size_t k = 0; is_new && k < count; k++)
                is_new = !may_be_one_path(route, paths[k]);
            if (is_new)
                paths[count++] = route;
        }
    return count + e->cuts[direction];
}

static void tell_coverage(const struct evidence *e)
{
    const size_t forward = count_paths(e, 0), reverse = count_paths(e, 1);
    const double missed = chance_of_missing(e, 1 + (forward > reverse ? forward : reverse));

    if (!forward && !reverse)
        return;
    fprintf(e->text,
            "The labels took %zu distinct path%s forward and %zu in reverse. Were there one more, they would "
            "miss it with a chance of ",
            forward, plural((int64_t)forward), reverse);
    if (missed < 0.001)
        fputs("under 0.1%.\n", e->text);
    else
        fprintf(e->text, "%.1f%%%s.\n", 100 * missed,
                missed > SMALL_CHANCE ? "; more --flows lowers that" : "");
}

static bool has_unexplained_loss(const struct evidence *e)
{
    for (size_t i = 0; i < e->count; i++)
        if (e->labels[i].health == LABEL_LOSSY && !e->labels[i].is_explained)
            return true;
    return false;
}

void tell_bad_links(FILE *text, struct traced_label *labels, size_t count, router_namer *name_of)
{
    struct evidence e = {.text = text,
                         .labels = labels,
                         .count = count,
                         .name_of = name_of,
                         .seeks_dead = true,
                         .is_symmetric = has_symmetric_hash(labels, count)};
    size_t unexplained = tell_links(&e), hops = 0, answered = 0;

    e.seeks_dead = false;
    unexplained += tell_links(&e);
    for (size_t i = 0; i < count; i++)
        for (size_t direction = 0; direction < DIRECTIONS; direction++) {
            hops += labels[i].routes[direction].count;
            answered += labels[i].is_cut[direction] ? labels[i].routes[direction].count
                                                    : known_hops(&labels[i].routes[direction]);
        }
    if (unexplained && !hops)
        fputs("No router was seen between the hosts: the link may be one of a bond, or between switches that "
              "do not route.\n",
              text);
    else if (unexplained)
        fprintf(text,
                "Cannot tell which link is at fault for %zu bad label%s: no hop sets %s apart from the good "
                "ones.\n",
                unexplained, plural((int64_t)unexplained), unexplained == 1 ? "it" : "them");
    if (has_unexplained_loss(&e))
        fputs("The loss may also be slight, and on a link that all labels share, such as a host's cable.\n",
              text);
    /* A dead link also takes some of the routers' own answers. */
    if (10 * answered < 7 * hops || (unexplained && answered < hops))
        fprintf(text, "Routers answered for %zu of %zu hops: the others are silent, or limit their ICMP.\n",
                answered, hops);
    tell_coverage(&e);
}
