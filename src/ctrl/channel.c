/* The control connection's thread, which frames messages, sends heartbeats and explains a lost peer. */
#include "ctrl/channel.h"

#include "ctrl/hello.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

enum { INBOX_SLOTS = 8, LARGEST_BEFORE_PLAN = 32 * 1024 };

#define HEARTBEAT_PERIOD (250 * MILLISECOND)
#define GOODBYE_TIME (250 * MILLISECOND)
#define STOP_GRACE (2 * SECOND)

/*
 * Only the thread uses the transport. The state leaves CTRL_OPEN once, and error then holds the cause.
 * Messages go from queued to out to the transport, and from the transport to in to the inbox.
 */
struct ctrl {
    struct ctrl_transport *transport;
    pthread_t thread;
    int thread_waker, owner_waker;
    char peer[2 * NAME_SIZE];

    struct buffer in, out; /* used only by the thread */

    pthread_mutex_t lock; /* protects the members below */
    struct buffer queued;
    struct message inbox[INBOX_SLOTS];
    size_t inbox_count;
    bool peer_is_rdmabench; /* it has sent a valid frame header */
    bool transport_failed, has_delivered;
    bool limits_until_plan, has_plan, obeys_stop;
    int64_t stop_seen_at; /* or 0 */
    char goodbye[ERROR_SIZE];
    int64_t timeout, received_at, heartbeat_at, close_by;
    int64_t delivered_at;      /* the last time at which everything sent had been delivered */
    int64_t first_delivery_by; /* or 0 */
    int64_t ran_at;            /* when the thread last ran */
    int64_t stopped_for,
        resumed_at; /* the latest time for which it did not run, if the peer could have timed out */
    enum ctrl_state state;
    struct error error;
};

static void end_ctrl(struct ctrl *ctrl, enum ctrl_state state, const struct error *cause)
{
    if (ctrl->state != CTRL_OPEN)
        return;
    ctrl->state = state;
    ctrl->error = *cause;
    waker_signal(ctrl->owner_waker);
}

static bool accept_frame(struct ctrl *ctrl, const struct frame *frame, struct error *error)
{
    struct error ended;

    if (frame->type == MESSAGE_HEARTBEAT || frame->type >= MESSAGE_SKIPPABLE)
        return true;
    if (frame->type == MESSAGE_GOODBYE || frame->type == MESSAGE_REFUSAL) {
        error_set(&ended, STATUS_FAILED, "%s %s%.*s", ctrl->peer,
                  frame->type == MESSAGE_GOODBYE ? "left" : "refused: ", (int)frame->body.size,
                  (const char *)frame->body.data);
        if (frame->type == MESSAGE_REFUSAL || frame->body.size)
            ended.code = ERROR_REJECTED;
        end_ctrl(ctrl, CTRL_ENDED, &ended);
        return true;
    }
    if (frame->type == MESSAGE_PLAN)
        ctrl->has_plan = true;
    if (ctrl->inbox_count == INBOX_SLOTS)
        return protocol_error(error, "too many control messages arrived at once");
    struct message *message = &ctrl->inbox[ctrl->inbox_count++];
    *message = (struct message){.type = frame->type};
    buffer_add(&message->body, frame->body.data, frame->body.size);
    waker_signal(ctrl->owner_waker);
    if (message->body.failed)
        return out_of_memory(error);
    return true;
}

static bool accept_frames(struct ctrl *ctrl, struct error *error)
{
    struct bytes rest = buffer_bytes(&ctrl->in);
    struct frame frame;

    for (;;) {
        if (!frame_peek(rest, &frame, error))
            return false;
        if (rest.size >= FRAME_HEADER)
            ctrl->peer_is_rdmabench = true;
        if (!frame.whole)
            break;
        if (!accept_frame(ctrl, &frame, error))
            return false;
        bytes_take(&rest, FRAME_HEADER + frame.body.size);
    }
    buffer_drop(&ctrl->in, ctrl->in.size - rest.size);
    if (ctrl->limits_until_plan && !ctrl->has_plan && ctrl->in.size > LARGEST_BEFORE_PLAN)
        return protocol_error(error, "a control message before the first plan is larger than %s",
                              show_bytes(LARGEST_BEFORE_PLAN).text);
    return true;
}

static void explain_other_protocol(const struct ctrl *ctrl, struct error *error)
{
    error_set(error, STATUS_FAILED,
              "%s is not rdmabench; if it is perftest, run rdmabench's version of that test on both ends",
              ctrl->peer);
}

/*
 * A connection that closes without a goodbye shows a crash only if packets passed both ways until then.
 * Otherwise the peer, whose timeout may be the shorter, has given up, and its goodbye was lost.
 */
static void explain_loss(const struct ctrl *ctrl, struct error *lost)
{
    const int64_t undelivered_for = now_ns() - ctrl->delivered_at, silent_for = now_ns() - ctrl->received_at;
    const int64_t too_long = min64(ctrl->timeout / 2, 3 * HEARTBEAT_PERIOD);
    const bool was_closed = lost->symptom && ctrl->peer_is_rdmabench;

    if (ctrl->stopped_for && now_ns() - ctrl->resumed_at < ctrl->timeout)
        fail(lost, "this process was stopped for %s, and the peer gave up; --timeout waits longer",
             show_time((double)ctrl->stopped_for).text);
    else if (was_closed && undelivered_for > too_long)
        fail(lost,
             "the peer closed the connection after receiving nothing from this host for %s: the link is "
             "down, or this process was stopped",
             show_time((double)undelivered_for).text);
    else if (was_closed && silent_for > too_long)
        fail(lost,
             "it closed the connection after a silence of %s: a link was down, or it was stopped and then "
             "killed",
             show_time((double)silent_for).text);
    else if (was_closed)
        text_append(lost->text, sizeof lost->text, "; it has crashed or was killed");
    else if (lost->symptom)
        text_append(lost->text, sizeof lost->text,
                    ", before its first message: it has ended, or a path is dead");
    lost->symptom = false;
    error_prefix(lost, "lost %s: ", ctrl->peer);
    if (!ctrl->peer_is_rdmabench)
        text_append(lost->text, sizeof lost->text, ", or it is not rdmabench");
}

static bool has_delivered_all(const struct ctrl *ctrl)
{
    return !ctrl->queued.size && !ctrl->out.size && ctrl->transport->drained(ctrl->transport);
}

static void exchange(struct ctrl *ctrl)
{
    const size_t had = ctrl->in.size;
    struct error lost, bad_frame;

    buffer_add(&ctrl->out, ctrl->queued.data, ctrl->queued.size);
    /* A peer that asks for intervals and never reads them must not fill this host's memory. */
    ctrl->out.failed |= ctrl->queued.failed || ctrl->out.size > (size_t)4 * LARGEST_MESSAGE;
    buffer_free(&ctrl->queued);
    /* Unlocked, so that a device that stalls does not block the owner. */
    pthread_mutex_unlock(&ctrl->lock);
    const bool exchanged = ctrl->transport->exchange(ctrl->transport, &ctrl->in, &ctrl->out, &lost);
    pthread_mutex_lock(&ctrl->lock);
    ctrl->transport_failed = !exchanged;
    if (ctrl->in.failed || ctrl->out.failed) {
        out_of_memory(&lost);
        ctrl->transport_failed = true;
    }
    if (ctrl->in.size > had)
        ctrl->received_at = now_ns();
    if (ctrl->state != CTRL_OPEN) {
        buffer_drop(&ctrl->in, ctrl->in.size);
    } else if (!accept_frames(ctrl, &bad_frame)) {
        error_prefix(&bad_frame, "from %s: ", ctrl->peer);
        if (!ctrl->peer_is_rdmabench)
            explain_other_protocol(ctrl, &bad_frame);
        end_ctrl(ctrl, ctrl->peer_is_rdmabench ? CTRL_BROKEN : CTRL_OTHER_PROTOCOL, &bad_frame);
    }
    if (ctrl->transport_failed) {
        explain_loss(ctrl, &lost);
        end_ctrl(ctrl, CTRL_BROKEN, &lost);
    } else if (has_delivered_all(ctrl)) {
        ctrl->delivered_at = now_ns();
        ctrl->has_delivered = true;
    }
}

static void check_silence(struct ctrl *ctrl)
{
    const int64_t now = now_ns();
    const bool has_timed_out = now - ctrl->received_at >= ctrl->timeout;
    struct error silent;

    if (ctrl->first_delivery_by && !ctrl->has_delivered && !ctrl->peer_is_rdmabench &&
        (has_timed_out || now >= ctrl->first_delivery_by)) {
        fail_with(
            &silent, ERROR_NOT_YET,
            "%s accepted the connection, but no packet passes on it: a link is down, or drops RC packets",
            ctrl->peer);
        end_ctrl(ctrl, CTRL_SILENT, &silent);
    }
    if (!has_timed_out)
        return;
    error_set(&silent, STATUS_FAILED, "%s has been silent for %s: %s; --timeout waits longer", ctrl->peer,
              show_duration(ctrl->timeout).text,
              ctrl->peer_is_rdmabench ? "it is stopped or the link is down"
                                      : "it is stopped, or it is not rdmabench");
    end_ctrl(ctrl, CTRL_SILENT, &silent);
}

static void check_stop(struct ctrl *ctrl)
{
    struct error late;

    if (!ctrl->obeys_stop || !stop_requested())
        return;
    if (!ctrl->stop_seen_at)
        ctrl->stop_seen_at = now_ns();
    if (now_ns() - ctrl->stop_seen_at < STOP_GRACE)
        return;
    fail(&late, "%s did not end its test within %s of the signal", ctrl->peer,
         show_duration(STOP_GRACE).text);
    end_ctrl(ctrl, CTRL_SILENT, &late);
}

/* Returns the time of the next call, or 0 when the thread can end. */
static int64_t progress(struct ctrl *ctrl)
{
    const int64_t now = now_ns();
    const int64_t period = min64(HEARTBEAT_PERIOD, ctrl->timeout / 4);

    /* The peer's silence is not its fault while this end could not listen. */
    if (ctrl->state == CTRL_OPEN && now - ctrl->ran_at >= ctrl->timeout - period) {
        ctrl->stopped_for = now - ctrl->ran_at;
        ctrl->resumed_at = now;
        ctrl->received_at = now;
    }
    ctrl->ran_at = now;
    if (ctrl->state == CTRL_OPEN && !ctrl->close_by && now - ctrl->heartbeat_at >= period) {
        if (!ctrl->out.size)
            frame_put(&ctrl->out, MESSAGE_HEARTBEAT, (struct bytes){0});
        ctrl->heartbeat_at = now;
    }
    exchange(ctrl);
    check_silence(ctrl);
    check_stop(ctrl);
    if (ctrl->transport_failed || ctrl->state == CTRL_SILENT)
        return 0;
    if (ctrl->close_by && (now >= ctrl->close_by || has_delivered_all(ctrl)))
        return 0;
    if (ctrl->close_by)
        return ctrl->close_by;
    if (ctrl->state != CTRL_OPEN)
        return NEVER;
    return min64(ctrl->heartbeat_at + period, ctrl->received_at + ctrl->timeout);
}

static void *ctrl_thread_main(void *argument)
{
    struct ctrl *ctrl = argument;

    for (;;) {
        pthread_mutex_lock(&ctrl->lock);
        const int64_t until = progress(ctrl);
        pthread_mutex_unlock(&ctrl->lock);
        if (!until)
            return NULL;
        struct pollfd fds[] = {
            {ctrl->thread_waker, POLLIN, 0}, ctrl->transport->fds[0], ctrl->transport->fds[1]};
        sleep_on(fds, COUNT_OF(fds), until);
        waker_clear(ctrl->thread_waker);
    }
}

static void clear_inbox(struct ctrl *ctrl)
{
    for (size_t i = 0; i < ctrl->inbox_count; i++)
        buffer_free(&ctrl->inbox[i].body);
    ctrl->inbox_count = 0;
}

static void free_ctrl(struct ctrl *ctrl)
{
    ctrl->transport->close(ctrl->transport);
    clear_inbox(ctrl);
    buffer_free(&ctrl->in);
    buffer_free(&ctrl->out);
    buffer_free(&ctrl->queued);
    close_if_open(ctrl->thread_waker);
    close_if_open(ctrl->owner_waker);
    pthread_mutex_destroy(&ctrl->lock);
    free(ctrl);
}

static bool start_thread(struct ctrl *ctrl, struct error *error)
{
    if (!waker_open(&ctrl->thread_waker, error))
        return false;
    if (!waker_open(&ctrl->owner_waker, error))
        return false;
    return thread_start(&ctrl->thread, ctrl_thread_main, ctrl, error);
}

struct ctrl *ctrl_open(struct ctrl_transport *transport, const char *peer, int64_t timeout,
                       struct error *error)
{
    struct ctrl *ctrl = malloc(sizeof *ctrl);

    if (!ctrl) {
        transport->close(transport);
        out_of_memory(error);
        return NULL;
    }
    *ctrl = (struct ctrl){.transport = transport,
                          .thread_waker = -1,
                          .owner_waker = -1,
                          .timeout = timeout,
                          .received_at = now_ns(),
                          .ran_at = now_ns(),
                          .delivered_at = now_ns()};
    pthread_mutex_init(&ctrl->lock, NULL);
    text_copy(ctrl->peer, sizeof ctrl->peer, peer);
    /* perftest reads a whole version string before it answers or closes: send it enough bytes. */
    for (int i = 0; i < 4; i++)
        frame_put(&ctrl->out, MESSAGE_HEARTBEAT, (struct bytes){0});
    if (!start_thread(ctrl, error)) {
        free_ctrl(ctrl);
        return NULL;
    }
    return ctrl;
}

void ctrl_limit_until_plan(struct ctrl *ctrl)
{
    pthread_mutex_lock(&ctrl->lock);
    ctrl->limits_until_plan = true;
    pthread_mutex_unlock(&ctrl->lock);
}

void ctrl_expect_delivery(struct ctrl *ctrl, int64_t within)
{
    pthread_mutex_lock(&ctrl->lock);
    ctrl->first_delivery_by = now_ns() + within;
    pthread_mutex_unlock(&ctrl->lock);
}

void ctrl_obey_stop(struct ctrl *ctrl)
{
    pthread_mutex_lock(&ctrl->lock);
    ctrl->obeys_stop = true;
    pthread_mutex_unlock(&ctrl->lock);
}

void ctrl_set_failure(struct ctrl *ctrl, const char *cause)
{
    pthread_mutex_lock(&ctrl->lock);
    if (!*ctrl->goodbye)
        text_append(ctrl->goodbye, sizeof ctrl->goodbye, " after a failure: %s", cause);
    pthread_mutex_unlock(&ctrl->lock);
}

void ctrl_close(struct ctrl *ctrl, const char *refusal)
{
    if (!ctrl)
        return;
    pthread_mutex_lock(&ctrl->lock);
    if (ctrl->state != CTRL_ENDED) {
        if (refusal)
            frame_put_text(&ctrl->queued, MESSAGE_REFUSAL, refusal);
        else
            frame_put_text(&ctrl->queued, MESSAGE_GOODBYE, ctrl->goodbye);
    }
    ctrl->close_by = now_ns() + GOODBYE_TIME;
    pthread_mutex_unlock(&ctrl->lock);
    waker_signal(ctrl->thread_waker);
    pthread_join(ctrl->thread, NULL);
    free_ctrl(ctrl);
}

void ctrl_set_timeout(struct ctrl *ctrl, int64_t timeout)
{
    pthread_mutex_lock(&ctrl->lock);
    ctrl->timeout = timeout;
    pthread_mutex_unlock(&ctrl->lock);
    waker_signal(ctrl->thread_waker);
}

void ctrl_send(struct ctrl *ctrl, enum message_type type, struct buffer *body)
{
    pthread_mutex_lock(&ctrl->lock);
    frame_put(&ctrl->queued, type, body ? buffer_bytes(body) : (struct bytes){0});
    ctrl->queued.failed |= body && body->failed;
    pthread_mutex_unlock(&ctrl->lock);
    waker_signal(ctrl->thread_waker);
    if (body)
        buffer_free(body);
}

bool ctrl_take(struct ctrl *ctrl, struct message *message)
{
    pthread_mutex_lock(&ctrl->lock);
    const bool found = ctrl->inbox_count;
    if (found) {
        *message = ctrl->inbox[0];
        ctrl->inbox_count--;
        memmove(ctrl->inbox, ctrl->inbox + 1, ctrl->inbox_count * sizeof *message);
    }
    pthread_mutex_unlock(&ctrl->lock);
    return found;
}

enum ctrl_state ctrl_state(struct ctrl *ctrl, struct error *error)
{
    pthread_mutex_lock(&ctrl->lock);
    const enum ctrl_state state = ctrl->inbox_count ? CTRL_OPEN : ctrl->state;
    if (state != CTRL_OPEN && error)
        *error = ctrl->error;
    pthread_mutex_unlock(&ctrl->lock);
    return state;
}

void ctrl_break(struct ctrl *ctrl, enum ctrl_state state, const struct error *cause)
{
    pthread_mutex_lock(&ctrl->lock);
    clear_inbox(ctrl);
    end_ctrl(ctrl, state, cause);
    pthread_mutex_unlock(&ctrl->lock);
}

bool ctrl_await_any(struct ctrl *ctrl, int64_t timeout_ns, struct message *message, struct error *error)
{
    const int64_t deadline = now_ns() + timeout_ns;

    for (;;) {
        waker_clear(ctrl->owner_waker);
        if (ctrl_take(ctrl, message))
            return true;
        if (ctrl_state(ctrl, error) != CTRL_OPEN)
            return false;
        if (stop_requested())
            return interrupted(error);
        if (now_ns() >= deadline)
            return fail(error, "%s sent nothing but heartbeats for %s", ctrl->peer,
                        show_duration(timeout_ns).text);
        sleep_on_one(ctrl->owner_waker, POLLIN, deadline);
    }
}

bool ctrl_await(struct ctrl *ctrl, enum message_type type, int64_t timeout_ns, struct message *message,
                struct error *error)
{
    if (!ctrl_await_any(ctrl, timeout_ns, message, error))
        return false;
    if (message->type == type)
        return true;
    buffer_free(&message->body);
    return protocol_error(error, "%s sent an unexpected message", ctrl->peer);
}

int ctrl_waker(const struct ctrl *ctrl)
{
    return ctrl->owner_waker;
}

pthread_t ctrl_thread(const struct ctrl *ctrl)
{
    return ctrl->thread;
}
