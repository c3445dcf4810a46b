/* Puts the finding of a mesh into words. */
#include "results/conclude/mesh.h"

#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct phrase mesh_figure_show(const struct point *point, double figure)
{
    switch (mesh_figure(point)) {
    case FIGURE_GBIT:
        return phrase("%s Gbit/s", show_figure(figure).text);
    case FIGURE_RATE:
        return phrase("%s msg/s", show_amount(figure).text);
    default:
        return show_time(figure);
    }
}

#define SAY(words, ...) text_append((words).text, sizeof(words).text, __VA_ARGS__)

struct mesh_words mesh_line_rate_evidence(const struct mesh_map *map, const struct mesh_finding *finding)
{
    struct mesh_words words = {""};

    SAY(words, "its usual path reaches %s, which is %.0f%% of ",
        mesh_figure_show(&map->point, finding->usual).text, 100 * finding->usual / finding->path_limit);
    if (finding->path_limit != finding->line_gbit_per_s)
        SAY(words, "the %s that a path can have at ",
            mesh_figure_show(&map->point, finding->path_limit).text);
    SAY(words, "the line rate of %g Gbit/s", finding->line_gbit_per_s);
    return words;
}

struct phrase mesh_end_name(const struct mesh_map *map, uint32_t index)
{
    const struct mesh_end *end = &map->ends[index];
    bool is_shared = false;

    for (const struct mesh_end *other = map->ends; other < map->ends + map->end_count; other++)
        is_shared |= other != end && !strcmp(other->host, end->host) && !strcmp(other->device, end->device);
    if (*end->device && !is_shared)
        return phrase("%s/%s", end->host, end->device);
    return phrase("%s/%" PRId64 " (%s)", end->host, end->rank, *end->device ? end->device : "no device");
}

struct mesh_words mesh_part_name(const struct mesh_map *map, const struct mesh_part *part)
{
    static const char *const sides[] = {
        [MESH_BOTH_SIDES] = "", [MESH_SENDING] = ", sending", [MESH_RECEIVING] = ", receiving"};
    const struct mesh_end *end = &map->ends[part->end];
    struct mesh_words words = {""};

    switch (part->scope) {
    case SCOPE_PORT:
        SAY(words, "%s", mesh_end_name(map, part->end).text);
        break;
    case SCOPE_HOST:
        SAY(words, "%s (every rank)", end->host);
        break;
    case SCOPE_RAIL:
        SAY(words, "rail %" PRIu32, part->rail);
        if (*end->device)
            SAY(words, " (%s on %s)", end->device, end->host);
        break;
    case SCOPE_UPLINKS:
        SAY(words, "the uplinks of %s", end->group);
        break;
    default:
        SAY(words, "the links between all groups");
        break;
    }
    SAY(words, "%s", sides[part->side]);
    return words;
}

struct mesh_words mesh_cause_evidence(const struct mesh_map *map, const struct mesh_finding *finding,
                                      const struct mesh_cause *cause)
{
    const double line_gbit_per_s = map->ends[cause->part.end].line_gbit_per_s;
    struct mesh_words words = {""};

    SAY(words, "of its %zu %spaths", cause->paths, cause->overlaps_earlier ? "other " : "");
    if (cause->failed)
        SAY(words, " %zu failed%s", cause->failed, cause->slow ? " and" : "");
    if (cause->slow)
        SAY(words, " %zu %s slow, at %s against %s", cause->slow, cause->slow == 1 ? "is" : "are",
            mesh_figure_show(&map->point, cause->slow_mean).text,
            mesh_figure_show(&map->point, cause->usual).text);
    if (cause->lossy)
        SAY(words, "%s %zu lose%s packets", cause->failed || cause->slow ? ", and" : "", cause->lossy,
            cause->lossy == 1 ? "s" : "");
    if (cause->part.scope <= SCOPE_RAIL && line_gbit_per_s < finding->line_gbit_per_s)
        SAY(words, "; its line rate is %g Gbit/s, not %g", line_gbit_per_s, finding->line_gbit_per_s);
    return words;
}

static void print_cause(const struct mesh_map *map, const struct mesh_finding *finding,
                        const struct mesh_cause *cause, FILE *out)
{
    fprintf(out, "suspect %s", mesh_part_name(map, &cause->part).text);
    if (cause->part.scope == SCOPE_RAIL && cause->slow + cause->failed == cause->paths)
        fputs(", on every host", out);
    if (cause->has_rival)
        fprintf(out, ", or %s", mesh_part_name(map, &cause->rival).text);
    fprintf(out, ": %s\n", mesh_cause_evidence(map, finding, cause).text);
}

struct mesh_words mesh_pair_evidence(const struct mesh_map *map, const struct mesh_pair *pair)
{
    const bool has_failed = isnan(pair->path.figure);
    const char *symptom = pair->path.is_lossy ? "lossy" : "slow";
    struct mesh_words words = {""};

    SAY(words, "%s %s>%s", has_failed ? "failed" : symptom, mesh_end_name(map, pair->path.from).text,
        mesh_end_name(map, pair->path.to).text);
    if (!has_failed)
        SAY(words, ": %s against %s", mesh_figure_show(&map->point, pair->path.figure).text,
            mesh_figure_show(&map->point, pair->usual).text);
    if (pair->both_ways)
        SAY(words, "; the way back is bad too");
    return words;
}

void mesh_finding_print(const struct mesh_map *map, const struct mesh_finding *finding, const char *prefix,
                        FILE *out)
{
    if (finding->is_below_line_rate)
        fprintf(out, "%sthe whole cluster is slow: %s\n", prefix, mesh_line_rate_evidence(map, finding).text);
    for (size_t i = 0; i < finding->cause_count; i++) {
        fputs(prefix, out);
        print_cause(map, finding, &finding->causes[i], out);
    }
    for (size_t i = 0; i < finding->pair_count; i++)
        fprintf(out, "%s%s\n", prefix, mesh_pair_evidence(map, &finding->pairs[i]).text);
    if (finding->unlisted)
        fprintf(out, "%sand %zu more, slow or failed\n", prefix, finding->unlisted);
}
