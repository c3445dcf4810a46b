#include "datapath/round.h"

#include "datapath/post_poll.h"
#include "datapath/slow_path.h"
#include "datapath/verify.h"
#include "util/clock.h"

/* Messages to each thing that is awaited: a completion, or an answer. */
static int64_t unit_of(const struct point *point)
{
    return point_echoes(point) ? 1 : point->signal_every;
}

/* Messages after which doorbells and signals line up again. */
static int64_t group_of(const struct point *point)
{
    return max64(point->batch, unit_of(point));
}

int64_t round_endless(const struct bank *bank)
{
    const int64_t most = (INT64_C(1) << 62) / (int64_t)bank->lane_count;

    return most - most % group_of(bank->point);
}

/*
 * A count that is not whole groups starts part of the way into the first one, as if phantom messages had gone
 * before. So the last request is always signalled, and the loops need no code for a ragged end.
 */
void round_start(struct bank *bank, int64_t messages_each, const struct schedule *schedule)
{
    const struct point *p = bank->point;
    const int64_t whole = round_up(messages_each, group_of(p)), skipped = whole - messages_each;
    const int64_t lanes = (int64_t)bank->lane_count;

    bank->planned = bank->awaited = lanes * (whole / unit_of(p) - skipped / unit_of(p));
    bank->phantoms = lanes * (skipped % unit_of(p));
    bank->unanswered = 0;
    bank->sample_count = 0;
    bank->paced_lane = 0;
    bank->alive_at = clock_ticks();
    bank->has_completed |= bank->completed_at != 0;
    bank->completed_at = 0;
    if (schedule)
        pacer_start(&bank->pacer, schedule, bank->alive_at);
    for (struct lane *lane = bank->lanes; lane < bank->lanes + lanes && !bank_failed(bank); lane++) {
        if (!point_echoes(p))
            lane->next = &lane->ring[skipped];
        lane->left = whole / p->batch - skipped / p->batch;
        lane->room = p->depth / p->batch - skipped / p->batch;
        /* The first completion makes room for a whole group, of which the phantoms took none. */
        general_fill(bank, lane);
    }
}

void round_cut(struct bank *bank)
{
    const struct point *p = bank->point;

    for (struct lane *lane = bank->lanes; lane < bank->lanes + bank->lane_count; lane++) {
        const int64_t left = max64(lane->left, 0), kept = left % (group_of(p) / p->batch);
        const int64_t dropped = (left - kept) * p->batch / unit_of(p);

        lane->left = kept;
        bank->planned -= dropped;
        bank->awaited -= dropped;
    }
}

int64_t round_completed(const struct bank *bank)
{
    return max64((bank->planned - bank->awaited - bank->unanswered) * unit_of(bank->point) - bank->phantoms,
                 0);
}

int64_t round_in_flight(const struct bank *bank)
{
    return bank->awaited * unit_of(bank->point);
}

static void post_extra(struct bank *bank, struct lane *lane, struct ibv_send_wr wr, struct ibv_sge sge)
{
    wr.wr_id = (uintptr_t)lane + ID_EXTRA;
    wr.sg_list = &sge;
    wr.num_sge = sge.length > 0;
    bank->extras += wr.send_flags == IBV_SEND_SIGNALED;
    post(bank, lane, &wr, general_style(bank));
}

/* A read is answered only after all that went before it has been placed. */
void round_fence(struct bank *bank)
{
    for (struct lane *lane = bank->lanes; lane < bank->lanes + bank->lane_count; lane++)
        post_extra(
            bank, lane,
            (struct ibv_send_wr){.opcode = IBV_WR_RDMA_READ,
                                 .send_flags = IBV_SEND_SIGNALED,
                                 .wr.rdma = {lane->peer.mailbox, lane->peer.mailbox_key}},
            (struct ibv_sge){(uintptr_t)&lane->mailbox->fence, 1, region_lkey(&bank->memory->mailbox)});
}

void round_close_uc(struct bank *bank)
{
    for (struct lane *lane = bank->lanes; lane < bank->lanes + bank->lane_count; lane++) {
        payload_mark_closing(bank, lane);
        post_extra(bank, lane,
                   (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE,
                                        .send_flags = IBV_SEND_SIGNALED,
                                        .wr.rdma = {lane->peer.target, lane->peer.target_key}},
                   (struct ibv_sge){(uintptr_t)lane->source, (uint32_t)bank->point->size,
                                    region_lkey(&bank->memory->local)});
    }
}

void round_open_iwarp(struct bank *bank)
{
    for (struct lane *lane = bank->lanes; lane < bank->lanes + bank->lane_count; lane++)
        post_extra(bank, lane,
                   (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE,
                                        .wr.rdma = {lane->peer.mailbox, lane->peer.mailbox_key}},
                   (struct ibv_sge){0});
}

void round_find_cause(struct bank *bank)
{
    struct ibv_wc wc[MAX_POLL];
    int count;

    while (bank->error->symptom && (count = poll_queue(bank, wc, false, general_style(bank))) > 0)
        for (int i = 0; i < count; i++)
            if (wc[i].status)
                completion_failed(bank, &wc[i]);
}
