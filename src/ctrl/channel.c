#include "ctrl/channel.h"

#include "ctrl/frame.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

enum { INBOX_SLOTS = 8 };

#define HEARTBEAT_PERIOD (250 * MILLISECOND)
#define GOODBYE_TIME (250 * MILLISECOND)

struct ctrl {
    struct ctrl_transport *transport;
    pthread_t thread;
    int thread_waker, owner_waker;
    char peer[2 * NAME_SIZE];

    struct buffer in, out; /* the thread's own */

    pthread_mutex_t lock; /* over all below */
    struct buffer queued;
    struct message inbox[INBOX_SLOTS];
    size_t waiting;
    bool understood, transport_failed;
    int64_t timeout, heard_at, spoke_at, close_by;
    int64_t delivered_at; /* when all that was sent had last arrived */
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

    ctrl->understood = true;
    if (frame->type == MESSAGE_HEARTBEAT || frame->type >= MESSAGE_SKIPPABLE)
        return true;
    if (frame->type == MESSAGE_GOODBYE || frame->type == MESSAGE_REFUSAL) {
        error_set(&ended, STATUS_FAILED, "%s %s%.*s", ctrl->peer,
                  frame->type == MESSAGE_GOODBYE ? "left" : "refused: ", (int)frame->body.size,
                  (const char *)frame->body.data);
        end_ctrl(ctrl, CTRL_ENDED, &ended);
        return true;
    }
    if (ctrl->waiting == INBOX_SLOTS)
        return protocol_error(error, "control messages come out of turn");
    struct message *message = &ctrl->inbox[ctrl->waiting++];
    *message = (struct message){.type = frame->type};
    buffer_add(&message->body, frame->body.data, frame->body.size);
    waker_signal(ctrl->owner_waker);
    return !message->body.failed || out_of_memory(error);
}

static bool accept_frames(struct ctrl *ctrl, struct error *error)
{
    struct bytes rest = buffer_bytes(&ctrl->in);
    struct frame frame;
    bool ok;

    while ((ok = frame_peek(rest, &frame, error)) && frame.whole && (ok = accept_frame(ctrl, &frame, error)))
        bytes_take(&rest, FRAME_HEADER + frame.body.size);
    buffer_drop(&ctrl->in, ctrl->in.size - rest.size);
    return ok;
}

static void name_stranger(const struct ctrl *ctrl, struct error *error)
{
    error_set(error, STATUS_FAILED,
              "%s is not rdmabench; if it is perftest, run rdmabench's version of that test on both ends",
              ctrl->peer);
}

/* A peer that hangs up after a long time without word from here has not crashed: it has given up. */
static void name_loss(const struct ctrl *ctrl, struct error *lost)
{
    const int64_t unheard = now_ns() - ctrl->delivered_at;

    if (lost->symptom && ctrl->understood && unheard > ctrl->timeout / 2)
        fail(lost,
             "it hung up, as nothing from here had reached it for %s: the link is down, or this process was "
             "stopped",
             show_time((double)unheard).text);
    lost->symptom = false;
    error_prefix(lost, "lost %s: ", ctrl->peer);
    if (!ctrl->understood)
        text_append(lost->text, sizeof lost->text, ", or it is not rdmabench");
}

static bool has_delivered_all(const struct ctrl *ctrl)
{
    return !ctrl->queued.size && !ctrl->out.size && ctrl->transport->drained(ctrl->transport);
}

static void exchange(struct ctrl *ctrl)
{
    const size_t had = ctrl->in.size;
    struct error lost, garbled;

    buffer_add(&ctrl->out, ctrl->queued.data, ctrl->queued.size);
    /* A peer that asks for intervals and never reads them must not fill this host's memory. */
    ctrl->out.failed |= ctrl->queued.failed || ctrl->out.size > (size_t)4 * LARGEST_MESSAGE;
    buffer_free(&ctrl->queued);
    /* A device that stalls must not hold up the owner too. */
    pthread_mutex_unlock(&ctrl->lock);
    const bool exchanged = ctrl->transport->exchange(ctrl->transport, &ctrl->in, &ctrl->out, &lost);
    pthread_mutex_lock(&ctrl->lock);
    ctrl->transport_failed = !exchanged;
    if (ctrl->in.failed || ctrl->out.failed)
        ctrl->transport_failed = !out_of_memory(&lost);
    if (ctrl->in.size > had)
        ctrl->heard_at = now_ns();
    if (ctrl->state != CTRL_OPEN) {
        buffer_drop(&ctrl->in, ctrl->in.size);
    } else if (!accept_frames(ctrl, &garbled)) {
        error_prefix(&garbled, "from %s: ", ctrl->peer);
        if (!ctrl->understood)
            name_stranger(ctrl, &garbled);
        end_ctrl(ctrl, ctrl->understood ? CTRL_BROKEN : CTRL_OTHER_PROTOCOL, &garbled);
    }
    if (ctrl->transport_failed) {
        name_loss(ctrl, &lost);
        end_ctrl(ctrl, CTRL_BROKEN, &lost);
    } else if (has_delivered_all(ctrl)) {
        ctrl->delivered_at = now_ns();
    }
}

static void check_silence(struct ctrl *ctrl)
{
    struct error silent;

    if (now_ns() - ctrl->heard_at < ctrl->timeout)
        return;
    error_set(&silent, STATUS_FAILED, "%s has been silent for %s: %s; --timeout waits longer", ctrl->peer,
              show_duration(ctrl->timeout).text,
              ctrl->understood ? "it is stopped or the link is down"
                               : "it is stopped, or it is not rdmabench");
    end_ctrl(ctrl, CTRL_SILENT, &silent);
}

/* Returns when to look again, or 0 when there is nothing more to do. */
static int64_t tend(struct ctrl *ctrl)
{
    const int64_t now = now_ns(), period = min64(HEARTBEAT_PERIOD, ctrl->timeout / 4);

    if (ctrl->state == CTRL_OPEN && !ctrl->close_by && now - ctrl->spoke_at >= period) {
        if (!ctrl->out.size)
            frame_put(&ctrl->out, MESSAGE_HEARTBEAT, (struct bytes){0});
        ctrl->spoke_at = now;
    }
    exchange(ctrl);
    check_silence(ctrl);
    if (ctrl->transport_failed || ctrl->state == CTRL_SILENT)
        return 0;
    if (ctrl->close_by)
        return now >= ctrl->close_by || has_delivered_all(ctrl) ? 0 : ctrl->close_by;
    return ctrl->state == CTRL_OPEN ? min64(ctrl->spoke_at + period, ctrl->heard_at + ctrl->timeout) : NEVER;
}

static void *run_ctrl(void *argument)
{
    struct ctrl *ctrl = argument;

    for (;;) {
        pthread_mutex_lock(&ctrl->lock);
        const int64_t until = tend(ctrl);
        pthread_mutex_unlock(&ctrl->lock);
        if (!until)
            return NULL;
        struct pollfd fds[] = {
            {ctrl->thread_waker, POLLIN, 0}, ctrl->transport->fds[0], ctrl->transport->fds[1]};
        sleep_on(fds, COUNT_OF(fds), until);
        waker_clear(ctrl->thread_waker);
    }
}

static void free_ctrl(struct ctrl *ctrl)
{
    ctrl->transport->close(ctrl->transport);
    while (ctrl->waiting)
        buffer_free(&ctrl->inbox[--ctrl->waiting].body);
    buffer_free(&ctrl->in);
    buffer_free(&ctrl->out);
    buffer_free(&ctrl->queued);
    close_if_open(ctrl->thread_waker);
    close_if_open(ctrl->owner_waker);
    pthread_mutex_destroy(&ctrl->lock);
    free(ctrl);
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
                          .heard_at = now_ns(),
                          .delivered_at = now_ns()};
    pthread_mutex_init(&ctrl->lock, NULL);
    text_copy(ctrl->peer, sizeof ctrl->peer, peer);
    /* A perftest waits for a whole version string before it answers or hangs up: give it enough bytes. */
    for (int i = 0; i < 4; i++)
        frame_put(&ctrl->out, MESSAGE_HEARTBEAT, (struct bytes){0});
    if (waker_open(&ctrl->thread_waker, error) && waker_open(&ctrl->owner_waker, error) &&
        thread_start(&ctrl->thread, run_ctrl, ctrl, error))
        return ctrl;
    free_ctrl(ctrl);
    return NULL;
}

void ctrl_close(struct ctrl *ctrl, const char *refusal)
{
    if (!ctrl)
        return;
    pthread_mutex_lock(&ctrl->lock);
    if (ctrl->state != CTRL_ENDED)
        frame_put(&ctrl->queued, refusal ? MESSAGE_REFUSAL : MESSAGE_GOODBYE,
                  (struct bytes){(const uint8_t *)refusal, refusal ? strlen(refusal) : 0, false});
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
    const bool found = ctrl->waiting;
    if (found) {
        *message = ctrl->inbox[0];
        memmove(ctrl->inbox, ctrl->inbox + 1, --ctrl->waiting * sizeof *message);
    }
    pthread_mutex_unlock(&ctrl->lock);
    return found;
}

enum ctrl_state ctrl_state(struct ctrl *ctrl, struct error *error)
{
    pthread_mutex_lock(&ctrl->lock);
    const enum ctrl_state state = ctrl->waiting ? CTRL_OPEN : ctrl->state;
    if (state != CTRL_OPEN && error)
        *error = ctrl->error;
    pthread_mutex_unlock(&ctrl->lock);
    return state;
}

void ctrl_break(struct ctrl *ctrl, enum ctrl_state state, const struct error *cause)
{
    pthread_mutex_lock(&ctrl->lock);
    while (ctrl->waiting)
        buffer_free(&ctrl->inbox[--ctrl->waiting].body);
    end_ctrl(ctrl, state, cause);
    pthread_mutex_unlock(&ctrl->lock);
}

bool ctrl_await(struct ctrl *ctrl, enum message_type type, int64_t timeout_ns, struct message *message,
                struct error *error)
{
    const int64_t deadline = now_ns() + timeout_ns;

    for (waker_clear(ctrl->owner_waker); !ctrl_take(ctrl, message); waker_clear(ctrl->owner_waker)) {
        if (ctrl_state(ctrl, error) != CTRL_OPEN)
            return false;
        if (stop_requested())
            return interrupted(error);
        if (now_ns() >= deadline)
            return fail(error, "%s sent nothing but heartbeats for %s", ctrl->peer,
                        show_duration(timeout_ns).text);
        sleep_on_one(ctrl->owner_waker, POLLIN, deadline);
    }
    if (message->type == type)
        return true;
    buffer_free(&message->body);
    return protocol_error(error, "%s sent a message out of turn", ctrl->peer);
}

int ctrl_waker(const struct ctrl *ctrl)
{
    return ctrl->owner_waker;
}

pthread_t ctrl_thread(const struct ctrl *ctrl)
{
    return ctrl->thread;
}
