/* What the kernel tells of a netdev without privilege: its members, statistics, speeds and flow control. */
#ifndef UTIL_NETDEV_H
#define UTIL_NETDEV_H

#include "util/base.h"

#include <limits.h>
#include <net/if.h>

/* A netdev, and where sysfs has it. */
struct netdev {
    char name[IF_NAMESIZE];
    char folder[256];
};

/* The first argument is an RDMA device's folder in sysfs. With an empty name, nothing can be read. */
struct netdev netdev_named(const char *device_folder, const char *name);

enum { MAX_NETDEV_MEMBERS = 8 };

struct netdev_members {
    struct netdev list[MAX_NETDEV_MEMBERS];
    size_t count;
};

/* The physical netdevs beneath a VLAN, a macvlan or a bond; for any other, the netdev itself. */
struct netdev_members netdev_members_of(const struct netdev *netdev);

/* As ethtool -S lists them. Both are NULL for a netdev without statistics. */
struct netdev_stats {
    struct ethtool_gstrings *names;
    struct ethtool_stats *values;
};

struct netdev_stats netdev_stats_read(const char *name);
void netdev_stats_free(struct netdev_stats *stats);

/* UNSET if the netdev has no such statistic. */
int64_t netdev_stat(const struct netdev_stats *stats, const char *name);

/* The fastest link mode that it supports, or UNSET. */
int64_t netdev_supported_mbit(const char *name);

enum { PRIORITIES = 8, DSCP_VALUES = 64 };

struct netdev_qos {
    int64_t pfc;      /* a bit for each priority that has PFC, or UNSET if the driver has no DCB */
    int64_t ecn;      /* the same for ECN, which only some drivers show */
    bool has_pause;   /* for all priorities together */
    bool trusts_dscp; /* otherwise the priority is that of the VLAN tag */
    uint8_t priority_of_dscp[DSCP_VALUES];
};

struct netdev_qos netdev_qos_of(const struct netdev *netdev);

#endif
