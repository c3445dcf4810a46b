/* Connects the data QPs of a point. */
#ifndef SESSION_CONNECT_QPS_H
#define SESSION_CONNECT_QPS_H

#include "session/point_wait.h"

/* Exchanges the QPs that the workers have built, connects them, and reads back what is in force. */
bool point_run_connect_qps(struct point_run *run, int64_t timeout_ns);

#endif
