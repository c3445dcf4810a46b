/* Picks the pair of ports for a server, keeps a session with it open, and runs points on that. */
#include "session/client.h"

#include "config/negotiate.h"
#include "ctrl/over_tcp.h"
#include "ctrl/port_list.h"
#include "mem/gpu.h"
#include "session/datagrams.h"
#include "session/register_test.h"
#include "util/clock.h"
#include "util/route.h"
#include "util/units.h"
#include "util/wait.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_PAIRS_TRIED = 4, CONTROL_QPS_TRIED = 4 };

#define RETRY_PAUSE (50 * MILLISECOND)
#define ANSWER_WITHIN SECOND

struct port_pair {
    const struct rdma_address *own, *peer;
    int closeness;
    bool is_given; /* the peer's address is the one that HOST stands for */
};

struct search {
    struct client *client;
    union address given;
    struct port_list list;
    struct rdma_address *own;
    size_t own_count;
    struct port_pair best[MAX_PAIRS_TRIED + 1];
    size_t best_count;
};

/* A watch connects again and again, and would fill its log. */
#define notice(client, ...) ((client)->to.is_watcher ? (void)0 : print_error(__VA_ARGS__))

static int64_t pair_mbit(const struct port_pair *pair)
{
    return min64(pair->own->line_mbit, pair->peer->line_mbit);
}

static bool has_equal_names(const struct port_pair *pair)
{
    return !strcmp(pair->own->port.device, pair->peer->port.device);
}

/* A management network is the slower one. Among routed rails, ports of the same name are on the same rail. */
static bool is_better(const struct port_pair *a, const struct port_pair *b)
{
    if (pair_mbit(a) != pair_mbit(b))
        return pair_mbit(a) > pair_mbit(b);
    if (a->is_given != b->is_given)
        return a->is_given;
    if (a->closeness != b->closeness)
        return a->closeness > b->closeness;
    return has_equal_names(a) && !has_equal_names(b);
}

static void consider_pair(struct search *search, const struct rdma_address *own,
                          const struct rdma_address *peer)
{
    const struct client *c = search->client;
    struct port_pair pair = {
        .own = own, .peer = peer, .is_given = address_same_host(&peer->subnet.address, &search->given)};
    size_t place = search->best_count;

    if (!own->active || !peer->active || own->link_layer != peer->link_layer)
        return;
    if (!port_name_matches(&own->port, c->to.device) ||
        !port_name_matches(&peer->port, c->places[SIDE_SERVER].device))
        return;
    if (*c->to.source && strcmp(c->to.source, address_host(&own->subnet.address).text) != 0)
        return;
    pair.closeness = route_closeness(&own->subnet, own->netdev, &peer->subnet.address);
    if (pair.closeness == UNREACHABLE)
        return;
    for (; place && is_better(&pair, &search->best[place - 1]); place--)
        search->best[place] = search->best[place - 1];
    search->best[place] = pair;
    if (search->best_count < MAX_PAIRS_TRIED)
        search->best_count++;
}

static void rank_pairs(struct search *search)
{
    search->own_count = addresses_list(&search->own);
    for (size_t i = 0; i < search->list.count; i++)
        for (size_t k = 0; k < search->own_count; k++)
            consider_pair(search, &search->own[k], &search->list.addresses[i]);
}

static const struct rdma_address *given_port(const struct search *search)
{
    for (size_t i = 0; i < search->list.count; i++)
        if (address_same_host(&search->list.addresses[i].subnet.address, &search->given))
            return &search->list.addresses[i];
    return NULL;
}

/* An address, or a name such as node2-ib0, stands for its port. The host's own name stands for any port. */
static bool names_a_port(const struct search *search)
{
    const struct destination *to = &search->client->to;
    const size_t length = strcspn(to->host, ".");

    if (search->list.is_bound || address_is_link_local(&search->given))
        return true;
    if (!given_port(search))
        return false;
    return *to->source || length != strcspn(search->list.host, ".") ||
           strncasecmp(to->host, search->list.host, length) != 0;
}

static struct phrase show_port(const struct rdma_address *entry)
{
    return phrase("%s (%s)", address_host(&entry->subnet.address).text, port_name_show(&entry->port).text);
}

static bool explain_no_pair(const struct search *search, struct error *error)
{
    const struct client *c = search->client;
    const bool is_narrowed = *c->to.device || *c->to.source || *c->places[SIDE_SERVER].device;
    char theirs[160] = "";

    if (!search->list.count)
        return fail(error,
                    "no RDMA port of %s has an IP address, which rdma_cm needs; start its server with --tcp",
                    c->to.host);
    for (size_t i = 0; i < search->list.count && i < 3; i++)
        text_append(theirs, sizeof theirs, "%s%s%s", i ? ", " : "",
                    show_port(&search->list.addresses[i]).text,
                    search->list.addresses[i].active ? "" : ", which is down");
    return fail(error, "no RDMA port here has a route to one of %s%s: it has %s, and %s", c->to.host,
                is_narrowed ? ", among the devices that were named" : "", theirs, address_advice().text);
}

static struct destination destination_of(struct client *c, const struct port_pair *pair)
{
    struct destination to = c->to;

    text_copy(c->found.host, sizeof c->found.host, address_host(&pair->peer->subnet.address).text);
    text_copy(c->found.source, sizeof c->found.source, address_host(&pair->own->subnet.address).text);
    to.host = c->found.host;
    to.source = c->found.source;
    return to;
}

static bool connect_best_pair(struct search *search, struct connection *connection, struct error *error)
{
    struct client *c = search->client;
    const struct destination given = c->to;
    struct error later;

    for (size_t i = 0; i < search->best_count; i++) {
        const struct port_pair *pair = &search->best[i];
        struct destination to = destination_of(c, pair);

        to.retry_for = given.timeout / (int64_t)search->best_count;
        if (ctrl_connect(&to, HELLO_CONTROL, connection, i ? &later : error)) {
            if (i)
                notice(c, "the first choice of ports did not connect: %s", error->text);
            notice(c, "%s is measured from %s to %s", given.host, show_port(pair->own).text,
                   show_port(pair->peer).text);
            *error = (struct error){0};
            c->to = to;
            return true;
        }
        if (error->code == ERROR_REJECTED || stop_requested())
            break;
    }
    if (!search->best_count)
        return explain_no_pair(search, error);
    c->to = destination_of(c, search->best);
    return false;
}

/* Without a pair, each end takes its first active port, as when both were given --tcp. */
static void name_ports_for_tcp(struct search *search)
{
    struct client *c = search->client;

    rank_pairs(search);
    if (!search->best_count)
        return;
    const struct rdma_address *ends[2] = {search->best->own, search->best->peer};
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        text_copy(c->found.devices[side], NAME_SIZE, port_name_show(&ends[side]->port).text);
        c->places[side].device = c->found.devices[side];
    }
}

static bool connect_by_list(struct search *search, struct connection *connection, struct error *error)
{
    struct client *c = search->client;
    const bool follows = c->to.tcp != is_on(search->list.tcp);

    c->to.list_address = search->given;
    c->to.tcp = is_on(search->list.tcp);
    if (follows)
        notice(c, "the server at %s listens over %s, so this client does the same", c->to.host,
               c->to.tcp ? "TCP" : "rdma_cm");
    if (c->to.tcp && follows && !names_a_port(search))
        name_ports_for_tcp(search);
    if (c->to.tcp || names_a_port(search))
        return ctrl_connect(&c->to, HELLO_CONTROL, connection, error);
    rank_pairs(search);
    return connect_best_pair(search, connection, error);
}

static bool ask_any_address(struct search *search, const struct address_list *peers, int64_t deadline,
                            struct error *error)
{
    for (size_t i = 0; i < peers->count; i++) {
        search->given = peers->addresses[i];
        if (port_list_ask(&search->client->to, &search->given, min64(deadline, now_ns() + ANSWER_WITHIN),
                          &search->list, error))
            return true;
    }
    return false;
}

/* A server that gives no list is behind a firewall, or has not started yet. */
static bool connect_when_listening(struct search *search, struct connection *connection, struct error *error)
{
    const struct destination *to = &search->client->to;
    const int64_t deadline = now_ns() + to->retry_for;
    struct destination once = *to;
    struct address_list peers;
    struct error no_list = {0};

    if (!address_lookup(to->host, to->port, &peers, error))
        return false;
    once.tries_once = true;
    for (;;) {
        if (ask_any_address(search, &peers, deadline, &no_list))
            return connect_by_list(search, connection, error);
        once.retry_for = max64(deadline - now_ns(), 4 * RETRY_PAUSE);
        if (ctrl_connect(&once, HELLO_CONTROL, connection, error))
            return true;
        const bool needs_list = error->code == ERROR_NOT_RDMA && !*to->source;
        if (error->code != ERROR_NOT_YET && !needs_list)
            return false;
        if (no_list.code == ERROR_REJECTED || now_ns() + 4 * RETRY_PAUSE >= deadline) {
            if (needs_list && no_list.code == ERROR_REJECTED)
                fail_with(error, ERROR_REJECTED, "%s does not tell its RDMA addresses: %s", to->host,
                          no_list.text);
            else if (needs_list)
                error_prefix(error, "no server tells its RDMA addresses on TCP port %u of %s (%s), and ",
                             port_list_port(to->port), to->host, no_list.text);
            return false;
        }
        sleep_on_one(-1, 0, now_ns() + RETRY_PAUSE);
    }
}

/* Changes client->to and the placements to the ports that it chose, and says which if they are not the given
 * ones. */
static bool find_ports_and_connect(struct client *client, struct connection *connection, struct error *error)
{
    struct search *search = calloc(1, sizeof *search);

    if (!search)
        return out_of_memory(error);
    search->client = client;
    bool ok = !*client->to.device || device_exists(client->to.device, error);
    if (ok)
        ok = connect_when_listening(search, connection, error);
    free(search->own);
    free(search);
    return ok;
}

/* The driver can take longer to start than a server waits for the handshake. The session reports errors. */
static void start_gpu_driver(void)
{
    struct gpu_facts unused[MAX_GPUS];
    struct error ignored;

    gpus_list(unused, &ignored);
}

/* The addresses may be NULL. */
static bool begin_session(struct client *c, const struct connection *connection,
                          const union address *port_addresses, struct error *error)
{
    const struct client_terms terms = {.timeout = c->to.timeout,
                                       .places = c->places,
                                       .test_args = c->test_args,
                                       .key = c->to.key,
                                       .wants_rails = c->wants_rails,
                                       .is_exclusive = c->to.is_exclusive,
                                       .is_watcher = c->to.is_watcher,
                                       .port_addresses = port_addresses};

    if (session_begin_client(&c->session, connection, &terms, error))
        return true;
    session_close(&c->session, error->text);
    c->has_connected = false;
    return false;
}

static bool has_list_port(const struct client *c)
{
    return !c->to.tcp && c->to.list_address.any.sa_family;
}

/* The two addresses that rdma_cm would use, if they are on RoCE. */
static bool find_roce_addresses(const struct destination *to, union address addresses[2])
{
    struct address_list found;
    struct rdma_address own;
    struct error unused;

    if (!address_lookup(to->host, 0, &found, &unused))
        return false;
    addresses[SIDE_SERVER] = found.addresses[0];
    if (*to->source && !address_lookup(to->source, 0, &found, &unused))
        return false;
    /* With a source, the closest address is the source itself. */
    if (!closest_rdma_address(to->device, found.addresses, &own))
        return false;
    addresses[SIDE_CLIENT] = own.subnet.address;
    return own.link_layer == LINK_LAYER_ROCE;
}

/*
 * rdma_cm's own packets keep to one of the equal-cost paths, so one dead link can stop every attempt. The
 * port that gave the list then carries the control connection, provided that a probe gets through between the
 * ports.
 */
static bool connect_over_list_port(struct client *c, struct error *error)
{
    const struct point any = point_unset();
    struct connection connection = {.peer = c->to.list_address};
    union address addresses[2];

    if (!find_roce_addresses(&c->to, addresses))
        return fail(error, "there is no RoCE port with a route to %s", c->to.host);
    address_set_port(&connection.peer, port_list_port(c->to.port));
    const int socket = tcp_connect(NULL, &connection.peer, now_ns() + min64(c->to.timeout, ANSWER_WITHIN));
    if (socket < 0)
        return fail(error, "cannot reach %s over TCP: %s", address_show(&connection.peer).text,
                    strerror(errno));
    connection.local = tcp_local_address(socket);
    connection.transport = tcp_transport(socket, error);
    if (!connection.transport || !begin_session(c, &connection, addresses, error))
        return false;
    c->session.probe_timeout = c->to.timeout / 3;
    const bool gets_through = probe_prove_address(&c->session, &any, error);
    c->session.probe_timeout = c->to.timeout;
    if (!gets_through)
        session_close(&c->session, error->text);
    return gets_through;
}

static bool change_to_list_port(struct client *c, struct error *error)
{
    struct error second;

    if (error->code != ERROR_NOT_YET || !has_list_port(c) || !connect_over_list_port(c, &second))
        return false;
    notice(c,
           "rdma_cm did not get through to %s, though other packets do, so a link may be dead; the "
           "control connection takes TCP to %s",
           c->to.host, address_host(&c->to.list_address).text);
    c->controls_over_list_port = true;
    return true;
}

/* Each new control QP has another UDP source port, and so may miss a dead path that the last one took. */
static bool connect_and_begin(struct client *c, struct error *error)
{
    for (int tries = 1;; tries++) {
        struct connection connection;
        const bool is_connected = c->finds_ports ? find_ports_and_connect(c, &connection, error)
                                                 : ctrl_connect(&c->to, HELLO_CONTROL, &connection, error);

        if (!is_connected)
            return change_to_list_port(c, error);
        c->finds_ports = false;
        if (begin_session(c, &connection, NULL, error) || change_to_list_port(c, error))
            return true;
        if (error->code != ERROR_NOT_YET || has_list_port(c) || tries == CONTROL_QPS_TRIED)
            return false;
    }
}

bool client_connect(struct client *c, struct error *error)
{
    struct error failure = {0};

    /* A server that has answered once is not still starting. */
    c->to.retry_for = c->has_connected ? min64(c->to.timeout, SECOND) : c->to.timeout;
    if (*c->places[SIDE_CLIENT].gpu)
        start_gpu_driver();
    c->connected =
        c->controls_over_list_port ? connect_over_list_port(c, &failure) : connect_and_begin(c, &failure);
    c->gone = !c->connected;
    if (!c->connected) {
        const bool finds_no_server =
            failure.code == ERROR_NOT_YET || (failure.code == ERROR_NOT_RDMA && !*c->to.source);

        if (c->offers_ssh && !c->has_connected && finds_no_server && !c->to.list_address.any.sa_family)
            text_append(failure.text, sizeof failure.text, "; --ssh starts a server for this run");
        *error = failure;
        return false;
    }
    if (!c->has_connected && c->session.peer_caps.timeout < c->to.timeout)
        notice(c,
               "%s waits only %s for a silent client, whatever the client's --timeout; its own "
               "--timeout changes that",
               c->session.peer_name, show_duration(c->session.peer_caps.timeout).text);
    c->finds_ports = false;
    c->has_connected = true;
    return true;
}

void client_close(struct client *c)
{
    if (c->connected)
        session_close(&c->session, NULL);
    c->connected = false;
}

static bool ensure_connected(struct client *c, struct error *error)
{
    if (c->connected && ctrl_state(c->session.ctrl, NULL) == CTRL_OPEN)
        return true;
    client_close(c);
    return client_connect(c, error);
}

/* Keeps the path loaded for others that are still measuring. It is the same point again, with no warm-up. */
static void cool_down(struct client *c, struct point point, struct error *error)
{
    struct point_result *unused = malloc(sizeof *unused);

    point.duration = point.cool_down;
    point.warmup = 0;
    point.iters = UNSET;
    point.keep_samples = SETTING_OF(keep_samples)->default_value;
    if (!unused) {
        out_of_memory(error);
        return;
    }
    run_agreed_point(&c->session, &point, NULL, &(struct run_options){0}, unused);
    *error = unused->error;
    free(unused);
}

static bool answers_on_list_port(const struct client *c)
{
    struct port_list *list = has_list_port(c) && c->session.over_cm ? malloc(sizeof *list) : NULL;
    struct error unused;
    const bool answers =
        list && port_list_ask(&c->to, &c->to.list_address, now_ns() + ANSWER_WITHIN / 2, list, &unused);

    free(list);
    return answers;
}

static void agree_and_run(struct client *c, const struct point *asked, struct run_options options,
                          struct point_result *result)
{
    struct point point = *asked;

    options.asked = options.accepts_read_back ? NULL : asked;
    if (!ensure_connected(c, &result->error))
        return;
    if (!notify_plan(options.observer, &c->session, &point, &result->error))
        return;
    point_suit_link(&result->point, c->session.ends); /* for the row of a point that is refused */
    if (!point_agree(&point, c->session.ends, &result->error))
        return;
    if (test_of(&point)->is_local) {
        register_test_run(&c->session, &point, options.observer, result);
        return;
    }
    if (probe_is_due(&c->session, &point) && !probe_prove_address(&c->session, &point, &result->error))
        return;
    run_agreed_point(&c->session, &point, NULL, &options, result);
    if (test_of(&point)->sweeps_flow_labels)
        routes_learn(&c->session, &c->routes, result);
    if (point.cool_down > 0 && result->error.status == STATUS_OK)
        cool_down(c, point, &result->error);
    c->gone = ctrl_state(c->session.ctrl, NULL) == CTRL_SILENT;
    if (c->gone && answers_on_list_port(c)) {
        text_append(result->error.text, sizeof result->error.text,
                    " (the server still runs, and answers over TCP)");
        c->gone = false;
    }
}

void client_measure(struct client *c, const struct point *asked, const struct run_options *options,
                    struct point_result *result)
{
    point_result_clear(result, asked);
    agree_and_run(c, asked, *options, result);
    /* A launcher's signal reaches both ends, and the other may be the quicker. */
    if (stop_requested() && result->error.status == STATUS_FAILED)
        interrupted(&result->error);
}
