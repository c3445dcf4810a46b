#include "cmd/mesh/collector.h"

#include "cmd/mesh/print.h"
#include "ctrl/tlv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each sender saw the same counters of the receiver's port, over nearly the same time. */
static void keep_share(struct collector *collector, uint32_t client, const struct row *row)
{
    const struct counters *by_side = &collector->incast_counters.items[2 * (size_t)client];
    struct counters *kept = &collector->receiver_counters;

    collector->shares[collector->share_count++] = (struct incast_share){
        .rank = client,
        .msg_per_s = row->msg_per_s,
        .gbit_per_s = row->gbit_per_s,
        .p99 = row->latency.p99,
        .counters = by_side[SIDE_CLIENT],
    };
    kept->congestion = max64(kept->congestion, by_side[SIDE_SERVER].congestion);
    kept->retransmits = max64(kept->retransmits, by_side[SIDE_SERVER].retransmits);
    kept->transmit_wait = max64(kept->transmit_wait, by_side[SIDE_SERVER].transmit_wait);
}

/* A row has the lower line rate of its two ports. That of a software device says nothing about its speed. */
static void note_line_rate(struct rank_table *ranks, uint32_t rank, const struct row *row)
{
    struct mesh_end *end = &ranks->ends[rank];

    if (!is_on(ranks->info[rank].is_software))
        end->line_gbit_per_s = fmax(end->line_gbit_per_s, row->line_gbit_per_s);
}

static float take_figure(struct collector *collector, struct mesh_path path, const struct row *row)
{
    if (!collector->has_figures)
        collector->map.point = row->point;
    collector->has_figures = true;
    note_line_rate(collector->ranks, path.from, row);
    note_line_rate(collector->ranks, path.to, row);
    collector->total_msg_per_s += row->msg_per_s;
    collector->total_gbit_per_s += row->gbit_per_s;
    collector->shortest = fmin(collector->shortest, row->seconds);
    collector->longest = fmax(collector->longest, row->seconds);
    if (collector->shares && collector->share_count < collector->ranks->count)
        keep_share(collector, point_initiates(&collector->point, SIDE_CLIENT) ? path.from : path.to, row);
    return (float)figure_get(mesh_figure(&collector->map.point), row);
}

static void take_summary(void *context, const struct summary *summary)
{
    struct collector *collector = context;
    const struct row *row = &summary->row;
    struct mesh_path path = {.from = (uint16_t)row->sender_rank,
                             .to = (uint16_t)row->receiver_rank,
                             .figure = NAN,
                             .is_lossy = row_is_lossy(row)};

    if (summary->histogram && row->part < MAX_PARTS)
        histogram_merge(&collector->merged[row->part + 1], summary->histogram);
    if (row->kind != KIND_POINT || !row_is_mesh(row))
        return;
    collector->statuses[row->status]++;
    if (row->status == STATUS_OK)
        path.figure = take_figure(collector, path, row);
    if (row->status == STATUS_OK || row->status == STATUS_FAILED)
        collector->lacks_memory |= !list_add(&collector->paths, path);
}

struct collector *collector_open(const struct mesh_request *request, struct rank_table *ranks,
                                 struct error *error)
{
    struct collector *collector = calloc(1, sizeof *collector);

    if (!collector) {
        out_of_memory(error);
        return NULL;
    }
    if (!recorder_open(&collector->recorder, &request->files, error)) {
        free(collector);
        return NULL;
    }
    collector->request = request;
    collector->ranks = ranks;
    collector->out = collector->recorder.out;
    collector->test = *request->test;
    collector->test.thresholds.tolerance = request->options.tolerance;
    collector->test.thresholds.tolerance_is_given = !isnan(request->options.tolerance);
    collector->recorder.on_summary = take_summary;
    collector->recorder.context = collector;
    recorder_begin_test(&collector->recorder, &collector->test, false);
    return collector;
}

enum exit_code collector_close(struct collector *collector)
{
    if (!collector->request->quiet)
        message_counts_print(&collector->notes, collector->out, "note: ", 1);
    fflush(collector->out);
    recorder_end_point(&collector->recorder);
    recorder_settle(&collector->recorder, NULL, NULL);

    const enum exit_code code = recorder_close(&collector->recorder);

    list_free(&collector->paths);
    list_free(&collector->incast_counters);
    free(collector->shares);
    free(collector);
    return code;
}

bool collector_begin_point(struct collector *collector, const struct mesh_schedule *schedule,
                           const struct point *point, struct error *error)
{
    const size_t senders = schedule->pattern == MESH_INCAST ? collector->ranks->count : 0;

    collector->schedule = *schedule;
    collector->point = *point;
    collector->point_number++;
    collector->share_count = collector->paths.count = collector->incast_counters.count = 0;
    collector->total_msg_per_s = collector->total_gbit_per_s = 0;
    collector->shortest = collector->longest = NAN;
    collector->receiver_counters = counters_unknown();
    memset(collector->statuses, 0, sizeof collector->statuses);
    collector->has_figures = false;
    for (size_t i = 0; i < COUNT_OF(collector->merged); i++)
        histogram_clear(&collector->merged[i], 1);
    collector->map = (struct mesh_map){.ends = collector->ranks->ends,
                                       .end_count = collector->ranks->count,
                                       .point = *point,
                                       .pattern = schedule->pattern,
                                       .tolerance = collector->request->options.tolerance};
    free(collector->shares);
    collector->shares = senders ? calloc(senders, sizeof *collector->shares) : NULL;
    while (collector->incast_counters.count < 2 * senders)
        if (!collector->shares || !list_add(&collector->incast_counters, counters_unknown()))
            return out_of_memory(error);
    return true;
}

static void name_ends(struct row *row, const struct rank_table *ranks, uint32_t sender, uint32_t receiver)
{
    const struct mesh_end *from = &ranks->ends[sender], *to = &ranks->ends[receiver];

    text_copy(row->sender, sizeof row->sender, from->host);
    text_copy(row->receiver, sizeof row->receiver, to->host);
    row->sender_rank = sender;
    row->receiver_rank = receiver;
    row->sender_rail = from->rail;
    row->receiver_rail = to->rail;
    text_copy(row->sender_group, sizeof row->sender_group, from->group);
    text_copy(row->receiver_group, sizeof row->receiver_group, to->group);
    *row->rail = '\0';
    text_append(row->rail, sizeof row->rail, "%s>%s", rank_name(ranks, sender).text,
                rank_name(ranks, receiver).text);
}

bool collector_add_row(struct collector *collector, uint32_t rank, struct path_row *entry,
                       struct error *error)
{
    const struct rank_table *ranks = collector->ranks;
    const bool client_sends = point_initiates(&collector->point, SIDE_CLIENT);
    struct row *row = &entry->row;

    if (entry->server >= ranks->count || entry->server == rank || row->kind == KIND_TOTAL ||
        row->part >= MAX_PARTS)
        return protocol_error(error, "a row is for a path that does not exist");
    row->point_number = collector->point_number;
    row->point.mix = collector->point.mix; /* each process numbers its own mixes */
    row->knee = row->verdict = UNSET;
    name_ends(row, ranks, client_sends ? rank : entry->server, client_sends ? entry->server : rank);
    text_copy(row->sweep, sizeof row->sweep, mesh_pattern_names[collector->schedule.pattern]);
    text_copy(row->client, sizeof row->client, ranks->info[rank].host);
    text_copy(row->server, sizeof row->server, ranks->info[entry->server].host);
    if (!*row->device) {
        text_copy(row->device, sizeof row->device, ranks->info[rank].device);
        text_copy(row->server_device, sizeof row->server_device, ranks->info[entry->server].device);
    }
    for (enum side side = SIDE_CLIENT; collector->shares && row->kind == KIND_POINT && side <= SIDE_SERVER;
         side++)
        counters_add(&collector->incast_counters.items[2 * (size_t)rank + side], &entry->counters[side]);
    if (*row->notes)
        message_counts_add_notes(
            &collector->notes, test_sweep_locate(&collector->test, &row->point, row->rail).text, row->notes);
    recorder_add_row(&collector->recorder, row, entry->histogram);
    /* Nothing more can come for this path, and a job may have many thousands at once. */
    if (row->kind == KIND_POINT && collector->test.repeat == 1 && collector->point.mix == UNSET)
        collector_end_paths(collector);
    return true;
}

bool collector_add_batch(struct collector *collector, uint32_t rank, struct bytes entries,
                         struct error *error)
{
    struct path_row entry;

    while (entries.size)
        if (!row_wire_take(&entries, &entry, &collector->received, error) ||
            !collector_add_row(collector, rank, &entry, error)) {
            error_prefix(error, "from %s: ", rank_name(collector->ranks, rank).text);
            return false;
        }
    return true;
}

void collector_end_paths(struct collector *collector)
{
    recorder_end_point(&collector->recorder);
}

static int by_ends(const void *first, const void *second)
{
    const struct mesh_path *a = first, *b = second;

    return a->from != b->from ? ORDER(a->from, b->from) : ORDER(a->to, b->to);
}

struct judged_map {
    const struct mesh_map *map;
    bool weighs_loss;
};

static bool is_bad_path(void *context, const struct gate_row *row, double *ratio, struct error *cause)
{
    const struct judged_map *judged = context;
    const struct mesh_map *map = judged->map;
    const struct mesh_path key = {.from = row->sender_rank, .to = row->receiver_rank};
    const struct mesh_path *path = bsearch(&key, map->paths, map->path_count, sizeof key, by_ends);

    if (!path || !row->has_figures)
        return false;

    const double bound = map->bounds[path - map->paths];
    const bool more_is_better = figures[mesh_figure(&map->point)].more_is_better;

    *ratio = more_is_better ? bound / path->figure : path->figure / bound;
    if (*ratio > 1) {
        error_set(cause, STATUS_FAILED, "%s is slow: a path of this mesh should reach %s",
                  mesh_figure_show(&map->point, path->figure).text,
                  mesh_figure_show(&map->point, bound).text);
        return true;
    }
    *ratio = NAN;
    error_set(cause, STATUS_FAILED, "the path loses packets");
    return path->is_lossy && judged->weighs_loss;
}

bool collector_end_point(struct collector *collector, struct error *error)
{
    struct mesh_map *map = &collector->map;
    struct mesh_finding found;

    collector_end_paths(collector);
    for (int64_t part = UNSET; part < MAX_PARTS; part++)
        if (histogram_count(&collector->merged[part + 1]))
            files_add_buckets(
                &collector->recorder.files,
                &(struct row){.point_number = collector->point_number, .repeat = 1, .part = part},
                &collector->merged[part + 1]);
    if (!list_reserve(&collector->paths, 1) || collector->lacks_memory)
        return out_of_memory(error);
    qsort(collector->paths.items, collector->paths.count, sizeof *collector->paths.items, by_ends);
    map->paths = collector->paths.items;
    map->path_count = collector->paths.count;
    map->bounds = calloc(map->path_count + 1, sizeof *map->bounds);

    const bool ok = map->bounds ? mesh_find(map, &found, error) : out_of_memory(error);

    if (ok) {
        print_point(collector, &found);
        recorder_settle(&collector->recorder, is_bad_path, &(struct judged_map){map, found.weighs_loss});
    }
    free(map->bounds);
    map->bounds = NULL;
    return ok;
}
