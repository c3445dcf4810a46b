/* The body of each kind of loop, compiled once for each row of loops.def, and the choice of a row. */
#include "datapath/loops.h"

#include "datapath/commands.h"
#include "datapath/general.h"
#include "datapath/poll.h"
#include "datapath/post.h"
#include "datapath/wr.h"
#include "util/clock.h"

enum loop_kind {
    LOOP_FILL,       /* posts the first WRs of a round, and returns */
    LOOP_STREAM,     /* keeps the depth full */
    LOOP_PING,       /* starts round trips, and takes the answers from the receive CQ */
    LOOP_PONG,       /* answers them */
    LOOP_WRITE_PING, /* the same two for plain writes, which raise no CQE */
    LOOP_WRITE_PONG,
    LOOP_RECEIVE, /* counts receives, and posts them again */
};

/* How one pass through a loop ended. PASS_LAST: the time is up, the round has ended or something has failed.
 */
enum pass { PASS_IDLE, PASS_BUSY, PASS_LAST };

ALWAYS_INLINE uint64_t ticks(const struct loop_mode mode)
{
    return mode.general ? clock_ticks() : cycle_counter();
}

ALWAYS_INLINE enum pass nothing_polled(const struct polled *polled)
{
    return LIKELY(!polled->count) ? PASS_IDLE : PASS_LAST;
}

ALWAYS_INLINE enum pass busy_at(const struct cq_group *group, uint64_t now)
{
    return LIKELY(now < group->until) ? PASS_BUSY : PASS_LAST;
}

/* Ends a pass that took send CQEs or answers. A general loop has already counted each one. */
ALWAYS_INLINE enum pass count_completed(struct cq_group *group, int count, uint64_t now,
                                        const struct loop_mode mode)
{
    if (mode.general)
        return busy_at(group, now);
    group->completed_at = now;
    group->pending -= count;
    if (UNLIKELY(!group->pending))
        return PASS_LAST;
    return busy_at(group, now);
}

/* Ends a pass that took the peer's messages. */
ALWAYS_INLINE enum pass count_received(struct cq_group *group, int count, uint64_t now)
{
    if (UNLIKELY(!group->received))
        group->first_arrival = now;
    group->received += count;
    group->last_arrival = now;
    return busy_at(group, now);
}

/* Posts this many batches, or as many as the round has left. */
ALWAYS_INLINE bool refill(struct cq_group *group, struct qp_ctx *ctx, int64_t batches, uint64_t now,
                          const struct loop_mode mode)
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

ALWAYS_INLINE bool post_next(struct cq_group *group, struct qp_ctx *ctx, const struct loop_mode mode)
{
    struct send_slot *send = ctx->next;

    ctx->next = send->next_batch;
    send->post_time = cycle_counter();
    return post_fixed(group, ctx, send_queue_of(ctx, mode), send, mode);
}

ALWAYS_INLINE bool fill(struct cq_group *group, const struct loop_mode mode)
{
    struct qp_ctx *ctx = group->next_qp;

    for (size_t i = 0; i < group->qp_count && !cq_group_failed(group); i++, ctx = qp_after(group, ctx)) {
        const int64_t batches = min64(ctx->sq_space, ctx->batches_left);

        if (mode.general || ctx->next != ctx->next->batch_head) {
            general_fill(group, ctx);
        } else {
            ctx->sq_space -= batches;
            refill(group, ctx, batches, 0, mode);
        }
    }
    return false;
}

/* What a stream does for each send CQE. False if a post failed. */
ALWAYS_INLINE bool stream_completed(struct cq_group *group, uint64_t wr_id, uint64_t now,
                                    const struct loop_mode mode)
{
    if (mode.general) {
        general_completed(group, wr_id, now);
        return true;
    }
    const struct send_slot *send = pointer_in(wr_id);
    struct qp_ctx *ctx = send->ctx;
    const struct send_slot *batch_head = mode.unbatched ? send : send->batch_head;
    const size_t class_index = mode.mixed ? send->class_index : 0;

    if (mode.mixed)
        group->class_completed[class_index]++;
    histogram_record(&group->histogram[class_index], now - batch_head->post_time);
    if (mode.paced) {
        ctx->sq_space++;
        ctx->finished_at = now;
        return true;
    }
    if (!mode.all_signalled)
        return refill(group, ctx, send->batches_freed, now, mode);
    ctx->batches_left--;
    if (UNLIKELY(ctx->batches_left < 0)) {
        ctx->finished_at = now;
        return true;
    }
    return post_next(group, ctx, mode);
}

ALWAYS_INLINE enum pass stream_pass(struct cq_group *group, struct ibv_wc *wc, const struct loop_mode mode)
{
    struct polled polled = poll_cq(group, SEND_CQ, wc, mode);

    if (polled.count <= 0)
        return nothing_polled(&polled);
    const uint64_t now = ticks(mode);
    do {
        if (!check_send(group, &polled, mode))
            return PASS_LAST;
        if (!stream_completed(group, polled_wr_id(&polled, mode), now, mode))
            return PASS_LAST;
        polled_advance(&polled, mode);
    } while (polled.next != polled.end);
    return count_completed(group, polled.count, now, mode);
}

/*
 * One reading of the clock ends a sample and starts the next, which is on the wire while the first is
 * recorded. This counts down only group->pending; loop() brings batches_left up to date as it returns.
 */
ALWAYS_INLINE enum pass depth1_pass(struct cq_group *group, const struct loop_mode mode)
{
    struct ibv_wc wc;
    const struct polled polled = poll_up_to(group, SEND_CQ, 1, &wc, mode);

    /* Most polls are empty, but only the way from a completion to the next post is in the sample. */
    if (UNLIKELY(polled.count <= 0))
        return nothing_polled(&polled);
    if (!check_send(group, &polled, mode))
        return PASS_LAST;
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
                              const struct loop_mode mode)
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

ALWAYS_INLINE void pong(struct cq_group *group, struct qp_ctx *ctx, const struct loop_mode mode)
{
    struct send_slot *send = ctx->next;

    post(group, ctx, &send->wr, mode);
    ctx->next = send->next_batch;
    count_signal(group, ctx, send);
}

ALWAYS_INLINE enum pass finish_round_trips(struct cq_group *group, enum loop_kind kind, int count,
                                           uint64_t now, const struct loop_mode mode)
{
    if (UNLIKELY(group->unpolled_cqes))
        poll_pingpong_sends(group);
    if (kind == LOOP_PONG || kind == LOOP_WRITE_PONG)
        return count_received(group, count, ticks(mode));
    return count_completed(group, count, now, mode);
}

/* The id that a reply frees carries the next command at once. */
ALWAYS_INLINE void command_again(struct cq_group *group, struct qp_ctx *ctx, struct command reply,
                                 uint64_t now, const struct loop_mode mode)
{
    struct send_slot *send = command_answered(group, ctx, reply);

    if (!send)
        return;
    const uint64_t elapsed = now - send->post_time;

    ctx->batches_left--;
    if (LIKELY(ctx->batches_left >= 0)) {
        command_write(send, command_after(group, ctx, reply.id, reply.turn));
        const bool is_signalled = command_signal_in_turn(group, ctx, send);
        send->post_time = cycle_counter();
        if (mode.verbs == VERBS_DIRECT)
            direct_post_command(&ctx->direct_sq, send, is_signalled);
        else
            post(group, ctx, &send->wr, mode);
        if (is_signalled)
            count_signal(group, ctx, send);
    } else {
        send->is_busy = false;
        send->next_batch = ctx->next;
        ctx->next = send;
        ctx->in_flight--;
        ctx->finished_at = now;
    }
    group->class_completed[reply.class_index]++;
    histogram_record(&group->histogram[reply.class_index], elapsed);
}

/* An io-write waits for its read, so the general code serves it. */
ALWAYS_INLINE void serve(struct cq_group *group, struct qp_ctx *ctx, struct command command,
                         const struct loop_mode mode)
{
    if (!command_is_due(group, ctx, command))
        return;
    const struct traffic_class *class = &group->layout->mix.classes[command.class_index];

    if (class->op != OP_IO_READ) {
        command_serve(group, ctx, command);
        return;
    }
    struct send_slot *reply = &ctx->ring[command.id];
    struct send_slot *write = &ctx->data_wrs[command.id];
    const int64_t offset = slot_offset(group, command_slot(group, ctx, command.turn, false)) + class->offset;

    write->sge.addr = (uintptr_t)(ctx->source + offset);
    write->sge.length = (uint32_t) class->size;
    write->wr.wr.rdma.remote_addr = ctx->peer.target + (uint64_t)offset;
    command_write(reply, command);
    command_signal_in_turn(group, ctx, reply);
    if (mode.verbs == VERBS_DIRECT) {
        direct_post_data_and_reply(&ctx->direct_sq, write, reply);
    } else {
        write->wr.opcode = IBV_WR_RDMA_WRITE;
        write->wr.send_flags = 0;
        write->wr.next = &reply->wr;
        post(group, ctx, &write->wr, mode);
    }
    count_signal(group, ctx, reply);
}

/* What a fast loop does for each receive CQE. */
ALWAYS_INLINE void received(struct cq_group *group, const struct polled *polled, uint64_t now,
                            enum loop_kind kind, const struct loop_mode mode)
{
    struct recv_slot *recv = pointer_in(polled_wr_id(polled, mode));

    if (mode.commands) {
        const struct command command = command_at(polled_payload(polled, recv, mode));

        /* The receive goes back first, so that a peer which keeps to --rx-depth always finds one. */
        repost(group, recv, mode);
        if (kind == LOOP_PING)
            command_again(group, recv->ctx, command, now, mode);
        else
            serve(group, recv->ctx, command, mode);
        return;
    }
    if (kind == LOOP_PING)
        ping_again(group, recv->ctx, now, mode);
    else if (kind == LOOP_PONG)
        pong(group, recv->ctx, mode);
    repost(group, recv, mode);
}

ALWAYS_INLINE enum pass receive_pass(struct cq_group *group, struct ibv_wc *wc, enum loop_kind kind,
                                     const struct loop_mode mode)
{
    struct polled polled = poll_cq(group, RECV_CQ, wc, mode);

    if (polled.count <= 0)
        return nothing_polled(&polled);
    /* An answer leaves before the clock is read. */
    const uint64_t now = kind == LOOP_PONG ? 0 : ticks(mode);
    do {
        if (!check_receive(group, &polled, mode))
            return PASS_LAST;
        if (mode.general)
            general_received(group, polled.next, now);
        else
            received(group, &polled, now, kind, mode);
        polled_advance(&polled, mode);
    } while (polled.next != polled.end);
    if (kind == LOOP_RECEIVE)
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
                                       const struct loop_mode mode)
{
    const struct send_slot *send = ctx->oldest;

    if (polled_byte(send) != *send->last_byte || !ctx->in_flight)
        return false;
    *now = ticks(mode);
    if (mode.general)
        general_write_arrived(group, ctx, *now);
    else
        ping_again(group, ctx, *now, mode);
    return true;
}

/* A message has come when the polled byte differs from the byte that was last sent back. */
ALWAYS_INLINE bool answer_write(struct cq_group *group, struct qp_ctx *ctx, const struct loop_mode mode)
{
    const struct send_slot *send = ctx->next;
    const uint8_t byte = polled_byte(send);

    if (byte == *send->last_byte)
        return false;
    *send->last_byte = byte;
    if (mode.general)
        general_write_arrived(group, ctx, 0);
    else
        pong(group, ctx, mode);
    return true;
}

ALWAYS_INLINE enum pass memory_pass(struct cq_group *group, enum loop_kind kind, const struct loop_mode mode)
{
    struct qp_ctx *const end = group->qp_ctxs + group->qp_count;
    uint64_t now = 0;
    int count = 0;

    for (struct qp_ctx *ctx = group->qp_ctxs; ctx < end; ctx++) {
        if (kind == LOOP_WRITE_PING)
            count += take_written_answer(group, ctx, &now, mode);
        else
            count += answer_write(group, ctx, mode);
    }
    if (!count)
        return PASS_IDLE;
    return finish_round_trips(group, kind, count, now, mode);
}

ALWAYS_INLINE enum pass one_pass(struct cq_group *group, struct ibv_wc *wc, enum loop_kind kind,
                                 const struct loop_mode mode)
{
    if (mode.general)
        general_run_timers(group);
    if (mode.paced)
        post_what_is_due(group, cycle_counter(), mode);
    if (mode.commands && kind == LOOP_PONG && group->fetches)
        poll_pingpong_sends(group);
    if (mode.depth1)
        return depth1_pass(group, mode);
    if (kind == LOOP_STREAM)
        return stream_pass(group, wc, mode);
    if (kind == LOOP_WRITE_PING || kind == LOOP_WRITE_PONG)
        return memory_pass(group, kind, mode);
    return receive_pass(group, wc, kind, mode);
}

ALWAYS_INLINE bool loop(struct cq_group *group, enum loop_kind kind, const struct loop_mode row_mode)
{
    const struct loop_mode mode = row_mode.general ? general_mode(group) : row_mode;
    struct ibv_wc wc[MAX_POLL];
    const int64_t busy_before = group->busy_polls;
    uint32_t empty_in_a_row = 0;

    if (kind == LOOP_FILL)
        return fill(group, mode);
    for (;;) {
        const enum pass result = one_pass(group, wc, kind, mode);

        if (LIKELY(result == PASS_BUSY)) {
            group->busy_polls++;
            empty_in_a_row = 0;
            continue;
        }
        if (result == PASS_LAST) {
            group->busy_polls++;
            break;
        }
        group->empty_polls++;
        empty_in_a_row++;
        if (empty_in_a_row >= group->spins)
            break;
    }
    if (mode.depth1)
        group->qp_ctxs->batches_left = group->pending - 1;
    return group->busy_polls != busy_before;
}

#define LOOP(name, kind, ...)                                      \
    static bool name##_loop(struct cq_group *group)                \
    {                                                              \
        return loop(group, kind, (struct loop_mode){__VA_ARGS__}); \
    }
#include "datapath/loops.def"

static const struct loop_row {
    loop_function *function;
    enum loop_kind kind;
    struct loop_mode mode;
} loop_rows[] = {
#define LOOP(name, kind, ...) {name##_loop, kind, {__VA_ARGS__}},
#include "datapath/loops.def"
};

bool control_wr_loop(struct cq_group *group)
{
    return general_stream_loop(group);
}

static bool needs_general_loop(const struct point *p, const struct layout *layout, enum loop_kind kind)
{
    if (!clock_counts_cycles() || is_on(p->verify) || layout->credited)
        return true;
    if (kind == LOOP_RECEIVE)
        return p->recv_delay > 0 || p->op == OP_MIX;
    if (op_is_command(p->op) &&
        (layout->capsule_bytes || layout->mrs || (p->service_time > 0 && !layout->initiates)))
        return true;
    if (!op_is_command(p->op) && layout->addr_per_post && !layout->has_address_table)
        return true;
    if (point_is_routed(p) && (point_is_pingpong(p) || p->op == OP_MIX))
        return true;
    if (layout->initiates && (layout->gap > 0 || is_on(p->keep_samples)))
        return true;
    if (layout->initiates && point_paces_messages(p) &&
        (kind != LOOP_STREAM || p->op == OP_MIX || layout->has_address_table))
        return true;
    if (!point_is_pingpong(p))
        return false;
    return kind == LOOP_FILL || p->sges > 1 || !point_is_reliable(p) || is_on(p->srq) || p->recv_delay > 0 ||
           reposts_first(p);
}

/* Classic verbs and --verbs direct take all of a WR from the ring, so only ibv_wr_* has loops for one
 * operation. */
static bool builds_the_wrs(const struct loop_mode *mode, const struct cq_group *group)
{
    const struct point *p = group->point;

    if (mode->verbs != VERBS_EXTENDED || mode->any_wr)
        return true;
    if (group->quirks->next_poll_ends_poll) /* only the loops for any WR look for it */
        return false;
    if (mode->mixed)
        return true;
    if (p->sges > 1 || point_is_routed(p) || point_is_datagram(p))
        return false;
    return mode->opcode == wr_opcode(p->op) && mode->inlined == group->layout->inlined;
}

static bool repeats_one_fetch(const struct cq_group *group)
{
    const struct point *p = group->point;

    return op_is_rd_atomic(p->op) && !point_has_transfers(p) && group->qp_count == 1 &&
           group->layout->ring == 1;
}

static bool serves(const struct loop_row *row, const struct cq_group *group)
{
    const struct loop_mode *mode = &row->mode;
    const struct point *p = group->point;

    if (mode->general)
        return true;
    if (mode->verbs != p->verbs || needs_general_loop(p, group->layout, row->kind))
        return false;
    if (row->kind == LOOP_RECEIVE)
        return true;
    if (mode->mixed != (p->op == OP_MIX) || mode->cycles != group->layout->has_address_table)
        return false;
    if (mode->paced != point_paces_messages(p) && group->layout->initiates)
        return false;
    if (mode->commands != op_is_command(p->op) ||
        (mode->commands && mode->inlined && !group->layout->inlined))
        return false;
    if (mode->unbatched && p->batch != 1)
        return false;
    if (mode->all_signalled && p->batch != p->signal_every)
        return false;
    if (mode->blocks && mode->blocks != group->qp_ctxs->direct_sq.blueflame_blocks)
        return false;
    if (mode->depth1 && !repeats_one_fetch(group))
        return false;
    return builds_the_wrs(mode, group);
}

/* Each kind ends with a general loop, which serves every point. */
static loop_function *loop_for(const struct cq_group *group, enum loop_kind kind)
{
    const struct loop_row *row = loop_rows;

    while (row->kind != kind || !serves(row, group))
        row++;
    return row->function;
}

void loops_choose(struct cq_group *group)
{
    const struct layout *layout = group->layout;

    group->wrs_are_fixed = !needs_general_loop(group->point, layout, LOOP_STREAM);
    group->fill = loop_for(group, LOOP_FILL);
    if (point_is_pingpong(group->point)) {
        if (layout->initiates)
            group->send_loop = loop_for(group, layout->polls_memory ? LOOP_WRITE_PING : LOOP_PING);
        else
            group->receive_loop = loop_for(group, layout->polls_memory ? LOOP_WRITE_PONG : LOOP_PONG);
        return;
    }
    if (layout->initiates || layout->credited)
        group->send_loop = loop_for(group, LOOP_STREAM);
    if (layout->receives)
        group->receive_loop = loop_for(group, LOOP_RECEIVE);
}
