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

    return !ibv_post_recv(ud->qps[0], &wr, &bad);
}

static bool create_qp(struct ud_qps *ud, uint32_t flow, struct error *error)
{
    struct ibv_qp_init_attr init = {
        .send_cq = ud->send_cq,
        .recv_cq = ud->recv_cq,
        .cap = {.max_send_wr = ud->depth,
                .max_recv_wr = flow ? 1 : ud->depth,
                .max_send_sge = 1,
                .max_recv_sge = 1},
        .qp_type = IBV_QPT_UD,
    };
    struct ibv_qp *qp = ibv_create_qp(ud->pd, &init);

    if (!qp)
        return resource_failed("a UD QP for probes", errno, 0, error);
    if (!qp_to_init(qp, ud->port->name.number, ud->pkey_index, 0, error) ||
        !qp_modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTR}, 0, error) ||
        !qp_modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN, error)) {
        ibv_destroy_qp(qp);
        return false;
    }
    ud->qps[flow] = qp;
    return true;
}

/* On failure errno has the cause. */
static bool create_cqs_and_mr(struct ud_qps *ud, bool with_events, size_t bytes)
{
    struct ibv_context *context = ud->port->device->context;

    ud->pd = ibv_alloc_pd(context);
    if (!ud->pd)
        return false;
    if (with_events) {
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
                 bool with_events, struct error *error)
{
    const size_t bytes = (size_t)2 * depth * SLOT_SIZE;

    *ud = (struct ud_qps){.port = port, .pkey_index = pkey_index, .depth = depth};
    ud->slots = calloc(1, bytes);
    ud->free_sends = calloc(depth, sizeof *ud->free_sends);
    if (!ud->slots || !ud->free_sends)
        return out_of_memory(error);
    if (!create_cqs_and_mr(ud, with_events, bytes))
        return resource_failed("the queues for probes", errno, (double)bytes, error);
    if (!create_qp(ud, 0, error))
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
        if (ud->qps[flow])
            ibv_destroy_qp(ud->qps[flow]);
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
    free(ud->slots);
    free(ud->free_sends);
    *ud = (struct ud_qps){0};
}

uint32_t ud_qps_number(const struct ud_qps *ud)
{
    return ud->qps[0]->qp_num;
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
static void read_ip_header(const struct port *port, const uint8_t *grh, struct datagram *datagram)
{
    const uint8_t *ipv4 = grh + GRH_SIZE - IPV4_HEADER_SIZE;
    struct in6_addr own;

    memcpy(&own, port->gid.raw, sizeof own);
    if (IN6_IS_ADDR_V4MAPPED(&own) && ipv4[0] >> 4 == 4) {
        datagram->tos = ipv4[1];
        datagram->hop_limit = ipv4[8];
    } else if (!IN6_IS_ADDR_V4MAPPED(&own) && grh[0] >> 4 == 6) {
        datagram->tos = (grh[0] & 15) << 4 | grh[1] >> 4;
        datagram->hop_limit = grh[7];
    }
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
            if ((wc.wc_flags & IBV_WC_GRH) && is_on(ud->port->capabilities.steers_by_flow_label))
                read_ip_header(ud->port, slot, datagram);
        }
        /* A QP in error would flush the same receive for ever. */
        if (wc.status != IBV_WC_WR_FLUSH_ERR)
            post_receive(ud, wc.wr_id);
        if (is_whole)
            return true;
    }
    return false;
}

struct ibv_ah *ud_qps_create_ah(const struct ud_qps *ud, struct ibv_ah_attr attr, uint32_t flow,
                                struct error *error)
{
    if (is_on(ud->port->capabilities.steers_by_flow_label))
        attr.grh.flow_label = flow + 1;
    struct ibv_ah *ah = ibv_create_ah(ud->pd, &attr);
    if (!ah)
        fail_with(error, ERROR_NO_DATA, "cannot address the peer's port: %s; check that ping gets through",
                  strerror(errno));
    return ah;
}

static bool reap_sends(struct ud_qps *ud, struct error *error)
{
    struct ibv_wc wc;
    bool ok = true;

    while (ibv_poll_cq(ud->send_cq, 1, &wc) == 1) {
        ud->free_sends[ud->free_send_count++] = (uint32_t)wc.wr_id;
        if (wc.status != IBV_WC_SUCCESS)
            ok = fail_with(error, ERROR_NO_DATA, "a probe failed with '%s'", ibv_wc_status_str(wc.status));
    }
    return ok;
}

bool ud_qps_send(struct ud_qps *ud, uint32_t flow, struct ibv_ah *ah, uint32_t qpn, struct bytes payload,
                 struct error *error)
{
    if (!ud->qps[flow] && !create_qp(ud, flow, error))
        return false;
    if (!reap_sends(ud, error))
        return false;
    if (!ud->free_send_count)
        return true;
    const uint32_t slot = ud->free_sends[ud->free_send_count - 1];
    struct ibv_sge sge = {
        .addr = (uintptr_t)slot_at(ud, slot), .length = (uint32_t)payload.size, .lkey = ud->mr->lkey};
    struct ibv_send_wr wr = {.wr_id = slot,
                             .sg_list = &sge,
                             .num_sge = 1,
                             .opcode = IBV_WR_SEND,
                             .send_flags = IBV_SEND_SIGNALED,
                             .wr.ud = {.ah = ah, .remote_qpn = qpn, .remote_qkey = RDMA_UDP_QKEY}};
    struct ibv_send_wr *bad;

    memcpy(slot_at(ud, slot), payload.data, payload.size);
    const int status = ibv_post_send(ud->qps[flow], &wr, &bad);
    if (status)
        return fail(error, "cannot post a probe: %s", strerror(abs(status)));
    ud->free_send_count--;
    return true;
}
