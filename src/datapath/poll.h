/* Polls a CQ through any of the interfaces, and checks each completion. */
#ifndef DATAPATH_POLL_H
#define DATAPATH_POLL_H

#include "datapath/loops.h"
#include "datapath/mlx5/poll.h"
#include "datapath/wc_errors.h"

#include <errno.h>

/*
 * What one poll found. All of it had completed before the poll returned, so one reading of the clock serves
 * for all. While `next` is not `end`, the functions below work on the completion at `next`.
 */
struct polled {
    int count;              /* below zero after a failure, which has set the group's error */
    const void *next, *end; /* in a list of ibv_wc, or in the ring of a direct CQ */
    const struct direct_cq *cq;
};

/* The direct fast loops read CQEs where they lie, and leave a payload that came inside a CQE there. */
ALWAYS_INLINE bool polls_in_place(const struct loop_mode mode)
{
    return mode.verbs == VERBS_DIRECT && !mode.general;
}

/* Finds only successes. */
ALWAYS_INLINE struct polled poll_in_place(struct cq_group *group, enum cq_kind kind, int most)
{
    struct direct_cq *cq = &group->direct_cqs[kind];
    const enum direct_entry next = direct_peek(cq);

    if (next != DIRECT_SUCCESS) {
        if (LIKELY(next == DIRECT_EMPTY))
            return (struct polled){.count = 0};
        direct_poll_failed(group, kind);
        return (struct polled){.count = -1};
    }
    struct polled polled = {.next = cq->next, .end = direct_end_of_run(cq, most), .cq = cq};
    polled.count = direct_consume(cq, polled.end);
    if (polled.count <= 0)
        __builtin_unreachable();
    return polled;
}

/* These loops report a failed send as they poll, so that they need only the wr_id of the others. */
ALWAYS_INLINE bool polls_only_good_sends(const struct loop_mode mode)
{
    return !mode.general && mode.verbs != VERBS_CLASSIC;
}

/* Each field costs a call, so this reads only those that will be used. */
ALWAYS_INLINE bool read_extended(struct ibv_cq_ex *cq, struct ibv_wc *wc, enum cq_kind kind,
                                 const struct loop_mode mode)
{
    const bool keeps_status = kind == RECV_CQ || !polls_only_good_sends(mode);

    wc->wr_id = cq->wr_id;
    if (UNLIKELY(cq->status != IBV_WC_SUCCESS)) {
        wc->status = cq->status;
        wc->qp_num = ibv_wc_read_qp_num(cq);
        wc->vendor_err = ibv_wc_read_vendor_err(cq);
        return keeps_status;
    }
    if (keeps_status)
        wc->status = IBV_WC_SUCCESS;
    if (kind == SEND_CQ)
        return true;
    wc->byte_len = ibv_wc_read_byte_len(cq);
    if (mode.general) {
        wc->qp_num = ibv_wc_read_qp_num(cq);
        wc->imm_data = ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM ? ibv_wc_read_imm_data(cq) : 0;
    }
    return true;
}

/* Like ibv_poll_cq, but it sets the group's error when it fails. */
ALWAYS_INLINE int poll_extended(struct cq_group *group, struct ibv_cq_ex *cq, int most, struct ibv_wc *wc,
                                enum cq_kind kind, const struct loop_mode mode)
{
    static struct ibv_poll_cq_attr attr; /* only ever read */
    const bool avoids_next_poll = mode.any_wr && group->quirks->next_poll_ends_poll;
    struct ibv_wc *next = wc;
    int status = ibv_start_poll(cq, &attr);

    while (LIKELY(!status)) {
        if (!read_extended(cq, next, kind, mode)) {
            ibv_end_poll(cq);
            completion_failed(group, &(struct ibv_wc){.status = next->status,
                                                      .vendor_err = next->vendor_err,
                                                      .qp_num = next->qp_num});
            return -1;
        }
        next++;
        if (next == wc + most) {
            ibv_end_poll(cq);
            return most;
        }
        if (UNLIKELY(avoids_next_poll)) {
            ibv_end_poll(cq);
            status = ibv_start_poll(cq, &attr);
            continue;
        }
        status = ibv_next_poll(cq);
        if (UNLIKELY(status))
            ibv_end_poll(cq);
    }
    if (LIKELY(status == ENOENT))
        return (int)(next - wc);
    poll_failed(group);
    return -1;
}

/* `wc` has space for `most` completions. */
ALWAYS_INLINE struct polled poll_up_to(struct cq_group *group, enum cq_kind kind, int most, struct ibv_wc *wc,
                                       const struct loop_mode mode)
{
    struct ibv_cq *cq = kind == SEND_CQ ? group->queues.send_cq : group->queues.recv_cq;
    int count;

    if (polls_in_place(mode))
        return poll_in_place(group, kind, most);
    if (mode.verbs == VERBS_EXTENDED)
        count = poll_extended(group, (struct ibv_cq_ex *)cq, most, wc, kind, mode);
    else if (mode.verbs == VERBS_CLASSIC)
        count = ibv_poll_cq(cq, most, wc);
    else
        count = direct_poll_cq(&group->direct_cqs[kind], kind, most, wc);
    if (count > 0)
        return (struct polled){.count = count, .next = wc, .end = wc + count};
    if (UNLIKELY(count < 0) && mode.verbs != VERBS_EXTENDED)
        poll_failed(group);
    return (struct polled){.count = count};
}

/* `wc` has space for MAX_POLL completions. */
ALWAYS_INLINE struct polled poll_cq(struct cq_group *group, enum cq_kind kind, struct ibv_wc *wc,
                                    const struct loop_mode mode)
{
    return poll_up_to(group, kind, group->poll_batch, wc, mode);
}

ALWAYS_INLINE void polled_advance(struct polled *polled, const struct loop_mode mode)
{
    const size_t bytes = polls_in_place(mode) ? polled->cq->entry_bytes : sizeof(struct ibv_wc);

    polled->next = (const uint8_t *)polled->next + bytes;
}

ALWAYS_INLINE uint64_t polled_wr_id(const struct polled *polled, const struct loop_mode mode)
{
    const struct ibv_wc *wc = polled->next;

    if (polls_in_place(mode))
        return direct_wr_id(polled->cq, polled->next);
    return wc->wr_id;
}

/* Where the first bytes of a small message that has arrived can be read, until its receive is posted again.
 */
ALWAYS_INLINE const void *polled_payload(const struct polled *polled, const struct recv_slot *recv,
                                         const struct loop_mode mode)
{
    const void *in_cqe = polls_in_place(mode) ? direct_scattered_payload(polled->next) : NULL;

    return in_cqe ? in_cqe : pointer_in(recv->sge.addr);
}

/* This and check_receive set the group's error when they return false. */
ALWAYS_INLINE bool check_send(struct cq_group *group, const struct polled *polled,
                              const struct loop_mode mode)
{
    const struct ibv_wc *wc = polled->next;

    if (polls_only_good_sends(mode) || LIKELY(wc->status == IBV_WC_SUCCESS))
        return true;
    /* A copy, so that the original can live in registers. */
    completion_failed(
        group, &(struct ibv_wc){.status = wc->status, .vendor_err = wc->vendor_err, .qp_num = wc->qp_num});
    return false;
}

ALWAYS_INLINE bool check_receive(struct cq_group *group, const struct polled *polled,
                                 const struct loop_mode mode)
{
    const struct ibv_wc *wc = polled->next;

    if (polls_in_place(mode)) {
        const uint32_t length = direct_byte_len(polled->next);

        if (LIKELY(length == group->expected_length))
            return true;
        receive_failed(group, &(struct ibv_wc){.status = IBV_WC_SUCCESS, .byte_len = length});
        return false;
    }
    if (LIKELY(wc->status == IBV_WC_SUCCESS && wc->byte_len == group->expected_length))
        return true;
    /* mixed_accept and command_take know which length is due. */
    if (mode.general && wc->status == IBV_WC_SUCCESS &&
        (group->point->op == OP_MIX || (group->layout->capsule_bytes && !group->layout->initiates)))
        return true;
    receive_failed(group, wc);
    return false;
}

#endif
