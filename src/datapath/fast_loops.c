#include "datapath/fast_loops.h"

#include "datapath/post_poll.h"
#include "datapath/slow_path.h"
#include "util/clock.h"

/* The hot loops. Each is written once here, and stamped out at the end for every way of posting. */
enum loop_kind {
    LOOP_BW,               /* keeps the depth full */
    LOOP_BW_UNBATCHED,     /* the same with a doorbell for each request */
    LOOP_BW_ALL_SIGNALLED, /* the same with one completion for each doorbell */
    LOOP_DEPTH1,           /* the same with one request in all, which is how reads and atomics are timed */
    LOOP_PING,
    LOOP_PONG,
    LOOP_POLL_MEM_PING,
    LOOP_POLL_MEM_PONG,
    LOOP_RECV,
    LOOP_COUNT,
};

/* What a step came to. It is over when the time is up, the round has ended or something has failed. */
enum step { STEP_IDLE, STEP_BUSY, STEP_OVER };

ALWAYS_INLINE uint64_t ticks(const struct post_mode mode)
{
    return mode.slow_path ? clock_ticks() : cycle_counter();
}

ALWAYS_INLINE enum step nothing_polled(struct cq_group *group, int count)
{
    if (LIKELY(!count))
        return STEP_IDLE;
    poll_failed(group);
    return STEP_OVER;
}

ALWAYS_INLINE enum step busy_at(const struct cq_group *group, uint64_t now)
{
    return LIKELY(now < group->until) ? STEP_BUSY : STEP_OVER;
}

ALWAYS_INLINE enum step answered(struct cq_group *group, int count, uint64_t now)
{
    group->completed_at = now;
    return LIKELY(group->pending -= count) ? busy_at(group, now) : STEP_OVER;
}

ALWAYS_INLINE bool refill(struct cq_group *group, struct qp_ctx *ctx, int64_t doorbells,
                          const struct post_mode mode)
{
    struct ibv_qp *const qp = qp_of(ctx, mode);
    struct send_slot *batch_head = ctx->next;

    if (UNLIKELY((ctx->batches_left -= doorbells) < 0))
        doorbells += ctx->batches_left;
    for (; doorbells > 0; doorbells--, batch_head = batch_head->next_batch) {
        if (batch_head->is_timed)
            batch_head->post_time = cycle_counter();
        if (!post_to(group, qp, &batch_head->wr, mode))
            return false;
    }
    ctx->next = batch_head;
    return true;
}

ALWAYS_INLINE bool post_next(struct cq_group *group, struct qp_ctx *ctx, const struct post_mode mode)
{
    struct send_slot *send = ctx->next;

    ctx->next = send->next_batch;
    send->post_time = cycle_counter();
    return post(group, ctx, &send->wr, mode);
}

ALWAYS_INLINE enum step bw_step(struct cq_group *group, struct ibv_wc *wc, bool each,
                                const struct post_mode mode)
{
    const int count = poll_queue(group, wc, false, mode);

    if (count <= 0)
        return nothing_polled(group, count);
    const uint64_t now = ticks(mode);
    const struct ibv_wc *const end = wc + count;
    do {
        if (!send_is_good(group, wc))
            return STEP_OVER;
        if (mode.slow_path) {
            slow_path_completed(group, wc->wr_id, now);
            continue;
        }
        const struct send_slot *send = pointer_in(wc->wr_id);
        struct qp_ctx *ctx = send->ctx;
        histogram_record(group->histogram, now - send->batch_head->post_time);
        if (each ? LIKELY(--ctx->batches_left >= 0) && !post_next(group, ctx, mode)
                 : !refill(group, ctx, send->batches_freed, mode))
            return STEP_OVER;
    } while (++wc < end);
    return mode.slow_path ? busy_at(group, now) : answered(group, count, now);
}

/*
 * One reading of the clock ends a sample and starts the next, which is on the wire while the first is
 * recorded. It counts down only bank->awaited; the loop brings the lane's count up to date as it returns.
 */
ALWAYS_INLINE enum step depth1_step(struct cq_group *group, const struct post_mode mode)
{
    struct ibv_wc wc;
    const int count = poll_up_to(group->queues.send_cq, 1, &wc, false, mode);

    if (count <= 0)
        return nothing_polled(group, count);
    if (!send_is_good(group, &wc))
        return STEP_OVER;
    struct qp_ctx *ctx = group->qp_ctxs;
    struct send_slot *send = ctx->ring;
    const uint64_t now = cycle_counter(), elapsed = now - send->post_time;
    send->post_time = group->completed_at = now;
    if (UNLIKELY(!--group->pending))
        group->until = 0;
    else
        post(group, ctx, &send->wr, mode);
    histogram_record(group->histogram, elapsed);
    return busy_at(group, send->post_time);
}

ALWAYS_INLINE enum step arrived(struct cq_group *group, int count, uint64_t now)
{
    if (UNLIKELY(!group->received))
        group->first_arrival = now;
    group->received += count;
    group->last_arrival = now;
    return busy_at(group, now);
}

/* The next request leaves first; the sample is recorded while it is on the wire. */
ALWAYS_INLINE void ping_again(struct cq_group *group, struct qp_ctx *ctx, uint64_t now, bool polls_memory,
                              const struct post_mode mode)
{
    const uint64_t elapsed = now - ctx->oldest->post_time;

    ctx->oldest = ctx->oldest->next_batch;
    if (LIKELY(--ctx->batches_left >= 0)) {
        const struct send_slot *send = ctx->next;

        if (polls_memory)
            advance_last_byte(send);
        post_next(group, ctx, mode);
        count_signal(group, ctx, send);
    } else {
        ctx->in_flight--;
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
        return arrived(group, count, ticks(mode));
    return mode.slow_path ? busy_at(group, now) : answered(group, count, now);
}

ALWAYS_INLINE enum step receive_step(struct cq_group *group, struct ibv_wc *wc, enum loop_kind kind,
                                     const struct post_mode mode)
{
    const int count = poll_queue(group, wc, true, mode);

    if (count <= 0)
        return nothing_polled(group, count);
    const uint64_t now = kind == LOOP_PONG ? 0 : ticks(mode);
    const struct ibv_wc *const end = wc + count;
    do {
        if (!receive_is_good(group, wc))
            return STEP_OVER;
        struct recv_slot *recv = pointer_in(wc->wr_id);
        if (mode.slow_path) {
            slow_path_received(group, wc, now);
            continue;
        }
        if (kind == LOOP_PING)
            ping_again(group, recv->ctx, now, false, mode);
        else if (kind == LOOP_PONG)
            pong(group, recv->ctx, mode);
        repost(group, recv);
    } while (++wc < end);
    return kind == LOOP_RECV ? arrived(group, count, now) : finish_round_trips(group, kind, count, now, mode);
}

/* An answer has come when the two bytes are equal, and a request when they differ. */
ALWAYS_INLINE enum step poll_mem_step(struct cq_group *group, enum loop_kind kind,
                                      const struct post_mode mode)
{
    struct qp_ctx *const end = group->qp_ctxs + group->qp_count;
    uint64_t now = 0;
    int count = 0;

    for (struct qp_ctx *ctx = group->qp_ctxs; ctx < end; ctx++) {
        const struct send_slot *send = kind == LOOP_POLL_MEM_PING ? ctx->oldest : ctx->next;
        const uint8_t byte = polled_byte(send);

        if (kind == LOOP_POLL_MEM_PING ? byte != *send->last_byte || !ctx->in_flight
                                       : byte == *send->last_byte)
            continue;
        count++;
        if (kind == LOOP_POLL_MEM_PING)
            now = ticks(mode);
        else
            *send->last_byte = byte;
        if (mode.slow_path)
            slow_path_write_arrived(group, ctx, now);
        else if (kind == LOOP_POLL_MEM_PING)
            ping_again(group, ctx, now, true, mode);
        else
            pong(group, ctx, mode);
    }
    return count ? finish_round_trips(group, kind, count, now, mode) : STEP_IDLE;
}

ALWAYS_INLINE enum step step(struct cq_group *group, struct ibv_wc *wc, enum loop_kind kind,
                             struct post_mode mode)
{
    if (mode.slow_path)
        slow_path_run_timers(group);
    mode.singly = kind != LOOP_BW && kind != LOOP_BW_ALL_SIGNALLED;
    if (kind == LOOP_BW || kind == LOOP_BW_UNBATCHED || kind == LOOP_BW_ALL_SIGNALLED)
        return bw_step(group, wc, kind == LOOP_BW_ALL_SIGNALLED, mode);
    if (kind == LOOP_DEPTH1)
        return depth1_step(group, mode);
    if (kind == LOOP_POLL_MEM_PING || kind == LOOP_POLL_MEM_PONG)
        return poll_mem_step(group, kind, mode);
    return receive_step(group, wc, kind, mode);
}

ALWAYS_INLINE bool loop(struct cq_group *group, enum loop_kind kind, const struct post_mode mode)
{
    struct ibv_wc wc[MAX_POLL];
    uint32_t idle = 0;

    for (bool progress = false;;) {
        const enum step came_to = step(group, wc, kind, mode);

        if (LIKELY(came_to == STEP_BUSY)) {
            progress = true;
            idle = 0;
        } else if (came_to == STEP_OVER || ++idle >= group->spins) {
            if (kind == LOOP_DEPTH1)
                group->qp_ctxs->batches_left = group->pending - 1;
            return progress || came_to == STEP_OVER;
        }
    }
}

#define DEFINE_LOOP(name, kind, mode)        \
    static bool name(struct cq_group *group) \
    {                                        \
        return loop(group, kind, mode);      \
    }

#define EXTENDED(op, is_inline, is_datagram) \
    ((struct post_mode){                     \
        .extended = true, .opcode = IBV_WR_##op, .inlined = (is_inline), .datagram = (is_datagram)})

#define DEFINE_BW_LOOPS(name, mode)           \
    DEFINE_LOOP(name##_stream, LOOP_BW, mode) \
    DEFINE_LOOP(name##_singly, LOOP_BW_UNBATCHED, mode) DEFINE_LOOP(name##_each, LOOP_BW_ALL_SIGNALLED, mode)
#define DEFINE_RD_ATOMIC_LOOPS(name, mode) DEFINE_LOOP(name##_solo, LOOP_DEPTH1, mode)
#define DEFINE_PINGPONG_LOOPS(name, mode) \
    DEFINE_LOOP(name##_ping, LOOP_PING, mode) DEFINE_LOOP(name##_pong, LOOP_PONG, mode)
#define DEFINE_POLL_MEM_LOOPS(name, mode)                    \
    DEFINE_LOOP(name##_watch_ping, LOOP_POLL_MEM_PING, mode) \
    DEFINE_LOOP(name##_watch_pong, LOOP_POLL_MEM_PONG, mode)

#define BW_LOOPS(name) \
    [LOOP_BW] = name##_stream, [LOOP_BW_UNBATCHED] = name##_singly, [LOOP_BW_ALL_SIGNALLED] = name##_each
#define RD_ATOMIC_LOOPS(name) [LOOP_DEPTH1] = name##_solo
#define PINGPONG_LOOPS(name) [LOOP_PING] = name##_ping, [LOOP_PONG] = name##_pong
#define POLL_MEM_LOOPS(name) \
    [LOOP_POLL_MEM_PING] = name##_watch_ping, [LOOP_POLL_MEM_PONG] = name##_watch_pong

/* clang-format off */
/* Every way of posting through ibv_wr_*: a name, the operation, inline, datagram, and its kind of round trip. */
#define FOR_EACH_WR_VARIANT(VARIANT) \
    VARIANT(send, OP_SEND, SEND, false, false, PINGPONG_LOOPS) \
    VARIANT(send_inline, OP_SEND, SEND, true, false, PINGPONG_LOOPS) \
    VARIANT(send_ud, OP_SEND, SEND, false, true, UD_LOOPS) \
    VARIANT(send_ud_inline, OP_SEND, SEND, true, true, UD_LOOPS) \
    VARIANT(send_imm, OP_SEND_IMM, SEND_WITH_IMM, false, false, PINGPONG_LOOPS) \
    VARIANT(send_imm_inline, OP_SEND_IMM, SEND_WITH_IMM, true, false, PINGPONG_LOOPS) \
    VARIANT(send_imm_ud, OP_SEND_IMM, SEND_WITH_IMM, false, true, UD_LOOPS) \
    VARIANT(send_imm_ud_inline, OP_SEND_IMM, SEND_WITH_IMM, true, true, UD_LOOPS) \
    VARIANT(write, OP_WRITE, RDMA_WRITE, false, false, POLL_MEM_LOOPS) \
    VARIANT(write_inline, OP_WRITE, RDMA_WRITE, true, false, POLL_MEM_LOOPS) \
    VARIANT(write_imm, OP_WRITE_IMM, RDMA_WRITE_WITH_IMM, false, false, PINGPONG_LOOPS) \
    VARIANT(write_imm_inline, OP_WRITE_IMM, RDMA_WRITE_WITH_IMM, true, false, PINGPONG_LOOPS) \
    VARIANT(read, OP_READ, RDMA_READ, false, false, RD_ATOMIC_LOOPS) \
    VARIANT(fetch_add, OP_FETCH_ADD, ATOMIC_FETCH_AND_ADD, false, false, RD_ATOMIC_LOOPS) \
    VARIANT(cmp_swap, OP_CMP_SWAP, ATOMIC_CMP_AND_SWP, false, false, RD_ATOMIC_LOOPS)

/* A round trip that can be lost is general. */
#define DEFINE_UD_LOOPS(name, mode)
#define UD_LOOPS(name) [LOOP_PING] = NULL

#define DEFINE_VARIANT(name, op, opcode, inlined, datagram, ROUND_TRIPS) \
    DEFINE_BW_LOOPS(name, EXTENDED(opcode, inlined, datagram)) \
    DEFINE_##ROUND_TRIPS(name, EXTENDED(opcode, inlined, datagram))
#define LIST_VARIANT(name, op, opcode, inlined, datagram, ROUND_TRIPS) \
    [op][inlined][datagram] = {BW_LOOPS(name), ROUND_TRIPS(name), [LOOP_RECV] = extended_sink},

DEFINE_LOOP(extended_sink, LOOP_RECV, EXTENDED(SEND, false, false))
FOR_EACH_WR_VARIANT(DEFINE_VARIANT)
static loop_function *const extended_loops[OP_CMP_SWAP + 1][2][2][LOOP_COUNT] = {FOR_EACH_WR_VARIANT(LIST_VARIANT)};

DEFINE_LOOP(classic_sink, LOOP_RECV, (struct post_mode){0})
DEFINE_BW_LOOPS(classic, (struct post_mode){0})
DEFINE_RD_ATOMIC_LOOPS(classic, (struct post_mode){0})
DEFINE_PINGPONG_LOOPS(classic, (struct post_mode){0})
DEFINE_POLL_MEM_LOOPS(classic, (struct post_mode){0})
static loop_function *const classic_loops[LOOP_COUNT] = {
    BW_LOOPS(classic), RD_ATOMIC_LOOPS(classic), PINGPONG_LOOPS(classic), POLL_MEM_LOOPS(classic), [LOOP_RECV] = classic_sink};

DEFINE_LOOP(slow_path_sink, LOOP_RECV, slow_path_mode(group))
DEFINE_PINGPONG_LOOPS(slow_path, slow_path_mode(group))
DEFINE_POLL_MEM_LOOPS(slow_path, slow_path_mode(group))
static loop_function *const slow_path_loops[LOOP_COUNT] = {
    slow_path_stream_loop, slow_path_stream_loop, slow_path_stream_loop, slow_path_stream_loop,
    PINGPONG_LOOPS(slow_path), POLL_MEM_LOOPS(slow_path), [LOOP_RECV] = slow_path_sink};
/* clang-format on */

bool slow_path_stream_loop(struct cq_group *group)
{
    return loop(group, LOOP_BW, slow_path_mode(group));
}

static bool needs_slow_path(const struct point *p, const struct layout *layout, enum loop_kind kind)
{
    if (!clock_counts_cycles() || is_on(p->verify) || layout->credited)
        return true;
    if (kind == LOOP_RECV)
        return p->recv_delay > 0;
    const bool starts = layout->initiates && (point_is_paced(p) || p->gap > 0 || is_on(p->keep_samples));
    const bool unusual_pingpong = point_is_pingpong(p) && (!point_is_reliable(p) || is_on(p->srq) ||
                                                           p->recv_delay > 0 || reposts_first(p));
    return layout->addr_per_post || starts || unusual_pingpong;
}

static loop_function *loop_for(const struct cq_group *group, enum loop_kind kind)
{
    const struct point *p = group->point;

    if (needs_slow_path(p, group->layout, kind))
        return slow_path_loops[kind];
    if (p->verbs == VERBS_CLASSIC)
        return classic_loops[kind];
    return extended_loops[p->op][group->layout->inlined][point_is_datagram(p)][kind];
}

static enum loop_kind bw_loop_kind(const struct cq_group *group)
{
    if (op_is_rd_atomic(group->point->op) && group->qp_count == 1 && group->layout->ring == 1)
        return LOOP_DEPTH1;
    if (group->point->batch == group->point->signal_every)
        return LOOP_BW_ALL_SIGNALLED;
    return group->point->batch == 1 ? LOOP_BW_UNBATCHED : LOOP_BW;
}

void loops_choose(struct cq_group *group)
{
    const struct point *p = group->point;
    const struct layout *layout = group->layout;

    if (point_is_pingpong(p)) {
        const enum loop_kind ping = layout->polls_memory ? LOOP_POLL_MEM_PING : LOOP_PING;
        const enum loop_kind answer = layout->polls_memory ? LOOP_POLL_MEM_PONG : LOOP_PONG;

        group->send_loop = layout->initiates ? loop_for(group, ping) : NULL;
        group->receive_loop = layout->initiates ? NULL : loop_for(group, answer);
        return;
    }
    if (layout->initiates || layout->credited)
        group->send_loop = loop_for(group, bw_loop_kind(group));
    if (layout->receives)
        group->receive_loop = loop_for(group, LOOP_RECV);
}
