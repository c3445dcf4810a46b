/* Connects the data QPs of a point. */
#ifndef SESSION_CONNECT_QPS_H
#define SESSION_CONNECT_QPS_H

#include "session/point_wait.h"

/* Exchanges the QPs that the workers have built, and connects them. */
bool point_run_connect_qps(struct point_run *run, int64_t timeout_ns);

/* Exchanges what the QPs report, and puts the settings in force into the result. Both ends are then
 * connected. */
bool point_run_read_back(struct point_run *run, int64_t timeout_ns);

/* For iWARP's data QPs, and for `connect`: the server listens on a new port, and its message tells the client
 * where. */
bool point_run_listen(struct point_run *run, struct stage_msg *stage);
bool point_run_find_listener(struct point_run *run, const struct stage_msg *stage, union address *source,
                             union address *listener);

#endif
