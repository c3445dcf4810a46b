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

/* How long a client may hold a place without a test. One that is put out connects again when it has a plan.
 */
#define FIRST_PLAN_WITHIN (10 * SECOND)
#define NEXT_PLAN_WITHIN (60 * SECOND)

struct stay {
    struct server *server;
    struct session session;
    struct point_result result;
    int64_t began, points, failures;
    bool admitted;
    bool has_told; /* the last point's line has already said why the stay ends */
};

static bool admit(struct stay *stay, struct error *error)
{
    struct server *server = stay->server;

    pthread_mutex_lock(&server->lock);
    stay->admitted = server_has_room(server, server->clients, error);
    server->clients += stay->admitted;
    pthread_mutex_unlock(&server->lock);
    return stay->admitted;
}

static void dismiss(const struct stay *stay)
{
    pthread_mutex_lock(&stay->server->lock);
    stay->server->clients -= stay->admitted;
    pthread_mutex_unlock(&stay->server->lock);
}

static bool reserve(struct server *server, double bytes, struct error *error)
{
    const double most = (double)server->options.max_memory;

    pthread_mutex_lock(&server->lock);
    const double held = server->pinned;
    const bool fits = bytes <= 0 || held + bytes <= most;
    server->pinned += fits ? bytes : 0;
    pthread_mutex_unlock(&server->lock);
    return fits ||
           fail(error, "this point needs %s, and --max-memory allows %s%s; ask for less, or raise it",
                show_bytes(bytes).text, show_bytes(most).text,
                bytes > most ? "" : phrase(", of which other clients hold %s", show_bytes(held).text).text);
}

/* The client is not trusted to have kept to the limits. */
static bool check_plan(const struct session *s, const struct point *plan, struct error *error)
{
    struct point agreed = *plan;

    return point_agree(&agreed, s->ends, error) &&
           (!memcmp(&agreed, plan, sizeof agreed) || protocol_error(error, "the plan leaves settings open"));
}

static void tell(struct stay *stay)
{
    const struct server_options *options = &stay->server->options;
    const struct error *error = &stay->result.error;

    stay->points++;
    stay->has_told = error->status == STATUS_FAILED || error->status == STATUS_INTERRUPTED;
    if (stay->has_told || (options->refusals_are_faults && error->status != STATUS_OK)) {
        stay->failures++;
        log_fault(&stay->server->log, "%s: %s", address_host(&stay->session.peer).text, error->text);
    }
    NOTIFY(options->observer, on_point_served, &stay->session, &stay->result);
}

static void serve_point(struct stay *stay, struct bytes body)
{
    struct session *s = &stay->session;
    const struct run_options options = {.observer = stay->server->options.observer};
    struct error reject_reason;
    struct point plan;

    const bool sound = plan_decode(body, &plan, &reject_reason) && check_plan(s, &plan, &reject_reason);
    const double bytes =
        sound ? layout_of(&plan, &s->ends[SIDE_SERVER], SIDE_SERVER).footprint + huge_page_excess(&plan) : 0;
    const bool runs = sound && reserve(stay->server, bytes, &reject_reason);
    if (sound && s->peer_caps.timeout > 0) {
        s->timeout = max64(s->peer_caps.timeout, 100 * MILLISECOND);
        ctrl_set_timeout(s->ctrl, s->timeout);
    }
    run_agreed_point(s, &plan, runs ? NULL : &reject_reason, &options, &stay->result);
    if (runs)
        reserve(stay->server, -bytes, &reject_reason);
    tell(stay);
}

static bool serve_points(struct stay *stay, struct error *error)
{
    const struct server_options *options = &stay->server->options;
    struct message message;

    for (;;) {
        const int64_t usual = stay->points ? NEXT_PLAN_WITHIN : FIRST_PLAN_WITHIN;

        /* A server that ends with its client would not be there for it to connect again. */
        if (!ctrl_await(stay->session.ctrl, MESSAGE_PLAN, options->once ? 10 * NEXT_PLAN_WITHIN : usual,
                        &message, error))
            return ctrl_state(stay->session.ctrl, NULL) == CTRL_ENDED;
        serve_point(stay, buffer_bytes(&message.body));
        buffer_free(&message.body);
    }
}

static void sum_up(struct stay *stay, bool clean, const struct error *error)
{
    struct server *server = stay->server;
    const struct session *s = &stay->session;
    const struct phrase address = address_host(&s->peer);
    const bool spoke = *s->peer_caps.capabilities.version ||
                       ctrl_state(s->ctrl, NULL) == CTRL_OTHER_PROTOCOL ||
                       ctrl_state(s->ctrl, NULL) == CTRL_ENDED;

    if (!clean && !stay->has_told && error->status != STATUS_INTERRUPTED)
        log_fault(&server->log, "%s: %s", address.text, error->text);
    else if (!stay->has_told)
        log_event(&server->log, "%s (%s) on %s: %" PRId64 " point%s in %s%s", address.text,
                  s->peer_caps.capabilities.host, s->ends[SIDE_SERVER].device, stay->points,
                  plural(stay->points), show_time((double)(now_ns() - stay->began)).text,
                  stay->failures ? phrase(", %" PRId64 " failed", stay->failures).text : "");
    /* A port scan or a health probe is not the client that --once waits for. */
    if (spoke) {
        atomic_store(&server->has_served, true);
        if (stay->failures || (!clean && error->status != STATUS_INTERRUPTED))
            atomic_store(&server->has_failed, true);
    }
}

static void host(struct stay *stay, const struct connection *connection)
{
    const struct server_options *options = &stay->server->options;
    struct error error = {0};

    const bool begun = session_begin_server(&stay->session, connection, options->timeout, &options->place,
                                            options->test_args, options->observer, &error);
    stay->session.ignores_signals = options->embedded;
    const bool clean = begun && admit(stay, &error) && serve_points(stay, &error);
    dismiss(stay);
    if (stay->session.ctrl)
        sum_up(stay, clean, &error);
    session_close(&stay->session, clean                                ? NULL
                                  : error.status == STATUS_INTERRUPTED ? "it is shutting down"
                                                                       : error.text);
}

void *visit_run(void *argument)
{
    struct visit *visit = argument;
    struct server *server = visit->server;
    struct stay *stay = calloc(1, sizeof *stay);
    struct connection connection;
    struct error error;

    if (!stay) {
        conn_request_reject(&visit->request, "out of memory");
    } else if (conn_request_accept(&visit->request, server->options.timeout, &connection, &error)) {
        stay->server = server;
        stay->began = now_ns();
        host(stay, &connection);
    } else {
        log_fault(&server->log, "%s: %s", address_host(&visit->request.peer).text, error.text);
    }
    free(stay);
    atomic_store(&visit->over, true);
    waker_signal(server->waker);
    return NULL;
}
