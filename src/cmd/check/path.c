/* Checks the path to a server: the connection, its ECMP paths, the MTU, each operation, and loss. */
#include "cmd/check/inspect.h"

#include "session/datagrams.h"
#include "util/text.h"
#include "util/wait.h"

#include <inttypes.h>

enum {
    MESSAGES = 16,
    SEVERAL_PACKETS = 16384,
    SMALLEST_MTU = 256,
    PACKETS_FOR_LOSS = 2048, /* each way, so that a loss of 1 in 1,000 shows */
    FLOWS = 32,              /* one ECMP path in eight is missed once in 70 */
};

struct attempt {
    struct host_check *check;
    struct path *path;
    const char *device, *peer;
    int64_t tos; /* or UNSET */
    int64_t mtu; /* the largest that passes, or UNSET for the ports' own */
};

static struct topic about(const struct attempt *attempt, const char *subject)
{
    return (struct topic){attempt->check, subject, "path", attempt->device, attempt->peer};
}

static const struct capabilities *ends_of(const struct attempt *attempt)
{
    return attempt->path->client.session.ends;
}

static bool is_link(const struct attempt *attempt, enum link_layer link_layer)
{
    return ends_of(attempt)[SIDE_CLIENT].link_layer == link_layer;
}

static bool may_go_on(const struct attempt *attempt)
{
    return !attempt->path->client.gone && !stop_requested();
}

static struct point small_test(const struct attempt *attempt, enum op op, enum transport transport,
                               int64_t size)
{
    struct point point = point_unset();

    point.test = TEST_BW;
    point.op = op;
    point.transport = transport;
    point.size = size;
    point.iters = MESSAGES;
    point.depth = 4;
    point.rx_depth = op_takes_receive(op) ? INT64_C(2) * MESSAGES : UNSET;
    point.warmup = 0;
    point.verify = 1;
    point.tos = attempt->tos;
    point.mtu = attempt->mtu;
    return point;
}

/* Single packets both ways. On RoCE each QP has a UDP source port, and so an ECMP path, of its own. */
static struct point flows_test(const struct attempt *attempt, int64_t first_label, int64_t qps)
{
    const struct capabilities *ends = ends_of(attempt);
    struct point point = small_test(
        attempt, OP_WRITE, is_link(attempt, LINK_LAYER_EFA) ? TRANSPORT_SRD : TRANSPORT_RC, SMALLEST_MTU);

    point.verify = 0;
    point.bidirectional = 1;
    point.depth = 1;
    point.iters = 2;
    point.qps = is_link(attempt, LINK_LAYER_ROCE) ? qps : 1;
    if (is_on(ends[SIDE_CLIENT].steers_by_flow_label) && is_on(ends[SIDE_SERVER].steers_by_flow_label))
        point.flow_label = first_label;
    return point;
}

static const struct row *measure(const struct attempt *attempt, struct point point)
{
    struct path *path = attempt->path;

    client_measure(&path->client, &point, &(struct run_options){0}, &path->measured);
    result_make(&path->result, &path->client.session, &path->measured, KIND_POINT);
    return &path->result.row;
}

static bool is_dropped(const struct attempt *attempt, struct point point)
{
    measure(attempt, point);
    return attempt->path->measured.error.code == ERROR_NO_DATA;
}

/* False, with a finding, if the row has no figures. */
static bool was_measured(const struct topic *topic, const struct row *row)
{
    if (row->status == STATUS_UNSUPPORTED)
        add_remark(topic, LEVEL_NOT_APPLICABLE, "%s", row->error);
    else if (row->status == STATUS_INTERRUPTED)
        add_remark(topic, LEVEL_NOT_CHECKED, "%s", row->error);
    else if (row->status != STATUS_OK)
        add_problem(topic, (struct problem){LEVEL_FAIL, .cause = "test failed"}, "%s", row->error);
    return row->status == STATUS_OK;
}

static void report_nothing_passes(const struct attempt *attempt)
{
    const struct topic topic = about(attempt, "data path");
    struct point unmarked = flows_test(attempt, 1, 1);

    unmarked.tos = UNSET;
    if (attempt->tos > 0 && may_go_on(attempt) && measure(attempt, unmarked)->status == STATUS_OK)
        add_problem(&topic,
                    (struct problem){LEVEL_FAIL, "DSCP dropped",
                                     "check the switches' ACLs, and the queue to which they map it"},
                    "nothing with DSCP %d gets through, and unmarked packets do", (int)(attempt->tos / 4));
    else
        add_problem(&topic,
                    (struct problem){LEVEL_FAIL, "no data path",
                                     "check that the two are on one network, or name others with --device, "
                                     "--server-device and --gid-index" ARP_HINT},
                    "not even the smallest packet gets %s",
                    session_gids(&attempt->path->client.session).text);
}

static const struct problem dead_path = {LEVEL_FAIL, "dead ECMP path", "'rdmabench paths' finds the link"};

/* Some flow is dead. Each that is costs a timeout, so this tries no more of them than tell the story. */
static void report_dead_flows(const struct attempt *attempt)
{
    enum { ENOUGH_IF_ALL_DEAD = 8, ENOUGH = 16 };
    const struct topic topic = about(attempt, "ECMP");
    char labels[FLOWS * 4] = "";
    int tried = 0, dead = 0;

    while (tried < (dead ? ENOUGH : FLOWS) && may_go_on(attempt) &&
           (dead < tried || tried < ENOUGH_IF_ALL_DEAD)) {
        struct point point = flows_test(attempt, ++tried, 1);

        point.retry_count = 3;
        if (!is_dropped(attempt, point))
            continue;
        dead++;
        if (point.flow_label != UNSET)
            text_append(labels, sizeof labels, "%s%d", *labels ? ", " : ": flow label ", tried);
    }
    if (dead == tried)
        report_nothing_passes(attempt);
    else if (dead)
        add_problem(&topic, dead_path, "nothing gets through on %d of %d source ports%s", dead, tried,
                    labels);
    else
        add_problem(&topic, dead_path,
                    "a test over %d source ports lost its packets, and then each of %d passed by itself",
                    FLOWS, tried);
}

/* With a dead ECMP path, each later test would pass or fail by the luck of its QP numbers. */
static bool every_flow_passes(const struct attempt *attempt)
{
    const struct topic topic = about(attempt, "ECMP");

    if (!is_link(attempt, LINK_LAYER_ROCE))
        return true;
    if (is_dropped(attempt, flows_test(attempt, 1, FLOWS))) {
        report_dead_flows(attempt);
        return false;
    }
    const struct row *row = &attempt->path->result.row;
    if (attempt->path->client.controls_over_list_port)
        add_problem(&topic, dead_path, "rdma_cm did not get through, although other packets do");
    else if (was_measured(&topic, row))
        add_remark(&topic, LEVEL_PASS, "packets get through on each of %d QPs, which spread over the paths",
                   FLOWS);
    return row->status == STATUS_OK || row->status == STATUS_UNSUPPORTED;
}

/* Were the DSCP refused, every later test would only be skipped. */
static bool dscp_is_applied(const struct attempt *attempt)
{
    const struct topic topic = about(attempt, "DSCP");

    if (attempt->tos == UNSET)
        return true;
    struct point point = flows_test(attempt, 1, 1);
    point.retry_count = is_link(attempt, LINK_LAYER_ROCE) ? 1 : UNSET;
    const struct row *row = measure(attempt, point);
    if (row->status == STATUS_UNSUPPORTED)
        add_problem(&topic, (struct problem){LEVEL_FAIL, .cause = "DSCP refused"}, "%s", row->error);
    else if (row->status == STATUS_OK)
        add_remark(&topic, LEVEL_PASS, "every test below is marked with DSCP %d", (int)(attempt->tos / 4));
    return row->status != STATUS_UNSUPPORTED;
}

/* A switch that rewrites the DSCP moves the traffic out of its lossless priority. */
static void check_marking(const struct attempt *attempt)
{
    static const char *const ways[] = {[SIDE_CLIENT] = "to", [SIDE_SERVER] = "from"};
    const struct topic topic = about(attempt, "marking");
    const int64_t dscp = or_default(attempt->tos, 0) / 4;
    struct point point = point_unset();
    struct arrived_header headers[2];
    struct error error;

    if (flows_test(attempt, 1, 1).flow_label == UNSET || !may_go_on(attempt))
        return;
    point.tos = attempt->tos;
    if (!probe_headers(&attempt->path->client.session, &point, headers, &error)) {
        add_remark(&topic, LEVEL_NOT_CHECKED, "%s", error.text);
        return;
    }
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        if (headers[side].dscp == UNSET) {
            add_remark(&topic, LEVEL_NOT_CHECKED, "a device does not show the IP header that arrives");
            return;
        }
        if (attempt->tos != UNSET && headers[side].dscp != dscp) {
            add_problem(&topic,
                        (struct problem){LEVEL_FAIL, "DSCP rewritten",
                                         "make every switch trust DSCP, and see that no card forces a class"},
                        "packets %s the server leave with DSCP %d and arrive with %d", ways[side], (int)dscp,
                        (int)headers[side].dscp);
            return;
        }
    }
    if (!headers[SIDE_CLIENT].ecn || !headers[SIDE_SERVER].ecn)
        add_problem(
            &topic,
            (struct problem){LEVEL_WARN, "ECN bits cleared", "check ECN on the cards and the switches"},
            "packets %s the server arrive without their ECN bits",
            ways[headers[SIDE_CLIENT].ecn ? SIDE_SERVER : SIDE_CLIENT]);
    else
        add_remark(&topic, LEVEL_PASS, "packets arrive with DSCP %d and their ECN bits",
                   (int)headers[SIDE_CLIENT].dscp);
}

static void compare_mtus(const struct attempt *attempt)
{
    const struct topic topic = about(attempt, "path MTU");
    const int64_t here = ends_of(attempt)[SIDE_CLIENT].port_mtu,
                  there = ends_of(attempt)[SIDE_SERVER].port_mtu;
    const struct phrase passes =
        attempt->mtu == UNSET ? (struct phrase){""} : phrase("; %" PRId64 " passes", attempt->mtu);
    const struct phrase mtus =
        phrase("%" PRId64 " here and %" PRId64 " on the server%s", here, there, passes.text);

    if (here == there)
        add_remark(&topic, LEVEL_PASS, "%s", mtus.text);
    else
        add_problem(
            &topic,
            (struct problem){LEVEL_WARN, "ends differ in MTU", "tests use the smaller, so raise that end's"},
            "%s", mtus.text);
}

/* False if nothing passes. It goes up from the smallest, since each MTU that fails costs a timeout. */
static bool find_mtu(struct attempt *attempt)
{
    const struct topic topic = about(attempt, "path MTU");
    const int64_t largest = min64(ends_of(attempt)[SIDE_CLIENT].mtu, ends_of(attempt)[SIDE_SERVER].mtu);

    for (int64_t mtu = SMALLEST_MTU;
         !is_link(attempt, LINK_LAYER_IWARP) && mtu <= largest && may_go_on(attempt); mtu *= 2) {
        struct point point =
            small_test(attempt, OP_WRITE, TRANSPORT_RC, mtu); /* read back, so full both ways */
        const struct row *row = &attempt->path->result.row;

        point.mtu = mtu;
        if (!is_dropped(attempt, point)) {
            if (row->status == STATUS_OK)
                attempt->mtu = mtu;
            else if (row->status == STATUS_FAILED)
                add_problem(&topic, (struct problem){LEVEL_FAIL, .cause = "test failed"},
                            "at an MTU of %" PRId64 ": %s", mtu, row->error);
            continue;
        }
        if (attempt->mtu == UNSET) {
            report_nothing_passes(attempt);
            return false;
        }
        const struct phrase remedy =
            phrase("raise the MTU of the switches between them, or give --mtu %" PRId64, attempt->mtu);
        add_problem(&topic, (struct problem){LEVEL_FAIL, "small MTU on the path", remedy.text},
                    "%" PRId64 " passes and %" PRId64 " does not, although both ports allow %" PRId64,
                    attempt->mtu, mtu, largest);
        return true;
    }
    compare_mtus(attempt);
    return true;
}

static void try_rejection(const struct attempt *attempt)
{
    const struct topic topic = about(attempt, "reject");
    const struct client *client = &attempt->path->client;
    struct connection connection;
    struct error error;

    if (client->to.tcp) {
        add_remark(&topic, LEVEL_NOT_APPLICABLE, "rdma_cm is not used with --tcp");
    } else if (ctrl_connect(&client->to, HELLO_PROBE, &connection, &error)) {
        connection.transport->close(connection.transport);
        add_problem(&topic, (struct problem){LEVEL_FAIL, "no reject", "upgrade it"},
                    "the server accepted a connection that asked to be rejected");
    } else if (error.code == ERROR_REJECTED) {
        add_remark(&topic, LEVEL_PASS, "the server's reason arrives");
    } else {
        add_problem(&topic, (struct problem){LEVEL_FAIL, "no reject reason", "upgrade the driver"},
                    "the reject reason did not arrive, so errors from this server will be unclear (%s)",
                    error.text);
    }
}

static const struct problem lossy = {LEVEL_FAIL, "packet loss",
                                     "check flow control, and the error counters along the path"};

static void try_operation(const struct attempt *attempt, const char *subject, enum op op,
                          enum transport transport, int64_t size)
{
    const struct topic topic = about(attempt, subject);

    if (!may_go_on(attempt))
        return;
    const struct row *row = measure(attempt, small_test(attempt, op, transport, size));
    if (!was_measured(&topic, row))
        return;
    if (row->lost > 0)
        add_problem(&topic, lossy, "%" PRId64 " of %d messages were lost", row->lost, MESSAGES);
    else
        add_remark(&topic, LEVEL_PASS, "%" PRId64 " messages of %" PRId64 " bytes%s", row->messages,
                   row->point.size, row->point.size ? ", verified" : "");
}

static void try_operations(const struct attempt *attempt)
{
    const enum transport reliable = is_link(attempt, LINK_LAYER_EFA) ? TRANSPORT_SRD : TRANSPORT_RC;
    const int64_t size = is_link(attempt, LINK_LAYER_EFA) ? 4 * KIB : SEVERAL_PACKETS;

    for (enum op op = OP_SEND; op <= OP_CMP_SWAP; op++)
        try_operation(attempt, op_names[op], op, reliable, op_is_atomic(op) ? 8 : size);
    try_operation(attempt, "UC send", OP_SEND, TRANSPORT_UC, SEVERAL_PACKETS);
    try_operation(attempt, "UD send", OP_SEND, TRANSPORT_UD, UNSET);
    try_operation(attempt, "zero length", OP_SEND, reliable, 0);
}

/* The counters cover every user of the ports, so retransmissions fail the path only if they come twice
 * running. */
static void count_losses(const struct attempt *attempt)
{
    const struct topic topic = about(attempt, "loss");
    struct point point = flows_test(attempt, 1, FLOWS);

    if (!may_go_on(attempt) || is_link(attempt, LINK_LAYER_EFA))
        return;
    point.qp_timeout = 16; /* 268 ms, so that a late ACK is not taken for a lost packet */
    point.iters = PACKETS_FOR_LOSS / point.qps;
    point.depth = point.qps > 1 ? 1 : 16;
    const struct row *row = measure(attempt, point);
    if (!was_measured(&topic, row))
        return;
    const struct counters first = row->counters;
    const struct phrase count = phrase("%" PRId64 " retransmission%s during %" PRId64 " packets",
                                       first.retransmits, plural(first.retransmits), row->messages);

    if (first.link_errors > 0)
        add_problem(&topic,
                    (struct problem){LEVEL_FAIL, "link errors", "reseat or replace the cables of both ports"},
                    "%" PRId64 " link errors during %" PRId64 " packets", first.link_errors, row->messages);
    else if (first.retransmits > 0 && measure(attempt, point)->counters.retransmits == 0)
        add_problem(&topic, (struct problem){LEVEL_WARN, lossy.cause, lossy.remedy},
                    "%s, counting all users of the ports, and none in as many more", count.text);
    else if (first.retransmits > 0)
        add_problem(&topic, lossy, "%s, counting all users of the ports, and more in a second test",
                    count.text);
    else if (first.retransmits == UNSET || first.uncounted_ports > 0)
        add_remark(&topic, LEVEL_NOT_CHECKED, "%s retransmissions",
                   first.retransmits == UNSET ? "the devices do not count"
                                              : "only one of the devices counts");
    else
        add_remark(&topic, LEVEL_PASS, "no retransmission in %" PRId64 " packets", row->messages);
}

void inspect_path(struct host_check *check, struct rail *rail, int64_t dscp)
{
    const struct capabilities *ends = rail->path.client.session.ends;
    const bool is_connected = rail->path.client.connected;
    const struct phrase device =
        phrase("%s", is_connected ? ends[SIDE_CLIENT].device : rail->devices[SIDE_CLIENT]);
    struct attempt attempt = {check, &rail->path, device.text, rail->host, dscp == UNSET ? UNSET : 4 * dscp,
                              UNSET};
    const struct topic topic = about(&attempt, "connect");

    if (!is_connected) {
        add_problem(&topic, (struct problem){LEVEL_FAIL, .cause = "no connection"}, "%s",
                    rail->path.fault.text);
        return;
    }
    add_remark(&topic, LEVEL_PASS, "%s to %s on %s (%s), rdmabench %s", device.text, ends[SIDE_SERVER].device,
               ends[SIDE_SERVER].host, rail->host, ends[SIDE_SERVER].version);
    if (!dscp_is_applied(&attempt) || !every_flow_passes(&attempt) || !find_mtu(&attempt))
        return;
    check_marking(&attempt);
    try_rejection(&attempt);
    try_operations(&attempt);
    count_losses(&attempt);
}
