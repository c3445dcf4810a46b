#include "cmd/mesh/ledger.h"

#include "cmd/mesh/account.h"
#include "cmd/mesh/parcel.h"
#include "ctrl/tlv.h"
#include "output/csv.h"
#include "sweep/thresholds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Hop counts alone make round trips differ by more than healthy bandwidths do. */
enum { BANDWIDTH_TOLERANCE = 20, LATENCY_TOLERANCE = 100 };

struct ledger *ledger_open(const struct mesh_request *request, const struct roster *roster,
                           struct error *error)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    const bool times = request->test->kind == TEST_LAT;
    const double given = request->choices.tolerance;

    if (!(ledger || out_of_memory(error)) || !files_open(&ledger->files, &request->files, error)) {
        free(ledger);
        return NULL;
    }
    ledger->request = request;
    ledger->roster = roster;
    ledger->out = files_take_standard_output(&request->files) ? stderr : stdout;
    ledger->map = (struct link_layer_map){
        .hosts = roster->hosts,
        .ranks = roster->ranks,
        .lower_is_better = times,
        .tolerance = (!isnan(given) ? given
                      : times       ? LATENCY_TOLERANCE
                                    : BANDWIDTH_TOLERANCE) /
                     100,
    };
    return ledger;
}

enum exit_code ledger_close(struct ledger *ledger)
{
    struct error error;

    message_counts_print(&ledger->notes, ledger->out, "note: ", 1);
    fflush(ledger->out);
    if (!files_close(&ledger->files, &error)) {
        print_error("%s", error.text);
        ledger->exit_status.has_failure = true;
    }
    const enum exit_code code = exit_status_finish(&ledger->exit_status);
    free(ledger->map.paths);
    free(ledger->shares);
    free(ledger);
    return code;
}

bool ledger_begin_point(struct ledger *ledger, const struct schedule *schedule, const struct point *point,
                        struct error *error)
{
    const bool has_shares = schedule->pattern == MESH_INCAST;

    ledger->schedule = *schedule;
    ledger->point = *point;
    ledger->point_number++;
    ledger->map.count = ledger->share_count = 0;
    ledger->total_msg_per_s = ledger->total_gbit_per_s = 0;
    ledger->shortest = ledger->longest = NAN;
    ledger->at_receiver = counters_unknown();
    memset(ledger->statuses, 0, sizeof ledger->statuses);
    row_clear(&ledger->sample);
    histogram_clear(&ledger->all, 1);
    free(ledger->map.paths);
    free(ledger->shares);
    ledger->map.paths = calloc(schedule_paths(schedule), sizeof *ledger->map.paths);
    ledger->shares = has_shares ? calloc(schedule_paths(schedule), sizeof *ledger->shares) : NULL;
    return (ledger->map.paths && (ledger->shares || !has_shares)) || out_of_memory(error);
}

static struct description place_of(const struct ledger *ledger, const struct row *row)
{
    struct description where = test_sweep_describe(ledger->request->test, &row->point, NULL);

    text_append(where.text, sizeof where.text, "%s%s", *where.text ? ", " : "", row->rail);
    return where;
}

static void save_run(struct ledger *ledger, struct row *row)
{
    files_add_row(&ledger->files, row, NULL);
    /* Past so many kinds, a score would tell every failure. */
    if (row->status != STATUS_FAILED || ledger->exit_status.failures.count < MESSAGE_KINDS)
        exit_status_add_row(&ledger->exit_status, row,
                            row->status == STATUS_FAILED ? place_of(ledger, row).text : "");
}

static void keep_notes(struct ledger *ledger, const struct row *row)
{
    const struct description where = place_of(ledger, row);

    for (const char *note = row->notes; *note;) {
        const char *end = strstr(note, NOTE_SEPARATOR);
        char text[ERROR_SIZE];

        text_copy(text, end && end - note < ERROR_SIZE ? (size_t)(end - note) + 1 : sizeof text, note);
        message_counts_add(&ledger->notes, where.text, text);
        note = end ? end + strlen(NOTE_SEPARATOR) : "";
    }
}

static void judge(struct ledger *ledger, const struct row *row)
{
    const struct finding finding = {
        .point = row->point,
        .status = (enum status)row->status,
        .msg_per_s = row->msg_per_s,
        .gbit_per_s = row->gbit_per_s,
        .line_gbit_per_s = row->line_gbit_per_s,
        .p99 = row->latency.p99,
    };
    struct error miss;

    if (!finding_meets(&finding, &ledger->request->test->thresholds, &miss))
        message_counts_add(&ledger->exit_status.misses, place_of(ledger, row).text, miss.text);
}

/* Each sender saw the same counters of the receiver's port, over nearly the same time. */
static void keep_share(struct ledger *ledger, uint32_t rank, const struct entry *entry)
{
    const struct counters *seen = &entry->counters[SIDE_SERVER];
    struct counters *kept = &ledger->at_receiver;

    ledger->shares[ledger->share_count++] = (struct share){
        rank,
        entry->row.msg_per_s,
        entry->row.gbit_per_s,
        entry->row.latency.p99,
        entry->counters[SIDE_CLIENT],
    };
    kept->congestion = max64(kept->congestion, seen->congestion);
    kept->retransmits = max64(kept->retransmits, seen->retransmits);
    kept->transmit_wait = max64(kept->transmit_wait, seen->transmit_wait);
}

static float take_figure(struct ledger *ledger, uint32_t rank, const struct entry *entry)
{
    const struct row *row = &entry->row;

    if (!row_has_traffic(&ledger->sample))
        ledger->sample = *row;
    ledger->total_msg_per_s += row->msg_per_s;
    ledger->total_gbit_per_s += row->gbit_per_s;
    ledger->shortest = fmin(ledger->shortest, row->seconds);
    ledger->longest = fmax(ledger->longest, row->seconds);
    if (ledger->shares)
        keep_share(ledger, rank, entry);
    return (float)(ledger->map.lower_is_better  ? row->latency.p50
                   : ledger_counts_bits(ledger) ? row->gbit_per_s
                                                : row->msg_per_s);
}

static bool save_summary(struct ledger *ledger, uint32_t rank, struct path_result path,
                         const struct entry *entry, struct error *error)
{
    const struct row *row = &entry->row;

    if (ledger->map.count == schedule_paths(&ledger->schedule))
        return protocol_error(error, "there are more rows than paths");
    if (ledger->files.prom || ledger->files.histogram.path) {
        if (!buckets_decode(entry->buckets, &ledger->one, error))
            return false;
        files_add_summary(&ledger->files, row, &ledger->one);
        histogram_merge(&ledger->all, &ledger->one);
    }
    ledger->statuses[row->status]++;
    if (row->status == STATUS_OK)
        path.figure = take_figure(ledger, rank, entry);
    if (row->status == STATUS_OK || row->status == STATUS_FAILED)
        ledger->map.paths[ledger->map.count++] = path;
    keep_notes(ledger, row);
    judge(ledger, row);
    return true;
}

static bool take_entry(struct ledger *ledger, uint32_t rank, struct entry *entry, struct error *error)
{
    const struct roster *roster = ledger->roster;
    const bool backwards = !point_initiates(&ledger->point, SIDE_CLIENT);
    const struct path_result path = {(uint16_t)(backwards ? entry->server : rank),
                                     (uint16_t)(backwards ? rank : entry->server), NAN};
    struct row *row = &entry->row;

    if (entry->server >= roster->ranks || entry->server == rank)
        return protocol_error(error, "a row is for a path that does not exist");
    row->point_number = ledger->point_number;
    text_append(row->rail, sizeof row->rail, "%s>%s", roster_name(roster, path.from).text,
                roster_name(roster, path.to).text);
    text_copy(row->label, sizeof row->label, ledger->request->test->label);
    text_copy(row->sweep, sizeof row->sweep, mesh_pattern_names[ledger->schedule.pattern]);
    text_copy(row->server, sizeof row->server, roster->cards[entry->server].host);
    if (!*row->device) {
        text_copy(row->device, sizeof row->device, roster->cards[rank].device);
        text_copy(row->server_device, sizeof row->server_device, roster->cards[entry->server].device);
    }
    if (entry->is_run)
        save_run(ledger, row);
    return !entry->is_summary || save_summary(ledger, rank, path, entry, error);
}

bool ledger_take(struct ledger *ledger, uint32_t rank, struct bytes entries, struct error *error)
{
    struct entry entry;

    while (entries.size)
        if (!parcel_next(&entries, &entry, error) || !take_entry(ledger, rank, &entry, error)) {
            error_prefix(error, "from %s: ", roster_name(ledger->roster, rank).text);
            return false;
        }
    return true;
}

static void save_buckets(struct ledger *ledger)
{
    struct row row = {.point_number = ledger->point_number, .repeat = 1};
    struct error error;

    text_copy(row.run_id, sizeof row.run_id, ledger->files.run_id);
    if (!csv_add_buckets(&ledger->files.histogram, &row, &ledger->all, &error))
        error_merge(&ledger->files.error, &error);
}

bool ledger_end_point(struct ledger *ledger, struct error *error)
{
    const double tolerance = ledger->request->choices.tolerance;
    struct outliers found;
    struct error miss;

    if (ledger->files.histogram.path && histogram_count(&ledger->all))
        save_buckets(ledger);
    if (!outliers_find(&ledger->map, &found, error))
        return false;
    account_for_point(ledger, &found);
    if (found.slow && !isnan(tolerance)) {
        fail(&miss, "%zu slow path%s, beyond --tolerance %g", found.slow, plural((int64_t)found.slow),
             tolerance);
        message_counts_add(&ledger->exit_status.misses,
                           test_sweep_describe(ledger->request->test, &ledger->point, NULL).text, miss.text);
    }
    return true;
}
