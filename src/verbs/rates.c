/* Reads line rates and PCIe links from sysfs, where verbs lacks them or has them wrong. */
#include "verbs/rates.h"

#include "util/sysfs.h"
#include "util/text.h"
#include "verbs/addresses.h"

#include <stdlib.h>
#include <string.h>

static const struct pcie_link unknown_link = {.mbit = UNSET, .width = UNSET};

/* The kind is "current" or "max". */
static struct pcie_link read_link(const char *function, const char *kind)
{
    enum { QEMU_VENDOR = 0x1b36 }; /* its bridges report a link that does not exist */
    const int64_t width = sysfs_number("%s/%s_link_width", function, kind);
    char speed[32], vendor[16];

    sysfs_text(speed, sizeof speed, "%s/%s_link_speed", function, kind);
    sysfs_text(vendor, sizeof vendor, "%s/vendor", function);
    const double gt_per_s = strtod(speed, NULL);

    /* A virtual function reports a width of 0 or 255. */
    if (!(gt_per_s > 0) || width < 1 || width > 32 || strtol(vendor, NULL, 16) == QEMU_VENDOR)
        return unknown_link;
    /* Before 8 GT/s, a byte takes ten bits. */
    const double coding = gt_per_s < 8 ? 0.8 : 128.0 / 130;
    return (struct pcie_link){(int64_t)(gt_per_s * 1000 * (double)width * coding), width, gt_per_s};
}

static bool resolve(const struct ibv_device *device, const char *link, char function[PATH_MAX])
{
    char name[PATH_MAX] = "";

    text_append(name, sizeof name, "%s/%s", device->ibdev_path, link);
    return realpath(name, function) != NULL;
}

/*
 * In sysfs, the folder of a PCI function lies inside that of its bridge. Both ends of a link report it, and
 * the way up meets the lower end first.
 */
static void find_narrowest_link(struct locality *place, const struct ibv_device *device)
{
    char function[PATH_MAX];

    if (!resolve(device, "device/physfn", function) && !resolve(device, "device", function))
        return;
    while (*function) {
        const struct pcie_link link = read_link(function, "current");
        const bool is_narrowest = link.mbit != UNSET && link.mbit < or_default(place->pcie.mbit, INT64_MAX);
        char *last_slash = strrchr(function, '/');

        if (is_narrowest) {
            place->pcie = link;
            place->card_max = read_link(function, "max");
            text_copy(place->pcie_address, sizeof place->pcie_address, last_slash + 1);
        }
        *last_slash = '\0';
        if (is_narrowest)
            place->slot_max = read_link(function, "max");
    }
}

struct locality locality_of(const struct ibv_device *device)
{
    struct locality place = {
        .numa_node = sysfs_number("%s/device/numa_node", device->ibdev_path),
        .pcie = unknown_link,
        .card_max = unknown_link,
        .slot_max = unknown_link,
    };

    find_narrowest_link(&place, device);
    if (place.numa_node != UNSET)
        sysfs_text(place.near_cpus, sizeof place.near_cpus, "%s/device/local_cpulist", device->ibdev_path);
    return place;
}

struct netdev base_netdev_of(const struct ibv_device *device, uint8_t number)
{
    char name[IF_NAMESIZE + 1];

    sysfs_text(name, sizeof name, "%s/ports/%u/gid_attrs/ndevs/0", device->ibdev_path, number);
    return netdev_named(device->ibdev_path, name);
}

static int64_t mbit_by_verbs(const struct ibv_device *device, uint8_t number,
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

/* Of one member, if the port is a bond. */
static int64_t member_mbit_of(const struct ibv_device *device, uint8_t number,
                              const struct ibv_port_attr *attr)
{
    enum { EFA_PLACEHOLDER = 100000 };
    const struct netdev base = base_netdev_of(device, number);
    const struct netdev_members members = netdev_members_of(&base);
    int64_t mbit = 0;

    /* Linux 6.1 rounds every Ethernet speed above 40G to 100G for most drivers, so the netdev comes first. */
    for (size_t i = 0; i < members.count && attr->link_layer == IBV_LINK_LAYER_ETHERNET; i++)
        mbit = max64(mbit, sysfs_number("%s/speed", members.list[i].folder));
    if (mbit > 0)
        return mbit;
    mbit = mbit_by_verbs(device, number, attr);
    /* Up to Linux 6.12, every EFA reports 100G. */
    return device_is_efa(device) && mbit == EFA_PLACEHOLDER ? UNSET : mbit;
}

int64_t bond_members_of(const struct ibv_device *device, uint8_t number, const struct ibv_port_attr *attr)
{
    const struct netdev base = base_netdev_of(device, number);
    char mode[32];

    sysfs_text(mode, sizeof mode, "%s/bonding/mode", base.folder);
    if (!*mode || text_has_word(mode, "active-backup"))
        return UNSET;
    const int64_t member_mbit = member_mbit_of(device, number, attr);
    const int64_t members = member_mbit > 0 ? sysfs_number("%s/speed", base.folder) / member_mbit : 0;
    return members > 1 ? members : UNSET;
}

int64_t line_mbit_of(const struct ibv_device *device, uint8_t number, const struct ibv_port_attr *attr)
{
    return member_mbit_of(device, number, attr) * or_default(bond_members_of(device, number, attr), 1);
}
