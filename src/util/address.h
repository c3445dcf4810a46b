/* IPv4 and IPv6 addresses and subnets. */
#ifndef UTIL_ADDRESS_H
#define UTIL_ADDRESS_H

#include "util/error.h"
#include "util/text.h"

#include <netinet/in.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct subnet {
    union address address;
    int bits;
};

enum { MAX_HOST_ADDRESSES = 8 };

struct address_list {
    union address addresses[MAX_HOST_ADDRESSES];
    size_t count;
};

bool address_lookup(const char *host, uint16_t port, struct address_list *found, struct error *error);
union address address_from(const struct sockaddr *address);
union address address_wildcard(sa_family_t family, uint16_t port);
socklen_t address_size(const union address *address);
uint16_t address_port(const union address *address);
void address_set_port(union address *address, uint16_t port);
struct phrase address_host(const union address *address);
struct phrase address_show(const union address *address); /* with its port */

bool address_same_host(const union address *a, const union address *b); /* whatever their ports */
bool address_is_link_local(const union address *address);

/* Neither loopback, link-local nor private, nor in the subnet of one of this host's netdevs. */
bool address_is_public(const union address *address);

bool subnet_parse(const char *text, struct subnet *subnet);
struct subnet subnet_from(const struct sockaddr *address, const struct sockaddr *mask);
bool subnet_holds(const struct subnet *subnet, const union address *address);

#endif
