/* Without rdma_cm, the ends choose their own GIDs. These make the two choices fit each other. */
#ifndef SESSION_GID_CHOICE_H
#define SESSION_GID_CHOICE_H

#include "verbs/port.h"

enum { MAX_OFFERED_GIDS = 32 };

struct gid_offer {
    int index;
    bool is_v2;
    struct in6_addr gid;
};

/* The first is the one that the port has chosen. There are others only if the user named none. */
struct gid_offers {
    struct gid_offer list[MAX_OFFERED_GIDS];
    size_t count;
};

void gid_offers_of(const struct port *port, bool is_named, struct gid_offers *offers);

/* As "INDEX VERSION GID;" for each. Parsing stops at the first entry that is not of that form. */
void gid_offers_show(const struct gid_offers *offers, char *text, size_t size);
void gid_offers_parse(const char *text, struct gid_offers *offers);

/* Keeps each end's own choice if they are of one kind, or else finds a network that both ports have. By side.
 */
bool gid_offers_match(const struct gid_offers offers[2], bool may_change, struct gid_offer chosen[2],
                      struct error *error);

#endif
