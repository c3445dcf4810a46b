/* What the general loops do for each post, completion and arrival, and their timers. */
#include "datapath/general.h"

#include "datapath/commands.h"
#include "datapath/poll.h"
#include "datapath/post.h"
#include "datapath/verify.h"
#include "datapath/wr.h"
#include "util/clock.h"

#include <stdlib.h>

#define LOSS_WAIT (50 * MILLISECOND)
#define CREDIT_POLL (50 * MICROSECOND)

/*
 * On iWARP, a send that finds no receive ends the connection. So a sender holds a credit for each receive
 * that the peer has posted. The receiver counts its reposts in units of a quarter of the depth, and writes
 * the count into the sender's credit area.
 */
static bool credits_spend(const struct cq_group *group, struct qp_ctx *ctx, int64_t messages)
{
    if (ctx->credits < messages) {
        const uint8_t count = __atomic_load_n(&ctx->credit_area->credit_count, __ATOMIC_ACQUIRE);

        ctx->credits += (uint8_t)(count - ctx->credit_seen) * group->layout->credit_unit;
        ctx->credit_seen = count;
        if (ctx->credits < messages)
            return false;
    }
    ctx->credits -= messages;
    return true;
}

static void tell_sender(struct cq_group *group, struct qp_ctx *ctx)
{
    const struct mr_buf *credit_area = &group->memory->credit_area;

    if (ctx->reposted < group->layout->credit_unit || ctx->credit_writes == MAX_CREDIT_WRITES)
        return;
    ctx->credit_sent = (uint8_t)(ctx->credit_sent + ctx->reposted / group->layout->credit_unit);
    ctx->reposted %= group->layout->credit_unit;

    struct ibv_sge sge = {(uintptr_t)&credit_area->base[ctx->credit_sent], 1, mr_buf_lkey(credit_area)};
    struct ibv_send_wr wr = {
        .wr_id = (uintptr_t)ctx + ID_CREDIT,
        .sg_list = &sge,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {ctx->peer.credit_area + offsetof(struct credit_area, credit_count),
                    ctx->peer.credit_rkey},
    };
    ctx->credit_writes++;
    post(group, ctx, &wr, general_mode(group));
}

static void credits_earn(struct cq_group *group, struct qp_ctx *ctx)
{
    ctx->reposted++;
    tell_sender(group, ctx);
}

static void credits_written(struct cq_group *group, struct qp_ctx *ctx)
{
    ctx->credit_writes--;
    tell_sender(group, ctx);
}

static bool can_lose_round_trips(const struct cq_group *group)
{
    return point_is_pingpong(group->point) && !point_is_reliable(group->point) && group->layout->initiates;
}

static void prepare(struct cq_group *group, struct qp_ctx *ctx, struct send_slot *send)
{
    if (op_is_command(group->point->op)) {
        command_prepare(group, ctx);
    } else if (group->wrs_are_fixed) {
        if (ctx->addresses)
            wr_take_addresses(group, send, next_addresses(ctx));
    } else if (group->point->op == OP_MIX) {
        mixed_prepare(group, ctx, send, ctx->sequence++);
    } else if (group->layout->completes_in_any_order) {
        /* Each slot of the ring numbers its own messages, so it keeps to buffers that no other uses. */
        payload_prepare(group, ctx, send, send->sequence + (uint64_t)group->layout->ring);
    } else {
        payload_prepare(group, ctx, send, ctx->sequence++);
    }
}

static bool needs_credit(const struct cq_group *group, const struct send_slot *send)
{
    return group->layout->credited && op_takes_receive(group->layout->mix.classes[send->class_index].op);
}

bool general_post_batch(struct cq_group *group, struct qp_ctx *ctx, uint64_t due)
{
    struct send_slot *first = ctx->next;
    const struct send_slot *end = first->batch_head + group->point->batch;

    if (group->point->op == OP_MIX && mixed_buffer_is_busy(group, ctx))
        return false;
    if (needs_credit(group, first) && !credits_spend(group, ctx, end - first))
        return false;
    for (struct send_slot *send = first; send < end; send++)
        prepare(group, ctx, send);
    if (cq_group_failed(group))
        return false;
    if (group->layout->polls_memory)
        advance_last_byte(first);
    ctx->next = first->next_batch;
    ctx->batches_left--;
    ctx->sq_space--;
    ctx->in_flight++;
    first->batch_head->post_time = due ? due : clock_ticks();
    if (!post(group, ctx, &first->wr, general_mode(group)))
        return false;
    if (point_is_pingpong(group->point))
        count_signal(group, ctx, first);
    return true;
}

void general_fill(struct cq_group *group, struct qp_ctx *ctx)
{
    if (point_paces_messages(group->point))
        return;
    while (has_batch_to_post(ctx)) {
        const bool is_early = group->not_before && clock_ticks() < group->not_before;

        if (is_early)
            break;
        if (!general_post_batch(group, ctx, 0))
            break;
    }
    if (has_batch_to_post(ctx))
        group->post_blocked = true;
}

static void one_fewer_pending(struct cq_group *group, uint64_t now)
{
    group->pending--;
    if (!group->pending)
        group->until = 0;
    if (group->layout->gap > 0)
        group->not_before = now + cq_group_ticks(group, group->layout->gap);
}

static void record(struct cq_group *group, size_t class_index, uint64_t post_time, uint64_t now)
{
    group->class_completed[class_index]++;
    histogram_record(&group->histogram[class_index], now - post_time);
    if (group->samples && group->sample_count < group->point->iters)
        group->samples[group->sample_count++] = now - post_time;
    group->completed_at = now;
}

static void retire(struct cq_group *group, struct qp_ctx *ctx, uint64_t now)
{
    ctx->in_flight--;
    ctx->sq_space++;
    ctx->finished_at = now;
    one_fewer_pending(group, now);
}

static void retire_oldest(struct cq_group *group, struct qp_ctx *ctx, uint64_t now)
{
    ctx->oldest = ctx->oldest->next_batch;
    retire(group, ctx, now);
}

/* The wait starts when the WR really left, which under a backlog is long after its post_time. */
static void give_up_on_lost(struct cq_group *group, uint64_t now)
{
    group->expiry_check = now + cq_group_ticks(group, LOSS_WAIT + group->layout->completion_timeout);
    FOR_EACH_QP (ctx, group) {
        while (ctx->in_flight && ctx->oldest->sequence < ctx->checked) {
            group->unanswered++;
            ctx->unanswered++;
            retire_oldest(group, ctx, now);
        }
        general_fill(group, ctx);
        ctx->checked = ctx->sequence;
    }
}

static void repost_and_credit(struct cq_group *group, struct recv_slot *recv)
{
    repost(group, recv, general_mode(group));
    if (group->layout->credited)
        credits_earn(group, recv->ctx);
}

static void hold(struct held_receives *held, struct recv_slot *recv, uint64_t due)
{
    recv->due = due;
    recv->wr.next = NULL;
    if (held->first)
        held->last->wr.next = &recv->wr;
    else
        held->first = recv;
    held->last = recv;
}

static uint64_t first_due(const struct held_receives *held)
{
    return held->first ? held->first->due : UINT64_MAX;
}

static bool is_due(const struct held_receives *held, uint64_t now)
{
    return held->first && held->first->due <= now;
}

static struct recv_slot *take_first(struct held_receives *held)
{
    struct recv_slot *recv = held->first;

    held->first = (struct recv_slot *)recv->wr.next;
    return recv;
}

static void release(struct cq_group *group, struct recv_slot *recv)
{
    if (group->layout->receive_delay > 0)
        hold(&group->delayed, recv, clock_ticks() + cq_group_ticks(group, group->layout->receive_delay));
    else
        repost_and_credit(group, recv);
}

static void take_reply(struct cq_group *group, struct qp_ctx *ctx, struct command reply, uint64_t now)
{
    const struct send_slot *send = command_take_reply(group, ctx, reply);

    if (!send)
        return;
    const size_t class_index = send->class_index;
    const uint64_t post_time = send->post_time;
    retire(group, ctx, now);
    general_fill(group, ctx);
    record(group, class_index, post_time, now);
}

/* The receive goes back first, so that a peer which keeps to --rx-depth always finds one. */
static void take_command_or_reply(struct cq_group *group, struct recv_slot *recv, uint64_t now)
{
    struct qp_ctx *ctx = recv->ctx;
    struct command command;

    if (!command_take(group, recv, &command))
        return;
    release(group, recv);
    if (group->layout->initiates)
        take_reply(group, ctx, command, now);
    else
        command_serve(group, ctx, command);
}

void general_run_timers(struct cq_group *group)
{
    const bool paces = point_paces_messages(group->point) && group->pending;
    const bool expires = can_lose_round_trips(group) && group->pending;

    if (group->fetches || (group->in_service.first && group->unpolled_cqes))
        poll_pingpong_sends(group);
    if (group->post_blocked) {
        group->post_blocked = false;
        FOR_EACH_QP (ctx, group)
            general_fill(group, ctx);
    }
    if (!paces && !expires && !group->delayed.first && !group->in_service.first)
        return;
    const uint64_t now = clock_ticks();
    while (is_due(&group->in_service, now) && !group->sq_full_qps)
        take_command_or_reply(group, take_first(&group->in_service), now);
    while (is_due(&group->delayed, now))
        repost_and_credit(group, take_first(&group->delayed));
    if (expires && now >= group->expiry_check && !group->sq_full_qps)
        give_up_on_lost(group, now);
    if (paces && !group->sq_full_qps)
        post_what_is_due(group, now, general_mode(group));
}

uint64_t general_due(const struct cq_group *group, uint64_t now)
{
    const bool paces = group->pending && point_paces_messages(group->point);
    uint64_t due = min_ticks(first_due(&group->delayed), first_due(&group->in_service));

    if (group->post_blocked && group->not_before > now)
        due = min_ticks(due, group->not_before);
    else if (group->post_blocked || (paces && group->layout->credited)) /* credits raise no event */
        due = min_ticks(due, now + cq_group_ticks(group, CREDIT_POLL));
    if (paces && has_batch_to_post(group->next_qp))
        due = min_ticks(due, group->pacer.due);
    if (group->pending && can_lose_round_trips(group))
        due = min_ticks(due, group->expiry_check);
    return due;
}

void general_completed(struct cq_group *group, uint64_t id, uint64_t now)
{
    if (id & ID_CREDIT) {
        credits_written(group, pointer_in(id - ID_CREDIT));
        return;
    }
    if (id & ID_CONTROL_WR) {
        ((struct qp_ctx *)pointer_in(id - ID_CONTROL_WR))->finished_at = now;
        group->completed_at = now;
        group->control_wrs--;
        if (!group->control_wrs)
            group->until = 0;
        return;
    }
    struct send_slot *send = pointer_in(id);
    struct qp_ctx *ctx = send->ctx;

    record(group, send->class_index, send->batch_head->post_time, now);
    if (group->point->op == OP_MIX)
        mixed_check_fetched(group, ctx, send);
    else
        payload_check_fetched(group, ctx, send->sequence);
    if (group->layout->completes_in_any_order) {
        send->next_batch = ctx->next;
        ctx->next = send;
    }
    ctx->sq_space += send->batches_freed;
    ctx->finished_at = now;
    one_fewer_pending(group, now);
    general_fill(group, ctx);
}

/* An answer to a later message means that those before it are lost; one to an earlier message is too late. */
static void take_answer(struct cq_group *group, struct qp_ctx *ctx, uint64_t skipped, uint64_t now)
{
    if (skipped >= (uint64_t)ctx->in_flight)
        return;
    group->unanswered += (int64_t)skipped;
    ctx->unanswered += (int64_t)skipped;
    for (uint64_t i = 0; i < skipped; i++)
        retire_oldest(group, ctx, now);
    const uint64_t post_time = ctx->oldest->post_time;
    retire_oldest(group, ctx, now);
    general_fill(group, ctx);
    record(group, 0, post_time, now);
}

static void answer(struct cq_group *group, struct qp_ctx *ctx, uint64_t sequence)
{
    struct send_slot *send = ctx->next;

    payload_prepare(group, ctx, send, sequence);
    if (cq_group_failed(group))
        return;
    post(group, ctx, &send->wr, general_mode(group));
    ctx->next = send->next_batch;
    count_signal(group, ctx, send);
}

static int by_qp_number(const void *key, const void *element)
{
    const uint32_t wanted = *(const uint32_t *)key;
    const uint32_t number = (*(struct qp_ctx *const *)element)->own.target_qpn;

    return (wanted > number) - (wanted < number);
}

void general_received(struct cq_group *group, const struct ibv_wc *wc, uint64_t now)
{
    struct recv_slot *recv = pointer_in(wc->wr_id);
    const bool is_pingpong = point_is_pingpong(group->point);
    const bool releases_first = !is_pingpong || reposts_first(group->point);

    if (group->queues.srq) {
        struct qp_ctx **found =
            bsearch(&wc->qp_num, group->by_number, group->qp_count, sizeof(struct qp_ctx *), by_qp_number);

        recv->ctx = found ? *found : group->qp_ctxs;
    }
    struct qp_ctx *ctx = recv->ctx;
    if (op_is_command(group->point->op)) {
        recv->length = wc->byte_len;
        /* As Linux's NVMe target does, a command keeps its receive while it is in service. */
        if (group->point->service_time > 0 && !group->layout->initiates)
            hold(&group->in_service, recv, clock_ticks() + cq_group_ticks(group, group->point->service_time));
        else
            take_command_or_reply(group, recv, now);
        return;
    }
    if (group->point->op == OP_MIX) {
        mixed_accept(group, ctx, recv, wc);
        release(group, recv);
        return;
    }
    const uint64_t sequence = payload_accept(group, ctx, recv, wc);
    if (releases_first)
        release(group, recv);
    if (is_pingpong && group->layout->initiates)
        take_answer(group, ctx, payload_skipped(group, sequence, ctx->oldest->sequence), now);
    else if (is_pingpong)
        answer(group, ctx, sequence);
    if (!releases_first)
        release(group, recv);
}

void general_write_arrived(struct cq_group *group, struct qp_ctx *ctx, uint64_t now)
{
    if (group->layout->initiates) {
        payload_accept_polled(group, ctx, ctx->oldest);
        take_answer(group, ctx, 0, now);
        return;
    }
    const uint64_t sequence = payload_accept_polled(group, ctx, ctx->next);
    answer(group, ctx, sequence);
}

void poll_pingpong_sends(struct cq_group *group)
{
    struct ibv_wc wc[MAX_POLL];
    const int count = poll_cq(group, SEND_CQ, wc, general_mode(group)).count;

    for (int i = 0; i < count; i++) {
        if (wc[i].status != IBV_WC_SUCCESS) {
            completion_failed(group, &wc[i]);
            return;
        }
        const struct send_slot *send = pointer_in(wc[i].wr_id);
        struct qp_ctx *ctx = send->ctx;
        if (send->wr.opcode == IBV_WR_RDMA_READ) {
            command_fetched(group, send);
            continue;
        }
        group->unpolled_cqes--;
        if (ctx->unpolled_cqes == group->unpolled_limit)
            group->sq_full_qps--;
        ctx->unpolled_cqes--;
    }
    if (group->sq_full_qps)
        group->until = 0;
}
