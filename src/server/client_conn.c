/* Serves one client: the handshake, its share of the server's limits, and each of its plans. */
#include "server/state.h"

#include "config/layout.h"
#include "config/negotiate.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/mr.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* How long a client may hold a slot without a plan. A dropped client connects again when it has a plan. */
#define FIRST_PLAN_WITHIN (10 * SECOND)
#define NEXT_PLAN_WITHIN (60 * SECOND)
#define ONCE_PLAN_WITHIN (600 * SECOND)

static bool take_slot(struct server *server, struct error *error)
{
    pthread_mutex_lock(&server->lock);
    const bool has_room = server_has_room(server, server->clients, error);
    if (has_room)
        server->clients++;
    pthread_mutex_unlock(&server->lock);
    return has_room;
}

static void release_slot(void *context)
{
    struct server *server = context;

    pthread_mutex_lock(&server->lock);
    server->clients--;
    pthread_mutex_unlock(&server->lock);
}

/* A connection of `connect` counts as a client. */
static bool admit(void *context, const union address *peer, struct error *error)
{
    return server_allows(context, peer, error) && take_slot(context, error);
}

static bool reserve_memory(struct server *server, double bytes, struct error *error)
{
    const double limit = (double)server->options.max_memory;

    pthread_mutex_lock(&server->lock);
    const double held = server->reserved_bytes;
    const bool fits = held + bytes <= limit;
    if (fits)
        server->reserved_bytes += bytes;
    pthread_mutex_unlock(&server->lock);
    if (fits)
        return true;
    struct phrase others = {""};
    if (bytes <= limit)
        others = phrase(", of which other clients hold %s", show_bytes(held).text);
    return fail(error, "this point needs %s, and --max-memory allows %s%s; ask for less, or raise it",
                show_bytes(bytes).text, show_bytes(limit).text, others.text);
}

static void release_memory(struct server *server, double bytes)
{
    pthread_mutex_lock(&server->lock);
    server->reserved_bytes -= bytes;
    pthread_mutex_unlock(&server->lock);
}

/* The client is not trusted to have kept to the limits, so the plan is negotiated again. */
static bool read_plan(const struct session *s, struct bytes body, struct point *plan, struct error *error)
{
    if (!plan_decode(body, plan, error))
        return false;
    if (plan->test == TEST_REGISTER)
        return protocol_error(error, "register is not run on a server");
    struct point agreed = *plan;
    if (!point_agree(&agreed, s->ends, error))
        return false;
    if (memcmp(&agreed, plan, sizeof agreed) != 0)
        return protocol_error(error, "the plan leaves settings open");
    return true;
}

static void adopt_client_timeout(struct session *s)
{
    if (s->peer_caps.timeout <= 0)
        return;
    s->timeout = max64(s->peer_caps.timeout, 100 * MILLISECOND);
    ctrl_set_timeout(s->ctrl, s->timeout);
}

/* Some faults show only in the row, such as a point in which no message arrived. */
static void log_point(struct client_conn *conn)
{
    struct server *server = conn->server;
    const struct row *row = &conn->result.row;

    conn->points++;
    result_make(&conn->result, &conn->session, &conn->measured, KIND_POINT);
    const enum status status = conn->measured.ended_early ? conn->measured.error.status : row->status;
    if (status == STATUS_OK || status == STATUS_RNR_EXCEEDED)
        atomic_store(&server->has_result, true);
    conn->failure_logged = status == STATUS_FAILED || status == STATUS_INTERRUPTED;
    if (conn->failure_logged || (server->options.refusals_are_faults && status != STATUS_OK)) {
        conn->failures++;
        log_fault(&server->log, "%s: %s", address_host(&conn->session.peer).text, row->error);
    }
    NOTIFY(server->options.observer, on_point_served, &conn->session, &conn->measured);
}

/* With --once, the server would be gone when a dropped client connects again. */
static void allow_idle_time(struct client_conn *conn, int64_t time)
{
    conn->work_due_at = now_ns() + (conn->server->options.once ? ONCE_PLAN_WITHIN : time);
}

/* False if the connection must end. The client then gets the error as a refusal. */
static bool serve_point(struct client_conn *conn, struct bytes body, struct error *error)
{
    struct session *s = &conn->session;
    const struct run_options options = {.observer = conn->server->options.observer,
                                        .admission = {conn->server, admit, release_slot}};
    struct point plan;
    double bytes = 0;

    conn->failure_logged = false;
    bool accepted = read_plan(s, body, &plan, error);
    if (accepted) {
        adopt_client_timeout(s);
        bytes = layout_of(&plan, &s->ends[SIDE_SERVER], SIDE_SERVER).footprint + huge_page_excess(&plan);
        accepted = reserve_memory(conn->server, bytes, error);
    }
    if (!accepted && (error->code == ERROR_PROTOCOL || now_ns() > conn->work_due_at)) {
        mix_release(plan.mix);
        return false;
    }
    run_agreed_point(s, &plan, accepted ? NULL : error, &options, &conn->measured);
    if (accepted) {
        release_memory(conn->server, bytes);
        allow_idle_time(conn, NEXT_PLAN_WITHIN);
    }
    log_point(conn);
    mix_release(plan.mix);
    return true;
}

/* True if the client ended the session with a goodbye or a refusal. */
static bool serve_points(struct client_conn *conn, struct error *error)
{
    struct message message;

    allow_idle_time(conn, FIRST_PLAN_WITHIN);
    for (;;) {
        const int64_t left = max64(round_up(conn->work_due_at - now_ns(), SECOND), FIRST_PLAN_WITHIN);

        if (!ctrl_await(conn->session.ctrl, MESSAGE_PLAN, left, &message, error))
            return ctrl_state(conn->session.ctrl, NULL) == CTRL_ENDED;
        const bool goes_on = serve_point(conn, buffer_bytes(&message.body), error);
        buffer_free(&message.body);
        if (!goes_on)
            return false;
    }
}

/* The client's own failure counts, as does a connection that ended without a goodbye. */
static bool ended_in_failure(bool clean, const struct error *error)
{
    if (clean)
        return error->code == ERROR_REJECTED;
    return error->status != STATUS_INTERRUPTED;
}

static void log_session(struct client_conn *conn, bool clean, const struct error *error)
{
    const struct session *s = &conn->session;
    const struct phrase address = address_host(&s->peer);
    struct phrase failures = {""};

    if (conn->failure_logged)
        return;
    const bool repeats_a_logged_failure = clean && conn->failures;
    if (ended_in_failure(clean, error) && !repeats_a_logged_failure) {
        log_fault(&conn->server->log, "%s: %s", address.text, error->text);
        return;
    }
    if (conn->failures)
        failures = phrase(", %" PRId64 " failed", conn->failures);
    log_event(&conn->server->log, "%s (%s) on %s: %" PRId64 " point%s in %s%s", address.text,
              s->peer_caps.capabilities.host, s->ends[SIDE_SERVER].device, conn->points, plural(conn->points),
              show_time((double)(now_ns() - conn->start_time)).text, failures.text);
}

/* A port scan or a health probe sends nothing, and is not the client that --once waits for. */
static void record_for_once(const struct client_conn *conn, bool clean, const struct error *error)
{
    const struct session *s = &conn->session;
    const enum ctrl_state state = ctrl_state(s->ctrl, NULL);

    if (!*s->peer_caps.capabilities.version && state != CTRL_OTHER_PROTOCOL && state != CTRL_ENDED)
        return;
    atomic_store(&conn->server->has_served, true);
    if (conn->failures || ended_in_failure(clean, error))
        atomic_store(&conn->server->has_failed, true);
}

static bool run_session(struct client_conn *conn, const struct connection *connection, struct error *error)
{
    const struct server_options *options = &conn->server->options;

    if (!session_begin_server(&conn->session, connection, options->timeout, &options->place,
                              options->test_args, options->observer, error))
        return false;
    conn->session.ignores_signals = options->embedded;
    if (!options->embedded)
        ctrl_obey_stop(conn->session.ctrl);
    conn->has_slot = take_slot(conn->server, error);
    if (!conn->has_slot)
        return false;
    return serve_points(conn, error);
}

static void serve_client(struct client_conn *conn, const struct connection *connection)
{
    struct error error = {0};
    const char *refusal = NULL;

    conn->start_time = now_ns();
    const bool clean = run_session(conn, connection, &error);
    if (conn->has_slot)
        release_slot(conn->server);
    if (conn->session.ctrl) {
        log_session(conn, clean, &error);
        record_for_once(conn, clean, &error);
    }
    if (!clean)
        refusal = error.status == STATUS_INTERRUPTED ? "it is shutting down" : error.text;
    session_close(&conn->session, refusal);
}

void *client_conn_main(void *argument)
{
    struct client_conn *conn = argument;
    struct server *server = conn->server;
    struct connection connection;
    struct error error;

    if (conn_request_accept(&conn->request, server->options.timeout, &connection, &error))
        serve_client(conn, &connection);
    else
        log_fault(&server->log, "%s: %s", address_host(&conn->request.peer).text, error.text);
    atomic_store(&conn->finished, true);
    waker_signal(server->waker);
    return NULL;
}
