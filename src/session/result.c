#include "session/result.h"

#include "config/in_force.h"
#include "config/settings.h"
#include "config/validate.h"
#include "datapath/pattern.h"
#include "results/conclude/limit.h"
#include "session/point_run.h"
#include "util/units.h"
#include "verbs/addresses.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void note_end(struct row *row, enum side side, const struct capabilities *end,
                     const struct side_result *side_result)
{
    const char *name = side_names[side];

    if (end->pcie_mbit > 0 && end->pcie_mbit < end->line_mbit && end->bond_members <= 1)
        row_add_warning(row, "the %s's PCIe link carries %.0f Gbit/s at most, less than its port's %.0f",
                        name, (double)end->pcie_mbit / 1000, (double)end->line_mbit / 1000);
    if (is_on(side_result->lacks_thread_domain))
        row_add_note(row, "the %s's device gave a thread no thread domain, so each post takes a lock", name);
    if (is_on(side_result->priority_unknown))
        row_add_note(row,
                     "rdma_cm cannot tell the %s which priority goes with this --tos, so its SL is "
                     "unchanged; give --sl",
                     name);
    if (is_on(side_result->far_from_device))
        row_add_note(row, "the %s runs on CPUs %s, and not all are on its device's NUMA node %" PRId64, name,
                     side_result->cpus, end->numa_node);
    if (end->numa_node != UNSET && side_result->numa_node != UNSET &&
        side_result->numa_node != end->numa_node)
        row_add_note(row, "the %s's buffers are on NUMA node %" PRId64 " and its device on %" PRId64, name,
                     side_result->numa_node, end->numa_node);
}

static void note_meaning(struct row *row, int64_t link_layer, const struct side_result sides[2])
{
    const struct point *p = &row->point;
    const int64_t abandoned = sides[SIDE_CLIENT].stats.abandoned + sides[SIDE_SERVER].stats.abandoned;

    if (point_streams_unacknowledged_writes(p))
        row_add_note(row, "UC writes are counted as sent, not as arrived; --op write-imm counts arrivals");
    if (!completes_remotely(p, link_layer == LINK_LAYER_IWARP))
        row_add_note(row,
                     "the latency ends at a local completion, which may come before the message arrives");
    if (is_on(sides[SIDE_CLIENT].order_unknown) || is_on(sides[SIDE_SERVER].order_unknown))
        row_add_note(row, "the device does not promise that a write's last byte lands last; --op write-imm "
                          "needs no such promise");
    if (*row->unconfirmed)
        row_add_note(row, "the device accepted but does not report, so may not apply: %s", row->unconfirmed);
    if (is_on(p->verify) && !test_of(p)->aims_at_line_rate)
        row_add_note(row, "the figures include the time to verify every byte");
    if (abandoned)
        row_add_warning(row, "%" PRId64 " requests were still in flight at the end, and are not counted",
                        abandoned);
}

/* The line rate is the slower port's, so a share of it would pass a port that has trained down. */
static void warn_of_unequal_ports(struct row *row, const struct capabilities ends[2])
{
    double rates[2];

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        rates[side] = row->ends[side].line_gbit_per_s / (double)max64(ends[side].bond_members, 1);
    if (fabs(rates[SIDE_CLIENT] - rates[SIDE_SERVER]) > 0 && !is_on(row->software))
        row_add_warning(row, "the client's port runs at %g Gbit/s and the server's at %g", rates[SIDE_CLIENT],
                        rates[SIDE_SERVER]);
}

void notes_add(struct row *row, const struct capabilities ends[2], const struct side_result sides[2])
{
    row_add_conclusions(row);
    warn_of_unequal_ports(row, ends);
    if (row->other_clients > 0)
        row_add_note(row,
                     "%" PRId64
                     " other client%s used the server's port meanwhile; --exclusive waits for its turn",
                     row->other_clients, plural(row->other_clients));
    if (row->counters.saturated_counters > 0)
        row_add_warning(row, "a counter of link errors is stuck at its maximum, so the link has had many; "
                             "'perfquery -R' resets it");
    if (row->counters.link_downs > 0)
        row_add_warning(row, "a link went down %" PRId64 " time%s", row->counters.link_downs,
                        plural(row->counters.link_downs));
    if (is_on(sides[SIDE_CLIENT].shares_cores) || is_on(sides[SIDE_SERVER].shares_cores))
        row_add_note(row, "threads had to share cores, which adds the scheduler's delays");
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        note_end(row, side, &ends[side], &sides[side]);
    note_meaning(row, ends[SIDE_CLIENT].link_layer, sides);
}

void notes_add_unused(struct row *row, const struct point *asked)
{
    if (asked->read_depth != UNSET && row->point.read_depth != UNSET &&
        asked->read_depth != row->point.read_depth)
        row_add_note(row, "the device rounds --read-depth %" PRId64 " to %" PRId64, asked->read_depth,
                     row->point.read_depth);
    if (point_has_transfers(asked) && asked->transfer != row->point.transfer)
        row_add_note(row, "--transfer is rounded up to whole messages, %s",
                     show_size(row->point.transfer).text);
    if (asked->recv_batch != UNSET && row->point.recv_batch != UNSET &&
        asked->recv_batch != row->point.recv_batch)
        row_add_note(row,
                     "--recv-batch was not applied, because this point must repost each receive at once");
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting->help && setting_get(setting, asked) != UNSET &&
            setting_get(setting, &row->point) == UNSET)
            row_add_note(row, "--%s does not apply to %s on %s with these settings", setting->name,
                         op_names[row->point.op], transport_names[row->point.transport]);
}

/* For connect and register, in place of notes_add. It also sets the column. */
static void notes_add_rejects(struct row *row, const struct rejects *rejects)
{
    int64_t others = rejects->total;

    if (test_of(&row->point)->opens_connections)
        row->rejects = rejects->total;
    for (size_t i = 0; i < MAX_REJECT_REASONS && rejects->reasons[i].count; i++) {
        row_add_note(row, "%" PRId64 " rejected: %s", rejects->reasons[i].count, rejects->reasons[i].text);
        others -= rejects->reasons[i].count;
    }
    if (others)
        row_add_note(row, "%" PRId64 " rejected for other reasons", others);
}

/* Does this end check the messages that the initiator starts? */
static bool checks(const struct point *p, enum side side, enum side initiator)
{
    if (point_is_pingpong(p))
        return true;
    return (side == initiator) == (op_is_rd_atomic(p->op) || point_reads_back(p));
}

/* An end may also have checked messages that the row does not count. Those must not hide an unverified one.
 */
static int64_t verified_from(const struct point_result *measured, enum side initiator)
{
    const int64_t messages = flow_from(measured, initiator).messages;
    int64_t verified = messages, unverified = 0;

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const struct side_stats *stats = &measured->sides[side].stats;

        if (!checks(&measured->point, side, initiator))
            continue;
        verified = min64(verified, stats->verified);
        unverified += min64(max64(stats->unverified, 0), messages);
    }
    return max64(min64(verified, messages - unverified), 0);
}

/* Each message is checked by the one end that gets its data. */
static int64_t verified_by_either_end(const struct point_result *measured, int64_t messages)
{
    int64_t verified = 0, unverified = 0;

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        verified += min64(max64(measured->sides[side].stats.verified, 0), messages);
        unverified += min64(max64(measured->sides[side].stats.unverified, 0), messages);
    }
    return max64(min64(verified, messages - unverified), 0);
}

static const char *why_unverified(const struct point_result *measured)
{
    const struct point *p = &measured->point;

    if (point_streams_unacknowledged_writes(p))
        return "only one plain UC write to each buffer can be checked, and a lost one cannot; use --iters or "
               "--op write-imm";
    if (measured->error.status == STATUS_INTERRUPTED)
        return "the run was interrupted";
    if (p->size <= PATTERN_WORD || op_is_mix(p->op) ||
        (p->reply_size != UNSET && p->reply_size <= PATTERN_WORD))
        return "messages this short can equal the old content of their buffer; raise --size";
    return "a later write or an earlier one was in their buffer; raise --working-set or lower --rate";
}

/* Sets both counts in a row that has traffic, and adds a note with the reason if any are unverified. */
static void row_count_verified(struct row *row, const struct point_result *measured)
{
    if (op_is_mix(measured->point.op) || op_is_command(measured->point.op))
        row->verified = verified_by_either_end(measured, row->messages);
    else
        row->verified = verified_from(measured, SIDE_CLIENT) + verified_from(measured, SIDE_SERVER);
    row->unverified = row->messages - row->verified;
    if (row->unverified)
        row_add_note(row, "%" PRId64 " of %" PRId64 " messages were not verified: %s", row->unverified,
                     row->messages, why_unverified(measured));
}

/* Each QP of a point stays on one member of a bond. */
static int64_t usable_mbit(const struct capabilities *end, const struct point *point)
{
    if (end->bond_members <= 1)
        return end->line_mbit;
    return end->line_mbit / end->bond_members * min64(point->qps * point->threads, end->bond_members);
}

static void describe_ports(struct row *row, const struct capabilities ends[2])
{
    const struct capabilities *client = &ends[SIDE_CLIENT], *server = &ends[SIDE_SERVER];
    const int64_t line_mbit = min64(usable_mbit(client, &row->point), usable_mbit(server, &row->point));

    text_copy(row->client, sizeof row->client, client->host);
    text_copy(row->server, sizeof row->server, server->host);
    text_copy(row->device, sizeof row->device, client->device);
    text_copy(row->server_device, sizeof row->server_device, server->device);
    text_copy(row->firmware, sizeof row->firmware, client->firmware);
    text_copy(row->link, sizeof row->link, link_layer_names[client->link_layer]);
    text_copy(row->server_version, sizeof row->server_version, server->version);
    text_copy(row->server_firmware, sizeof row->server_firmware, server->firmware);
    row->loopback = ends_share_a_port(ends);
    row->software = is_on(client->is_software) || is_on(server->is_software);
    if (line_mbit > 0 && !point_times_setup(&row->point))
        row->line_gbit_per_s = (double)line_mbit / 1000;
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        if (ends[side].pcie_mbit > 0)
            row->ends[side].pcie_gbit_per_s = (double)ends[side].pcie_mbit / 1000;
        if (ends[side].line_mbit > 0)
            row->ends[side].line_gbit_per_s = (double)ends[side].line_mbit / 1000;
    }
}

static void describe_placement(struct row *row, const struct side_result sides[2])
{
    const struct side_result *client = &sides[SIDE_CLIENT], *server = &sides[SIDE_SERVER];

    text_copy(row->client_cpus, sizeof row->client_cpus, client->cpus);
    text_copy(row->server_cpus, sizeof row->server_cpus, server->cpus);
    text_copy(row->gpu, sizeof row->gpu, client->gpu);
    text_copy(row->server_gpu, sizeof row->server_gpu, server->gpu);
    text_copy(row->mmap, sizeof row->mmap, client->mapped_file);
    text_copy(row->server_mmap, sizeof row->server_mmap, server->mapped_file);
    row->numa_node = client->numa_node;
    row->server_numa_node = server->numa_node;
}

static double cpu_percent(const struct side_stats *stats)
{
    return stats->cpu_window > 0 ? 100.0 * (double)stats->cpu_time / (double)stats->cpu_window : NAN;
}

static double percent_of(int64_t millionths)
{
    return millionths == UNSET ? NAN : 100.0 * (double)millionths / MILLION;
}

static void copy_evidence(struct end_evidence *end, const struct side_stats *stats)
{
    end->descheduled_pct = percent_of(stats->descheduled_ppm);
    end->throttled_pct = percent_of(stats->throttled_ppm);
    end->empty_poll_pct = percent_of(stats->empty_poll_ppm);
    end->involuntary_switches = stats->involuntary_switches;
}

/* The bytes that a message counts for. In a mix, that is the mean of those that completed. */
static double payload_of(const struct point_result *measured)
{
    const struct side_stats *client = &measured->sides[SIDE_CLIENT].stats,
                            *server = &measured->sides[SIDE_SERVER].stats;
    const int64_t completed = client->completed + server->completed;

    if (!op_is_mix(measured->point.op) || !completed)
        return (double)point_payload(&measured->point);
    return ((double)max64(client->mixed_bytes, 0) + (double)max64(server->mixed_bytes, 0)) /
           (double)completed;
}

/* Both directions together, and each over its own window. */
static void set_flows(struct row *row, struct flow there, struct flow back, double payload)
{
    row_set_traffic(row, there.messages + back.messages, max64(there.window, back.window));
    if (payload < 0)
        return;
    row->gbit_per_s = row->msg_per_s * payload * 8 / 1e9;
    row->forward_gbit_per_s =
        there.window > 0 ? 8.0 * (double)there.messages * payload / (double)there.window : NAN;
    row->reverse_gbit_per_s =
        back.window > 0 ? 8.0 * (double)back.messages * payload / (double)back.window : NAN;
}

struct flow flow_from(const struct point_result *measured, enum side side)
{
    const struct point *p = &measured->point;
    const struct side_stats *own = &measured->sides[side].stats,
                            *peer = &measured->sides[other_side(side)].stats;

    if (!point_initiates(p, side))
        return (struct flow){0, 0, UNSET};
    if (point_is_reliable(p) || point_is_pingpong(p))
        return (struct flow){own->completed, own->window, own->unanswered};
    if (!op_takes_receive(p->op))
        return (struct flow){own->completed, own->window, UNSET};
    return (struct flow){peer->received, max64(own->window, peer->receive_window),
                         max64(own->completed - peer->received, 0)};
}

static void measure_traffic(struct result *result, const struct point_result *measured)
{
    struct row *row = &result->row;
    const struct flow there = flow_from(measured, SIDE_CLIENT), back = flow_from(measured, SIDE_SERVER);
    const int64_t messages = there.messages + back.messages;

    /* In a part of a run, what is missing may just be on its way. */
    if (row->kind == KIND_POINT && row->status == STATUS_OK)
        row->lost = add_known(there.lost, back.lost);
    if (!messages && row->kind == KIND_POINT && row->status == STATUS_OK) {
        row->status = STATUS_FAILED;
        text_copy(row->error, sizeof row->error,
                  "no message arrived: the path drops this test's packets; check the MTU, --sl and --tos "
                  "along it" ARP_HINT);
        return;
    }
    set_flows(row, there, back, payload_of(measured));
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (point_initiates(&measured->point, side))
            histogram_merge(&result->histogram, &measured->sides[side].stats.histogram);
    if (histogram_count(&result->histogram))
        row->latency = histogram_summary(&result->histogram);
    row->client_cpu_pct = cpu_percent(&measured->sides[SIDE_CLIENT].stats);
    row->server_cpu_pct = cpu_percent(&measured->sides[SIDE_SERVER].stats);

    if (messages && row->counters.retransmits != UNSET)
        row->retransmits_per_message = (double)row->counters.retransmits / (double)messages;
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        copy_evidence(&row->ends[side], &measured->sides[side].stats);
}

/* Some drivers report 100 Gbit/s for every fast port, and a share of that would pass a slow link. */
static void disown_exceeded_line_rate(struct row *row)
{
    const double one_way = fmax(row->forward_gbit_per_s, row->reverse_gbit_per_s);

    if (is_on(row->loopback) || is_on(row->software) || !(one_way > 1.02 * row->line_gbit_per_s))
        return;
    row_add_note(
        row,
        "%s Gbit/s is above the line rate of %g that the driver reports, so that is wrong and is left out",
        show_figure(one_way).text, row->line_gbit_per_s);
    row->line_gbit_per_s = NAN;
}

static struct path_values path_values_of(const struct session *session)
{
    const struct ib_path *path = &session->ib_path;

    if (session->port.capabilities.link_layer >= LINK_LAYER_IWARP)
        return (struct path_values){.pkey_index = UNSET, .hop_limit = UNSET};
    return (struct path_values){.pkey_index = path->pkey_index,
                                .hop_limit = path->ah.is_global ? path->ah.grh.hop_limit : UNSET};
}

void result_fill_in_force(struct result *result)
{
    if (!point_times_setup(&result->row.point))
        point_fill_in_force(&result->row.point, result->session->ends, path_values_of(result->session));
}

static void describe_qps(struct row *row, const struct qp_summary *qps, double payload)
{
    row->qp_min_gbit_per_s = qps->min_msg_per_s * payload * 8 / 1e9;
    row->qp_fairness = qps->fairness;
    if (*qps->note)
        row_add_note(row, "%s", qps->note);
}

void result_start(struct result *result, const struct session *session, const struct point_result *measured,
                  enum row_kind kind)
{
    struct row *row = &result->row;
    const enum side sender = point_initiates(&measured->point, SIDE_CLIENT) ? SIDE_CLIENT : SIDE_SERVER;

    result->session = session;
    result->measured = measured;
    histogram_clear(&result->histogram, measured->sides[sender].stats.histogram.ns_per_tick);
    row_start(row, kind);
    row->point = measured->point;
    row->status = measured->error.status;
    point_fill_defaults(&row->point);
    text_copy(row->error, sizeof row->error, measured->error.text);
    if (kind == KIND_POINT)
        memcpy(row->routes, measured->routes, sizeof row->routes);
    if (!session)
        return;
    describe_ports(row, session->ends);
    describe_placement(row, measured->sides);
    text_copy(row->server_kernel, sizeof row->server_kernel, session->peer_caps.kernel);
    row->other_clients = measured->sides[SIDE_SERVER].other_clients;
    text_copy(row->unconfirmed, sizeof row->unconfirmed, measured->unconfirmed);
}

void result_make(struct result *result, const struct session *session, const struct point_result *measured,
                 enum row_kind kind)
{
    struct row *row = &result->row;

    result_start(result, session, measured, kind);
    if (!session)
        return;
    if (kind == KIND_POINT) {
        row->qpn = measured->qps.qpn;
        row->udp_sport = measured->qps.udp_sport;
    }
    counters_add(&row->counters, &measured->sides[SIDE_CLIENT].counters);
    if (!ends_share_a_port(session->ends))
        counters_add(&row->counters, &measured->sides[SIDE_SERVER].counters);
    if (row->status == STATUS_OK || row->status == STATUS_INTERRUPTED)
        measure_traffic(result, measured);
    if (row_has_traffic(row))
        result_fill_in_force(result);
    if (kind == KIND_POINT && row_has_traffic(row)) {
        disown_exceeded_line_rate(row);
        describe_qps(row, &measured->qps, payload_of(measured));
        if (point_times_setup(&row->point))
            notes_add_rejects(row, &measured->rejects);
        else
            notes_add(row, session->ends, measured->sides);
    }
    if (kind == KIND_POINT && row_has_traffic(row) && is_on(row->point.verify))
        row_count_verified(row, measured);
}

void result_of_qp(struct result *result, const struct session *session, const struct point_result *measured,
                  const struct qp_figures *qp)
{
    struct row *row = &result->row;
    const struct flow there = {qp->messages[SIDE_CLIENT], qp->windows[SIDE_CLIENT], UNSET};
    const struct flow back = {qp->messages[SIDE_SERVER], qp->windows[SIDE_SERVER], UNSET};

    result_start(result, session, measured, KIND_QP);
    result_fill_in_force(result);
    if (row->point.flow_label != UNSET)
        row->point.flow_label += qp->index;
    row->qp_index = qp->index;
    row->qpn = qp->qpn;
    row->udp_sport = qp->udp_sport;
    set_flows(row, there, back, payload_of(measured));
}

static double add_measured(double a, double b)
{
    if (isnan(a))
        return b;
    return isnan(b) ? a : a + b;
}

/* A port's counters cover all its rails, and its line rate is shared among them. */
static bool is_first_on_its_port(const struct result *const *rails, size_t index)
{
    const struct row *row = &rails[index]->row;

    for (size_t i = 0; i < index; i++)
        if (row_has_traffic(&rails[i]->row) && !strcmp(rails[i]->row.device, row->device) &&
            !strcmp(rails[i]->row.client, row->client))
            return false;
    return true;
}

static void add_rail(struct result *total, const struct result *rail, bool new_port)
{
    struct row *sum = &total->row;
    const struct row *row = &rail->row;

    sum->messages = add_known(sum->messages, row->messages);
    sum->msg_per_s = add_measured(sum->msg_per_s, row->msg_per_s);
    sum->software = max64(sum->software, row->software);
    sum->loopback = max64(sum->loopback, row->loopback);
    sum->other_clients = max64(sum->other_clients, row->other_clients);
    sum->lost = add_known(sum->lost, row->lost);
    sum->verified = add_known(sum->verified, row->verified);
    sum->unverified = add_known(sum->unverified, row->unverified);
    sum->client_cpu_pct = add_measured(sum->client_cpu_pct, row->client_cpu_pct);
    sum->server_cpu_pct = add_measured(sum->server_cpu_pct, row->server_cpu_pct);
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        sum->ends[side].descheduled_pct =
            fmax(sum->ends[side].descheduled_pct, row->ends[side].descheduled_pct);
        sum->ends[side].throttled_pct = fmax(sum->ends[side].throttled_pct, row->ends[side].throttled_pct);
    }
    /* A transfer spans the rails, so each holds the same samples. */
    if (!point_has_transfers(&row->point) || !histogram_count(&total->histogram))
        histogram_merge(&total->histogram, &rail->histogram);
    if (!new_port)
        return;
    sum->line_gbit_per_s = add_measured(sum->line_gbit_per_s, row->line_gbit_per_s);
    counters_add(&sum->counters, &row->counters);
}

static void start_total(struct result *total, const struct result *like)
{
    struct row *row = &total->row;

    total->session = NULL;
    total->measured = NULL;
    histogram_clear(&total->histogram, like->histogram.ns_per_tick);
    row_start(row, KIND_TOTAL);
    row->point = like->row.point;
    row->status = like->row.status;
    text_copy(row->error, sizeof row->error, like->row.error);
    text_copy(row->link, sizeof row->link, like->row.link);
}

void result_total(struct result *total, const struct result *const *rails, size_t count)
{
    struct row *row = &total->row;
    const struct result *like = rails[0];
    double shortest = INFINITY, longest = 0, gbit = 0;
    size_t measured = 0, ports = 0;

    for (size_t i = 0; i < count && !row_has_traffic(&like->row); i++)
        like = rails[i];
    start_total(total, like);
    for (size_t i = 0; i < count; i++)
        if (row_has_traffic(&rails[i]->row)) {
            const bool new_port = is_first_on_its_port(rails, i);

            add_rail(total, rails[i], new_port);
            ports += new_port;
            gbit += rails[i]->row.gbit_per_s * rails[i]->row.seconds;
            shortest = fmin(shortest, rails[i]->row.seconds);
            longest = fmax(longest, rails[i]->row.seconds);
            measured++;
        }
    if (!measured)
        return;
    /* Rails on one port speed up as the others end, so the sum of their rates is more than the port carried.
     */
    const bool adds_rates = row->messages && ports == measured;

    row_set_traffic(row, row->messages,
                    llround((adds_rates ? (double)row->messages / row->msg_per_s : longest) * SECOND));
    if (op_is_mix(row->point.op))
        row->gbit_per_s = gbit / row->seconds;
    if (histogram_count(&total->histogram))
        row->latency = histogram_summary(&total->histogram);
    if (measured < count)
        row_add_note(row, "only %zu of %zu rails are in the total", measured, count);
    if (adds_rates && shortest < 0.8 * longest)
        row_add_note(row,
                     "one rail ran only %.0f%% as long as another, so the total may overstate what they "
                     "carry together",
                     100 * shortest / longest);
}

void result_total_of_stream(struct result *total, const struct result *const *servers, size_t count)
{
    const struct result *worst = servers[0];
    double client_cpu_pct = NAN;
    size_t measured = 0;

    for (size_t i = 0; i < count; i++) {
        const struct row *row = &servers[i]->row;

        if (!row_has_traffic(row))
            continue;
        if (!measured || row->messages < worst->row.messages)
            worst = servers[i];
        client_cpu_pct = add_measured(client_cpu_pct, row->client_cpu_pct);
        measured++;
    }
    result_total(total, &worst, 1);
    total->row.client_cpu_pct = client_cpu_pct;
    if (measured)
        row_add_note(&total->row,
                     "one multicast stream, so the total is that of the server that received least");
    if (measured && measured < count)
        row_add_note(&total->row, "only %zu of %zu servers are in the total", measured, count);
}
