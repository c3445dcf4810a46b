#include "verbs/read_back.h"

#include "config/rnr_timer.h"

/* The two low bits are the device's to use, for ECN. */
static int64_t tos_in_force(int64_t reported, int64_t asked, const struct quirks *quirks)
{
    if (asked == UNSET)
        return reported;
    if (reported >> 2 == asked >> 2 || (quirks->may_report_dscp && reported == asked >> 2))
        return asked;
    return reported;
}

/*
 * RoCE drivers leave some settings at zero in their answer: mlx5 the SL, which it keeps as an Ethernet
 * priority, and irdma the timers. The software devices report all that they apply.
 */
static void forget_zeros(const struct point *point, struct qp_report *report)
{
    for (enum reported id = 0; id < REPORTED_COUNT; id++) {
        const int64_t zero = id == REPORTED_RNR_TIMER ? rnr_timer_ns(0) : 0;

        if (report->values[id] == zero && or_default(setting_get(reported_settings[id], point), zero) != zero)
            report->values[id] = UNSET;
    }
}

void qp_read_back(struct ibv_qp *qp, struct ibv_qp *target_qp, const struct port *port,
                  const struct point *point, enum side side, struct qp_report *report)
{
    const int mask = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_TIMEOUT | IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER |
                     IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC;
    const struct quirks *quirks = port->device->quirks;
    int64_t *values = report->values;
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr = {0};

    *report = qp_report_empty();
    report->is_present = true;
    report->ignores_rnr_timer = quirks->ignores_rnr_timer;
    if (ibv_query_qp(qp, &attr, mask, &init))
        return;
    /* XRC keeps the responder's settings in the target QP. */
    if (target_qp) {
        struct ibv_qp_attr target = {0};

        if (ibv_query_qp(target_qp, &target, mask, &init))
            return;
        attr.min_rnr_timer = target.min_rnr_timer;
        attr.max_dest_rd_atomic = target.max_dest_rd_atomic;
    }
    if (attr.path_mtu >= IBV_MTU_256 && attr.path_mtu <= IBV_MTU_4096)
        values[REPORTED_MTU] = mtu_bytes(attr.path_mtu);
    /* Some drivers leave the address out of their answer. */
    if (attr.ah_attr.port_num)
        values[REPORTED_SL] = attr.ah_attr.sl & 15;
    if (attr.ah_attr.is_global)
        values[REPORTED_TOS] = tos_in_force(attr.ah_attr.grh.traffic_class, point->tos, quirks);
    if (point->qp_timeout != UNSET)
        values[REPORTED_QP_TIMEOUT] = attr.timeout & 31;
    if (point->read_depth != UNSET)
        values[REPORTED_READ_DEPTH] =
            point_fetches(point, side) ? attr.max_rd_atomic : attr.max_dest_rd_atomic;
    if (point->rnr_timer != UNSET && !quirks->ignores_rnr_timer)
        values[REPORTED_RNR_TIMER] = rnr_timer_ns(attr.min_rnr_timer);
    if (point->rnr_retry != UNSET)
        values[REPORTED_RNR_RETRY] = attr.rnr_retry & 7;
    if (port->capabilities.link_layer == LINK_LAYER_ROCE && !quirks->is_software)
        forget_zeros(point, report);
}
