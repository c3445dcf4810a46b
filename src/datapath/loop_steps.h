/*
 * The loops that post and poll. Each is written once, as a step with a constant mode. fast_loops.c and
 * workload_loops.c compile it for every way of posting.
 */
#ifndef DATAPATH_LOOP_STEPS_H
#define DATAPATH_LOOP_STEPS_H

#include "datapath/poll.h"
#include "datapath/post.h"
#include "datapath/slow_path.h"
#include "util/clock.h"

enum loop_kind {
    LOOP_BW,               /* keeps the depth full */
    LOOP_BW_UNBATCHED,     /* the same with one WR in each batch */
    LOOP_BW_ALL_SIGNALLED, /* the same with one CQE for each batch */
    LOOP_DEPTH1,           /* the same with one WR in all, which is how reads and atomics are timed */
    LOOP_PING,             /* starts round trips, and takes the answers from the receive CQ */
    LOOP_PONG,             /* answers them */
    LOOP_POLL_MEM_PING,    /* the same two for plain writes, which raise no CQE */
    LOOP_POLL_MEM_PONG,
    LOOP_RECV, /* counts receives, and posts them again */
    LOOP_COUNT,
};

/* The result of a step. STEP_OVER means that the time is up, the round has ended or something has failed. */
enum step { STEP_IDLE, STEP_BUSY, STEP_OVER };

ALWAYS_INLINE uint64_t ticks(const struct post_mode mode)
{
    return mode.slow_path ? clock_ticks() : cycle_counter();
}

ALWAYS_INLINE enum step nothing_polled(const struct polled *polled)
{
    return LIKELY(!polled->count) ? STEP_IDLE : STEP_OVER;
}

ALWAYS_INLINE enum step busy_at(const struct cq_group *group, uint64_t now)
{
    return LIKELY(now < group->until) ? STEP_BUSY : STEP_OVER;
}

/* Ends a step that took send CQEs or answers. The slow path has already counted each one. */
ALWAYS_INLINE enum step count_completed(struct cq_group *group, int count, uint64_t now,
                                        const struct post_mode mode)
{
    if (mode.slow_path)
        return busy_at(group, now);
    group->completed_at = now;
    group->pending -= count;
    if (UNLIKELY(!group->pending))
        return STEP_OVER;
    return busy_at(group, now);
}

/* Ends a step that took the peer's messages. */
ALWAYS_INLINE enum step count_received(struct cq_group *group, int count, uint64_t now)
{
    if (UNLIKELY(!group->received))
        group->first_arrival = now;
    group->received += count;
    group->last_arrival = now;
    return busy_at(group, now);
}

/* Posts this many batches, or as many as the round has left. */
ALWAYS_INLINE bool refill(struct cq_group *group, struct qp_ctx *ctx, int64_t batches, uint64_t now,
                          const struct post_mode mode)
{
    const union send_queue sq = send_queue_of(ctx, mode);
    struct send_slot *batch_head = ctx->next;

    ctx->batches_left -= batches;
    if (UNLIKELY(ctx->batches_left < 0)) {
        batches += ctx->batches_left;
        ctx->finished_at = now;
    }
    for (; batches > 0; batches--) {
        if (batch_head->is_timed)
            batch_head->post_time = cycle_counter();
        if (!post_fixed(group, ctx, sq, batch_head, mode))
            return false;
        batch_head = batch_head->next_batch;
    }
    ctx->next = batch_head;
    return true;
}

ALWAYS_INLINE bool post_next(struct cq_group *group, struct qp_ctx *ctx, const struct post_mode mode)
{
    struct send_slot *send = ctx->next;

    ctx->next = send->next_batch;
    send->post_time = cycle_counter();
    return post_fixed(group, ctx, send_queue_of(ctx, mode), send, mode);
}

/* What a stream does for each send CQE. False if a post failed. */
ALWAYS_INLINE bool bw_completed(struct cq_group *group, uint64_t wr_id, uint64_t now, enum loop_kind kind,
                                const struct post_mode mode)
{
    if (mode.slow_path) {
        slow_path_completed(group, wr_id, now);
        return true;
    }
    const struct send_slot *send = pointer_in(wr_id);
    struct qp_ctx *ctx = send->ctx;

    const struct send_slot *batch_head = mode.one_block || mode.mixed ? send : send->batch_head;
    const size_t class_index = mode.mixed ? send->class_index : 0;

    if (mode.mixed)
        group->class_completed[class_index]++;
    histogram_record(&group->histogram[class_index], now - batch_head->post_time);
    if (kind != LOOP_BW_ALL_SIGNALLED)
        return refill(group, ctx, send->batches_freed, now, mode);
    ctx->batches_left--;
    if (UNLIKELY(ctx->batches_left < 0)) {
        ctx->finished_at = now;
        return true;
    }
    return post_next(group, ctx, mode);
}

ALWAYS_INLINE enum step bw_step(struct cq_group *group, struct ibv_wc *wc, enum loop_kind kind,
                                const struct post_mode mode)
{
    struct polled polled = poll_cq(group, SEND_CQ, wc, mode);

    if (polled.count <= 0)
        return nothing_polled(&polled);
    const uint64_t now = ticks(mode);
    do {
        if (!check_send(group, &polled, mode))
            return STEP_OVER;
        if (!bw_completed(group, polled_wr_id(&polled, mode), now, kind, mode))
            return STEP_OVER;
        polled_advance(&polled, mode);
    } while (polled.next != polled.end);
    return count_completed(group, polled.count, now, mode);
}

/*
 * One reading of the clock ends a sample and starts the next, which is on the wire while the first is
 * recorded. This counts down only group->pending; loop() brings batches_left up to date as it returns.
 */
ALWAYS_INLINE enum step depth1_step(struct cq_group *group, const struct post_mode mode)
{
    struct ibv_wc wc;
    const struct polled polled = poll_up_to(group, SEND_CQ, 1, &wc, mode);

    if (polled.count <= 0)
        return nothing_polled(&polled);
    if (!check_send(group, &polled, mode))
        return STEP_OVER;
    struct qp_ctx *ctx = group->qp_ctxs;
    struct send_slot *send = ctx->ring;
    const uint64_t now = cycle_counter();
    const uint64_t elapsed = now - send->post_time;

    send->post_time = now;
    group->completed_at = now;
    group->pending--;
    if (UNLIKELY(!group->pending))
        group->until = 0;
    else
        post_fixed(group, ctx, send_queue_of(ctx, mode), send, mode);
    histogram_record(group->histogram, elapsed);
    return busy_at(group, send->post_time);
}

/* The next message leaves first; the sample is recorded while it is on the wire. */
ALWAYS_INLINE void ping_again(struct cq_group *group, struct qp_ctx *ctx, uint64_t now,
                              const struct post_mode mode)
{
    const uint64_t elapsed = now - ctx->oldest->post_time;

    ctx->oldest = ctx->oldest->next_batch;
    ctx->batches_left--;
    if (LIKELY(ctx->batches_left >= 0)) {
        const struct send_slot *send = ctx->next;

        if (mode.polls_memory)
            advance_last_byte(send);
        post_next(group, ctx, mode);
        count_signal(group, ctx, send);
    } else {
        ctx->in_flight--;
        ctx->finished_at = now;
    }
    histogram_record(group->histogram, elapsed);
}

ALWAYS_INLINE void pong(struct cq_group *group, struct qp_ctx *ctx, const struct post_mode mode)
{
    struct send_slot *send = ctx->next;

    post(group, ctx, &send->wr, mode);
    ctx->next = send->next_batch;
    count_signal(group, ctx, send);
}

ALWAYS_INLINE enum step finish_round_trips(struct cq_group *group, enum loop_kind kind, int count,
                                           uint64_t now, const struct post_mode mode)
{
    if (UNLIKELY(group->unpolled_cqes))
        poll_pingpong_sends(group);
    if (kind == LOOP_PONG || kind == LOOP_POLL_MEM_PONG)
        return count_received(group, count, ticks(mode));
    return count_completed(group, count, now, mode);
}

/* What a fast loop does for each receive CQE. */
ALWAYS_INLINE void received(struct cq_group *group, struct recv_slot *recv, uint64_t now, enum loop_kind kind,
                            const struct post_mode mode)
{
    if (kind == LOOP_PING)
        ping_again(group, recv->ctx, now, mode);
    else if (kind == LOOP_PONG)
        pong(group, recv->ctx, mode);
    repost(group, recv, mode);
}

ALWAYS_INLINE enum step receive_step(struct cq_group *group, struct ibv_wc *wc, enum loop_kind kind,
                                     const struct post_mode mode)
{
    struct polled polled = poll_cq(group, RECV_CQ, wc, mode);

    if (polled.count <= 0)
        return nothing_polled(&polled);
    /* An answer leaves before the clock is read. */
    const uint64_t now = kind == LOOP_PONG ? 0 : ticks(mode);
    do {
        if (!check_receive(group, &polled, mode))
            return STEP_OVER;
        if (mode.slow_path)
            slow_path_received(group, polled.next, now);
        else
            received(group, pointer_in(polled_wr_id(&polled, mode)), now, kind, mode);
        polled_advance(&polled, mode);
    } while (polled.next != polled.end);
    if (kind == LOOP_RECV)
        return count_received(group, polled.count, now);
    return finish_round_trips(group, kind, polled.count, now, mode);
}

/* The acquire keeps reads of the payload, and the reply, after it on weakly ordered CPUs. */
ALWAYS_INLINE uint8_t polled_byte(const struct send_slot *send)
{
    return __atomic_load_n(send->polled_last_byte, __ATOMIC_ACQUIRE);
}

/* The answer has come when the polled byte equals the byte that was sent. Then this sets *now. */
ALWAYS_INLINE bool take_written_answer(struct cq_group *group, struct qp_ctx *ctx, uint64_t *now,
                                       const struct post_mode mode)
{
    const struct send_slot *send = ctx->oldest;

    if (polled_byte(send) != *send->last_byte || !ctx->in_flight)
        return false;
    *now = ticks(mode);
    if (mode.slow_path)
        slow_path_write_arrived(group, ctx, *now);
    else
        ping_again(group, ctx, *now, mode);
    return true;
}

/* A message has come when the polled byte differs from the byte that was last sent back. */
ALWAYS_INLINE bool answer_write(struct cq_group *group, struct qp_ctx *ctx, const struct post_mode mode)
{
    const struct send_slot *send = ctx->next;
    const uint8_t byte = polled_byte(send);

    if (byte == *send->last_byte)
        return false;
    *send->last_byte = byte;
    if (mode.slow_path)
        slow_path_write_arrived(group, ctx, 0);
    else
        pong(group, ctx, mode);
    return true;
}

ALWAYS_INLINE enum step poll_mem_step(struct cq_group *group, enum loop_kind kind,
                                      const struct post_mode mode)
{
    struct qp_ctx *const end = group->qp_ctxs + group->qp_count;
    uint64_t now = 0;
    int count = 0;

    for (struct qp_ctx *ctx = group->qp_ctxs; ctx < end; ctx++) {
        if (kind == LOOP_POLL_MEM_PING)
            count += take_written_answer(group, ctx, &now, mode);
        else
            count += answer_write(group, ctx, mode);
    }
    if (!count)
        return STEP_IDLE;
    return finish_round_trips(group, kind, count, now, mode);
}

ALWAYS_INLINE enum step step(struct cq_group *group, struct ibv_wc *wc, enum loop_kind kind,
                             struct post_mode mode)
{
    mode.unbatched = kind == LOOP_BW_ALL_SIGNALLED ? mode.mixed || mode.cycles : kind != LOOP_BW;
    mode.polls_memory = kind == LOOP_POLL_MEM_PING || kind == LOOP_POLL_MEM_PONG;
    if (mode.slow_path)
        slow_path_run_timers(group);
    if (kind == LOOP_BW || kind == LOOP_BW_UNBATCHED || kind == LOOP_BW_ALL_SIGNALLED)
        return bw_step(group, wc, kind, mode);
    if (kind == LOOP_DEPTH1)
        return depth1_step(group, mode);
    if (mode.polls_memory)
        return poll_mem_step(group, kind, mode);
    return receive_step(group, wc, kind, mode);
}

ALWAYS_INLINE bool loop(struct cq_group *group, enum loop_kind kind, const struct post_mode mode)
{
    struct ibv_wc wc[MAX_POLL];
    const int64_t busy_before = group->busy_polls;
    uint32_t empty_in_a_row = 0;

    for (;;) {
        const enum step result = step(group, wc, kind, mode);

        if (LIKELY(result == STEP_BUSY)) {
            group->busy_polls++;
            empty_in_a_row = 0;
            continue;
        }
        if (result == STEP_OVER) {
            group->busy_polls++;
            break;
        }
        group->empty_polls++;
        empty_in_a_row++;
        if (empty_in_a_row >= group->spins)
            break;
    }
    if (kind == LOOP_DEPTH1)
        group->qp_ctxs->batches_left = group->pending - 1;
    return group->busy_polls != busy_before;
}

#define DEFINE_LOOP(name, kind, mode)        \
    static bool name(struct cq_group *group) \
    {                                        \
        return loop(group, kind, mode);      \
    }

#define CLASSIC ((struct post_mode){.verbs = VERBS_CLASSIC})
#define DIRECT(is_one_block) ((struct post_mode){.verbs = VERBS_DIRECT, .one_block = (is_one_block)})
#define EXTENDED(op, is_inline, is_datagram) \
    ((struct post_mode){                     \
        .verbs = VERBS_EXTENDED, .opcode = IBV_WR_##op, .inlined = (is_inline), .datagram = (is_datagram)})

#define DEFINE_BW_LOOPS(name, mode)                        \
    DEFINE_LOOP(name##_bw, LOOP_BW, mode)                  \
    DEFINE_LOOP(name##_unbatched, LOOP_BW_UNBATCHED, mode) \
    DEFINE_LOOP(name##_all_signalled, LOOP_BW_ALL_SIGNALLED, mode)
#define DEFINE_RD_ATOMIC_LOOPS(name, mode) DEFINE_LOOP(name##_depth1, LOOP_DEPTH1, mode)

#define BW_LOOPS(name)                                             \
    [LOOP_BW] = name##_bw, [LOOP_BW_UNBATCHED] = name##_unbatched, \
    [LOOP_BW_ALL_SIGNALLED] = name##_all_signalled
#define RD_ATOMIC_LOOPS(name) [LOOP_DEPTH1] = name##_depth1

#endif
