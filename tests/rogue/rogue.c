/*
 * A peer that breaks the protocol once.
 *
 *     rogue server ADDRESS FAULT    misbehaves in the first point, then serves well until it is stopped
 *     rogue client ADDRESS FAULT    misbehaves, and prints what became of it
 *
 * FAULT is control-KIND or data-KIND, where KIND is empty, short, oversized or garbled; stream, for nonsense
 * in well-formed packets; version; for a server, rights, which registers too little; or, for a client,
 * silent, idle or open-plan.
 */
#include "config/negotiate.h"
#include "ctrl/cm.h"
#include "ctrl/connect.h"
#include "ctrl/listen.h"
#include "ctrl/over_qp.h"
#include "server/server.h"
#include "util/clock.h"
#include "util/topology.h"
#include "util/wait.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 64, CONTROL_SEND_ID = 8 };

static const char *fault;
static struct error error;
static const struct placement places[2] = {{"", "", "", UNSET, false, {"", 0}},
                                           {"", "", "", UNSET, false, {"", 0}}};

static bool is(const char *prefix)
{
    return !strncmp(fault, prefix, strlen(prefix));
}

static void must(bool ok)
{
    if (ok)
        return;
    fprintf(stderr, "rogue: %s\n", error.text);
    exit(1);
}

static void send_raw_packet(const struct rdma_cm_id *id)
{
    static uint8_t packet[2048];
    const uint32_t length = is("control-empty")     ? 0
                            : is("control-short")   ? 3
                            : is("control-garbled") ? 40
                                                    : sizeof packet;
    const struct ibv_mr *mr = ibv_reg_mr(id->qp->pd, memset(packet, 0xa5, sizeof packet), sizeof packet, 0);
    struct ibv_sge sge = {(uintptr_t)packet, length, mr->lkey};
    struct ibv_send_wr wr = {.wr_id = CONTROL_SEND_ID,
                             .sg_list = &sge,
                             .num_sge = length > 0,
                             .opcode = IBV_WR_SEND},
                       *bad;

    must(!ibv_post_send(id->qp, &wr, &bad) || fail(&error, "cannot post"));
}

static void await_the_end(struct ctrl *ctrl)
{
    struct message message;

    while (ctrl_state(ctrl, &error) == CTRL_OPEN) {
        waker_clear(ctrl_waker(ctrl));
        if (ctrl_take(ctrl, &message))
            buffer_free(&message.body);
        else
            sleep_on_one(ctrl_waker(ctrl), POLLIN, now_ns() + 50 * MILLISECOND);
    }
}

/* True if the fault is one of the control link, which is then lost. */
static bool spoil_link(struct session *session, const struct rdma_cm_id *id)
{
    struct buffer nonsense = {0};

    if (is("control")) {
        send_raw_packet(id);
    } else if (is("stream")) {
        buffer_add_text(&nonsense, "these bytes are no stage");
        ctrl_send(session->ctrl, MESSAGE_STAGE, &nonsense);
    } else if (!is("idle")) {
        return false;
    }
    await_the_end(session->ctrl);
    return true;
}

/* What this end really sends, where the agreed point says otherwise. */
static struct point spoil_point(struct point point)
{
    point.verify = is("data") ? 0 : point.verify;
    point.inline_bytes = 0;
    point.size = is("data-empty") ? 0 : point.size + is("data-oversized") - is("data-short");
    point.working_set *= 2;
    return point;
}

static void serve(struct conn_request *request, struct point_result *result)
{
    static struct session session;
    const struct server_terms terms = {
        .timeout = DEFAULT_TIMEOUT, .longest_timeout = MAX_TIMEOUT_SECONDS * SECOND, .place = places};
    struct connection connection;
    struct message plan;
    struct point point;

    must(conn_request_detach(request, &error) &&
         conn_request_accept(request, DEFAULT_TIMEOUT, &connection, &error) &&
         session_greet_client(&session, &connection, &terms, &(bool){false}, &error) &&
         session_take_client_caps(&session, &error) && session_place_server(&session, &terms, &error));
    session_welcome(&session, &terms);
    while (ctrl_await(session.ctrl, MESSAGE_PLAN, 60 * SECOND, &plan, &error)) {
        must(plan_decode(buffer_bytes(&plan.body), &point, &error));
        buffer_free(&plan.body);
        point = is("data") ? spoil_point(point) : point;
        point.working_set /= is("rights") ? 2 : 1;
        if (!spoil_link(&session, connection.id))
            run_agreed_point(&session, &point, NULL, &(struct run_options){0}, result);
        fault = "";
    }
    session_close(&session, NULL);
}

static struct rdma_conn_param later_version(uint8_t hello[HELLO_SIZE])
{
    hello_encode(hello, &(struct hello){HELLO_CONTROL, 0, 0});
    put_number(hello + 4, PROTOCOL_VERSION + 1, 2);
    return (struct rdma_conn_param){.private_data = hello, .private_data_len = HELLO_SIZE};
}

static void be_server(const char *address, struct point_result *result)
{
    uint8_t hello[HELLO_SIZE];
    struct rdma_conn_param param = later_version(hello);
    struct listener listener;
    struct conn_request request;

    must(listener_open(&listener, address, DEFAULT_PORT, false, &error));
    puts("listening");
    for (fflush(stdout);; sleep_on(listener.fds, 1, NEVER))
        while (listener_next(&listener, &request, &error))
            if (is("version"))
                must(conn_request_detach(&request, &error) &&
                     control_qp_open(request.id, SIDE_SERVER, SECOND, &error) &&
                     !rdma_accept(request.id, &param));
            else
                serve(&request, result);
}

static void call_as_later_version(const char *address)
{
    uint8_t hello[HELLO_SIZE];
    struct rdma_conn_param param = later_version(hello);
    struct address_list peers;
    struct cm_event event;
    struct rdma_cm_id *id;

    must(address_lookup(address, DEFAULT_PORT, &peers, &error) && cm_open_alone(&id, &error) &&
         cm_resolve(id, NULL, peers.addresses, now_ns() + 10 * SECOND, &error) &&
         control_qp_open(id, SIDE_CLIENT, SECOND, &error) && !rdma_connect(id, &param) &&
         cm_next_event(id->channel, now_ns() + 10 * SECOND, &event) &&
         rejection_decode(cm_private_data(&event), error.text));
}

static bool (*honest_exchange)(struct ctrl_transport *, struct buffer *, struct buffer *, struct error *);
static struct point claimed, real;

/* Swaps the plan on its way out for another of the same length. */
static bool lying_exchange(struct ctrl_transport *transport, struct buffer *in, struct buffer *out,
                           struct error *cause)
{
    struct buffer truth = {0}, lie = {0};

    plan_encode(&truth, &real);
    plan_encode(&lie, &claimed);
    uint8_t *place = out->size ? memmem(out->data, out->size, truth.data, truth.size) : NULL;
    if (place)
        memcpy(place, lie.data, lie.size);
    buffer_free(&truth);
    buffer_free(&lie);
    return honest_exchange(transport, in, out, cause);
}

static void be_client(const char *address, struct point_result *result)
{
    const struct destination to = {.host = address,
                                   .port = DEFAULT_PORT,
                                   .source = "",
                                   .device = "",
                                   .timeout = DEFAULT_TIMEOUT,
                                   .retry_for = DEFAULT_TIMEOUT};
    const struct client_terms terms = {.timeout = DEFAULT_TIMEOUT, .places = places};
    static struct session session;
    struct connection connection;

    must(ctrl_connect(&to, HELLO_CONTROL, &connection, &error));
    puts("connected");
    fflush(stdout);
    if (is("silent"))
        sleep_on(NULL, 0, NEVER);
    honest_exchange = connection.transport->exchange;
    connection.transport->exchange = lying_exchange;
    claimed = real = point_unset();
    must(session_begin_client(&session, &connection, &terms, &error));
    if (spoil_link(&session, connection.id))
        return;
    struct point point = claimed;
    point.op = OP_SEND;
    point.size = SIZE;
    point.iters = point.verify = 1;
    must(point_agree(&point, session.ends, &error));
    claimed = point;
    claimed.batch = is("open-plan") ? UNSET : claimed.batch;
    real = is("data") ? spoil_point(point) : claimed;
    run_agreed_point(&session, &real, NULL, &(struct run_options){0}, result);
    error = result->error;
    session_close(&session, NULL);
}

int main(int count, char **words)
{
    static struct point_result result;

    must(count == 4 || fail(&error, "usage: rogue server|client ADDRESS FAULT"));
    fault = words[3];
    clock_init();
    must(topology_load(&error));
    if (!strcmp(words[1], "server"))
        be_server(words[2], &result);
    else if (is("version"))
        call_as_later_version(words[2]);
    else
        be_client(words[2], &result);
    puts(error.text);
    return 0;
}
