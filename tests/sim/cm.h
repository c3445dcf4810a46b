/* The connection manager. A port is a unix socket's name, and a connection ends when its socket does. */
#ifndef SIMNIC_CM_H
#define SIMNIC_CM_H

#include "simnic.h"

#pragma GCC visibility push(hidden)

enum stage {
    IDLE,
    BOUND,
    LISTENING,
    ADDRESSED,
    ROUTED,
    CONNECTING,
    ANSWERED,
    REQUESTED,
    ACCEPTED,
    CONNECTED,
    ENDED
};

enum kind { REQUEST, REPLY, READY, REJECT };

struct message {
    enum kind kind;
    uint16_t lid;
    uint32_t psn;
    struct sockaddr_in6 from, to;
    struct rdma_conn_param param;
    uint8_t private_data[196];
};

struct id {
    struct rdma_cm_id rdma;
    enum stage stage;
    int ports[2], link;
    struct message peer;
    uint8_t responder_resources, initiator_depth, retry_count, ack_timeout;
    bool one_family;
    atomic_int unacked;
};

struct event *raise_cm_event(struct id *id, enum rdma_cm_event_type type, int status);
struct events *cm_events(struct rdma_event_channel *channel);
void attach_device(struct id *id);
const char *port_kind(sa_family_t family);
int cm_result(int error);

#pragma GCC visibility pop

#endif
