/* UD QPs for probes: small datagrams outside any measurement, and the IP header with which each arrived. */
#ifndef VERBS_UD_QPS_H
#define VERBS_UD_QPS_H

#include "util/buffer.h"
#include "verbs/port.h"

enum { MAX_UD_FLOWS = 64, LARGEST_DATAGRAM = 64 };

/*
 * The first QP receives. Each flow sends from a QP of its own, which is made at its first send: some devices
 * take the UDP source port from the address handle's flow label, and others from the QP's number.
 */
struct ud_qps {
    const struct port *port;
    uint16_t pkey_index;
    uint32_t depth; /* of the receives, and of the sends of all flows together */
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel; /* or NULL */
    struct ibv_cq *send_cq, *recv_cq;
    struct ibv_mr *mr;
    uint8_t *slots; /* the receives' buffers, then the sends' */
    uint32_t *free_sends, free_send_count;
    struct ibv_qp *qps[MAX_UD_FLOWS];
};

struct datagram {
    uint8_t payload[LARGEST_DATAGRAM];
    size_t size;
    int64_t tos, hop_limit; /* as it arrived; UNSET except on RoCE v2 */
};

/* With events, ud_qps_fd() becomes readable for a receive after ud_qps_arm(). Close even on failure. */
bool ud_qps_open(struct ud_qps *ud, const struct port *port, uint16_t pkey_index, uint32_t depth,
                 bool with_events, struct error *error);

/* Destroy the address handles of its PD first. */
void ud_qps_close(struct ud_qps *ud);

uint32_t ud_qps_number(const struct ud_qps *ud);
int ud_qps_fd(const struct ud_qps *ud);

/* Receive all that has come after this, and before sleeping. */
void ud_qps_arm(struct ud_qps *ud);

/* False if nothing has come. */
bool ud_qps_receive(struct ud_qps *ud, struct datagram *datagram);

/* With the flow's number plus one as its flow label. On RoCE this can wait for ARP. */
struct ibv_ah *ud_qps_create_ah(const struct ud_qps *ud, struct ibv_ah_attr attr, uint32_t flow,
                                struct error *error);

/* While the send queue is full, as on a port that is paused, the datagram is dropped and this is no failure.
 */
bool ud_qps_send(struct ud_qps *ud, uint32_t flow, struct ibv_ah *ah, uint32_t qpn, struct bytes payload,
                 struct error *error);

#endif
