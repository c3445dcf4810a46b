/* Asks the kernel's routing table over netlink. */
#include "util/route.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Linux 4.13: answer with the route that matched. Older kernels ignore it, and give the full length. */
enum { FIB_MATCH = 0x2000 };

struct route_message {
    struct nlmsghdr header;
    struct rtmsg route;
    uint8_t attributes[1024];
};

static void add_attribute(struct route_message *message, uint16_t type, const void *value, size_t size)
{
    const struct rtattr attribute = {.rta_len = (uint16_t)RTA_LENGTH(size), .rta_type = type};
    uint8_t *end = (uint8_t *)message + message->header.nlmsg_len;

    memcpy(end, &attribute, sizeof attribute);
    memcpy(end + sizeof attribute, value, size);
    message->header.nlmsg_len += (uint32_t)RTA_SPACE(size);
}

static void add_address(struct route_message *message, uint16_t type, const union address *address)
{
    if (address->any.sa_family == AF_INET)
        add_attribute(message, type, &address->v4.sin_addr, sizeof address->v4.sin_addr);
    else
        add_attribute(message, type, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
}

/* Given a netdev and no route, the kernel supposes that the peer is on the link. A gateway shows a real
 * route. */
static bool has_gateway(const struct route_message *answer, size_t size)
{
    struct rtattr attribute;

    for (size_t at = offsetof(struct route_message, attributes); at + sizeof attribute <= size;
         at += RTA_ALIGN(attribute.rta_len)) {
        memcpy(&attribute, (const uint8_t *)answer + at, sizeof attribute);
        if (attribute.rta_type == RTA_GATEWAY || attribute.rta_type == RTA_MULTIPATH)
            return true;
        if (attribute.rta_len < sizeof attribute)
            break;
    }
    return false;
}

static int routed_closeness(const union address *own, uint32_t netdev_index, const union address *peer)
{
    const uint8_t bits = peer->any.sa_family == AF_INET ? 32 : 128;
    struct route_message message = {
        .header = {.nlmsg_len = offsetof(struct route_message, attributes),
                   .nlmsg_type = RTM_GETROUTE,
                   .nlmsg_flags = NLM_F_REQUEST},
        .route = {.rtm_family = (uint8_t)peer->any.sa_family,
                  .rtm_dst_len = bits,
                  .rtm_src_len = bits,
                  .rtm_flags = FIB_MATCH},
    };
    const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    ssize_t size = -1;

    if (fd < 0)
        return UNREACHABLE;
    add_address(&message, RTA_DST, peer);
    add_address(&message, RTA_SRC, own);
    add_attribute(&message, RTA_OIF, &netdev_index, sizeof netdev_index);
    /* The kernel has answered by the time that send returns. */
    if (send(fd, &message, message.header.nlmsg_len, 0) > 0)
        size = recv(fd, &message, sizeof message, MSG_DONTWAIT);
    close(fd);
    if (size <= 0 || message.header.nlmsg_type != RTM_NEWROUTE || !has_gateway(&message, (size_t)size))
        return UNREACHABLE;
    return ROUTED + message.route.rtm_dst_len;
}

int route_closeness(const struct subnet *own, const char *netdev, const union address *peer)
{
    const uint32_t netdev_index = if_nametoindex(netdev);

    /* Every link has the same link-local subnet, so such an address says nothing of where the peer is. */
    if (own->address.any.sa_family != peer->any.sa_family || address_is_link_local(peer) ||
        address_is_link_local(&own->address))
        return UNREACHABLE;
    if (address_same_host(&own->address, peer))
        return SAME_ADDRESS;
    if (subnet_holds(own, peer))
        return SAME_SUBNET;
    return netdev_index ? routed_closeness(&own->address, netdev_index, peer) : UNREACHABLE;
}
