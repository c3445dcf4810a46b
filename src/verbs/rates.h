/* A port's line rate, and its device's place in the machine: PCIe link and NUMA node. */
#ifndef VERBS_RATES_H
#define VERBS_RATES_H

#include <infiniband/verbs.h>
#include <stdint.h>

enum { NEAR_CPUS_SIZE = 4096 }; /* some machines number their CPUs 0,2,4,... */

/* UNSET or empty where sysfs says nothing. The PCIe link is the narrowest on the way to the root. */
struct locality {
    int64_t numa_node, pcie_mbit, pcie_width;
    double pcie_gt_per_s;
    char near_cpus[NEAR_CPUS_SIZE];
};

struct locality locality_of(const struct ibv_device *device);

/* What the port can carry after line coding, over all active members of a bond. UNSET if it is unknown. */
int64_t line_mbit_of(const struct ibv_device *device, uint8_t number, const struct ibv_port_attr *attr);

/* UNSET unless the port is a bond of several active members. */
int64_t bond_members_of(const struct ibv_device *device, uint8_t number, const struct ibv_port_attr *attr);

#endif
