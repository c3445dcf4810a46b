/* Checks the network options, finds the rails that they stand for, and connects them side by side. */
#include "run/rails.h"

#include "mem/gpu.h"
#include "util/clock.h"
#include "util/route.h"
#include "util/topology.h"
#include "util/wait.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_used(const struct pairing *pairing, const struct port_name *port)
{
    for (size_t i = 0; i < pairing->used_count; i++)
        if (!strcmp(pairing->used[i].device, port->device) && pairing->used[i].number == port->number)
            return true;
    return false;
}

/* The closest port that has no rail yet, or NULL. Of equally close ones, that with the name of the peer's
 * port. */
static const struct rdma_address *pairing_take(struct pairing *pairing, const union address *peer,
                                               const char *peer_port)
{
    const struct rdma_address *best = NULL;
    int best_score = -1;

    for (const struct rdma_address *own = pairing->own; own < pairing->own + pairing->own_count; own++) {
        const int closeness = route_closeness(&own->subnet, own->netdev, peer);
        const bool is_namesake =
            closeness < SAME_SUBNET && !strcmp(port_name_show(&own->port).text, peer_port);
        const int score = 2 * closeness + is_namesake;

        if (closeness >= pairing->least_closeness && score > best_score && !is_used(pairing, &own->port)) {
            best = own;
            best_score = score;
        }
    }
    if (best)
        pairing->used[pairing->used_count++] = best->port;
    return best;
}

static bool is_usable_port(const struct remote_port *port, const struct remote_port *taken, size_t count,
                           const struct pairing *pairing)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(taken[i].port, port->port))
            return false;
    for (size_t i = 0; i < pairing->own_count; i++)
        if (route_closeness(&pairing->own[i].subnet, pairing->own[i].netdev, &port->address) >=
            pairing->least_closeness)
            return true;
    return false;
}

/* From the server's caps message: the best address of each port that is close enough to a local port. */
static size_t server_ports_parse(const char *text, const struct pairing *pairing, struct remote_port *ports,
                                 size_t limit)
{
    char address[NAME_SIZE], state[8];
    struct subnet parsed;
    struct remote_port port;
    size_t count = 0;

    while (count < limit) {
        int length = 0;

        if (sscanf(text, "%63s %63s %7[a-z];%n", port.port, address, state, &length) != 3 || !length)
            break;
        text += length;
        port.active = !strcmp(state, "up");
        if (!subnet_parse(address, &parsed))
            continue;
        port.address = parsed.address;
        if (is_usable_port(&port, ports, count, pairing))
            ports[count++] = port;
    }
    return count;
}

struct net_options net_options_defaults(void)
{
    return (struct net_options){
        .hosts = "",
        .sources = "",
        .devices = "",
        .server_devices = "",
        .gpus = "",
        .server_gpus = "",
        .cpus = "",
        .server_cpus = "",
        .port = UNSET,
        .gid_index = UNSET,
        .timeout = UNSET,
        .test_args = "",
    };
}

static size_t list_length(const char *list)
{
    size_t count = 1;

    for (; *list; list++)
        if (*list == ',')
            count++;
    return count;
}

static void list_item(char *to, size_t size, const char *list, size_t index)
{
    for (; index && strchr(list, ','); index--)
        list = strchr(list, ',') + 1;
    list += strspn(list, " ");
    text_copy(to, size, list);
    to[strcspn(to, ", ")] = '\0';
}

static size_t listed_rails(const struct net_options *r)
{
    const char *const lists[] = {r->hosts, r->sources, r->devices, r->server_devices};
    size_t limit = 1;

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (list_length(lists[i]) > limit)
            limit = list_length(lists[i]);
    return limit;
}

bool net_options_have_rails(const struct net_options *r)
{
    return r->all_rails || listed_rails(r) > 1;
}

bool net_options_have_servers(const struct net_options *r)
{
    return list_length(r->hosts) > 1;
}

static bool is_port_name(const char *text)
{
    return port_name_parse(text, &(struct port_name){0});
}

static bool list_is_valid(const char *what, const char *list, size_t rails, bool (*is_valid)(const char *),
                          const char *form, struct error *error)
{
    char item[NI_MAXHOST];

    if (list_length(list) != 1 && list_length(list) != rails)
        return fail(error, "%s lists %zu, for %zu rail%s; give one, or one for each", what, list_length(list),
                    rails, plural((int64_t)rails));
    for (size_t i = 0; *list && i < list_length(list); i++) {
        list_item(item, sizeof item, list, i);
        if (!*item || (is_valid && !is_valid(item)))
            return fail(error, "%s takes %s, not '%.80s'", what, form, list);
    }
    return true;
}

bool net_options_are_valid(const struct net_options *r, struct error *error)
{
    static const char gpu_form[] = "an index, a PCI address or near",
                      cpu_form[] = "a list of CPUs such as 0-3,8";
    const size_t rails = listed_rails(r);

    if (rails > MAX_RAILS)
        return fail(error, "%zu rails are above the limit of %d", rails, MAX_RAILS);
    if (r->all_rails && (rails > 1 || *r->devices || *r->server_devices || *r->sources))
        return fail(error, "--all-rails chooses the ports itself: give one host, and no --device, "
                           "--server-device or --bind");
    if (r->file.offset && !is_mapped_file(r->file))
        return fail(error, "--mmap-offset needs --mmap");
    if (r->file.offset % getpagesize())
        return fail(error, "--mmap-offset takes whole pages of %d bytes", getpagesize());
    if (is_mapped_file(r->file) && *r->gpus)
        return fail(error, "buffers cannot be both on a GPU and in --mmap");
    if (strlen(r->cpus) >= CPUS_TEXT_SIZE || strlen(r->server_cpus) >= CPUS_TEXT_SIZE)
        return fail(error, "a list of CPUs takes up to %d characters; write ranges, or use taskset",
                    CPUS_TEXT_SIZE - 1);
    if (*r->cpus && !cpu_list_is_valid(r->cpus))
        return fail(error, "--cpus takes %s, not '%.80s'", cpu_form, r->cpus);
    if (*r->server_cpus && !cpu_list_is_valid(r->server_cpus))
        return fail(error, "--server-cpus takes %s, not '%.80s'", cpu_form, r->server_cpus);
    return list_is_valid("HOST", r->hosts, rails, NULL, "names or addresses between commas", error) &&
           list_is_valid("--bind", r->sources, rails, NULL, "an address", error) &&
           list_is_valid("--device", r->devices, rails, is_port_name, "NAME or NAME:PORT", error) &&
           list_is_valid("--server-device", r->server_devices, rails, is_port_name, "NAME or NAME:PORT",
                         error) &&
           list_is_valid("--gpu", r->gpus, rails, gpu_spec_is_valid, gpu_form, error) &&
           list_is_valid("--server-gpu", r->server_gpus, rails, gpu_spec_is_valid, gpu_form, error);
}

static void init_rail(struct rail *rail, const struct net_options *r, size_t index)
{
    list_item(rail->host, sizeof rail->host, r->hosts, index);
    list_item(rail->source, sizeof rail->source, r->sources, index);
    list_item(rail->devices[SIDE_CLIENT], NAME_SIZE, r->devices, index);
    list_item(rail->devices[SIDE_SERVER], NAME_SIZE, r->server_devices, index);
    list_item(rail->gpus[SIDE_CLIENT], NAME_SIZE, r->gpus, index);
    list_item(rail->gpus[SIDE_SERVER], NAME_SIZE, r->server_gpus, index);
    rail->path.client = (struct client){
        .to = {.host = rail->host,
               .port = (uint16_t)or_default(r->port, DEFAULT_PORT),
               .tcp = r->tcp,
               .source = rail->source,
               .device = rail->devices[SIDE_CLIENT],
               .timeout = or_default(r->timeout, DEFAULT_TIMEOUT),
               .key = r->key,
               .is_exclusive = r->exclusive,
               .is_watcher = r->is_watcher},
        .places[SIDE_CLIENT] = {.device = rail->devices[SIDE_CLIENT],
                                .cpus = r->cpus,
                                .gpu = rail->gpus[SIDE_CLIENT],
                                .gid_index = r->gid_index,
                                .prefer_ipv6 = r->prefer_ipv6,
                                .file = r->file},
        .places[SIDE_SERVER] = {.device = rail->devices[SIDE_SERVER],
                                .cpus = r->server_cpus,
                                .gpu = rail->gpus[SIDE_SERVER],
                                .gid_index = UNSET},
        .test_args = r->test_args,
        .finds_ports = *r->hosts,
        .offers_ssh = *r->hosts && !r->started && !r->is_watcher && !*r->test_args,
    };
    if (r->started) {
        const struct started_server *started = &r->started[list_length(r->hosts) > 1 ? index : 0];

        rail->path.client.to.port = started->port;
        rail->path.fault = started->fault;
    }
}

/* The server listens on one address, for one client. A port with no IP address uses TCP on the loopback. */
static bool start_local_server(struct rail *rail, const struct net_options *r, struct error *error)
{
    struct server_options options = server_defaults();
    char *device = rail->devices[SIDE_SERVER];
    struct subnet own;

    if (!*device)
        text_copy(device, NAME_SIZE, rail->devices[SIDE_CLIENT]);
    if (!device_exists(device, error))
        return false;
    const bool has_address = address_on_device(device, NULL, &own);
    if (*rail->source && !*device)
        text_copy(rail->host, sizeof rail->host, rail->source);
    else if (has_address)
        text_copy(rail->host, sizeof rail->host, address_host(&own.address).text);
    else
        text_copy(rail->host, sizeof rail->host, "127.0.0.1");
    options.bind = rail->host;
    options.key = r->key;
    options.port = (uint16_t)or_default(r->port, 0);
    options.tcp = r->tcp || !has_address || r->gid_index != UNSET;
    rail->path.client.to.tcp = options.tcp;
    options.timeout = rail->path.client.to.timeout;
    options.place = (struct placement){
        .device = device, .cpus = "", .gpu = "", .gid_index = r->gid_index, .prefer_ipv6 = r->prefer_ipv6};
    const char *client_address = *rail->source ? rail->source : rail->host;
    if (options.tcp || !strcmp(device, rail->devices[SIDE_CLIENT]))
        options.allowed_count = subnet_parse(client_address, options.allowed) ? 1 : 0;
    if (!embedded_start(&rail->local_server, options, error))
        return false;
    rail->path.client.to.port = server_port(rail->local_server.server);
    return true;
}

static void assign_local_port(struct rail *rail, const struct rdma_address *own)
{
    if (!own)
        return;
    text_copy(rail->source, sizeof rail->source, address_host(&own->subnet.address).text);
    if (!own->active)
        fail(&rail->path.fault, "the link is down on %s; check the cable, the switch and 'ip link'",
             port_name_show(&own->port).text);
}

/* With the routing table alone, all rails in one subnet would use the same local port. */
static void assign_local_ports(const struct rails *rails, struct pairing *pairing)
{
    struct address_list found;
    struct error ignored;

    for (struct rail *rail = rails->list; rail < rails->list + rails->count; rail++)
        if (*rail->host && !*rail->source && !*rail->devices[SIDE_CLIENT] &&
            address_lookup(rail->host, 0, &found, &ignored))
            assign_local_port(rail, pairing_take(pairing, found.addresses, ""));
}

/* A route, such as a default one, does not prove that the two ports can talk. */
static bool answers_probe(const struct rail *rail)
{
    struct destination to = rail->path.client.to;
    struct connection connection;
    struct error error = {0};

    to.retry_for = min64(to.timeout, SECOND);
    if (ctrl_connect(&to, HELLO_PROBE, &connection, &error))
        connection.transport->close(connection.transport);
    else if (error.code != ERROR_REJECTED)
        print_error("the server's %s is left out: %s", rail->host, error.text);
    return error.code == ERROR_REJECTED;
}

static void add_rails(struct rails *rails, const struct net_options *r, struct pairing *pairing,
                      const struct client *query)
{
    struct remote_port ports[MAX_RAILS];
    const size_t count = server_ports_parse(query->session.peer_caps.rails, pairing, ports, MAX_RAILS);
    const size_t earlier = rails->count;

    for (size_t i = 0; i < count && rails->count < MAX_RAILS; i++) {
        struct rail *rail = &rails->list[rails->count];
        bool is_new = true;

        for (size_t k = 0; k < earlier; k++)
            is_new &= strcmp(rails->list[k].server_port, ports[i].port) != 0;
        const struct rdma_address *own =
            is_new ? pairing_take(pairing, &ports[i].address, ports[i].port) : NULL;
        if (!is_new || (!own && pairing->least_closeness < SAME_SUBNET))
            continue;
        *rail = (struct rail){0};
        init_rail(rail, r, 0);
        rail->path.client.finds_ports = false;
        rail->path.client.offers_ssh = false;
        rail->path.client.to.list_address = query->to.list_address;
        text_copy(rail->server_port, sizeof rail->server_port, ports[i].port);
        text_copy(rail->name, sizeof rail->name, address_host(&ports[i].address).text);
        text_copy(rail->host, sizeof rail->host, *r->hosts ? rail->name : "");
        assign_local_port(rail, own);
        if (!ports[i].active)
            fail(&rail->path.fault, "the link is down on the server's %s; check the cable and the switch",
                 ports[i].port);
        /* Beside rails in shared subnets, a routed pair may be a storage or management network. */
        if (!earlier || (!r->tcp && answers_probe(rail)))
            rails->count++;
    }
}

static bool discover_rails(struct rails *rails, const struct net_options *r, struct pairing *pairing,
                           struct rail *query, struct error *error)
{
    struct net_options followed = *r;

    init_rail(query, r, 0);
    query->path.client.wants_rails = true;
    *query->gpus[SIDE_CLIENT] = '\0';
    *query->gpus[SIDE_SERVER] = '\0';
    if (query->path.fault.status != STATUS_OK)
        return false;
    if (!*r->hosts && !start_local_server(query, r, error))
        return false;
    if (!client_connect(&query->path.client, error))
        return false;
    followed.tcp = *r->hosts ? query->path.client.to.tcp : r->tcp;
    add_rails(rails, &followed, pairing, &query->path.client);
    pairing->least_closeness = ROUTED;
    add_rails(rails, &followed, pairing, &query->path.client);
    if (!rails->count)
        return fail_with(error, ERROR_NOT_RDMA,
                         "no port here shares a subnet with one of the server's, or has a route to one; "
                         "list its addresses instead of --all-rails");
    return true;
}

static void name_rails(const struct rails *rails)
{
    for (size_t i = 0; rails->count > 1 && i < rails->count; i++) {
        struct rail *rail = &rails->list[i];
        size_t same_host = 0;

        for (size_t other = 0; other < rails->count; other++)
            same_host += !strcmp(rails->list[other].host, rail->host);
        if (!*rail->name)
            text_copy(rail->name, sizeof rail->name, *rail->host ? rail->host : rail->devices[SIDE_CLIENT]);
        if (same_host > 1 && *rail->host)
            text_append(rail->name, sizeof rail->name, "#%zu", i + 1);
    }
}

/* Over TCP nothing else opens the port until a server has answered. */
static bool own_end_exists(const struct client *client, struct error *error)
{
    const struct placement *place = &client->places[SIDE_CLIENT];
    const bool names_any = *place->device || *place->gpu || place->gid_index != UNSET;

    return any_device(error) && (!client->to.tcp || !names_any ||
                                 (device_exists(place->device, error) && placement_check(place, error)));
}

static void *connect_rail(void *argument)
{
    struct rail *rail = argument;

    if (rail->path.fault.status == STATUS_OK && own_end_exists(&rail->path.client, &rail->path.fault))
        client_connect(&rail->path.client, &rail->path.fault);
    if (rail->path.client.connected)
        rail->path.fault = (struct error){0};
    return NULL;
}

static void connect_all(const struct rails *rails, const struct net_options *r)
{
    pthread_t threads[MAX_RAILS];
    bool started[MAX_RAILS];

    for (size_t i = 0; i < rails->count; i++) {
        struct rail *rail = &rails->list[i];

        if (!*r->hosts && rail->path.fault.status == STATUS_OK)
            start_local_server(rail, r, &rail->path.fault);
        started[i] = thread_start(&threads[i], connect_rail, rail, &rail->path.fault);
    }
    for (size_t i = 0; i < rails->count; i++)
        if (started[i])
            pthread_join(threads[i], NULL);
}

static void close_rail(struct rail *rail)
{
    client_close(&rail->path.client);
    embedded_stop(&rail->local_server);
}

static void open_listed_rails(struct rails *rails, const struct net_options *r, struct pairing *pairing)
{
    rails->count = listed_rails(r);
    for (size_t i = 0; i < rails->count; i++)
        init_rail(&rails->list[i], r, i);
    if (rails->count > 1 && !r->shares_port)
        assign_local_ports(rails, pairing);
    name_rails(rails);
    connect_all(rails, r);
}

static bool open_all_rails(struct rails *rails, const struct net_options *r, struct pairing *pairing,
                           struct error *error)
{
    struct rail *query = calloc(1, sizeof *query);

    if (!query)
        return out_of_memory(error);
    /* A failure becomes the fault of one rail, so that it gets a row and a metric like any other. */
    if (!discover_rails(rails, r, pairing, query, &query->path.fault)) {
        init_rail(&rails->list[0], r, 0);
        rails->list[0].path.fault = query->path.fault;
        rails->count = 1;
    }
    name_rails(rails);
    connect_all(rails, r);
    /* Closed last, because a server with --once ends when it has no connection left. */
    close_rail(query);
    free(query);
    return true;
}

bool rails_open(struct rails *rails, const struct net_options *r, struct error *error)
{
    const size_t listed = listed_rails(r);
    struct rdma_address *own = NULL;
    struct pairing pairing = {.least_closeness = SAME_SUBNET};
    bool ok = true;

    if (r->all_rails || listed > 1)
        pairing.own_count = addresses_list(&own);
    pairing.own = own;
    pairing.used = calloc(pairing.own_count + 1, sizeof *pairing.used);
    *rails = (struct rails){.list = calloc(r->all_rails ? MAX_RAILS : listed, sizeof *rails->list)};
    if (!rails->list || !pairing.used)
        ok = out_of_memory(error);
    else if (r->all_rails)
        ok = open_all_rails(rails, r, &pairing, error);
    else
        open_listed_rails(rails, r, &pairing);
    free(pairing.used);
    free(own);
    return ok;
}

void rails_close(struct rails *rails)
{
    for (size_t i = 0; i < rails->count; i++)
        close_rail(&rails->list[i]);
    free(rails->list);
    *rails = (struct rails){0};
}

bool rails_are_usable(const struct rails *rails)
{
    for (size_t i = 0; i < rails->count; i++)
        if (!rails->list[i].is_out)
            return true;
    return false;
}
