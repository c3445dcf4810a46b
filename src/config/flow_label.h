/* Flow labels, and the UDP source ports by which switches choose among equal-cost paths. */
#ifndef CONFIG_FLOW_LABEL_H
#define CONFIG_FLOW_LABEL_H

#include "config/point.h"

/* 0 if the point sets none. */
uint32_t flow_label_of(const struct point *point, uint32_t qp_index);

/* The UDP source port that Linux gives a connected QP on RoCE v2. It is the same in both directions. */
uint16_t udp_sport_of(uint32_t flow_label, uint32_t qpn, uint32_t peer_qpn);

#endif
