/*
 * `connect`: the client makes and ends rdma_cm connections, --depth at once, to a port that the server opens
 * for this point. Each has an RC QP on both ends, and all of an end's QPs share a PD and a CQ.
 */
#ifndef SESSION_CONNECT_TEST_H
#define SESSION_CONNECT_TEST_H

#include "session/point_wait.h"

/* In place of the stages of an ordinary point. */
bool connect_test_as_client(struct point_run *run, int64_t timeout_ns);
bool connect_test_as_server(struct point_run *run, int64_t timeout_ns);

#endif
