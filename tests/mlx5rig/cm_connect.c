/* InfiniBand's connection protocol, with each message delivered at once. */
#include "cm_events.h"
#include "rig.h"

/* Private data always arrives padded to these sizes. */
enum { REQUEST_DATA = 56, REPLY_DATA = 196, REJECT_DATA = 148, UD_REQUEST_DATA = 180, UD_REPLY_DATA = 136 };
enum { REASON_TIMEOUT = 4, REASON_NO_SERVICE = 8, REASON_CONSUMER = 28, UD_QKEY = 0x01234567 };

static struct cm_id *peer_of(const struct cm_id *id)
{
    struct cm_id *peer = object_at(CM_ID, id->peer);

    return peer && peer->peer == id->head.handle ? peer : NULL;
}

static uint32_t fresh_psn(void)
{
    return (host->next_psn += 0x9e3779) & MASK_24;
}

/* What one end will ask for, the other must allow. */
static void offer(struct cm_id *id, const struct rdma_ucm_conn_param *in, struct cm_id *peer,
                  struct rdma_ucm_conn_param *out, uint8_t data_size)
{
    peer->reads_out = id->reads_in = in->responder_resources;
    peer->reads_in = id->reads_out = in->initiator_depth;
    peer->rnr_retries = in->rnr_retry_count < 7 ? in->rnr_retry_count : 7;
    peer->remote_qpn = in->qp_num;
    peer->remote_psn = id->psn;
    *out = (struct rdma_ucm_conn_param){.qp_num = in->qp_num,
                                        .private_data_len = data_size,
                                        .srq = in->srq,
                                        .responder_resources = peer->reads_in,
                                        .initiator_depth = peer->reads_out,
                                        .flow_control = in->flow_control,
                                        .retry_count = id->retries,
                                        .rnr_retry_count = peer->rnr_retries};
    memcpy(out->private_data, in->private_data, in->private_data_len);
}

static void offer_datagrams(const struct cm_id *id, const struct rdma_ucm_conn_param *in,
                            struct rdma_ucm_ud_param *out, uint8_t data_size)
{
    *out = (struct rdma_ucm_ud_param){in->qp_num, UD_QKEY, cm_path(id), .private_data_len = data_size};
    memcpy(out->private_data, in->private_data, in->private_data_len);
}

static void turn_away(struct cm_id *id, int reason, const void *data, size_t size)
{
    const bool is_datagram = id->qp_type == IBV_QPT_UD;
    struct rdma_ucm_event_resp *event = cm_announce(id, is_datagram ? UNREACHABLE : REJECTED, reason);

    id->state = CM_CLOSED;
    if (!is_datagram) {
        event->param.conn.private_data_len = REJECT_DATA;
        memcpy(event->param.conn.private_data, data, size);
    }
}

int cm_connect(struct cm_id *id, const void *message)
{
    const struct rdma_ucm_conn_param *in = &((const struct rdma_ucm_connect *)message)->conn_param;
    const bool is_datagram = id->qp_type == IBV_QPT_UD;

    if (id->state != CM_ROUTED || !in->valid ||
        in->private_data_len > (is_datagram ? UD_REQUEST_DATA : REQUEST_DATA))
        return EINVAL;
    struct cm_id *listener = cm_listener_for(id);
    struct cm_id *peer = listener && listener->backlog ? object_new(CM_ID, &listener->head) : NULL;
    if (!peer) {
        turn_away(id, listener ? REASON_CONSUMER : REASON_NO_SERVICE, "", 0);
        return 0;
    }
    listener->backlog--;
    id->state = CM_REQUEST_SENT;
    id->peer = peer->head.handle;
    id->psn = fresh_psn();
    id->retries = in->retry_count < 7 ? in->retry_count : 7;
    *peer = (struct cm_id){peer->head,
                           .state = CM_REQUEST_RECEIVED,
                           .source = id->destination,
                           .destination = id->source,
                           .peer = id->head.handle,
                           .psn = fresh_psn(),
                           .space = id->space,
                           .qp_type = id->qp_type,
                           .tos = id->tos,
                           .ack_timeout = id->ack_timeout,
                           .retries = id->retries};
    struct rdma_ucm_event_resp *event = cm_announce(listener, CONNECT_REQUEST, 0);
    event->id = peer->head.handle;
    if (is_datagram)
        offer_datagrams(id, in, &event->param.ud, UD_REQUEST_DATA);
    else
        offer(id, in, peer, &event->param.conn, REQUEST_DATA);
    return 0;
}

static int reply(struct cm_id *id, struct cm_id *peer, const struct rdma_ucm_accept *in)
{
    const bool is_datagram = id->qp_type == IBV_QPT_UD;

    if (!in->conn_param.valid || in->conn_param.private_data_len > (is_datagram ? UD_REPLY_DATA : REPLY_DATA))
        return EINVAL;
    id->user = in->uid;
    id->state = is_datagram ? CM_CLOSED : CM_REPLY_SENT;
    peer->state = is_datagram ? CM_CLOSED : CM_REPLY_RECEIVED;
    if (is_datagram)
        offer_datagrams(id, &in->conn_param, &cm_announce(peer, ESTABLISHED, 0)->param.ud, UD_REPLY_DATA);
    else
        offer(id, &in->conn_param, peer, &cm_announce(peer, CONNECT_RESPONSE, 0)->param.conn, REPLY_DATA);
    return 0;
}

/* The caller accepts too, once its QP is ready. */
int cm_accept(struct cm_id *id, const void *message)
{
    struct cm_id *peer = peer_of(id);

    if (peer && id->state == CM_REQUEST_RECEIVED)
        return reply(id, peer, message);
    if (!peer || id->state != CM_REPLY_RECEIVED)
        return EINVAL;
    id->state = peer->state = CM_CONNECTED;
    cm_announce(peer, ESTABLISHED, 0);
    return 0;
}

static bool is_connecting(const struct cm_id *id)
{
    return id->state >= CM_REQUEST_SENT && id->state < CM_CONNECTED;
}

int cm_reject(struct cm_id *id, const void *message)
{
    const struct rdma_ucm_reject *in = message;
    struct cm_id *peer = peer_of(id);

    if (!peer || !is_connecting(id) || in->private_data_len > REJECT_DATA)
        return EINVAL;
    id->state = CM_CLOSED;
    turn_away(peer, in->reason ?: REASON_CONSUMER, in->private_data, in->private_data_len);
    return 0;
}

/* The end that disconnects first hears of it only when the other does the same, or goes away. */
int cm_disconnect(struct cm_id *id, const void *message)
{
    (void)message;
    struct cm_id *peer = peer_of(id);

    if (id->state < CM_REQUEST_SENT)
        return EINVAL;
    if (peer && id->state == CM_CONNECTED) {
        id->state = CM_CLOSE_SENT;
        peer->state = CM_CLOSE_RECEIVED;
        cm_announce(peer, DISCONNECTED, 0);
    } else if (peer && id->state == CM_CLOSE_RECEIVED) {
        id->state = peer->state = CM_CLOSED;
        cm_announce(peer, DISCONNECTED, 0);
    }
    return 0;
}

void cm_hang_up(struct cm_id *id)
{
    struct cm_id *peer = peer_of(id);

    if (peer && is_connecting(id))
        turn_away(peer, id->state == CM_REQUEST_SENT ? REASON_TIMEOUT : REASON_CONSUMER, "", 0);
    else
        cm_disconnect(id, NULL);
    id->state = CM_CLOSED;
    id->peer = 0;
}

/* The RNR timer is 0, which means 655 ms. */
int cm_qp_attributes(struct cm_id *id, const void *message)
{
    const struct rdma_ucm_init_qp_attr *in = message;
    struct ib_uverbs_qp_attr *out = pointer_to(in->response);
    const bool has_called = id->state >= CM_REQUEST_SENT, has_peer = id->state > CM_REQUEST_SENT;
    const uint32_t fetching = id->reads_in ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC : 0;
    uint32_t mask = IBV_QP_STATE;

    if (id->qp_type == IBV_QPT_UD)
        mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
    else if (id->state > CM_CONNECTED || (has_called && !has_peer && in->qp_state != IBV_QPS_INIT))
        return EINVAL;
    else if (in->qp_state == IBV_QPS_INIT || !has_called)
        mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    else if (in->qp_state == IBV_QPS_RTR)
        mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                IBV_QP_MIN_RNR_TIMER;
    else
        mask |=
            IBV_QP_SQ_PSN | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT;
    *out = (struct ib_uverbs_qp_attr){.qp_attr_mask = mask,
                                      .qp_state = in->qp_state,
                                      .path_mtu = port_attributes()->active_mtu,
                                      .qkey = UD_QKEY,
                                      .rq_psn = id->psn,
                                      .sq_psn = id->remote_psn,
                                      .dest_qp_num = id->remote_qpn,
                                      .qp_access_flags = has_called ? IBV_ACCESS_REMOTE_WRITE | fetching : 0,
                                      .ah_attr = cm_path(id),
                                      .max_rd_atomic = id->reads_out,
                                      .max_dest_rd_atomic = id->reads_in,
                                      .port_num = 1,
                                      .timeout = id->ack_timeout,
                                      .retry_cnt = id->retries,
                                      .rnr_retry = id->rnr_retries};
    return 0;
}
