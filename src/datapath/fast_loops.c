#include "datapath/fast_loops.h"

#include "datapath/post_poll.h"
#include "datapath/slow_path.h"
#include "util/clock.h"

/* The hot loops. Each is written once here, and stamped out at the end for every way of posting. */
enum role {
    ROLE_STREAM,        /* keeps the depth full */
    ROLE_STREAM_SINGLY, /* the same with a doorbell for each request */
    ROLE_STREAM_EACH,   /* the same with one completion for each doorbell */
    ROLE_SOLO,          /* the same with one request in all, which is how reads and atomics are timed */
    ROLE_PING,
    ROLE_PONG,
    ROLE_WATCH_PING,
    ROLE_WATCH_PONG,
    ROLE_SINK,
    ROLE_COUNT,
};

/* What a step came to. It is over when the time is up, the round has ended or something has failed. */
enum step { STEP_IDLE, STEP_BUSY, STEP_OVER };

ALWAYS_INLINE uint64_t ticks(const struct style style)
{
    return style.general ? clock_ticks() : cycle_counter();
}

ALWAYS_INLINE enum step nothing_polled(struct bank *bank, int count)
{
    if (LIKELY(!count))
        return STEP_IDLE;
    poll_failed(bank);
    return STEP_OVER;
}

ALWAYS_INLINE enum step busy_at(const struct bank *bank, uint64_t now)
{
    return LIKELY(now < bank->until) ? STEP_BUSY : STEP_OVER;
}

ALWAYS_INLINE enum step answered(struct bank *bank, int count, uint64_t now)
{
    bank->completed_at = now;
    return LIKELY(bank->awaited -= count) ? busy_at(bank, now) : STEP_OVER;
}

ALWAYS_INLINE bool refill(struct bank *bank, struct lane *lane, int64_t doorbells, const struct style style)
{
    struct ibv_qp *const qp = qp_of(lane, style);
    struct request *bell = lane->next;

    if (UNLIKELY((lane->left -= doorbells) < 0))
        doorbells += lane->left;
    for (; doorbells > 0; doorbells--, bell = bell->next_bell) {
        if (bell->stamped)
            bell->stamp = cycle_counter();
        if (!post_to(bank, qp, &bell->wr, style))
            return false;
    }
    lane->next = bell;
    return true;
}

ALWAYS_INLINE bool post_next(struct bank *bank, struct lane *lane, const struct style style)
{
    struct request *request = lane->next;

    lane->next = request->next_bell;
    request->stamp = cycle_counter();
    return post(bank, lane, &request->wr, style);
}

ALWAYS_INLINE enum step stream_step(struct bank *bank, struct ibv_wc *wc, bool each, const struct style style)
{
    const int count = poll_queue(bank, wc, false, style);

    if (count <= 0)
        return nothing_polled(bank, count);
    const uint64_t now = ticks(style);
    const struct ibv_wc *const end = wc + count;
    do {
        if (!send_is_good(bank, wc))
            return STEP_OVER;
        if (style.general) {
            general_completed(bank, wc->wr_id, now);
            continue;
        }
        const struct request *request = pointer_in(wc->wr_id);
        struct lane *lane = request->lane;
        histogram_record(bank->histogram, now - request->bell->stamp);
        if (each ? LIKELY(--lane->left >= 0) && !post_next(bank, lane, style)
                 : !refill(bank, lane, request->frees, style))
            return STEP_OVER;
    } while (++wc < end);
    return style.general ? busy_at(bank, now) : answered(bank, count, now);
}

/*
 * One reading of the clock ends a sample and starts the next, which is on the wire while the first is
 * recorded. It counts down only bank->awaited; the loop brings the lane's count up to date as it returns.
 */
ALWAYS_INLINE enum step solo_step(struct bank *bank, const struct style style)
{
    struct ibv_wc wc;
    const int count = poll_up_to(bank->queues.send_cq, 1, &wc, false, style);

    if (count <= 0)
        return nothing_polled(bank, count);
    if (!send_is_good(bank, &wc))
        return STEP_OVER;
    struct lane *lane = bank->lanes;
    struct request *request = lane->ring;
    const uint64_t now = cycle_counter(), elapsed = now - request->stamp;
    request->stamp = bank->completed_at = now;
    if (UNLIKELY(!--bank->awaited))
        bank->until = 0;
    else
        post(bank, lane, &request->wr, style);
    histogram_record(bank->histogram, elapsed);
    return busy_at(bank, request->stamp);
}

ALWAYS_INLINE enum step arrived(struct bank *bank, int count, uint64_t now)
{
    if (UNLIKELY(!bank->received))
        bank->first_arrival = now;
    bank->received += count;
    bank->last_arrival = now;
    return busy_at(bank, now);
}

/* The next request leaves first; the sample is recorded while it is on the wire. */
ALWAYS_INLINE void ping_again(struct bank *bank, struct lane *lane, uint64_t now, bool watches,
                              const struct style style)
{
    const uint64_t elapsed = now - lane->oldest->stamp;

    lane->oldest = lane->oldest->next_bell;
    if (LIKELY(--lane->left >= 0)) {
        const struct request *request = lane->next;

        if (watches)
            mark_request(request);
        post_next(bank, lane, style);
        count_signal(bank, lane, request);
    } else {
        lane->in_flight--;
    }
    histogram_record(bank->histogram, elapsed);
}

ALWAYS_INLINE void pong(struct bank *bank, struct lane *lane, const struct style style)
{
    struct request *request = lane->next;

    post(bank, lane, &request->wr, style);
    lane->next = request->next_bell;
    count_signal(bank, lane, request);
}

ALWAYS_INLINE enum step finish_round_trips(struct bank *bank, enum role role, int count, uint64_t now,
                                           const struct style style)
{
    if (UNLIKELY(bank->unreaped))
        reap_signals(bank);
    if (role == ROLE_PONG || role == ROLE_WATCH_PONG)
        return arrived(bank, count, ticks(style));
    return style.general ? busy_at(bank, now) : answered(bank, count, now);
}

ALWAYS_INLINE enum step receive_step(struct bank *bank, struct ibv_wc *wc, enum role role,
                                     const struct style style)
{
    const int count = poll_queue(bank, wc, true, style);

    if (count <= 0)
        return nothing_polled(bank, count);
    const uint64_t now = role == ROLE_PONG ? 0 : ticks(style);
    const struct ibv_wc *const end = wc + count;
    do {
        if (!receive_is_good(bank, wc))
            return STEP_OVER;
        struct receive *receive = pointer_in(wc->wr_id);
        if (style.general) {
            general_received(bank, wc, now);
            continue;
        }
        if (role == ROLE_PING)
            ping_again(bank, receive->lane, now, false, style);
        else if (role == ROLE_PONG)
            pong(bank, receive->lane, style);
        repost(bank, receive);
    } while (++wc < end);
    return role == ROLE_SINK ? arrived(bank, count, now) : finish_round_trips(bank, role, count, now, style);
}

/* An answer has come when the two bytes are equal, and a request when they differ. */
ALWAYS_INLINE enum step watch_step(struct bank *bank, enum role role, const struct style style)
{
    struct lane *const end = bank->lanes + bank->lane_count;
    uint64_t now = 0;
    int count = 0;

    for (struct lane *lane = bank->lanes; lane < end; lane++) {
        const struct request *request = role == ROLE_WATCH_PING ? lane->oldest : lane->next;
        const uint8_t byte = watched_byte(request);

        if (role == ROLE_WATCH_PING ? byte != *request->mark || !lane->in_flight : byte == *request->mark)
            continue;
        count++;
        if (role == ROLE_WATCH_PING)
            now = ticks(style);
        else
            *request->mark = byte;
        if (style.general)
            general_watched(bank, lane, now);
        else if (role == ROLE_WATCH_PING)
            ping_again(bank, lane, now, true, style);
        else
            pong(bank, lane, style);
    }
    return count ? finish_round_trips(bank, role, count, now, style) : STEP_IDLE;
}

ALWAYS_INLINE enum step step(struct bank *bank, struct ibv_wc *wc, enum role role, struct style style)
{
    if (style.general)
        general_tend(bank);
    style.singly = role != ROLE_STREAM && role != ROLE_STREAM_EACH;
    if (role == ROLE_STREAM || role == ROLE_STREAM_SINGLY || role == ROLE_STREAM_EACH)
        return stream_step(bank, wc, role == ROLE_STREAM_EACH, style);
    if (role == ROLE_SOLO)
        return solo_step(bank, style);
    if (role == ROLE_WATCH_PING || role == ROLE_WATCH_PONG)
        return watch_step(bank, role, style);
    return receive_step(bank, wc, role, style);
}

ALWAYS_INLINE bool loop(struct bank *bank, enum role role, const struct style style)
{
    struct ibv_wc wc[MAX_POLL];
    uint32_t idle = 0;

    for (bool progress = false;;) {
        const enum step came_to = step(bank, wc, role, style);

        if (LIKELY(came_to == STEP_BUSY)) {
            progress = true;
            idle = 0;
        } else if (came_to == STEP_OVER || ++idle >= bank->spins) {
            if (role == ROLE_SOLO)
                bank->lanes->left = bank->awaited - 1;
            return progress || came_to == STEP_OVER;
        }
    }
}

#define STAMP(name, role, style)        \
    static bool name(struct bank *bank) \
    {                                   \
        return loop(bank, role, style); \
    }

#define EXTENDED(op, is_inline, is_datagram) \
    ((struct style){                         \
        .extended = true, .opcode = IBV_WR_##op, .inlined = (is_inline), .datagram = (is_datagram)})

#define STAMP_STREAMS(name, style)           \
    STAMP(name##_stream, ROLE_STREAM, style) \
    STAMP(name##_singly, ROLE_STREAM_SINGLY, style) STAMP(name##_each, ROLE_STREAM_EACH, style)
#define STAMP_FETCHES(name, style) STAMP(name##_solo, ROLE_SOLO, style)
#define STAMP_ECHOES(name, style) STAMP(name##_ping, ROLE_PING, style) STAMP(name##_pong, ROLE_PONG, style)
#define STAMP_WATCHES(name, style) \
    STAMP(name##_watch_ping, ROLE_WATCH_PING, style) STAMP(name##_watch_pong, ROLE_WATCH_PONG, style)

#define STREAMS(name) \
    [ROLE_STREAM] = name##_stream, [ROLE_STREAM_SINGLY] = name##_singly, [ROLE_STREAM_EACH] = name##_each
#define FETCHES(name) [ROLE_SOLO] = name##_solo
#define ECHOES(name) [ROLE_PING] = name##_ping, [ROLE_PONG] = name##_pong
#define WATCHES(name) [ROLE_WATCH_PING] = name##_watch_ping, [ROLE_WATCH_PONG] = name##_watch_pong

/* clang-format off */
/* Every way of posting through ibv_wr_*: a name, the operation, inline, datagram, and its kind of round trip. */
#define EXTENDED_WAYS(WAY) \
    WAY(send, OP_SEND, SEND, false, false, ECHOES) \
    WAY(send_inline, OP_SEND, SEND, true, false, ECHOES) \
    WAY(send_ud, OP_SEND, SEND, false, true, DATAGRAMS) \
    WAY(send_ud_inline, OP_SEND, SEND, true, true, DATAGRAMS) \
    WAY(send_imm, OP_SEND_IMM, SEND_WITH_IMM, false, false, ECHOES) \
    WAY(send_imm_inline, OP_SEND_IMM, SEND_WITH_IMM, true, false, ECHOES) \
    WAY(send_imm_ud, OP_SEND_IMM, SEND_WITH_IMM, false, true, DATAGRAMS) \
    WAY(send_imm_ud_inline, OP_SEND_IMM, SEND_WITH_IMM, true, true, DATAGRAMS) \
    WAY(write, OP_WRITE, RDMA_WRITE, false, false, WATCHES) \
    WAY(write_inline, OP_WRITE, RDMA_WRITE, true, false, WATCHES) \
    WAY(write_imm, OP_WRITE_IMM, RDMA_WRITE_WITH_IMM, false, false, ECHOES) \
    WAY(write_imm_inline, OP_WRITE_IMM, RDMA_WRITE_WITH_IMM, true, false, ECHOES) \
    WAY(read, OP_READ, RDMA_READ, false, false, FETCHES) \
    WAY(fetch_add, OP_FETCH_ADD, ATOMIC_FETCH_AND_ADD, false, false, FETCHES) \
    WAY(cmp_swap, OP_CMP_SWAP, ATOMIC_CMP_AND_SWP, false, false, FETCHES)

/* A round trip that can be lost is general. */
#define STAMP_DATAGRAMS(name, style)
#define DATAGRAMS(name) [ROLE_PING] = NULL

#define STAMP_WAY(name, op, opcode, inlined, datagram, ROUND_TRIPS) \
    STAMP_STREAMS(name, EXTENDED(opcode, inlined, datagram)) \
    STAMP_##ROUND_TRIPS(name, EXTENDED(opcode, inlined, datagram))
#define LIST_WAY(name, op, opcode, inlined, datagram, ROUND_TRIPS) \
    [op][inlined][datagram] = {STREAMS(name), ROUND_TRIPS(name), [ROLE_SINK] = extended_sink},

STAMP(extended_sink, ROLE_SINK, EXTENDED(SEND, false, false))
EXTENDED_WAYS(STAMP_WAY)
static loop_function *const extended_loops[OP_CMP_SWAP + 1][2][2][ROLE_COUNT] = {EXTENDED_WAYS(LIST_WAY)};

STAMP(classic_sink, ROLE_SINK, (struct style){0})
STAMP_STREAMS(classic, (struct style){0})
STAMP_FETCHES(classic, (struct style){0})
STAMP_ECHOES(classic, (struct style){0})
STAMP_WATCHES(classic, (struct style){0})
static loop_function *const classic_loops[ROLE_COUNT] = {
    STREAMS(classic), FETCHES(classic), ECHOES(classic), WATCHES(classic), [ROLE_SINK] = classic_sink};

STAMP(general_sink, ROLE_SINK, general_style(bank))
STAMP_ECHOES(general, general_style(bank))
STAMP_WATCHES(general, general_style(bank))
static loop_function *const general_loops[ROLE_COUNT] = {
    general_stream_loop, general_stream_loop, general_stream_loop, general_stream_loop,
    ECHOES(general), WATCHES(general), [ROLE_SINK] = general_sink};
/* clang-format on */

bool general_stream_loop(struct bank *bank)
{
    return loop(bank, ROLE_STREAM, general_style(bank));
}

static bool needs_general(const struct point *p, const struct layout *layout, enum role role)
{
    if (!clock_counts_cycles() || is_on(p->verify) || layout->credited)
        return true;
    if (role == ROLE_SINK)
        return p->recv_delay > 0;
    const bool starts = layout->initiates && (point_is_paced(p) || p->gap > 0 || is_on(p->keep_samples));
    const bool unusual_echo =
        point_echoes(p) && (!point_is_reliable(p) || is_on(p->srq) || p->recv_delay > 0 || reposts_first(p));
    return layout->roams || starts || unusual_echo;
}

static loop_function *loop_for(const struct bank *bank, enum role role)
{
    const struct point *p = bank->point;

    if (needs_general(p, bank->layout, role))
        return general_loops[role];
    if (p->verbs == VERBS_CLASSIC)
        return classic_loops[role];
    return extended_loops[p->op][bank->layout->inlined][p->transport == TRANSPORT_UD][role];
}

static enum role stream_role(const struct bank *bank)
{
    if (op_fetches(bank->point->op) && bank->lane_count == 1 && bank->layout->ring == 1)
        return ROLE_SOLO;
    if (bank->point->batch == bank->point->signal_every)
        return ROLE_STREAM_EACH;
    return bank->point->batch == 1 ? ROLE_STREAM_SINGLY : ROLE_STREAM;
}

void loops_choose(struct bank *bank)
{
    const struct point *p = bank->point;
    const struct layout *layout = bank->layout;

    if (point_echoes(p)) {
        const enum role ping = layout->watches ? ROLE_WATCH_PING : ROLE_PING;
        const enum role answer = layout->watches ? ROLE_WATCH_PONG : ROLE_PONG;

        bank->send_loop = layout->initiates ? loop_for(bank, ping) : NULL;
        bank->receive_loop = layout->initiates ? NULL : loop_for(bank, answer);
        return;
    }
    if (layout->initiates || layout->credited)
        bank->send_loop = loop_for(bank, stream_role(bank));
    if (layout->receives)
        bank->receive_loop = loop_for(bank, ROLE_SINK);
}
