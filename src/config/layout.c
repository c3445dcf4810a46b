#include "config/layout.h"
#include "util/units.h"

/* A longer ring of WRs costs more in cache misses than setting the addresses at each post. */
enum { LONGEST_RING = 1024 };

/* Slower than any path that still works: 10 MB/s. */
enum { SLOWEST_NS_PER_BYTE = 100 };

int64_t slot_stride(int64_t size)
{
    return round_up(max64(size, 1), CACHE_LINE);
}

enum { WQE_SEGMENT = 16, WQE_ADDRESS_VECTOR = 48 };

int64_t wqe_header_bytes(const struct point *p)
{
    int64_t bytes = WQE_SEGMENT;

    if (point_is_datagram(p))
        bytes += WQE_ADDRESS_VECTOR;
    if (!op_is_send(p->op))
        bytes += WQE_SEGMENT;
    if (op_is_atomic(p->op))
        bytes += WQE_SEGMENT;
    return bytes;
}

int64_t wqe_bytes(const struct point *p, bool inlined)
{
    if (!p->size)
        return wqe_header_bytes(p);
    if (inlined)
        return wqe_header_bytes(p) + round_up(INLINE_HEADER_BYTES + p->size, WQE_SEGMENT);
    return wqe_header_bytes(p) + WQE_SEGMENT;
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

static void lay_out_sending(struct layout *l, const struct point *p)
{
    const int64_t group = max64(p->batch, p->signal_every);
    const int64_t whole_laps = round_up(p->depth, max64(least_common_multiple(group, l->slots), 1));

    l->addr_per_post =
        !l->polls_memory && (is_on(p->verify) || whole_laps > max64(LONGEST_RING, 2 * p->depth));
    l->ring = l->addr_per_post ? round_up(p->depth, group) : whole_laps;
    l->inlined = p->size > 0 && p->size <= p->inline_bytes;
    l->source_bytes = p->working_set * (point_reads_back(p) ? 2 : 1);
    /* An answer can come before the CQE of the message that it answers, so the queue exceeds the depth. */
    l->send_queue = point_is_pingpong(p) ? 2 * p->depth + 4 * p->signal_every + MAX_POLL
                                         : p->depth * (point_reads_back(p) ? 2 : 1);
}

static void lay_out_receiving(struct layout *l, const struct point *p)
{
    const bool reads_payload = is_on(p->verify) || (point_is_pingpong(p) && !point_is_reliable(p));
    const bool at_once =
        l->credited || p->recv_delay > 0 || (point_is_pingpong(p) && p->rx_depth < 4 * p->depth);

    l->receive_queue = p->rx_depth;
    l->repost_batch = at_once ? 1 : or_default(p->recv_batch, max64(min64(p->rx_depth / 16, 32), 1));
    if (!op_is_send(p->op))
        return;
    l->receive_stride = l->stride + (point_is_datagram(p) ? CACHE_LINE : 0);
    l->receive_slots = reads_payload ? p->rx_depth : l->slots;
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
    const double stall = (double)(max64(p->recv_delay, 0) + 2 * max64(p->rnr_timer, 0) + max64(p->gap, 0));

    return at_most_an_hour(behind * (stall + sharing * (double)p->size * SLOWEST_NS_PER_BYTE));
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
    const double queues = 192.0 * (double)(l->ring + l->receive_queue) +
                          (double)(l->send_queue * (192 + max64(p->inline_bytes, 0))) + 8.0 * KIB;
    const double samples = is_on(p->keep_samples) && l->initiates ? 8.0 * (double)p->iters : 0;
    const double thread = (double)(is_on(p->hugepages) ? 4 * MIB : 0) + 256.0 * KIB + samples;

    return l->buffer_bytes + (double)p->threads * (thread + (double)p->qps * queues);
}

struct layout layout_of(const struct point *p, const struct capabilities *own, enum side side)
{
    const bool iwarp = own->link_layer == LINK_LAYER_IWARP;
    const bool peer_posts = point_is_pingpong(p) || point_initiates(p, other_side(side));
    struct layout l = {
        .initiates = point_initiates(p, side),
        .posts = point_is_pingpong(p) || point_initiates(p, side),
        .receives = peer_posts && op_takes_receive(p->op),
        .is_target = peer_posts && !op_is_send(p->op),
        .polls_memory = polls_memory(p),
        .credited = iwarp && op_takes_receive(p->op) && !point_is_pingpong(p),
        .fenced = iwarp && !op_is_rd_atomic(p->op) && !point_is_pingpong(p) && !point_reads_back(p),
        .relaxed_ordering = p->relaxed_ordering != 0 && !point_needs_strict_ordering(p),
        .stride = slot_stride(p->size),
        .slots = p->working_set / slot_stride(p->size),
        .credit_unit = credit_unit_for(p->rx_depth),
        .poll_batch =
            or_default(p->poll_batch, point_times_round_trips(p) ? min64(p->depth * p->qps, 32) : 32),
        .completion_timeout = completion_timeout_for(p, (double)(p->qps * p->threads) *
                                                            (point_is_reliable(p) ? 1 : (double)p->depth)),
        .lone_completion_timeout = completion_timeout_for(p, 1),
        .arrival_timeout = arrival_timeout_for(p),
    };

    if (l.posts)
        lay_out_sending(&l, p);
    if (l.receives)
        lay_out_receiving(&l, p);
    l.target_bytes = l.is_target ? p->working_set : 0;
    l.send_queue += iwarp ? MAX_CREDIT_WRITES + 2 : 0; /* and the opening write, and the fence */
    l.qps_per_cq = qps_per_cq(&l, p, own);
    l.buffer_bytes = (double)p->threads * (double)p->qps *
                     ((double)l.source_bytes + (double)l.receive_bytes + (double)l.target_bytes);
    l.footprint = footprint_of(&l, p);
    return l;
}
