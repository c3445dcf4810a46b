/* Makes the device beneath answer as another card would. */
#include "shim.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

long setting(const char *name)
{
    char variable[64];

    snprintf(variable, sizeof variable, "SHIM_%s", name);
    const char *value = getenv(variable);
    return value ? strtol(value, NULL, 0) : -1;
}

void imitate_device(struct ibv_device_attr *attr)
{
    if (setting("VENDOR") >= 0)
        attr->vendor_id = (uint32_t)setting("VENDOR");
}

void imitate_qp(struct ibv_qp_attr *attr)
{
    if (setting("SL") >= 0)
        attr->ah_attr.sl = (uint8_t)setting("SL");
    if (setting("RNR_CODE") >= 0)
        attr->min_rnr_timer = (uint8_t)setting("RNR_CODE");
    if (setting("TOS") >= 0)
        attr->ah_attr.grh.traffic_class = (uint8_t)setting("TOS");
    if (setting("REPORTS_DSCP") > 0)
        attr->ah_attr.grh.traffic_class >>= 2;
}

void log_modify(const struct ibv_qp_attr *attr, int mask)
{
    const struct ibv_ah_attr *ah = &attr->ah_attr;

    if (setting("LOG_PATHS") > 0 && mask & IBV_QP_AV && mask & IBV_QP_RQ_PSN)
        dprintf(STDERR_FILENO, "shim: path sl=%u tos=%u flow_label=%u\n", ah->sl, ah->grh.traffic_class,
                ah->grh.flow_label);
}

int refused_post(const struct ibv_send_wr *wr)
{
    return setting("REFUSES_OPCODE") == wr->opcode ? EINVAL : 0;
}

/* Every netdev has these statistics, and each reading finds them higher by their step. */
static const struct {
    const char *name;
    uint64_t step;
} statistics[] = {
    {"rx_packets", 1000}, {"rx_prio3_pause", 7}, {"rx_prio3_pause_duration", 250}, {"rx_prio0_pause", 0}};

enum { STATISTICS = sizeof statistics / sizeof *statistics };

static int answer_ethtool(void *request)
{
    static atomic_uint readings;
    const uint32_t command = *(const uint32_t *)request;

    if (command == ETHTOOL_GDRVINFO) {
        ((struct ethtool_drvinfo *)request)->n_stats = STATISTICS;
    } else if (command == ETHTOOL_GSTRINGS) {
        struct ethtool_gstrings *names = request;

        names->len = STATISTICS;
        for (size_t i = 0; i < STATISTICS; i++)
            snprintf((char *)names->data + i * ETH_GSTRING_LEN, ETH_GSTRING_LEN, "%s", statistics[i].name);
    } else if (command == ETHTOOL_GSTATS) {
        struct ethtool_stats *values = request;
        const unsigned reading = ++readings;

        values->n_stats = STATISTICS;
        for (size_t i = 0; i < STATISTICS; i++)
            values->data[i] = reading * statistics[i].step;
    } else {
        errno = EOPNOTSUPP;
        return -1;
    }
    return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request == SIOCETHTOOL && setting("PAUSES") > 0)
        return answer_ethtool(((struct ifreq *)argument)->ifr_data);
    return NEXT(ioctl)(fd, request, argument);
}
