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

static void print_line_rate(const struct mesh_map *map, const struct mesh_finding *finding, FILE *out)
{
    fprintf(out, "the whole cluster is slow: its usual path reaches %s, which is %.0f%% of ",
            mesh_figure_show(&map->point, finding->usual).text, 100 * finding->usual / finding->path_limit);
    if (finding->path_limit != finding->line_gbit_per_s)
        fprintf(out, "the %s that a path can have at ",
                mesh_figure_show(&map->point, finding->path_limit).text);
    fprintf(out, "the line rate of %g Gbit/s\n", finding->line_gbit_per_s);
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

static void print_part(const struct mesh_map *map, const struct mesh_part *part, FILE *out)
{
    static const char *const sides[] = {
        [MESH_BOTH_SIDES] = "", [MESH_SENDING] = ", sending", [MESH_RECEIVING] = ", receiving"};
    const struct mesh_end *end = &map->ends[part->end];

    switch (part->scope) {
    case SCOPE_PORT:
        fputs(mesh_end_name(map, part->end).text, out);
        break;
    case SCOPE_HOST:
        fprintf(out, "%s (every rank)", end->host);
        break;
    case SCOPE_RAIL:
        fprintf(out, "rail %" PRIu32, part->rail);
        if (*end->device)
            fprintf(out, " (%s on %s)", end->device, end->host);
        break;
    case SCOPE_UPLINKS:
        fprintf(out, "the uplinks of %s", end->group);
        break;
    default:
        fputs("the links between all groups", out);
        break;
    }
    fputs(sides[part->side], out);
}

static void print_cause(const struct mesh_map *map, const struct mesh_finding *finding,
                        const struct mesh_cause *cause, FILE *out)
{
    const double line_gbit_per_s = map->ends[cause->part.end].line_gbit_per_s;

    fputs("suspect ", out);
    print_part(map, &cause->part, out);
    if (cause->part.scope == SCOPE_RAIL && cause->slow + cause->failed == cause->paths)
        fputs(", on every host", out);
    if (cause->has_rival) {
        fputs(", or ", out);
        print_part(map, &cause->rival, out);
    }
    fprintf(out, ": of its %zu %spaths", cause->paths, cause->overlaps_earlier ? "other " : "");
    if (cause->failed)
        fprintf(out, " %zu failed%s", cause->failed, cause->slow ? " and" : "");
    if (cause->slow)
        fprintf(out, " %zu %s slow, at %s against %s", cause->slow, cause->slow == 1 ? "is" : "are",
                mesh_figure_show(&map->point, cause->slow_mean).text,
                mesh_figure_show(&map->point, cause->usual).text);
    if (cause->lossy)
        fprintf(out, "%s %zu lose%s packets", cause->failed || cause->slow ? ", and" : "", cause->lossy,
                cause->lossy == 1 ? "s" : "");
    if (cause->part.scope == SCOPE_PORT && line_gbit_per_s < finding->line_gbit_per_s)
        fprintf(out, "; its line rate is %g Gbit/s, not %g", line_gbit_per_s, finding->line_gbit_per_s);
    fputc('\n', out);
}

static void print_pair(const struct mesh_map *map, const struct mesh_pair *pair, FILE *out)
{
    const bool has_failed = isnan(pair->path.figure);

    fprintf(out, "%s %s>%s",
            has_failed            ? "failed"
            : pair->path.is_lossy ? "lossy"
                                  : "slow",
            mesh_end_name(map, pair->path.from).text, mesh_end_name(map, pair->path.to).text);
    if (!has_failed)
        fprintf(out, ": %s against %s", mesh_figure_show(&map->point, pair->path.figure).text,
                mesh_figure_show(&map->point, pair->usual).text);
    fputs(pair->both_ways ? "; the way back is bad too\n" : "\n", out);
}

void mesh_finding_print(const struct mesh_map *map, const struct mesh_finding *finding, const char *prefix,
                        FILE *out)
{
    if (finding->is_below_line_rate) {
        fputs(prefix, out);
        print_line_rate(map, finding, out);
    }
    for (size_t i = 0; i < finding->cause_count; i++) {
        fputs(prefix, out);
        print_cause(map, finding, &finding->causes[i], out);
    }
    for (size_t i = 0; i < finding->pair_count; i++) {
        fputs(prefix, out);
        print_pair(map, &finding->pairs[i], out);
    }
    if (finding->unlisted)
        fprintf(out, "%sand %zu more, slow or failed\n", prefix, finding->unlisted);
}
