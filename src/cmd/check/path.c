/* Checks of the path to a server: the connection, the MTU and each operation. */
#include "cmd/check/parts.h"

#include "util/units.h"
#include "util/wait.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGES = 16, SEVERAL_PACKETS = 16384 };

struct attempt {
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

static void try_point(struct check_log *log, struct client *client, const char *subject, struct point point,
                      struct attempt *attempt)
{
    const struct row *row = &attempt->result.row;

    if (client->gone || stop_requested())
        return;
    client_measure(client, &point, &(struct run_options){0}, &attempt->measured);
    result_make(&attempt->result, &client->session, &attempt->measured, KIND_POINT);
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

static void try_operations(struct check_log *log, struct client *client)
{
    struct attempt *attempt = malloc(sizeof *attempt);

    if (!attempt) {
        check_print(log, CHECK_FAIL, "operations", "out of memory");
        return;
    }
    for (enum op op = OP_SEND; op <= OP_CMP_SWAP; op++)
        try_point(log, client, op_names[op],
                  small_test(op, TRANSPORT_RC, op_is_atomic(op) ? 8 : SEVERAL_PACKETS), attempt);
    try_point(log, client, "UC send", small_test(OP_SEND, TRANSPORT_UC, SEVERAL_PACKETS), attempt);
    try_point(log, client, "UD send", small_test(OP_SEND, TRANSPORT_UD, UNSET), attempt);
    try_point(log, client, "zero length", small_test(OP_SEND, TRANSPORT_RC, 0), attempt);
    free(attempt);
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

static void compare_mtus(struct check_log *log, const struct capabilities ends[2])
{
    const int64_t here = ends[SIDE_CLIENT].port_mtu, there = ends[SIDE_SERVER].port_mtu;

    check_print(log, here == there ? CHECK_PASS : CHECK_WARN, "path MTU",
                "%" PRId64 " here and %" PRId64 " on the server%s", here, there,
                here == there ? "" : "; tests use the smaller, so raise that end's");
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
    compare_mtus(log, ends);
    try_rejection(log, &rail->path.client);
    try_operations(log, &rail->path.client);
}
