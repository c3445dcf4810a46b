/* Takes the peer's messages during a point, watches for faults, and keeps the schedule of intervals. */
#include "session/point_wait.h"

#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#define TICK (200 * MILLISECOND)

struct counters point_run_counters(struct point_run *run, const struct counter_reading *since)
{
    const struct port *port = &run->session->port;
    const struct counters before = since->totals;

    run->at_interval.fresh_at = run->session->counters_fresh_at;
    counters_read(&run->at_interval, port->device->context->device->ibdev_path, port->name.number,
                  port->netdev);
    run->session->counters_fresh_at = run->at_interval.fresh_at;
    return counters_change(&before, &run->at_interval.totals);
}

static bool take_stage(struct point_run *run, struct message *message, struct error *error)
{
    struct stage_msg stage;

    if (!stage_msg_decode(buffer_bytes(&message->body), &stage, error))
        return false;
    if (stage.stage != run->peer_stage + 1)
        return protocol_error(error, "a stage came out of turn");
    run->peer_stage++;
    run->stages[run->peer_stage] = message->body;
    message->body = (struct buffer){0};
    return true;
}

static bool take_end(struct point_run *run, struct message *message, struct error *error)
{
    struct side_result *peer = &run->result->sides[other_side(run->session->side)];

    if (!side_result_decode(buffer_bytes(&message->body), peer, error))
        return false;
    run->peer_ended = true;
    run->peer_end = message->body;
    message->body = (struct buffer){0};
    return true;
}

static bool take_message(struct point_run *run, struct message *message, struct error *error)
{
    if (message->type == MESSAGE_STAGE)
        return take_stage(run, message, error);
    if (message->type == MESSAGE_END)
        return take_end(run, message, error);
    return interval_take_message(run, message, error);
}

/* What follows the peer's result belongs to the next point. */
static void take_messages(struct point_run *run)
{
    struct ctrl *ctrl = run->session->ctrl;
    struct message message;
    struct error error;

    waker_clear(ctrl_waker(ctrl));
    while (!run->peer_ended) {
        if (!ctrl_take(ctrl, &message))
            return;
        if (!take_message(run, &message, &error)) {
            error_prefix(&error, "from %s: ", run->session->peer_name);
            ctrl_break(ctrl, CTRL_BROKEN, &error);
        }
        buffer_free(&message.body);
    }
}

static bool check_device(struct point_run *run)
{
    struct device *device = run->session->port.device;

    device_deliver_events(device);
    const unsigned changes = atomic_load(&device->port_changes);
    const bool changed = changes != run->port_changes;
    run->port_changes = changes;
    if (changed && !port_is_active(&run->session->port, &run->error))
        return false;
    return async_event_check(&run->async_event, &run->error);
}

static bool obeys_stop(const struct point_run *run)
{
    return !run->session->ignores_signals;
}

/* The sender of a stream without acknowledgements cannot notice that the path has died. */
static bool check_arrivals(struct point_run *run)
{
    const struct point *p = &run->config.point;

    if (!run->measuring || run->peer_stage == STAGE_MEASURED || !point_counts_arrivals(p) ||
        !run->config.layout.receives)
        return true;
    const int64_t arrivals = workers_arrivals(&run->workers);
    const int64_t now = now_ns();
    if (arrivals != run->arrivals || !run->arrivals_changed_at) {
        run->arrivals = arrivals;
        run->arrivals_changed_at = now;
    }
    const int64_t timeout_ns = run->session->timeout + run->config.layout.arrival_timeout;
    if (now - run->arrivals_changed_at < timeout_ns)
        return true;
    return fail_with(&run->error, ERROR_NO_DATA,
                     "no message arrived from %s for %s: the path drops this test's packets; check the MTU, "
                     "--sl and --tos along it" ARP_HINT,
                     run->session->peer_name, show_time((double)timeout_ns).text);
}

static bool check_errors(struct point_run *run)
{
    if (obeys_stop(run) && stop_requested()) {
        if (run->session->side == SIDE_CLIENT)
            return interrupted(&run->error);
        return fail(&run->error, "it was told to shut down");
    }
    NOTIFY(run->options->observer, on_tick, run->session);
    if (run->options->sync && now_ns() >= atomic_load(&run->options->sync->stop_at)) {
        run->result->ended_early = true;
        return interrupted(&run->error);
    }
    if (!workers_check_errors(&run->workers, &run->error))
        return false;
    if (!check_arrivals(run))
        return false;
    return check_device(run);
}

bool point_run_check(struct point_run *run)
{
    take_messages(run);
    if (!check_errors(run))
        return false;
    return !run->peer_ended && ctrl_state(run->session->ctrl, NULL) == CTRL_OPEN;
}

static void sleep_a_tick(const struct point_run *run, bool only_for_ctrl, int64_t deadline)
{
    struct pollfd fds[] = {
        {ctrl_waker(run->session->ctrl), POLLIN, 0},
        {run->session->port.device->context->async_fd, POLLIN, 0},
        {obeys_stop(run) ? stop_fd() : -1, POLLIN, 0},
    };

    sleep_on(fds, only_for_ctrl ? 1 : COUNT_OF(fds), min64(deadline, now_ns() + TICK));
}

static bool give_up_on_peer(struct point_run *run, int64_t timeout_ns)
{
    struct error error;

    fail(&error, "%s is alive but has not continued the test for %s", run->session->peer_name,
         show_time((double)timeout_ns).text);
    ctrl_break(run->session->ctrl, CTRL_SILENT, &error);
    return false;
}

/* A peer that has nothing more to receive ends first. That is no fault while this end still drains. */
static bool peer_has_given_up(const struct point_run *run)
{
    const bool is_draining = atomic_load(&run->workers.control.phase) == PHASE_DRAIN &&
                             !workers_have_done(&run->workers, PHASE_DRAIN);
    const struct side_result *peer = &run->result->sides[other_side(run->session->side)];

    return run->peer_ended && !(is_draining && peer->error.status == STATUS_OK);
}

typedef bool condition(const struct point_run *run, int value);

/* If it returns false and this end has no error, the control channel or the peer has the cause. */
static bool await(struct point_run *run, condition *is_met, int value, int64_t timeout_ns)
{
    const int64_t deadline = timeout_ns == NEVER ? NEVER : now_ns() + timeout_ns;

    for (;;) {
        take_messages(run);
        if (!check_errors(run))
            return false;
        if (run->measuring)
            intervals_advance(run);
        const bool is_over = peer_has_given_up(run);
        if (is_met(run, value))
            return true;
        if (is_over || ctrl_state(run->session->ctrl, NULL) != CTRL_OPEN)
            return false;
        if (now_ns() > deadline)
            return give_up_on_peer(run, timeout_ns);
        sleep_a_tick(run, false, min64(deadline, intervals_due(&run->intervals)));
    }
}

static bool workers_done(const struct point_run *run, int phase)
{
    return workers_have_done(&run->workers, (enum phase)phase);
}

static bool peer_reached(const struct point_run *run, int stage)
{
    return (int)run->peer_stage >= stage;
}

static bool interval_taken(const struct point_run *run, int unused)
{
    (void)unused;
    return !run->intervals.collecting;
}

static bool peer_ended(const struct point_run *run, int unused)
{
    (void)unused;
    return run->peer_ended;
}

/* The threads keep their own deadlines. */
bool point_run_await_workers(struct point_run *run, enum phase phase)
{
    return await(run, workers_done, (int)phase, NEVER);
}

bool point_run_exchange(struct point_run *run, const struct stage_msg *own, struct stage_msg *peer,
                        int64_t timeout_ns)
{
    struct buffer body = {0};

    stage_msg_encode(&body, own);
    ctrl_send(run->session->ctrl, MESSAGE_STAGE, &body);
    if (!await(run, peer_reached, (int)own->stage, timeout_ns))
        return false;
    return stage_msg_decode(buffer_bytes(&run->stages[own->stage]), peer, &run->error);
}

static bool stream_reached(const struct point_run *run, int step)
{
    return stream_all_reached(run->options->member->stream, (enum stream_step)step);
}

/* The other paths keep their own deadlines. */
bool point_run_meet(struct point_run *run, enum stream_step step)
{
    struct stream_member *member = run->options->member;

    if (!member)
        return true;
    stream_reach(member, step, ctrl_waker(run->session->ctrl));
    if (!await(run, stream_reached, (int)step, NEVER))
        return false;
    if (!stream_sender_reached(member->stream, step))
        return fail(&run->error,
                    "the multicast stream ended with the first server's test; see that server's error");
    return true;
}

bool point_run_last_interval(struct point_run *run)
{
    const int64_t timeout_ns = run->session->timeout + run->config.layout.completion_timeout;

    run->intervals.next = NEVER;
    if (!await(run, interval_taken, 0, timeout_ns))
        return false;
    interval_begin(run);
    return await(run, interval_taken, 0, timeout_ns);
}

bool point_run_await_end(struct point_run *run, bool own_is_sent)
{
    /* The peer may have to finish registering memory before it can stop. */
    const int64_t timeout_ns = 60 * SECOND + run->session->timeout + run->config.layout.completion_timeout;
    const int64_t deadline = now_ns() + timeout_ns;

    if (!own_is_sent)
        return await(run, peer_ended, 0, timeout_ns);
    for (;;) {
        take_messages(run);
        if (run->peer_ended)
            return true;
        if (ctrl_state(run->session->ctrl, NULL) != CTRL_OPEN)
            return false;
        if (now_ns() > deadline)
            return give_up_on_peer(run, timeout_ns);
        sleep_a_tick(run, true, deadline);
    }
}

void intervals_start(struct point_run *run)
{
    struct intervals *intervals = &run->intervals;
    const int64_t period = run->options->interval, duration = run->config.point.duration;
    const int64_t now = now_ns();

    if (!period)
        return;
    intervals->last_by = duration > 0 ? now + duration - period / 2 : NEVER;
    if (now + period <= intervals->last_by)
        intervals->next = now + period;
}

static void ask_workers(struct point_run *run)
{
    run->intervals.collecting = true;
    workers_ask_interval(&run->workers);
}

void interval_begin(struct point_run *run)
{
    struct intervals *intervals = &run->intervals;

    ask_workers(run);
    side_result_clear(&intervals->result->sides[SIDE_SERVER]);
    if (!intervals->awaits_peer)
        ctrl_send(run->session->ctrl, MESSAGE_SAMPLE, NULL);
    intervals->awaits_peer = true;
}

/* The server's observer hears of the interval a second time, now with both sides. */
static bool take_client_interval(struct point_run *run, const struct message *message, struct error *error)
{
    struct point_result *result = run->intervals.result;

    if (!side_result_decode(buffer_bytes(&message->body), &result->sides[SIDE_CLIENT], error))
        return false;
    if (run->measuring && !run->intervals.collecting)
        NOTIFY(run->options->observer, on_interval, run->session, result);
    side_result_clear(&result->sides[SIDE_CLIENT]);
    return true;
}

bool interval_take_message(struct point_run *run, const struct message *message, struct error *error)
{
    struct intervals *intervals = &run->intervals;

    if (message->type == MESSAGE_SAMPLE && run->session->side == SIDE_SERVER && !intervals->collecting) {
        ask_workers(run);
        return true;
    }
    if (message->type == MESSAGE_CLIENT_INTERVAL && run->session->side == SIDE_SERVER)
        return take_client_interval(run, message, error);
    if (message->type != MESSAGE_INTERVAL || !intervals->awaits_peer)
        return protocol_error(error, "a message came out of turn");
    intervals->awaits_peer = false;
    if (intervals->peer_is_late) {
        intervals->peer_is_late = false;
        return true;
    }
    return side_result_decode(buffer_bytes(&message->body), &intervals->result->sides[SIDE_SERVER], error);
}

/* A link that pauses also delays the server's answer. If the client has the figures, its rows continue. */
static bool client_has_figures(const struct point *p)
{
    return !point_initiates(p, SIDE_SERVER) && (point_is_reliable(p) || point_is_pingpong(p));
}

static void show_if_complete(struct point_run *run)
{
    struct intervals *intervals = &run->intervals;
    const struct point *p = &run->config.point;
    struct side_result *own = &intervals->result->sides[run->session->side];

    if (intervals->awaits_peer && !intervals->peer_is_late)
        return;
    if (!workers_take_interval(&run->workers, &own->stats))
        return;
    intervals->collecting = false;
    if (stream_is_sent_by_another(run->options->member))
        own->stats.window = own->stats.cpu_window;
    own->counters = point_run_counters(run, &run->at_interval);
    if (run->session->side == SIDE_SERVER || (is_on(p->bidirectional) && !op_takes_receive(p->op))) {
        struct buffer body = {0};

        side_result_encode(&body, own);
        ctrl_send(run->session->ctrl,
                  run->session->side == SIDE_SERVER ? MESSAGE_INTERVAL : MESSAGE_CLIENT_INTERVAL, &body);
    }
    intervals->result->point = run->result->point;
    NOTIFY(run->options->observer, on_interval, run->session, intervals->result);
}

void intervals_advance(struct point_run *run)
{
    struct intervals *intervals = &run->intervals;
    const int64_t now = now_ns(), period = run->options->interval;
    const bool next_is_due = now >= intervals->next;

    if (intervals->collecting) {
        if (intervals->awaits_peer && next_is_due && client_has_figures(&run->config.point))
            intervals->peer_is_late = true;
        show_if_complete(run);
    }
    if (intervals->collecting || !next_is_due)
        return;
    interval_begin(run);
    intervals->next += (1 + (now - intervals->next) / period) * period;
    if (intervals->next > intervals->last_by)
        intervals->next = NEVER;
}

int64_t intervals_due(const struct intervals *intervals)
{
    if (intervals->collecting && intervals->next <= now_ns())
        return NEVER;
    return intervals->next;
}
