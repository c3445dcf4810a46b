#include "session/interval.h"

#include "session/point_wait.h"
#include "util/clock.h"
#include "util/wait.h"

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
