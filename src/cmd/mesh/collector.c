/* Names the ends in each row, gives it to the recorder, and keeps a figure of each path for the finding. */
#include "cmd/mesh/collector.h"

#include "cmd/mesh/print.h"
#include "config/validate.h"
#include "ctrl/tlv.h"
#include "stats/spread.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_WAITING_PERCENT = 20 };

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

    if (!ranks->info[rank].is_software)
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
    if (!isnan(row->bus_gbit_per_s) && !(row->bus_gbit_per_s >= collector->slowest.bus_gbit_per_s)) {
        collector->slowest.time = row->latency.mean;
        collector->slowest.bus_gbit_per_s = row->bus_gbit_per_s;
        collector->slowest.transfer = row->point.transfer;
    }
    if (collector->shares && collector->share_count < collector->ranks->count)
        keep_share(collector, point_initiates(&collector->point, SIDE_CLIENT) ? path.from : path.to, row);
    return (float)figure_get(mesh_figure(&collector->map.point), row);
}

/* A software device's own work looks like descheduling, so it excuses nothing. */
static uint8_t off_cpu_pct_of(const struct row *row)
{
    double most = 0;

    for (size_t side = 0; side < COUNT_OF(row->ends) && !is_on(row->software); side++)
        most = fmax(most, fmax(row->ends[side].descheduled_pct, row->ends[side].throttled_pct));
    return (uint8_t)fmin(most, 100);
}

static void take_summary(void *context, const struct summary *summary)
{
    struct collector *collector = context;
    const struct row *row = &summary->row;
    struct mesh_path path = {.from = (uint16_t)row->sender_rank,
                             .to = (uint16_t)row->receiver_rank,
                             .figure = NAN,
                             .is_lossy = row_has_faults(row),
                             .off_cpu_pct = off_cpu_pct_of(row),
                             .has_retransmits = row->counters.retransmits > 0,
                             .has_slow_qp =
                                 2 * row->qp_min_gbit_per_s * (double)(row->point.qps * row->point.threads) <
                                 row->gbit_per_s};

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
    collector->recorder.on_summary = take_summary;
    collector->recorder.context = collector;
    return collector;
}

void collector_begin_plan(struct collector *collector, const struct mesh_plan *plan)
{
    collector->plan = plan;
    collector->test = *plan->test;
    collector->test.thresholds.tolerance = plan->tolerance;
    collector->test.thresholds.tolerance_is_given = !isnan(plan->tolerance);
    recorder_begin_test(&collector->recorder, &collector->test, false);
}

enum exit_code collector_close(struct collector *collector, bool is_quiet)
{
    if (!is_quiet)
        message_counts_print(&collector->notes, collector->out, "note: ", 1);
    fflush(collector->out);
    collector->recorder.hides_verdict = is_quiet;

    const enum exit_code code = recorder_close(&collector->recorder);

    list_free(&collector->paths);
    list_free(&collector->distinct);
    list_free(&collector->incast_counters);
    free(collector->shares);
    free(collector->waiting);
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
                                       .tolerance = collector->plan->tolerance};
    collector->slowest.bus_gbit_per_s = NAN;
    free(collector->waiting);
    collector->waiting =
        schedule->is_collective ? calloc(collector->ranks->count, sizeof *collector->waiting) : NULL;
    if (schedule->is_collective && !collector->waiting)
        return out_of_memory(error);
    free(collector->shares);
    collector->shares = senders ? calloc(senders, sizeof *collector->shares) : NULL;
    while (collector->incast_counters.count < 2 * senders)
        if (!collector->shares || !list_add(&collector->incast_counters, counters_unknown()))
            return out_of_memory(error);
    return true;
}

const char *collector_traffic_name(const struct collector *collector)
{
    if (collector->plan->is_collective)
        return collective_names[collector->request->options.collective];
    return mesh_pattern_names[collector->plan->pattern];
}

void collector_add_waiting(struct collector *collector, uint32_t rank, double share)
{
    if (!collector->waiting)
        return;
    collector->waiting[rank].sum += share;
    collector->waiting[rank].count++;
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

static void add_row(struct collector *collector, struct rank_pair pair, int64_t repeat,
                    struct path_row *entry)
{
    const struct rank_table *ranks = collector->ranks;
    const bool client_sends = point_initiates(&collector->point, SIDE_CLIENT);
    struct row *row = &entry->row;

    row->repeat = repeat;
    row->point_number = collector->point_number;
    row->point.mix = collector->point.mix; /* each process numbers its own mixes */
    row->knee = row->verdict = UNSET;
    name_ends(row, ranks, client_sends ? pair.client : pair.server, client_sends ? pair.server : pair.client);
    text_copy(row->sweep, sizeof row->sweep, collector_traffic_name(collector));
    text_copy(row->client, sizeof row->client, ranks->info[pair.client].host);
    text_copy(row->server, sizeof row->server, ranks->info[pair.server].host);
    if (!*row->device) {
        text_copy(row->device, sizeof row->device, ranks->info[pair.client].device);
        text_copy(row->server_device, sizeof row->server_device, ranks->info[pair.server].device);
    }
    for (enum side side = SIDE_CLIENT; collector->shares && row->kind == KIND_POINT && side <= SIDE_SERVER;
         side++)
        counters_add(&collector->incast_counters.items[2 * (size_t)pair.client + side],
                     &entry->counters[side]);
    if (*row->notes && (!collector->request->quiet || row_has_faults(row)))
        message_counts_add_notes(
            &collector->notes, test_sweep_locate(&collector->test, &row->point, row->rail).text, row->notes);
    recorder_add_row(&collector->recorder, row, entry->histogram);
    /* Nothing more can come for this path, and a job may have many thousands at once. */
    if (row->kind == KIND_POINT && collector->test.repeat == 1 && collector->point.mix == UNSET)
        collector_end_paths(collector);
}

bool collector_add_rows(struct collector *collector, struct rank_pair pair, int64_t repeat, struct bytes rows,
                        struct error *error)
{
    struct path_row entry;

    do {
        if (!row_wire_take(&rows, &entry, &collector->received, error))
            return false;
        if (entry.row.kind == KIND_TOTAL || entry.row.part >= MAX_PARTS ||
            (entry.row.kind == KIND_POINT) != !rows.size)
            return protocol_error(error, "it sent rows that no path can have");
        add_row(collector, pair, repeat, &entry);
    } while (rows.size);
    return true;
}

void collector_add_failure(struct collector *collector, struct rank_pair pair, int64_t repeat,
                           const struct error *cause)
{
    struct path_row entry = {.counters = {counters_unknown(), counters_unknown()}};

    row_start(&entry.row, KIND_POINT);
    entry.row.point = collector->point;
    point_fill_defaults(&entry.row.point);
    entry.row.status = STATUS_FAILED;
    text_copy(entry.row.error, sizeof entry.row.error, cause->text);
    collector->recorder.cause_was_told = true;
    add_row(collector, pair, repeat, &entry);
    collector->recorder.cause_was_told = false;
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

/* As with repeats, a path that has failed once has failed. */
static struct mesh_path combine_tests(const struct mesh_path *tests, size_t count)
{
    struct mesh_path path = *tests;
    double values[1 + MAX_RETESTS], off_cpu_pcts[1 + MAX_RETESTS];
    size_t lossy = 0;

    count = at_most(count, COUNT_OF(values));
    for (size_t i = 0; i < count; i++) {
        if (isnan(tests[i].figure))
            return tests[i];
        values[i] = tests[i].figure;
        lossy += tests[i].is_lossy;
        path.has_retransmits |= tests[i].has_retransmits;
        path.has_slow_qp |= tests[i].has_slow_qp;
        off_cpu_pcts[i] = tests[i].off_cpu_pct;
    }
    path.figure = (float)median_of(values, count);
    path.is_lossy = 2 * lossy > count;
    path.off_cpu_pct = (uint8_t)median_of(off_cpu_pcts, count);
    return path;
}

static bool fill_map(struct collector *collector)
{
    if (!list_reserve(&collector->paths, 1) || collector->lacks_memory)
        return false;

    const struct mesh_path *all = collector->paths.items;
    const size_t count = collector->paths.count;

    qsort(collector->paths.items, count, sizeof *all, by_ends);
    collector->map.paths = all;
    collector->map.path_count = count;
    if (!collector->plan->choose_retests)
        return true;
    collector->distinct.count = 0;
    if (!list_reserve(&collector->distinct, count + 1))
        return false;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && !by_ends(&all[start], &all[end]))
            end++;
        collector->distinct.items[collector->distinct.count++] = combine_tests(&all[start], end - start);
    }
    collector->map.paths = collector->distinct.items;
    collector->map.path_count = collector->distinct.count;
    return true;
}

bool collector_find(struct collector *collector, struct mesh_finding *finding, struct error *error)
{
    struct mesh_map *map = &collector->map;

    collector_end_paths(collector);
    free(map->bounds);
    map->bounds = fill_map(collector) ? calloc(map->path_count + 1, sizeof *map->bounds) : NULL;
    if (!map->bounds)
        return out_of_memory(error);
    return mesh_find(map, finding, error);
}

/* In lock step, all go at the pace of the slowest. That is the one that seldom waits. */
static bool find_awaited_ranks(struct collector *collector, struct error *error)
{
    const struct mesh_schedule *schedule = &collector->schedule;
    const double tolerance =
        isnan(collector->plan->tolerance) ? DEFAULT_WAITING_PERCENT : collector->plan->tolerance;
    const struct rail_member *const end = schedule->members + schedule->ranks;
    double *shares = calloc(schedule->ranks, sizeof *shares);

    if (!shares)
        return out_of_memory(error);
    for (const struct rail_member *first = schedule->members, *next = first; first < end; first = next) {
        struct rank_waiting *least = NULL;
        size_t count = 0, least_place = 0;

        for (; next < end && next->rail == first->rail; next++) {
            struct rank_waiting *own = &collector->waiting[next->rank];

            if (!own->count)
                continue;
            shares[count] = own->sum / own->count;
            if (!least || shares[count] < shares[least_place]) {
                least = own;
                least_place = count;
            }
            count++;
        }
        if (count < 2)
            continue;
        shares[least_place] = shares[--count];
        least->others = median_of(shares, count);
        least->is_awaited = least->others - least->sum / least->count > tolerance / 100;
    }
    free(shares);
    return true;
}

struct judged_map {
    const struct mesh_plan *plan;
    const struct rank_waiting *waiting; /* or NULL */
    const struct mesh_map *map;
    bool weighs_loss;
};

static int64_t judge_path(void *context, const struct gate_row *row, double *ratio, struct error *cause)
{
    const struct judged_map *judged = context;
    const struct mesh_map *map = judged->map;
    const struct mesh_path key = {.from = row->sender_rank, .to = row->receiver_rank};
    const struct mesh_path *path = bsearch(&key, map->paths, map->path_count, sizeof key, by_ends);

    if (!path || !row->has_figures)
        return UNSET;
    if (judged->waiting && judged->waiting[path->from].is_awaited) {
        *ratio = NAN;
        error_set(cause, STATUS_FAILED, "%s",
                  path->is_lossy ? "its ports lose packets, and the other ranks of its rail wait for it"
                                 : "the other ranks of its rail wait for the sender");
        return ROW_FAILS;
    }

    const double bound = map->bounds[path - map->paths];
    const bool more_is_better = figures[mesh_figure(&map->point)].more_is_better;

    *ratio = more_is_better ? bound / path->figure : path->figure / bound;
    if (*ratio > 1) {
        error_set(cause, STATUS_FAILED, "%s is slow: a path of this mesh should reach %s",
                  mesh_figure_show(&map->point, path->figure).text,
                  mesh_figure_show(&map->point, bound).text);
        return ROW_FAILS;
    }

    const char *fault =
        judged->plan->fault_of ? judged->plan->fault_of(judged->plan->context, map, path) : NULL;

    if (!fault && path->is_lossy && judged->weighs_loss)
        fault = "the path loses packets";
    if (!fault)
        return UNSET;
    *ratio = NAN;
    error_set(cause, STATUS_FAILED, "%s", fault);
    return ROW_FAILS;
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

    const bool ok = collector_find(collector, &found, error) &&
                    (!collector->waiting || find_awaited_ranks(collector, error));

    if (ok && !collector->plan->is_quiet)
        print_point(collector, &found);
    if (ok && collector->plan->on_finding)
        collector->plan->on_finding(collector->plan->context, map, &found);
    recorder_settle(&collector->recorder, ok ? judge_path : NULL,
                    &(struct judged_map){collector->plan, collector->waiting, map, ok && found.weighs_loss});
    free(map->bounds);
    map->bounds = NULL;
    return ok;
}
