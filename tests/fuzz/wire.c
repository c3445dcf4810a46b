/* Everything that a peer's bytes reach. */
#include "fuzz.h"

#include "../unit/samples.h"
#include "cmd/watch/path_log.h"
#include "config/layout.h"
#include "config/negotiate.h"
#include "ctrl/greeting.h"
#include "ctrl/hello.h"
#include "ctrl/port_list.h"
#include "session/gid_choice.h"
#include "util/text.h"
#include "util/traceroute.h"

#include <math.h>

enum target {
    FRAMES,
    HELLO,
    REJECTION,
    HANDSHAKE,
    PORT_LIST,
    CAPS,
    PROBE,
    WATCH,
    TRACE,
    PLAN,
    STAGE,
    OUTCOME,
    TARGETS
};

static struct error error;

static void require_clean(const char *text)
{
    char *copy = strdup(text);

    require(copy);
    text_clean(copy);
    require(!strcmp(copy, text));
    free(copy);
}

static bool try_frames(struct bytes in)
{
    struct frame frame;

    while (frame_peek(in, &frame, &error)) {
        if (!frame.whole)
            return true;
        require(frame.body.data == in.data + FRAME_HEADER && frame.body.size <= in.size - FRAME_HEADER);
        bytes_take(&in, FRAME_HEADER + frame.body.size);
    }
    return false;
}

static bool try_hello(struct bytes in)
{
    uint8_t again[HELLO_SIZE];
    struct hello hello;

    if (!hello_decode(in, &hello, &error))
        return false;
    hello_encode(again, &hello);
    require(!memcmp(again, in.data, sizeof again));
    return true;
}

static bool try_rejection(struct bytes in)
{
    char reason[LONGEST_REASON + 1];

    if (rejection_decode(in, reason))
        require_clean(reason);
    return true;
}

static void try_point(struct point point, const struct capabilities ends[2])
{
    if (!point_agree(&point, ends, &error))
        return;
    struct point again = point;
    require(point_agree(&again, ends, &error) && !memcmp(&again, &point, sizeof point));
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const struct layout layout = layout_of(&point, &ends[side], side);

        require(layout.qps_per_cq >= 1 && layout.slots >= 1 && layout.completion_timeout >= 0);
        require(layout.footprint >= (double)layout.source_bytes + (double)layout.receive_bytes);
        require(!layout.posts || (layout.send_queue >= point.depth && layout.ring >= point.depth));
    }
}

/* A peer that sends its bytes all at once, reads nothing, and closes. */
struct recording {
    struct ctrl_transport transport;
    struct bytes bytes;
};

static bool play_back(struct ctrl_transport *transport, struct buffer *in, struct buffer *out,
                      struct error *cause)
{
    const struct recording *recording = (const struct recording *)transport;

    buffer_add(in, recording->bytes.data, recording->bytes.size);
    buffer_drop(out, out->size);
    return ctrl_closed_by_peer(cause);
}

static bool is_drained(__attribute__((unused)) const struct ctrl_transport *transport)
{
    return true;
}

static void keep_open(__attribute__((unused)) struct ctrl_transport *transport)
{
}

/* The first byte chooses this end's side, and whether it has a key. No input can prove a key. */
static bool try_handshake(struct bytes in)
{
    static const struct key secret = {{1, 2, 3}};
    const uint64_t choice = bytes_take_number(&in, 1);
    const struct key *key = choice & 1 ? &secret : NULL;
    struct recording peer = {
        {.exchange = play_back, .drained = is_drained, .close = keep_open, .fds = {{.fd = -1}, {.fd = -1}}},
        in};
    struct ctrl *ctrl = ctrl_open(&peer.transport, "the peer", 10 * SECOND, &error);
    bool wants_port_list;

    require(ctrl);
    const bool ok = choice & 2 ? greet_client(ctrl, key, &wants_port_list, 10 * SECOND, &error)
                               : greet_server(ctrl, key, false, 10 * SECOND, &error);
    ctrl_close(ctrl, NULL);
    require(!ok || !key);
    return ok;
}

static bool try_port_list(struct bytes in)
{
    static struct port_list list;

    if (!port_list_decode(in, &list, &error))
        return false;
    require(list.count <= MAX_LISTED_ADDRESSES);
    require_clean(list.host);
    return true;
}

static bool try_probe(struct bytes in)
{
    struct probe_report report;
    struct probe_msg probe;

    if (!probe_report_decode(in, &report, &error) || !probe_msg_decode(in, &probe, &error))
        return false;
    require(probe.qpn < 0xffffff && probe.tos <= UINT8_MAX && probe.within >= 0);
    return true;
}

/* A registration, or else a series of answers. */
static bool try_watch(struct bytes in)
{
    struct path_log log = {.flows = 4, .turn_ns = SECOND};
    struct watch_probe probes[MOST_PROBES_IN_A_TURN], answer;
    struct watch_msg message;
    struct blackout outage;

    if (watch_msg_decode(in, &message, &error))
        require(message.flows >= 1 && message.flows <= 64);
    for (int64_t now = SECOND; in.size; now += SECOND) {
        require(path_log_turn(&log, now, probes) <= MOST_PROBES_IN_A_TURN);
        if (watch_probe_decode(bytes_take(&in, WATCH_PROBE_SIZE), &answer) &&
            path_log_answer(&log, &answer, now, &outage))
            require(outage.ended > outage.began && outage.ended <= now);
        if (in.overrun)
            break;
    }
    return true;
}

static bool try_trace(struct bytes in)
{
    struct trace_msg trace = {.route = ROUTE_UNKNOWN};
    struct route route = {0};

    if (!trace_msg_decode(in, &trace, &error))
        return false;
    route_add_report(&route, &trace.route);
    route_describe(&route, &trace.route);
    require(!trace.route.hops[strspn(trace.route.hops, "0123456789abcdef.:* ")]);
    return true;
}

static void try_gid_offers(const char *text)
{
    struct gid_offers offers[2];
    struct gid_offer chosen[2];

    gid_offers_parse(text, &offers[SIDE_CLIENT]);
    gid_offers_parse("3 v2 ::ffff:192.0.2.2;1 v2 fe80::2;", &offers[SIDE_SERVER]);
    if (gid_offers_match(offers, true, chosen, &error))
        require(chosen[SIDE_CLIENT].is_v2 && chosen[SIDE_CLIENT].index <= UINT8_MAX);
}

static bool try_caps(struct bytes in)
{
    static struct caps_msg caps;
    struct point point = point_unset();

    if (!caps_msg_decode(in, &caps, &error))
        return false;
    require_clean(caps.capabilities.host);
    require_clean(caps.rails);
    try_gid_offers(caps.gid_offers);
    const struct capabilities ends[2] = {sample_device((enum link_layer)caps.capabilities.link_layer),
                                         caps.capabilities};
    for (point.test = TEST_BW; point.test <= TEST_LAT; point.test++)
        for (point.op = OP_SEND; point.op <= OP_CMP_SWAP; point.op++)
            try_point(point, ends);
    return true;
}

static bool try_plan(struct bytes in)
{
    struct point point;

    if (!plan_decode(in, &point, &error))
        return false;
    for (enum link_layer link_layer = LINK_LAYER_IB; link_layer <= LINK_LAYER_IWARP; link_layer++)
        try_point(point,
                  (const struct capabilities[2]){sample_device(link_layer), sample_device(link_layer)});
    return true;
}

static bool try_stage(struct bytes in)
{
    struct stage_msg stage;

    if (!stage_msg_decode(in, &stage, &error))
        return false;
    require(stage.stage >= STAGE_NONE && stage.stage <= STAGE_MEASURED);
    require(!stage.list.size || stage.list.data + stage.list.size <= in.data + in.size);
    require_clean(stage.address);
    return true;
}

static bool try_outcome(struct bytes in)
{
    static struct side_result side_result, own;

    if (!side_result_decode(in, &side_result, &error))
        return false;
    require_clean(side_result.error.text);
    const struct latency latency = histogram_summary(&side_result.stats.histogram);
    require(latency.samples == UNSET ||
            (latency.min <= latency.p50 && latency.p50 <= latency.p9999 && latency.p9999 <= latency.max &&
             isfinite(latency.max + latency.mean + latency.stdev)));
    sample_side_result(&own);
    histogram_merge(&own.stats.histogram, &side_result.stats.histogram);
    require(histogram_summary(&own.stats.histogram).samples == 3 + max64(latency.samples, 0));
    return true;
}

static void try_input(const uint8_t *data, size_t size)
{
    static bool (*const targets[TARGETS])(struct bytes) = {
        [FRAMES] = try_frames,       [HELLO] = try_hello,         [REJECTION] = try_rejection,
        [HANDSHAKE] = try_handshake, [PORT_LIST] = try_port_list, [CAPS] = try_caps,
        [PROBE] = try_probe,         [WATCH] = try_watch,         [TRACE] = try_trace,
        [PLAN] = try_plan,           [STAGE] = try_stage,         [OUTCOME] = try_outcome};

    error = (struct error){0};
    if (!targets[data[0] % TARGETS]((struct bytes){data + 1, size - 1, false}))
        require(error.status != STATUS_OK && *error.text);
    require_clean(error.text);
}

static void seed_from(enum target target, struct buffer *out)
{
    add_seed((uint8_t)target, out->data, out->size);
    buffer_free(out);
}

static void make_plan_seeds(void)
{
    const struct capabilities ends[2] = {sample_device(LINK_LAYER_IB), sample_device(LINK_LAYER_IB)};
    struct point asked = point_unset();
    struct buffer out = {0};

    for (asked.test = TEST_BW; asked.test <= TEST_LOAD; asked.test++)
        for (asked.op = OP_SEND; asked.op <= OP_FETCH_ADD; asked.op++) {
            struct point point = asked;

            point.verify = asked.op % 2;
            point_agree(&point, ends, &error);
            plan_encode(&out, &point);
            seed_from(PLAN, &out);
        }
}

static void make_handshake_seeds(void)
{
    static struct port_list list = {
        .port = 18615, .host = "node1", .count = 1, .addresses = {{.port = {"nic0", 1}}}};
    static const uint8_t bytes[CHALLENGE_SIZE] = {7};
    struct buffer out = {0}, body = {0};

    for (uint64_t choice = 0; choice < 4; choice++) {
        tlv_put_number(&body, "protocol", false, PROTOCOL_VERSION);
        tlv_put_bytes(&body, "challenge", false, bytes, choice & 1 ? sizeof bytes : 0);
        buffer_add_number(&out, choice, 1);
        frame_put(&out, MESSAGE_GREETING, buffer_bytes(&body));
        frame_put(&out, MESSAGE_PROOF, (struct bytes){.data = bytes, .size = PROOF_SIZE});
        buffer_free(&body);
        seed_from(HANDSHAKE, &out);
    }
    subnet_parse("192.0.2.1", &list.addresses->subnet);
    port_list_encode(&out, &list);
    seed_from(PORT_LIST, &out);
    probe_msg_encode(&out, &(struct probe_msg){.qpn = 17, .within = SECOND});
    seed_from(PROBE, &out);
    watch_msg_encode(&out, &(struct watch_msg){.qpn = 17, .flows = 16});
    seed_from(WATCH, &out);
    for (int64_t turn = 1; turn < 9; turn++) {
        uint8_t probe[WATCH_PROBE_SIZE];

        watch_probe_encode(probe,
                           &(struct watch_probe){
                               .token = turn > 6, .sequence = turn, .sent_at = turn * SECOND, .received = 1});
        buffer_add(&out, probe, sizeof probe);
    }
    seed_from(WATCH, &out);
    trace_msg_encode(
        &out,
        &(struct trace_msg){.probes = 3, .route = {"192.0.2.1 * 2001:db8::1", "5 * 9", "0/3 3/3 1/3", 0, 0}});
    seed_from(TRACE, &out);
}

static void make_seeds(void)
{
    static struct side_result side_result;
    const struct caps_msg caps = sample_caps_msg();
    const struct stage_msg stage = sample_stage_msg();
    uint8_t data[REJECTION_SIZE];
    struct buffer out = {0};

    frame_put(&out, MESSAGE_STAGE, stage.list);
    frame_put(&out, MESSAGE_GOODBYE, (struct bytes){0});
    seed_from(FRAMES, &out);
    hello_encode(data, &(struct hello){HELLO_DATA, 1, 2});
    add_seed(HELLO, data, HELLO_SIZE);
    add_seed(REJECTION, data, rejection_encode(data, "busy"));
    caps_msg_encode(&out, &caps);
    seed_from(CAPS, &out);
    make_handshake_seeds();
    make_plan_seeds();
    stage_msg_encode(&out, &stage);
    seed_from(STAGE, &out);
    sample_side_result(&side_result);
    side_result_encode(&out, &side_result);
    seed_from(OUTCOME, &out);
}
