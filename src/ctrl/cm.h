/* Calls to rdma_cm with deadlines and clear errors: resolve, listen, connect, accept and reject. */
#ifndef CTRL_CM_H
#define CTRL_CM_H

#include "ctrl/hello.h"
#include "util/address.h"

#include <rdma/rdma_cma.h>

/* A copy, since the library frees an event and its private data once it is acknowledged. */
struct cm_event {
    enum rdma_cm_event_type type;
    int status;
    struct rdma_cm_id *id;
    struct rdma_conn_param param;
    struct rdma_ud_param ud;
    uint8_t data[UINT8_MAX];
};

/* The result of one attempt to connect, the best first. */
enum attempt { ATTEMPT_DONE, ATTEMPT_RETRY, ATTEMPT_FAILED };

struct rdma_event_channel *cm_channel_open(struct error *error);
bool cm_id_open(struct rdma_event_channel *channel, struct rdma_cm_id **id, struct error *error);

/* An id with an event channel of its own. */
bool cm_open_alone(struct rdma_cm_id **id, struct error *error);
void cm_close_alone(struct rdma_cm_id *id);

/* False if none came by the deadline, or the process is asked to stop. */
bool cm_next_event(struct rdma_event_channel *channel, int64_t deadline, struct cm_event *event);
struct bytes cm_private_data(const struct cm_event *event);

/* The source may be NULL. */
bool cm_resolve(struct rdma_cm_id *id, const union address *source, const union address *peer,
                int64_t deadline, struct error *error);
bool cm_listen(struct rdma_cm_id *id, const union address *address, struct error *error);

/* These fill in the private data. */
enum attempt cm_connect(struct rdma_cm_id *id, struct rdma_conn_param param, const struct hello *hello,
                        int64_t deadline, struct error *error);
bool cm_accept(struct rdma_cm_id *id, struct rdma_conn_param param, struct error *error);
void cm_reject(struct rdma_cm_id *id, const char *reason);

/* The SL that a connection with this ToS would get. On RoCE it is the Ethernet priority, which PFC follows.
 */
bool cm_sl_for_tos(const union address *source, const union address *peer, uint8_t tos, int64_t deadline,
                   uint8_t *sl, struct error *error);

#endif
