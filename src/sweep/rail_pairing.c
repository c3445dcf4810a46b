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

/* Every link has the same link-local subnet, so that one pairs nothing. */
static bool leads_to(const struct rdma_address *own, const union address *peer)
{
    return subnet_holds(&own->subnet, peer) &&
           (peer->any.sa_family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&peer->v6.sin6_addr));
}

const struct rdma_address *pairing_take(struct pairing *pairing, const union address *peer)
{
    const struct rdma_address *best = NULL;

    for (const struct rdma_address *own = pairing->own; own < pairing->own + pairing->own_count; own++)
        if (leads_to(own, peer) && !is_used(pairing, &own->port) &&
            (!best || !strcmp(address_host(&own->subnet.address).text, address_host(peer).text)))
            best = own;
    if (best)
        pairing->used[pairing->used_count++] = best->port;
    return best;
}

static bool is_wanted(const struct offer *offer, const struct offer *taken, size_t count,
                      const struct pairing *pairing)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(taken[i].port, offer->port))
            return false;
    for (size_t i = 0; i < pairing->own_count; i++)
        if (leads_to(&pairing->own[i], &offer->address))
            return true;
    return false;
}

size_t offers_read(const char *text, const struct pairing *pairing, struct offer *offers, size_t most)
{
    char address[NAME_SIZE], state[8];
    struct subnet parsed;
    struct offer offer;
    size_t count = 0;

    for (int used = 0;
         count < most && sscanf(text, "%63s %63s %7[a-z];%n", offer.port, address, state, &used) == 3 && used;
         text += used, used = 0) {
        offer.active = !strcmp(state, "up");
        if (!subnet_parse(address, &parsed))
            continue;
        offer.address = parsed.address;
        if (is_wanted(&offer, offers, count, pairing))
            offers[count++] = offer;
    }
    return count;
}
