/* Looks up, shows, compares and classifies IP addresses. */
#include "util/address.h"

#include "util/units.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <string.h>

socklen_t address_size(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

/* An IPv4 peer of an IPv6 socket comes back as the IPv4 address that it is. */
union address address_from(const struct sockaddr *address)
{
    union address result = {.v6 = {.sin6_family = address->sa_family}};

    memcpy(&result, address, address_size(&result));
    if (address->sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&result.v6.sin6_addr))
        return result;
    union address plain = address_wildcard(AF_INET, address_port(&result));
    memcpy(&plain.v4.sin_addr, &result.v6.sin6_addr.s6_addr[12], sizeof plain.v4.sin_addr);
    return plain;
}

union address address_wildcard(sa_family_t family, uint16_t port)
{
    return (union address){.v6 = {.sin6_family = family, .sin6_port = htons(port)}};
}

uint16_t address_port(const union address *address)
{
    return ntohs(address->v4.sin_port);
}

void address_set_port(union address *address, uint16_t port)
{
    address->v4.sin_port = htons(port);
}

bool address_lookup(const char *host, uint16_t port, struct address_list *found, struct error *error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *list;
    char name[NI_MAXHOST];

    text_copy(name, sizeof name, host + (*host == '['));
    name[strcspn(name, "]")] = '\0';
    const int status = getaddrinfo(name, NULL, &hints, &list);
    if (status)
        return fail(error, "cannot find the host '%s': %s%s", host, gai_strerror(status),
                    strchr(host, ':') ? "; a port is given with --port" : "");
    found->count = 0;
    for (const struct addrinfo *entry = list; entry && found->count < MAX_HOST_ADDRESSES;
         entry = entry->ai_next) {
        union address *address = &found->addresses[found->count];

        *address = address_from(entry->ai_addr);
        address_set_port(address, port);
        found->count++;
    }
    freeaddrinfo(list);
    return true;
}

struct phrase address_host(const union address *address)
{
    struct phrase host = {"?"};

    getnameinfo(&address->any, address_size(address), host.text, sizeof host.text, NULL, 0, NI_NUMERICHOST);
    return host;
}

struct phrase address_show(const union address *address)
{
    return phrase("%.68s port %u", address_host(address).text, address_port(address));
}

static const uint8_t *bytes_of(const union address *address)
{
    return address->any.sa_family == AF_INET ? (const uint8_t *)&address->v4.sin_addr
                                             : address->v6.sin6_addr.s6_addr;
}

static int bits_of(const union address *address)
{
    return address->any.sa_family == AF_INET ? 32 : 128;
}

bool subnet_parse(const char *text, struct subnet *subnet)
{
    struct phrase copy = phrase("%s", text);
    char *length = copy.text;
    const char *host = strsep(&length, "/");
    const bool v6 = strchr(host, ':');
    union address *address = &subnet->address;

    *address = address_wildcard(v6 ? AF_INET6 : AF_INET, 0);
    int64_t bits = bits_of(address);
    if (length && (!parse_count(length, &bits) || bits > bits_of(address)))
        return false;
    subnet->bits = (int)bits;
    return inet_pton(address->any.sa_family, host,
                     v6 ? (void *)&address->v6.sin6_addr : &address->v4.sin_addr) == 1;
}

struct subnet subnet_from(const struct sockaddr *address, const struct sockaddr *mask)
{
    struct subnet subnet = {address_from(address), 0};
    const union address ones = address_from(mask);

    for (int i = 0; i < bits_of(&ones) / 8; i++)
        subnet.bits += __builtin_popcount(bytes_of(&ones)[i]);
    return subnet;
}

bool subnet_holds(const struct subnet *subnet, const union address *address)
{
    const uint8_t *a = bytes_of(&subnet->address), *b = bytes_of(address);
    const int whole = subnet->bits / 8, rest = subnet->bits % 8;

    return subnet->address.any.sa_family == address->any.sa_family && !memcmp(a, b, (size_t)whole) &&
           (!rest || !((a[whole] ^ b[whole]) >> (8 - rest)));
}

bool address_same_host(const union address *a, const union address *b)
{
    return subnet_holds(&(struct subnet){*a, a->any.sa_family == AF_INET ? 32 : 128}, b);
}

bool address_is_link_local(const union address *address)
{
    return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

static bool is_on_link(const union address *address)
{
    struct ifaddrs *all;
    bool found = false;

    if (getifaddrs(&all))
        return false;
    for (const struct ifaddrs *each = all; each && !found; each = each->ifa_next) {
        if (!each->ifa_addr || !each->ifa_netmask || each->ifa_addr->sa_family != address->any.sa_family)
            continue;
        const struct subnet subnet = subnet_from(each->ifa_addr, each->ifa_netmask);
        found = subnet_holds(&subnet, address);
    }
    freeifaddrs(all);
    return found;
}

bool address_is_public(const union address *address)
{
    static const char *const unrouted[] = {"127.0.0.0/8",    "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
                                           "169.254.0.0/16", "::1",        "fc00::/7",      "fe80::/10"};
    struct subnet subnet;

    for (size_t i = 0; i < COUNT_OF(unrouted); i++)
        if (subnet_parse(unrouted[i], &subnet) && subnet_holds(&subnet, address))
            return false;
    return !is_on_link(address);
}
