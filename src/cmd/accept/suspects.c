/* Turns the faulty ports, causes and bad paths of a mesh into findings. */
#include "cmd/accept/suspects.h"

#include <math.h>
#include <string.h>

/* Whether the host, or this port of it, already has a failure that would make its paths slow or fail. */
static bool is_explained(const struct host_check *check, const char *device, bool is_lossy)
{
    static const char *const fatal[] = {"start", "device", "port", "ports", "traffic", NULL};
    static const char *const slowing[] = {"MTU", "speed", "PCIe", "loopback", NULL};

    for (size_t i = 0; i < finding_count_of(check); i++) {
        const struct finding *finding = &findings_of(check)[i];

        if (finding->level != LEVEL_FAIL || (*finding->device && strcmp(finding->device, device) != 0))
            continue;
        if (!strcmp(finding->subject, "ports") && is_lossy)
            continue;
        if (word_index(fatal, finding->subject) != UNSET ||
            (!is_lossy && word_index(slowing, finding->subject) != UNSET))
            return true;
    }
    return false;
}

static struct host_check *host_of(struct fleet *fleet, const struct mesh_end *end)
{
    struct host_check *check = fleet_find(fleet, end->host);

    return check ? check : fleet_rest(fleet);
}

static bool has_port(const struct host_check *check, const char *device)
{
    for (size_t i = 0; i < port_count_of(check); i++)
        if (!strcmp(ports_of(check)[i].name, device))
            return true;
    return false;
}

static bool has_failure(const struct host_check *check, const char *subject)
{
    for (size_t i = 0; i < finding_count_of(check); i++)
        if (findings_of(check)[i].level == LEVEL_FAIL && !strcmp(findings_of(check)[i].subject, subject))
            return true;
    return false;
}

static void add_faulty_ranks(struct fleet *fleet, const struct rank_table *ranks)
{
    for (const struct rank_info *rank = ranks->info; rank < ranks->info + ranks->count; rank++) {
        struct host_check *check = rank->fault.status == STATUS_OK ? NULL : fleet_find(fleet, rank->host);

        /* A rank that never started has no known host, and the check has named it. */
        if (!check)
            continue;
        const bool is_missing = !has_port(check, rank->device) && has_failure(check, "ports");
        if (!is_missing && !is_explained(check, rank->device, true))
            add_problem(
                &(struct topic){check, "traffic", *rank->device ? "port" : "host", .device = rank->device},
                (struct problem){LEVEL_FAIL, .cause = "no traffic"}, "%s", rank->fault.text);
    }
}

static bool has_only_faulty_ranks(const struct rank_table *ranks, const struct mesh_map *map,
                                  const struct mesh_part *part)
{
    for (uint32_t end = 0; end < map->end_count; end++)
        if (mesh_part_holds(map, part, end) && ranks->info[end].fault.status == STATUS_OK)
            return false;
    return true;
}

static const char *symptom_of(const struct mesh_map *map, bool has_failed, bool is_lossy)
{
    if (has_failed)
        return "no traffic";
    if (is_lossy)
        return "packet loss";
    return map->point.test == TEST_LAT ? "high latency" : "slow";
}

static const char *remedy_for(enum mesh_scope scope)
{
    static const char *const remedies[SCOPE_COUNT] = {
        [SCOPE_PORT] = "reseat or replace its cable, and see its switch port",
        [SCOPE_HOST] = "run 'rdmabench check --loopback' there, and see what else it runs",
        [SCOPE_RAIL] = "see that rail's switches",
        [SCOPE_UPLINKS] = "see that switch's uplinks",
        [SCOPE_SPINE] = "see the spines, and whether they are oversubscribed by design",
    };

    return remedies[scope];
}

/* Whether the fabric's own list has this part already, from an earlier point. */
static bool is_listed(const struct host_check *fabric, const char *part, const char *device)
{
    for (size_t i = 0; i < finding_count_of(fabric); i++)
        if (!strcmp(findings_of(fabric)[i].part, part) && !strcmp(findings_of(fabric)[i].device, device))
            return true;
    return false;
}

static bool touches(const struct mesh_map *map, const struct mesh_part *part, const struct mesh_path *path)
{
    return !part || mesh_part_holds(map, part, path->from) || mesh_part_holds(map, part, path->to);
}

/* Whether the path would not have been slow, had its threads kept their CPUs. */
static bool lacked_cpu(const struct mesh_map *map, const struct mesh_path *path, double bound)
{
    enum { LEAST_PCT = 10, MOST_PCT = 90 }; /* a path under a tenth of its rate has another fault too */

    if (isnan(path->figure) || path->is_lossy || path->off_cpu_pct < LEAST_PCT)
        return false;
    return map->point.test == TEST_LAT ||
           path->figure / (1 - fmin(path->off_cpu_pct, MOST_PCT) / 100) >= bound;
}

/*
 * If that holds for most of the bad paths between the ends of two parts, it says so and returns true. A part
 * that is NULL stands for every end.
 */
static bool blame_cpus(struct fleet *fleet, const struct mesh_map *map, const struct mesh_part *one,
                       const struct mesh_part *other, const char *name)
{
    size_t bad = 0, excused = 0;
    unsigned most_pct = 0;

    for (const struct mesh_path *path = map->paths; path < map->paths + map->path_count; path++) {
        const double bound = map->bounds[path - map->paths];
        const bool is_fast = map->point.test == TEST_LAT ? path->figure <= bound : path->figure >= bound;

        if ((is_fast && !path->is_lossy) || !touches(map, one, path) || !touches(map, other, path))
            continue;
        bad++;
        if (lacked_cpu(map, path, bound)) {
            excused++;
            most_pct = (unsigned)max64(most_pct, path->off_cpu_pct);
        }
    }
    if (2 * excused <= bad)
        return false;
    add_problem(&(struct topic){fleet_rest(fleet), "traffic", "CPUs", .device = name},
                (struct problem){LEVEL_UNKNOWN, "busy CPUs",
                                 "stop other work on those hosts, or give free --cpus, and run it again"},
                "%zu path%s slow, but their threads were off their CPUs for up to %u%% of the time", excused,
                excused == 1 ? " is" : "s are", most_pct);
    return true;
}

static size_t bad_paths_of(const struct mesh_cause *cause)
{
    return cause->failed + (size_t)max64((int64_t)cause->slow, (int64_t)cause->lossy);
}

static void add_part(struct fleet *fleet, const struct mesh_map *map, const struct mesh_cause *cause,
                     const struct mesh_part *part, const char *evidence)
{
    static const char *const parts[SCOPE_COUNT] = {"port", "host", "rail", "uplinks", "spine"};
    const struct mesh_end *end = &map->ends[part->end];
    const struct phrase rail = phrase("rail %u", part->rail);
    const char *const devices[SCOPE_COUNT] = {end->device, "", rail.text, end->group, ""};
    const size_t bad = bad_paths_of(cause);
    const bool has_failed = 2 * cause->failed > bad, is_lossy = 2 * cause->lossy >= bad;
    struct host_check *check = part->scope <= SCOPE_HOST ? host_of(fleet, end) : fleet_rest(fleet);
    const struct topic topic = {check, "traffic", parts[part->scope], .device = devices[part->scope]};

    if (part->scope <= SCOPE_HOST ? is_explained(check, topic.device, is_lossy)
                                  : is_listed(check, topic.part, topic.device))
        return;
    add_problem(&topic,
                (struct problem){LEVEL_FAIL, symptom_of(map, has_failed, is_lossy), remedy_for(part->scope)},
                "%s", evidence);
}

/* In a small mesh, the paths of a port that is known to be at fault may be too few to make a cause. */
static void add_path(struct fleet *fleet, const struct rank_table *ranks, const struct mesh_map *map,
                     const struct mesh_pair *pair)
{
    const uint32_t ends[] = {pair->path.from, pair->path.to};
    char name[NAME_SIZE] = "";

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const struct mesh_end *end = &map->ends[ends[i]];

        if (ranks->info[ends[i]].fault.status != STATUS_OK ||
            is_explained(host_of(fleet, end), end->device, pair->path.is_lossy))
            return;
        text_append(name, sizeof name, "%s%s", i ? ">" : "", mesh_end_name(map, ends[i]).text);
    }
    struct host_check *fabric = fleet_rest(fleet);
    const struct mesh_part ports[] = {{SCOPE_PORT, .end = ends[0]}, {SCOPE_PORT, .end = ends[1]}};
    struct mesh_words evidence = {"it failed"};

    if (!isnan(pair->path.figure))
        text_copy(evidence.text, sizeof evidence.text,
                  phrase("%s against %s", mesh_figure_show(&map->point, pair->path.figure).text,
                         mesh_figure_show(&map->point, pair->usual).text)
                      .text);
    if (!is_listed(fabric, "path", name) && !blame_cpus(fleet, map, &ports[0], &ports[1], name))
        add_problem(&(struct topic){fabric, "traffic", "path", .device = name},
                    (struct problem){LEVEL_FAIL,
                                     symptom_of(map, isnan(pair->path.figure), pair->path.is_lossy),
                                     "see both cables, and the links between the two"},
                    "%s%s%s", evidence.text, pair->path.is_lossy ? ", with lost packets" : "",
                    pair->both_ways ? "; the way back is bad too" : "");
}

/*
 * A bad link harms the paths whose QPs happen to cross it, and by chance those may be most paths of one port.
 * Of two ports that the rows cannot tell apart, neither is at fault if a link between them is.
 */
static bool is_for_a_link(const struct link_search *links, const struct mesh_map *map,
                          const struct mesh_cause *cause)
{
    if (!is_behind_bad_link(links, map, cause->part.end))
        return false;
    return cause->part.scope >= SCOPE_UPLINKS || bad_paths_of(cause) < cause->paths ||
           (cause->has_rival && has_bad_link_between(links, cause->part.end, cause->rival.end));
}

void suspects_add(struct fleet *fleet, const struct rank_table *ranks, const struct mesh_map *map,
                  const struct mesh_finding *finding, const struct link_search *links)
{
    const struct topic whole = {fleet_rest(fleet), "traffic", .part = "cluster"};

    add_faulty_ranks(fleet, ranks);
    if (finding->is_below_line_rate && !is_listed(whole.check, "cluster", "") &&
        !blame_cpus(fleet, map, NULL, NULL, ""))
        add_problem(&whole,
                    (struct problem){LEVEL_FAIL, "below line rate",
                                     "run 'rdmabench tune' and 'check --loopback' on two of the hosts"},
                    "the whole cluster is slow: %s", mesh_line_rate_evidence(map, finding).text);
    for (const struct mesh_cause *cause = finding->causes; cause < finding->causes + finding->cause_count;
         cause++) {
        struct mesh_words evidence = {""};

        if (is_for_a_link(links, map, cause) || has_only_faulty_ranks(ranks, map, &cause->part) ||
            (cause->has_rival && has_only_faulty_ranks(ranks, map, &cause->rival)))
            continue;
        if (blame_cpus(fleet, map, &cause->part, NULL, mesh_part_name(map, &cause->part).text))
            continue;
        if (cause->has_rival)
            text_append(evidence.text, sizeof evidence.text,
                        "either %s or %s: ", mesh_part_name(map, &cause->part).text,
                        mesh_part_name(map, &cause->rival).text);
        else if (cause->part.side != MESH_BOTH_SIDES)
            text_append(evidence.text, sizeof evidence.text,
                        "only when %s: ", cause->part.side == MESH_SENDING ? "sending" : "receiving");
        text_append(evidence.text, sizeof evidence.text, "%s", mesh_cause_evidence(map, finding, cause).text);
        add_part(fleet, map, cause, &cause->part, evidence.text);
        if (cause->has_rival)
            add_part(fleet, map, cause, &cause->rival, evidence.text);
    }
    for (size_t i = 0; i < finding->pair_count; i++)
        if (!is_behind_bad_link(links, map, finding->pairs[i].path.from) &&
            !is_behind_bad_link(links, map, finding->pairs[i].path.to))
            add_path(fleet, ranks, map, &finding->pairs[i]);
    if (finding->unlisted && finding->measured && !is_listed(whole.check, "cluster", "") &&
        !blame_cpus(fleet, map, NULL, NULL, ""))
        add_problem(&whole,
                    (struct problem){LEVEL_FAIL, "scattered bad paths",
                                     "give --groups, so that uplinks can be named, and see the rows"},
                    "%zu more paths are slow, lossy or failed, and no one part explains them",
                    finding->unlisted);
    if (!finding->measured && !is_listed(whole.check, "cluster", ""))
        add_problem(
            &whole,
            (struct problem){LEVEL_FAIL, "no traffic", "run 'rdmabench check HOST' between two of the hosts"},
            "no path could be measured");
}
