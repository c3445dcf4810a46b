#include "run/loops.h"

#include "run/general.h"
#include "run/verbs.h"
#include "sys/clock.h"

/*
 * The hot loops. Each is written once here, and stamped out at the end of the file for every way of posting.
 * A step returns the time at which it saw something complete, or 0.
 */
enum role {
    ROLE_STREAM,      /* keeps the depth full */
    ROLE_STREAM_EACH, /* the same with a doorbell and a completion for each request */
    ROLE_PING,
    ROLE_PONG,
    ROLE_WATCH_PING,
    ROLE_WATCH_PONG,
    ROLE_SINK,
    ROLE_COUNT,
};

ALWAYS_INLINE uint64_t ticks(const struct style style)
{
    return style.general ? clock_ticks() : cycle_counter();
}

ALWAYS_INLINE uint64_t nothing_polled(struct bank *bank, int count)
{
    if (LIKELY(!count))
        return 0;
    poll_failed(bank);
    return 1;
}

ALWAYS_INLINE uint64_t answered(struct bank *bank, int count, uint64_t now)
{
    bank->completed_at = now;
    if (UNLIKELY(!(bank->awaited -= count)))
        bank->until = 0;
    return now;
}

ALWAYS_INLINE bool refill(struct bank *bank, struct lane *lane, int64_t doorbells, const struct style style)
{
    struct request *bell = lane->next;

    if (UNLIKELY((lane->left -= doorbells) < 0))
        doorbells += lane->left;
    for (; doorbells > 0; doorbells--, bell = bell->next_bell) {
        if (bell->stamped)
            bell->stamp = cycle_counter();
        if (!post(bank, lane, &bell->wr, style))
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

ALWAYS_INLINE uint64_t stream_step(struct bank *bank, struct ibv_wc *wc, bool each, const struct style style)
{
    const int count = poll_queue(bank, wc, false, style);

    if (count <= 0)
        return nothing_polled(bank, count);
    const uint64_t now = ticks(style);
    const struct ibv_wc *const end = wc + count;
    do {
        if (UNLIKELY(wc->status)) {
            completion_failed(bank, wc);
            return now;
        }
        if (style.general) {
            general_completed(bank, wc->wr_id, now);
            continue;
        }
        const struct request *request = pointer_in(wc->wr_id);
        struct lane *lane = request->lane;
        const uint64_t elapsed = now - (each ? request : request->bell)->stamp;
        if (each ? --lane->left >= 0 && !post_next(bank, lane, style)
                 : !refill(bank, lane, request->frees, style))
            return now;
        histogram_record(bank->histogram, elapsed);
    } while (++wc < end);
    return style.general ? now : answered(bank, count, now);
}

ALWAYS_INLINE uint64_t arrived(struct bank *bank, int count, uint64_t now)
{
    if (UNLIKELY(!bank->received))
        bank->first_arrival = now;
    bank->received += count;
    bank->last_arrival = now;
    return now;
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

ALWAYS_INLINE uint64_t finish_round_trips(struct bank *bank, enum role role, int count, uint64_t now,
                                          const struct style style)
{
    if (UNLIKELY(bank->unreaped))
        reap_signals(bank);
    if (role == ROLE_PONG || role == ROLE_WATCH_PONG)
        return arrived(bank, count, ticks(style));
    return style.general ? now : answered(bank, count, now);
}

ALWAYS_INLINE uint64_t receive_step(struct bank *bank, struct ibv_wc *wc, enum role role,
                                    const struct style style)
{
    const int count = poll_queue(bank, wc, true, style);

    if (count <= 0)
        return nothing_polled(bank, count);
    const uint64_t now = role == ROLE_PONG ? 1 : ticks(style);
    const struct ibv_wc *const end = wc + count;
    do {
        if (!receive_is_good(bank, wc))
            return now;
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
ALWAYS_INLINE uint64_t watch_step(struct bank *bank, enum role role, const struct style style)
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
    return count ? finish_round_trips(bank, role, count, now, style) : 0;
}

ALWAYS_INLINE uint64_t step(struct bank *bank, struct ibv_wc *wc, enum role role, const struct style style)
{
    if (style.general)
        general_tend(bank);
    if (role == ROLE_STREAM || role == ROLE_STREAM_EACH)
        return stream_step(bank, wc, role == ROLE_STREAM_EACH, style);
    if (role == ROLE_WATCH_PING || role == ROLE_WATCH_PONG)
        return watch_step(bank, role, style);
    return receive_step(bank, wc, role, style);
}

ALWAYS_INLINE bool loop(struct bank *bank, enum role role, const struct style style)
{
    struct ibv_wc wc[MAX_POLL];

    for (bool progress = false;; progress = true) {
        uint64_t now = step(bank, wc, role, style);

        for (uint32_t spins = 1; !now; spins++) {
            if (spins >= bank->spins)
                return progress;
            now = step(bank, wc, role, style);
        }
        if (now >= bank->until)
            return true;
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

#define STAMP_STREAMS(name, style) \
    STAMP(name##_stream, ROLE_STREAM, style) STAMP(name##_each, ROLE_STREAM_EACH, style)
#define STAMP_ECHOES(name, style) STAMP(name##_ping, ROLE_PING, style) STAMP(name##_pong, ROLE_PONG, style)
#define STAMP_WATCHES(name, style) \
    STAMP(name##_watch_ping, ROLE_WATCH_PING, style) STAMP(name##_watch_pong, ROLE_WATCH_PONG, style)

#define STREAMS(name) [ROLE_STREAM] = name##_stream, [ROLE_STREAM_EACH] = name##_each
#define ECHOES(name) [ROLE_PING] = name##_ping, [ROLE_PONG] = name##_pong
#define WATCHES(name) [ROLE_WATCH_PING] = name##_watch_ping, [ROLE_WATCH_PONG] = name##_watch_pong

/* clang-format off */
/* Every way of posting through ibv_wr_*: a name, the operation, inline, datagram, and its kind of round trip. */
#define EXTENDED_WAYS(WAY) \
    WAY(send, OP_SEND, SEND, false, false, ECHOES) \
    WAY(send_inline, OP_SEND, SEND, true, false, ECHOES) \
    WAY(send_ud, OP_SEND, SEND, false, true, FETCHES) \
    WAY(send_ud_inline, OP_SEND, SEND, true, true, FETCHES) \
    WAY(send_imm, OP_SEND_IMM, SEND_WITH_IMM, false, false, ECHOES) \
    WAY(send_imm_inline, OP_SEND_IMM, SEND_WITH_IMM, true, false, ECHOES) \
    WAY(send_imm_ud, OP_SEND_IMM, SEND_WITH_IMM, false, true, FETCHES) \
    WAY(send_imm_ud_inline, OP_SEND_IMM, SEND_WITH_IMM, true, true, FETCHES) \
    WAY(write, OP_WRITE, RDMA_WRITE, false, false, WATCHES) \
    WAY(write_inline, OP_WRITE, RDMA_WRITE, true, false, WATCHES) \
    WAY(write_imm, OP_WRITE_IMM, RDMA_WRITE_WITH_IMM, false, false, ECHOES) \
    WAY(write_imm_inline, OP_WRITE_IMM, RDMA_WRITE_WITH_IMM, true, false, ECHOES) \
    WAY(read, OP_READ, RDMA_READ, false, false, FETCHES) \
    WAY(fetch_add, OP_FETCH_ADD, ATOMIC_FETCH_AND_ADD, false, false, FETCHES) \
    WAY(cmp_swap, OP_CMP_SWAP, ATOMIC_CMP_AND_SWP, false, false, FETCHES)

/* No loops of its own: a fetch's round trip is a stream, and one that can be lost is general. */
#define STAMP_FETCHES(name, style)
#define FETCHES(name) [ROLE_PING] = NULL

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
STAMP_ECHOES(classic, (struct style){0})
STAMP_WATCHES(classic, (struct style){0})
static loop_function *const classic_loops[ROLE_COUNT] = {
    STREAMS(classic), ECHOES(classic), WATCHES(classic), [ROLE_SINK] = classic_sink};

STAMP(general_sink, ROLE_SINK, general_style(bank))
STAMP_ECHOES(general, general_style(bank))
STAMP_WATCHES(general, general_style(bank))
static loop_function *const general_loops[ROLE_COUNT] = {
    general_stream_loop, general_stream_loop, ECHOES(general), WATCHES(general), [ROLE_SINK] = general_sink};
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
        bank->send_loop =
            loop_for(bank, p->batch == 1 && p->signal_every == 1 ? ROLE_STREAM_EACH : ROLE_STREAM);
    if (layout->receives)
        bank->receive_loop = loop_for(bank, ROLE_SINK);
}
