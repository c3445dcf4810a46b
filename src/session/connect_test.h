/*
 * `connect`: the client makes and ends rdma_cm connections, --depth at once, to a port that the server opens
 * for this point. Each has an RC QP on both ends, and all of an end's QPs share a PD and a CQ.
 */
#ifndef SESSION_CONNECT_TEST_H
#define SESSION_CONNECT_TEST_H

#include "session/point_wait.h"

#define CONNECT_TEST_TICK (50 * MILLISECOND) /* between two looks at the control connection */

/* In place of the steps of an ordinary point. */
bool connect_test_as_client(struct point_run *run, int64_t timeout_ns);
bool connect_test_as_server(struct point_run *run, int64_t timeout_ns);

/* They are made with the first QP, on the device that rdma_cm has chosen. */
struct trial_queues {
    struct ibv_pd *pd;
    struct ibv_cq *cq;
};

bool trial_qp_create(struct trial_queues *queues, struct rdma_cm_id *id, struct error *error);

/* With its QP, if it has one. */
void trial_id_destroy(struct rdma_cm_id *id);
void trial_queues_close(const struct trial_queues *queues);

#endif
