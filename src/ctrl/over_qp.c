/* Carries the control connection's bytes in SENDs, with credits. */
#include "ctrl/over_qp.h"

#include "ctrl/cm.h"
#include "ctrl/tlv.h"
#include "util/wait.h"
#include "verbs/queues.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/*
 * Each SEND is a packet: "rb", the receives reposted since the last one (2 bytes), its length (4), then bytes
 * of the stream. A sender spends a credit on each, because on iWARP a missing receive is fatal. The server
 * starts with none, which also keeps iWARP's rule that the connecting side sends first. The buffers are
 * small, so that a process with a memlock limit of 64 KiB can still connect and report that limit.
 */
enum { SLOTS = 8, PACKET_SIZE = 1024, PACKET_HEADER = 8, PACKET_MAGIC = 0x7262, SEND_ID = SLOTS };

/* credits <= SLOTS, and sent - completed <= SLOTS. All SLOTS receives are posted between exchanges. */
struct control_qp {
    struct ctrl_transport transport; /* first, so that a pointer to it can be cast */
    struct rdma_cm_id *id;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_mr *mr;
    unsigned credits, credits_to_return, sent, completed;
    struct {
        uint8_t in[SLOTS][PACKET_SIZE], out[SLOTS][PACKET_SIZE];
    } packets;
};

static bool post_receive(struct control_qp *c, uint64_t slot, struct error *error)
{
    struct ibv_sge sge = {.addr = (uintptr_t)c->packets.in[slot], .length = PACKET_SIZE, .lkey = c->mr->lkey};
    struct ibv_recv_wr wr = {.wr_id = slot, .sg_list = &sge, .num_sge = 1};
    struct ibv_recv_wr *bad;
    const int status = ibv_post_recv(c->id->qp, &wr, &bad);

    if (status)
        return fail(error, "cannot post a receive on the control QP: %s", strerror(abs(status)));
    return true;
}

/* iWARP flushes a QP whose TCP connection was closed. Elsewhere a flush follows the QP's own failure. */
static bool qp_failed(const struct control_qp *c, struct error *error)
{
    if (c->id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
        return ctrl_closed_by_peer(error);
    return fail(error, "the control QP has failed: the peer is gone, or a link is or was down");
}

static bool send_packet(struct control_qp *c, struct buffer *out, struct error *error)
{
    const size_t size = out->size < PACKET_SIZE - PACKET_HEADER ? out->size : PACKET_SIZE - PACKET_HEADER;
    uint8_t *packet = c->packets.out[c->sent % SLOTS];
    struct ibv_sge sge = {
        .addr = (uintptr_t)packet, .length = (uint32_t)(PACKET_HEADER + size), .lkey = c->mr->lkey};
    struct ibv_send_wr wr = {.wr_id = SEND_ID,
                             .sg_list = &sge,
                             .num_sge = 1,
                             .opcode = IBV_WR_SEND,
                             .send_flags = IBV_SEND_SIGNALED};
    struct ibv_send_wr *bad;

    put_number(packet, PACKET_MAGIC, 2);
    put_number(packet + 2, c->credits_to_return, 2);
    put_number(packet + 4, size, 4);
    if (size)
        memcpy(packet + PACKET_HEADER, out->data, size);
    buffer_drop(out, size);
    c->credits_to_return = 0;
    c->credits--;
    c->sent++;
    if (ibv_post_send(c->id->qp, &wr, &bad))
        return qp_failed(c, error);
    return true;
}

/* The last credit is kept for a packet that returns some, so that both ends cannot run out at once. */
static bool should_send(const struct control_qp *c, const struct buffer *out)
{
    const unsigned reserved = c->credits_to_return ? 0 : 1;

    if (c->sent - c->completed >= SLOTS || c->credits <= reserved)
        return false;
    return out->size || c->credits_to_return >= SLOTS / 2;
}

static bool receive_packet(struct control_qp *c, const struct ibv_wc *wc, struct buffer *in,
                           struct error *error)
{
    struct bytes packet = {c->packets.in[wc->wr_id], wc->byte_len, false};

    if (wc->opcode != IBV_WC_RECV || wc->byte_len < PACKET_HEADER || wc->byte_len > PACKET_SIZE)
        return protocol_error(error, "a control message is %s", wc->byte_len ? "too short" : "empty");
    const uint64_t magic = bytes_take_number(&packet, 2);
    const uint64_t returned = bytes_take_number(&packet, 2);
    const uint64_t length = bytes_take_number(&packet, 4);
    if (magic != PACKET_MAGIC || c->credits + returned > SLOTS || c->credits_to_return == SLOTS)
        return protocol_error(error, "a control message is garbled");
    if (length != packet.size)
        return protocol_error(error, "a control message is too %s", packet.size < length ? "short" : "long");
    buffer_add(in, packet.data, packet.size);
    c->credits += (unsigned)returned;
    c->credits_to_return++;
    return post_receive(c, wc->wr_id, error);
}

static bool completion_failed(const struct control_qp *c, const struct ibv_wc *wc, struct error *error)
{
    if (wc->wr_id != SEND_ID && receive_overflowed(wc))
        return protocol_error(error, "a control message is oversized");
    if (wc->status == IBV_WC_WR_FLUSH_ERR)
        return qp_failed(c, error);
    return fail(error, "the control QP reports '%s': the peer is gone or the link is down",
                ibv_wc_status_str(wc->status));
}

static bool poll_completions(struct control_qp *c, struct buffer *in, struct error *error)
{
    struct ibv_cq *cq;
    struct ibv_wc wc;
    void *context;

    while (!ibv_get_cq_event(c->channel, &cq, &context))
        ibv_ack_cq_events(cq, 1);
    ibv_req_notify_cq(c->cq, 0);
    for (;;) {
        const int count = ibv_poll_cq(c->cq, 1, &wc);

        if (count < 0)
            return fail(error, "the control CQ cannot be polled");
        if (count == 0)
            return true;
        if (wc.status != IBV_WC_SUCCESS)
            return completion_failed(c, &wc, error);
        if (wc.wr_id == SEND_ID)
            c->completed++;
        else if (!receive_packet(c, &wc, in, error))
            return false;
    }
}

static bool still_connected(struct control_qp *c, struct error *error)
{
    struct cm_event event;

    while (cm_next_event(c->id->channel, 0, &event)) {
        if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
            return fail(error, "the device %s was removed", ibv_get_device_name(c->id->verbs->device));
        if (event.type == RDMA_CM_EVENT_DISCONNECTED)
            return ctrl_closed_by_peer(error);
        /* The kernel sends UNREACHABLE whenever a neighbour entry for the peer changes. Heartbeats decide. */
        if (event.type == RDMA_CM_EVENT_REJECTED || event.type == RDMA_CM_EVENT_CONNECT_ERROR)
            return fail(error, "rdma_cm reports %s: the peer gave up connecting, or a link is down",
                        rdma_event_str(event.type));
    }
    return true;
}

static bool exchange(struct ctrl_transport *transport, struct buffer *in, struct buffer *out,
                     struct error *error)
{
    struct control_qp *c = (struct control_qp *)transport;
    const bool connected = still_connected(c, error);
    struct error later;

    /* The peer's last messages reach the CQ before the disconnect event, so poll even after that event. */
    if (!poll_completions(c, in, &later)) {
        if (connected || later.code == ERROR_PROTOCOL)
            *error = later;
        return false;
    }
    while (connected && should_send(c, out))
        if (!send_packet(c, out, error))
            return false;
    return connected;
}

static bool drained(const struct ctrl_transport *transport)
{
    const struct control_qp *c = (const struct control_qp *)transport;

    return c->sent == c->completed;
}

static void destroy_queues(struct control_qp *c)
{
    if (c->id->qp)
        rdma_destroy_qp(c->id);
    if (c->mr)
        ibv_dereg_mr(c->mr);
    if (c->cq)
        ibv_destroy_cq(c->cq);
    if (c->channel)
        ibv_destroy_comp_channel(c->channel);
    if (c->pd)
        ibv_dealloc_pd(c->pd);
    free(c);
}

static void close_transport(struct ctrl_transport *transport)
{
    struct control_qp *c = (struct control_qp *)transport;
    struct rdma_cm_id *id = c->id;

    rdma_disconnect(id);
    destroy_queues(c);
    cm_close_alone(id);
}

/* On failure errno has the cause. */
static bool create_cq_and_mr(struct control_qp *c)
{
    struct ibv_context *context = c->id->verbs;

    c->pd = ibv_alloc_pd(context);
    if (!c->pd)
        return false;
    c->channel = ibv_create_comp_channel(context);
    if (!c->channel)
        return false;
    c->cq = ibv_create_cq(context, 2 * SLOTS, NULL, c->channel, 0);
    if (!c->cq)
        return false;
    c->mr = ibv_reg_mr(c->pd, &c->packets, sizeof c->packets, IBV_ACCESS_LOCAL_WRITE);
    return c->mr != NULL;
}

static bool create_queues(struct control_qp *c, struct error *error)
{
    if (!create_cq_and_mr(c))
        return resource_failed("the control link", errno, sizeof c->packets, error);
    struct ibv_qp_init_attr attr = {
        .send_cq = c->cq,
        .recv_cq = c->cq,
        .cap = {.max_send_wr = SLOTS, .max_recv_wr = SLOTS, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };
    if (rdma_create_qp(c->id, c->pd, &attr))
        return resource_failed("the control QP", errno, sizeof c->packets, error);
    set_nonblocking(c->channel->fd);
    for (uint64_t slot = 0; slot < SLOTS; slot++)
        if (!post_receive(c, slot, error))
            return false;
    return true;
}

/* Makes eight transmissions last as long as the timeout. Old kernels lack the option, and wait longer. */
static void set_ack_timeout(struct rdma_cm_id *id, int64_t timeout)
{
    uint8_t exponent = 14;

    while ((INT64_C(8) * 4096 << exponent) < timeout)
        exponent++;
    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &exponent, sizeof exponent);
}

struct ctrl_transport *control_qp_open(struct rdma_cm_id *id, enum side side, int64_t timeout,
                                       struct error *error)
{
    struct control_qp *c = calloc(1, sizeof *c);

    if (!c) {
        out_of_memory(error);
        return NULL;
    }
    c->id = id;
    if (side == SIDE_CLIENT) {
        c->credits = SLOTS;
        c->credits_to_return = SLOTS;
    }
    set_ack_timeout(id, timeout);
    if (!create_queues(c, error)) {
        destroy_queues(c);
        return NULL;
    }
    c->transport = (struct ctrl_transport){
        .exchange = exchange,
        .drained = drained,
        .close = close_transport,
        .fds = {{.fd = c->channel->fd, .events = POLLIN}, {.fd = id->channel->fd, .events = POLLIN}},
    };
    return &c->transport;
}

void control_qp_connected(struct ctrl_transport *transport)
{
    const struct rdma_cm_id *id = ((struct control_qp *)transport)->id;
    struct ibv_qp_attr attr = {.min_rnr_timer = 12};

    if (id->verbs->device->transport_type == IBV_TRANSPORT_IB)
        ibv_modify_qp(id->qp, &attr, IBV_QP_MIN_RNR_TIMER);
}

struct rdma_conn_param control_qp_param(void)
{
    return (struct rdma_conn_param){.retry_count = 7, .rnr_retry_count = 7};
}
