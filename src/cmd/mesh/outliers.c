#include "cmd/mesh/outliers.h"

#include "stats/histogram.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Quantiles come from histograms, which need neither a copy of the figures nor a sort. */
#define STEPS_PER_UNIT 1e6

enum { SENT, RECEIVED };

struct tally_of_rank {
    size_t paths[2], bad[2];
    /* On a host's first rank, for the whole host. */
    size_t host_paths, host_bad;
    uint32_t host_ranks, host_accused;
};

struct search {
    const struct path_map *map;
    struct outliers *found;
    struct tally_of_rank *tallies;
    size_t bad_count; /* unexplained, at the front of the paths */
    uint32_t host_count;
};

static bool is_within_a_host(const struct path_map *map, const struct path_result *path)
{
    return map->hosts[path->from] == map->hosts[path->to];
}

static double quantile(const struct histogram *histogram, double share)
{
    const uint64_t count = histogram_count(histogram);
    uint64_t seen = 0;

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        if ((double)(seen += histogram->buckets[i]) > share * (double)count)
            return fmin(fmax(histogram_middle_ns(histogram, i), (double)histogram->min),
                        (double)histogram->max) /
                   STEPS_PER_UNIT;
    return NAN;
}

static void take_measure(const struct path_map *map, struct histogram kinds[2], struct outliers *found)
{
    histogram_clear(&kinds[0], 1);
    histogram_clear(&kinds[1], 1);
    for (const struct path_result *path = map->paths; path < map->paths + map->count; path++)
        if (!isnan(path->figure))
            histogram_record(&kinds[is_within_a_host(map, path)],
                             (uint64_t)fmin(fmax(path->figure * STEPS_PER_UNIT, 0), 1e19));
    for (size_t i = 0; i < 2; i++)
        found->usual[i] = quantile(&kinds[i], map->lower_is_better ? 0.2499 : 0.75);
    histogram_merge(&kinds[0], &kinds[1]);
    found->measured = histogram_count(kinds);
    found->median = quantile(kinds, 0.5);
    found->worst = (double)(map->lower_is_better ? kinds->max : kinds->min) / STEPS_PER_UNIT;
    found->best = (double)(map->lower_is_better ? kinds->min : kinds->max) / STEPS_PER_UNIT;
}

/* As a share of the usual figure. A failure is the worst of all. */
static double shortfall(const struct search *s, const struct path_result *path)
{
    const double ratio = path->figure / s->found->usual[is_within_a_host(s->map, path)];

    return isnan(path->figure) ? INFINITY : s->map->lower_is_better ? ratio - 1 : 1 - ratio;
}

static void count_bad(const struct search *s, const struct path_result *path, int change)
{
    s->tallies[path->from].bad[SENT] += (size_t)change;
    s->tallies[path->to].bad[RECEIVED] += (size_t)change;
    s->tallies[s->map->hosts[path->from]].host_bad += (size_t)change;
    if (!is_within_a_host(s->map, path))
        s->tallies[s->map->hosts[path->to]].host_bad += (size_t)change;
}

static void keep_the_bad(struct search *s)
{
    const struct path_map *map = s->map;

    for (uint32_t rank = 0; rank < map->ranks; rank++)
        s->host_count += !s->tallies[map->hosts[rank]].host_ranks++;
    for (const struct path_result *path = map->paths; path < map->paths + map->count; path++) {
        s->tallies[path->from].paths[SENT]++;
        s->tallies[path->to].paths[RECEIVED]++;
        s->tallies[map->hosts[path->from]].host_paths++;
        s->tallies[map->hosts[path->to]].host_paths += !is_within_a_host(map, path);
        if (shortfall(s, path) > map->tolerance) {
            count_bad(s, path, 1);
            map->paths[s->bad_count++] = *path;
        }
    }
    s->found->failed = map->count - s->found->measured;
    s->found->slow = s->bad_count - s->found->failed;
}

/* One that is on every path, as an incast's receiver is, is on the good ones too. */
static bool is_accused(const struct search *s, const struct tally_of_rank *t)
{
    return t->bad[SENT] + t->bad[RECEIVED] >= 2 && t->paths[SENT] + t->paths[RECEIVED] < s->map->count &&
           (2 * t->bad[SENT] > t->paths[SENT] || 2 * t->bad[RECEIVED] > t->paths[RECEIVED]);
}

static void accuse_hosts(const struct search *s)
{
    for (uint32_t rank = 0; rank < s->map->ranks; rank++)
        s->tallies[rank].host_accused = 0;
    for (uint32_t rank = 0; rank < s->map->ranks; rank++)
        s->tallies[s->map->hosts[rank]].host_accused += is_accused(s, &s->tallies[rank]);
}

/* The one that explains the most. Of only two hosts, either could be at fault. */
static bool choose_suspect(const struct search *s, struct suspect *suspect)
{
    size_t most = 0;

    accuse_hosts(s);
    for (uint32_t rank = 0; rank < s->map->ranks; rank++) {
        const struct tally_of_rank *own = &s->tallies[rank], *host = &s->tallies[s->map->hosts[rank]];
        const size_t own_bad = own->bad[SENT] + own->bad[RECEIVED];
        const bool all = host->host_ranks > 1 && host->host_accused == host->host_ranks;
        const bool whole = all && s->host_count > 2;
        const bool is_in_doubt =
            all && s->host_count == 2 && own_bad < own->paths[SENT] + own->paths[RECEIVED];
        const size_t bad = whole ? host->host_bad : own_bad;

        if (is_accused(s, own) && bad > most && !is_in_doubt) {
            most = bad;
            *suspect = (struct suspect){
                .rank = rank,
                .whole_host = whole,
                .paths = whole ? host->host_paths : own->paths[SENT] + own->paths[RECEIVED],
            };
        }
    }
    return most;
}

static bool is_part_of(const struct path_map *map, const struct suspect *suspect, uint32_t rank)
{
    return suspect->whole_host ? map->hosts[rank] == map->hosts[suspect->rank] : rank == suspect->rank;
}

static void explain(struct search *s, struct suspect *suspect)
{
    struct path_result *paths = s->map->paths;
    size_t kept = 0;
    double sum = 0;

    for (size_t i = 0; i < s->bad_count; i++) {
        const struct path_result path = paths[i];
        const bool sent = is_part_of(s->map, suspect, path.from);
        const bool received = is_part_of(s->map, suspect, path.to);

        if (!sent && !received) {
            paths[kept++] = path;
            continue;
        }
        count_bad(s, &path, -1);
        suspect->sent += sent;
        suspect->received += received;
        *(isnan(path.figure) ? &suspect->failed : &suspect->slow) += 1;
        sum += isnan(path.figure) ? 0 : path.figure;
    }
    suspect->slow_mean = suspect->slow ? sum / (double)suspect->slow : NAN;
    s->bad_count = kept;
}

static void keep_stray(const struct search *s, const struct path_result *path)
{
    struct outliers *found = s->found;
    size_t place = found->stray_count;

    for (; place && shortfall(s, path) > shortfall(s, &found->strays[place - 1]); place--)
        if (place < MAX_STRAYS)
            found->strays[place] = found->strays[place - 1];
    if (place < MAX_STRAYS)
        found->strays[place] = *path;
    found->stray_count += found->stray_count < MAX_STRAYS;
}

bool outliers_find(const struct path_map *map, struct outliers *found, struct error *error)
{
    struct search s = {map, found, calloc(map->ranks, sizeof *s.tallies), 0, 0};
    struct histogram *kinds = calloc(2, sizeof *kinds);
    const bool ok = (s.tallies && kinds) || out_of_memory(error);

    memset(found, 0, sizeof *found);
    if (ok) {
        take_measure(map, kinds, found);
        keep_the_bad(&s);
        while (found->measured && found->suspect_count < MAX_SUSPECTS &&
               choose_suspect(&s, &found->suspects[found->suspect_count]))
            explain(&s, &found->suspects[found->suspect_count++]);
        for (; found->unexplained < s.bad_count; found->unexplained++)
            keep_stray(&s, &map->paths[found->unexplained]);
    }
    free(kinds);
    free(s.tallies);
    return ok;
}
