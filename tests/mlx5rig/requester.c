/* Executing a send queue, up to its doorbell record: retries, completions, errors and flushes. */
#include "rig.h"

enum { WQES_A_TURN = 16, RETRY_FOR_EVER = 7, ACK_UNIT_NS = 4096 };

/* The codes run 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms and so on, and 0 comes after 31. */
static int64_t rnr_delay(uint8_t code)
{
    const unsigned step = code ?: 32;

    return 10 * MICROSECOND * (step == 1 ? 1 : (int64_t)(2 + step % 2) << (step / 2 - 1));
}

void qp_fail(struct qp *qp)
{
    if (qp->srq && qp->attr.qp_state != IBV_QPS_ERR)
        async_post(&qp->head, qp->user, &qp->async_events, IBV_EVENT_QP_LAST_WQE_REACHED);
    qp->attr.qp_state = IBV_QPS_ERR;
    qp->resume_at = 0;
    receives_flush(qp);
}

/* A DCI names its peer in each WQE. On RoCE, a DCT listens on one GID. */
static struct qp *dct_of(const struct qp *qp, const struct wqe *wqe)
{
    const struct ib_uverbs_qp_dest path = path_in(wqe->address);
    struct qp *dct = qp_numbered(be32toh(wqe->address->dqp_dct) & MASK_24);

    if (!dct || !node_is_alive(node_of(dct)) || dct->type != QPT_DCT || dct->attr.qp_state != IBV_QPS_RTR ||
        !path_arrives(&path) || qp->attr.pkey_index || dct->attr.pkey_index)
        return NULL;
    return !settings.roce || dct->attr.dest.sgid_index == path.sgid_index ? dct : NULL;
}

/* The responder, if the packets would reach it and, where it answers, its answers would come back. */
static struct qp *peer_of(const struct qp *qp, const struct wqe *wqe)
{
    const uint8_t port_mtu = port_attributes()->active_mtu;
    const uint8_t peer_type = qp->type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : qp->type;
    struct qp *peer = qp_numbered(qp->attr.dest_qp_num);

    if (!peer || !node_is_alive(node_of(peer)) || peer->type != peer_type || !path_arrives(&qp->attr.dest) ||
        (peer->attr.qp_state != IBV_QPS_RTR && peer->attr.qp_state != IBV_QPS_RTS) || qp->attr.pkey_index ||
        peer->attr.pkey_index || (qp->attr.path_mtu > port_mtu && wqe->data.length > mtu_bytes(port_mtu)))
        return NULL;
    if (qp_is_reliable(qp) && (peer->attr.dest_qp_num != qp->number || !path_arrives(&peer->attr.dest) ||
                               peer->attr.rq_psn != qp->attr.sq_psn))
        return NULL;
    return peer;
}

static int wait_for_receive(struct qp *qp, const struct qp *peer)
{
    self->tally.rnr++;
    sysfs_count(RNR_NAKS);
    if (qp->attr.rnr_retry != RETRY_FOR_EVER && qp->rnr_tries++ == qp->attr.rnr_retry)
        return MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;
    qp->timeouts = 0;
    card_retry_by(qp->resume_at = now_ns() + (settings.patient ? 0 : rnr_delay(peer->attr.min_rnr_timer)));
    return NOT_READY;
}

static int wait_for_answer(struct qp *qp)
{
    qp->timeouts++;
    card_retry_by(qp->resume_at =
                      qp->attr.timeout ? now_ns() + ((int64_t)ACK_UNIT_NS << qp->attr.timeout) : INT64_MAX);
    return NO_ANSWER;
}

static int send_connected(struct qp *qp, const struct wqe *wqe, const struct span *reply)
{
    if (qp->timeouts) {
        self->tally.timeouts++;
        sysfs_count(ACK_TIMEOUTS);
        if (qp->timeouts > qp->attr.retry_cnt)
            return MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;
    }
    struct qp *peer = wqe->address ? dct_of(qp, wqe) : peer_of(qp, wqe);
    const int outcome = peer ? respond(qp, wqe, reply, peer) : NO_ANSWER;
    if (qp_is_reliable(qp) && outcome)
        return outcome == NOT_READY   ? wait_for_receive(qp, peer)
               : outcome == NO_ANSWER ? wait_for_answer(qp)
                                      : outcome;
    const uint32_t packets =
        wqe->data.length ? (uint32_t)(wqe->data.length - 1) / mtu_bytes(qp->attr.path_mtu) + 1 : 1;
    qp->attr.sq_psn = (qp->attr.sq_psn + packets) & MASK_24;
    if (outcome)
        self->tally.dropped++;
    else
        peer->attr.rq_psn = qp->attr.sq_psn;
    return 0;
}

static int execute(struct qp *qp, struct wqe *wqe)
{
    const bool signalled = wqe->control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
    struct completion completion = {0};
    struct span room;
    int outcome = wqe_decode(qp, wqe);

    if (!outcome && wqe->address && qp->type == IBV_QPT_UD) {
        respond_to_datagram(qp, wqe);
    } else if (!outcome && wqe->opcode != MLX5_OPCODE_NOP) {
        const bool rides = qp->scatters_replies && signalled && wqe_fetches(wqe) &&
                           completion_takes(&completion, qp->send_cq, wqe->data.length, &room);

        outcome = send_connected(qp, wqe, rides ? &room : &wqe->data);
    }
    if (outcome)
        return outcome;
    self->tally.wqes++;
    self->tally.blocks += wqe->blocks;
    self->tally.bytes += wqe->data.length;
    self->tally.signalled += signalled;
    self->tally.inlined += wqe->inlined;
    if (signalled) {
        completion.cqe.byte_cnt = htobe32(wqe_fetches(wqe) ? (uint32_t)wqe->data.length : 0);
        completion.cqe.sop_drop_qpn = htobe32((uint32_t)wqe->opcode << 24);
        complete(qp, qp->send_cq, &completion, qp->executed, MLX5_CQE_REQ);
    }
    return 0;
}

/* False if the WQE must wait. */
static bool run_one(struct qp *qp, uint16_t waiting)
{
    struct wqe wqe;
    int outcome = MLX5_CQE_SYNDROME_WR_FLUSH_ERR;

    wqe_fetch(qp, qp->executed, &wqe);
    if (qp->attr.qp_state == IBV_QPS_RTS && (wqe.blocks > waiting || waiting > qp->sq_blocks)) {
        violation("the doorbell record of QP %#x is inside a WQE, or more than a ring ahead", qp->number);
        outcome = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    } else if (qp->attr.qp_state == IBV_QPS_RTS && (outcome = execute(qp, &wqe)) < 0) {
        return false;
    }
    dump("wqe", qp->number, wqe.bytes, wqe.size);
    if (outcome) {
        complete_in_error(qp, true, qp->executed, outcome);
        qp_fail(qp);
    }
    qp->executed = (uint16_t)(qp->executed + (wqe.blocks < waiting ? wqe.blocks : waiting));
    qp->rnr_tries = qp->timeouts = 0;
    qp->resume_at = 0;
    return true;
}

bool qp_run(struct qp *qp)
{
    unsigned done = 0;
    uint16_t waiting;

    if (qp->attr.qp_state == IBV_QPS_ERR)
        receives_flush(qp);
    else if (qp->attr.qp_state != IBV_QPS_RTS)
        return false;
    if (qp->resume_at && now_ns() < qp->resume_at) {
        card_retry_by(qp->resume_at);
        return false;
    }
    while (done < WQES_A_TURN && qp->sq_blocks && (waiting = (uint16_t)(qp_rung(qp) - qp->executed)) &&
           run_one(qp, waiting))
        done++;
    return done;
}
