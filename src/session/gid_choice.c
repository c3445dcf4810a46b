/* Lists a port's GIDs for the peer, and finds the pair that can reach each other. */
#include "session/gid_choice.h"

#include "config/point.h"
#include "util/units.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_offer(struct gid_offers *offers, int index, bool is_v2, const union ibv_gid *gid)
{
    struct gid_offer *offer = &offers->list[offers->count++];

    offer->index = index;
    offer->is_v2 = is_v2;
    memcpy(&offer->gid, gid->raw, sizeof offer->gid);
}

void gid_offers_of(const struct port *port, bool is_named, struct gid_offers *offers)
{
    struct ibv_gid_entry *list = NULL;
    const size_t count = is_named ? 0 : gids_list(port->device->context, &list);

    offers->count = 0;
    add_offer(offers, port->gid_index, is_on(port->capabilities.steers_by_flow_label), &port->gid);
    for (size_t i = 0; i < count && offers->count < MAX_OFFERED_GIDS; i++)
        if (list[i].port_num == port->name.number && (int)list[i].gid_index != port->gid_index &&
            gid_is_in_this_namespace(&list[i]))
            add_offer(offers, (int)list[i].gid_index, list[i].gid_type == IBV_GID_TYPE_ROCE_V2, &list[i].gid);
    free(list);
}

static struct phrase show_gid(const struct gid_offer *offer)
{
    struct phrase text;

    inet_ntop(AF_INET6, &offer->gid, text.text, sizeof text.text);
    return text;
}

void gid_offers_show(const struct gid_offers *offers, char *text, size_t size)
{
    for (const struct gid_offer *offer = offers->list; offer < offers->list + offers->count; offer++)
        text_append(text, size, "%d %s %s;", offer->index, offer->is_v2 ? "v2" : "v1", show_gid(offer).text);
}

void gid_offers_parse(const char *text, struct gid_offers *offers)
{
    char index[4], version[3], gid[INET6_ADDRSTRLEN];

    for (offers->count = 0; offers->count < MAX_OFFERED_GIDS; offers->count++) {
        struct gid_offer *offer = &offers->list[offers->count];
        int64_t number;
        int length = 0;

        if (sscanf(text, "%3s %2s %45[^;];%n", index, version, gid, &length) != 3 || !length)
            return;
        if (!parse_count(index, &number) || number > UINT8_MAX || inet_pton(AF_INET6, gid, &offer->gid) != 1)
            return;
        offer->index = (int)number;
        offer->is_v2 = !strcmp(version, "v2");
        text += length;
    }
}

static const char *network_of(const struct gid_offer *offer)
{
    if (IN6_IS_ADDR_V4MAPPED(&offer->gid))
        return "IPv4";
    return IN6_IS_ADDR_LINKLOCAL(&offer->gid) ? "link-local" : "IPv6";
}

static bool can_talk(const struct gid_offer *a, const struct gid_offer *b)
{
    return a->is_v2 == b->is_v2 && IN6_IS_ADDR_V4MAPPED(&a->gid) == IN6_IS_ADDR_V4MAPPED(&b->gid);
}

static bool are_of_one_kind(const struct gid_offer *a, const struct gid_offer *b)
{
    return a->is_v2 == b->is_v2 && !strcmp(network_of(a), network_of(b));
}

/* Routable before link-local, RoCE v2 before v1, and then the longer common prefix. */
static int score_of(const struct gid_offer *a, const struct gid_offer *b)
{
    int same_bytes = 0;

    if (!are_of_one_kind(a, b))
        return 0;
    while (same_bytes < 16 && a->gid.s6_addr[same_bytes] == b->gid.s6_addr[same_bytes])
        same_bytes++;
    return 1 + same_bytes + 32 * a->is_v2 + 64 * !IN6_IS_ADDR_LINKLOCAL(&a->gid);
}

static void choose_best_pair(const struct gid_offers offers[2], struct gid_offer chosen[2])
{
    int best = 0;

    for (size_t i = 0; i < offers[SIDE_CLIENT].count; i++)
        for (size_t k = 0; k < offers[SIDE_SERVER].count; k++) {
            const int score = score_of(&offers[SIDE_CLIENT].list[i], &offers[SIDE_SERVER].list[k]);

            if (score > best) {
                best = score;
                chosen[SIDE_CLIENT] = offers[SIDE_CLIENT].list[i];
                chosen[SIDE_SERVER] = offers[SIDE_SERVER].list[k];
            }
        }
}

bool gid_offers_match(const struct gid_offers offers[2], bool may_change, struct gid_offer chosen[2],
                      struct error *error)
{
    const struct gid_offer *client = &chosen[SIDE_CLIENT], *server = &chosen[SIDE_SERVER];

    if (!offers[SIDE_CLIENT].count || !offers[SIDE_SERVER].count)
        return fail(error, "the peer sent no valid GID");
    chosen[SIDE_CLIENT] = offers[SIDE_CLIENT].list[0];
    chosen[SIDE_SERVER] = offers[SIDE_SERVER].list[0];
    if (may_change && !are_of_one_kind(client, server))
        choose_best_pair(offers, chosen);
    if (can_talk(client, server))
        return true;
    return fail(error,
                "the GIDs are of different kinds: the client's %s (index %d) is %s on RoCE v%d, and the "
                "server's %s (index %d) is %s on RoCE v%d; %s",
                show_gid(client).text, client->index, network_of(client), 1 + client->is_v2,
                show_gid(server).text, server->index, network_of(server), 1 + server->is_v2,
                may_change ? "give both ports an address in one network"
                           : "name GIDs of one kind with --gid-index on both ends, or on neither");
}
