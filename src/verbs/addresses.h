/* Names of RDMA ports, and the IP addresses that belong to them. */
#ifndef VERBS_ADDRESSES_H
#define VERBS_ADDRESSES_H

#include "util/address.h"

#include <infiniband/verbs.h>
#include <net/if.h>

struct port_name {
    char device[NAME_SIZE];
    uint8_t number; /* 0: any */
};

/* An IP address that rdma_cm can use. */
struct rdma_address {
    struct port_name port;
    struct subnet subnet;
    char netdev[IF_NAMESIZE];
    bool active;
    int64_t link_layer, line_mbit;
};

struct advice {
    char text[256];
};

/* Ends a message about packets that do not arrive. */
#define ARP_HINT \
    "; where ports share a subnet, ARP may name the wrong one, as 'rdmabench check' on each end shows"

/* False, with how to get one, if this machine has no RDMA device. */
bool any_device(struct error *error);

/* The text is NAME[:PORT]; empty matches every port. */
bool port_name_parse(const char *text, struct port_name *name);
bool port_name_matches(const struct port_name *name, const char *text);
bool device_exists(const char *text, struct error *error);
struct port_name port_name_of(const struct ibv_context *context, uint8_t number);
struct phrase port_name_show(const struct port_name *name);

/* Of the devices that verbs can open, only EFA claims neither of the standard transports. */
static inline bool device_is_efa(const struct ibv_device *device)
{
    return device->transport_type != IBV_TRANSPORT_IB && device->transport_type != IBV_TRANSPORT_IWARP;
}

/* Is the first device of this list an EFA, which rdma_cm cannot use? For an empty list: is every device? */
bool device_lacks_cm(const char *text);

/* The best first: active ports, IPv4, then routable IPv6. The caller frees the list. */
size_t addresses_list(struct rdma_address **list);

/* The device's address that is most like the given one, which may be NULL. */
bool address_on_device(const char *device, const union address *like, struct subnet *found);

/* Names the addresses that would work. */
struct advice address_advice(void);

/* librdmacm keeps a removed device open, which holds up its removal, until it next lists devices. */
void forget_removed_devices(void);

#endif
