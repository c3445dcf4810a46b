/* One active port of a device: what it can do, and the GID in use. */
#ifndef VERBS_PORT_H
#define VERBS_PORT_H

#include "verbs/addresses.h"
#include "verbs/device.h"
#include "verbs/gid.h"
#include "verbs/rates.h"

#include <infiniband/verbs.h>
#include <net/if.h>
#include <stdint.h>

/* Holds its device open. The last three members are set by port_choose_gid or port_use_gid; the rest is as
 * read at opening. */
struct port {
    struct device *device;
    struct port_name name;
    struct ibv_port_attr attr;
    struct capabilities capabilities;
    char near_cpus[NEAR_CPUS_SIZE];
    int gid_index;
    union ibv_gid gid;
    char netdev[IF_NAMESIZE]; /* of the GID, or empty */
};

bool port_adopt(struct port *port, struct ibv_context *context, uint8_t number, struct error *error);

/* NAME[:PORT]; what is left out is the first that is active. */
bool port_open(struct port *port, const char *name, struct error *error);
void port_close(struct port *port);

/* With no index: that of the given address, then routable before link-local, the wanted family first, then
 * RoCE v2. */
bool port_choose_gid(struct port *port, int64_t index, const union address *own, bool prefer_ipv6,
                     struct error *error);

/* For the GID that rdma_cm chose. */
void port_use_gid(struct port *port, int index);

bool port_is_active(const struct port *port, struct error *error);

enum link_layer link_layer_of(const struct ibv_device *device, const struct ibv_port_attr *attr);

static inline int64_t mtu_bytes(enum ibv_mtu mtu)
{
    return INT64_C(128) << mtu;
}

#endif
