#include "run/rail_pairing.h"
#include "util/route.h"

#include <stdio.h>
#include <string.h>

static bool is_used(const struct pairing *pairing, const struct port_name *port)
{
    for (size_t i = 0; i < pairing->used_count; i++)
        if (!strcmp(pairing->used[i].device, port->device) && pairing->used[i].number == port->number)
            return true;
    return false;
}

const struct rdma_address *pairing_take(struct pairing *pairing, const union address *peer,
                                        const char *peer_port)
{
    const struct rdma_address *best = NULL;
    int best_score = -1;

    for (const struct rdma_address *own = pairing->own; own < pairing->own + pairing->own_count; own++) {
        const int closeness = route_closeness(&own->subnet, own->netdev, peer);
        const bool is_namesake =
            closeness < SAME_SUBNET && !strcmp(port_name_show(&own->port).text, peer_port);
        const int score = 2 * closeness + is_namesake;

        if (closeness >= pairing->least_closeness && score > best_score && !is_used(pairing, &own->port)) {
            best = own;
            best_score = score;
        }
    }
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
        if (route_closeness(&pairing->own[i].subnet, pairing->own[i].netdev, &port->address) >=
            pairing->least_closeness)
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
