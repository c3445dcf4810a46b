/*
 * Executing EFA's send queue. The card reads every WQE that has been rung, and then executes them in a random
 * order, so they arrive and complete out of order, as SRD allows.
 */
#include "efa.h"

enum { WQES_A_TURN = 16, RNR_RETRY_FOR_EVER = 7, WAITS = -1 };

static void fetch(struct qp *qp)
{
    struct efa_send *in_flight = qp->in_flight;

    while (qp->executed != (uint16_t)__atomic_load_n(qp->sq_record, __ATOMIC_ACQUIRE)) {
        const struct efa_send *wqe = (const struct efa_send *)qp->sq + qp->executed % qp->sq_blocks;

        if (qp->in_flight_count == qp->sq_blocks || wqe->phase != qp->executed / qp->sq_blocks % 2 ||
            !wqe->is_valid || !wqe->is_first || !wqe->is_last || !wqe->is_signalled) {
            violation("the WQE at %u on QP %u has the wrong phase or flags, or no room", qp->executed,
                      qp->number);
            qp->attr.qp_state = IBV_QPS_ERR;
            return;
        }
        dump("wqe", qp->number, (const uint8_t *)wqe, sizeof *wqe);
        in_flight[qp->in_flight_count++] = *wqe;
        qp->executed++;
    }
}

static int gather(const struct qp *qp, struct efa_send *wqe, struct span *data)
{
    const bool is_rdma = wqe->operation != EFA_SEND;
    const uint64_t most = is_rdma ? MAX_MESSAGE : qp->type == IBV_QPT_UD ? EFA_UD_MTU : EFA_SRD_MTU;

    if (wqe->operation >= settings.efa || (is_rdma && (qp->type == IBV_QPT_UD || wqe->is_inline)))
        return EFA_BAD_OPERATION;
    if (wqe->count > (wqe->is_inline ? EFA_INLINE_BYTES : EFA_SEND_SGES - is_rdma))
        return EFA_BAD_LENGTH;
    if (wqe->is_inline)
        span_add(data, wqe->bytes, wqe->count);
    for (size_t i = 0; !wqe->is_inline && i < wqe->count; i++) {
        const struct efa_buffer *buffer = &wqe->buffers[is_rdma + i];

        if (!span_add_keyed(data, qp->pd, buffer->key & MASK_24, buffer->address, buffer->length,
                            wqe->operation == EFA_READ ? IBV_ACCESS_LOCAL_WRITE : 0))
            return EFA_BAD_LKEY;
    }
    return data->length > most ? EFA_BAD_LENGTH : EFA_OK;
}

/* A receive is one descriptor for each of its buffers. */
static bool take_receive(struct qp *qp, struct receive *receive)
{
    struct efa_receive buffer = {0};
    uint32_t rung = 0;

    peek(node_of(qp), qp->rq.record, &rung, sizeof rung);
    if ((uint16_t)rung == qp->rq.taken)
        return false;
    *receive = (struct receive){.pd = qp->pd};
    while (!buffer.is_last && receive->count < EFA_RECEIVE_SGES) {
        peek(node_of(qp), qp->rq.ring + qp->rq.taken++ % qp->rq.entries * sizeof buffer, &buffer,
             sizeof buffer);
        if (buffer.is_first)
            receive->counter = buffer.id;
        if (buffer.length)
            mlx5dv_set_data_seg(&receive->segments[receive->count++], buffer.length, buffer.key,
                                buffer.address);
    }
    node_of(qp)->tally.receives++;
    return true;
}

static int deliver(const struct qp *from, const struct efa_send *wqe, const struct span *data, struct qp *to)
{
    const bool is_send = wqe->operation == EFA_SEND, takes_receive = is_send || wqe->has_immediate;
    const uint64_t skip = from->type == IBV_QPT_UD ? GRH_BYTES : 0;
    struct span place = {0};
    struct receive receive;
    int status = EFA_OK;

    if (!is_send && data->length &&
        !span_add_keyed(&place, to->pd, wqe->buffers[0].key, wqe->buffers[0].address, data->length,
                        wqe->operation == EFA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE))
        return EFA_BAD_REMOTE_ADDRESS;
    if (takes_receive && !take_receive(to, &receive))
        return EFA_RNR;
    if (is_send && receive_place(&receive, skip, data->length, &place))
        status = EFA_RECEIVE_TOO_SHORT;
    else if (wqe->operation == EFA_READ)
        span_pull(data, node_of(to), &place);
    else
        span_push(data, node_of(to), &place);
    if (takes_receive)
        efa_complete(to, (struct efa_cqe){.id = receive.counter,
                                          .status = status ? EFA_BAD_LENGTH : EFA_OK,
                                          .is_receive = true,
                                          .has_immediate = wqe->has_immediate,
                                          .operation = wqe->operation,
                                          .length = (uint16_t)(skip + data->length),
                                          .length_high = (uint16_t)(data->length >> 16),
                                          .ah = UINT16_MAX,
                                          .source_qpn = (uint16_t)from->number,
                                          .immediate = wqe->immediate});
    return status;
}

/* What became of it, as SRD would report it. */
static int transmit(const struct qp *qp, const struct efa_send *wqe, const struct span *data,
                    const struct ah *ah)
{
    struct qp *to = efa_qp_numbered(wqe->dest_qpn);

    if (!ah->arrives)
        return EFA_UNREACHABLE;
    if (!to || !node_is_alive(node_of(to)) || to->type != qp->type || to->attr.qkey != wqe->qkey ||
        (to->attr.qp_state != IBV_QPS_RTR && to->attr.qp_state != IBV_QPS_RTS))
        return EFA_BAD_DEST_QPN;
    return deliver(qp, wqe, data, to);
}

static int execute(const struct qp *qp, struct efa_send *wqe)
{
    const struct ah *ah = object_at(AH, wqe->ah);
    struct span data = {0};
    int status = ah && ah->pd == qp->pd ? gather(qp, wqe, &data) : EFA_BAD_AH;

    if (status) {
        violation("a WQE on QP %u has a bad operation, address handle, key or length (%d)", qp->number,
                  status);
        return status;
    }
    status = transmit(qp, wqe, &data, ah);
    if (status == EFA_BAD_REMOTE_ADDRESS || status == EFA_RECEIVE_TOO_SHORT)
        violation("the peer of QP %u has no such memory, or too short a receive", qp->number);
    if (status == EFA_RNR && qp->type != IBV_QPT_UD) {
        self->tally.rnr++;
        return qp->attr.rnr_retry == RNR_RETRY_FOR_EVER ? WAITS : status;
    }
    self->tally.wqes++;
    self->tally.bytes += data.length;
    self->tally.inlined += wqe->is_inline;
    self->tally.dropped += status && qp->type == IBV_QPT_UD;
    return qp->type == IBV_QPT_UD ? EFA_OK : status;
}

bool efa_qp_run(struct qp *qp)
{
    static uint32_t seed = 1;
    struct efa_send *in_flight = qp->in_flight;
    unsigned done = 0;

    if (qp->attr.qp_state == IBV_QPS_RTS)
        fetch(qp);
    for (; done < WQES_A_TURN && qp->in_flight_count; done++) {
        seed = seed * 1664525 + 1013904223;
        const uint32_t chosen = (seed >> 8) % qp->in_flight_count;
        struct efa_send wqe = in_flight[chosen];
        const int status = qp->attr.qp_state == IBV_QPS_RTS ? execute(qp, &wqe) : EFA_FLUSHED;

        if (status == WAITS)
            break;
        self->tally.overtook += chosen > 0;
        memmove(in_flight + chosen, in_flight + chosen + 1, (--qp->in_flight_count - chosen) * sizeof wqe);
        efa_complete(
            qp, (struct efa_cqe){
                    .id = wqe.id, .status = (uint8_t)status, .is_send = true, .operation = wqe.operation});
    }
    return done;
}
