/* Finds the sources that stats/counters.def names, and adds them up. */
#include "verbs/port_counters.h"

#include "util/clock.h"
#include "util/ethtool.h"
#include "util/sysfs.h"
#include "util/text.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

/* Where the counters of one port are. */
struct sources {
    const char *folder;
    uint8_t port;
    struct netdev_stats netdev;
};

static int64_t read_counter(const struct sources *sources, const char *name)
{
    static const char prefix[] = "ethtool/";

    if (!strncmp(name, prefix, strlen(prefix)))
        return netdev_stat(&sources->netdev, name + strlen(prefix));
    return sysfs_number("%s/ports/%u/%s", sources->folder, sources->port, name);
}

/* The names are as in stats/counters.def. UNSET if the port has none of them, or if one is stuck. */
static int64_t sum_of(const struct sources *sources, const char *names)
{
    int64_t sum = UNSET;

    while (*names) {
        const int length = (int)strcspn(names, " <");
        const int64_t value = read_counter(sources, phrase("%.*s", length, names).text);

        if (names[length] == '<' && value == strtoll(names + length + 1, NULL, 10))
            return UNSET;
        sum = add_known(sum, value);
        names += strcspn(names, " ");
        names += strspn(names, " ");
    }
    return sum;
}

int64_t packets_received(const char *folder, uint8_t port)
{
    const struct sources sources = {.folder = folder, .port = port};

    /* Some drivers have these files and leave them at 0. */
    if (sum_of(&sources, "counters/port_xmit_packets hw_counters/sent_pkts") <= 0)
        return UNSET;
    return sum_of(&sources, "counters/port_rcv_packets<4294967295 hw_counters/rcvd_pkts");
}

void counters_read(struct counter_reading *reading, const char *folder, uint8_t port, const char *netdev)
{
    const int64_t lifespan_ms = sysfs_number("%s/ports/%u/hw_counters/lifespan", folder, port);

    sleep_on(NULL, 0, reading->fresh_at);
    struct sources sources = {folder, port, netdev_stats_read(netdev)};
#define COUNTER(id, member, position, wire_name, files, ...) reading->totals.member = sum_of(&sources, files);
#include "stats/counters.def"
    netdev_stats_free(&sources.netdev);
    /* The lifespan is kept in scheduler ticks of up to 10 ms, and may be set to seconds: that is not waited
     * for. */
    reading->fresh_at = lifespan_ms > 0 ? now_ns() + (min64(lifespan_ms, 100) + 10) * MILLISECOND : 0;
}
