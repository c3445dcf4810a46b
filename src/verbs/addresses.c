/* Parses port names, and asks rdma_cm which port has each IP address. */
#include "verbs/addresses.h"

#include "util/units.h"
#include "verbs/access.h"
#include "verbs/port.h"

#include <ifaddrs.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <string.h>

enum { NAMED_AT_MOST = 4 };

bool any_device(struct error *error)
{
    return device_exists("", error);
}

bool port_name_parse(const char *text, struct port_name *name)
{
    const char *colon = strchr(text, ':');
    int64_t number = 0;

    text_copy(name->device, sizeof name->device, text);
    name->device[strcspn(name->device, ":")] = '\0';
    name->number = 0;
    if (!colon)
        return true;
    if (!parse_count(colon + 1, &number))
        return false;
    name->number = (uint8_t)number;
    return number >= 1 && number <= UINT8_MAX;
}

bool port_name_matches(const struct port_name *name, const char *text)
{
    struct port_name wanted;

    if (!port_name_parse(text, &wanted))
        return false;
    if (*wanted.device && strcmp(wanted.device, name->device) != 0)
        return false;
    return !wanted.number || wanted.number == name->number;
}

bool device_exists(const char *text, struct error *error)
{
    int count = 0;
    struct ibv_device **list = ibv_get_device_list(&count);
    struct port_name wanted;
    char names[200] = "";
    bool found = false;

    port_name_parse(text, &wanted);
    for (int i = 0; list && i < count; i++) {
        found |= !*wanted.device || !strcmp(wanted.device, list[i]->name);
        if (i < 2 * NAMED_AT_MOST)
            text_append(names, sizeof names, "%s%s", i ? ", " : "", list[i]->name);
    }
    if (list)
        ibv_free_device_list(list);
    if (!*names)
        return explain_no_device(error);
    if (!found)
        return fail_with(error, ERROR_NO_DEVICE, "there is no RDMA device '%s'; this machine has %s%s",
                         wanted.device, names,
                         count > 2 * NAMED_AT_MOST ? " and more: see 'rdmabench devices'" : "");
    return true;
}

bool device_lacks_cm(const char *text)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    const size_t length = strcspn(text, ":,");
    size_t with = 0, without = 0;

    for (struct ibv_device **device = list; device && *device; device++) {
        const char *name = (*device)->name;

        if (length && (strlen(name) != length || strncmp(name, text, length) != 0))
            continue;
        if (device_is_efa(*device))
            without++;
        else
            with++;
    }
    if (list)
        ibv_free_device_list(list);
    return without && !with;
}

struct port_name port_name_of(const struct ibv_context *context, uint8_t number)
{
    struct port_name name = {.number = number};

    text_copy(name.device, sizeof name.device, context->device->name);
    return name;
}

struct phrase port_name_show(const struct port_name *name)
{
    return name->number > 1 ? phrase("%s:%u", name->device, name->number) : phrase("%s", name->device);
}

/* Asking rdma_cm to bind gives the right answer for RoCE, iWARP, IPoIB, VLANs and bonds alike. */
static bool find_port_of(struct rdma_event_channel *channel, const struct ifaddrs *entry,
                         struct rdma_address *found)
{
    struct ibv_port_attr attr;
    struct rdma_cm_id *id;

    if (!entry->ifa_addr || !entry->ifa_netmask)
        return false;
    if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6)
        return false;
    if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP))
        return false;
    const bool bound = !rdma_bind_addr(id, entry->ifa_addr) && id->verbs;
    if (bound) {
        found->port = port_name_of(id->verbs, id->port_num);
        found->subnet = subnet_from(entry->ifa_addr, entry->ifa_netmask);
        if (!ibv_query_port(id->verbs, id->port_num, &attr)) {
            found->active = attr.state == IBV_PORT_ACTIVE;
            found->link_layer = link_layer_of(id->verbs->device, &attr);
            found->line_mbit = line_mbit_of(id->verbs->device, id->port_num, &attr);
        }
        text_copy(found->netdev, sizeof found->netdev, entry->ifa_name);
    }
    rdma_destroy_id(id);
    return bound;
}

enum { RANK_IPV4, RANK_IPV6, RANK_LINK_LOCAL, RANK_PORT_DOWN };

/* Lower is better. */
static int preference(const struct rdma_address *entry)
{
    const union address *address = &entry->subnet.address;
    const int base = entry->active ? 0 : RANK_PORT_DOWN;

    if (address->any.sa_family == AF_INET)
        return base + RANK_IPV4;
    if (IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))
        return base + RANK_LINK_LOCAL;
    return base + RANK_IPV6;
}

static int best_first(const void *left, const void *right)
{
    const struct rdma_address *a = left, *b = right;
    const int by_kind = preference(a) - preference(b);
    const int by_name = strverscmp(a->port.device, b->port.device);

    if (by_kind)
        return by_kind;
    if (by_name)
        return by_name;
    return a->port.number - b->port.number;
}

size_t addresses_list(struct rdma_address **list)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct ifaddrs *all = NULL;
    size_t most = 1, count = 0;

    if (channel && getifaddrs(&all))
        all = NULL;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        most++;
    *list = calloc(most, sizeof **list);
    for (const struct ifaddrs *entry = all; entry && *list; entry = entry->ifa_next)
        if (find_port_of(channel, entry, &(*list)[count]))
            count++;
    if (count)
        qsort(*list, count, sizeof **list, best_first);
    freeifaddrs(all);
    if (channel)
        rdma_destroy_event_channel(channel);
    return count;
}

bool address_on_device(const char *device, const union address *like, struct subnet *found)
{
    struct rdma_address *list;
    const size_t count = addresses_list(&list);
    int best = 0;

    for (size_t i = 0; i < count; i++) {
        const int score = 1 + (like && subnet_holds(&list[i].subnet, like));

        if (score > best && port_name_matches(&list[i].port, device)) {
            best = score;
            *found = list[i].subnet;
        }
    }
    free(list);
    return best;
}

struct advice address_advice(void)
{
    struct advice advice = {"this host's RDMA addresses are "};
    struct rdma_address *list;
    const size_t count = addresses_list(&list);
    size_t shown = 0;

    while (shown < count && shown < NAMED_AT_MOST) {
        if (shown && preference(&list[shown]) >= RANK_LINK_LOCAL)
            break;
        text_append(advice.text, sizeof advice.text, "%s%s (%s)", shown ? ", " : "",
                    address_host(&list[shown].subnet.address).text, port_name_show(&list[shown].port).text);
        shown++;
    }
    if (shown == NAMED_AT_MOST && count > shown)
        text_append(advice.text, sizeof advice.text, " and more: see 'rdmabench devices'");
    free(list);
    if (!count)
        return (struct advice){
            "no RDMA port here has an IP address: give one to its netdev, or use --tcp; a container needs "
            "the host's network (--network host, or hostNetwork: true), or a netdev of the port"};
    return advice;
}

void forget_removed_devices(void)
{
    struct ibv_context **list = rdma_get_devices(NULL);

    if (list)
        rdma_free_devices(list);
}
