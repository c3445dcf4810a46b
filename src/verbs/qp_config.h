/* What the PDs, CQs and QPs of one point are created from. */
#ifndef VERBS_QP_CONFIG_H
#define VERBS_QP_CONFIG_H

#include "config/layout.h"
#include "verbs/path.h"

/* All threads of a point share one, and only read it. What it points to outlives their queues. */
struct qp_config {
    const struct port *port;
    const struct ib_path *ib_path;
    const struct point *point;
    const struct layout *layout;
    struct ibv_pd *pd;
    struct async_event_slot *async_event; /* the context of every CQ, SRQ and QP */
};

#endif
