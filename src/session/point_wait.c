#include "session/point_wait.h"

#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#define TICK (200 * MILLISECOND)

struct counters trial_counters(struct trial *t, const struct counter_reading *since)
{
    const struct port *port = &t->session->port;
    const struct counters before = since->totals;

    t->at_cut.fresh_at = t->session->counters_fresh_at;
    counters_read(&t->at_cut, port->device->context->device->ibdev_path, port->name.number);
    t->session->counters_fresh_at = t->at_cut.fresh_at;
    return counters_change(&before, &t->at_cut.totals);
}

static bool take_step(struct trial *t, struct message *message, struct error *error)
{
    struct step step;

    if (!step_decode(buffer_bytes(&message->body), &step, error))
        return false;
    if (step.stage != t->peer_stage + 1)
        return protocol_error(error, "a step came out of turn");
    t->steps[++t->peer_stage] = message->body;
    message->body = (struct buffer){0};
    return true;
}

static bool take_end(struct trial *t, struct bytes body, struct error *error)
{
    struct outcome *peer = &t->result->outcomes[other_side(t->session->side)];

    return t->peer_ended = outcome_decode(body, peer, error);
}

static bool take_message(struct trial *t, struct message *message, struct error *error)
{
    const struct bytes body = buffer_bytes(&message->body);

    if (message->type == MESSAGE_STEP)
        return take_step(t, message, error);
    if (message->type == MESSAGE_END)
        return take_end(t, body, error);
    if (message->type == MESSAGE_SAMPLE && t->session->side == SIDE_SERVER && !t->cutting) {
        t->cutting = true;
        crew_ask_cut(&t->crew);
        return true;
    }
    if (message->type == MESSAGE_INTERVAL && t->awaits_peer_cut) {
        const bool was_late = t->peer_cut_is_late;

        t->awaits_peer_cut = t->peer_cut_is_late = false;
        return was_late || outcome_decode(body, &t->interval->outcomes[SIDE_SERVER], error);
    }
    return protocol_error(error, "a message came out of turn");
}

/* What follows the peer's outcome belongs to the next point. */
static void take_messages(struct trial *t)
{
    struct link *link = t->session->link;
    struct message message;
    struct error error;

    waker_clear(link_waker(link));
    while (!t->peer_ended && link_take(link, &message)) {
        if (!take_message(t, &message, &error)) {
            error_prefix(&error, "from %s: ", t->session->peer_name);
            link_break(link, LINK_BROKEN, &error);
        }
        buffer_free(&message.body);
    }
}

static void begin_cut(struct trial *t)
{
    t->cutting = true;
    crew_ask_cut(&t->crew);
    outcome_clear(&t->interval->outcomes[SIDE_SERVER]);
    if (!t->awaits_peer_cut)
        link_send(t->session->link, MESSAGE_SAMPLE, NULL);
    t->awaits_peer_cut = true;
}

/* A link that pauses holds up the server's answer too. Where the client has the figures itself, its rows go
 * on. */
static bool must_wait_for_peer_cut(struct trial *t, int64_t now)
{
    const struct point *p = &t->job.point;
    const bool has_figures = !point_initiates(p, SIDE_SERVER) && (point_is_reliable(p) || point_echoes(p));

    t->peer_cut_is_late |= t->awaits_peer_cut && has_figures && now >= t->next_cut;
    return t->awaits_peer_cut && !t->peer_cut_is_late;
}

static void tend_intervals(struct trial *t)
{
    struct outcome *own = &t->interval->outcomes[t->session->side];
    const int64_t now = now_ns();

    if (t->cutting && !must_wait_for_peer_cut(t, now) && crew_take_cut(&t->crew, &own->tally)) {
        t->cutting = false;
        own->counters = trial_counters(t, &t->at_cut);
        if (t->session->side == SIDE_SERVER) {
            struct buffer body = {0};

            outcome_encode(&body, own);
            link_send(t->session->link, MESSAGE_INTERVAL, &body);
        }
        t->interval->point = t->result->point;
        if (t->hooks->on_interval)
            t->hooks->on_interval(t->hooks->context, t->interval);
    }
    if (!t->cutting && now >= t->next_cut) {
        begin_cut(t);
        t->next_cut += (1 + (now - t->next_cut) / t->hooks->interval) * t->hooks->interval;
        if (t->next_cut > t->last_cut_by)
            t->next_cut = NEVER;
    }
}

static bool device_is_sound(struct trial *t)
{
    struct device *device = t->session->port.device;

    device_deliver_events(device);
    const unsigned changes = atomic_load(&device->port_changes);
    const bool changed = changes != t->port_changes;
    t->port_changes = changes;
    return (!changed || port_is_active(&t->session->port, &t->error)) && alarm_is_quiet(&t->alarm, &t->error);
}

static bool obeys_stop(const struct trial *t)
{
    return !t->session->ignores_signals;
}

static bool is_sound(struct trial *t)
{
    if (obeys_stop(t) && stop_requested())
        return t->session->side == SIDE_CLIENT ? interrupted(&t->error)
                                               : fail(&t->error, "it was told to shut down");
    if (t->hooks->tick && !t->hooks->tick(t->hooks->context)) {
        t->ended_early = true;
        return interrupted(&t->error);
    }
    return crew_is_sound(&t->crew, &t->error) && device_is_sound(t);
}

bool trial_may_go_on(struct trial *t)
{
    take_messages(t);
    return is_sound(t) && !t->peer_ended && link_state(t->session->link, NULL) == LINK_OPEN;
}

static void sleep_a_tick(const struct trial *t, bool only_for_link, int64_t deadline)
{
    struct pollfd fds[] = {
        {link_waker(t->session->link), POLLIN, 0},
        {t->session->port.device->context->async_fd, POLLIN, 0},
        {obeys_stop(t) ? stop_fd() : -1, POLLIN, 0},
    };

    sleep_on(fds, only_for_link ? 1 : COUNT_OF(fds), min64(deadline, now_ns() + TICK));
}

static bool give_up_on_peer(struct trial *t, int64_t patience)
{
    struct error error;

    fail(&error, "%s is alive but has not gone on with the test for %s", t->session->peer_name,
         show_time((double)patience).text);
    link_break(t->session->link, LINK_SILENT, &error);
    return false;
}

/* A peer with nothing more to take in ends first, and this end must still see what arrives. */
static bool peer_has_given_up(const struct trial *t)
{
    const bool is_settling =
        atomic_load(&t->crew.orders.order) == ORDER_SETTLE && !crew_has_done(&t->crew, ORDER_SETTLE);
    const struct outcome *peer = &t->result->outcomes[other_side(t->session->side)];

    return t->peer_ended && !(is_settling && peer->error.status == STATUS_OK);
}

typedef bool condition(const struct trial *t, int value);

/* A false return with no error of this end's own means that the link or the peer has the cause. */
static bool await(struct trial *t, condition *met, int value, int64_t patience)
{
    const int64_t deadline = patience == NEVER ? NEVER : now_ns() + patience;

    for (;;) {
        take_messages(t);
        if (!is_sound(t))
            return false;
        if (t->measuring)
            tend_intervals(t);
        const bool is_over = peer_has_given_up(t);
        if (met(t, value))
            return true;
        if (is_over || link_state(t->session->link, NULL) != LINK_OPEN)
            return false;
        if (now_ns() > deadline)
            return give_up_on_peer(t, patience);
        sleep_a_tick(t, false,
                     t->cutting && t->next_cut <= now_ns() ? deadline : min64(deadline, t->next_cut));
    }
}

static bool crew_done(const struct trial *t, int order)
{
    return crew_has_done(&t->crew, (enum order)order);
}

static bool peer_reached(const struct trial *t, int stage)
{
    return (int)t->peer_stage >= stage;
}

static bool cut_taken(const struct trial *t, int unused)
{
    (void)unused;
    return !t->cutting;
}

static bool peer_ended(const struct trial *t, int unused)
{
    (void)unused;
    return t->peer_ended;
}

/* The threads keep their own deadlines. */
bool trial_await_crew(struct trial *t, enum order order)
{
    return await(t, crew_done, (int)order, NEVER);
}

bool trial_exchange(struct trial *t, const struct step *own, struct step *peer, int64_t patience)
{
    struct buffer body = {0};

    step_encode(&body, own);
    link_send(t->session->link, MESSAGE_STEP, &body);
    return await(t, peer_reached, (int)own->stage, patience) &&
           step_decode(buffer_bytes(&t->steps[own->stage]), peer, &t->error);
}

bool trial_last_interval(struct trial *t)
{
    const int64_t patience = t->session->timeout + t->job.layout.patience;

    t->next_cut = NEVER;
    if (!await(t, cut_taken, 0, patience))
        return false;
    begin_cut(t);
    return await(t, cut_taken, 0, patience);
}

bool trial_await_end(struct trial *t, bool own_is_sent)
{
    /* The peer may have to finish registering memory before it can stop. */
    const int64_t patience = 60 * SECOND + t->session->timeout + t->job.layout.patience;
    const int64_t deadline = now_ns() + patience;

    if (!own_is_sent)
        return await(t, peer_ended, 0, patience);
    for (take_messages(t); !t->peer_ended; take_messages(t)) {
        if (link_state(t->session->link, NULL) != LINK_OPEN)
            return false;
        if (now_ns() > deadline)
            return give_up_on_peer(t, patience);
        sleep_a_tick(t, true, deadline);
    }
    return true;
}
