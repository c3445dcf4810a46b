/* rdma_cm's addresses, ports and routes. Every address of this machine belongs to the one port. */
#include "cm_events.h"
#include "rig.h"

#include <sys/socket.h>
#include <unistd.h>

enum { FIRST_FREE_PORT = 32768, FREE_PORTS = 28000, MAX_BACKLOG = 1024, IPV4_GID = 3, IPV6_GID = 5 };

/* Both families keep the port in the same place. */
static size_t host_part(const struct sockaddr_in6 *address, const void **bytes)
{
    const bool is_ipv4 = address->sin6_family == AF_INET;

    *bytes = is_ipv4 ? (const void *)&((const struct sockaddr_in *)address)->sin_addr : &address->sin6_addr;
    return is_ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static bool is_wildcard(const struct sockaddr_in6 *address)
{
    const void *bytes;
    const size_t size = host_part(address, &bytes);

    return !memcmp(bytes, &in6addr_any, size);
}

static bool is_local(const struct sockaddr_in6 *address)
{
    struct sockaddr_in6 any_port = *address;
    const int fd = socket(address->sin6_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    any_port.sin6_port = 0;
    const bool found = fd >= 0 && !bind(fd, (struct sockaddr *)&any_port, sizeof any_port);
    if (fd >= 0)
        close(fd);
    return found;
}

static bool covers(const struct cm_id *id, const struct sockaddr_in6 *address)
{
    const void *own, *theirs;
    const size_t size = host_part(&id->source, &own);

    host_part(address, &theirs);
    if (id->source.sin6_port != address->sin6_port)
        return false;
    if (id->source.sin6_family != address->sin6_family)
        return id->source.sin6_family == AF_INET6 && !id->one_family && is_wildcard(&id->source);
    return is_wildcard(&id->source) || !memcmp(own, theirs, size);
}

static struct cm_id *next_holder(const struct cm_id *like, uint32_t *at)
{
    while (++*at < host->limit) {
        struct cm_id *id = object_at(CM_ID, *at);

        if (id && id != like && id->holds_port && id->space == like->space && node_is_alive(node_of(id)))
            return id;
    }
    return NULL;
}

static bool port_is_taken(const struct cm_id *id, bool may_share)
{
    const struct cm_id *other;

    for (uint32_t at = 0; (other = next_holder(id, &at));)
        if ((covers(other, &id->source) || covers(id, &other->source)) &&
            !(may_share && other->shares_port && other->state != CM_LISTENING))
            return true;
    return false;
}

struct cm_id *cm_listener_for(const struct cm_id *caller)
{
    struct cm_id *id;

    for (uint32_t at = 0; (id = next_holder(caller, &at));)
        if (id->state == CM_LISTENING && covers(id, &caller->destination))
            return id;
    return NULL;
}

static int bind_to(struct cm_id *id, const struct sockaddr_in6 *address)
{
    if (id->state != CM_IDLE)
        return EINVAL;
    if (address->sin6_family != AF_INET && address->sin6_family != AF_INET6)
        return EAFNOSUPPORT;
    if (!is_wildcard(address) && !is_local(address))
        return EADDRNOTAVAIL;
    id->source = *address;
    if (address->sin6_port && port_is_taken(id, id->shares_port))
        return EADDRINUSE;
    for (unsigned tries = 0; !address->sin6_port && (!tries || port_is_taken(id, false)); tries++) {
        if (tries == FREE_PORTS)
            return EADDRNOTAVAIL;
        id->source.sin6_port = htons((uint16_t)(FIRST_FREE_PORT + host->next_port++ % FREE_PORTS));
    }
    id->holds_port = true;
    id->state = CM_BOUND;
    return 0;
}

int cm_bind(struct cm_id *id, const void *message)
{
    return bind_to(id, &((const struct rdma_ucm_bind_ip *)message)->addr);
}

int cm_listen(struct cm_id *id, const void *message)
{
    const uint32_t backlog = ((const struct rdma_ucm_listen *)message)->backlog;
    const int status = id->state == CM_IDLE ? bind_to(id, &(struct sockaddr_in6){.sin6_family = AF_INET}) : 0;

    if (status || id->state != CM_BOUND)
        return status ?: EINVAL;
    if (port_is_taken(id, false))
        return EADDRINUSE;
    id->backlog = backlog && backlog < MAX_BACKLOG ? backlog : MAX_BACKLOG;
    id->state = CM_LISTENING;
    sysfs_mark_listener();
    return 0;
}

int cm_resolve_address(struct cm_id *id, const void *message)
{
    const struct rdma_ucm_resolve_ip *in = message;
    const struct sockaddr_in6 wildcard = {.sin6_family = in->dst_addr.sin6_family};
    const int status =
        id->state == CM_IDLE ? bind_to(id, in->src_addr.sin6_family ? &in->src_addr : &wildcard) : 0;

    if (status || id->state != CM_BOUND || id->source.sin6_family != in->dst_addr.sin6_family)
        return status ?: EINVAL;
    if (!is_local(&in->dst_addr)) {
        cm_announce(id, ADDRESS_ERROR, -EHOSTUNREACH);
        return 0;
    }
    id->destination = in->dst_addr;
    if (is_wildcard(&id->destination) && id->destination.sin6_family == AF_INET)
        ((struct sockaddr_in *)&id->destination)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else if (is_wildcard(&id->destination))
        id->destination.sin6_addr = in6addr_loopback;
    if (is_wildcard(&id->source)) {
        const in_port_t port = id->source.sin6_port;

        id->source = id->destination;
        id->source.sin6_port = port;
    }
    id->state = CM_ADDRESSED;
    cm_announce(id, ADDRESS_RESOLVED, 0);
    return 0;
}

int cm_resolve_route(struct cm_id *id, const void *message)
{
    (void)message;
    if (id->state != CM_ADDRESSED)
        return EINVAL;
    id->state = CM_ROUTED;
    cm_announce(id, ROUTE_RESOLVED, 0);
    return 0;
}

struct ib_uverbs_ah_attr cm_path(const struct cm_id *id)
{
    struct ib_uverbs_ah_attr path = {
        .dlid = port_attributes()->lid, .is_global = settings.roce, .port_num = 1};
    struct ibv_gid_entry entry;

    if (settings.roce) {
        path.grh.sgid_index = id->source.sin6_family == AF_INET ? IPV4_GID : IPV6_GID;
        path.grh.hop_limit = 64;
        path.grh.traffic_class = id->tos;
    }
    port_gid(path.grh.sgid_index, &entry);
    memcpy(path.grh.dgid, entry.gid.raw, sizeof path.grh.dgid);
    return path;
}

int cm_query_route(struct cm_id *id, const void *message)
{
    struct rdma_ucm_query_route_resp *out = pointer_to(((const struct rdma_ucm_query *)message)->response);
    const struct ib_uverbs_ah_attr path = cm_path(id);
    struct ib_user_path_rec *route = &out->ib_route[0];

    *out = (struct rdma_ucm_query_route_resp){.src_addr = id->source, .dst_addr = id->destination};
    if (id->state == CM_IDLE || is_wildcard(&id->source))
        return 0;
    out->node_guid = htobe64(NODE_GUID);
    out->port_num = 1;
    out->num_paths = id->state >= CM_ROUTED;
    *route = (struct ib_user_path_rec){.dlid = htons(path.dlid),
                                       .slid = htons(path.dlid),
                                       .reversible = 1,
                                       .mtu = port_attributes()->active_mtu,
                                       .pkey = 0xffff,
                                       .hop_limit = path.grh.hop_limit,
                                       .traffic_class = path.grh.traffic_class,
                                       .numb_path = 1,
                                       .packet_life_time = 18};
    memcpy(route->sgid, path.grh.dgid, sizeof route->sgid);
    memcpy(route->dgid, path.grh.dgid, sizeof route->dgid);
    return 0;
}
