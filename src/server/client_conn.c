/* Serves one client: the handshake, its share of the server's limits, and each of its plans. */
#include "server/state.h"

#include "config/layout.h"
#include "config/negotiate.h"
#include "session/routes.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/mr.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long a client may hold a slot without a plan. A dropped client connects again when it has a plan. */
#define FIRST_PLAN_WITHIN (10 * SECOND)
#define NEXT_PLAN_WITHIN (60 * SECOND)
#define ONCE_PLAN_WITHIN (600 * SECOND)

/* For a client that did not ask to wait, while another has the port to itself. */
#define WAIT_FOR_EXCLUSIVE_CLIENT (60 * SECOND)
#define TURN_CHECK_PERIOD (50 * MILLISECOND)

enum { WATCHER_REQUESTS = 2 };

/* Every client's heartbeats come several times within this. */
#define SHORTEST_BOUND SECOND

static bool take_slot(struct server *server, struct error *error)
{
    pthread_mutex_lock(&server->lock);
    const bool has_room = server->clients < server->options.max_clients;
    if (has_room)
        server->clients++;
    pthread_mutex_unlock(&server->lock);
    if (!has_room)
        return fail(error, "the server is full, with --max-clients %" PRId64 "; try again later",
                    server->options.max_clients);
    return true;
}

static void release_slot(void *context)
{
    const struct client_conn *conn = context;
    struct server *server = conn->server;

    pthread_mutex_lock(&server->lock);
    server->clients--;
    pthread_mutex_unlock(&server->lock);
}

/* A connection of `connect` counts as a client. */
static bool admit(void *context, const union address *peer, struct error *error)
{
    const struct client_conn *conn = context;
    const bool is_over_tcp = conn->session.port.capabilities.link_layer == LINK_LAYER_IWARP;

    return server_allows(&conn->server->options, peer, is_over_tcp, error) && take_slot(conn->server, error);
}

/* The clients of an embedded server are all of one run. */
static int64_t end_traffic(void *context)
{
    struct client_conn *conn = context;
    const int64_t others = sharing_end_point(&conn->server->sharing, &conn->user);

    return conn->server->options.embedded ? UNSET : others;
}

static int64_t longest_timeout(const struct server_options *options)
{
    return max64(max64(options->longest_timeout, options->timeout), SHORTEST_BOUND);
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
    if (test_of(plan)->is_local)
        return protocol_error(error, "register is not run on a server");
    struct point agreed = *plan;
    if (!point_agree(&agreed, s->ends, error))
        return false;
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting->is_client_only)
            setting_put(setting, plan, setting_get(setting, &agreed));
    if (memcmp(&agreed, plan, sizeof agreed) != 0)
        return protocol_error(error, "the plan leaves settings open");
    if (probe_is_due(s, plan))
        return protocol_error(error, "the client has not shown that the address which it named is its own");
    return true;
}

/* The client's timeout holds for its data. For how long it may be silent is the server's to bound. */
static void adopt_client_timeout(struct client_conn *conn)
{
    struct session *s = &conn->session;

    if (s->peer_caps.timeout <= 0)
        return;
    s->timeout = max64(s->peer_caps.timeout, 100 * MILLISECOND);
    ctrl_set_timeout(s->ctrl, min64(s->timeout, longest_timeout(&conn->server->options)));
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
    const struct run_options options = {
        .observer = conn->server->options.observer,
        .admission = {.context = conn, .admit = admit, .release = release_slot, .end_traffic = end_traffic}};
    struct point plan;
    double bytes = 0;

    conn->failure_logged = false;
    bool accepted = read_plan(s, body, &plan, error);
    if (accepted) {
        adopt_client_timeout(conn);
        bytes = layout_of(&plan, &s->ends[SIDE_SERVER], SIDE_SERVER).footprint + huge_page_excess(&plan);
        accepted = reserve_memory(conn->server, bytes, error);
    }
    if (!accepted && (error->code == ERROR_PROTOCOL || now_ns() > conn->work_due_at)) {
        mix_release(plan.mix);
        return false;
    }
    if (accepted)
        sharing_begin_point(&conn->server->sharing, &conn->user);
    run_agreed_point(s, &plan, accepted ? NULL : error, &options, &conn->measured);
    if (accepted) {
        release_memory(conn->server, bytes);
        allow_idle_time(conn, NEXT_PLAN_WITHIN);
    }
    conn->may_trace = accepted;
    log_point(conn);
    mix_release(plan.mix);
    return true;
}

static bool serve_request(struct client_conn *conn, const struct message *request, struct error *error)
{
    const struct bytes body = buffer_bytes(&request->body);

    if (request->type == MESSAGE_PLAN)
        return serve_point(conn, body, error);
    if (now_ns() > conn->work_due_at)
        return protocol_error(error, "the client sends no plan");
    if (request->type == MESSAGE_PROBE)
        return probe_serve(&conn->session, body, error);
    if (request->type == MESSAGE_TRACE && conn->may_trace) {
        conn->may_trace = false;
        return routes_serve(&conn->session, &conn->measured, body, error);
    }
    return protocol_error(error, "%s sent an unexpected message", conn->session.peer_name);
}

/* True if the client ended the session with a goodbye or a refusal. */
static bool serve_points(struct client_conn *conn, struct error *error)
{
    struct message message;

    allow_idle_time(conn, FIRST_PLAN_WITHIN);
    for (;;) {
        const int64_t left = max64(round_up(conn->work_due_at - now_ns(), SECOND), FIRST_PLAN_WITHIN);

        if (!ctrl_await_any(conn->session.ctrl, left, &message, error))
            return ctrl_state(conn->session.ctrl, NULL) == CTRL_ENDED;
        const bool goes_on = serve_request(conn, &message, error);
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

/* A port scan or a health probe is not the client that --once waits for, and nor is one without the key or
 * without a place. */
static void record_for_once(const struct client_conn *conn, bool clean, const struct error *error)
{
    const struct session *s = &conn->session;
    const enum ctrl_state state = ctrl_state(s->ctrl, NULL);
    const bool was_turned_away =
        state == CTRL_OTHER_PROTOCOL || state == CTRL_ENDED || error->code == ERROR_REJECTED;

    if (conn->server->options.key && !s->is_greeted)
        return;
    if (*s->peer_caps.capabilities.version ? !conn->has_slot : !was_turned_away)
        return;
    atomic_store(&conn->server->has_served, true);
    if (conn->failures || ended_in_failure(clean, error))
        atomic_store(&conn->server->has_failed, true);
}

static bool await_turn(struct client_conn *conn, struct error *error)
{
    const struct session *s = &conn->session;
    const bool is_exclusive = conn->user.is_exclusive;
    const int64_t limit = is_exclusive ? LONGEST_WAIT_FOR_TURN : WAIT_FOR_EXCLUSIVE_CLIENT;
    const int64_t deadline = now_ns() + limit;
    const char *reason = is_exclusive ? "it has another client" : "a client with --exclusive has its port";
    struct buffer notice = {0};

    sharing_join(&conn->server->sharing, &conn->user);
    if (sharing_admit(&conn->server->sharing, &conn->user))
        return true;
    buffer_add_text(&notice, reason);
    ctrl_send(s->ctrl, MESSAGE_WAIT, &notice);
    while (!sharing_admit(&conn->server->sharing, &conn->user)) {
        struct message early;

        if (ctrl_take(s->ctrl, &early)) {
            buffer_free(&early.body);
            return protocol_error(error, "a message came out of turn");
        }
        if (ctrl_state(s->ctrl, error) != CTRL_OPEN)
            return false;
        if (stop_requested())
            return interrupted(error);
        if (now_ns() >= deadline)
            return fail(error, "%s, still after %s; try again later%s", reason, show_duration(limit).text,
                        is_exclusive ? "" : ", or wait longer with --exclusive");
        sleep_on_one(-1, 0, now_ns() + TURN_CHECK_PERIOD);
    }
    return true;
}

static bool register_watcher(struct client_conn *conn, struct bytes request, struct error *error)
{
    const struct session *s = &conn->session;
    const struct point any = point_unset();
    bool is_new = false;

    if (probe_is_due(s, &any))
        return protocol_error(error, "the client has not shown that the address which it named is its own");
    if (!echo_register(&conn->server->echo, s, request, &is_new, error))
        return false;
    if (is_new)
        log_event(&conn->server->log, "%s (%s) on %s: watches", address_host(&s->peer).text,
                  s->peer_caps.capabilities.host, s->ends[SIDE_SERVER].device);
    return true;
}

/* It holds no place, so it gets only a short time: for a proof, a registration, and its other rails. */
static bool serve_watcher(struct client_conn *conn, struct error *error)
{
    struct session *s = &conn->session;
    const int64_t deadline = now_ns() + FIRST_PLAN_WITHIN;
    struct message message;

    for (int requests = 0; requests <= WATCHER_REQUESTS; requests++) {
        if (!ctrl_await_any(s->ctrl, max64(deadline - now_ns(), SECOND), &message, error))
            return ctrl_state(s->ctrl, NULL) == CTRL_ENDED;
        bool ok = false;
        if (message.type == MESSAGE_PROBE)
            ok = probe_serve(s, buffer_bytes(&message.body), error);
        else if (message.type == MESSAGE_WATCH)
            ok = register_watcher(conn, buffer_bytes(&message.body), error);
        else
            protocol_error(error, "%s sent an unexpected message", s->peer_name);
        buffer_free(&message.body);
        if (!ok)
            return false;
    }
    return protocol_error(error, "a watcher sent too many requests");
}

/* True if the client ended the session with a goodbye or a refusal. */
static bool run_session(struct client_conn *conn, const struct server_terms *terms, struct error *error)
{
    struct server *server = conn->server;
    struct session *s = &conn->session;

    if (!session_take_client_caps(s, error))
        return false;
    if (!is_on(s->peer_caps.is_watcher)) {
        conn->has_slot = take_slot(server, error);
        if (!conn->has_slot)
            return false;
    }
    if (!session_place_server(s, terms, error))
        return false;
    s->ignores_signals = server->options.embedded;
    if (!server->options.embedded)
        ctrl_obey_stop(s->ctrl);
    if (is_on(s->peer_caps.is_watcher)) {
        session_welcome(s, terms);
        return serve_watcher(conn, error);
    }
    conn->user = (struct port_user){.port = s->port.name,
                                    .process = s->peer_caps.process,
                                    .is_exclusive = is_on(s->peer_caps.wants_exclusive)};
    if (!await_turn(conn, error))
        return false;
    log_event(&server->log, "%s (%s) on %s: connected%s", address_host(&s->peer).text,
              s->peer_caps.capabilities.host, s->ends[SIDE_SERVER].device,
              conn->user.is_exclusive ? ", with --exclusive" : "");
    session_welcome(s, terms);
    return serve_points(conn, error);
}

static void send_keyed_list(struct client_conn *conn)
{
    struct buffer body = {0};
    struct message unused;
    struct error ended;

    server_list_ports(conn->server, &body);
    ctrl_send(conn->session.ctrl, MESSAGE_KEYED_PORT_LIST, &body);
    /* The client closes first: a socket that is closed with bytes unread discards what it has not yet sent.
     */
    if (ctrl_await_any(conn->session.ctrl, conn->session.timeout, &unused, &ended))
        buffer_free(&unused.body);
}

static void serve_client(struct client_conn *conn, const struct connection *connection)
{
    const struct server_options *options = &conn->server->options;
    const struct server_terms terms = {.timeout = options->timeout,
                                       .longest_timeout = longest_timeout(options),
                                       .place = &options->place,
                                       .test_args = options->test_args,
                                       .key = options->key,
                                       .observer = options->observer,
                                       .is_bound = *options->bind && !options->tcp && !options->embedded};
    struct session *s = &conn->session;
    struct error error = {0};
    const char *refusal = NULL;
    bool wants_port_list = false;

    conn->start_time = now_ns();
    bool clean = session_greet_client(s, connection, &terms, &wants_port_list, &error);
    if (clean && wants_port_list)
        send_keyed_list(conn);
    else if (clean)
        clean = run_session(conn, &terms, &error);
    sharing_leave(&conn->server->sharing, &conn->user);
    if (conn->has_slot)
        release_slot(conn);
    /* Of those who came for the list, only one with the wrong key is worth a line. */
    const bool came_for_list = wants_port_list || (conn->is_on_list_port && !s->is_greeted);
    const bool is_watcher = is_on(s->peer_caps.is_watcher);
    if (!s->ctrl)
        log_fault(&conn->server->log, "%s: %s", address_host(&s->peer).text, error.text);
    else if (came_for_list ? error.code == ERROR_REJECTED : !(is_watcher && clean))
        log_session(conn, clean, &error);
    if (s->ctrl && !came_for_list)
        record_for_once(conn, clean, &error);
    if (!clean)
        refusal = error.status == STATUS_INTERRUPTED ? "it is shutting down" : error.text;
    session_close(s, refusal);
}

/* Returns true if the client then starts a control connection. Otherwise it closes the socket. */
static bool send_open_list(struct server *server, int socket)
{
    const int64_t deadline = now_ns() + server->options.timeout;
    struct buffer body = {0}, frame = {0};
    char first;

    server_list_ports(server, &body);
    frame_put(&frame, MESSAGE_PORT_LIST, buffer_bytes(&body));
    /* Room for the whole list, so that nothing waits for the client to read it. */
    const int room = (int)frame.size + 4096;
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    const bool is_sent = !body.failed && !frame.failed &&
                         send(socket, frame.data, frame.size, MSG_NOSIGNAL) == (ssize_t)frame.size;
    buffer_free(&body);
    buffer_free(&frame);
    if (is_sent && sleep_on_one(socket, POLLIN, deadline) && recv(socket, &first, 1, MSG_PEEK) == 1)
        return true;
    close(socket);
    return false;
}

static void accept_and_serve(struct client_conn *conn)
{
    struct server *server = conn->server;
    struct connection connection;
    struct error error;

    if (conn->is_on_list_port && !server->options.key && !send_open_list(server, conn->request.socket))
        return;
    if (conn_request_accept(&conn->request, server->options.timeout, &connection, &error))
        serve_client(conn, &connection);
    else
        log_fault(&server->log, "%s: %s", address_host(&conn->request.peer).text, error.text);
}

void *client_conn_main(void *argument)
{
    struct client_conn *conn = argument;
    const int waker = conn->server->waker;

    accept_and_serve(conn);
    atomic_store(&conn->finished, true);
    waker_signal(waker);
    return NULL;
}
