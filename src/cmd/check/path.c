#include "cmd/check/parts.h"

#include "util/units.h"
#include "util/wait.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGES = 16, SEVERAL_PACKETS = 16384 };

struct attempt_space {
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

static void try_point(struct verdicts *v, struct client *client, const char *subject, struct point point,
                      struct attempt_space *space)
{
    const struct row *row = &space->result.row;

    if (client->gone || stop_requested())
        return;
    client_measure(client, &point, &(struct run_options){0}, &space->measured);
    result_make(&space->result, &client->session, &space->measured, KIND_POINT);
    if (row->status != STATUS_OK)
        verdict(v, row->status == STATUS_UNSUPPORTED ? VERDICT_SKIP : VERDICT_FAIL, subject, "%s",
                row->error);
    else if (row->lost > 0)
        verdict(v, VERDICT_WARN, subject,
                "%" PRId64 " of %d messages were lost; check flow control and the error counters", row->lost,
                MESSAGES);
    else
        verdict(v, VERDICT_PASS, subject, "%" PRId64 " messages of %" PRId64 " bytes%s", row->messages,
                row->point.size, row->point.size ? ", verified" : "");
}

static void try_operations(struct verdicts *v, struct client *client)
{
    struct attempt_space *space = malloc(sizeof *space);

    if (!space) {
        verdict(v, VERDICT_FAIL, "operations", "out of memory");
        return;
    }
    for (enum op op = OP_SEND; op <= OP_CMP_SWAP; op++)
        try_point(v, client, op_names[op],
                  small_test(op, TRANSPORT_RC, op_is_atomic(op) ? 8 : SEVERAL_PACKETS), space);
    try_point(v, client, "UC send", small_test(OP_SEND, TRANSPORT_UC, SEVERAL_PACKETS), space);
    try_point(v, client, "UD send", small_test(OP_SEND, TRANSPORT_UD, UNSET), space);
    try_point(v, client, "zero length", small_test(OP_SEND, TRANSPORT_RC, 0), space);
    free(space);
}

static void try_rejection(struct verdicts *v, const struct client *client)
{
    struct connection connection;
    struct error error;

    if (client->to.tcp) {
        verdict(v, VERDICT_SKIP, "reject", "rdma_cm is not used with --tcp");
    } else if (ctrl_connect(&client->to, HELLO_PROBE, &connection, &error)) {
        connection.transport->close(connection.transport);
        verdict(v, VERDICT_FAIL, "reject",
                "the server accepted a call that asked to be rejected; upgrade it");
    } else if (error.code == ERROR_REJECTED) {
        verdict(v, VERDICT_PASS, "reject", "the server's reason arrives");
    } else {
        verdict(v, VERDICT_FAIL, "reject",
                "the reason was lost, so refusals will mislead; upgrade the driver (%s)", error.text);
    }
}

static void compare_mtus(struct verdicts *v, const struct capabilities ends[2])
{
    const int64_t here = ends[SIDE_CLIENT].port_mtu, there = ends[SIDE_SERVER].port_mtu;

    verdict(v, here == there ? VERDICT_PASS : VERDICT_WARN, "path MTU",
            "%" PRId64 " here and %" PRId64 " on the server%s", here, there,
            here == there ? "" : "; tests use the smaller, so raise that end's");
}

void check_path(struct verdicts *v, struct rail *rail)
{
    const struct capabilities *ends = rail->path.client.session.ends;

    if (!rail->path.client.connected) {
        verdict(v, VERDICT_FAIL, "connect", "%s", rail->path.fault.text);
        return;
    }
    verdict(v, VERDICT_PASS, "connect", "%s to %s on %s (%s), rdmabench %s", ends[SIDE_CLIENT].device,
            ends[SIDE_SERVER].device, ends[SIDE_SERVER].host, rail->host, ends[SIDE_SERVER].version);
    compare_mtus(v, ends);
    try_rejection(v, &rail->path.client);
    try_operations(v, &rail->path.client);
}
