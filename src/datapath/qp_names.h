/* Names QPs in messages, with the UDP source port that decides their path. */
#ifndef DATAPATH_QP_NAMES_H
#define DATAPATH_QP_NAMES_H

#include "datapath/qp_ctx.h"
#include "util/text.h"

/* Such as "QP 0x12 (UDP source port 49153)". */
struct phrase qp_name(const struct qp_ctx *ctx);

/* A list that names the first few, and counts all. It starts zeroed. */
struct qp_names {
    char text[240];
    int64_t count;
};

void qp_names_add(struct qp_names *names, const struct qp_ctx *ctx);

#endif
