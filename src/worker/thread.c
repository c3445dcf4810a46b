/* What a measuring thread does in each phase: build, serve, warm up, measure and drain. */
#include "worker/thread.h"

#include "datapath/loops.h"
#include "datapath/round.h"
#include "datapath/verify.h"
#include "stats/side_stats.h"
#include "util/clock.h"
#include "util/random.h"
#include "util/units.h"
#include "util/wait.h"
#include "worker/progress.h"
#include "worker/setup.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <sys/prctl.h>

#define LINGER (100 * MILLISECOND)
#define LONGEST_OVERRUN 1.1 /* of a paced run, as a multiple of its duration */

enum { SHORTEST_WARM_UP = 1000, LEAD_IN = 2, LARGEST_LEAD_IN = 64 * 1024 };

/* When a round stops posting, and when it stops waiting for the WRs in flight. In ticks. */
struct round_limits {
    uint64_t stop_posting, abandon;
    double schedule_span; /* see start_round */
};

static const struct round_limits no_limits = {
    .stop_posting = UINT64_MAX, .abandon = UINT64_MAX, .schedule_span = INFINITY};

/* Ticks between one QP's messages. The rate is for all QPs and both directions together. */
static double qp_gap(const struct worker_config *config)
{
    const struct point *p = &config->point;
    const double senders = (double)(p->qps * p->threads * (is_on(p->bidirectional) ? 2 : 1));

    return senders * (double)RATE_UNIT / (double)p->rate * (double)SECOND / config->ns_per_tick;
}

static struct schedule schedule_of(const struct point *p, double gap, int64_t count, double phase)
{
    return (struct schedule){
        .gap = gap,
        .phase = phase,
        .count = count,
        .burst = p->burst,
        .poisson = p->arrivals == ARRIVALS_POISSON,
        .seed = random_bits(),
    };
}

/* The part of a schedule that is due within the span. Its last gap may reach a little beyond. */
static void cut_schedule(struct schedule *schedule, double span)
{
    const double due = ceil(span / schedule->gap - schedule->phase - 1e-3);

    if (due >= (double)schedule->count)
        return;
    schedule->count = max64((int64_t)due, schedule->phase == 0 ? 1 : 0);
    if (schedule->poisson && (double)schedule->count * schedule->gap > LONGEST_OVERRUN * span)
        schedule->gap = span / (double)schedule->count;
}

/* A paced round leaves out what would be due after `span` ticks, which may be INFINITY. */
static void start_round(struct worker *w, int64_t messages_each, double span)
{
    const struct point *p = &w->config->point;

    w->in_round = true;
    w->scheduled = 0;
    FOR_EACH_CQ_GROUP (group, w) {
        const int64_t count = min64(messages_each, round_endless(group));
        const int64_t qps = (int64_t)group->qp_count;

        if (!point_paces_messages(p)) {
            round_start(group, count, NULL);
            continue;
        }
        const double phase = (double)group->qp_ctxs->index / (double)(p->qps * p->threads);
        struct schedule schedule = schedule_of(p, qp_gap(w->config) / (double)qps, count * qps, phase);

        cut_schedule(&schedule, span);
        w->scheduled = add_known(w->scheduled, schedule.count);
        round_start(group, count, &schedule);
    }
}

static void end_round(struct worker *w)
{
    w->totals.completed = worker_completed(w);
    FOR_EACH_CQ_GROUP (group, w)
        w->totals.unanswered += group->unanswered;
    w->in_round = false;
}

static bool is_waiting(const struct worker *w)
{
    FOR_EACH_CQ_GROUP (group, w)
        if (group->pending || group->control_wrs)
            return true;
    return false;
}

/*
 * Many QPs complete large messages in bursts. A window that closed on the first CQE of a burst would read
 * low, so it closes on the last CQE before the limit. An RNR stall belongs in the window, so the rule is not
 * used where the silence may be one.
 */
static bool may_abandon(const struct worker *w, uint64_t stopped, uint64_t limit, uint64_t now)
{
    const uint64_t last = worker_completed_at(w);

    return last >= limit ||
           (now >= limit && last >= stopped && !point_has(&w->config->point, op_takes_receive));
}

static bool run_until_complete(struct worker *w, struct round_limits limits, struct peak *peak)
{
    const uint64_t stop = limits.stop_posting;

    while (is_waiting(w)) {
        const uint64_t now = clock_ticks();

        if (now >= limits.stop_posting) {
            FOR_EACH_CQ_GROUP (group, w)
                round_stop_posting(group);
            limits.stop_posting = UINT64_MAX;
            continue;
        }
        if (may_abandon(w, stop, limits.abandon, now))
            break;
        if (!worker_check_stall(w, now))
            return false;
        if (!worker_progress(w, limits.stop_posting))
            return false;
        if (peak)
            peak_observe(peak, worker_completed_at(w), worker_completed(w));
    }
    return w->error.status == STATUS_OK;
}

static bool run_control_wrs(struct worker *w, void (*post_control_wrs)(struct cq_group *))
{
    loop_function *const data_loop = w->groups->send_loop;

    FOR_EACH_CQ_GROUP (group, w) {
        group->send_loop = control_wr_loop;
        post_control_wrs(group);
    }
    const bool ok = run_until_complete(w, no_limits, NULL);
    FOR_EACH_CQ_GROUP (group, w)
        group->send_loop = data_loop;
    return ok;
}

static bool finish_round(struct worker *w, struct round_limits limits, struct peak *peak)
{
    if (!run_until_complete(w, limits, peak))
        return false;
    if (w->config->layout.fenced)
        return run_control_wrs(w, round_fence);
    return true;
}

static bool run_round(struct worker *w, int64_t messages_each, struct round_limits limits, struct peak *peak)
{
    start_round(w, messages_each, limits.schedule_span);
    return finish_round(w, limits, peak);
}

/* Each round is twice the last, so that on a slow link little more is in flight than fits the time. */
static bool warm_up(struct worker *w)
{
    const struct point *p = &w->config->point;
    const int64_t default_warm_up = p->duration > 0 ? min64(p->duration, DEFAULT_WARM_UP) : DEFAULT_WARM_UP;
    const uint64_t end = clock_ticks() + config_ticks(w->config, or_default(p->warmup, default_warm_up));
    int64_t allowed = p->warmup == UNSET && p->iters != UNSET ? max64(p->iters, SHORTEST_WARM_UP) : INT64_MAX;
    int64_t count = p->warmup == 0 || !w->config->layout.initiates ? 0 : 1;

    /* The warm-up is a plain stream, which must not load a path that the transfers would leave mostly idle.
     */
    if (point_has_transfers(p) && (point_is_paced(p) || p->gap > 0))
        allowed = point_transfer_messages(p) / (p->qps * p->threads) + 1;
    while (count > 0) {
        const uint64_t start = clock_ticks();
        struct round_limits limits = no_limits;

        limits.schedule_span = start < end ? (double)(end - start) : 0;
        const bool ok = run_round(w, count, limits, NULL);
        end_round(w);
        if (!ok)
            return false;
        if (point_paces_messages(p) && w->scheduled < count * p->qps)
            break;
        const uint64_t now = clock_ticks();
        const double fitting =
            now < end ? (double)count * (double)(end - now) / (double)(now - start + 1) : 0;
        const double pauses = p->gap > 0 && now < end
                                  ? (double)(end - now) / (double)config_ticks(w->config, p->gap)
                                  : INFINITY;

        allowed -= count;
        count = min64(allowed, (int64_t)fmin(2.0 * (double)count, fmin(fitting, pauses)));
    }
    return true;
}

/*
 * Caches go cold in the barrier after the warm-up. This warms them again, and counts nothing. Only round
 * trips: the peer does not count them, and only there would one cold sample stand out.
 */
static bool lead_in(struct worker *w)
{
    const struct point *p = &w->config->point;

    if (p->warmup == 0 || !point_times_round_trips(p) || point_has_transfers(p) || point_is_paced(p) ||
        point_largest_message(p) > LARGEST_LEAD_IN || p->op == OP_MIX || p->recv_delay > 0 || p->gap > 0)
        return true;
    FOR_EACH_CQ_GROUP (group, w)
        group->histogram = w->discarded;
    const bool ok = run_round(w, LEAD_IN, no_limits, NULL);
    FOR_EACH_CQ_GROUP (group, w)
        group->histogram = w->histogram;
    w->in_round = false;
    return ok;
}

/*
 * A timed run stops posting on time and waits for what is in flight. Where completions prove arrival it need
 * not wait long: behind an RNR timer that could take minutes. A paced run gets time to catch up with its
 * schedule.
 */
static struct round_limits limits_for(const struct worker_config *config, uint64_t start)
{
    const struct point *p = &config->point;

    if (p->duration <= 0)
        return no_limits;
    const uint64_t grace = config_ticks(config, min64(p->duration / 2, SECOND) + 10 * MILLISECOND);
    const uint64_t stop = start + config_ticks(config, p->duration) + (point_is_paced(p) ? grace : 0);
    const bool completions_prove_arrival = point_is_reliable(p) && !config->layout.fenced;
    return (struct round_limits){.stop_posting = stop,
                                 .abandon = completions_prove_arrival ? stop + grace : UINT64_MAX,
                                 .schedule_span = (double)p->duration / config->ns_per_tick};
}

static bool wait_until(struct worker *w, uint64_t time)
{
    while (clock_ticks() < time)
        if (!worker_progress(w, time))
            return false;
    return true;
}

/* The window stays open for intervals meanwhile. After Ctrl-C, it ends where the wait did. */
static bool extend_window(struct worker *w, uint64_t end)
{
    const uint64_t last = w->ended;

    w->ended = 0;
    wait_until(w, end);
    w->ended = max_ticks(last, min_ticks(end, clock_ticks()));
    return w->error.status == STATUS_OK;
}

/* A schedule's last gap may reach a little beyond the span, but not far. */
static double scheduled_length(double whole, double span)
{
    return fmin(whole > LONGEST_OVERRUN * span ? span : whole, 0x1p62);
}

/* The last message of a paced run leaves before the schedule ends. A shorter window would read high. */
static bool wait_for_schedule_end(struct worker *w, int64_t messages, double span)
{
    const double whole = (double)messages * qp_gap(w->config) / (double)w->config->point.qps;

    if (w->totals.completed + w->totals.unanswered < messages)
        return true;
    return extend_window(w, w->started + (uint64_t)scheduled_length(messages ? whole : INFINITY, span));
}

static bool send_stream(struct worker *w)
{
    const struct point *p = &w->config->point;
    const int64_t messages_each = or_default(p->iters, INT64_MAX);
    const int64_t closing_writes = point_streams_unacknowledged_writes(p) ? 1 : 0;
    struct peak peak;

    w->started = clock_ticks();
    peak_start(&peak, w->started, config_ticks(w->config, MILLISECOND), p->qps * p->depth);
    const struct round_limits limits = limits_for(w->config, w->started);
    bool ok = run_round(w, messages_each - closing_writes, limits, &peak);
    if (ok && closing_writes)
        ok = run_control_wrs(w, round_close_uc);
    if (ok)
        w->totals.completed += closing_writes * p->qps;
    FOR_EACH_CQ_GROUP (group, w) {
        if (ok)
            w->abandoned += round_in_flight(group);
        w->ended = max_ticks(w->ended, group->completed_at);
    }
    end_round(w);
    /* A completion that is only local says nothing of the rate on the wire. */
    w->peak_per_tick = point_is_reliable(p) && !w->config->layout.fenced ? peak.per_tick : 0;
    /* The last completion has its pause too, or the part of it that the duration leaves. */
    if (p->gap > 0 && w->ended)
        return extend_window(w, min_ticks(w->ended + config_ticks(w->config, p->gap), limits.stop_posting)) &&
               ok;
    if (ok && point_is_paced(p) && p->duration != FOREVER)
        return wait_for_schedule_end(w, w->scheduled + closing_writes * p->qps, limits.schedule_span);
    return ok;
}

/* Transfers. */

static struct transfer_plan transfer_plan_of(const struct worker_config *config)
{
    const struct point *p = &config->point;
    const struct round_limits limits = limits_for(config, 0);
    struct transfer_plan plan = {
        .threads = (size_t)p->threads,
        .count = or_default(p->iters, INT64_MAX),
        .span = limits.stop_posting,
        .pause = config_ticks(config, max64(p->gap, 0)),
    };

    if (!point_is_paced(p))
        return plan;
    plan.schedule = schedule_of(p, qp_gap(config) / (double)(p->qps * p->threads), plan.count, 0);
    cut_schedule(&plan.schedule, limits.schedule_span);
    plan.count = plan.schedule.count;
    return plan;
}

/*
 * Neighbouring shares go to different rails, and then to different threads. The QP that posts first, and
 * those that get the remainder, change with each transfer, so that none is last for that reason.
 */
static void start_transfer(struct worker *w, int64_t number)
{
    const struct point *p = &w->config->point;
    const int64_t rails = (int64_t)w->control->transfers->rails;
    const int64_t all_qps = rails * p->threads * p->qps;
    const int64_t messages = point_transfer_messages(p);

    w->in_round = true;
    FOR_EACH_CQ_GROUP (group, w) {
        round_open(group);
        FOR_EACH_QP (ctx, group) {
            const int64_t place =
                ((ctx - w->qp_ctxs) * p->threads + (int64_t)w->index) * rails + (int64_t)w->control->rail;

            ctx->in_earlier_transfers = number ? round_qp_completed(group, ctx) : 0;
            round_add(group, ctx, share_of(messages, all_qps, (place + number) % all_qps));
        }
        group->next_qp = &group->qp_ctxs[(size_t)number % group->qp_count];
    }
    for (size_t i = 0; i < w->group_count; i++) {
        struct cq_group *group = &w->groups[(i + (size_t)number) % w->group_count];

        group->fill(group);
    }
}

/* QPs that one poll found finished tie, and the tie goes to each in turn. */
static const struct qp_ctx *last_qp_of(const struct worker *w, int64_t number)
{
    const int64_t qps = w->config->point.qps;
    const struct qp_ctx *last = NULL;

    for (int64_t i = 0; i < qps; i++) {
        const struct qp_ctx *ctx = &w->qp_ctxs[(number + i) % qps];

        if (ctx->round_batches && (!last || ctx->finished_at > last->finished_at))
            last = ctx;
    }
    return last;
}

static bool send_share(struct worker *w, int64_t number, struct transfer *part)
{
    part->started = clock_ticks();
    start_transfer(w, number);

    const bool ok = finish_round(w, no_limits, NULL);

    part->ended = worker_completed_at(w);
    part->last_qp = last_qp_of(w, number);
    end_round(w);
    return ok;
}

/* False if this thread must stop, or another rail has stopped. That rail's row tells why. */
static bool meet(struct worker *w, const struct transfer_plan *plan, struct transfer part, int64_t number)
{
    struct transfer_sync *sync = w->control->transfers;

    transfer_sync_arrive(sync, plan, part);
    for (;;) {
        /* A rail may stop as soon as the last meeting is over, so this is read first. */
        const bool is_broken = atomic_load(&sync->is_broken);

        if (atomic_load(&sync->meetings) > number)
            return true;
        if (is_broken || !worker_progress(w, 0))
            return false;
        sched_yield();
    }
}

/* The first thread of each rail records the whole transfer, so every rail has the same samples. */
static void record_transfer(struct worker *w, const struct transfer *whole, const struct qp_ctx *own_last)
{
    if (w->index == 0)
        histogram_record(w->histogram, whole->ended - whole->started);
    if (own_last && own_last == whole->last_qp)
        w->qp_ctxs[own_last - w->qp_ctxs].times_last++;
}

/* As for messages, the window holds the whole schedule, or the last pause, as far as the duration allows. */
static bool end_transfers(struct worker *w, const struct transfer_plan *plan, int64_t count)
{
    const double span = limits_for(w->config, 0).schedule_span;
    double length = 0;

    w->ended = w->control->transfers->latest.finished.ended;
    if (plan->pause)
        length = fmin((double)(w->ended + plan->pause - w->started), span);
    else if (count == plan->count)
        length = scheduled_length((double)count * plan->schedule.gap, span);
    return extend_window(w, w->started + (uint64_t)length);
}

static bool pass_gate(struct worker *w, const struct transfer_gate *gate, int64_t number)
{
    enum gate_state state;

    while ((state = gate->may_start(gate->context, number)) == GATE_CLOSED) {
        if (!worker_progress(w, 0))
            return false;
        if (w->thread_pd.channel)
            sched_yield();
    }
    if (state == GATE_BROKEN)
        atomic_store(&w->control->transfers->is_broken, true);
    return state == GATE_OPEN;
}

static bool send_transfers(struct worker *w)
{
    const struct transfer_plan plan = transfer_plan_of(w->config);
    const struct transfer_meeting *meeting = &w->control->transfers->latest;
    const struct transfer_gate *gate = atomic_load(&w->gate);
    struct transfer part = {0};

    w->started = clock_ticks();
    for (int64_t number = 0; meet(w, &plan, part, number); number++) {
        w->started = meeting->origin;
        if (number)
            record_transfer(w, &meeting->finished, part.last_qp);
        if (number && gate && w->index == 0)
            gate->on_sent(gate->context, true);
        if (!meeting->has_next)
            return end_transfers(w, &plan, number);
        if (gate && !pass_gate(w, gate, number))
            break;
        if (!wait_until(w, meeting->next_due) || !send_share(w, number, &part))
            break;
    }
    if (gate)
        gate->on_sent(gate->context, false);
    w->ended = clock_ticks();
    return w->error.status == STATUS_OK;
}

static bool has_closing_marks(struct worker *w)
{
    FOR_EACH_CQ_GROUP (group, w)
        for (size_t i = 0; i < group->qp_count; i++)
            if (!payload_has_closing(group, &group->qp_ctxs[i]))
                return false;
    return true;
}

static bool await_closing_marks(struct worker *w)
{
    const int64_t deadline =
        now_ns() + min64(5 * LINGER + w->config->layout.completion_timeout, w->config->timeout);

    while (!has_closing_marks(w)) {
        if (now_ns() > deadline)
            return fail(&w->error,
                        "the last UC write never arrived, so no delivery can be claimed: the path loses "
                        "packets; --op write-imm counts how many");
        if (!worker_progress(w, clock_ticks() + config_ticks(w->config, MILLISECOND)))
            return false;
    }
    FOR_EACH_CQ_GROUP (group, w)
        for (size_t i = 0; i < group->qp_count; i++)
            payload_check_written(group, &group->qp_ctxs[i]);
    return w->error.status == STATUS_OK;
}

/* How long the drain waits for the next message. */
static int64_t drain_timeout(const struct worker_config *config)
{
    if (point_is_reliable(&config->point))
        return config->timeout;
    return LINGER + min64(config->layout.completion_timeout, SECOND);
}

static bool receive_the_rest(struct worker *w)
{
    const uint64_t timeout = config_ticks(w->config, drain_timeout(w->config));
    uint64_t deadline = clock_ticks() + timeout;
    int64_t received = worker_received(w);

    while (received < w->expected) {
        const int64_t before = received;

        if (!worker_progress(w, deadline))
            return false;
        received = worker_received(w);
        if (received > before)
            deadline = clock_ticks() + timeout;
        else if (clock_ticks() > deadline)
            break;
    }
    if (received < w->expected && point_is_reliable(&w->config->point))
        return fail(&w->error,
                    "protocol error: %s reports %" PRId64 " messages delivered, but %" PRId64 " arrived",
                    w->config->peer, w->expected, received);
    return true;
}

/* Waits for the rest of the messages that the peer sent. */
static bool await_arrivals(struct worker *w)
{
    const struct point *p = &w->config->point;
    const struct layout *layout = &w->config->layout;

    if (point_streams_unacknowledged_writes(p) && layout->is_target && w->measuring)
        return await_closing_marks(w);
    if (!layout->receives || point_is_pingpong(p))
        return true;
    return receive_the_rest(w);
}

static bool build(struct worker *w)
{
    prctl(PR_SET_TIMERSLACK, 1); /* a paced sender that sleeps must wake on time */
    if (!cpu_pin(&w->cpu_slot, &w->error))
        return false;
    return worker_build(w);
}

static bool serve(struct worker *w)
{
    worker_build_wrs(w);
    w->shares_core = cpu_is_shared(&w->cpu_slot);
    if (w->config->side == SIDE_CLIENT && w->config->queues.port->capabilities.link_layer == LINK_LAYER_IWARP)
        FOR_EACH_CQ_GROUP (group, w)
            round_open_iwarp(group);
    return w->error.status == STATUS_OK;
}

static bool drain_warm_up(struct worker *w)
{
    if (!await_arrivals(w))
        return false;
    FOR_EACH_CQ_GROUP (group, w) {
        memset(group->class_completed, 0, sizeof group->class_completed);
        group->received = 0;
        group->verified = 0;
        group->unverified = 0;
        group->not_before = 0;
        payload_start_measuring(group);
        if (point_counts_arrivals(group->point))
            FOR_EACH_QP (ctx, group)
                ctx->received_before = qp_received(group, ctx);
    }
    w->totals = (struct snapshot){0};
    w->shares_core = cpu_is_shared(&w->cpu_slot);
    clear_histograms(w->config, w->histogram);
    return true;
}

static bool measure(struct worker *w)
{
    if (w->config->layout.initiates && !lead_in(w))
        return false;
    w->first = worker_snapshot(w);
    w->first.received = 0; /* the peer may have started first */
    w->measuring = true;
    if (!w->config->layout.initiates)
        return true;

    const bool ok = point_has_transfers(&w->config->point) ? send_transfers(w) : send_stream(w);

    w->sent = worker_snapshot(w);
    return ok;
}

static bool drain(struct worker *w)
{
    w->last = worker_snapshot(w);
    return await_arrivals(w);
}

static void run_phases(struct worker *w)
{
    static bool (*const phases[])(struct worker *) = {
        [PHASE_BUILD] = build,     [PHASE_SERVE] = serve,
        [PHASE_WARM_UP] = warm_up, [PHASE_DRAIN_WARM_UP] = drain_warm_up,
        [PHASE_MEASURE] = measure, [PHASE_DRAIN] = drain,
    };

    for (enum phase phase = PHASE_BUILD; phase <= PHASE_DRAIN; phase++) {
        if (!worker_await(w, phase))
            return;
        if (!phases[phase](w))
            return;
        atomic_store(&w->done, (int)phase);
        waker_signal(w->config->waker);
    }
    /* No phase follows, so this serves the peer until the session thread stops the worker. */
    worker_await(w, PHASE_DRAIN + 1);
}

static void report_failure(struct worker *w)
{
    if (atomic_load(&w->done) >= PHASE_SERVE)
        FOR_EACH_CQ_GROUP (group, w)
            round_find_cause(group);
    atomic_store(&w->failed, true);
    waker_signal(w->config->waker);
}

void *worker_run(void *argument)
{
    struct worker *w = argument;

    run_phases(w);
    if (w->measuring && !w->last.at)
        w->last = worker_snapshot(w);

    /* The session thread may have seen only a symptom of a fault, whose cause is in a receive CQE. */
    const int done = atomic_load(&w->done);
    if (w->error.status == STATUS_OK && done >= PHASE_SERVE && done < PHASE_DRAIN)
        worker_progress(w, 0);
    if (w->error.status != STATUS_OK)
        report_failure(w);
    return NULL;
}
