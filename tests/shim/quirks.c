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
    if (setting("PART") >= 0)
        attr->vendor_part_id = (uint32_t)setting("PART");
}

void imitate_qp(struct ibv_qp_attr *attr)
{
    if (setting("SL") >= 0)
        attr->ah_attr.sl = (uint8_t)setting("SL");
    if (setting("RNR_CODE") >= 0)
        attr->min_rnr_timer = (uint8_t)setting("RNR_CODE");
    if (setting("TOS") >= 0)
        attr->ah_attr.grh.traffic_class = (uint8_t)setting("TOS");
    if (setting("FLOW_LABEL") >= 0)
        attr->ah_attr.grh.flow_label = (uint32_t)setting("FLOW_LABEL");
    if (setting("REPORTS_DSCP") > 0)
        attr->ah_attr.grh.traffic_class >>= 2;
}

void log_modify(const struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    const struct ibv_ah_attr *ah = &attr->ah_attr;

    if (setting("LOG_PATHS") > 0 && mask & IBV_QP_AV && mask & IBV_QP_RQ_PSN)
        dprintf(STDERR_FILENO, "shim: path sl=%u tos=%u flow_label=%u\n", ah->sl, ah->grh.traffic_class,
                ah->grh.flow_label);
    if (setting("LOG_PATHS") > 0 && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_INIT)
        dprintf(STDERR_FILENO, "shim: init type=%d\n", (int)qp->qp_type);
}

void log_ah(const struct ibv_ah_attr *attr)
{
    if (setting("LOG_PATHS") > 0)
        dprintf(STDERR_FILENO, "shim: ah sl=%u tos=%u hop_limit=%u\n", attr->sl, attr->grh.traffic_class,
                attr->grh.hop_limit);
}

bool refuses_qp(const struct ibv_qp_init_attr_ex *attr)
{
    return setting("NO_EXTENDED_UD") > 0 && attr->qp_type == IBV_QPT_UD &&
           attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
}

int refused_post(const struct ibv_send_wr *wr)
{
    return setting("REFUSES_OPCODE") == wr->opcode ? EINVAL : 0;
}

/* Every netdev has these statistics, and each reading finds them higher by their step. */
static const struct {
    const char *name;
    uint64_t step;
} statistics[] = {{"rx_packets", 1000},
                  {"rx_prio3_pause", 7},
                  {"rx_prio3_pause_duration", 250},
                  {"rx_prio0_pause", 0},
                  {"rx_pause_ctrl_phy", 0}};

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

/* The first request learns the number of words in a mask, which the kernel answers as a negative number. */
static int answer_link_settings(struct ethtool_link_settings *link, unsigned long mode)
{
    enum { WORDS = 4 };

    if (link->link_mode_masks_nwords == WORDS)
        link->link_mode_masks[mode / 32] |= 1U << mode % 32;
    else
        link->link_mode_masks_nwords = -WORDS;
    return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    void *ethtool = request == SIOCETHTOOL ? ((struct ifreq *)argument)->ifr_data : NULL;
    if (ethtool && *(const uint32_t *)ethtool == ETHTOOL_GLINKSETTINGS && setting("SUPPORTS_MODE") >= 0)
        return answer_link_settings(ethtool, (unsigned long)setting("SUPPORTS_MODE"));
    if (ethtool && setting("PAUSES") > 0)
        return answer_ethtool(ethtool);
    return NEXT(ioctl)(fd, request, argument);
}
