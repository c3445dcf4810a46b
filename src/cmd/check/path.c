/* Checks of the path to a server: the connection, the MTU and each operation. */
#include "cmd/check/findings.h"

#include "util/text.h"
#include "util/units.h"
#include "util/wait.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGES = 16, SEVERAL_PACKETS = 16384, SMALLEST_MTU = 256, PACKETS_FOR_LOSS = 2000 };

struct attempt {
    struct client *client;
    int64_t mtu; /* the largest that passes, or UNSET for the ports' own */
    struct point_result measured;
    struct result result;
};

static struct point small_test(enum op op, enum transport transport, int64_t size)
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
    return point;
}

static const struct row *measure(struct attempt *attempt, struct point point)
{
    struct client *client = attempt->client;

    point.mtu = or_default(point.mtu, attempt->mtu);
    client_measure(client, &point, &(struct run_options){0}, &attempt->measured);
    result_make(&attempt->result, &client->session, &attempt->measured, KIND_POINT);
    return &attempt->result.row;
}

static bool may_go_on(const struct attempt *attempt)
{
    return !attempt->client->gone && !stop_requested();
}

static void try_point(struct check_log *log, const char *subject, struct point point, struct attempt *attempt)
{
    if (!may_go_on(attempt))
        return;
    const struct row *row = measure(attempt, point);
    if (row->status != STATUS_OK)
        check_print(log, row->status == STATUS_UNSUPPORTED ? CHECK_SKIP : CHECK_FAIL, subject, "%s",
                    row->error);
    else if (row->lost > 0)
        check_print(log, CHECK_WARN, subject,
                    "%" PRId64 " of %d messages were lost; check flow control and the error counters",
                    row->lost, MESSAGES);
    else
        check_print(log, CHECK_PASS, subject, "%" PRId64 " messages of %" PRId64 " bytes%s", row->messages,
                    row->point.size, row->point.size ? ", verified" : "");
}

static bool is_efa(const struct attempt *attempt)
{
    return attempt->client->session.port.capabilities.link_layer == LINK_LAYER_EFA;
}

static void try_operations(struct check_log *log, struct attempt *attempt)
{
    const enum transport reliable = is_efa(attempt) ? TRANSPORT_SRD : TRANSPORT_RC;
    const int64_t size = is_efa(attempt) ? 4 * KIB : SEVERAL_PACKETS;

    for (enum op op = OP_SEND; op <= OP_CMP_SWAP; op++)
        try_point(log, op_names[op], small_test(op, reliable, op_is_atomic(op) ? 8 : size), attempt);
    try_point(log, "UC send", small_test(OP_SEND, TRANSPORT_UC, SEVERAL_PACKETS), attempt);
    try_point(log, "UD send", small_test(OP_SEND, TRANSPORT_UD, UNSET), attempt);
    try_point(log, "zero length", small_test(OP_SEND, reliable, 0), attempt);
}

/* Enough packets each way that a loss of 1 in 500 shows. */
static void count_retransmissions(struct check_log *log, struct attempt *attempt)
{
    struct point point = small_test(OP_WRITE, TRANSPORT_RC, SMALLEST_MTU);

    if (!may_go_on(attempt) || is_efa(attempt))
        return;
    point.verify = 0;
    point.bidirectional = 1;
    point.depth = 16;
    point.qp_timeout = 16; /* 268 ms, so that a late ACK is not taken for a lost packet */
    point.iters = PACKETS_FOR_LOSS;
    const struct row *row = measure(attempt, point);
    const struct counters *counters = &row->counters;

    if (row->status != STATUS_OK)
        check_print(log, row->status == STATUS_UNSUPPORTED ? CHECK_SKIP : CHECK_FAIL, "loss", "%s",
                    row->error);
    else if (counters->retransmits == UNSET)
        check_print(log, CHECK_SKIP, "loss", "the devices do not count retransmissions");
    else if (counters->retransmits)
        check_print(log, CHECK_WARN, "loss",
                    "%" PRId64 " retransmission%s during %" PRId64
                    " packets, counting all users of the ports; "
                    "check flow control, and the error counters along the path",
                    counters->retransmits, plural(counters->retransmits), row->messages);
    else
        check_print(log, CHECK_PASS, "loss", "no retransmission in %" PRId64 " packets", row->messages);
}

static void try_rejection(struct check_log *log, const struct client *client)
{
    struct connection connection;
    struct error error;

    if (client->to.tcp) {
        check_print(log, CHECK_SKIP, "reject", "rdma_cm is not used with --tcp");
    } else if (ctrl_connect(&client->to, HELLO_PROBE, &connection, &error)) {
        connection.transport->close(connection.transport);
        check_print(log, CHECK_FAIL, "reject",
                    "the server accepted a connection that asked to be rejected; upgrade it");
    } else if (error.code == ERROR_REJECTED) {
        check_print(log, CHECK_PASS, "reject", "the server's reason arrives");
    } else {
        check_print(log, CHECK_FAIL, "reject",
                    "the reject reason did not arrive, so errors from this server will be unclear; upgrade "
                    "the driver (%s)",
                    error.text);
    }
}

static void compare_mtus(struct check_log *log, const struct capabilities ends[2], int64_t passes)
{
    const int64_t here = ends[SIDE_CLIENT].port_mtu, there = ends[SIDE_SERVER].port_mtu;

    check_print(log, here == there ? CHECK_PASS : CHECK_WARN, "path MTU",
                "%" PRId64 " here and %" PRId64 " on the server%s%s", here, there,
                here == there ? "" : "; tests use the smaller, so raise that end's",
                passes == UNSET ? "" : phrase("; %" PRId64 " passes", passes).text);
}

/* Full packets go both ways. Any other fault than lost data is reported here, since it may not come again. */
static bool mtu_is_dropped(struct check_log *log, struct attempt *attempt, int64_t mtu)
{
    struct point point = small_test(OP_WRITE, TRANSPORT_RC, mtu);

    point.mtu = mtu;
    const struct row *row = measure(attempt, point);

    if (attempt->measured.error.code == ERROR_NO_DATA)
        return true;
    if (row->status == STATUS_FAILED)
        check_print(log, CHECK_FAIL, "data path", "at an MTU of %" PRId64 ": %s", mtu, row->error);
    return false;
}

/* False if nothing passes. It goes up from the smallest, since each MTU that fails costs a timeout. */
static bool find_mtu(struct check_log *log, struct attempt *attempt)
{
    const struct session *session = &attempt->client->session;
    const int64_t largest = min64(session->ends[SIDE_CLIENT].mtu, session->ends[SIDE_SERVER].mtu);
    const bool has_mtu = session->ends[SIDE_CLIENT].link_layer != LINK_LAYER_IWARP;

    for (int64_t mtu = SMALLEST_MTU; has_mtu && mtu <= largest && may_go_on(attempt); mtu *= 2) {
        if (!mtu_is_dropped(log, attempt, mtu)) {
            if (attempt->measured.error.status == STATUS_OK)
                attempt->mtu = mtu;
            continue;
        }
        if (attempt->mtu == UNSET) {
            check_print(log, CHECK_FAIL, "data path",
                        "not even the smallest packet gets %s; check that the two are on one "
                        "network, or name others with --device, --server-device and --gid-index",
                        session_gids(session).text);
            return false;
        }
        check_print(log, CHECK_FAIL, "path MTU",
                    "%" PRId64 " passes and %" PRId64 " does not, although both ports allow %" PRId64
                    "; raise the MTU of the switches between them, or give --mtu %" PRId64,
                    attempt->mtu, mtu, largest, attempt->mtu);
        return true;
    }
    compare_mtus(log, session->ends, attempt->mtu);
    return true;
}

static void try_traffic(struct check_log *log, struct client *client)
{
    struct attempt *attempt = malloc(sizeof *attempt);

    if (!attempt) {
        check_print(log, CHECK_FAIL, "operations", "out of memory");
        return;
    }
    attempt->client = client;
    attempt->mtu = UNSET;
    if (find_mtu(log, attempt)) {
        try_rejection(log, client);
        try_operations(log, attempt);
        count_retransmissions(log, attempt);
    }
    free(attempt);
}

void check_path(struct check_log *log, struct rail *rail)
{
    const struct capabilities *ends = rail->path.client.session.ends;

    if (!rail->path.client.connected) {
        check_print(log, CHECK_FAIL, "connect", "%s", rail->path.fault.text);
        return;
    }
    check_print(log, CHECK_PASS, "connect", "%s to %s on %s (%s), rdmabench %s", ends[SIDE_CLIENT].device,
                ends[SIDE_SERVER].device, ends[SIDE_SERVER].host, rail->host, ends[SIDE_SERVER].version);
    try_traffic(log, &rail->path.client);
}
