/* Chooses each automatic setting for the two devices, and refuses a point that either cannot run. */
#include "config/negotiate.h"

#include "config/layout.h"
#include "config/settings.h"
#include "config/validate.h"
#include "datapath/mlx5/wqe_size.h"
#include "util/units.h"

#include <inttypes.h>

/*
 * The defaults suit hardware. A doorbell costs a barrier and a write across PCIe, and a CQE costs a write
 * back, so a group of small messages shares them. A group is at most a quarter of the depth, so that the send
 * queue is never empty. Inline data saves the device a DMA read, which is most of a small round trip. The
 * device fetches a batch in blocks of 64 bytes, so there data goes inline only while that adds no block to
 * the WQE.
 */
enum {
    LARGEST_GROUP = 32,
    GROUP_BYTES = 64 * 1024,
    PINGPONG_SIGNAL_EVERY = 16,
    PAGE_BYTES = 4096,
    CHECKED_RECEIVE_BYTES = 64 * 1024 * 1024,
    CHOSEN_WORKING_SET_BYTES = 128 * 1024 * 1024, /* of all QPs, where fewer buffers would also run */
    UC_SLOTS_FOR_A_RECEIVE = 8,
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

static bool has_extended(const struct point *p, const struct capabilities *end)
{
    return is_on(end->has_extended) && !(point_is_datagram(p) && is_on(end->lacks_extended_ud));
}

static void choose_link_settings(struct point *p, const struct capabilities ends[2])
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
        (p->sges > 1 || p->in_capsule > 0) &&
        (is_on(ends[SIDE_CLIENT].is_software) || is_on(ends[SIDE_SERVER].is_software));
    const bool suits_extended = has_extended(p, &ends[SIDE_CLIENT]) && has_extended(p, &ends[SIDE_SERVER]) &&
                                !prefers_classic && !may_miscount_sges;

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

static bool verifies_uc_writes(const struct point *p)
{
    return is_on(p->verify) && !point_is_reliable(p) && !point_is_pingpong(p) && !op_is_send(p->op);
}

/* For one QP. */
static int64_t affordable_slots(const struct point *p)
{
    return CHOSEN_WORKING_SET_BYTES / point_classes(p).stride / (p->qps * p->threads);
}

static int64_t default_rx_depth(const struct point *p, const struct capabilities ends[2])
{
    const bool buffer_each = is_on(p->verify) || (point_is_pingpong(p) && !point_is_reliable(p));
    int64_t affordable = INT64_MAX;
    const int64_t least = point_is_pingpong(p) ? 4 * p->depth : 2 * max64(p->batch, 8);
    int64_t most = min64(BOTH(max_qp_wr), BOTH(max_cqe));

    if (verifies_uc_writes(p))
        affordable = affordable_slots(p) / UC_SLOTS_FOR_A_RECEIVE;
    else if (buffer_each)
        affordable = CHECKED_RECEIVE_BYTES / slot_stride(point_largest_message(p)) / p->qps;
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
    if (p->srq_size != UNSET)
        p->rx_depth = round_up(p->srq_size, p->qps) / p->qps;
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
        point_times_round_trips(p) || point_paces_messages(p) || point_is_pingpong(p) || op_is_mix(p->op);
    int64_t group = singly ? 1 : min64(min64(p->depth / 4, LARGEST_GROUP), GROUP_BYTES / max64(p->size, 1));

    if (point_has_transfers(p))
        group = min64(group, point_transfer_messages(p) / (p->qps * p->threads));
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

/*
 * Nothing holds back a UC write, so it is verified only if no later one takes its buffer before the check.
 * That comes at the end for a plain write. A write-imm waits behind the other receives, while writes that
 * find no receive still go on landing.
 */
static int64_t slots_wanted(const struct point *p)
{
    int64_t wanted = 0;

    if (verifies_uc_writes(p) && p->op == OP_WRITE)
        wanted = p->iters;
    else if (verifies_uc_writes(p))
        wanted = UC_SLOTS_FOR_A_RECEIVE * p->rx_depth * (is_on(p->srq) ? p->qps : 1);
    else if (point_has_transfers(p) && p->access == ACCESS_RANDOM)
        wanted = point_transfer_messages(p);
    return max64(slots_needed(p), min64(wanted, affordable_slots(p)));
}

static void choose_working_set(struct point *p)
{
    const int64_t stride = point_classes(p).stride;
    const int64_t ring = round_up(p->depth, point_is_pingpong(p) ? 1 : max64(p->batch, p->signal_every));
    const int64_t slots = max64(slots_wanted(p), largest_divisor(ring, PAGE_BYTES / stride));

    if (p->working_set == UNSET)
        p->working_set = max64(working_set_for(p, slots), least_working_set(p));
    else
        p->working_set = stride * max64(p->working_set / stride, 1);
}

/* False if the space for inline data may be what makes the send queue too large for the device. */
static bool send_queue_fits_inline(const struct point *p, const struct capabilities ends[2])
{
    const int64_t blocks = wqe_reserved_blocks(p, INLINE_HEADER_BYTES + p->size);

    if (blocks == wqe_reserved_blocks(p, 1))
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
        return wqe_bytes(p, true) <= LARGEST_BLUEFLAME;
    return wqe_blocks(wqe_bytes(p, true)) <= wqe_blocks(wqe_bytes(p, false));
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

/* A transfer is a whole number of messages. */
static void choose_size(struct point *p, const struct capabilities ends[2])
{
    const int64_t usual = default_size(p, ends);

    if (p->size == UNSET && point_has_transfers(p) && largest_divisor(p->transfer, usual) > usual / 2)
        p->size = largest_divisor(p->transfer, usual);
    p->size = or_default(p->size, usual);
    if (!point_has_transfers(p))
        return;
    p->size = min64(p->size, p->transfer);
    p->transfer = round_up(p->transfer, p->size);
}

/* Chooses each setting that was left open, and unsets each that does not apply. */
static void point_choose_defaults(struct point *point, const struct capabilities ends[2])
{
    choose_link_settings(point, ends);
    choose_size(point, ends);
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
    settings_apply_defaults(point);
}

enum { LONGEST_POLLED_RING = 1 << 20 };

static const char *missing_feature(const struct point *p, const struct capabilities *end, bool receives)
{
    if (point_has(p, op_is_atomic) && !end->has_atomics)
        return "atomics";
    if (p->verbs == VERBS_EXTENDED && !has_extended(p, end))
        return "extended verbs";
    if (p->verbs == VERBS_DIRECT && !is_on(end->has_direct))
        return "queues for --verbs direct; that takes an mlx5 device, on x86-64 or aarch64";
    if (is_on(p->srq) && receives && end->max_srq_wr <= 0)
        return "shared receive queues";
    return NULL;
}

static bool has_transport(const struct capabilities *end, int64_t transport)
{
    if (transport == TRANSPORT_RC)
        return end->link_layer != LINK_LAYER_EFA;
    return is_on(end->has_transport[transport]);
}

/* Of the point's operation. */
static int64_t largest_message(const struct point *p, const struct capabilities *end)
{
    if (p->transport != TRANSPORT_SRD || op_is_send(p->op))
        return end->max_message;
    return p->op == OP_READ ? end->max_srd_read : end->max_srd_write;
}

static bool features_fit(const struct point *p, const struct capabilities ends[2], struct error *error)
{
    if ((ends[SIDE_CLIENT].link_layer == LINK_LAYER_IWARP) !=
        (ends[SIDE_SERVER].link_layer == LINK_LAYER_IWARP))
        return unsupported(error, "an iWARP device can only reach another iWARP device");
    if (is_on(p->data_direct) && !is_on(ends[SIDE_CLIENT].gpu_memory) && !is_on(ends[SIDE_SERVER].gpu_memory))
        return unsupported(error, "--data-direct needs --gpu or --server-gpu");
    /* After a page fault in an SRQ, the provider itself posts the receive again. */
    if (p->verbs == VERBS_DIRECT && is_on(p->odp) && is_on(p->srq))
        return unsupported(error, "--verbs direct cannot serve the page faults of --odp in an --srq");
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const bool receives = point_is_pingpong(p) || point_initiates(p, other_side(side));
        const char *missing = missing_feature(p, &ends[side], receives);

        if (!has_transport(&ends[side], p->transport))
            return unsupported(error, "the %s's %s has no %s transport%s", side_names[side],
                               ends[side].device, transport_of(p)->title,
                               ends[side].link_layer == LINK_LAYER_EFA ? "; use -c SRD or UD" : "");
        if (p->transport == TRANSPORT_SRD && largest_message(p, &ends[side]) <= 0)
            return unsupported(error, "the %s's %s, or its libefa, has no RDMA %s; use --op send",
                               side_names[side], ends[side].device,
                               p->op == OP_READ ? "read" : "write, which came with rdma-core 46");
        if (missing)
            return unsupported(error, "the %s's %s has no %s", side_names[side], ends[side].device, missing);
        if (is_on(ends[side].gpu_memory) && point_is_pingpong(p) && p->op == OP_WRITE)
            return unsupported(error, "the CPU cannot poll GPU memory for a write; use --op write-imm");
        if (is_on(ends[side].gpu_memory) && p->inline_bytes > 0)
            return unsupported(error, "the CPU cannot copy GPU memory inline; leave out --inline");
        if (is_on(ends[side].gpu_memory) && (is_on(p->hugepages) || is_on(p->odp)))
            return unsupported(error, "GPU memory has neither huge pages nor paging on demand");
    }
    return true;
}

static bool flow_label_fits(const struct point *p, const struct capabilities ends[2], struct error *error)
{
    const int64_t link_layer = ends[SIDE_CLIENT].link_layer;

    if (p->flow_label == UNSET)
        return true;
    if (link_layer != LINK_LAYER_ROCE)
        return unsupported(
            error, "flow labels cannot steer traffic on %s; only RoCE v2 takes its UDP source port from them",
            link_layer_titles[link_layer]);
    if (!is_on(ends[SIDE_CLIENT].steers_by_flow_label) || !is_on(ends[SIDE_SERVER].steers_by_flow_label))
        return unsupported(error, "flow labels cannot steer traffic on RoCE v1, which has no UDP source "
                                  "port; use a RoCE v2 GID. Nor can they on bnxt_re, qedr and mlx4, which "
                                  "choose their own; there, 'bw --qps 64 --per-qp' shows each QP's path");
    return true;
}

static bool efa_fits(const struct point *p, struct error *error)
{
    if (p->tos > 0 || (p->transport == TRANSPORT_SRD ? p->mtu != UNSET : p->sl > 0))
        return unsupported(
            error, "EFA chooses its own paths, and takes no --tos, on UD no --sl, and on SRD no --mtu");
    if (p->batch > 1 || p->signal_every > 1)
        return unsupported(error, "EFA completes each WR by itself, so --batch and --signal-every must be 1");
    if (point_is_pingpong(p) && p->depth > 1)
        return unsupported(
            error, "EFA keeps no order, so its round trips run at --depth 1; use --op read or more --qps");
    return true;
}

static bool path_fits(const struct point *p, int64_t link_layer, struct error *error)
{
    if (link_layer == LINK_LAYER_EFA)
        return efa_fits(p, error);
    if (link_layer == LINK_LAYER_IB && (p->tos > 0 || p->background_tos > 0))
        return unsupported(error, "InfiniBand has no type of service; use --sl");
    if (link_layer == LINK_LAYER_ROCE && p->sl > 7)
        return unsupported(error, "RoCE has service levels 0 to 7 only");
    if (link_layer != LINK_LAYER_IWARP)
        return true;
    if (test_of(p)->conclusion == CONCLUDE_RNR ||
        (point_has(p, op_takes_receive) && (p->rnr_timer != UNSET || p->rnr_retry != UNSET)))
        return unsupported(error,
                           "iWARP has no RNR: a send that finds no receive ends the connection, so senders "
                           "wait for credits; bw --op send --recv-delay measures a slow receiver");
    if (p->mtu != UNSET || p->sl != UNSET || p->qp_timeout != UNSET)
        return unsupported(error, "iWARP runs over TCP, which has no --mtu, --sl or --qp-timeout to set");
    if (point_is_pingpong(p) && p->recv_delay > 0)
        return unsupported(error, "--recv-delay would end an iWARP connection that carries round trips");
    return true;
}

struct device_limit {
    const char *what;
    int64_t wanted, most;
};

static bool sizes_fit(const struct point *p, const struct capabilities *end, enum side side,
                      struct error *error)
{
    const struct layout l = layout_of(p, end, side);
    const int64_t deepest = min64(end->max_qp_wr, end->max_cqe);
    const bool fetches = point_fetches(p, side);
    const bool gathers = op_is_command(p->op) ? fetches : l.posts;
    const bool is_srd_rdma = p->transport == TRANSPORT_SRD && !op_is_send(p->op);
    const struct device_limit limits[] = {
        {"--mtu", p->mtu, end->mtu},
        {"--size", point_largest_message(p), largest_message(p, end)},
        {"--sges", gathers && p->sges > 1 ? p->sges : 0,
         op_fetches(p->op) || is_srd_rdma ? end->max_read_sge : end->max_sge},
        {"the SGEs for --in-capsule,", l.capsule_bytes ? l.send_sges : 0, max64(end->max_sge, 1)},
        {"--depth", l.posts ? p->depth : 0, deepest},
        {"the send queue for this --depth,", l.send_queue, deepest},
        {"--rx-depth", l.receive_queue, is_on(p->srq) ? min64(end->max_srq_wr, end->max_cqe) : deepest},
        {"--read-depth", fetches ? p->read_depth : 0, end->max_qp_init_rd_atom},
        {"--read-depth", point_fetches(p, other_side(side)) ? p->read_depth : 0, end->max_qp_rd_atom},
        {"--inline", l.posts ? p->inline_bytes : 0, is_srd_rdma ? 0 : end->max_inline},
        {"--qps x --threads", p->qps * p->threads, end->max_qp},
    };

    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i].wanted > max64(limits[i].most, 0))
            return unsupported(error, "%s %" PRId64 " is above the limit of %" PRId64 " on the %s's %s",
                               limits[i].what, limits[i].wanted, limits[i].most, side_names[side],
                               end->device);
    if (p->srq_size != UNSET && l.receives && l.qps_per_cq < p->qps)
        return unsupported(
            error,
            "--srq-size needs all of a thread's QPs on one SRQ, and the %s's %s takes only %" PRId64
            " there; use fewer --qps",
            side_names[side], end->device, l.qps_per_cq);
    if (l.polls_memory && (l.ring > LONGEST_POLLED_RING || (!point_is_reliable(p) && l.slots > 1)))
        return unsupported(error, "--working-set is too large for write latency; use --op write-imm");
    return true;
}

static bool flow_fits(const struct point *p, int64_t link_layer, struct error *error)
{
    if (point_is_datagram(p) && point_payload(p) > p->mtu)
        return unsupported(error, "a UD message holds one MTU, %" PRId64 " bytes here", p->mtu);
    if (p->working_set < least_working_set(p))
        return unsupported(error, "this point needs a buffer for each %s: a --working-set of %s",
                           p->mrs > slots_needed(p) ? "MR" : "WR", show_size(least_working_set(p)).text);
    if (point_has(p, op_takes_receive) && p->recv_batch > p->rx_depth)
        return unsupported(error, "a list of %" PRId64 " receives is longer than the receive depth",
                           p->recv_batch);
    if (link_layer != LINK_LAYER_IWARP || !point_has(p, op_takes_receive))
        return true;
    if (p->srq_size != UNSET && p->srq_size % p->qps)
        return unsupported(error, "on iWARP each QP holds credits for its own share of the SRQ, so "
                                  "--srq-size must be a multiple of --qps");
    if (point_is_pingpong(p) && p->depth > p->rx_depth)
        return unsupported(error, "on iWARP, --rx-depth must be at least --depth for round trips");
    if (!point_is_pingpong(p) && p->batch > largest_credited_batch(p->rx_depth))
        return unsupported(error, "on iWARP, --batch %" PRId64 " needs a larger --rx-depth than %" PRId64,
                           p->batch, p->rx_depth);
    return true;
}

static bool setup_features_fit(const struct point *p, const struct capabilities ends[2], struct error *error)
{
    const int64_t most = min64(ends[SIDE_CLIENT].max_qp, ends[SIDE_SERVER].max_qp);

    if (p->depth > most)
        return unsupported(error, "--depth %" PRId64 " is above the devices' limit of %" PRId64 " QPs",
                           p->depth, most);
    if (is_on(ends[SIDE_CLIENT].gpu_memory) && (is_on(p->hugepages) || is_on(p->odp)))
        return unsupported(error, "GPU memory has neither huge pages nor paging on demand");
    return true;
}

static enum op default_srd_op(const struct point *p, const struct capabilities ends[2])
{
    const bool reads = min64(ends[SIDE_CLIENT].max_srd_read, ends[SIDE_SERVER].max_srd_read) > 0;
    const bool writes = min64(ends[SIDE_CLIENT].max_srd_write, ends[SIDE_SERVER].max_srd_write) > 0;

    /* Reads are the only round trips of which several can be in flight. */
    if (p->test == TEST_LOAD && reads && p->reply_size == UNSET)
        return OP_READ;
    if (test_of(p)->default_op != OP_WRITE || !writes)
        return OP_SEND;
    return is_on(p->verify) ? OP_WRITE_IMM : OP_WRITE;
}

void point_suit_link(struct point *point, const struct capabilities ends[2])
{
    if (ends[SIDE_CLIENT].link_layer != LINK_LAYER_EFA || point_times_setup(point))
        return;
    point->transport = or_default(point->transport, TRANSPORT_SRD);
    if (point->op == UNSET && point->mix == UNSET && point->transport == TRANSPORT_SRD)
        point->op = default_srd_op(point, ends);
}

bool point_agree(struct point *point, const struct capabilities ends[2], struct error *error)
{
    const int64_t link_layer = ends[SIDE_CLIENT].link_layer;

    point_suit_link(point, ends);
    point_fill_defaults(point);
    if (!point_is_possible(point, error))
        return false;
    if (point_times_setup(point))
        return setup_features_fit(point, ends, error);
    if (!features_fit(point, ends, error))
        return false;
    if (!flow_label_fits(point, ends, error))
        return false;
    if (!path_fits(point, link_layer, error))
        return false;
    point_choose_defaults(point, ends);
    if (!point_is_possible(point, error))
        return false;
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        if (!sizes_fit(point, &ends[side], side, error))
            return false;
    return flow_fits(point, link_layer, error);
}
