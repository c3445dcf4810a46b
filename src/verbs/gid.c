/* Lists a device's GIDs, through verbs or from sysfs. */
#include "verbs/gid.h"

#include "util/sysfs.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <string.h>

/* What one answer from the kernel holds. */
enum { MAX_GIDS = UINT16_MAX / sizeof(struct ibv_gid_entry) };

static void read_roce_attributes(const struct ibv_device *device, struct ibv_gid_entry *entry)
{
    char type[32], netdev[IF_NAMESIZE + 1];

    sysfs_text(type, sizeof type, "%s/ports/%u/gid_attrs/types/%u", device->ibdev_path, entry->port_num,
               entry->gid_index);
    sysfs_text(netdev, sizeof netdev, "%s/ports/%u/gid_attrs/ndevs/%u", device->ibdev_path, entry->port_num,
               entry->gid_index);
    entry->gid_type = strcmp(type, "RoCE v2") == 0 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
    entry->ndev_ifindex = if_nametoindex(netdev);
}

/* Appends to a list that has `count` entries, and returns the new count. */
static size_t add_gids_of_port(struct ibv_context *context, uint8_t port, struct ibv_gid_entry *list,
                               size_t count)
{
    struct ibv_port_attr attr;

    if (ibv_query_port(context, port, &attr))
        return count;

    const bool is_roce =
        attr.link_layer == IBV_LINK_LAYER_ETHERNET && context->device->transport_type != IBV_TRANSPORT_IWARP;

    for (int index = 0; index < attr.gid_tbl_len && count < MAX_GIDS; index++) {
        struct ibv_gid_entry entry = {.gid_index = (uint32_t)index, .port_num = port};

        if (ibv_query_gid(context, port, index, &entry.gid))
            continue;
        /* An unused entry is all zeros on RoCE, and only a subnet prefix on InfiniBand. */
        if (!entry.gid.global.interface_id && (!is_roce || !entry.gid.global.subnet_prefix))
            continue;
        if (is_roce)
            read_roce_attributes(context->device, &entry);
        list[count++] = entry;
    }
    return count;
}

/* For a libibverbs that cannot read the whole table. */
static size_t list_one_by_one(struct ibv_context *context, struct ibv_gid_entry *list)
{
    struct ibv_device_attr attr;
    size_t count = 0;

    if (ibv_query_device(context, &attr))
        return 0;
    for (unsigned port = 1; port <= attr.phys_port_cnt; port++)
        count = add_gids_of_port(context, (uint8_t)port, list, count);
    return count;
}

size_t gids_list(struct ibv_context *context, struct ibv_gid_entry **list)
{
    *list = malloc(MAX_GIDS * sizeof **list);
    if (!*list)
        return 0;
    if (!_ibv_query_gid_table)
        return list_one_by_one(context, *list);
    return (size_t)max64(_ibv_query_gid_table(context, *list, MAX_GIDS, 0, sizeof **list), 0);
}

/* A netdev gives a GID for each of its IP addresses, and a link-local one for its MAC address. */
static bool address_gives_gid(const struct sockaddr *address, const union ibv_gid *gid)
{
    uint8_t expected[sizeof gid->raw] = {0};

    if (address->sa_family == AF_INET6) {
        memcpy(expected, &((const struct sockaddr_in6 *)address)->sin6_addr, sizeof expected);
    } else if (address->sa_family == AF_INET) {
        expected[10] = 0xff;
        expected[11] = 0xff;
        memcpy(&expected[12], &((const struct sockaddr_in *)address)->sin_addr, 4);
    } else if (address->sa_family == AF_PACKET) {
        const uint8_t *mac = ((const struct sockaddr_ll *)address)->sll_addr;
        const uint8_t eui64[] = {mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};

        expected[0] = 0xfe;
        expected[1] = 0x80;
        memcpy(&expected[8], eui64, sizeof eui64);
    }
    return memcmp(expected, gid->raw, sizeof expected) == 0;
}

/* The netdev's index and name cannot tell, because each namespace has its own 2 and its own eth0. */
bool gid_is_in_this_namespace(const struct ibv_gid_entry *entry)
{
    struct ifaddrs *all;
    bool found = false;

    if (entry->gid_type == IBV_GID_TYPE_IB || getifaddrs(&all))
        return true;
    for (const struct ifaddrs *each = all; each && !found; each = each->ifa_next)
        found = each->ifa_addr && address_gives_gid(each->ifa_addr, &entry->gid);
    freeifaddrs(all);
    return found;
}

struct phrase gid_show(const struct ibv_gid_entry *entry)
{
    struct phrase text;

    inet_ntop(AF_INET6, entry->gid.raw, text.text, sizeof text.text);
    return text;
}

const char *gid_type_name(const struct ibv_gid_entry *entry)
{
    if (entry->gid_type == IBV_GID_TYPE_ROCE_V2)
        return "RoCE v2";
    if (entry->gid_type == IBV_GID_TYPE_ROCE_V1)
        return "RoCE v1";
    return "IB";
}
