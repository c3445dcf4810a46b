/* Asks about a netdev through sysfs, the ethtool ioctl and DCB netlink. */
#include "util/netdev.h"

#include "util/sysfs.h"
#include "util/text.h"

#include <glob.h>
#include <linux/dcbnl.h>
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct netdev netdev_named(const char *device_folder, const char *name)
{
    const char *class = strstr(device_folder, "/infiniband/");
    struct netdev netdev = {.folder = "/dev/null"};

    text_copy(netdev.name, sizeof netdev.name, name);
    if (class && *name) {
        *netdev.folder = '\0';
        text_append(netdev.folder, sizeof netdev.folder, "%.*s/net/%s", (int)(class - device_folder),
                    device_folder, name);
    }
    return netdev;
}

/* Adds the netdevs to which sysfs links this one as lower_NAME. */
static void add_lower(struct netdev_members *members, const struct netdev *upper)
{
    const int class_length = (int)(strlen(upper->folder) - strlen(upper->name));
    char pattern[PATH_MAX] = "";
    glob_t found;

    text_append(pattern, sizeof pattern, "%s/lower_*", upper->folder);
    if (glob(pattern, 0, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc && members->count < MAX_NETDEV_MEMBERS; i++) {
        struct netdev *lower = &members->list[members->count++];

        *lower = (struct netdev){0};
        text_copy(lower->name, sizeof lower->name, found.gl_pathv[i] + strlen(pattern) - 1);
        text_append(lower->folder, sizeof lower->folder, "%.*s%s", class_length, upper->folder, lower->name);
    }
    globfree(&found);
}

struct netdev_members netdev_members_of(const struct netdev *netdev)
{
    enum { DEEPEST = 4 }; /* such as a macvlan on a VLAN on a bond */
    struct netdev_members members = {{*netdev}, 1};

    for (int depth = 0; depth < DEEPEST; depth++) {
        struct netdev_members lower = {0};

        for (size_t i = 0; i < members.count; i++)
            add_lower(&lower, &members.list[i]);
        if (!lower.count)
            break;
        members = lower;
    }
    return members;
}

static bool ask(const char *netdev, void *request)
{
    struct ifreq envelope = {.ifr_data = request};
    const int fd = *netdev ? socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;

    if (fd < 0)
        return false;
    text_copy(envelope.ifr_name, sizeof envelope.ifr_name, netdev);
    const bool ok = ioctl(fd, SIOCETHTOOL, &envelope) == 0;
    close(fd);
    return ok;
}

static bool read_stats(const char *netdev, struct netdev_stats *stats)
{
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};

    if (!ask(netdev, &driver) || !driver.n_stats)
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
    if (!ask(netdev, stats->names) || !ask(netdev, stats->values))
        return false;
    return stats->names->len == stats->values->n_stats;
}

struct netdev_stats netdev_stats_read(const char *name)
{
    struct netdev_stats stats = {0};

    if (!read_stats(name, &stats))
        netdev_stats_free(&stats);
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

/* The ioctl gives link modes only as bits. The numbers are those of enum ethtool_link_mode_bit_indices. */
static int64_t fastest_mode(const uint32_t *modes, size_t words)
{
    static const struct {
        size_t first, last;
        int64_t gbit;
    } ranges[] = {
        {12, 12, 10},  {18, 19, 10},  {23, 26, 40},  {31, 33, 25},  {34, 35, 50},  {36, 39, 100},
        {40, 40, 50},  {42, 46, 10},  {52, 56, 50},  {57, 61, 100}, {62, 66, 200}, {69, 73, 400},
        {75, 79, 100}, {80, 84, 200}, {85, 89, 400}, {93, 98, 800},
    };
    int64_t mbit = UNSET;

    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        for (size_t bit = ranges[i].first; bit <= ranges[i].last && bit / 32 < words; bit++)
            if (modes[bit / 32] >> bit % 32 & 1)
                mbit = max64(mbit, 1000 * ranges[i].gbit);
    return mbit;
}

int64_t netdev_supported_mbit(const char *name)
{
    /* Three masks follow the struct: the supported modes, and those that each end advertises. */
    struct ethtool_link_settings *link = calloc(1, sizeof *link + sizeof(uint32_t) * 3 * INT8_MAX);
    int64_t mbit = UNSET;

    if (!link)
        return UNSET;
    link->cmd = ETHTOOL_GLINKSETTINGS;
    /* The first answer is only the length of a mask, negated. */
    if (ask(name, link) && link->link_mode_masks_nwords < 0) {
        link->link_mode_masks_nwords = (int8_t)-link->link_mode_masks_nwords;
        if (ask(name, link))
            mbit = fastest_mode(link->link_mode_masks, (size_t)link->link_mode_masks_nwords);
    }
    free(link);
    return mbit;
}

static void take_dscp_map(struct netdev_qos *qos, struct nlattr *table)
{
    enum { SELECTS_BY_DSCP = 5 };
    struct nlattr *entry;
    int left;

    nla_for_each_nested(entry, table, left)
    {
        const struct dcb_app *app = nla_data(entry);

        if (nla_len(entry) < (int)sizeof *app || app->selector != SELECTS_BY_DSCP)
            continue;
        qos->trusts_dscp = true;
        qos->priority_of_dscp[app->protocol % DSCP_VALUES] = app->priority % PRIORITIES;
    }
}

static int take_dcb(struct nl_msg *message, void *argument)
{
    struct nlattr *ieee = nlmsg_find_attr(nlmsg_hdr(message), sizeof(struct dcbmsg), DCB_ATTR_IEEE);
    struct nlattr *parts[DCB_ATTR_IEEE_MAX + 1];
    struct netdev_qos *qos = argument;
    struct ieee_pfc pfc = {0};

    if (!ieee || nla_parse_nested(parts, DCB_ATTR_IEEE_MAX, ieee, NULL))
        return NL_SKIP;
    if (nla_memcpy(&pfc, parts[DCB_ATTR_IEEE_PFC], sizeof pfc))
        qos->pfc = pfc.pfc_en;
    if (parts[DCB_ATTR_IEEE_APP_TABLE])
        take_dscp_map(qos, parts[DCB_ATTR_IEEE_APP_TABLE]);
    return NL_OK;
}

static void read_dcb(struct netdev_qos *qos, const char *name)
{
    struct dcbmsg header = {.cmd = DCB_CMD_IEEE_GET};
    struct nl_sock *netlink = nl_socket_alloc();
    struct nl_msg *request = nlmsg_alloc_simple(RTM_GETDCB, 0);

    if (netlink && request && !nl_connect(netlink, NETLINK_ROUTE) &&
        !nlmsg_append(request, &header, sizeof header, NLMSG_ALIGNTO) &&
        !nla_put_string(request, DCB_ATTR_IFNAME, name) &&
        !nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, take_dcb, qos) &&
        nl_send_auto(netlink, request) > 0)
        nl_recvmsgs_default(netlink);
    nlmsg_free(request);
    nl_socket_free(netlink);
}

/* NVIDIA's own build of mlx5 has these files. ECN needs both the notification and the reaction point. */
static int64_t ecn_priorities(const struct netdev *netdev)
{
    int64_t priorities = 0;

    for (int priority = 0; priority < PRIORITIES; priority++) {
        const int64_t notifies = sysfs_number("%s/ecn/roce_np/enable/%d", netdev->folder, priority);
        const int64_t reacts = sysfs_number("%s/ecn/roce_rp/enable/%d", netdev->folder, priority);

        if (notifies == UNSET || reacts == UNSET)
            return UNSET;
        if (notifies && reacts)
            priorities |= INT64_C(1) << priority;
    }
    return priorities;
}

struct netdev_qos netdev_qos_of(const struct netdev *netdev)
{
    struct netdev_qos qos = {.pfc = UNSET, .ecn = ecn_priorities(netdev)};
    struct ethtool_pauseparam pause = {.cmd = ETHTOOL_GPAUSEPARAM};

    qos.has_pause = ask(netdev->name, &pause) && pause.rx_pause && pause.tx_pause;
    read_dcb(&qos, netdev->name);
    return qos;
}
