/* What a connected QP reports of its settings. */
#ifndef VERBS_READ_BACK_H
#define VERBS_READ_BACK_H

#include "config/qp_report.h"
#include "verbs/port.h"

/* The point is the agreed one, which the QP was connected with. */
void qp_read_back(struct ibv_qp *qp, struct ibv_qp *target_qp, const struct port *port,
                  const struct point *point, enum side side, struct qp_report *report);

#endif
