/* The control transport that uses SENDs on an RC QP. */
#ifndef CTRL_OVER_QP_H
#define CTRL_OVER_QP_H

#include "config/point.h"
#include "ctrl/transport.h"

#include <rdma/rdma_cma.h>

/*
 * Creates the QP and posts its receives, on an id that has its own event channel and is about to connect or
 * accept. On success the transport owns the id.
 */
struct ctrl_transport *control_qp_open(struct rdma_cm_id *id, enum side side, int64_t timeout,
                                       struct error *error);

/* Call once the QP is connected. */
void control_qp_connected(struct ctrl_transport *transport);

struct rdma_conn_param control_qp_param(void);

#endif
