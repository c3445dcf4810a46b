/* Connection manager identifiers, their channels and their addresses. */
#include "cm.h"

#include <netdb.h>

enum { FIRST_FREE_PORT = 32768, FREE_PORTS = 28000 };

struct cm_channel {
    struct rdma_event_channel rdma;
    struct events events;
    int users;
};

int cm_result(int error)
{
    if (error)
        errno = error;
    return error ? -1 : 0;
}

struct events *cm_events(struct rdma_event_channel *channel)
{
    return &((struct cm_channel *)channel)->events;
}

struct event *raise_cm_event(struct id *id, enum rdma_cm_event_type type, int status)
{
    struct event *event = add_event(cm_events(id->rdma.channel), &id->unacked);
    event->cm = (struct rdma_cm_event){.id = &id->rdma, .event = type, .status = status};
    return event;
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
    start_node();
    struct cm_channel *channel = new_object(sizeof *channel);
    channel->rdma.fd = open_events(&channel->events);
    return &channel->rdma;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    LOCK_DEVICE_UNTIL_RETURN;
    if (((struct cm_channel *)channel)->users) {
        violation(0, "rdma_destroy_event_channel: an id still uses it");
        return;
    }
    close(channel->fd);
    free_object(channel);
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
    struct ibv_context **list = calloc(2, sizeof(void *));
    require(list, "calloc");
    list[0] = cm_context();
    if (num_devices)
        *num_devices = 1;
    return list;
}

void rdma_free_devices(struct ibv_context **list)
{
    free(list);
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
                   enum rdma_port_space ps)
{
    LOCK_DEVICE_UNTIL_RETURN;
    if (!channel || ps != RDMA_PS_TCP)
        return cm_result(EOPNOTSUPP);
    struct id *own = new_object(sizeof *own);
    *own = (struct id){.rdma = {.channel = channel, .context = context, .ps = ps, .qp_type = IBV_QPT_RC},
                       .ports = {-1, -1},
                       .link = -1,
                       .ack_timeout = 14};
    ((struct cm_channel *)channel)->users++;
    *id = &own->rdma;
    return 0;
}

static void free_id(struct id *id)
{
    close_socket(&id->ports[0]);
    close_socket(&id->ports[1]);
    close_socket(&id->link);
    ((struct cm_channel *)id->rdma.channel)->users--;
    free_object(id);
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
    struct id *own = (struct id *)id;
    if (await_acks(&own->unacked, "rdma_destroy_id"))
        return cm_result(EBUSY);
    LOCK_DEVICE_UNTIL_RETURN;
    if (id->qp)
        violation(0, "rdma_destroy_id before rdma_destroy_qp");
    for (struct event *event; (event = remove_event(cm_events(id->channel), &own->unacked)); free(event)) {
        struct id *unseen = (struct id *)event->cm.id;
        if (unseen != own) {
            drop_events(cm_events(id->channel), &unseen->unacked);
            free_id(unseen);
        }
    }
    free_id(own);
    return 0;
}

int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
    struct id *own = (struct id *)id;
    if (await_acks(&own->unacked, "rdma_migrate_id"))
        return cm_result(EBUSY);
    LOCK_DEVICE_UNTIL_RETURN;
    if (!channel || own->stage == LISTENING)
        return cm_result(EOPNOTSUPP);
    for (struct event *event;
         channel != id->channel && (event = remove_event(cm_events(id->channel), &own->unacked));)
        append_event(cm_events(channel), event);
    ((struct cm_channel *)id->channel)->users--;
    ((struct cm_channel *)channel)->users++;
    id->channel = channel;
    return 0;
}

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
    LOCK_DEVICE_UNTIL_RETURN;
    const bool is_byte = optname == RDMA_OPTION_ID_TOS || optname == RDMA_OPTION_ID_ACK_TIMEOUT;
    if (level != RDMA_OPTION_ID || optname > RDMA_OPTION_ID_ACK_TIMEOUT)
        return cm_result(ENOSYS);
    if (optlen != (is_byte ? 1 : sizeof(int)))
        return cm_result(
            violation(EINVAL, "rdma_set_option: option %d is not %zu bytes long", optname, optlen));
    if (optname == RDMA_OPTION_ID_ACK_TIMEOUT)
        ((struct id *)id)->ack_timeout = *(const uint8_t *)optval;
    if (optname == RDMA_OPTION_ID_AFONLY)
        ((struct id *)id)->one_family = *(const int *)optval;
    return 0;
}

static size_t address_size(const struct sockaddr *address)
{
    return address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

static bool is_wildcard(const struct sockaddr *address)
{
    return address->sa_family == AF_INET
               ? !((const struct sockaddr_in *)address)->sin_addr.s_addr
               : IN6_IS_ADDR_UNSPECIFIED(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

static bool is_loopback(const struct sockaddr *address)
{
    return address->sa_family == AF_INET
               ? ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127
               : IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

const char *port_kind(sa_family_t family)
{
    return family == AF_INET ? "port4" : "port6";
}

void attach_device(struct id *id)
{
    id->rdma.verbs = cm_context();
    id->rdma.port_num = 1;
}

static bool claim_port(struct id *id, const struct sockaddr *address, uint16_t port)
{
    const bool both = address->sa_family == AF_INET6 && is_wildcard(address) && !id->one_family;
    id->ports[0] = named_socket(port_kind(address->sa_family), port, true);
    if (id->ports[0] >= 0 && both && (id->ports[1] = named_socket(port_kind(AF_INET), port, true)) < 0)
        close_socket(&id->ports[0]);
    return id->ports[0] >= 0;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
    LOCK_DEVICE_UNTIL_RETURN;
    static unsigned guesses;
    struct id *own = (struct id *)id;
    if (addr->sa_family != AF_INET && addr->sa_family != AF_INET6)
        return cm_result(EAFNOSUPPORT);
    if (own->stage != IDLE || !(is_wildcard(addr) || is_loopback(addr)))
        return cm_result(own->stage != IDLE ? EINVAL : EADDRNOTAVAIL);
    const uint16_t asked = ntohs(((const struct sockaddr_in *)addr)->sin_port);
    for (int tries = asked ? 1 : FREE_PORTS; tries; tries--) {
        const uint16_t port =
            asked ? asked : (uint16_t)(FIRST_FREE_PORT + (self.lid * 16U + guesses++) % FREE_PORTS);
        if (!claim_port(own, addr, port))
            continue;
        memcpy(&id->route.addr.src_storage, addr, address_size(addr));
        id->route.addr.src_sin.sin_port = htons(port);
        if (is_loopback(addr))
            attach_device(own);
        own->stage = BOUND;
        return 0;
    }
    return -1;
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
    return id->route.addr.src_sin.sin_port;
}

__be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
    return id->route.addr.dst_sin.sin_port;
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
                      int timeout_ms)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct id *own = (struct id *)id;
    struct rdma_addr *route = &id->route.addr;
    struct sockaddr_in6 any = {.sin6_family = dst_addr->sa_family};
    (void)timeout_ms;
    if (own->stage == IDLE &&
        rdma_bind_addr(id, src_addr && src_addr->sa_family ? src_addr : (struct sockaddr *)&any))
        return -1;
    if (own->stage != BOUND || route->src_addr.sa_family != dst_addr->sa_family)
        return cm_result(EINVAL);
    if (!is_loopback(dst_addr)) {
        raise_cm_event(own, RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
        return 0;
    }
    memcpy(&route->dst_storage, dst_addr, address_size(dst_addr));
    if (is_wildcard(&route->src_addr)) {
        const __be16 port = rdma_get_src_port(id);
        route->src_storage = route->dst_storage;
        route->src_sin.sin_port = port;
    }
    attach_device(own);
    own->stage = ADDRESSED;
    raise_cm_event(own, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    take_time(settings.route_us);
    LOCK_DEVICE_UNTIL_RETURN;
    struct id *own = (struct id *)id;
    (void)timeout_ms;
    if (own->stage != ADDRESSED)
        return cm_result(violation(EINVAL, "rdma_resolve_route: the address is not resolved"));
    own->stage = ROUTED;
    raise_cm_event(own, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
    return 0;
}

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
                     struct rdma_addrinfo **res)
{
    const bool passive = hints && hints->ai_flags & RAI_PASSIVE;
    const struct addrinfo wanted = {.ai_flags = passive ? AI_PASSIVE : 0,
                                    .ai_family = hints ? hints->ai_family : 0};
    struct addrinfo *found;
    const int error = getaddrinfo(node, service, &wanted, &found);
    if (error)
        return error;
    struct rdma_addrinfo *info = *res = calloc(1, sizeof *info + found->ai_addrlen);
    require(info, "calloc");
    *info = (struct rdma_addrinfo){hints ? hints->ai_flags : 0, found->ai_family, IBV_QPT_RC,
                                   .ai_port_space = RDMA_PS_TCP};
    *(passive ? &info->ai_src_addr : &info->ai_dst_addr) =
        memcpy(info + 1, found->ai_addr, found->ai_addrlen);
    *(passive ? &info->ai_src_len : &info->ai_dst_len) = found->ai_addrlen;
    freeaddrinfo(found);
    return 0;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
    free(res);
}
