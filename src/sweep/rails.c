#include "sweep/rails.h"

#include "mem/gpu.h"
#include "sweep/rail_pairing.h"
#include "util/topology.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

struct net_options net_options_defaults(void)
{
    return (struct net_options){"", "", "", "", "", "", "", "", UNSET, UNSET, UNSET, false, false, false, ""};
}

static size_t items_in(const char *list)
{
    size_t count = 1;

    while ((list = strchr(list, ',')) && list++)
        count++;
    return count;
}

static void take_item(char *to, size_t size, const char *list, size_t index)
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
    size_t most = 1;

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        most = items_in(lists[i]) > most ? items_in(lists[i]) : most;
    return most;
}

static bool is_port_name(const char *text)
{
    return port_name_parse(text, &(struct port_name){0});
}

static bool list_is_valid(const char *what, const char *list, size_t rails, bool (*is_valid)(const char *),
                          const char *form, struct error *error)
{
    char item[NI_MAXHOST];

    if (items_in(list) != 1 && items_in(list) != rails)
        return fail(error, "%s lists %zu, for %zu rail%s; give one, or one for each", what, items_in(list),
                    rails, plural((int64_t)rails));
    for (size_t i = 0; *list && i < items_in(list); i++) {
        take_item(item, sizeof item, list, i);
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

static void lay_rail(struct rail *rail, const struct net_options *r, size_t index)
{
    take_item(rail->host, sizeof rail->host, r->hosts, index);
    take_item(rail->source, sizeof rail->source, r->sources, index);
    take_item(rail->devices[SIDE_CLIENT], NAME_SIZE, r->devices, index);
    take_item(rail->devices[SIDE_SERVER], NAME_SIZE, r->server_devices, index);
    take_item(rail->gpus[SIDE_CLIENT], NAME_SIZE, r->gpus, index);
    take_item(rail->gpus[SIDE_SERVER], NAME_SIZE, r->server_gpus, index);
    rail->path.client = (struct client){
        .to = {rail->host, (uint16_t)or_default(r->port, DEFAULT_PORT), r->tcp, rail->source,
               rail->devices[SIDE_CLIENT], or_default(r->timeout, DEFAULT_TIMEOUT), 0},
        .places = {{rail->devices[SIDE_CLIENT], r->cpus, rail->gpus[SIDE_CLIENT], r->gid_index,
                    r->prefer_ipv6},
                   {rail->devices[SIDE_SERVER], r->server_cpus, rail->gpus[SIDE_SERVER], UNSET, false}},
        .test_args = r->test_args,
    };
}

/* It listens on one address, for one caller. A port with no address is reached over TCP on the loopback. */
static bool serve_locally(struct rail *rail, const struct net_options *r, struct error *error)
{
    struct server_options options = server_defaults();
    char *device = rail->devices[SIDE_SERVER];
    struct subnet own;

    if (!*device)
        text_copy(device, NAME_SIZE, rail->devices[SIDE_CLIENT]);
    if (!device_exists(device, error))
        return false;
    const bool addressed = address_on_device(device, NULL, &own);
    text_copy(rail->host, sizeof rail->host,
              *rail->source && !*device ? rail->source
              : addressed               ? address_host(&own.address).text
                                        : "127.0.0.1");
    options.bind = rail->host;
    options.port = (uint16_t)or_default(r->port, 0);
    options.tcp = rail->path.client.to.tcp = r->tcp || !addressed || r->gid_index != UNSET;
    options.timeout = rail->path.client.to.timeout;
    options.place = (struct placement){device, "", "", r->gid_index, r->prefer_ipv6};
    options.allowed_count = subnet_parse(*rail->source ? rail->source : rail->host, options.allowed) &&
                            (options.tcp || !strcmp(device, rail->devices[SIDE_CLIENT]));
    if (!embedded_start(&rail->local_server, options, error))
        return false;
    rail->path.client.to.port = server_port(rail->local_server.server);
    return true;
}

static void give_own_port(struct rail *rail, struct pairing *pairing, const union address *peer)
{
    const struct rdma_address *own = pairing_take(pairing, peer);

    if (!own)
        return;
    text_copy(rail->source, sizeof rail->source, address_host(&own->subnet.address).text);
    if (!own->active)
        fail(&rail->path.fault, "the link is down on %s; check the cable, the switch and 'ip link'",
             port_name_show(&own->port).text);
}

/* Left to the routing table, rails in one subnet would all leave by one port. */
static void spread_over_ports(const struct rails *rails, struct pairing *pairing)
{
    struct address_list found;
    struct error ignored;

    for (struct rail *rail = rails->list; rail < rails->list + rails->count; rail++)
        if (*rail->host && !*rail->source && !*rail->devices[SIDE_CLIENT] &&
            address_lookup(rail->host, 0, &found, &ignored))
            give_own_port(rail, pairing, found.addresses);
}

static bool lay_all_rails(struct rails *rails, const struct net_options *r, struct pairing *pairing,
                          struct rail *scout, struct error *error)
{
    struct offer offers[MAX_RAILS];

    lay_rail(scout, r, 0);
    scout->path.client.wants_rails = true;
    *scout->gpus[SIDE_CLIENT] = *scout->gpus[SIDE_SERVER] = '\0';
    if ((!*r->hosts && !serve_locally(scout, r, error)) || !client_connect(&scout->path.client, error))
        return false;
    const size_t count = offers_read(scout->path.client.session.peer_caps.rails, pairing, offers, MAX_RAILS);
    for (size_t i = 0; i < count; i++) {
        struct rail *rail = &rails->list[rails->count++];

        lay_rail(rail, r, 0);
        text_copy(rail->name, sizeof rail->name, address_host(&offers[i].address).text);
        text_copy(rail->host, sizeof rail->host, *r->hosts ? rail->name : "");
        give_own_port(rail, pairing, &offers[i].address);
        if (!offers[i].active)
            fail(&rail->path.fault, "the link is down on the server's %s; check the cable and the switch",
                 offers[i].port);
    }
    return count || fail(error, "none of the server's ports shares a subnet with one here; list its "
                                "addresses instead of --all-rails");
}

static void name_rails(const struct rails *rails)
{
    for (size_t i = 0; rails->count > 1 && i < rails->count; i++) {
        struct rail *rail = &rails->list[i];
        size_t alike = 0;

        for (size_t other = 0; other < rails->count; other++)
            alike += !strcmp(rails->list[other].host, rail->host);
        if (!*rail->name)
            text_copy(rail->name, sizeof rail->name, *rail->host ? rail->host : rail->devices[SIDE_CLIENT]);
        if (alike > 1 && *rail->host)
            text_append(rail->name, sizeof rail->name, "#%zu", i + 1);
    }
}

static void *connect_rail(void *argument)
{
    struct rail *rail = argument;

    if (rail->path.fault.status == STATUS_OK && any_device(&rail->path.fault))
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
            serve_locally(rail, r, &rail->path.fault);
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

bool rails_open(struct rails *rails, const struct net_options *r, struct error *error)
{
    const size_t listed = listed_rails(r);
    struct rdma_address *own = NULL;
    const size_t own_count = r->all_rails || listed > 1 ? addresses_list(&own) : 0;
    struct pairing pairing = {own, own_count, calloc(own_count + 1, sizeof *pairing.used), 0};
    struct rail *scout = calloc(1, sizeof *scout);

    *rails = (struct rails){calloc(r->all_rails ? MAX_RAILS : listed, sizeof *rails->list), 0};
    bool ok = (rails->list && pairing.used && scout) || out_of_memory(error);
    /* A failure becomes a rail's, so that it gets a row and a metric like any other. */
    if (ok && r->all_rails && !lay_all_rails(rails, r, &pairing, scout, &scout->path.fault)) {
        lay_rail(&rails->list[rails->count++], r, 0);
        rails->list->path.fault = scout->path.fault;
    }
    for (; ok && !r->all_rails && rails->count < listed; rails->count++)
        lay_rail(&rails->list[rails->count], r, rails->count);
    if (ok && listed > 1)
        spread_over_ports(rails, &pairing);
    if (ok) {
        name_rails(rails);
        connect_all(rails, r);
    }
    /* Only now, or a server that ends with its client would have ended. */
    if (scout)
        close_rail(scout);
    free(scout);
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
