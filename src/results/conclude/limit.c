#include "results/conclude/limit.h"

#include "results/figures.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>

enum {
    PACKET_OVERHEAD = 82,         /* bytes around each RoCE v2 payload on the wire */
    SMALLEST_AT_LINE_RATE = 1024, /* bytes; nobody expects the line rate of smaller messages */
    NEAR_LINE_RATE_PCT = 85,
    CPU_BOUND_EMPTY_PCT = 20, /* an empty poll is so quick that a thread with time to spare makes many */
    DESCHEDULED_PCT = 5,
    THROTTLED_PCT = 1,
    CONGESTION_PER_S = 100,
};

#define ACK_TIMEOUT_UNIT 4096 /* ns */
#define QUEUEING 1.25         /* a median latency this many times the minimum */
#define SHORTEST_DESCHEDULING MILLISECOND
#define SMALLEST_COST 0.01 /* as a share of the window */

double sending_qps(const struct point *p)
{
    return (double)p->qps * (double)p->threads * (is_on(p->bidirectional) ? 2 : 1);
}

double in_flight_limit(const struct point *p)
{
    return sending_qps(p) * (double)p->depth;
}

bool completes_remotely(const struct point *p, bool is_iwarp)
{
    if (point_is_pingpong(p) || op_is_rd_atomic(p->op))
        return true;
    return point_is_reliable(p) && (!is_iwarp || (point_reads_back(p) && p->op != OP_MIX));
}

bool read_depth_is_the_limit(const struct point *p, double msg_per_s, double min_latency_ns)
{
    const double in_device = msg_per_s * min_latency_ns / SECOND / sending_qps(p);

    /* With more to a signal than the device may hold, even the shortest latency includes waiting. */
    return op_is_rd_atomic(p->op) && p->depth > p->read_depth && p->signal_every <= p->read_depth &&
           in_device >= 0.7 * (double)p->read_depth;
}

double share_of_offered_rate(const struct point *p, double msg_per_s, double seconds, double min_latency_ns)
{
    const double sending = fmax(seconds - fmax(min_latency_ns, 0) / SECOND, 0);

    return fmin(msg_per_s / (double)point_transfer_messages(p) * seconds / sending /
                    ((double)p->rate / RATE_UNIT),
                1);
}

enum side most_descheduled(const struct end_evidence ends[2])
{
    return ends[SIDE_SERVER].descheduled_pct > fmax(ends[SIDE_CLIENT].descheduled_pct, 0) ? SIDE_SERVER
                                                                                          : SIDE_CLIENT;
}

/* A cgroup's throttled time also counts its other processes, so the thread itself must have lost time too. */
static bool was_throttled(const struct end_evidence *end)
{
    return end->throttled_pct >= THROTTLED_PCT && end->throttled_pct >= end->descheduled_pct / 2;
}

struct phrase tell_off_cpu(enum side side, const struct end_evidence *end)
{
    if (was_throttled(end))
        return phrase("the %s's CPU quota throttled it for %.0f%% of the time", side_names[side],
                      end->throttled_pct);
    return phrase("the %s's thread was descheduled for %.0f%% of the time", side_names[side],
                  end->descheduled_pct);
}

static bool lost_its_cpu(const struct row *row, enum side side)
{
    const struct end_evidence *end = &row->ends[side];

    /* A thread that sleeps on events cannot tell a late wake-up from its sleep. */
    if (was_throttled(end))
        return is_on(row->point.events) || end->descheduled_pct >= THROTTLED_PCT;
    return end->descheduled_pct >= DESCHEDULED_PCT &&
           end->descheduled_pct / 100 * row->seconds * SECOND >= SHORTEST_DESCHEDULING;
}

static double stall_share(const struct row *row, int64_t stalls, double each_ns)
{
    return fmin(fmax((double)stalls, 0) * each_ns / SECOND / row->seconds / sending_qps(&row->point), 1);
}

/* What was sent behind an RNR NAK is sent again too. */
static bool rnr_explains_retransmits(const struct row *row)
{
    return row->counters.rnr_naks > 0 && !row_is_lossy(row);
}

/* A sequence error resends what is on the wire, which takes one round trip. An ACK timeout shows in the
 * maximum. */
static double retransmission_cost(const struct row *row)
{
    const double timeout = ldexp(ACK_TIMEOUT_UNIT, (int)row->point.qp_timeout);
    const bool timed_out = row->point.qp_timeout > 0 && row->latency.max - row->latency.min >= timeout;

    if (rnr_explains_retransmits(row))
        return 0;
    return stall_share(row, row->counters.retransmits, timed_out ? timeout : fmax(row->latency.min, 0));
}

static bool requests_queue(const struct row *row)
{
    return row->latency.p50 >= QUEUEING * row->latency.min;
}

static bool fills_the_queues(const struct row *row)
{
    return (double)row->messages > in_flight_limit(&row->point);
}

/* The share of the window in which the sender had finished, and only waited for the last completion. */
static double tail_share(const struct row *row)
{
    const double per_signal =
        (double)max64(row->point.batch, row->point.signal_every) * sending_qps(&row->point);

    /* Where the depth is the limit, every round trip is a wait, and the last is no different. */
    if (fills_the_queues(row) && !requests_queue(row))
        return 0;
    return fmax(row->latency.min / SECOND - per_signal / row->msg_per_s, 0) / row->seconds;
}

static double each_way_gbit(const struct row *row)
{
    return row->gbit_per_s / (is_on(row->point.bidirectional) ? 2 : 1);
}

static bool receiver_is_slow(const struct row *row)
{
    const struct point *p = &row->point;
    const double queues = is_on(p->srq) ? sending_qps(p) / (double)p->qps : sending_qps(p);
    const double most_per_s = queues * (double)p->rx_depth * SECOND / (double)p->recv_delay;
    const double line_per_s = row->msg_per_s * row->line_gbit_per_s / each_way_gbit(row);

    if (p->recv_delay <= 0)
        return false;
    if (row->counters.rnr_naks > 0 || row->msg_per_s > most_per_s / 2)
        return true;
    return row->counters.rnr_naks == UNSET && most_per_s < line_per_s && p->rnr_timer != UNSET &&
           row->latency.max >= (double)p->rnr_timer;
}

/* Each of these writes the limit and its evidence, or returns false. The shortfall is a share of the line
 * rate. */

static bool blame_wire(const struct row *row, char *limit)
{
    const double gbit = each_way_gbit(row);
    const double packet = (double)min64(row->point.size, or_default(row->point.mtu, row->point.size));

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (gbit > 0.75 * row->ends[side].pcie_gbit_per_s) {
            text_append(limit, ERROR_SIZE, "the %s's PCIe link of %.0f Gbit/s", side_names[side],
                        row->ends[side].pcie_gbit_per_s);
            return true;
        }
    if (gbit > 0.9 * row->line_gbit_per_s * packet / (packet + PACKET_OVERHEAD))
        text_append(limit, ERROR_SIZE, "headers, on packets of %.0f bytes", packet);
    return *limit;
}

static bool blame_stalls(const struct row *row, double shortfall, char *limit)
{
    const enum side side = most_descheduled(row->ends);
    const double off_cpu = fmax(row->ends[side].descheduled_pct, row->ends[side].throttled_pct) / 100;

    if (receiver_is_slow(row))
        text_append(limit, ERROR_SIZE, "the slow receiver, which holds each of %" PRId64 " receives for %s",
                    row->point.rx_depth, show_duration(row->point.recv_delay).text);
    else if (lost_its_cpu(row, side) && off_cpu >= shortfall / 2 &&
             (!is_on(row->software) || was_throttled(&row->ends[side])))
        text_append(limit, ERROR_SIZE, "the host: %s", tell_off_cpu(side, &row->ends[side]).text);
    else if (stall_share(row, row->counters.rnr_naks, (double)row->point.rnr_timer) >= shortfall / 2)
        text_append(limit, ERROR_SIZE, "RNR stalls");
    else if (retransmission_cost(row) >= shortfall / 2)
        text_append(limit, ERROR_SIZE, "packet loss");
    else if ((double)row->counters.congestion >= CONGESTION_PER_S * row->seconds)
        text_append(limit, ERROR_SIZE, "congestion");
    return *limit;
}

static bool blame_cpu(const struct row *row, char *limit)
{
    const char *remedy = is_on(row->point.verify) ? "it verifies every byte" : "add --threads";

    /* Arming a CQ takes empty polls, however busy the thread is. */
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER && !*limit; side++) {
        const double cpu_pct = side == SIDE_CLIENT ? row->client_cpu_pct : row->server_cpu_pct;

        if (row->ends[side].empty_poll_pct < CPU_BOUND_EMPTY_PCT)
            text_append(limit, ERROR_SIZE, "the %s's CPU, since only %.1f%% of its polls were empty; %s",
                        side_names[side], row->ends[side].empty_poll_pct, remedy);
        else if (is_on(row->point.events) && cpu_pct > 90 * (double)row->point.threads)
            text_append(limit, ERROR_SIZE, "the %s's CPU, which was %.0f%% busy; %s", side_names[side],
                        cpu_pct / (double)row->point.threads, remedy);
    }
    return *limit;
}

static void blame_queues(const struct row *row, char *limit)
{
    const struct point *p = &row->point;
    const enum side sender = point_initiates(p, SIDE_CLIENT) ? SIDE_CLIENT : SIDE_SERVER;

    if (read_depth_is_the_limit(p, row->msg_per_s, row->latency.min))
        text_append(limit, ERROR_SIZE, "the read depth of %" PRId64 "; add --qps", p->read_depth);
    else if (p->gap > 0)
        text_append(limit, ERROR_SIZE, "the pause of --gap");
    else if (!requests_queue(row) && row->latency.samples > 0)
        text_append(limit, ERROR_SIZE, "the depth, since no request had to queue; raise --depth");
    else if (isnan(row->ends[sender].empty_poll_pct))
        text_append(limit, ERROR_SIZE,
                    "the %s's CPU, the device or the path; a run without --events tells them apart",
                    side_names[sender]);
    else
        text_append(limit, ERROR_SIZE,
                    "the device or the path, since requests queue there and %.0f%% of the polls were empty",
                    floor(row->ends[sender].empty_poll_pct));
}

/* A software device has no real line rate, and does its work inside the calls that post and poll. */
static void note_limit(struct row *row)
{
    const struct point *p = &row->point;
    const double percent = 100 * each_way_gbit(row) / row->line_gbit_per_s;
    const bool expects_line_rate =
        p->size >= SMALLEST_AT_LINE_RATE && !is_on(row->software) && !isnan(percent);
    const double shortfall = expects_line_rate ? 1 - percent / 100 : 0.5;
    const double tail = tail_share(row);
    char limit[ERROR_SIZE] = "";

    if (tail >= 2 * SMALLEST_COST)
        row_add_note(row,
                     "the wait for the last completion is %.0f%% of the run, so the rate reads low; raise %s",
                     100 * tail, p->iters == UNSET ? "--duration" : "--iters");
    if (percent >= NEAR_LINE_RATE_PCT || !fills_the_queues(row) || tail >= shortfall / 2)
        return;
    if (expects_line_rate) {
        if (!blame_wire(row, limit) && !blame_stalls(row, shortfall, limit) && !blame_cpu(row, limit))
            blame_queues(row, limit);
        row_add_note(row, "%s%% of the line rate of %g Gbit/s; the likely limit is %s",
                     show_figure(percent).text, row->line_gbit_per_s, limit);
    } else if (blame_stalls(row, shortfall, limit) || (!is_on(row->software) && blame_cpu(row, limit))) {
        row_add_note(row, "the likely limit is %s", limit);
    }
}

static void note_off_cpu(struct row *row, enum side side)
{
    const struct end_evidence *end = &row->ends[side];
    const struct phrase what = tell_off_cpu(side, end);

    if (was_throttled(end))
        row_add_note(row, "%s, which is in the figures; give its cgroup a whole CPU for each thread",
                     what.text);
    else if (is_on(row->software))
        row_add_note(row, "%s, in which the kernel does a software device's own work", what.text);
    else
        row_add_note(row,
                     "%s (%" PRId64 " involuntary switch%s), which is in the figures; if another process or "
                     "container uses CPU %s, choose another with %s",
                     what.text, max64(end->involuntary_switches, 0),
                     end->involuntary_switches == 1 ? "" : "es",
                     side == SIDE_CLIENT ? row->client_cpus : row->server_cpus,
                     side == SIDE_CLIENT ? "--cpus" : "--server-cpus");
}

static void note_retransmissions(struct row *row)
{
    const int64_t count = row->counters.retransmits;
    const double rate = row->retransmits_per_message, cost = retransmission_cost(row);
    struct phrase how_often = {""}, effect = phrase("too few to change the rate");

    if (rate > 0.5)
        how_often = phrase(", %.1f for each message", rate);
    else if (rate > 0)
        how_often = phrase(", 1 in %.0f messages", 1 / rate);
    if (cost >= SMALLEST_COST)
        effect = phrase("they cost up to %.0f%% of the time", 100 * cost);
    row_add_note(row, "%" PRId64 " retransmission%s%s: packets are lost or late; %s", count, plural(count),
                 how_often.text, effect.text);
}

static void note_pauses(struct row *row)
{
    enum { PRIORITIES = 8 };
    bool has_priority = false;

    /* stats/counters.def lists the frames and then the time of each priority. */
    for (int priority = 0; priority < PRIORITIES; priority++) {
        const double frames = figure_get((enum figure)(FIGURE_PAUSE_FRAMES_0 + 2 * priority), row);
        const double us = figure_get((enum figure)(FIGURE_PAUSE_US_0 + 2 * priority), row);

        if (!(frames > 0))
            continue;
        has_priority = true;
        row_add_note(row, "%.0f pause frames in priority %d%s", frames, priority,
                     us > 0 ? phrase(", for %s over both ports", show_time(us * MICROSECOND).text).text : "");
    }
    if (!has_priority && row->counters.pause_frames > 0)
        row_add_note(row, "%" PRId64 " pause frames, which stop every priority", row->counters.pause_frames);
}

static void note_counters(struct row *row)
{
    const struct counters *counters = &row->counters;

    if (counters->rnr_naks > 0 && row->point.rnr_timer != UNSET)
        row_add_note(row, "%" PRId64 " RNR NAK%s, each a stall of %s; raise --rx-depth or lower --rnr-timer",
                     counters->rnr_naks, plural(counters->rnr_naks),
                     show_duration(row->point.rnr_timer).text);
    if (counters->retransmits > 0 && !rnr_explains_retransmits(row))
        note_retransmissions(row);
    if (counters->congestion > 0)
        row_add_note(row, "%" PRId64 " congestion marks and notices", counters->congestion);
    note_pauses(row);
    if (counters->link_errors > 0)
        row_add_note(row, "%" PRId64 " link error%s; check the cable", counters->link_errors,
                     plural(counters->link_errors));
    if (row->lost > 0)
        row_add_note(row, "%" PRId64 " of %" PRId64 " messages were lost; the rate counts those that arrived",
                     row->lost, row->lost + row->messages);
}

static void note_offered_rate(struct row *row)
{
    const double share = share_of_offered_rate(&row->point, row->msg_per_s, row->seconds, row->latency.min);
    const double reported =
        row->msg_per_s / (double)point_transfer_messages(&row->point) / ((double)row->point.rate / RATE_UNIT);

    const double offered_gbit = each_way_gbit(row) / reported;

    if (share < KEPT_UP && offered_gbit > row->line_gbit_per_s && !is_on(row->software))
        row_add_note(row,
                     "only %.1f%% of the offered rate was achieved: --rate asks for %s Gbit/s, and the line "
                     "rate is %g",
                     floor(1000 * share) / 10, show_figure(offered_gbit).text, row->line_gbit_per_s);
    else if (share < KEPT_UP)
        row_add_note(row, "only %.1f%% of the offered rate was achieved", floor(1000 * share) / 10);
    else if (reported < KEPT_UP)
        row_add_note(
            row, "the path kept up; the rate reads %.1f%% low because the run includes the last round trip",
            100 * (1 - reported));
}

void row_add_conclusions(struct row *row)
{
    const struct point *p = &row->point;

    note_counters(row);
    if (p->access == ACCESS_RANDOM && p->working_set <= max64(point_largest_message(p), 4 * KIB))
        row_add_note(row, "--access random has only %s to choose from; give a --working-set",
                     p->working_set > 2 * point_largest_message(p) ? "one page" : "one buffer");
    if (point_is_paced(p) && row->status == STATUS_OK)
        note_offered_rate(row);
    else if (!point_is_paced(p) && test_of(p)->aims_at_line_rate && !point_has_transfers(p) &&
             row->messages > 0)
        note_limit(row);
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (lost_its_cpu(row, side))
            note_off_cpu(row, side);
}
