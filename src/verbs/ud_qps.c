/* Creates the UD QPs of probes, and sends and receives on them. */
#include "verbs/ud_qps.h"

#include "util/wait.h"
#include "verbs/qp.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { GRH_SIZE = 40, IPV4_HEADER_SIZE = 20, SLOT_SIZE = GRH_SIZE + LARGEST_DATAGRAM };

static uint8_t *slot_at(const struct ud_qps *ud, uint64_t slot)
{
    return ud->slots + slot * SLOT_SIZE;
}

static bool post_receive(const struct ud_qps *ud, uint64_t slot)
{
    struct ibv_sge sge = {.addr = (uintptr_t)slot_at(ud, slot), .length = SLOT_SIZE, .lkey = ud->mr->lkey};
    struct ibv_recv_wr wr = {.wr_id = slot, .sg_list = &sge, .num_sge = 1};
    struct ibv_recv_wr *bad;

    return !ibv_post_recv(ud->receiver, &wr, &bad);
}

static bool move_to_rts(const struct ud_qps *ud, struct ibv_qp *qp, struct error *error)
{
    return qp_to_init(qp, ud->name.number, ud->pkey_index, 0, error) &&
           qp_modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTR}, 0, error) &&
           qp_modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN, error);
}

/* For a QP in error. It keeps its number, which the peer knows. */
static bool restart_qp(const struct ud_qps *ud, struct ibv_qp *qp, struct error *error)
{
    return qp_modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RESET}, 0, error) &&
           move_to_rts(ud, qp, error);
}

static struct ibv_qp *create_qp(const struct ud_qps *ud, uint32_t sends, uint32_t receives,
                                struct error *error)
{
    struct ibv_qp_init_attr init = {
        .send_cq = ud->send_cq,
        .recv_cq = ud->recv_cq,
        .cap = {.max_send_wr = sends, .max_recv_wr = receives, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_UD,
    };
    struct ibv_qp *qp = ibv_create_qp(ud->pd, &init);

    if (!qp) {
        explain_resource("a UD QP for probes", errno, 0, error);
        return NULL;
    }
    if (!move_to_rts(ud, qp, error)) {
        ibv_destroy_qp(qp);
        return NULL;
    }
    return qp;
}

/* On failure errno has the cause. */
static bool create_cqs_and_mr(struct ud_qps *ud, struct ibv_context *context, enum ud_use use, size_t bytes)
{
    if (use == UD_STANDING) {
        context = ud->own_context = ibv_open_device(context->device);
        if (!context)
            return false;
    }
    ud->pd = ibv_alloc_pd(context);
    if (!ud->pd)
        return false;
    if (use == UD_STANDING) {
        ud->channel = ibv_create_comp_channel(context);
        if (!ud->channel)
            return false;
        set_nonblocking(ud->channel->fd);
    }
    ud->send_cq = ibv_create_cq(context, (int)ud->depth, NULL, NULL, 0);
    if (!ud->send_cq)
        return false;
    ud->recv_cq = ibv_create_cq(context, (int)ud->depth, NULL, ud->channel, 0);
    if (!ud->recv_cq)
        return false;
    ud->mr = ibv_reg_mr(ud->pd, ud->slots, bytes, IBV_ACCESS_LOCAL_WRITE);
    return ud->mr != NULL;
}

bool ud_qps_open(struct ud_qps *ud, const struct port *port, uint16_t pkey_index, uint32_t depth,
                 enum ud_use use, struct error *error)
{
    const size_t bytes = (size_t)2 * depth * SLOT_SIZE;
    struct in6_addr gid;

    memcpy(&gid, port->gid.raw, sizeof gid);
    *ud = (struct ud_qps){.name = port->name,
                          .pkey_index = pkey_index,
                          .is_roce_v2 = is_on(port->capabilities.steers_by_flow_label),
                          .is_ipv4 = IN6_IS_ADDR_V4MAPPED(&gid),
                          .depth = depth};
    ud->slots = calloc(1, bytes);
    ud->free_sends = calloc(depth, sizeof *ud->free_sends);
    if (!ud->slots || !ud->free_sends)
        return out_of_memory(error);
    if (!create_cqs_and_mr(ud, port->device->context, use, bytes))
        return resource_failed("the queues for probes", errno, (double)bytes, error);
    ud->receiver = create_qp(ud, 1, depth, error);
    if (!ud->receiver)
        return false;
    for (uint32_t slot = 0; slot < depth; slot++) {
        ud->free_sends[ud->free_send_count++] = depth + slot;
        if (!post_receive(ud, slot))
            return fail(error, "cannot post a receive for a probe");
    }
    return true;
}

void ud_qps_close(struct ud_qps *ud)
{
    for (size_t flow = 0; flow < MAX_UD_FLOWS; flow++)
        if (ud->senders[flow].qp)
            ibv_destroy_qp(ud->senders[flow].qp);
    if (ud->receiver)
        ibv_destroy_qp(ud->receiver);
    if (ud->mr)
        ibv_dereg_mr(ud->mr);
    if (ud->recv_cq)
        ibv_destroy_cq(ud->recv_cq);
    if (ud->send_cq)
        ibv_destroy_cq(ud->send_cq);
    if (ud->channel)
        ibv_destroy_comp_channel(ud->channel);
    if (ud->pd)
        ibv_dealloc_pd(ud->pd);
    if (ud->own_context)
        ibv_close_device(ud->own_context);
    free(ud->slots);
    free(ud->free_sends);
    *ud = (struct ud_qps){0};
}

uint32_t ud_qps_number(const struct ud_qps *ud)
{
    return ud->receiver->qp_num;
}

bool ud_qps_are_on(const struct ud_qps *ud, const struct port *port, uint16_t pkey_index)
{
    return !strcmp(ud->name.device, port->name.device) && ud->name.number == port->name.number &&
           ud->pkey_index == pkey_index;
}

/* One that is being removed still answers, but is no longer listed. One that came back is listed, and does
 * not answer. */
bool ud_qps_have_device(const struct ud_qps *ud)
{
    struct ibv_port_attr attr;
    struct error unused;

    return device_exists(ud->name.device, &unused) &&
           !ibv_query_port(ud->pd->context, ud->name.number, &attr);
}

int ud_qps_fd(const struct ud_qps *ud)
{
    return ud->channel->fd;
}

void ud_qps_arm(struct ud_qps *ud)
{
    struct ibv_cq *cq;
    void *context;

    /* An armed CQ gives one event, so one read is enough. */
    if (!ibv_get_cq_event(ud->channel, &cq, &context))
        ibv_ack_cq_events(cq, 1);
    ibv_req_notify_cq(ud->recv_cq, 0);
}

/* The space of the GRH holds an IPv6 header, or an IPv4 header in its second half: see ibv_post_recv(3). */
static void read_ip_header(const struct ud_qps *ud, const uint8_t *grh, struct datagram *datagram)
{
    const uint8_t *ipv4 = grh + GRH_SIZE - IPV4_HEADER_SIZE;

    if (ud->is_ipv4 && ipv4[0] >> 4 == 4) {
        datagram->tos = ipv4[1];
        datagram->hop_limit = ipv4[8];
    } else if (!ud->is_ipv4 && grh[0] >> 4 == 6) {
        datagram->tos = (grh[0] & 15) << 4 | grh[1] >> 4;
        datagram->hop_limit = grh[7];
    }
}

/* A datagram that is too long can put the QP in error, and on Soft-RoCE so does a netdev that goes down. */
static void restart_receiver(struct ud_qps *ud)
{
    ud->flushed_receives = 0;
    if (restart_qp(ud, ud->receiver, &(struct error){0}))
        for (uint32_t slot = 0; slot < ud->depth; slot++)
            post_receive(ud, slot);
}

bool ud_qps_receive(struct ud_qps *ud, struct datagram *datagram)
{
    struct ibv_wc wc;

    while (ibv_poll_cq(ud->recv_cq, 1, &wc) == 1) {
        const uint8_t *slot = slot_at(ud, wc.wr_id);
        const bool is_whole =
            wc.status == IBV_WC_SUCCESS && wc.byte_len >= GRH_SIZE && wc.byte_len <= SLOT_SIZE;

        if (is_whole) {
            *datagram = (struct datagram){.size = wc.byte_len - GRH_SIZE, .tos = UNSET, .hop_limit = UNSET};
            memcpy(datagram->payload, slot + GRH_SIZE, datagram->size);
            if ((wc.wc_flags & IBV_WC_GRH) && ud->is_roce_v2)
                read_ip_header(ud, slot, datagram);
        }
        /* A QP in error would flush the same receive for ever. */
        if (wc.status != IBV_WC_WR_FLUSH_ERR)
            post_receive(ud, wc.wr_id);
        else
            ud->flushed_receives++;
        if (is_whole)
            return true;
    }
    if (ud->flushed_receives == ud->depth)
        restart_receiver(ud);
    return false;
}

struct ibv_ah *ud_qps_create_ah(const struct ud_qps *ud, struct ibv_ah_attr attr, uint32_t flow,
                                struct error *error)
{
    if (ud->is_roce_v2)
        attr.grh.flow_label = flow + 1;
    struct ibv_ah *ah = ibv_create_ah(ud->pd, &attr);
    if (!ah)
        fail_with(error, ERROR_NO_DATA, "cannot address the peer's port: %s; check that ping gets through",
                  strerror(errno));
    return ah;
}

bool ud_qps_create_ahs(const struct ud_qps *ud, struct ibv_ah_attr attr, uint32_t flows,
                       struct ibv_ah *ahs[MAX_UD_FLOWS], struct error *error)
{
    for (uint32_t flow = 0; flow < flows; flow++) {
        ahs[flow] = ud_qps_create_ah(ud, attr, flow, error);
        if (!ahs[flow])
            return false;
    }
    return true;
}

void ud_qps_destroy_ahs(struct ibv_ah *ahs[MAX_UD_FLOWS])
{
    for (size_t flow = 0; flow < MAX_UD_FLOWS; flow++) {
        if (ahs[flow])
            ibv_destroy_ah(ahs[flow]);
        ahs[flow] = NULL;
    }
}

/* A send's wr_id has its flow above its slot. */
static void reap_sends(struct ud_qps *ud)
{
    struct ibv_wc wc;

    while (ibv_poll_cq(ud->send_cq, 1, &wc) == 1) {
        struct ud_sender *sender = &ud->senders[wc.wr_id >> 32];

        ud->free_sends[ud->free_send_count++] = (uint32_t)wc.wr_id;
        sender->outstanding--;
        sender->has_failed |= wc.status != IBV_WC_SUCCESS;
    }
}

static bool prepare_sender(const struct ud_qps *ud, struct ud_sender *sender, struct error *error)
{
    if (!sender->qp)
        sender->qp = create_qp(ud, ud->depth, 1, error);
    if (!sender->qp)
        return false;
    if (!sender->has_failed || sender->outstanding)
        return true;
    sender->has_failed = !restart_qp(ud, sender->qp, error);
    return !sender->has_failed;
}

bool ud_qps_send(struct ud_qps *ud, uint32_t flow, struct ibv_ah *ah, uint32_t qpn, struct bytes payload,
                 struct error *error)
{
    struct ud_sender *sender = &ud->senders[flow];

    reap_sends(ud);
    if (!prepare_sender(ud, sender, error))
        return false;
    if (sender->has_failed || !ud->free_send_count)
        return true;
    const uint32_t slot = ud->free_sends[ud->free_send_count - 1];
    struct ibv_sge sge = {
        .addr = (uintptr_t)slot_at(ud, slot), .length = (uint32_t)payload.size, .lkey = ud->mr->lkey};
    struct ibv_send_wr wr = {.wr_id = (uint64_t)flow << 32 | slot,
                             .sg_list = &sge,
                             .num_sge = 1,
                             .opcode = IBV_WR_SEND,
                             .send_flags = IBV_SEND_SIGNALED,
                             .wr.ud = {.ah = ah, .remote_qpn = qpn, .remote_qkey = RDMA_UDP_QKEY}};
    struct ibv_send_wr *bad;

    memcpy(slot_at(ud, slot), payload.data, payload.size);
    const int status = ibv_post_send(sender->qp, &wr, &bad);
    if (status)
        return fail(error, "cannot post a probe: %s", strerror(abs(status)));
    ud->free_send_count--;
    sender->outstanding++;
    return true;
}
