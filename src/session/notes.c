#include "session/notes.h"

#include "config/settings.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>

enum {
    PACKET_OVERHEAD = 82,  /* bytes around each RoCE v2 payload on the wire */
    BUSY_POSTER = 2000000, /* requests a second that take much of a core */
};

static double sending_qps(const struct point *p)
{
    return (double)(p->qps * p->threads * (is_on(p->bidirectional) ? 2 : 1));
}

bool read_depth_is_the_limit(const struct row *row)
{
    const struct point *p = &row->point;
    const double in_device = row->msg_per_s * row->latency.min / SECOND / sending_qps(p);

    /* With more to a signal than the device may hold, even the shortest latency includes waiting. */
    return op_is_rd_atomic(p->op) && p->depth > p->read_depth && p->signal_every <= p->read_depth &&
           in_device >= 0.7 * (double)p->read_depth;
}

static bool cpu_is_the_limit(const struct row *row)
{
    const struct point *p = &row->point;
    const double threads = (double)p->threads;

    return is_on(p->events) ? fmax(row->client_cpu_pct, row->server_cpu_pct) > 90 * threads
                            : row->msg_per_s / threads / (double)p->batch > BUSY_POSTER;
}

static struct phrase likely_limit(const struct row *row, const struct capabilities ends[2],
                                  const struct side_result sides[2], double gbit)
{
    const struct point *p = &row->point;
    const double packet = (double)min64(p->size, or_default(p->mtu, ends[SIDE_CLIENT].port_mtu));

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (ends[side].pcie_mbit > 0 && gbit * 1000 > 0.75 * (double)ends[side].pcie_mbit)
            return phrase("the %s's PCIe link", side_names[side]);
    if (gbit > 0.9 * row->line_gbit_per_s * packet / (packet + PACKET_OVERHEAD))
        return packet < (double)p->size ? phrase("headers, at an MTU of %.0f", packet)
                                        : phrase("headers, on messages this small");
    if (row->counters.rnr_naks > 0 || row->counters.retransmits > 0 || row->counters.congestion > 0)
        return phrase(row->counters.rnr_naks > 0 ? "RNR stalls" : "loss or congestion");
    if (read_depth_is_the_limit(row))
        return phrase("the read depth of %" PRId64 "; add --qps", p->read_depth);
    if (is_on(p->verify) || cpu_is_the_limit(row))
        return phrase(is_on(p->verify) ? "the CPU, which verifies every byte" : "the CPU; add --threads");
    if (row->latency.p50 < 1.25 * row->latency.min)
        return phrase("the depth, since no request had to queue; raise --depth");
    if (sides[SIDE_CLIENT].far_from_device > 0 || sides[SIDE_SERVER].far_from_device > 0)
        return phrase("the distance between NUMA nodes");
    return phrase("the device or the path, since requests queue there");
}

static void note_line_rate(struct row *row, const struct capabilities ends[2],
                           const struct side_result sides[2])
{
    const struct point *p = &row->point;
    const double each_way = row->gbit_per_s / (is_on(p->bidirectional) ? 2 : 1);
    const double percent = 100 * each_way / row->line_gbit_per_s;

    if (!test_of(p)->aims_at_line_rate || point_is_paced(p) || !p->size || op_is_atomic(p->op) ||
        !(percent < 85))
        return;
    row_add_note(row, "%s%% of the line rate of %g Gbit/s; the likely limit is %s", show_figure(percent).text,
                 row->line_gbit_per_s,
                 is_on(ends[SIDE_CLIENT].is_software) && row->counters.rnr_naks <= 0 &&
                         row->counters.retransmits <= 0
                     ? "the CPU, which does a software device's work"
                     : likely_limit(row, ends, sides, each_way).text);
}

static void note_end(struct row *row, enum side side, const struct capabilities *end,
                     const struct side_result *side_result)
{
    const char *name = side_names[side];

    if (end->pcie_mbit > 0 && end->pcie_mbit < end->line_mbit)
        row_add_note(row, "the %s's PCIe link carries %.0f Gbit/s at most, less than its port's %.0f", name,
                     (double)end->pcie_mbit / 1000, (double)end->line_mbit / 1000);
    if (is_on(side_result->far_from_device))
        row_add_note(row, "the %s runs on CPUs %s, and not all are on its device's NUMA node %" PRId64, name,
                     side_result->cpus, end->numa_node);
    if (end->numa_node != UNSET && side_result->numa_node != UNSET &&
        side_result->numa_node != end->numa_node)
        row_add_note(row, "the %s's buffers are on NUMA node %" PRId64 " and its device on %" PRId64, name,
                     side_result->numa_node, end->numa_node);
}

static void note_counters(struct row *row)
{
    if (row->counters.rnr_naks > 0 && row->point.rnr_timer != UNSET)
        row_add_note(row, "%" PRId64 " RNR NAK%s, each a stall of %s; raise --rx-depth or lower --rnr-timer",
                     row->counters.rnr_naks, plural(row->counters.rnr_naks),
                     show_duration(row->point.rnr_timer).text);
    /* What was sent behind an RNR NAK is sent again too. */
    if (row->counters.retransmits > 0 && row->counters.rnr_naks <= 0)
        row_add_note(row, "%" PRId64 " retransmission%s: packets are lost or late", row->counters.retransmits,
                     plural(row->counters.retransmits));
    if (row->counters.congestion > 0)
        row_add_note(row, "%" PRId64 " congestion marks and notices", row->counters.congestion);
    if (row->counters.link_errors > 0)
        row_add_note(row, "%" PRId64 " link error%s; check the cable", row->counters.link_errors,
                     plural(row->counters.link_errors));
    if (row->lost > 0)
        row_add_note(row, "%" PRId64 " of %" PRId64 " messages were lost; the rate counts those that arrived",
                     row->lost, row->lost + row->messages);
}

static void note_meaning(struct row *row, int64_t link_layer, const struct side_result sides[2])
{
    const struct point *p = &row->point;
    const bool completes_locally =
        !point_is_reliable(p) || (link_layer == LINK_LAYER_IWARP && !point_reads_back(p));
    const int64_t abandoned = sides[SIDE_CLIENT].stats.abandoned + sides[SIDE_SERVER].stats.abandoned;
    const double offered = (double)p->rate / RATE_UNIT;

    if (point_streams_unacknowledged_writes(p))
        row_add_note(row, "UC writes are counted as sent, not as arrived; --op write-imm counts arrivals");
    if (completes_locally && !point_is_pingpong(p) && !op_is_rd_atomic(p->op))
        row_add_note(row,
                     "the latency ends at a local completion, which may come before the message arrives");
    if (is_on(sides[SIDE_CLIENT].order_unknown) || is_on(sides[SIDE_SERVER].order_unknown))
        row_add_note(row, "the device does not promise that a write's last byte lands last; --op write-imm "
                          "needs no such promise");
    if (*sides[SIDE_CLIENT].unconfirmed)
        row_add_note(row, "the device accepted but does not report, so may not apply:%s",
                     sides[SIDE_CLIENT].unconfirmed);
    if (is_on(p->verify) && !test_of(p)->aims_at_line_rate)
        row_add_note(row, "the figures include the time to verify every byte");
    if (abandoned)
        row_add_note(row, "%" PRId64 " requests were still in flight at the end, and are not counted",
                     abandoned);
    if (point_is_paced(p) && row->status == STATUS_OK && row->msg_per_s < 0.99 * offered)
        row_add_note(row, "only %.1f%% of the offered rate was achieved",
                     floor(1000 * row->msg_per_s / offered) / 10);
}

void notes_add(struct row *row, const struct capabilities ends[2], const struct side_result sides[2])
{
    note_counters(row);
    note_line_rate(row, ends, sides);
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
