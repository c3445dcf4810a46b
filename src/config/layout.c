/* Works out the rings, queues, buffers and deadlines that one end needs for a point. */
#include "config/layout.h"
#include "util/units.h"

/* A longer ring of WRs costs more in cache misses than setting the addresses at each post. */
enum { LONGEST_RING = 1024 };

/* The addresses that a thread works out ahead, and the fewest for one QP. Either is far beyond a card's
 * caches. */
enum { MOST_ADDRESSES = 1 << 20, FEWEST_ADDRESSES = 4096 };

/* Slower than any path that still works: 10 MB/s. */
enum { SLOWEST_NS_PER_BYTE = 100 };

int64_t slot_stride(int64_t size)
{
    return round_up(max64(size, 1), CACHE_LINE);
}

int64_t credit_unit_for(int64_t rx_depth)
{
    return max64(rx_depth / 4, 1);
}

static bool polls_memory(const struct point *p)
{
    return point_is_pingpong(p) && p->op == OP_WRITE;
}

int64_t slots_needed(const struct point *p)
{
    if (!is_on(p->verify) && !polls_memory(p) && (point_is_reliable(p) || !point_is_pingpong(p)))
        return 1;
    /* A write-imm places its payload before it takes a receive, so one more can arrive than are posted. */
    if (p->op == OP_WRITE_IMM && point_is_reliable(p) && !point_is_pingpong(p))
        return max64(p->depth, p->rx_depth * (is_on(p->srq) ? p->qps : 1) + 1);
    return p->depth;
}

/* Where an end looks at what arrives, QPs must not write over each other. They then divide a shared working
 * set. */
static bool divides_working_set(const struct point *p)
{
    const bool reads_payload = is_on(p->verify) || polls_memory(p) ||
                               (!point_is_reliable(p) && (point_is_pingpong(p) || p->op == OP_WRITE));

    return is_on(p->shared_buffer) && reads_payload;
}

static int64_t mrs_for_each_qp(const struct point *p)
{
    if (p->mrs == UNSET)
        return 0;
    return divides_working_set(p) ? round_up(p->mrs, p->qps) / p->qps : p->mrs;
}

int64_t working_set_for(const struct point *p, int64_t slots)
{
    return slots * point_classes(p).stride * (divides_working_set(p) ? p->qps : 1);
}

int64_t least_working_set(const struct point *p)
{
    return working_set_for(p, max64(slots_needed(p), mrs_for_each_qp(p)));
}

static int64_t most_addresses(const struct layout *l, const struct point *p)
{
    return l->shares_buffer ? MOST_ADDRESSES : max64(MOST_ADDRESSES / p->qps, FEWEST_ADDRESSES);
}

static void lay_out_working_set(struct layout *l, const struct point *p)
{
    l->shares_buffer = is_on(p->shared_buffer) && !divides_working_set(p);
    l->stride = l->mix.stride;
    l->places = p->working_set / l->stride / (divides_working_set(p) ? p->qps : 1);
    l->working_set = l->places * l->stride;
    l->mrs = mrs_for_each_qp(p);
    l->slots = l->places;
    if (p->access == ACCESS_RANDOM)
        l->slots = min64(l->places, max64(most_addresses(l, p), max64(slots_needed(p), l->mrs)));
    /* Out of order, only whole multiples of the depth keep two messages in flight off one buffer. */
    if (l->completes_in_any_order && is_on(p->verify) && l->slots > p->depth)
        l->slots -= l->slots % p->depth;
}

static int64_t least_common_multiple(int64_t a, int64_t b)
{
    int64_t x = a, y = b;

    while (y) {
        const int64_t rest = x % y;
        x = y;
        y = rest;
    }
    return a / x * b;
}

static bool can_use_address_table(const struct layout *l, const struct point *p)
{
    if (is_on(p->verify) || point_is_pingpong(p) || point_is_datagram(p) || point_is_routed(p) || p->sges > 1)
        return false;
    return !point_has(p, op_is_atomic) && l->slots <= max64(most_addresses(l, p), l->mrs);
}

static void lay_out_ring(struct layout *l, const struct point *p)
{
    if (op_is_command(p->op) || l->completes_in_any_order) {
        l->ring = p->depth;
        l->addr_per_post = true;
        return;
    }
    if (p->op == OP_MIX) {
        l->ring = round_up(p->depth, MIX_PERIOD);
        l->addr_per_post = is_on(p->verify) || l->slots > l->ring;
        return;
    }
    const int64_t group = max64(p->batch, p->signal_every);
    const int64_t whole_laps = round_up(p->depth, max64(least_common_multiple(group, l->slots), 1));

    /* --verbs direct would write each WQE anew for a ring that is longer than the send queue. */
    const bool keeps_wqes = p->verbs == VERBS_DIRECT && can_use_address_table(l, p);
    const int64_t longest = keeps_wqes ? round_up(p->depth, group) : max64(LONGEST_RING, 2 * p->depth);

    l->addr_per_post = !l->polls_memory && (is_on(p->verify) || whole_laps > longest);
    l->ring = l->addr_per_post ? round_up(p->depth, group) : whole_laps;
}

static void lay_out_sending(struct layout *l, const struct point *p)
{
    lay_out_ring(l, p);
    l->has_address_table = l->addr_per_post && can_use_address_table(l, p);
    l->inlined = l->send_size > 0 && l->send_size <= p->inline_bytes;
    l->send_sges = max64(p->sges, 1);
    l->source_bytes = l->working_set * (point_reads_back(p) ? 2 : 1);
    /* An answer can come before the CQE of the message that it answers, so the queue exceeds the depth. */
    l->send_queue = point_is_pingpong(p) ? 2 * p->depth + 4 * p->signal_every + MAX_POLL
                                         : p->depth * (point_reads_back(p) ? 2 : 1);
    /* --verbs direct leaves each WQE in place, if the queue is as long as the ring. */
    if (p->op == OP_MIX && p->verbs == VERBS_DIRECT)
        l->send_queue = max64(l->send_queue, l->ring);
}

static int64_t power_of_two_from(int64_t least)
{
    int64_t power = 1;

    while (power < least)
        power *= 2;
    return power;
}

/* The end that sends commands always has a receive for the reply, so RNR and --rx-depth concern only the
 * other. */
static void lay_out_commands(struct layout *l, const struct point *p)
{
    for (const struct traffic_class *class = l->mix.classes; class < l->mix.classes + l->mix.count; class ++)
        if (class_in_capsule(p, class))
            l->capsule_bytes = max64(l->capsule_bytes, class->size);
    if (l->initiates) {
        l->source_bytes = 0;
        l->srq_size = 0;
        l->send_sges = l->capsule_bytes ? 2 : 1;
        l->receive_delay = 0;
        l->repost_batch = min64(l->repost_batch, MAX_POLL);
        l->receive_queue = p->depth + MAX_POLL;
        /* Receives that fill their ring return to WQEs that already describe them. */
        if (p->verbs == VERBS_DIRECT && !is_on(p->srq))
            l->receive_queue = power_of_two_from(l->receive_queue);
    } else {
        l->receive_size += l->capsule_bytes;
        l->send_queue = 2 * l->send_queue + p->depth; /* a write before each reply, and the reads */
    }
    l->is_target = l->initiates;
    l->receive_slots = l->receive_queue;
    l->receive_stride = slot_stride(l->receive_size);
    l->command_bytes = p->depth * COMMAND_BYTES + l->receive_queue * l->receive_stride;
}

static bool op_reaches_memory(int64_t op)
{
    return !op_is_send(op) && !op_is_mix(op);
}

static void choose_sizes(struct layout *l, const struct point *p)
{
    const int64_t request = op_is_command(p->op) ? COMMAND_BYTES
                            : p->op == OP_MIX    ? point_largest_message(p)
                                                 : p->size;
    const int64_t reply = op_is_command(p->op) ? REPLY_BYTES : or_default(p->reply_size, request);

    l->send_size = l->initiates ? request : reply;
    l->receive_size = l->initiates ? reply : request;
}

/* One QP with its id takes a few pages. */
static struct layout layout_of_setup(const struct point *p)
{
    const double buffer = (double)max64(p->size, 0);

    return (struct layout){.buffer_bytes = buffer,
                           .footprint = buffer + 32.0 * KIB * (double)max64(p->depth, 1)};
}

static void lay_out_receiving(struct layout *l, const struct point *p)
{
    const bool reads_payload = is_on(p->verify) || (point_is_pingpong(p) && !point_is_reliable(p));
    const bool at_once =
        l->credited || p->recv_delay > 0 || (point_is_pingpong(p) && p->rx_depth < 4 * p->depth);

    l->receive_queue = p->rx_depth;
    l->srq_size = max64(p->srq_size, 0);
    l->receive_delay = p->recv_delay;
    l->repost_batch = at_once ? 1 : or_default(p->recv_batch, max64(min64(p->rx_depth / 16, 32), 1));
    /* libefa ignores a receive without a buffer. */
    if (!point_has(p, op_is_send) && p->transport != TRANSPORT_SRD)
        return;
    l->receive_stride = slot_stride(point_has(p, op_is_send) ? point_largest_message(p) : 1) +
                        (point_is_datagram(p) ? CACHE_LINE : 0);
    l->receive_slots = reads_payload ? p->rx_depth : l->places;
    l->receive_bytes = l->receive_slots * l->receive_stride;
}

static int64_t qps_per_cq(const struct layout *l, const struct point *p, const struct capabilities *own)
{
    const int64_t deepest = max64(max64(l->send_queue, l->receive_queue), 1);
    const int64_t by_srq = is_on(p->srq) && l->receives ? own->max_srq_wr / l->receive_queue : p->qps;

    return min64(min64(own->max_cqe / deepest, by_srq), p->qps);
}

static int64_t at_most_an_hour(double ns)
{
    return ns < 3600.0 * SECOND ? (int64_t)ns : 3600 * SECOND;
}

/* `sharing` messages take turns on the link. */
static int64_t completion_timeout_for(const struct point *p, double sharing)
{
    const double behind = (double)(point_is_pingpong(p) ? 2 : p->signal_every);
    const double stall = (double)(max64(p->recv_delay, 0) + 2 * max64(p->rnr_timer, 0) + max64(p->gap, 0) +
                                  max64(p->service_time, 0));

    return at_most_an_hour(behind *
                           (stall + sharing * (double)point_largest_message(p) * SLOWEST_NS_PER_BYTE));
}

/* Twenty gaps in a row are far more than chance leaves in a Poisson stream, or than a lossy path loses. */
static int64_t arrival_timeout_for(const struct point *p)
{
    const double gap =
        point_is_paced(p) ? (double)max64(p->burst, 1) * RATE_UNIT * SECOND / (double)p->rate : 0;

    return at_most_an_hour(20 * gap + (double)completion_timeout_for(p, (double)(p->qps * p->threads)));
}

static double footprint_of(const struct layout *l, const struct point *p)
{
    const double queues = 192.0 * (double)(l->ring + l->receive_queue) + (double)l->command_bytes +
                          (op_is_command(p->op) ? 192.0 * (double)l->ring : 0) +
                          16.0 * (double)(l->ring * (l->send_sges - 1)) +
                          (double)(l->send_queue * (192 + max64(p->inline_bytes, 0))) + 8.0 * KIB;
    const double samples = is_on(p->keep_samples) && l->initiates ? 8.0 * (double)p->iters : 0;
    const double histograms = 256.0 * KIB * (double)l->mix.count;
    const double working_sets = l->shares_buffer ? 1 : (double)p->qps;
    const double tables =
        (double)l->slots * ((p->access == ACCESS_RANDOM ? 8 : 0) +
                            (l->has_address_table ? ADDRESS_ENTRY_BYTES * working_sets : 0));
    const double mrs = 2.0 * KIB * (double)l->mrs * working_sets;
    const double thread = (double)(is_on(p->hugepages) ? 4 * MIB : 0) + histograms + samples + tables + mrs;

    return l->buffer_bytes + (double)p->threads * (thread + (double)p->qps * queues);
}

struct layout layout_of(const struct point *p, const struct capabilities *own, enum side side)
{
    if (point_times_setup(p))
        return layout_of_setup(p);

    const bool iwarp = own->link_layer == LINK_LAYER_IWARP;
    const bool peer_posts = point_is_pingpong(p) || point_initiates(p, other_side(side));
    struct layout l = {
        .initiates = point_initiates(p, side),
        .posts = point_is_pingpong(p) || point_initiates(p, side),
        .receives = peer_posts && point_has(p, op_takes_receive),
        .is_target = peer_posts && point_has(p, op_reaches_memory),
        .polls_memory = polls_memory(p),
        .completes_in_any_order = own->link_layer == LINK_LAYER_EFA && !point_is_pingpong(p),
        .credited = iwarp && point_has(p, op_takes_receive) && !point_is_pingpong(p),
        .fenced = iwarp && !op_is_rd_atomic(p->op) && !point_is_pingpong(p) &&
                  (p->op == OP_MIX || !point_reads_back(p)),
        .relaxed_ordering = p->relaxed_ordering != 0 && !point_needs_strict_ordering(p),
        .mix = point_classes(p),
        .send_sges = 1,
        .gap = point_has_transfers(p) ? 0 : max64(p->gap, 0),
        .credit_unit = credit_unit_for(p->rx_depth),
        .poll_batch =
            or_default(p->poll_batch, point_times_round_trips(p) ? min64(p->depth * p->qps, 32) : 32),
        .completion_timeout = completion_timeout_for(p, (double)(p->qps * p->threads) *
                                                            (point_is_reliable(p) ? 1 : (double)p->depth)),
        .lone_completion_timeout = completion_timeout_for(p, 1),
        .arrival_timeout = arrival_timeout_for(p),
    };

    choose_sizes(&l, p);
    lay_out_working_set(&l, p);
    if (l.posts)
        lay_out_sending(&l, p);
    if (l.receives)
        lay_out_receiving(&l, p);
    if (op_is_command(p->op))
        lay_out_commands(&l, p);
    l.target_bytes = l.is_target ? l.working_set : 0;
    l.send_queue += iwarp ? MAX_CREDIT_WRITES + 2 : 0; /* and the opening write, and the fence */
    l.qps_per_cq = qps_per_cq(&l, p, own);
    l.buffer_bytes = (double)p->threads * (l.shares_buffer ? 1 : (double)p->qps) *
                     ((double)l.source_bytes + (double)l.receive_bytes + (double)l.target_bytes);
    l.footprint = footprint_of(&l, p);
    return l;
}
