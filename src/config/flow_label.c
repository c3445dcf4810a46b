#include "config/flow_label.h"

uint32_t flow_label_of(const struct point *point, uint32_t qp_index)
{
    return point->flow_label == UNSET ? 0 : (uint32_t)point->flow_label + qp_index;
}

uint16_t udp_sport_of(uint32_t flow_label, uint32_t qpn, uint32_t peer_qpn)
{
    if (!flow_label) {
        uint64_t product = (uint64_t)qpn * peer_qpn;

        product ^= product >> 20;
        product ^= product >> 40;
        flow_label = product & MAX_FLOW_LABEL;
    }
    return (uint16_t)(((flow_label & 0x3fff) ^ (flow_label >> 14)) | 0xc000);
}
