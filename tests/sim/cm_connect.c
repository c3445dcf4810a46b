/* Connecting, as InfiniBand does it: request, reply, ready. */
#include "cm.h"

#include <poll.h>

enum { NOBODY_LISTENS = 8, PEER_REJECTS = 28 };
static const uint8_t private_room[] = {[REQUEST] = 56, [REPLY] = 196, [READY] = 0, [REJECT] = 148};

static uint32_t first_psn(const struct id *id)
{
    return (uint32_t)self.lid << 8 ^ id->rdma.route.addr.src_sin.sin_port;
}

int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
    LOCK_DEVICE_UNTIL_RETURN;
    const struct id *own = (struct id *)id;
    const enum ibv_qp_state state = qp_attr->qp_state;
    const unsigned fetching =
        own->responder_resources ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC : 0;
    if (!id->verbs || (state != IBV_QPS_INIT && (!own->peer.lid || own->stage == ENDED)))
        return cm_result(EINVAL);
    *qp_attr = (struct ibv_qp_attr){.qp_state = state, .port_num = 1};
    if (state == IBV_QPS_INIT) {
        qp_attr->qp_access_flags = own->peer.lid ? IBV_ACCESS_REMOTE_WRITE | fetching : 0;
        *qp_attr_mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    } else if (state == IBV_QPS_RTR) {
        qp_attr->ah_attr = (struct ibv_ah_attr){.dlid = own->peer.lid, .port_num = 1};
        qp_attr->path_mtu = IBV_MTU_4096;
        qp_attr->dest_qp_num = own->peer.param.qp_num;
        qp_attr->rq_psn = own->peer.psn;
        qp_attr->max_dest_rd_atomic = own->responder_resources;
        *qp_attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    } else {
        qp_attr->sq_psn = first_psn(own);
        qp_attr->timeout = own->ack_timeout;
        qp_attr->retry_cnt = own->retry_count;
        qp_attr->rnr_retry = own->peer.param.rnr_retry_count;
        qp_attr->max_rd_atomic = own->initiator_depth;
        *qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC;
    }
    return 0;
}

static int move_qp(struct rdma_cm_id *id, enum ibv_qp_state state)
{
    struct ibv_qp_attr attr = {.qp_state = state};
    int mask = IBV_QP_STATE;
    if (!id->qp)
        return 0;
    return state != IBV_QPS_ERR && rdma_init_qp_attr(id, &attr, &mask) ? EINVAL
                                                                       : ibv_modify_qp(id->qp, &attr, mask);
}

static bool ready_qp(struct rdma_cm_id *id)
{
    return !move_qp(id, IBV_QPS_INIT) && !move_qp(id, IBV_QPS_RTR) && !move_qp(id, IBV_QPS_RTS);
}

int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr)
{
    take_time(settings.create_qp_us);
    LOCK_DEVICE_UNTIL_RETURN;
    if (!id->verbs || id->qp || qp_init_attr->qp_type != IBV_QPT_RC)
        return cm_result(
            violation(EINVAL, "rdma_create_qp: the id has no device, has a QP, or is not for RC"));
    id->qp = create_qp(id->verbs, qp_init_attr);
    if (!id->qp)
        return -1;
    id->pd = id->qp->pd;
    ((struct qp *)id->qp)->end->under_test = settings.test_cm_qps;
    return cm_result(move_qp(id, IBV_QPS_INIT));
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr_ex init = extend_init(pd, qp_init_attr);
    return rdma_create_qp_ex(id, &init);
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
    ibv_destroy_qp(id->qp);
    id->qp = NULL;
}

static uint8_t at_most(uint8_t value, uint8_t limit)
{
    return value < limit ? value : limit;
}

static int check_param(enum kind kind, const struct rdma_conn_param *param)
{
    if (param->private_data_len > private_room[kind])
        return violation(EINVAL, "%u bytes of private data, with room for %u", param->private_data_len,
                         private_room[kind]);
    if ((param->responder_resources > MAX_READS && param->responder_resources != RDMA_MAX_RESP_RES) ||
        (param->initiator_depth > MAX_READS && param->initiator_depth != RDMA_MAX_INIT_DEPTH))
        return violation(EINVAL, "responder_resources or initiator_depth exceeds the device's limit");
    return 0;
}

static void tell(const struct id *id, enum kind kind, const struct rdma_conn_param *param)
{
    struct message message = {.kind = kind,
                              .lid = self.lid,
                              .psn = first_psn(id),
                              .from = id->rdma.route.addr.src_sin6,
                              .to = id->rdma.route.addr.dst_sin6};
    /* As the peer sees them: this side's initiator is served by its responder. */
    message.param = (struct rdma_conn_param){.responder_resources = id->initiator_depth,
                                             .initiator_depth = id->responder_resources,
                                             .retry_count = id->retry_count,
                                             .rnr_retry_count = at_most(param->rnr_retry_count, 7),
                                             .qp_num = id->rdma.qp ? id->rdma.qp->qp_num : param->qp_num};
    if (param->private_data)
        memcpy(message.private_data, param->private_data, param->private_data_len);
    send(id->link, &message, sizeof message, MSG_NOSIGNAL);
}

static void set_depths(struct id *id, const struct rdma_conn_param *param)
{
    id->responder_resources = at_most(param->responder_resources, MAX_READS);
    id->initiator_depth = at_most(param->initiator_depth, MAX_READS);
}

static struct event *announce(struct id *id, enum rdma_cm_event_type type, int status,
                              const struct message *message)
{
    struct event *event = raise_cm_event(id, type, status);
    memcpy(event->private_data, message->private_data, sizeof event->private_data);
    event->cm.param.conn = message->param;
    event->cm.param.conn.private_data = event->private_data;
    event->cm.param.conn.private_data_len = private_room[message->kind];
    return event;
}

static void end_connection(struct id *id)
{
    close_socket(&id->link);
    id->stage = ENDED;
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct id *own = (struct id *)id;
    (void)backlog;
    if (own->stage != BOUND)
        return cm_result(violation(EINVAL, "rdma_listen: the id is not bound"));
    own->stage = LISTENING;
    for (size_t i = 0; i < 2 && own->ports[i] >= 0; i++) {
        require(!listen(own->ports[i], SOMAXCONN), "listen");
        watch_socket(own->ports[i], own);
    }
    return 0;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    LOCK_DEVICE_UNTIL_RETURN;
    static const struct rdma_conn_param defaults = {.responder_resources = MAX_READS,
                                                    .initiator_depth = MAX_READS,
                                                    .retry_count = 7,
                                                    .rnr_retry_count = 7};
    const struct rdma_conn_param *param = conn_param ? conn_param : &defaults;
    struct id *own = (struct id *)id;
    if (own->stage != ROUTED)
        return cm_result(violation(EINVAL, "rdma_connect: the route is not resolved"));
    if (check_param(REQUEST, param))
        return cm_result(EINVAL);
    own->link =
        named_socket(port_kind(id->route.addr.dst_addr.sa_family), ntohs(rdma_get_dst_port(id)), false);
    own->stage = own->link < 0 ? ENDED : CONNECTING;
    if (own->link < 0) {
        announce(own, RDMA_CM_EVENT_REJECTED, NOBODY_LISTENS, &(struct message){.kind = REJECT});
        return 0;
    }
    set_depths(own, param);
    own->retry_count = at_most(param->retry_count, 7);
    tell(own, REQUEST, param);
    watch_socket(own->link, own);
    return 0;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct id *own = (struct id *)id;
    const struct rdma_conn_param *param = conn_param ? conn_param : &own->peer.param;
    if (own->stage != REQUESTED || check_param(REPLY, param))
        return cm_result(EINVAL);
    set_depths(own, param);
    if (!ready_qp(id))
        return cm_result(EINVAL);
    own->stage = ACCEPTED;
    tell(own, REPLY, param);
    return 0;
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct id *own = (struct id *)id;
    const struct rdma_conn_param param = {.private_data = private_data, .private_data_len = private_data_len};
    if ((own->stage != REQUESTED && own->stage != ANSWERED) || check_param(REJECT, &param))
        return cm_result(EINVAL);
    tell(own, REJECT, &param);
    end_connection(own);
    return 0;
}

int rdma_establish(struct rdma_cm_id *id)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct id *own = (struct id *)id;
    if (own->stage != ANSWERED)
        return cm_result(EINVAL);
    own->stage = CONNECTED;
    tell(own, READY, &(struct rdma_conn_param){0});
    return 0;
}

int rdma_disconnect(struct rdma_cm_id *id)
{
    LOCK_DEVICE_UNTIL_RETURN;
    struct id *own = (struct id *)id;
    if (!id->verbs || move_qp(id, IBV_QPS_ERR) || own->stage < ACCEPTED)
        return cm_result(EINVAL);
    if (own->stage != ENDED)
        raise_cm_event(own, RDMA_CM_EVENT_DISCONNECTED, 0);
    end_connection(own);
    return 0;
}

static void take_request(struct id *listener, int port)
{
    struct message request;
    struct rdma_cm_id *rdma = NULL;
    const int link = port < 0 ? -1 : accept4(port, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (link < 0)
        return;
    poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, 2000);
    if (recv(link, &request, sizeof request, 0) != sizeof request ||
        rdma_create_id(listener->rdma.channel, &rdma, listener->rdma.context, RDMA_PS_TCP)) {
        close(link);
        return;
    }
    struct id *id = (struct id *)rdma;
    id->stage = REQUESTED;
    id->link = link;
    id->peer = request;
    id->retry_count = request.param.retry_count;
    rdma->route.addr.src_sin6 = request.to;
    rdma->route.addr.dst_sin6 = request.from;
    set_depths(id, &request.param);
    attach_device(id);
    watch_socket(link, id);
    struct event *event = announce(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0, &request);
    event->cm.id = rdma;
    event->cm.listen_id = &listener->rdma;
}

void serve_cm(void *ready)
{
    struct id *id = ready;
    struct message message = {.kind = REJECT};
    if (id->stage == LISTENING) {
        take_request(id, id->ports[0]);
        take_request(id, id->ports[1]);
        return;
    }
    if (recv(id->link, &message, sizeof message, 0) < 0 && errno == EAGAIN)
        return;
    if (message.kind == REPLY) {
        id->stage = ANSWERED;
        id->peer = message;
        set_depths(id, &message.param);
        announce(id, RDMA_CM_EVENT_CONNECT_RESPONSE, 0, &message);
    } else if (message.kind == READY) {
        id->stage = CONNECTED;
        raise_cm_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);
    } else {
        if (id->stage == CONNECTED)
            raise_cm_event(id, RDMA_CM_EVENT_DISCONNECTED, 0);
        else
            announce(id, RDMA_CM_EVENT_REJECTED, PEER_REJECTS, &message);
        end_connection(id);
    }
}

/* As in librdmacm, the QP of an id changes state when the event is read, not when it happens. */
int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    struct event *next = next_event(cm_events(channel));
    if (!next)
        return -1;
    LOCK_DEVICE_UNTIL_RETURN;
    struct rdma_cm_event *cm = *event = &next->cm;
    if (cm->event == RDMA_CM_EVENT_REJECTED)
        move_qp(cm->id, IBV_QPS_ERR);
    if (cm->event == RDMA_CM_EVENT_CONNECT_RESPONSE && cm->id->qp)
        cm->event = ready_qp(cm->id) && !rdma_establish(cm->id) ? RDMA_CM_EVENT_ESTABLISHED
                                                                : RDMA_CM_EVENT_CONNECT_ERROR;
    return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    struct event *whole = (struct event *)((char *)event - offsetof(struct event, cm));
    --*whole->unacked;
    free(whole);
    return 0;
}
