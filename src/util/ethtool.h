/* The statistics of a netdev, as ethtool -S lists them. Reading them needs no privilege. */
#ifndef UTIL_ETHTOOL_H
#define UTIL_ETHTOOL_H

#include <stdint.h>

/* Both are NULL for a netdev without statistics. */
struct netdev_stats {
    struct ethtool_gstrings *names;
    struct ethtool_stats *values;
};

struct netdev_stats netdev_stats_read(const char *netdev);
void netdev_stats_free(struct netdev_stats *stats);

/* UNSET if the netdev has no such statistic. */
int64_t netdev_stat(const struct netdev_stats *stats, const char *name);

#endif
