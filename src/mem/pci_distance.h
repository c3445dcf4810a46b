/* How far apart two devices are on the PCI tree. */
#ifndef MEM_PCI_DISTANCE_H
#define MEM_PCI_DISTANCE_H

#include "util/text.h"

#include <infiniband/verbs.h>

/* What lies between two PCI devices, the nearest first. */
enum distance { DISTANCE_SWITCH, DISTANCE_HOST_BRIDGE, DISTANCE_NODE, DISTANCE_SYSTEM, DISTANCE_UNKNOWN };

extern const char *const distance_names[];

/* Both are addresses such as 0000:3b:00.0. */
enum distance pci_distance(const char *a, const char *b);

enum { MAX_BRIDGES = 16 };

/* The addresses of the bridges on the way between two devices behind one PCIe switch. 0 for any other two. */
size_t pci_bridges_between(const char *a, const char *b, struct phrase bridges[MAX_BRIDGES]);

struct phrase pci_address_of(const struct ibv_device *device);

/* Returns how many there are. */
size_t pci_addresses_of_active_nics(struct phrase *addresses, size_t most);

/*
 * The index of a GPU that is nearest to the NIC. NICs with the same nearest GPUs take them in turn, in the
 * order of their addresses, so that separate processes choose differently without asking each other. At most
 * 64 GPUs.
 */
size_t pci_choose_near(const char *const *gpus, size_t gpu_count, const struct phrase *nics, size_t nic_count,
                       const char *nic);

#endif
