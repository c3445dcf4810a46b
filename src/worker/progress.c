/* Runs a worker's loops in slices. Between them it ends intervals, notices a stall, and yields or sleeps. */
#include "worker/progress.h"

#include "datapath/general.h"
#include "datapath/mlx5/poll.h"
#include "datapath/qp_names.h"
#include "datapath/round.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/addresses.h"
#include "verbs/port_counters.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>

/* Above what the control connection brings, and below the ACKs of the slowest path that still works. */
enum { QUIET_PACKETS_PER_S = 25 };

static void watch_port(struct worker *w, uint64_t silent_since, uint64_t now)
{
    const struct port *port = w->config->queues.port;
    struct stall_watch *watch = &w->stall;
    const bool is_first = watch->read_at < silent_since;
    const double seconds = (double)(now - watch->read_at) * w->config->ns_per_tick / SECOND;

    if (!is_first && seconds < 1)
        return;
    const int64_t packets = packets_received(port->device->context->device->ibdev_path, port->name.number);

    watch->port_is_quiet =
        !is_first && packets != UNSET && (double)(packets - watch->packets) < QUIET_PACKETS_PER_S * seconds;
    watch->packets = packets;
    watch->read_at = now;
}

static void explain(struct worker *w, int64_t waited_ns)
{
    const struct point *p = &w->config->point;
    struct qp_names waiting = {0};

    FOR_EACH_CQ_GROUP (group, w)
        FOR_EACH_QP (ctx, group)
            if (round_qp_is_waiting(group, ctx))
                qp_names_add(&waiting, ctx);
    fail_with(&w->error, ERROR_NO_DATA, "nothing has come back from %s for %s", w->config->peer,
              show_time((double)waited_ns).text);
    if (waiting.count && waiting.count < p->qps && !point_paces_messages(p))
        text_append(w->error.text, sizeof w->error.text,
                    " on %" PRId64 " of %" PRId64
                    " QPs: %s; the others work, so one of several equal-cost paths may be dead; "
                    "see 'rdmabench paths'",
                    waiting.count, p->qps, waiting.text);
    else
        text_append(w->error.text, sizeof w->error.text,
                    "%s%s: the path drops this test's packets; check the MTU, --sl and --tos along it, or "
                    "wait longer with --timeout" ARP_HINT,
                    waiting.count ? " on " : "", waiting.text);
    w->error.symptom = true;
}

/*
 * Many QPs with large messages may all complete late. That takes a path that moves packets, so a port that
 * receives none gets only the time of one QP.
 */
bool worker_check_stall(struct worker *w, uint64_t now)
{
    const struct worker_config *config = w->config;
    uint64_t last = worker_completed_at(w);
    int64_t timeout_ns = config->timeout + config->layout.completion_timeout;

    FOR_EACH_CQ_GROUP (group, w)
        last = max_ticks(last, group->alive_at);
    if (now < last + config_ticks(config, min64(config->timeout, SECOND)))
        return true;
    if (point_is_reliable(&config->point) &&
        config->layout.completion_timeout > config->layout.lone_completion_timeout) {
        watch_port(w, last, now);
        if (w->stall.port_is_quiet)
            timeout_ns = config->timeout + config->layout.lone_completion_timeout;
    }
    if (now < last + config_ticks(config, timeout_ns))
        return true;
    explain(w, timeout_ns);
    return false;
}

enum { SPINS_ALONE = 1024, SPINS_SHARING = 16, SLICES_IN_A_RUN = 32 };

#define SHORTEST_SLICE MILLISECOND
#define LONGEST_SLICE (100 * MILLISECOND)
#define LONGEST_SLEEP (100 * MILLISECOND)

/*
 * A software device does its work on the CPUs that poll it, so an idle thread yields. A yield after this long
 * adds less than 1% to the wait.
 */
#define YIELD_AFTER (50 * MICROSECOND)
#define COSTLY_YIELD (700 * MICROSECOND) /* just under the shortest time slice of Linux */
#define YIELD_PAUSE (100 * MILLISECOND)

int64_t worker_completed(const struct worker *w)
{
    int64_t completed = w->totals.completed;

    if (w->in_round)
        FOR_EACH_CQ_GROUP (group, w)
            completed += round_completed(group);
    return completed;
}

int64_t worker_sent_to_receives(const struct worker *w)
{
    const struct mix *mix = &w->config->layout.mix;
    int64_t sent = 0;

    if (w->config->point.op != OP_MIX)
        return w->totals.completed;
    FOR_EACH_CQ_GROUP (group, w)
        for (size_t i = 0; i < mix->count; i++)
            sent += op_takes_receive(mix->classes[i].op) ? group->class_completed[i] : 0;
    return sent;
}

int64_t worker_received(const struct worker *w)
{
    int64_t received = 0;

    FOR_EACH_CQ_GROUP (group, w)
        received += group->received;
    return received;
}

uint64_t worker_completed_at(const struct worker *w)
{
    uint64_t latest = 0;

    FOR_EACH_CQ_GROUP (group, w)
        latest = max_ticks(latest, group->completed_at);
    return latest;
}

struct snapshot worker_snapshot(const struct worker *w)
{
    struct snapshot now = {
        .completed = worker_completed(w),
        .unanswered = w->totals.unanswered,
        .received = worker_received(w),
        .at = clock_ticks(),
    };

    struct rusage usage;

    if (w->in_round)
        FOR_EACH_CQ_GROUP (group, w)
            now.unanswered += group->unanswered;
    now.sending_until = w->ended ? w->ended : now.at;
    now.cpu_time = thread_cpu_ns();
    getrusage(RUSAGE_THREAD, &usage);
    now.involuntary_switches = usage.ru_nivcsw;
    FOR_EACH_CQ_GROUP (group, w) {
        for (size_t i = 0; op_is_mix(group->point->op) && i < group->layout->mix.count; i++)
            now.mixed_bytes += group->class_completed[i] * group->layout->mix.classes[i].size;
        now.busy_polls += group->busy_polls;
        now.empty_polls += group->empty_polls;
    }
    return now;
}

/* The session thread empties the spare histogram while this thread goes on with the other. */
static void end_interval_if_asked(struct worker *w)
{
    const int asked = atomic_load(&w->control->intervals);
    struct histogram *full = w->histogram;

    if (!w->measuring || asked == atomic_load_explicit(&w->intervals, memory_order_relaxed))
        return;
    w->interval_end = worker_snapshot(w);
    w->histogram = w->spare;
    w->spare = full;
    FOR_EACH_CQ_GROUP (group, w)
        group->histogram = message_histogram(w);
    atomic_store(&w->intervals, asked);
    waker_signal(w->config->waker);
}

static bool has_work(const struct worker *w)
{
    return w->in_round ||
           (atomic_load_explicit(&w->done, memory_order_relaxed) >= PHASE_SERVE && w->groups->receive_loop);
}

/* Asks for an event at the next CQE of either CQ. */
static void cq_group_arm(struct cq_group *group)
{
    if (group->point->verbs == VERBS_DIRECT) {
        direct_arm_cq(&group->direct_cqs[SEND_CQ]);
        direct_arm_cq(&group->direct_cqs[RECV_CQ]);
    } else {
        ibv_req_notify_cq(group->queues.send_cq, 0);
        ibv_req_notify_cq(group->queues.recv_cq, 0);
    }
}

/* The CQ may be another group's. */
static void cq_group_count_event(struct cq_group *group, const struct ibv_cq *cq)
{
    if (cq == group->queues.send_cq)
        group->direct_cqs[SEND_CQ].events++;
    else if (cq == group->queues.recv_cq)
        group->direct_cqs[RECV_CQ].events++;
}

static void sleep_until(struct worker *w, uint64_t now, uint64_t due)
{
    struct ibv_comp_channel *channel = has_work(w) ? w->thread_pd.channel : NULL;
    struct pollfd fds[] = {{w->waker, POLLIN, 0}, {channel ? channel->fd : -1, POLLIN, 0}};
    const double wanted = due > now ? (double)(due - now) * w->config->ns_per_tick : 0;
    struct ibv_cq *cq;
    void *context;

    sleep_on(fds, COUNT_OF(fds), now_ns() + (wanted < LONGEST_SLEEP ? (int64_t)wanted : LONGEST_SLEEP));
    if (fds[0].revents)
        waker_clear(w->waker);
    if (!fds[1].revents)
        return;
    if (ibv_get_cq_event(channel, &cq, &context) != 0)
        return;
    ibv_ack_cq_events(cq, 1);
    FOR_EACH_CQ_GROUP (group, w)
        cq_group_count_event(group, cq);
    w->armed = false;
}

/*
 * A yield to a busy stranger costs a whole time slice, which would be in every round trip. Without yields the
 * scheduler still shares the CPU, and only the samples that it interrupts are long.
 */
static void yield(struct worker *w, uint64_t now)
{
    if (now < w->no_yield_until)
        return;
    sched_yield();
    if (!point_times_round_trips(&w->config->point) || w->peer_may_share_cpu)
        return;
    const uint64_t after = clock_ticks();
    if (after - now > config_ticks(w->config, COSTLY_YIELD))
        w->no_yield_until = after + config_ticks(w->config, YIELD_PAUSE);
}

static void idle(struct worker *w, uint64_t now, uint64_t due)
{
    const uint64_t yield_after = config_ticks(w->config, YIELD_AFTER);

    FOR_EACH_CQ_GROUP (group, w)
        due = min_ticks(due, general_due(group, now));
    if (!w->thread_pd.channel) {
        if (w->shares_core || (now - w->idle_since > yield_after && due >= now + yield_after))
            yield(w, clock_ticks());
    } else if (w->armed) {
        sleep_until(w, now, due);
    } else {
        /* A CQE that came before the CQs were armed raises no event, so poll once more before sleeping. */
        FOR_EACH_CQ_GROUP (group, w)
            cq_group_arm(group);
        w->armed = true;
    }
}

/* How many empty polls in a row end a loop. */
static uint32_t spins_for(const struct worker *w, bool is_only_loop)
{
    if (!is_only_loop || w->thread_pd.channel)
        return 1;
    return w->shares_core ? SPINS_SHARING : SPINS_ALONE;
}

static bool run_loops(struct worker *w, struct cq_group *group, uint64_t until)
{
    /* Between transfers it still polls, once in each call, so that the next does not start on cold caches. */
    const bool awaits_transfer =
        !w->in_round && point_has_transfers(group->point) && group->layout->initiates;
    loop_function *const send_loop =
        w->in_round || awaits_transfer || group->layout->credited ? group->send_loop : NULL;
    const bool is_only_loop = w->group_count == 1 && !(send_loop && group->receive_loop) &&
                              !awaits_transfer && !atomic_load_explicit(&w->gate, memory_order_relaxed);
    const int64_t unpolled_cqes = group->unpolled_cqes;
    bool progress = false;

    group->spins = spins_for(w, is_only_loop);
    group->until = is_only_loop ? until : 0;
    if (send_loop && !group->sq_full_qps)
        progress |= send_loop(group);
    if (group->receive_loop && !group->sq_full_qps)
        progress |= group->receive_loop(group);
    /* Only the send CQ shows that an unsignalled send has failed. */
    if (point_is_pingpong(group->point) && !progress)
        poll_pingpong_sends(group);
    return progress || group->unpolled_cqes < unpolled_cqes;
}

static bool may_continue(const struct worker *w)
{
    return w->error.status == STATUS_OK && !atomic_load_explicit(&w->control->quit, memory_order_relaxed);
}

/* How long a busy loop runs before it looks at worker_control. It grows, unless the run has intervals. */
static uint64_t slice_at(const struct worker *w, uint64_t now)
{
    const bool grows = w->measuring && !atomic_load_explicit(&w->intervals, memory_order_relaxed);
    const int64_t age = grows ? (int64_t)((double)(now - w->first.at) * w->config->ns_per_tick) : 0;

    return config_ticks(w->config, min64(max64(age / SLICES_IN_A_RUN, SHORTEST_SLICE), LONGEST_SLICE));
}

/* The count starts again after the warm-up, so `before` is that of this very slice. */
static void announce_arrivals(struct worker *w, int64_t before)
{
    const struct transfer_gate *gate = atomic_load_explicit(&w->gate, memory_order_acquire);
    const int64_t received = worker_received(w);

    atomic_store_explicit(&w->arrivals, received, memory_order_relaxed);
    if (gate && received > before &&
        atomic_load_explicit(&w->done, memory_order_relaxed) >= PHASE_DRAIN_WARM_UP)
        gate->on_arrivals(gate->context, received - before);
}

bool worker_progress(struct worker *w, uint64_t limit)
{
    const uint64_t now = clock_ticks(), slice_end = now + slice_at(w, now);
    const int64_t received = w->config->layout.receives ? worker_received(w) : 0;
    bool progress = false;

    FOR_EACH_CQ_GROUP (group, w)
        progress |= run_loops(w, group, min_ticks(slice_end, limit));
    end_interval_if_asked(w);
    if (progress && w->config->layout.receives)
        announce_arrivals(w, received);
    if (progress)
        w->idle_since = 0;
    else if (!w->idle_since)
        w->idle_since = now;
    if (!progress && may_continue(w))
        idle(w, now, limit);
    return may_continue(w);
}

bool worker_await(struct worker *w, enum phase phase)
{
    /* Threads that are about to send spin, so that they start together and on a warm core. */
    const bool spins =
        w->config->layout.initiates && !w->thread_pd.channel && phase > PHASE_SERVE && phase <= PHASE_MEASURE;

    while (may_continue(w) && atomic_load(&w->control->phase) < (int)phase) {
        end_interval_if_asked(w);
        if (has_work(w))
            worker_progress(w, UINT64_MAX);
        else if (spins)
            sched_yield();
        else
            sleep_until(w, 0, UINT64_MAX);
    }
    return may_continue(w);
}
