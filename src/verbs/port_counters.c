/* Finds the sources that stats/counters.def names, and adds them up. */
#include "verbs/port_counters.h"

#include "util/clock.h"
#include "util/netdev.h"
#include "util/sysfs.h"
#include "util/text.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

/* Where the counters of one port are. A VLAN or a bond has none of its own, so its members are asked. */
struct sources {
    const char *folder;
    uint8_t port;
    struct netdev_members netdevs;
    struct netdev_stats stats[MAX_NETDEV_MEMBERS];
};

static struct sources sources_of(const char *folder, uint8_t port, const char *netdev_name)
{
    const struct netdev netdev = netdev_named(folder, netdev_name);

    return (struct sources){.folder = folder, .port = port, .netdevs = netdev_members_of(&netdev)};
}

static int64_t read_source(const struct sources *sources, const char *name)
{
    const bool is_statistic = !strncmp(name, "ethtool/", strlen("ethtool/"));
    int64_t sum = UNSET;

    if (!is_statistic && strncmp(name, "netdev/", strlen("netdev/")) != 0)
        return sysfs_number("%s/ports/%u/%s", sources->folder, sources->port, name);
    name = strchr(name, '/') + 1;
    for (size_t i = 0; i < sources->netdevs.count; i++) {
        if (is_statistic)
            sum = add_known(sum, netdev_stat(&sources->stats[i], name));
        else
            sum = add_known(sum, sysfs_number("%s/%s", sources->netdevs.list[i].folder, name));
    }
    return sum;
}

int64_t counter_source_read(const char *folder, uint8_t port, const char *netdev, const char *name)
{
    const struct sources sources = sources_of(folder, port, netdev);

    return read_source(&sources, name);
}

struct sum {
    int64_t total; /* UNSET if the port has none of the sources */
    int64_t saturated;
};

/* A source that is stuck stays in the total, where it does not hide the rise of another. */
static struct sum sum_of(const struct sources *sources, const char *names)
{
    struct sum sum = {.total = UNSET};

    while (*names) {
        const int length = (int)strcspn(names, " <");
        const int64_t value = read_source(sources, phrase("%.*s", length, names).text);

        if (names[length] == '<' && value == strtoll(names + length + 1, NULL, 10))
            sum.saturated++;
        sum.total = add_known(sum.total, value);
        names += strcspn(names, " ");
        names += strspn(names, " ");
    }
    return sum;
}

int64_t packets_received(const char *folder, uint8_t port)
{
    const struct sources sources = {.folder = folder, .port = port};

    /* Some drivers have these files and leave them at 0. */
    if (sum_of(&sources, "counters/port_xmit_packets hw_counters/sent_pkts").total <= 0)
        return UNSET;
    const struct sum packets = sum_of(&sources, "counters/port_rcv_packets<4294967295 hw_counters/rcvd_pkts");
    return packets.saturated ? UNSET : packets.total;
}

static struct counters read_totals(const struct sources *sources)
{
    struct counters totals, saturated;
    struct sum sum;

#define COUNTER(id, member, files, ...) \
    sum = sum_of(sources, files);       \
    totals.member = sum.total;          \
    saturated.member = sum.saturated;
#include "stats/counters.def"
    if (saturated.transmit_wait)
        totals.transmit_wait = UNSET;
    totals.saturated_counters = totals.link_errors == UNSET ? UNSET : saturated.link_errors;
    totals.uncounted_ports = totals.retransmits == UNSET;
    return totals;
}

void counters_read(struct counter_reading *reading, const char *folder, uint8_t port, const char *netdev)
{
    const int64_t lifespan_ms = sysfs_number("%s/ports/%u/hw_counters/lifespan", folder, port);
    struct sources sources = sources_of(folder, port, netdev);

    sleep_on(NULL, 0, reading->fresh_at);
    for (size_t i = 0; i < sources.netdevs.count; i++)
        sources.stats[i] = netdev_stats_read(sources.netdevs.list[i].name);
    reading->totals = read_totals(&sources);
    for (size_t i = 0; i < sources.netdevs.count; i++)
        netdev_stats_free(&sources.stats[i]);
    /* The lifespan is kept in ticks of up to 10 ms, and may be set to seconds: that is not waited for. */
    reading->fresh_at = lifespan_ms > 0 ? now_ns() + (min64(lifespan_ms, 100) + 10) * MILLISECOND : 0;
}
