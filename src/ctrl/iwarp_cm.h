/* Connects iWARP's data QPs, which only rdma_cm can do. The server listens on a new port for each point. */
#ifndef CTRL_IWARP_CM_H
#define CTRL_IWARP_CM_H

#include "config/point.h"
#include "ctrl/cm.h"

/* ids[i] is the connection of QP i, or NULL. Only the server has a listener. */
struct iwarp_cm {
    struct rdma_event_channel *channel;
    struct rdma_cm_id *listener, **ids;
    size_t count;
    uint64_t cookie;
};

struct data_qps {
    struct ibv_qp *const *qps;
    size_t count;
    const struct point *point;
    int64_t timeout; /* for each QP */
};

/* Sets the address's port, and the cookie that each connect request must carry. */
bool iwarp_cm_listen(struct iwarp_cm *cm, union address *address, int64_t tos, struct error *error);
bool iwarp_cm_accept(struct iwarp_cm *cm, const struct data_qps *qps, struct error *error);
bool iwarp_cm_connect(struct iwarp_cm *cm, const struct data_qps *qps, const union address *source,
                      const union address *server, struct error *error);

/* Before the QPs are destroyed. */
void iwarp_cm_close(struct iwarp_cm *cm);

#endif
