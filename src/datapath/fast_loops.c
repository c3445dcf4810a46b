/*
 * The loops that post and poll. Each is written once, as a step with a constant mode, and is compiled at the
 * end of this file for every way of posting.
 */
#include "datapath/fast_loops.h"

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
        if (!post_to(group, sq, &batch_head->wr, mode))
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
    return post(group, ctx, &send->wr, mode);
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

    const struct send_slot *batch_head = mode.one_block ? send : send->batch_head;

    histogram_record(group->histogram, now - batch_head->post_time);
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
        post(group, ctx, &send->wr, mode);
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
    mode.unbatched = kind != LOOP_BW && kind != LOOP_BW_ALL_SIGNALLED;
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
#define DEFINE_PINGPONG_LOOPS(name, mode) \
    DEFINE_LOOP(name##_ping, LOOP_PING, mode) DEFINE_LOOP(name##_pong, LOOP_PONG, mode)
#define DEFINE_POLL_MEM_LOOPS(name, mode)                       \
    DEFINE_LOOP(name##_poll_mem_ping, LOOP_POLL_MEM_PING, mode) \
    DEFINE_LOOP(name##_poll_mem_pong, LOOP_POLL_MEM_PONG, mode)

#define BW_LOOPS(name)                                             \
    [LOOP_BW] = name##_bw, [LOOP_BW_UNBATCHED] = name##_unbatched, \
    [LOOP_BW_ALL_SIGNALLED] = name##_all_signalled
#define RD_ATOMIC_LOOPS(name) [LOOP_DEPTH1] = name##_depth1
#define PINGPONG_LOOPS(name) [LOOP_PING] = name##_ping, [LOOP_PONG] = name##_pong
#define POLL_MEM_LOOPS(name) \
    [LOOP_POLL_MEM_PING] = name##_poll_mem_ping, [LOOP_POLL_MEM_PONG] = name##_poll_mem_pong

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

/* A round trip that can be lost takes the slow path. */
#define DEFINE_UD_LOOPS(name, mode)
#define UD_LOOPS(name) [LOOP_PING] = NULL

#define DEFINE_VARIANT(name, op, opcode, inlined, datagram, ROUND_TRIPS) \
    DEFINE_BW_LOOPS(name, EXTENDED(opcode, inlined, datagram)) \
    DEFINE_##ROUND_TRIPS(name, EXTENDED(opcode, inlined, datagram))
#define LIST_VARIANT(name, op, opcode, inlined, datagram, ROUND_TRIPS) \
    [op][inlined][datagram] = {BW_LOOPS(name), ROUND_TRIPS(name), [LOOP_RECV] = extended_recv},

DEFINE_LOOP(extended_recv, LOOP_RECV, EXTENDED(SEND, false, false))
FOR_EACH_WR_VARIANT(DEFINE_VARIANT)
static loop_function *const extended_loops[OP_CMP_SWAP + 1][2][2][LOOP_COUNT] = {FOR_EACH_WR_VARIANT(LIST_VARIANT)};

/* Classic verbs and the direct path learn the operation from the WR, so one set of loops serves for all. */
#define DEFINE_ALL_LOOPS(name, mode) \
    DEFINE_LOOP(name##_recv, LOOP_RECV, mode) \
    DEFINE_BW_LOOPS(name, mode) \
    DEFINE_RD_ATOMIC_LOOPS(name, mode) \
    DEFINE_PINGPONG_LOOPS(name, mode) \
    DEFINE_POLL_MEM_LOOPS(name, mode) \
    static loop_function *const name##_loops[LOOP_COUNT] = { \
        BW_LOOPS(name), RD_ATOMIC_LOOPS(name), PINGPONG_LOOPS(name), POLL_MEM_LOOPS(name), [LOOP_RECV] = name##_recv};

DEFINE_ALL_LOOPS(classic, CLASSIC)
DEFINE_ALL_LOOPS(direct, DIRECT(false))
DEFINE_ALL_LOOPS(direct_one_block, DIRECT(true))

DEFINE_LOOP(slow_path_recv, LOOP_RECV, slow_path_mode(group))
DEFINE_PINGPONG_LOOPS(slow_path, slow_path_mode(group))
DEFINE_POLL_MEM_LOOPS(slow_path, slow_path_mode(group))
static loop_function *const slow_path_loops[LOOP_COUNT] = {
    slow_path_stream_loop, slow_path_stream_loop, slow_path_stream_loop, slow_path_stream_loop,
    PINGPONG_LOOPS(slow_path), POLL_MEM_LOOPS(slow_path), [LOOP_RECV] = slow_path_recv};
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
    if (layout->addr_per_post)
        return true;
    if (layout->initiates && (point_is_paced(p) || p->gap > 0 || is_on(p->keep_samples)))
        return true;
    if (!point_is_pingpong(p))
        return false;
    return !point_is_reliable(p) || is_on(p->srq) || p->recv_delay > 0 || reposts_first(p);
}

static loop_function *loop_for(const struct cq_group *group, enum loop_kind kind)
{
    const struct point *p = group->point;

    if (needs_slow_path(p, group->layout, kind))
        return slow_path_loops[kind];
    if (p->verbs == VERBS_CLASSIC)
        return classic_loops[kind];
    if (p->verbs == VERBS_DIRECT && group->qp_ctxs->direct_sq.blueflame_blocks == 1)
        return direct_one_block_loops[kind];
    if (p->verbs == VERBS_DIRECT)
        return direct_loops[kind];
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

    group->wrs_are_fixed = !needs_slow_path(p, layout, LOOP_BW);
    if (point_is_pingpong(p)) {
        if (layout->initiates)
            group->send_loop = loop_for(group, layout->polls_memory ? LOOP_POLL_MEM_PING : LOOP_PING);
        else
            group->receive_loop = loop_for(group, layout->polls_memory ? LOOP_POLL_MEM_PONG : LOOP_PONG);
        return;
    }
    if (layout->initiates || layout->credited)
        group->send_loop = loop_for(group, bw_loop_kind(group));
    if (layout->receives)
        group->receive_loop = loop_for(group, LOOP_RECV);
}
