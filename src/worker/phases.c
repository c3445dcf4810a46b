#include "worker/phases.h"

#include "datapath/fast_loops.h"
#include "datapath/round.h"
#include "datapath/verify.h"
#include "stats/peak.h"
#include "util/clock.h"
#include "util/entropy.h"
#include "util/units.h"
#include "worker/progress.h"

#include <inttypes.h>
#include <math.h>

#define LINGER (100 * MILLISECOND)

enum { SHORTEST_WARM_UP = 1000, LEAD_IN = 2, LARGEST_LEAD_IN = 64 * 1024 };

struct limits {
    uint64_t stop_posting, abandon;
};

static const struct limits no_limits = {UINT64_MAX, UINT64_MAX};

/* Ticks between one lane's messages. The rate is for all lanes and both directions together. */
static double qp_gap(const struct worker_config *config)
{
    const struct point *p = &config->point;
    const double qp_ctxs = (double)(p->qps * p->threads * (is_on(p->bidirectional) ? 2 : 1));

    return qp_ctxs * (double)RATE_UNIT / (double)p->rate * (double)SECOND / config->ns_per_tick;
}

static void start_round(struct worker *w, int64_t messages_each)
{
    const struct point *p = &w->config->point;

    w->in_round = true;
    FOR_EACH_CQ_GROUP (group, w) {
        const int64_t count = min64(messages_each, round_endless(group)), qp_ctxs = (int64_t)group->qp_count;

        if (!point_is_paced(p)) {
            round_start(group, count, NULL);
            continue;
        }
        const struct schedule schedule = {
            .gap = qp_gap(w->config) / (double)qp_ctxs,
            .phase = (double)group->qp_ctxs->index / (double)(p->qps * p->threads),
            .count = count * qp_ctxs,
            .burst = p->burst,
            .poisson = p->arrivals == ARRIVALS_POISSON,
            .seed = random_bits(),
        };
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

static bool is_moving(struct worker *w, uint64_t now)
{
    const int64_t timeout_ns = w->config->timeout + w->config->layout.completion_timeout;
    uint64_t last = worker_completed_at(w);

    FOR_EACH_CQ_GROUP (group, w)
        last = group->alive_at > last ? group->alive_at : last;
    if (now < last + config_ticks(w->config, timeout_ns))
        return true;
    fail(&w->error,
         "nothing has come back from %s for %s: the path drops this test's packets; check the MTU, --sl and "
         "--tos "
         "along it, or wait longer with --timeout",
         w->config->peer, show_time((double)timeout_ns).text);
    w->error.symptom = true;
    return false;
}

/*
 * Many QPs complete large messages in bunches, and a window that closed on the first of a bunch would read
 * low. So it closes on the last before the limit, unless the silence may be an RNR stall, which belongs in
 * the window.
 */
static bool may_abandon(const struct worker *w, uint64_t stopped, uint64_t limit, uint64_t now)
{
    const uint64_t last = worker_completed_at(w);

    return last >= limit || (now >= limit && last >= stopped && !op_takes_receive(w->config->point.op));
}

static bool run_until_complete(struct worker *w, struct limits limits, struct peak *peak)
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
        if (!is_moving(w, now) || !worker_progress(w, limits.stop_posting))
            return false;
        if (peak)
            peak_observe(peak, worker_completed_at(w), worker_completed(w));
    }
    return w->error.status == STATUS_OK;
}

static bool run_control_wrs(struct worker *w, void (*post_control_wrs)(struct cq_group *))
{
    loop_function *const usual = w->groups->send_loop;

    FOR_EACH_CQ_GROUP (group, w) {
        group->send_loop = slow_path_stream_loop;
        post_control_wrs(group);
    }
    const bool ok = run_until_complete(w, no_limits, NULL);
    FOR_EACH_CQ_GROUP (group, w)
        group->send_loop = usual;
    return ok;
}

static bool run_round(struct worker *w, int64_t messages_each, struct limits limits, struct peak *peak)
{
    start_round(w, messages_each);
    return run_until_complete(w, limits, peak) &&
           (!w->config->layout.fenced || run_control_wrs(w, round_fence));
}

/* Rounds that double, so that however slow the path, little more is in flight than the time allows for. */
bool worker_warm_up(struct worker *w)
{
    const struct point *p = &w->config->point;
    const int64_t usual = p->duration > 0 ? min64(p->duration, DEFAULT_WARM_UP) : DEFAULT_WARM_UP;
    const uint64_t end = clock_ticks() + config_ticks(w->config, or_default(p->warmup, usual));
    int64_t allowed = p->warmup == UNSET && p->iters != UNSET ? max64(p->iters, SHORTEST_WARM_UP) : INT64_MAX;

    for (int64_t count = p->warmup != 0; count > 0;) {
        const uint64_t start = clock_ticks();
        const bool ok = run_round(w, count, no_limits, NULL);

        end_round(w);
        if (!ok)
            return false;
        const uint64_t now = clock_ticks();
        const double fitting =
            now < end ? (double)count * (double)(end - now) / (double)(now - start + 1) : 0;
        allowed -= count;
        count = min64(allowed, (int64_t)fmin(2.0 * (double)count, fitting));
    }
    return true;
}

/* Only round trips: the peer does not count them, and only there would one cold sample stand out. */
bool worker_lead_in(struct worker *w)
{
    const struct point *p = &w->config->point;

    if (p->warmup == 0 || !point_times_round_trips(p) || point_is_paced(p) || p->size > LARGEST_LEAD_IN ||
        p->recv_delay > 0 || p->gap > 0)
        return true;
    FOR_EACH_CQ_GROUP (group, w)
        group->histogram = w->discarded;
    const bool ok = run_round(w, LEAD_IN, no_limits, NULL);
    FOR_EACH_CQ_GROUP (group, w)
        group->histogram = w->histogram;
    w->in_round = false;
    return ok;
}

static int64_t messages_to_measure(const struct worker_config *config)
{
    const struct point *p = &config->point;

    if (p->iters != UNSET)
        return p->iters;
    if (!point_is_paced(p) || p->duration == FOREVER)
        return INT64_MAX;
    return max64(llround((double)config_ticks(config, p->duration) / qp_gap(config)), 1);
}

/*
 * A timed run stops posting on time and waits for what is in flight. Where completions prove arrival it need
 * not wait long: behind an RNR timer that could take minutes. A paced run gets time to catch up with its
 * schedule.
 */
static struct limits limits_for(const struct worker_config *config, uint64_t start)
{
    const struct point *p = &config->point;

    if (p->duration <= 0)
        return no_limits;
    const uint64_t grace = config_ticks(config, min64(p->duration / 2, SECOND) + 10 * MILLISECOND);
    const uint64_t stop = start + config_ticks(config, p->duration) + (point_is_paced(p) ? grace : 0);
    return (struct limits){stop, point_is_reliable(p) && !config->layout.fenced ? stop + grace : UINT64_MAX};
}

/* The last message of a paced run leaves before its schedule ends. The window must not, or the rate would
 * read high. */
static bool wait_for_schedule_end(struct worker *w, int64_t messages_each)
{
    const uint64_t end = w->started + (uint64_t)fmin((double)messages_each * qp_gap(w->config), 0x1p62);

    if (w->totals.completed + w->totals.unanswered < messages_each * w->config->point.qps)
        return true;
    const uint64_t last = w->ended;
    w->ended = 0;
    while (clock_ticks() < end && worker_progress(w, end))
        continue;
    w->ended = clock_ticks() >= end && end > last ? end : last;
    return w->error.status == STATUS_OK;
}

bool worker_measure(struct worker *w)
{
    const struct point *p = &w->config->point;
    const int64_t each = messages_to_measure(w->config);
    const bool marks = point_streams_unacknowledged_writes(p);
    struct peak peak;

    w->started = clock_ticks();
    peak_start(&peak, w->started, config_ticks(w->config, MILLISECOND), p->qps * p->depth);
    bool ok = run_round(w, each - marks, limits_for(w->config, w->started), &peak);
    if (ok && marks && (ok = run_control_wrs(w, round_close_uc)))
        w->totals.completed += p->qps;
    FOR_EACH_CQ_GROUP (group, w) {
        w->abandoned += ok ? round_in_flight(group) : 0;
        w->ended = group->completed_at > w->ended ? group->completed_at : w->ended;
    }
    end_round(w);
    /* A completion that is only local says nothing of the rate on the wire. */
    w->peak_per_tick = point_is_reliable(p) && !w->config->layout.fenced ? peak.per_tick : 0;
    return ok && (!point_is_paced(p) || each == INT64_MAX || wait_for_schedule_end(w, each));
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

bool worker_drain(struct worker *w)
{
    const struct point *p = &w->config->point;
    const struct layout *layout = &w->config->layout;
    const uint64_t quiet =
        config_ticks(w->config, point_is_reliable(p) ? w->config->timeout
                                                     : LINGER + min64(layout->completion_timeout, SECOND));
    uint64_t deadline = clock_ticks() + quiet;

    if (point_streams_unacknowledged_writes(p) && layout->is_target && w->measuring)
        return await_closing_marks(w);
    if (!layout->receives || point_is_pingpong(p))
        return true;
    for (int64_t seen = worker_received(w); seen < w->expected;) {
        if (!worker_progress(w, deadline))
            return false;
        if (worker_received(w) > seen)
            deadline = clock_ticks() + quiet;
        else if (clock_ticks() > deadline)
            return !point_is_reliable(p) ||
                   fail(&w->error,
                        "protocol error: %s reports %" PRId64 " messages delivered, but %" PRId64 " arrived",
                        w->config->peer, w->expected, seen);
        seen = worker_received(w);
    }
    return true;
}
