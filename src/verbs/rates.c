#include "verbs/rates.h"

#include "util/base.h"
#include "util/sysfs.h"
#include "util/text.h"

#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

/* Keeps the link of this PCI function if it is the narrowest so far. */
static void consider_link(struct locality *place, const char *function)
{
    enum { QEMU_VENDOR = 0x1b36 }; /* its bridges report a link that does not exist */
    const int64_t width = sysfs_number("%s/current_link_width", function);
    char speed[32], vendor[16];

    sysfs_text(speed, sizeof speed, "%s/current_link_speed", function);
    sysfs_text(vendor, sizeof vendor, "%s/vendor", function);
    const double gt_per_s = strtod(speed, NULL);

    /* A virtual function reports a width of 0 or 255. */
    if (!(gt_per_s > 0) || width < 1 || width > 32 || strtol(vendor, NULL, 16) == QEMU_VENDOR)
        return;
    /* Before 8 GT/s, a byte takes ten bits. */
    const int64_t mbit = (int64_t)(gt_per_s * 1000 * (double)width * (gt_per_s < 8 ? 0.8 : 128.0 / 130));
    if (place->pcie_mbit != UNSET && place->pcie_mbit <= mbit)
        return;
    place->pcie_mbit = mbit;
    place->pcie_width = width;
    place->pcie_gt_per_s = gt_per_s;
}

/* In sysfs, the folder of a PCI function lies inside that of its bridge. */
static void find_narrowest_link(struct locality *place, const struct ibv_device *device)
{
    char link[PATH_MAX] = "", function[PATH_MAX];

    text_append(link, sizeof link, "%s/device", device->ibdev_path);
    if (!realpath(link, function))
        return;
    while (*function) {
        consider_link(place, function);
        *strrchr(function, '/') = '\0';
    }
}

struct locality locality_of(const struct ibv_device *device)
{
    struct locality place = {
        .numa_node = sysfs_number("%s/device/numa_node", device->ibdev_path),
        .pcie_width = UNSET,
        .pcie_mbit = UNSET,
    };

    find_narrowest_link(&place, device);
    if (place.numa_node != UNSET)
        sysfs_text(place.near_cpus, sizeof place.near_cpus, "%s/device/local_cpulist", device->ibdev_path);
    return place;
}

static int64_t member_mbit_of(const struct ibv_device *device, uint8_t number,
                              const struct ibv_port_attr *attr)
{
    enum { SDR, DDR, QDR, FDR10, FDR };
    static const int64_t lanes[] = {1, 4, 8, 12, 2};
    static const int64_t lane_mbit[] = {2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000};
    const size_t width = (size_t)__builtin_ctz(attr->active_width | 0x100U);
    const size_t speed = (size_t)__builtin_ctz(attr->active_speed | 0x100U);
    const int64_t by_sysfs = sysfs_number("%s/ports/%u/rate", device->ibdev_path, number);
    const int64_t named =
        width < COUNT_OF(lanes) && speed < COUNT_OF(lane_mbit) ? lanes[width] * lane_mbit[speed] : UNSET;

    /* These are named for their signalling rate. Ethernet ports borrow the names for their data rate. */
    if (named != UNSET && attr->link_layer != IBV_LINK_LAYER_ETHERNET) {
        if (speed <= QDR)
            return named * 8 / 10;
        if (speed == FDR)
            return lanes[width] * 13636; /* 14.0625 GBd in 64b/66b */
    }
    /* Lanes above 100 Gb/s do not fit the byte that verbs has for them. */
    return max64(named, by_sysfs > 0 ? 1000 * by_sysfs : UNSET);
}

/* The port reports the speed of one member, and the bond's netdev the sum. */
int64_t bond_members_of(const struct ibv_device *device, uint8_t number, const struct ibv_port_attr *attr)
{
    const char *class = strstr(device->ibdev_path, "/infiniband/");
    const int64_t member_mbit = member_mbit_of(device, number, attr);
    char netdev[IF_NAMESIZE + 1], mode[32];

    if (!class || member_mbit <= 0)
        return UNSET;
    const int length = (int)(class - device->ibdev_path);
    if (!sysfs_text(netdev, sizeof netdev, "%s/ports/%u/gid_attrs/ndevs/0", device->ibdev_path, number))
        return UNSET;
    sysfs_text(mode, sizeof mode, "%.*s/net/%s/bonding/mode", length, device->ibdev_path, netdev);
    if (!*mode || text_has_word(mode, "active-backup"))
        return UNSET;
    const int64_t members =
        sysfs_number("%.*s/net/%s/speed", length, device->ibdev_path, netdev) / member_mbit;
    return members > 1 ? members : UNSET;
}

int64_t line_mbit_of(const struct ibv_device *device, uint8_t number, const struct ibv_port_attr *attr)
{
    return member_mbit_of(device, number, attr) * or_default(bond_members_of(device, number, attr), 1);
}
