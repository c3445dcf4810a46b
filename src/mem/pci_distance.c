/* Finds devices in hwloc's PCI tree, and what lies between them. */
#include "mem/pci_distance.h"
#include "util/sysfs.h"

#include <hwloc.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

const char *const distance_names[] = {"same PCIe switch", "same host bridge", "same NUMA node",
                                      "other NUMA node", "distance unknown"};

/* Apart from the topology that pins threads, since reading the PCI tree is slow and few runs need it. */
static hwloc_topology_t tree;

static void load_tree(void)
{
    if (hwloc_topology_init(&tree))
        return;
    hwloc_topology_set_type_filter(tree, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(tree, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_flags(tree, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (hwloc_topology_load(tree))
        tree = NULL;
}

/* hwloc's own search compares depths, which I/O objects do not have. */
static hwloc_obj_t common_ancestor(hwloc_obj_t a, hwloc_obj_t b)
{
    for (; a; a = a->parent)
        for (hwloc_obj_t above = b; above; above = above->parent)
            if (above == a)
                return a;
    return NULL;
}

enum distance pci_distance(const char *a, const char *b)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_tree);
    if (!tree)
        return DISTANCE_UNKNOWN;

    const struct hwloc_obj *common =
        common_ancestor(hwloc_get_pcidev_by_busidstring(tree, a), hwloc_get_pcidev_by_busidstring(tree, b));

    if (!common)
        return DISTANCE_UNKNOWN;
    if (common->type == HWLOC_OBJ_BRIDGE)
        return common->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_HOST ? DISTANCE_HOST_BRIDGE
                                                                           : DISTANCE_SWITCH;
    return common->nodeset && hwloc_bitmap_weight(common->nodeset) > 1 ? DISTANCE_SYSTEM : DISTANCE_NODE;
}

size_t pci_bridges_between(const char *a, const char *b, struct phrase bridges[MAX_BRIDGES])
{
    size_t count = 0;

    if (pci_distance(a, b) != DISTANCE_SWITCH)
        return 0;
    hwloc_obj_t ends[2] = {hwloc_get_pcidev_by_busidstring(tree, a),
                           hwloc_get_pcidev_by_busidstring(tree, b)};
    const struct hwloc_obj *common = common_ancestor(ends[0], ends[1]);

    for (size_t i = 0; i < COUNT_OF(ends); i++)
        for (hwloc_obj_t bridge = ends[i]->parent; bridge != common && count < MAX_BRIDGES;
             bridge = bridge->parent) {
            const struct hwloc_pcidev_attr_s *pci = &bridge->attr->bridge.upstream.pci;

            bridges[count++] = phrase("%04x:%02x:%02x.%x", pci->domain, pci->bus, pci->dev, pci->func);
        }
    return count;
}

struct phrase pci_address_of(const struct ibv_device *device)
{
    char link[PATH_MAX] = "", target[PATH_MAX] = "";

    text_append(link, sizeof link, "%s/device", device->ibdev_path);
    if (readlink(link, target, sizeof target - 1) <= 0)
        return (struct phrase){""};
    return phrase("%s", basename(target));
}

size_t pci_addresses_of_active_nics(struct phrase *addresses, size_t most)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    size_t count = 0;

    for (size_t i = 0; list && list[i] && count < most; i++) {
        const int64_t state = sysfs_number("%s/ports/1/state", list[i]->ibdev_path);

        if (state == IBV_PORT_ACTIVE || state == UNSET)
            addresses[count++] = pci_address_of(list[i]);
    }
    if (list)
        ibv_free_device_list(list);
    return count;
}

/* One bit for each. */
static uint64_t nearest_gpus(const char *const *gpus, size_t count, const char *nic)
{
    enum distance least = DISTANCE_UNKNOWN;
    uint64_t bits = 0;

    for (size_t i = 0; i < count; i++) {
        const enum distance distance = pci_distance(gpus[i], nic);

        if (distance < least) {
            least = distance;
            bits = 0;
        }
        if (distance == least)
            bits |= UINT64_C(1) << i;
    }
    return bits;
}

size_t pci_choose_near(const char *const *gpus, size_t gpu_count, const struct phrase *nics, size_t nic_count,
                       const char *nic)
{
    uint64_t choices = nearest_gpus(gpus, gpu_count, nic);
    int earlier = 0;

    for (size_t i = 0; i < nic_count; i++)
        if (strcmp(nics[i].text, nic) < 0 && nearest_gpus(gpus, gpu_count, nics[i].text) == choices)
            earlier++;
    for (int turn = earlier % __builtin_popcountll(choices); turn; turn--)
        choices &= choices - 1;
    return (size_t)__builtin_ctzll(choices);
}
