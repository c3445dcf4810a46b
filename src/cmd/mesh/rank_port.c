#include "cmd/mesh/rank_port.h"

#include "util/topology.h"
#include "verbs/port.h"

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

static bool is_candidate(const struct active_port *port, const char *device, bool infiniband_only)
{
    return port_name_matches(&port->name, device) && (port->is_infiniband || !infiniband_only);
}

const struct active_port *rank_port_pick_active(const struct active_port *list, size_t count,
                                                const char *device, uint32_t local_rank)
{
    bool infiniband_only = false;
    size_t ports = 0;

    for (size_t i = 0; i < count; i++)
        infiniband_only |= !*device && list[i].is_infiniband;
    for (size_t i = 0; i < count; i++)
        ports += is_candidate(&list[i], device, infiniband_only);
    if (!ports)
        return NULL;

    size_t skip = local_rank % ports;
    for (size_t i = 0; i < count; i++) {
        if (!is_candidate(&list[i], device, infiniband_only))
            continue;
        if (!skip)
            return &list[i];
        skip--;
    }
    return NULL;
}

static int by_name(const void *first, const void *second)
{
    const struct active_port *a = first, *b = second;
    const int order = strverscmp(a->name.device, b->name.device);

    return order ? order : a->name.number - b->name.number;
}

static size_t add_active_ports(struct ibv_device *device, struct active_port *list, size_t count)
{
    struct ibv_context *context = ibv_open_device(device);
    struct ibv_device_attr device_attr;
    struct ibv_port_attr attr;

    if (!context)
        return count;
    if (ibv_query_device(context, &device_attr))
        device_attr.phys_port_cnt = 0;
    for (unsigned number = 1; number <= device_attr.phys_port_cnt && count < MAX_RAILS; number++)
        if (!ibv_query_port(context, (uint8_t)number, &attr) && attr.state == IBV_PORT_ACTIVE)
            list[count++] =
                (struct active_port){.name = port_name_of(context, (uint8_t)number),
                                     .is_infiniband = link_layer_of(device, &attr) == LINK_LAYER_IB};
    ibv_close_device(context);
    return count;
}

static size_t list_active_ports(struct active_port list[MAX_RAILS])
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    size_t count = 0;

    if (!devices)
        return 0;
    for (struct ibv_device **device = devices; *device; device++)
        count = add_active_ports(*device, list, count);
    ibv_free_device_list(devices);
    qsort(list, count, sizeof *list, by_name);
    return count;
}

static void choose_any_port(struct rank_port *port, const char *device, uint32_t place)
{
    struct active_port list[MAX_RAILS];
    const size_t count = list_active_ports(list);
    const struct active_port *own = rank_port_pick_active(list, count, device, place);

    if (own)
        text_copy(port->device, sizeof port->device, port_name_show(&own->name).text);
    else
        fail(&port->fault, "no port%s%s is up; see 'rdmabench devices' there", *device ? " of " : "", device);
}

static int64_t count_ports_without_ip(const struct rdma_address *addresses, size_t address_count,
                                      const char *device)
{
    struct active_port list[MAX_RAILS];
    const size_t count = list_active_ports(list);
    int64_t without = 0;

    for (size_t i = 0; i < count; i++) {
        const struct phrase name = phrase("%s:%u", list[i].name.device, list[i].name.number);

        without += port_name_matches(&list[i].name, device) &&
                   !rank_port_pick(addresses, address_count, name.text, 0);
    }
    return without;
}

static void choose_port_with_ip(struct rank_port *port, const char *device, uint32_t place)
{
    struct rdma_address *list;
    const size_t count = addresses_list(&list);
    const struct rdma_address *own = rank_port_pick(list, count, device, place);

    port->ports_without_ip = count_ports_without_ip(list, count, device);
    if (own) {
        text_copy(port->device, sizeof port->device, port_name_show(&own->port).text);
        text_copy(port->address, sizeof port->address, address_host(&own->subnet.address).text);
    } else {
        fail(&port->fault, "no port%s%s is up with an IP address; %s", *device ? " of " : "", device,
             port->ports_without_ip ? "add --tcp, which needs none" : "see 'rdmabench devices' there");
    }
    free(list);
}

void rank_port_choose(struct rank_port *port, const struct net_options *net, uint32_t local_rank)
{
    const struct phrase device = list_item(net->devices, local_rank);
    const uint32_t place = (uint32_t)(local_rank / list_length(net->devices));

    port->tcp = net->tcp;
    port->cpus = net->cpus;
    port->timeout = or_default(net->timeout, DEFAULT_TIMEOUT);
    port->gid_index = net->gid_index;
    text_copy(port->gpu, sizeof port->gpu, list_item(net->gpus, local_rank).text);
    text_copy(port->device, sizeof port->device, device.text);
    if (port->fault.status != STATUS_OK || !device_exists(device.text, &port->fault))
        return;
    if (port->tcp)
        choose_any_port(port, device.text, place);
    else
        choose_port_with_ip(port, device.text, place);
}

struct placement rank_port_placement(const struct rank_port *port)
{
    return (struct placement){
        .device = port->device, .cpus = port->cpus, .gpu = port->gpu, .gid_index = port->gid_index};
}

void rank_port_serve(struct rank_port *port, const char *subnets, uint32_t max_clients)
{
    struct server_options options = server_defaults();

    options.bind = port->address;
    options.port = 0;
    options.tcp = port->tcp;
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
