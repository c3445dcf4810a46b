#include "config/defaults.h"

#include "config/layout.h"
#include "config/settings.h"

/*
 * The defaults suit hardware. A doorbell costs a barrier and a write across PCIe, and a CQE costs a write
 * back, so a group of small messages shares them. A group is at most a quarter of the depth, so that the send
 * queue is never empty. Inline data saves the device a DMA read, which is most of a small round trip. In a
 * stream it is faster only while the WQE fits in two cache lines.
 */
enum {
    LARGEST_GROUP = 32,
    GROUP_BYTES = 64 * 1024,
    PINGPONG_SIGNAL_EVERY = 16,
    INLINE_IN_A_STREAM = 64,
    BLUEFLAME_BYTES = 256, /* the largest WQE that mlx5 takes with its doorbell */
    PAGE_BYTES = 4096,
    CHECKED_RECEIVE_BYTES = 64 * 1024 * 1024,
};

#define BOTH(member) min64(ends[SIDE_CLIENT].member, ends[SIDE_SERVER].member)

int64_t largest_credited_batch(int64_t rx_depth)
{
    return rx_depth - credit_unit_for(rx_depth) + 1;
}

static int64_t largest_divisor(int64_t of, int64_t most)
{
    int64_t divisor = max64(min64(most, of), 1);

    while (of % divisor)
        divisor--;
    return divisor;
}

static void choose_path(struct point *p, const struct capabilities ends[2])
{
    const bool retries = point_keeps_sequence(p) && ends[SIDE_CLIENT].link_layer != LINK_LAYER_IWARP;
    const bool has_rnr = retries && point_has(p, op_takes_receive);
    const bool prefers_classic =
        is_on(ends[SIDE_CLIENT].prefers_classic) || is_on(ends[SIDE_SERVER].prefers_classic);

    if (ends[SIDE_CLIENT].link_layer != LINK_LAYER_IWARP && !transport_of(p)->is_unordered)
        p->mtu = or_default(p->mtu, BOTH(mtu));
    p->qp_timeout = retries ? VALUE_OR_DEFAULT(p, qp_timeout) : UNSET;
    p->rnr_timer = has_rnr ? VALUE_OR_DEFAULT(p, rnr_timer) : UNSET;
    p->rnr_retry = has_rnr ? VALUE_OR_DEFAULT(p, rnr_retry) : UNSET;
    /* Before a fix of 2026, Soft-RoCE's ibv_wr_set_sge_list takes every piece to be as long as the first. */
    const bool may_miscount_sges =
        p->sges > 1 && (is_on(ends[SIDE_CLIENT].is_software) || is_on(ends[SIDE_SERVER].is_software));
    const bool suits_extended = is_on(BOTH(has_extended)) && !prefers_classic && !may_miscount_sges;

    p->verbs = or_default(p->verbs, suits_extended ? VERBS_EXTENDED : VERBS_CLASSIC);
}

static int64_t default_depth(const struct point *p, const struct capabilities ends[2])
{
    if (point_is_pingpong(p) &&
        ((p->op == OP_WRITE && !point_is_reliable(p)) || ends[SIDE_CLIENT].link_layer == LINK_LAYER_EFA))
        return 1;
    const int64_t depth = max64(min64(DEFAULT_OF(depth), BOTH(max_qp_wr) / 4), 1);
    return p->batch > 1 && p->batch < depth ? round_up(depth, p->batch) : depth;
}

static int64_t default_rx_depth(const struct point *p, const struct capabilities ends[2])
{
    const bool buffer_each = is_on(p->verify) || (point_is_pingpong(p) && !point_is_reliable(p));
    const int64_t affordable =
        buffer_each ? CHECKED_RECEIVE_BYTES / slot_stride(point_largest_message(p)) / p->qps : INT64_MAX;
    const int64_t least = point_is_pingpong(p) ? 4 * p->depth : 2 * max64(p->batch, 8);
    int64_t most = min64(BOTH(max_qp_wr), BOTH(max_cqe));

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (is_on(p->srq) && ends[side].max_srq_wr > 0)
            most = min64(most, ends[side].max_srq_wr);
    return max64(min64(max64(min64(DEFAULT_OF(rx_depth), affordable), least), most), 1);
}

static int64_t default_read_depth(const struct point *p, const struct capabilities ends[2])
{
    int64_t most = 255;

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (point_fetches(p, side))
            most = min64(most, min64(ends[side].max_qp_init_rd_atom, ends[other_side(side)].max_qp_rd_atom));
    return max64(most, 1);
}

static void choose_queues(struct point *p, const struct capabilities ends[2])
{
    p->depth = or_default(p->depth, default_depth(p, ends));
    p->rx_depth = point_has(p, op_takes_receive) ? or_default(p->rx_depth, default_rx_depth(p, ends)) : UNSET;
    p->recv_delay = point_has(p, op_takes_receive) ? VALUE_OR_DEFAULT(p, recv_delay) : UNSET;
    p->read_depth = (point_has(p, op_fetches) || point_reads_back(p)) && point_keeps_sequence(p)
                        ? or_default(p->read_depth, default_read_depth(p, ends))
                        : UNSET;
}

static void choose_grouping(struct point *p, bool credited)
{
    const bool singly =
        point_times_round_trips(p) || point_is_paced(p) || point_is_pingpong(p) || op_is_mix(p->op);
    int64_t group = singly ? 1 : min64(min64(p->depth / 4, LARGEST_GROUP), GROUP_BYTES / max64(p->size, 1));

    if (credited)
        group = min64(group, p->rx_depth / 4);
    if (p->batch == UNSET) {
        p->batch = largest_divisor(p->depth, group);
        while (p->signal_every != UNSET && p->batch % p->signal_every && p->signal_every % p->batch)
            p->batch = largest_divisor(p->depth, p->batch - 1);
    }
    p->signal_every =
        or_default(p->signal_every,
                   point_is_pingpong(p) ? PINGPONG_SIGNAL_EVERY : max64(group / p->batch, 1) * p->batch);
}

static void choose_working_set(struct point *p)
{
    const int64_t stride = point_classes(p).stride;
    const int64_t ring = round_up(p->depth, point_is_pingpong(p) ? 1 : max64(p->batch, p->signal_every));
    const int64_t slots = max64(slots_needed(p), largest_divisor(ring, PAGE_BYTES / stride));

    if (p->working_set == UNSET)
        p->working_set = max64(stride * slots, least_working_set(p));
    else
        p->working_set = stride * max64(p->working_set / stride, 1);
}

/*
 * max_qp_wr counts a device's smallest WQEs, and a send queue reserves space for the largest that it may get.
 * These are the sizes on mlx5, where a connected QP of classic verbs must also have space to bind a memory
 * window, and one of extended verbs for a remote address.
 */
static int64_t reserved_blocks(const struct point *p, int64_t data_bytes)
{
    enum { BLOCK = 64, DATAGRAM_HEADER = 64, BIND_HEADER = 192, RDMA_HEADER = 32 };
    int64_t header = RDMA_HEADER;

    if (point_is_datagram(p))
        header = DATAGRAM_HEADER;
    else if (p->verbs == VERBS_CLASSIC)
        header = BIND_HEADER;
    return round_up(header + data_bytes, BLOCK) / BLOCK;
}

/* False if the space for inline data may be what makes the send queue too large for the device. */
static bool send_queue_fits_inline(const struct point *p, const struct capabilities ends[2])
{
    const int64_t blocks = reserved_blocks(p, INLINE_HEADER_BYTES + p->size);

    if (blocks == reserved_blocks(p, 1))
        return true;
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (blocks * layout_of(p, &ends[side], side).send_queue > ends[side].max_qp_wr)
            return false;
    return true;
}

static bool inlining_pays(const struct point *p, const struct capabilities ends[2])
{
    if (is_on(ends[SIDE_CLIENT].gpu_memory) || is_on(ends[SIDE_SERVER].gpu_memory))
        return false;
    if (p->transport == TRANSPORT_SRD && !op_is_send(p->op))
        return false;
    if (p->size > BOTH(max_inline) || !send_queue_fits_inline(p, ends))
        return false;
    if (point_times_round_trips(p) || p->batch == 1)
        return wqe_bytes(p, true) <= BLUEFLAME_BYTES;
    return p->size <= INLINE_IN_A_STREAM;
}

/* The size if a message of it is best sent inline, and otherwise 0. */
static int64_t inline_size(const struct point *p, int64_t size, const struct capabilities ends[2])
{
    struct point plain = *p;

    plain.size = size;
    if (op_is_command(p->op))
        plain.op = OP_SEND;
    return size != UNSET && p->sges <= 1 && inlining_pays(&plain, ends) ? size : 0;
}

static void choose_inline(struct point *p, const struct capabilities ends[2])
{
    if (op_is_rd_atomic(p->op) || p->op == OP_MIX)
        p->inline_bytes = UNSET;
    else if (p->inline_bytes == UNSET && op_is_command(p->op))
        p->inline_bytes = inline_size(p, COMMAND_BYTES, ends);
    else if (p->inline_bytes == UNSET)
        p->inline_bytes = max64(inline_size(p, p->size, ends), inline_size(p, p->reply_size, ends));
}

static int64_t default_size(const struct point *p, const struct capabilities ends[2])
{
    if (point_is_datagram(p))
        return p->mtu;
    if (p->transport == TRANSPORT_SRD && op_is_send(p->op))
        return min64(DEFAULT_OF(size), BOTH(max_message));
    return DEFAULT_OF(size);
}

void point_choose_defaults(struct point *point, const struct capabilities ends[2])
{
    choose_path(point, ends);
    point->size = or_default(point->size, default_size(point, ends));
    choose_queues(point, ends);
    if (ends[SIDE_CLIENT].link_layer == LINK_LAYER_EFA) {
        point->batch = 1;
        point->signal_every = 1;
    }
    choose_grouping(point,
                    ends[SIDE_CLIENT].link_layer == LINK_LAYER_IWARP && point_has(point, op_takes_receive));
    choose_working_set(point);
    choose_inline(point, ends);
    if (!point_is_paced(point))
        point->arrivals = UNSET;
}
