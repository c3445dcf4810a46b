/* What a port and its PCIe link can carry, and where its device lies in the machine. */
#ifndef VERBS_RATES_H
#define VERBS_RATES_H

#include "util/netdev.h"

#include <infiniband/verbs.h>

enum { NEAR_CPUS_SIZE = 4096 }; /* some machines number their CPUs 0,2,4,... */

/* The numbers are UNSET and 0 where sysfs says nothing. */
struct pcie_link {
    int64_t mbit, width;
    double gt_per_s;
};

struct locality {
    int64_t numa_node;
    char near_cpus[NEAR_CPUS_SIZE];
    struct pcie_link pcie;               /* the narrowest on the way to the root */
    struct pcie_link card_max, slot_max; /* what the lower and the upper end of that link are built for */
    char pcie_address[16];               /* of its lower end: the NIC, or a switch above it */
};

struct locality locality_of(const struct ibv_device *device);

/* That of an Ethernet port itself, not of a VLAN on it. Its name is empty if there is none. */
struct netdev base_netdev_of(const struct ibv_device *device, uint8_t number);

/* What the port can carry after line coding, over all active members of a bond. UNSET if it is unknown. */
int64_t line_mbit_of(const struct ibv_device *device, uint8_t number, const struct ibv_port_attr *attr);

/* UNSET unless the port is a bond of several active members. */
int64_t bond_members_of(const struct ibv_device *device, uint8_t number, const struct ibv_port_attr *attr);

#endif
