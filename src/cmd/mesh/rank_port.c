#include "cmd/mesh/rank_port.h"

#include "util/topology.h"

#include <stdlib.h>
#include <string.h>

static size_t list_length(const char *list)
{
    size_t count = 1;

    for (; *list; list++)
        count += *list == ',';
    return count;
}

/* After its last item, the list starts again. */
static struct phrase list_item(const char *list, size_t index)
{
    for (index %= list_length(list); index; index--)
        list += strcspn(list, ",") + 1;
    list += strspn(list, " ");
    return phrase("%.*s", (int)strcspn(list, ", "), list);
}

bool rank_port_check_lists(const struct net_options *net, struct error *error)
{
    for (size_t i = 0; i < list_length(net->devices) || i < list_length(net->gpus); i++) {
        const struct phrase device = list_item(net->devices, i), gpu = list_item(net->gpus, i);
        struct net_options one = *net;

        if (*net->gpus && !*gpu.text)
            return fail(error, "--gpu has an empty item in its list");
        if (*net->devices && !*device.text)
            return fail(error, "--device has an empty item in its list");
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

const struct rdma_address *rank_port_pick(const struct rdma_address *list, size_t count, const char *device,
                                          uint32_t local_rank)
{
    size_t ports = 0;

    for (size_t i = 0; i < count; i++)
        ports += is_best_of_its_port(list, i, device);
    if (!ports)
        return NULL;

    size_t skip = local_rank % ports;
    for (size_t i = 0; i < count; i++) {
        if (!is_best_of_its_port(list, i, device))
            continue;
        if (!skip)
            return &list[i];
        skip--;
    }
    return NULL;
}

void rank_port_choose(struct rank_port *port, const struct net_options *net, uint32_t local_rank)
{
    const struct phrase device = list_item(net->devices, local_rank);
    struct rdma_address *list;

    port->cpus = net->cpus;
    port->timeout = or_default(net->timeout, DEFAULT_TIMEOUT);
    text_copy(port->gpu, sizeof port->gpu, list_item(net->gpus, local_rank).text);
    text_copy(port->device, sizeof port->device, device.text);
    if (port->fault.status != STATUS_OK || !device_exists(device.text, &port->fault))
        return;
    const size_t count = addresses_list(&list);
    const struct rdma_address *own =
        rank_port_pick(list, count, device.text, (uint32_t)(local_rank / list_length(net->devices)));
    if (own) {
        text_copy(port->device, sizeof port->device, port_name_show(&own->port).text);
        text_copy(port->address, sizeof port->address, address_host(&own->subnet.address).text);
    } else {
        fail(&port->fault, "no port%s%s is up with an IP address; see 'rdmabench devices' there",
             *device.text ? " of " : "", device.text);
    }
    free(list);
}

struct placement rank_port_placement(const struct rank_port *port)
{
    return (struct placement){
        .device = port->device, .cpus = port->cpus, .gpu = port->gpu, .gid_index = UNSET};
}

void rank_port_serve(struct rank_port *port, const char *subnets, uint32_t max_clients)
{
    struct server_options options = server_defaults();

    options.bind = port->address;
    options.port = 0;
    options.timeout = port->timeout;
    options.place = rank_port_placement(port);
    /* Each client may add a background stream, and the clients of the previous step may not have left. */
    options.max_clients = 4 * (int64_t)max_clients + 4;
    for (size_t i = 0; i < list_length(subnets) && i < MAX_ALLOWED; i++)
        if (subnet_parse(list_item(subnets, i).text, &options.allowed[options.allowed_count]))
            options.allowed_count++;
    if (port->fault.status != STATUS_OK)
        return;
    if (options.allowed_count)
        embedded_start(&port->server, options, &port->fault);
    else
        fail(&port->fault, "rank 0 listed no client address");
}
