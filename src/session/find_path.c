#include "session/find_path.h"

#include "ctrl/port_list.h"
#include "util/clock.h"
#include "util/route.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_PAIRS_TRIED = 4 };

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

static bool connect_best_pair(struct search *search, struct connection *connection, struct error *error)
{
    struct client *c = search->client;
    const struct destination given = c->to;
    struct error later;

    for (size_t i = 0; i < search->best_count; i++) {
        const struct port_pair *pair = &search->best[i];
        struct destination to = given;

        text_copy(c->found.host, sizeof c->found.host, address_host(&pair->peer->subnet.address).text);
        text_copy(c->found.source, sizeof c->found.source, address_host(&pair->own->subnet.address).text);
        to.host = c->found.host;
        to.source = c->found.source;
        to.retry_for = given.timeout / (int64_t)search->best_count;
        if (ctrl_connect(&to, HELLO_CONTROL, connection, i ? &later : error)) {
            if (i)
                print_error("the first choice of ports did not connect: %s", error->text);
            print_error("%s is measured from %s to %s", given.host, show_port(pair->own).text,
                        show_port(pair->peer).text);
            *error = (struct error){0};
            c->to = to;
            return true;
        }
        if (error->code == ERROR_REJECTED || stop_requested())
            break;
    }
    return search->best_count ? false : explain_no_pair(search, error);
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

    c->to.tcp = is_on(search->list.tcp);
    if (follows)
        print_error("the server at %s listens over %s, so this client does the same", c->to.host,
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
        if (port_list_ask(&search->given, min64(deadline, now_ns() + ANSWER_WITHIN), &search->list, error))
            return true;
    }
    return false;
}

/* A server that gives no list is an older one, or is behind a firewall, or has not started yet. */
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
            if (needs_list)
                error_prefix(error, "no server tells its RDMA addresses on TCP port %u of %s (%s), and ",
                             port_list_port(to->port), to->host, no_list.text);
            return false;
        }
        sleep_on_one(-1, 0, now_ns() + RETRY_PAUSE);
    }
}

bool find_path_and_connect(struct client *client, struct connection *connection, struct error *error)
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
