/* Asks a netdev through the ethtool ioctl. */
#include "util/ethtool.h"

#include "util/base.h"
#include "util/text.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

static bool ask(int socket, const char *netdev, void *request)
{
    struct ifreq envelope = {.ifr_data = request};

    text_copy(envelope.ifr_name, sizeof envelope.ifr_name, netdev);
    return ioctl(socket, SIOCETHTOOL, &envelope) == 0;
}

static bool read_stats(int socket, const char *netdev, struct netdev_stats *stats)
{
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};

    if (!ask(socket, netdev, &driver) || !driver.n_stats)
        return false;
    /* The kernel writes as many as there are at the time of each call, and adding queues adds some. */
    const size_t room = 2 * (size_t)driver.n_stats + 4096;
    stats->names = calloc(1, sizeof *stats->names + room * ETH_GSTRING_LEN);
    stats->values = calloc(1, sizeof *stats->values + room * sizeof(uint64_t));
    if (!stats->names || !stats->values)
        return false;
    stats->names->cmd = ETHTOOL_GSTRINGS;
    stats->names->string_set = ETH_SS_STATS;
    stats->names->len = driver.n_stats;
    stats->values->cmd = ETHTOOL_GSTATS;
    stats->values->n_stats = driver.n_stats;
    if (!ask(socket, netdev, stats->names) || !ask(socket, netdev, stats->values))
        return false;
    return stats->names->len == stats->values->n_stats;
}

struct netdev_stats netdev_stats_read(const char *netdev)
{
    struct netdev_stats stats = {0};
    const int fd = *netdev ? socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;

    if (fd < 0)
        return stats;
    if (!read_stats(fd, netdev, &stats))
        netdev_stats_free(&stats);
    close(fd);
    return stats;
}

void netdev_stats_free(struct netdev_stats *stats)
{
    free(stats->names);
    free(stats->values);
    *stats = (struct netdev_stats){0};
}

int64_t netdev_stat(const struct netdev_stats *stats, const char *name)
{
    for (size_t i = 0; stats->names && i < stats->names->len; i++)
        if (!strncmp((const char *)stats->names->data + i * ETH_GSTRING_LEN, name, ETH_GSTRING_LEN))
            return (int64_t)(stats->values->data[i] & INT64_MAX);
    return UNSET;
}
