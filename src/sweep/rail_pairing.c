#include "sweep/rail_pairing.h"

#include <stdio.h>
#include <string.h>

static bool is_used(const struct pairing *pairing, const struct port_name *port)
{
    for (size_t i = 0; i < pairing->used_count; i++)
        if (!strcmp(pairing->used[i].device, port->device) && pairing->used[i].number == port->number)
            return true;
    return false;
}

/* Every link has the same link-local subnet, so that subnet does not pair ports. */
static bool shares_subnet(const struct rdma_address *own, const union address *peer)
{
    return subnet_holds(&own->subnet, peer) &&
           (peer->any.sa_family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&peer->v6.sin6_addr));
}

const struct rdma_address *pairing_take(struct pairing *pairing, const union address *peer)
{
    const struct rdma_address *best = NULL;

    for (const struct rdma_address *own = pairing->own; own < pairing->own + pairing->own_count; own++)
        if (shares_subnet(own, peer) && !is_used(pairing, &own->port) &&
            (!best || !strcmp(address_host(&own->subnet.address).text, address_host(peer).text)))
            best = own;
    if (best)
        pairing->used[pairing->used_count++] = best->port;
    return best;
}

static bool is_usable_port(const struct remote_port *port, const struct remote_port *taken, size_t count,
                           const struct pairing *pairing)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(taken[i].port, port->port))
            return false;
    for (size_t i = 0; i < pairing->own_count; i++)
        if (shares_subnet(&pairing->own[i], &port->address))
            return true;
    return false;
}

size_t server_ports_parse(const char *text, const struct pairing *pairing, struct remote_port *ports,
                          size_t limit)
{
    char address[NAME_SIZE], state[8];
    struct subnet parsed;
    struct remote_port port;
    size_t count = 0;

    while (count < limit) {
        int length = 0;

        if (sscanf(text, "%63s %63s %7[a-z];%n", port.port, address, state, &length) != 3 || !length)
            break;
        text += length;
        port.active = !strcmp(state, "up");
        if (!subnet_parse(address, &parsed))
            continue;
        port.address = parsed.address;
        if (is_usable_port(&port, ports, count, pairing))
            ports[count++] = port;
    }
    return count;
}
