#include "perftest/translate.h"

#include "config/negotiate.h"
#include "config/settings.h"
#include "util/units.h"

#include <math.h>

/* perftest's defaults. */
enum {
    DEFAULT_RX_DEPTH = 512,
    DEEPEST_UNRELIABLE_RX = 16000,
    DEFAULT_CQ_MOD = 100,
    LARGEST_MODERATED = 8192,
    DEFAULT_POLL_BATCH = 16,
    INLINE_SEND = 236,
    INLINE_DATAGRAM = 188,
    INLINE_WRITE = 220,
};

#define BOTH(member) min64(ends[SIDE_CLIENT].member, ends[SIDE_SERVER].member)

/* Options that are a setting under another name. */
static const struct {
    enum flag_id id;
    enum setting_id setting;
} plain[] = {
    {FLAG_CONNECTION, SETTING_transport},
    {FLAG_QPS, SETTING_qps},
    {FLAG_REVERSED, SETTING_reverse},
    {FLAG_BIDIRECTIONAL, SETTING_bidirectional},
    {FLAG_MULTICAST, SETTING_multicast},
    {FLAG_VALIDATE, SETTING_verify},
    {FLAG_SRQ, SETTING_srq},
    {FLAG_EVENTS, SETTING_events},
    {FLAG_VECTOR, SETTING_comp_vector},
    {FLAG_QP_TIMEOUT, SETTING_qp_timeout},
    {FLAG_SL, SETTING_sl},
    {FLAG_HOP_LIMIT, SETTING_hop_limit},
    {FLAG_RETRIES, SETTING_retry_count},
    {FLAG_PKEY, SETTING_pkey_index},
    {FLAG_ODP, SETTING_odp},
    {FLAG_HUGEPAGES, SETTING_hugepages},
    {FLAG_DATA_DIRECT, SETTING_data_direct},
    {FLAG_MR_PER_QP, SETTING_mrs},
};

static void drop_all(struct merged_args *args, bool condition, const enum flag_id *ids, const char *reason)
{
    if (!condition)
        return;
    for (const enum flag_id *id = ids; *id != FLAG_COUNT; id++)
        merge_drop(args, *id, reason);
}

#define DROP(condition, reason, ...) \
    drop_all(args, condition, (const enum flag_id[]){__VA_ARGS__, FLAG_COUNT}, reason)

static void drop_meaningless(struct merged_args *args)
{
    const struct invocation *in = &args->merged;

    DROP(!op_takes_receive(op_of(in)), "has no meaning without --write_with_imm", FLAG_RX_DEPTH,
         FLAG_RECV_LIST, FLAG_SRQ);
    DROP(!is_given(in, FLAG_DURATION) || is_given(in, FLAG_ENDLESS),
         "has a meaning only in a run of fixed time", FLAG_MARGIN);
    DROP(!is_timed(in), "has no meaning without --duration", FLAG_CPU);
    DROP(is_timed(in), "has no meaning in a timed run; see --histogram", FLAG_SORTED, FLAG_UNSORTED,
         FLAG_CYCLES);
    DROP(is_given(in, FLAG_REVERSED) || side_of(in) == SIDE_SERVER,
         "lists samples only on a client that sends first", FLAG_SORTED, FLAG_UNSORTED);
    DROP(!is_given(in, FLAG_BIDIRECTIONAL), "has no meaning without --bidirectional", FLAG_BOTH);
    DROP(!is_given(in, FLAG_DUAL_PORT), "has no meaning without --dualport", FLAG_PER_PORT);
    DROP(is_given(in, FLAG_OUTPUT), "has no meaning beside --output", FLAG_BOTH, FLAG_PER_PORT, FLAG_CPU);
    DROP(is_given(in, FLAG_ENDLESS), "has no meaning in an endless run", FLAG_BOTH);
    DROP(!is_given(in, FLAG_EVENTS), "has no meaning without --events", FLAG_VECTOR);
    DROP(in->values[FLAG_RATE].decimal <= 0, "has no meaning without a rate to keep to", FLAG_RATE,
         FLAG_RATE_UNITS, FLAG_RATE_TYPE, FLAG_BURST);
    DROP(is_given(in, FLAG_RATE), "gives way to --rate_limit, which posts and signals singly", FLAG_POST_LIST,
         FLAG_CQ_MOD);
    const struct transport_traits *transport = &transports[number_of(in, FLAG_CONNECTION)];

    DROP(!transport->is_reliable || transport->is_unordered, "has a meaning only on RC, XRC and DC",
         FLAG_QP_TIMEOUT, FLAG_RETRIES, FLAG_OUTS);
    DROP(transport->needs_ah, "has a meaning only on connected QPs", FLAG_FLOW_LABEL);
    DROP(transport->needs_extended, "cannot apply: this transport is posted through ibv_wr_*", FLAG_OLD_POST);
    DROP(!is_given(in, FLAG_DATA_DIRECT), "has no effect without --use_data_direct", FLAG_PCIE_MAPPING);
    if (is_given(in, FLAG_TOS) && is_given(in, FLAG_TCLASS) &&
        number_of(in, FLAG_TOS) != number_of(in, FLAG_TCLASS))
        merge_drop(args, uses_rdma_cm(in) ? FLAG_TCLASS : FLAG_TOS,
                   "gives way: --tos holds with rdma_cm, and --tclass without");
}

static bool device_has(const struct invocation *in, const struct port *port, enum flag_id id, int count,
                       struct error *error)
{
    if (number_of(in, id) >= count)
        return unsupported(error, "--%s=%s is not on %s, which has %d, numbered from 0", flag_of(id)->name,
                           text_of(in, id), port->capabilities.device, count);
    return true;
}

bool translate_drop_inapplicable(struct merged_args *args, const struct session *s, struct error *error)
{
    const struct invocation *in = &args->merged;
    const int64_t link_layer = s->port.capabilities.link_layer;

    if (is_given(in, FLAG_LINK) && (number_of(in, FLAG_LINK) == LAYER_IB) != (link_layer == LINK_LAYER_IB))
        return unsupported(error, "%s is %s, and --force-link=%s cannot change that",
                           s->port.capabilities.device, link_layer_titles[link_layer],
                           text_of(in, FLAG_LINK));
    drop_meaningless(args);
    DROP(link_layer == LINK_LAYER_IB, "has no meaning on InfiniBand; see --sl", FLAG_TOS, FLAG_TCLASS);
    DROP(link_layer == LINK_LAYER_IWARP, "has no meaning on iWARP, which runs over TCP", FLAG_MTU, FLAG_SL,
         FLAG_QP_TIMEOUT, FLAG_RETRIES, FLAG_HOP_LIMIT, FLAG_PKEY);
    DROP(link_layer == LINK_LAYER_EFA, "has no meaning on EFA", FLAG_TOS, FLAG_TCLASS, FLAG_SL, FLAG_MTU);
    DROP(link_layer == LINK_LAYER_EFA && max64(number_of(in, FLAG_POST_LIST), number_of(in, FLAG_CQ_MOD)) > 1,
         "is always 1 on EFA", FLAG_POST_LIST, FLAG_CQ_MOD);
    DROP(!is_on(s->port.capabilities.steers_by_flow_label), "steers traffic only on RoCE v2",
         FLAG_FLOW_LABEL);
    DROP(s->over_cm && number_of(in, FLAG_GID_INDEX) != s->port.gid_index,
         "gives way to rdma_cm, which takes the GID from the address", FLAG_GID_INDEX);
    return device_has(in, &s->port, FLAG_PKEY, s->port.attr.pkey_tbl_len, error) &&
           device_has(in, &s->port, FLAG_VECTOR, s->port.device->context->num_comp_vectors, error);
}

/* As given or by default, but within a limit. */
static int64_t at_most(struct merged_args *args, enum flag_id id, int64_t by_default, int64_t most,
                       const char *limit)
{
    const int64_t wanted = is_given(&args->merged, id) ? number_of(&args->merged, id) : by_default;

    if (wanted > most)
        merge_note(args, id, phrase("is lowered to %s", limit).text);
    return min64(wanted, most);
}

static void set_length(const struct invocation *in, struct point *p)
{
    const int64_t margin = number_of(in, FLAG_MARGIN);

    if (is_given(in, FLAG_ENDLESS)) {
        p->duration = FOREVER;
    } else if (is_given(in, FLAG_DURATION)) {
        p->duration = number_of(in, FLAG_DURATION) - 2 * margin;
        p->warmup = p->cool_down = margin ? margin : UNSET;
    } else {
        p->iters = number_of(in, FLAG_ITERS);
    }
}

static void set_flow_label(struct merged_args *args, struct point *p)
{
    int64_t first = 0;
    bool are_consecutive;
    const size_t count = flow_labels_read(text_of(&args->merged, FLAG_FLOW_LABEL), &first, &are_consecutive);

    p->flow_label = first ? first : UNSET;
    if (first ? p->qps > 1 && (!are_consecutive || (int64_t)count < p->qps) : count > 1)
        merge_note(args, FLAG_FLOW_LABEL,
                   first ? "gives its first label to the first QP, and each further QP gets the next number"
                         : "starts with 0, so the device chooses each QP's label");
}

static void set_path(struct merged_args *args, const struct capabilities ends[2], struct point *p)
{
    const struct invocation *in = &args->merged;

    if (is_given(in, FLAG_MTU))
        p->mtu = INT64_C(256) << number_of(in, FLAG_MTU);
    if (p->mtu > BOTH(mtu)) {
        merge_note(args, FLAG_MTU, "is lowered to what the ports allow");
        p->mtu = BOTH(mtu);
    }
    p->tos = or_default(number_of(in, FLAG_TOS), number_of(in, FLAG_TCLASS));
    if (is_given(in, FLAG_FLOW_LABEL))
        set_flow_label(args, p);
    if (uses_rdma_cm(in))
        p->rnr_retry = p->retry_count;
}

static int64_t default_cq_mod(const struct invocation *in, const struct point *p)
{
    const bool large =
        p->size > LARGEST_MODERATED && !point_is_datagram(p) && !is_given(in, FLAG_ALL) && !is_on(p->events);

    if (p->batch > 1)
        return p->batch;
    return large || is_given(in, FLAG_RATE) ? 1 : DEFAULT_CQ_MOD;
}

static void set_sending(struct merged_args *args, struct point *p)
{
    const struct invocation *in = &args->merged;
    const int64_t count = or_default(p->iters, INT64_MAX), depth = min64(number_of(in, FLAG_TX_DEPTH), count);
    const bool polls_freely = is_timed(in) && !is_given(in, FLAG_POLL) && !is_given(in, FLAG_FIXED_POLL);

    p->batch = at_most(args, FLAG_POST_LIST, 1, count, "the number of iterations");
    /* Lists are posted whole, so this is as many as are ever in flight. */
    p->depth = max64(depth / p->batch, 1) * p->batch;
    if (p->depth != depth)
        merge_note(args, FLAG_TX_DEPTH, "is rounded to whole lists of --post_list");
    p->signal_every = at_most(args, FLAG_CQ_MOD, default_cq_mod(in, p), p->depth, "the depth");
    if (p->batch % p->signal_every && p->signal_every % p->batch) {
        merge_note(args, FLAG_CQ_MOD, "gives way to --post_list, which it does not divide");
        p->signal_every = p->batch;
    }
    if (!polls_freely)
        p->poll_batch =
            at_most(args, FLAG_POLL, DEFAULT_POLL_BATCH, SETTING_OF(poll_batch)->max, "the largest batch");
}

static int64_t default_rx_depth(const struct capabilities ends[2], const struct point *p)
{
    const int64_t most = min64(BOTH(max_qp_wr), BOTH(max_cqe));
    const bool holds_the_run = !point_is_reliable(p) && p->iters != UNSET && p->test == TEST_BW;

    return min64(holds_the_run ? DEEPEST_UNRELIABLE_RX : DEFAULT_RX_DEPTH,
                 is_on(p->srq) ? min64(most, max64(BOTH(max_srq_wr), 1)) : most);
}

static void set_receiving(struct merged_args *args, const struct capabilities ends[2], struct point *p)
{
    const struct invocation *in = &args->merged;
    const bool buffer_each = is_on(p->verify) || (p->test == TEST_LAT && !point_is_reliable(p));

    /* With a buffer for each receive, perftest's depth could take gigabytes. */
    if (buffer_each && !is_given(in, FLAG_RX_DEPTH) && !is_given(in, FLAG_RECV_LIST))
        return;
    p->rx_depth = min64(or_default(number_of(in, FLAG_RX_DEPTH), default_rx_depth(ends, p)),
                        or_default(p->iters, INT64_MAX));
    while (ends[SIDE_CLIENT].link_layer == LINK_LAYER_IWARP && p->rx_depth < MAX_DEPTH &&
           p->batch > largest_credited_batch(p->rx_depth)) {
        merge_note(args, FLAG_RX_DEPTH, "is raised to take a whole --post_list, as iWARP needs");
        p->rx_depth++;
    }
    p->recv_batch = at_most(args, FLAG_RECV_LIST, 1, p->rx_depth, "the receive depth");
}

static void set_inline(struct merged_args *args, const struct capabilities ends[2], struct point *p)
{
    const bool cannot_inline = p->transport == TRANSPORT_SRD && !op_is_send(p->op);
    const bool on_gpu = is_on(ends[SIDE_CLIENT].gpu_memory) || is_on(ends[SIDE_SERVER].gpu_memory);
    int64_t for_latency = op_is_send(p->op) ? INLINE_SEND : INLINE_WRITE;

    if (point_is_datagram(p))
        for_latency = INLINE_DATAGRAM;
    p->inline_bytes =
        at_most(args, FLAG_INLINE, p->test == TEST_LAT ? for_latency : 0,
                on_gpu || cannot_inline ? 0 : BOTH(max_inline),
                on_gpu ? "nothing, since GPU memory cannot go inline" : "what the devices allow");
}

/* perftest's limit is for one direction of the whole test, and a point's is for both directions of one port.
 */
static void set_rate(const struct invocation *in, struct point *p)
{
    const double limit = in->values[FLAG_RATE].decimal, size = (double)max64(p->size, 1);
    const int64_t units = number_of(in, FLAG_RATE_UNITS);
    const double bytes_per_unit = units == UNITS_MIB ? MIB : 1e9 / 8;
    const double per_s = units == UNITS_PACKETS ? limit : limit * bytes_per_unit / size;
    const double rate = per_s * RATE_UNIT * (is_on(p->bidirectional) ? 2 : 1) / (double)ports_of(in);

    p->rate = llround(fmin(fmax(rate, 1), (double)SETTING_OF(rate)->max));
    p->burst = or_default(number_of(in, FLAG_BURST), number_of(in, FLAG_RATE_TYPE) == RATE_SW ? p->depth : 1);
}

static int64_t largest_default_size(const struct point *p, const struct capabilities ends[2])
{
    if (point_is_datagram(p))
        return or_default(p->mtu, BOTH(mtu));
    return p->transport == TRANSPORT_SRD && op_is_send(p->op) ? BOTH(max_message) : INT64_MAX;
}

struct point translate_point(struct merged_args *args, const struct capabilities ends[2], int64_t size)
{
    const struct invocation *in = &args->merged;
    struct point p = point_unset();

    for (size_t i = 0; i < COUNT_OF(plain); i++)
        setting_put(&settings[plain[i].setting], &p, number_of(in, plain[i].id));
    p.test = in->tool->test;
    p.op = op_of(in);
    p.verbs = is_given(in, FLAG_OLD_POST) ? VERBS_CLASSIC : UNSET;
    p.relaxed_ordering = is_given(in, FLAG_STRICT_ORDER) ? 0 : UNSET;
    p.gap = is_given(in, FLAG_GAP) ? number_of(in, FLAG_GAP) * MICROSECOND : UNSET;
    p.keep_samples = is_given(in, FLAG_SORTED) || is_given(in, FLAG_UNSORTED);
    set_length(in, &p);
    set_path(args, ends, &p);
    p.size = or_default(size, min64(number_of(in, FLAG_SIZE), largest_default_size(&p, ends)));
    if (p.test == TEST_BW)
        set_sending(args, &p);
    if (ends[SIDE_CLIENT].link_layer == LINK_LAYER_EFA)
        p.signal_every = 1;
    if (op_takes_receive(p.op))
        set_receiving(args, ends, &p);
    if (!op_is_rd_atomic(p.op))
        set_inline(args, ends, &p);
    if (is_given(in, FLAG_OUTS))
        p.read_depth = at_most(
            args, FLAG_OUTS, 1,
            min64(min64(BOTH(max_qp_init_rd_atom), BOTH(max_qp_rd_atom)), SETTING_OF(read_depth)->max),
            "what the devices allow");
    if (is_given(in, FLAG_RATE))
        set_rate(in, &p);
    return p;
}
