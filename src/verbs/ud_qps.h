/* UD QPs for probes: small datagrams outside any measurement, and the IP header with which each arrived. */
#ifndef VERBS_UD_QPS_H
#define VERBS_UD_QPS_H

#include "util/buffer.h"
#include "verbs/port.h"

enum { MAX_UD_FLOWS = 64, LARGEST_DATAGRAM = 64 };

enum ud_use {
    UD_BRIEF,    /* on the port's own context, and polled */
    UD_STANDING, /* on a context of their own, so that they outlive the port, and with events */
};

/* A QP that has failed, as on a link that went down, is reset once all its sends have completed. */
struct ud_sender {
    struct ibv_qp *qp;
    uint32_t outstanding;
    bool has_failed;
};

/*
 * One QP receives. Each flow sends from a QP of its own, which is made at its first send: some devices
 * take the UDP source port from the address handle's flow label, and others from the QP's number.
 */
struct ud_qps {
    struct port_name name;
    uint16_t pkey_index;
    bool is_roce_v2, is_ipv4;
    uint32_t depth;                  /* of the receives, and of the sends of all flows together */
    struct ibv_context *own_context; /* or NULL */
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel; /* or NULL */
    struct ibv_cq *send_cq, *recv_cq;
    struct ibv_mr *mr;
    uint8_t *slots; /* the receives' buffers, then the sends' */
    uint32_t *free_sends, free_send_count;
    struct ibv_qp *receiver;
    uint32_t flushed_receives;
    struct ud_sender senders[MAX_UD_FLOWS];
};

struct datagram {
    uint8_t payload[LARGEST_DATAGRAM];
    size_t size;
    int64_t tos, hop_limit; /* as it arrived; UNSET except on RoCE v2 */
};

/* Close them even on failure. */
bool ud_qps_open(struct ud_qps *ud, const struct port *port, uint16_t pkey_index, uint32_t depth,
                 enum ud_use use, struct error *error);

/* Destroy the address handles of its PD first. */
void ud_qps_close(struct ud_qps *ud);

uint32_t ud_qps_number(const struct ud_qps *ud);
bool ud_qps_are_on(const struct ud_qps *ud, const struct port *port, uint16_t pkey_index);
bool ud_qps_have_device(const struct ud_qps *ud); /* false once it is being removed */

/* With UD_STANDING, it becomes readable for a receive after ud_qps_arm(). */
int ud_qps_fd(const struct ud_qps *ud);

/* Receive all that has come after this, and before sleeping. */
void ud_qps_arm(struct ud_qps *ud);

/* False if nothing has come. */
bool ud_qps_receive(struct ud_qps *ud, struct datagram *datagram);

/* With the flow's number plus one as its flow label. On RoCE this can wait for ARP. */
struct ibv_ah *ud_qps_create_ah(const struct ud_qps *ud, struct ibv_ah_attr attr, uint32_t flow,
                                struct error *error);

/* Likewise for the first flows. Destroy them even on failure. */
bool ud_qps_create_ahs(const struct ud_qps *ud, struct ibv_ah_attr attr, uint32_t flows,
                       struct ibv_ah *ahs[MAX_UD_FLOWS], struct error *error);
void ud_qps_destroy_ahs(struct ibv_ah *ahs[MAX_UD_FLOWS]);

/* While the send queue is full, as on a port that is paused, or the QP has failed, the datagram is merely
 * dropped.
 */
bool ud_qps_send(struct ud_qps *ud, uint32_t flow, struct ibv_ah *ah, uint32_t qpn, struct bytes payload,
                 struct error *error);

#endif
