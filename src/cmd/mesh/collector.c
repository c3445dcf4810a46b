#include "cmd/mesh/collector.h"

#include "cmd/mesh/print.h"
#include "cmd/mesh/row_batch.h"
#include "ctrl/tlv.h"
#include "results/io/csv_write.h"
#include "results/thresholds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct collector *collector_open(const struct mesh_request *request, struct rank_table *ranks,
                                 struct error *error)
{
    struct collector *collector = calloc(1, sizeof *collector);

    if (!collector) {
        out_of_memory(error);
        return NULL;
    }
    if (!files_open(&collector->files, &request->files, error)) {
        free(collector);
        return NULL;
    }
    collector->request = request;
    collector->ranks = ranks;
    collector->exit_status.gate.is_set =
        thresholds_are_set(&request->test->thresholds) || !isnan(request->options.tolerance);
    collector->out = files_take_standard_output(&request->files) ? stderr : stdout;
    return collector;
}

enum exit_code collector_close(struct collector *collector)
{
    struct error error;

    message_counts_print(&collector->notes, collector->out, "note: ", 1);
    fflush(collector->out);
    if (!files_close(&collector->files, &error)) {
        print_error("%s", error.text);
        collector->exit_status.has_failure = true;
    }
    const enum exit_code code = exit_status_finish(&collector->exit_status, collector->out);
    free(collector->paths);
    free(collector->shares);
    free(collector);
    return code;
}

bool collector_begin_point(struct collector *collector, const struct mesh_schedule *schedule,
                           const struct point *point, struct error *error)
{
    const bool has_shares = schedule->pattern == MESH_INCAST;

    collector->schedule = *schedule;
    collector->point = *point;
    collector->point_number++;
    collector->share_count = 0;
    collector->total_msg_per_s = collector->total_gbit_per_s = 0;
    collector->shortest = collector->longest = NAN;
    collector->receiver_counters = counters_unknown();
    memset(collector->statuses, 0, sizeof collector->statuses);
    collector->has_figures = false;
    histogram_clear(&collector->merged_histogram, 1);
    free(collector->paths);
    free(collector->shares);
    collector->paths = calloc(schedule_paths(schedule), sizeof *collector->paths);
    collector->shares = has_shares ? calloc(schedule_paths(schedule), sizeof *collector->shares) : NULL;
    collector->map = (struct mesh_map){.ends = collector->ranks->ends,
                                       .end_count = collector->ranks->count,
                                       .paths = collector->paths,
                                       .point = *point,
                                       .pattern = schedule->pattern,
                                       .tolerance = collector->request->options.tolerance};
    if (!collector->paths || (has_shares && !collector->shares))
        return out_of_memory(error);
    return true;
}

static struct description describe_path(const struct collector *collector, const struct row *row)
{
    struct description where = test_sweep_describe(collector->request->test, &row->point, NULL);

    text_append(where.text, sizeof where.text, "%s%s", *where.text ? ", " : "", row->rail);
    return where;
}

static void save_run(struct collector *collector, struct row *row)
{
    files_add_row(&collector->files, row, NULL);
    if (*row->notes)
        message_counts_add_notes(&collector->notes, describe_path(collector, row).text, row->notes);
    /* Beyond this many kinds of failure, every further one would be printed. */
    if (row->status != STATUS_FAILED || collector->exit_status.failures.count < MESSAGE_KINDS)
        exit_status_add_row(&collector->exit_status, row,
                            row->status == STATUS_FAILED ? describe_path(collector, row).text : "", NULL);
}

/* Each sender saw the same counters of the receiver's port, over nearly the same time. */
static void keep_share(struct collector *collector, uint32_t rank, const struct path_row *entry)
{
    const struct counters *seen = &entry->counters[SIDE_SERVER];
    struct counters *kept = &collector->receiver_counters;

    collector->shares[collector->share_count++] = (struct incast_share){
        .rank = rank,
        .msg_per_s = entry->row.msg_per_s,
        .gbit_per_s = entry->row.gbit_per_s,
        .p99 = entry->row.latency.p99,
        .counters = entry->counters[SIDE_CLIENT],
    };
    kept->congestion = max64(kept->congestion, seen->congestion);
    kept->retransmits = max64(kept->retransmits, seen->retransmits);
    kept->transmit_wait = max64(kept->transmit_wait, seen->transmit_wait);
}

/* A row has the lower line rate of its two ports. That of a software device says nothing about its speed. */
static void note_line_rate(struct rank_table *ranks, uint32_t rank, const struct row *row)
{
    struct mesh_end *end = &ranks->ends[rank];

    if (!is_on(ranks->info[rank].is_software))
        end->line_gbit_per_s = fmax(end->line_gbit_per_s, row->line_gbit_per_s);
}

static float take_figure(struct collector *collector, uint32_t rank, const struct path_row *entry)
{
    const struct row *row = &entry->row;

    if (!collector->has_figures)
        collector->map.point = row->point;
    collector->has_figures = true;
    note_line_rate(collector->ranks, rank, row);
    note_line_rate(collector->ranks, entry->server, row);
    collector->total_msg_per_s += row->msg_per_s;
    collector->total_gbit_per_s += row->gbit_per_s;
    collector->shortest = fmin(collector->shortest, row->seconds);
    collector->longest = fmax(collector->longest, row->seconds);
    if (collector->shares)
        keep_share(collector, rank, entry);
    return (float)figure_get(mesh_figure(&collector->map.point), row);
}

static bool save_summary(struct collector *collector, uint32_t rank, struct mesh_path path,
                         const struct path_row *entry, struct error *error)
{
    const struct row *row = &entry->row;

    if (collector->map.path_count == schedule_paths(&collector->schedule))
        return protocol_error(error, "there are more rows than paths");
    if (collector->files.prom || collector->files.histogram.path) {
        if (!buckets_decode(entry->buckets, &collector->path_histogram, error))
            return false;
        files_add_summary(&collector->files, row, &collector->path_histogram);
        histogram_merge(&collector->merged_histogram, &collector->path_histogram);
    }
    collector->statuses[row->status]++;
    if (row->status == STATUS_OK)
        path.figure = take_figure(collector, rank, entry);
    if (row->status == STATUS_OK || row->status == STATUS_FAILED)
        collector->paths[collector->map.path_count++] = path;
    gate_add_point(&collector->exit_status.gate, collector->request->test, row,
                   describe_path(collector, row).text);
    files_add_verdict(&collector->files, row);
    return true;
}

static bool take_entry(struct collector *collector, uint32_t rank, struct path_row *entry,
                       struct error *error)
{
    const struct rank_table *ranks = collector->ranks;
    const bool server_posts = !point_initiates(&collector->point, SIDE_CLIENT);
    const struct mesh_path path = {(uint16_t)(server_posts ? entry->server : rank),
                                   (uint16_t)(server_posts ? rank : entry->server), NAN};
    struct row *row = &entry->row;

    if (entry->server >= ranks->count || entry->server == rank)
        return protocol_error(error, "a row is for a path that does not exist");
    row->point_number = collector->point_number;
    *row->rail = '\0';
    text_append(row->rail, sizeof row->rail, "%s>%s", rank_name(ranks, path.from).text,
                rank_name(ranks, path.to).text);
    row->sender_rail = ranks->ends[path.from].rail;
    row->receiver_rail = ranks->ends[path.to].rail;
    text_copy(row->sender_group, sizeof row->sender_group, ranks->ends[path.from].group);
    text_copy(row->receiver_group, sizeof row->receiver_group, ranks->ends[path.to].group);
    text_copy(row->label, sizeof row->label, collector->request->test->label);
    text_copy(row->sweep, sizeof row->sweep, mesh_pattern_names[collector->schedule.pattern]);
    text_copy(row->server, sizeof row->server, ranks->info[entry->server].host);
    if (!*row->device) {
        text_copy(row->device, sizeof row->device, ranks->info[rank].device);
        text_copy(row->server_device, sizeof row->server_device, ranks->info[entry->server].device);
    }
    if (entry->is_run)
        save_run(collector, row);
    if (!entry->is_summary)
        return true;
    return save_summary(collector, rank, path, entry, error);
}

bool collector_add_batch(struct collector *collector, uint32_t rank, struct bytes entries,
                         struct error *error)
{
    struct path_row entry;

    while (entries.size) {
        bool ok = row_batch_next(&entries, &entry, error);

        if (ok)
            ok = take_entry(collector, rank, &entry, error);
        if (!ok) {
            error_prefix(error, "from %s: ", rank_name(collector->ranks, rank).text);
            return false;
        }
    }
    return true;
}

static void save_buckets(struct collector *collector)
{
    struct row row = {.point_number = collector->point_number, .repeat = 1};
    struct error error;

    text_copy(row.run_id, sizeof row.run_id, collector->files.run_id);
    if (!csv_add_buckets(&collector->files.histogram, &row, &collector->merged_histogram, &error))
        error_merge(&collector->files.error, &error);
}

bool collector_end_point(struct collector *collector, struct error *error)
{
    const double tolerance = collector->request->options.tolerance;
    struct mesh_finding found;
    struct error miss;

    if (collector->files.histogram.path && histogram_count(&collector->merged_histogram))
        save_buckets(collector);
    if (!mesh_find(&collector->map, &found, error))
        return false;
    print_point(collector, &found);
    if (found.slow && !isnan(tolerance)) {
        fail(&miss, "%zu slow path%s, beyond --tolerance %g", found.slow, plural((int64_t)found.slow),
             tolerance);
        gate_add_miss(&collector->exit_status.gate, (double)found.slow,
                      test_sweep_describe(collector->request->test, &collector->point, NULL).text, miss.text);
    } else if (found.measured && !isnan(tolerance) &&
               !thresholds_are_set(&collector->request->test->thresholds)) {
        gate_add_pass(&collector->exit_status.gate, phrase("--tolerance %g", tolerance).text);
    }
    return true;
}
