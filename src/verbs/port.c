/* Opens and describes a port, and chooses its GID. */
#include "verbs/port.h"

#include "util/base.h"
#include "util/text.h"

#include <net/if.h>
#include <stdlib.h>
#include <string.h>

enum link_layer link_layer_of(const struct ibv_device *device, const struct ibv_port_attr *attr)
{
    if (device->transport_type == IBV_TRANSPORT_IWARP)
        return LINK_LAYER_IWARP;
    if (device_is_efa(device))
        return LINK_LAYER_EFA;
    return attr->link_layer == IBV_LINK_LAYER_ETHERNET ? LINK_LAYER_ROCE : LINK_LAYER_IB;
}

static bool check_state(const struct port *port, const struct ibv_port_attr *attr, struct error *error)
{
    if (attr->state == IBV_PORT_ACTIVE)
        return true;
    return fail(error, "the link is down: port %u of %s is %s; %s", port->name.number, port->name.device,
                ibv_port_state_str(attr->state),
                attr->state == IBV_PORT_INIT ? "start a subnet manager"
                                             : "check the cable, the switch and 'ip link'");
}

bool port_is_active(const struct port *port, struct error *error)
{
    struct ibv_port_attr attr;

    /* A device that is being removed still answers, but is no longer listed. */
    if (!device_exists(port->name.device, error) ||
        ibv_query_port(port->device->context, port->name.number, &attr))
        return fail(error, "the device %s was removed or has failed; see dmesg", port->name.device);
    return check_state(port, &attr, error);
}

static bool describe_port(struct port *port, struct error *error)
{
    const struct ibv_device *device = port->device->context->device;
    const struct locality place = locality_of(device);
    struct capabilities *c = &port->capabilities;

    if (ibv_query_port(port->device->context, port->name.number, &port->attr))
        return fail(error, "%s has no port %u", port->name.device, port->name.number);
    *c = port->device->capabilities;
    text_copy(c->device, sizeof c->device, port_name_show(&port->name).text);
    c->link_layer = link_layer_of(device, &port->attr);
    c->port_mtu = max64(mtu_bytes(port->attr.active_mtu), 256);
    c->mtu = c->port_mtu;
    /* siw reports 0 or all ones to mean no limit. */
    c->max_message = port->attr.max_msg_sz ? port->attr.max_msg_sz : INT32_MAX;
    c->line_mbit = line_mbit_of(device, port->name.number, &port->attr);
    c->bond_members = bond_members_of(device, port->name.number, &port->attr);
    c->pcie_mbit = place.pcie.mbit;
    c->numa_node = place.numa_node;
    text_copy(port->near_cpus, sizeof port->near_cpus, place.near_cpus);
    return check_state(port, &port->attr, error);
}

static bool open_active_port(struct port *port, struct port_name name, struct ibv_context *context,
                             struct error *error)
{
    *port = (struct port){.device = device_acquire(name.device, context, error), .name = name};
    if (!port->device)
        return false;
    const uint8_t last = name.number ? name.number : port->device->attr.phys_port_cnt;
    for (unsigned number = name.number ? name.number : 1; number <= last; number++) {
        struct error why;

        port->name.number = (uint8_t)number;
        if (describe_port(port, &why))
            return true;
        if (number == last)
            *error = why;
    }
    port_close(port);
    return false;
}

bool port_adopt(struct port *port, struct ibv_context *context, uint8_t number, struct error *error)
{
    return open_active_port(port, port_name_of(context, number), context, error);
}

bool port_open(struct port *port, const char *text, struct error *error)
{
    struct port_name name;
    struct error why;
    bool found = false;

    if (!port_name_parse(text, &name))
        return fail(error, "a device is named as NAME or NAME:PORT, not '%s'", text);
    if (*name.device)
        return open_active_port(port, name, NULL, error);
    if (!any_device(error))
        return false;
    out_of_memory(&why);
    struct ibv_device **list = ibv_get_device_list(NULL);
    for (size_t i = 0; list && list[i] && !found; i++) {
        text_copy(name.device, sizeof name.device, list[i]->name);
        found = open_active_port(port, name, NULL, &why);
    }
    if (list)
        ibv_free_device_list(list);
    if (!found)
        *error = why;
    return found;
}

void port_close(struct port *port)
{
    device_release(port->device);
    port->device = NULL;
}

static int gid_score(const struct ibv_gid_entry *entry, const union address *own, bool prefer_ipv6)
{
    union address gid = address_wildcard(AF_INET6, 0);

    memcpy(&gid.v6.sin6_addr, entry->gid.raw, sizeof entry->gid.raw);
    const bool is_local = IN6_IS_ADDR_LINKLOCAL(&gid.v6.sin6_addr);
    gid = address_from(&gid.any);
    const bool is_ipv6 = gid.any.sa_family == AF_INET6;
    const bool is_own =
        (is_ipv6 || !prefer_ipv6) && subnet_holds(&(struct subnet){gid, is_ipv6 ? 128 : 32}, own);
    return 1 + 8 * is_own + 4 * !is_local + 2 * (is_ipv6 == prefer_ipv6) +
           (entry->gid_type == IBV_GID_TYPE_ROCE_V2);
}

static void take_gid(struct port *port, const struct ibv_gid_entry *entry)
{
    port->gid_index = (int)entry->gid_index;
    port->gid = entry->gid;
    port->capabilities.steers_by_flow_label =
        entry->gid_type == IBV_GID_TYPE_ROCE_V2 && !port->device->quirks->ignores_flow_label;
    if (!if_indextoname(entry->ndev_ifindex, port->netdev))
        *port->netdev = '\0';
}

void port_use_gid(struct port *port, int index)
{
    struct ibv_gid_entry *list;
    const size_t count = gids_list(port->device->context, &list);

    port->gid_index = index;
    for (size_t i = 0; i < count; i++)
        if (list[i].port_num == port->name.number && (int)list[i].gid_index == index)
            take_gid(port, &list[i]);
    free(list);
}

bool port_choose_gid(struct port *port, int64_t index, const union address *own, bool prefer_ipv6,
                     struct error *error)
{
    const bool is_roce = port->capabilities.link_layer == LINK_LAYER_ROCE;
    struct ibv_gid_entry *list;
    const size_t count = gids_list(port->device->context, &list);
    size_t elsewhere = 0;
    int best = 0;

    for (const struct ibv_gid_entry *entry = list; entry < list + count; entry++) {
        const int score = is_roce ? gid_score(entry, own, prefer_ipv6) : 1;

        if (entry->port_num != port->name.number || (index != UNSET && index != entry->gid_index) ||
            score <= best)
            continue;
        if (index == UNSET && !gid_is_in_this_namespace(entry)) {
            elsewhere++;
            continue;
        }
        best = score;
        take_gid(port, entry);
    }
    free(list);
    if (best || (index == UNSET && port->capabilities.link_layer == LINK_LAYER_IWARP))
        return true;
    if (elsewhere)
        return fail(error, "%s " NO_GID_IN_NAMESPACE, port->capabilities.device);
    return fail(error, "%s has no GID%s; 'rdmabench devices' lists them", port->capabilities.device,
                index == UNSET ? "" : phrase(" at index %d", (int)index).text);
}
