#include "cmd/mesh/station.h"

#include "util/topology.h"

#include <stdlib.h>
#include <string.h>

static size_t items_in(const char *list)
{
    size_t count = 1;

    for (; *list; list++)
        count += *list == ',';
    return count;
}

/* A short list starts again. */
static struct phrase item_of(const char *list, size_t index)
{
    for (index %= items_in(list); index; index--)
        list += strcspn(list, ",") + 1;
    list += strspn(list, " ");
    return phrase("%.*s", (int)strcspn(list, ", "), list);
}

bool station_lists_are_valid(const struct net_options *net, struct error *error)
{
    for (size_t i = 0; i < items_in(net->devices) || i < items_in(net->gpus); i++) {
        const struct phrase device = item_of(net->devices, i), gpu = item_of(net->gpus, i);
        struct net_options one = *net;

        if ((*net->devices && !*device.text) || (*net->gpus && !*gpu.text))
            return fail(error, "--%s has an empty item in its list",
                        *net->gpus && !*gpu.text ? "gpu" : "device");
        one.devices = device.text;
        one.gpus = gpu.text;
        if (!net_options_are_valid(&one, error))
            return false;
    }
    return true;
}

/* Another host could not tell which of its links a link-local address is on. */
static bool is_usable(const struct rdma_address *entry, const char *device)
{
    const union address *address = &entry->subnet.address;

    return entry->active && port_name_matches(&entry->port, device) &&
           (address->any.sa_family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr));
}

static bool is_best_of_its_port(const struct rdma_address *list, size_t index, const char *device)
{
    const struct port_name *port = &list[index].port;

    for (size_t i = 0; i < index; i++)
        if (!strcmp(list[i].port.device, port->device) && list[i].port.number == port->number &&
            is_usable(&list[i], device))
            return false;
    return is_usable(&list[index], device);
}

const struct rdma_address *station_port(const struct rdma_address *list, size_t count, const char *device,
                                        uint32_t local_rank)
{
    size_t ports = 0;

    for (size_t i = 0; i < count; i++)
        ports += is_best_of_its_port(list, i, device);
    for (size_t i = 0, before = ports ? local_rank % ports : 0; i < count; i++)
        if (is_best_of_its_port(list, i, device) && !before--)
            return &list[i];
    return NULL;
}

void station_choose(struct station *station, const struct net_options *net, uint32_t local_rank)
{
    const struct phrase device = item_of(net->devices, local_rank);
    struct rdma_address *list;

    station->cpus = net->cpus;
    station->timeout = or_default(net->timeout, DEFAULT_TIMEOUT);
    text_copy(station->gpu, sizeof station->gpu, item_of(net->gpus, local_rank).text);
    text_copy(station->device, sizeof station->device, device.text);
    if (station->fault.status != STATUS_OK || !device_exists(device.text, &station->fault))
        return;
    const size_t count = addresses_list(&list);
    const struct rdma_address *own =
        station_port(list, count, device.text, (uint32_t)(local_rank / items_in(net->devices)));
    if (own) {
        text_copy(station->device, sizeof station->device, port_name_show(&own->port).text);
        text_copy(station->address, sizeof station->address, address_host(&own->subnet.address).text);
    } else {
        fail(&station->fault, "no port%s%s is up with an IP address; see 'rdmabench devices' there",
             *device.text ? " of " : "", device.text);
    }
    free(list);
}

struct placement station_place(const struct station *station)
{
    return (struct placement){station->device, station->cpus, station->gpu, UNSET, false};
}

void station_serve(struct station *station, const char *subnets, uint32_t most_clients)
{
    struct server_options options = server_defaults();

    options.bind = station->address;
    options.port = 0;
    options.timeout = station->timeout;
    options.place = station_place(station);
    /* Each may bring a background stream, and find those of the turn before still leaving. */
    options.max_clients = 4 * (int64_t)most_clients + 4;
    for (size_t i = 0; i < items_in(subnets) && i < MAX_ALLOWED; i++)
        options.allowed_count +=
            subnet_parse(item_of(subnets, i).text, &options.allowed[options.allowed_count]);
    if (station->fault.status == STATUS_OK &&
        (options.allowed_count || fail(&station->fault, "rank 0 listed no address to serve")))
        embedded_start(&station->server, options, &station->fault);
}
