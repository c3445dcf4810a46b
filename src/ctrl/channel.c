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

struct link {
    struct carrier *carrier;
    pthread_t thread;
    int thread_waker, owner_waker;
    char peer[2 * NAME_SIZE];

    struct buffer in, out; /* the thread's own */

    pthread_mutex_t lock; /* over all below */
    struct buffer queued;
    struct message inbox[INBOX_SLOTS];
    size_t waiting;
    bool understood, carrier_failed;
    int64_t timeout, heard_at, spoke_at, close_by;
    int64_t delivered_at; /* when all that was sent had last arrived */
    enum link_state state;
    struct error error;
};

static void end_link(struct link *link, enum link_state state, const struct error *cause)
{
    if (link->state != LINK_OPEN)
        return;
    link->state = state;
    link->error = *cause;
    waker_ring(link->owner_waker);
}

static bool accept_frame(struct link *link, const struct frame *frame, struct error *error)
{
    struct error ended;

    link->understood = true;
    if (frame->type == MESSAGE_HEARTBEAT || frame->type >= MESSAGE_SKIPPABLE)
        return true;
    if (frame->type == MESSAGE_GOODBYE || frame->type == MESSAGE_REFUSAL) {
        error_set(&ended, STATUS_FAILED, "%s %s%.*s", link->peer,
                  frame->type == MESSAGE_GOODBYE ? "left" : "refused: ", (int)frame->body.size,
                  (const char *)frame->body.data);
        end_link(link, LINK_ENDED, &ended);
        return true;
    }
    if (link->waiting == INBOX_SLOTS)
        return protocol_error(error, "control messages come out of turn");
    struct message *message = &link->inbox[link->waiting++];
    *message = (struct message){.type = frame->type};
    buffer_add(&message->body, frame->body.data, frame->body.size);
    waker_ring(link->owner_waker);
    return !message->body.failed || out_of_memory(error);
}

static bool accept_frames(struct link *link, struct error *error)
{
    struct bytes rest = buffer_bytes(&link->in);
    struct frame frame;
    bool ok;

    while ((ok = frame_peek(rest, &frame, error)) && frame.whole && (ok = accept_frame(link, &frame, error)))
        bytes_take(&rest, FRAME_HEADER + frame.body.size);
    buffer_drop(&link->in, link->in.size - rest.size);
    return ok;
}

static void name_stranger(const struct link *link, struct error *error)
{
    error_set(error, STATUS_FAILED,
              "%s is not rdmabench; if it is perftest, run rdmabench's version of that test on both ends",
              link->peer);
}

/* A peer that hangs up after a long time without word from here has not crashed: it has given up. */
static void name_loss(const struct link *link, struct error *lost)
{
    const int64_t unheard = now_ns() - link->delivered_at;

    if (lost->symptom && link->understood && unheard > link->timeout / 2)
        fail(lost,
             "it hung up, as nothing from here had reached it for %s: the link is down, or this process was "
             "stopped",
             show_time((double)unheard).text);
    lost->symptom = false;
    error_prefix(lost, "lost %s: ", link->peer);
    if (!link->understood)
        text_append(lost->text, sizeof lost->text, ", or it is not rdmabench");
}

static bool has_delivered_all(const struct link *link)
{
    return !link->queued.size && !link->out.size && link->carrier->drained(link->carrier);
}

static void exchange(struct link *link)
{
    const size_t had = link->in.size;
    struct error lost, garbled;

    buffer_add(&link->out, link->queued.data, link->queued.size);
    /* A peer that asks for intervals and never reads them must not fill this host's memory. */
    link->out.failed |= link->queued.failed || link->out.size > (size_t)4 * LARGEST_MESSAGE;
    buffer_free(&link->queued);
    /* A device that stalls must not hold up the owner too. */
    pthread_mutex_unlock(&link->lock);
    const bool exchanged = link->carrier->exchange(link->carrier, &link->in, &link->out, &lost);
    pthread_mutex_lock(&link->lock);
    link->carrier_failed = !exchanged;
    if (link->in.failed || link->out.failed)
        link->carrier_failed = !out_of_memory(&lost);
    if (link->in.size > had)
        link->heard_at = now_ns();
    if (link->state != LINK_OPEN) {
        buffer_drop(&link->in, link->in.size);
    } else if (!accept_frames(link, &garbled)) {
        error_prefix(&garbled, "from %s: ", link->peer);
        if (!link->understood)
            name_stranger(link, &garbled);
        end_link(link, link->understood ? LINK_BROKEN : LINK_STRANGER, &garbled);
    }
    if (link->carrier_failed) {
        name_loss(link, &lost);
        end_link(link, LINK_BROKEN, &lost);
    } else if (has_delivered_all(link)) {
        link->delivered_at = now_ns();
    }
}

static void check_silence(struct link *link)
{
    struct error silent;

    if (now_ns() - link->heard_at < link->timeout)
        return;
    error_set(&silent, STATUS_FAILED, "%s has been silent for %s: %s; --timeout waits longer", link->peer,
              show_duration(link->timeout).text,
              link->understood ? "it is stopped or the link is down"
                               : "it is stopped, or it is not rdmabench");
    end_link(link, LINK_SILENT, &silent);
}

/* Returns when to look again, or 0 when there is nothing more to do. */
static int64_t tend(struct link *link)
{
    const int64_t now = now_ns(), period = min64(HEARTBEAT_PERIOD, link->timeout / 4);

    if (link->state == LINK_OPEN && !link->close_by && now - link->spoke_at >= period) {
        if (!link->out.size)
            frame_put(&link->out, MESSAGE_HEARTBEAT, (struct bytes){0});
        link->spoke_at = now;
    }
    exchange(link);
    check_silence(link);
    if (link->carrier_failed || link->state == LINK_SILENT)
        return 0;
    if (link->close_by)
        return now >= link->close_by || has_delivered_all(link) ? 0 : link->close_by;
    return link->state == LINK_OPEN ? min64(link->spoke_at + period, link->heard_at + link->timeout) : NEVER;
}

static void *run_link(void *argument)
{
    struct link *link = argument;

    for (;;) {
        pthread_mutex_lock(&link->lock);
        const int64_t until = tend(link);
        pthread_mutex_unlock(&link->lock);
        if (!until)
            return NULL;
        struct pollfd fds[] = {{link->thread_waker, POLLIN, 0}, link->carrier->fds[0], link->carrier->fds[1]};
        sleep_on(fds, COUNT_OF(fds), until);
        waker_clear(link->thread_waker);
    }
}

static void free_link(struct link *link)
{
    link->carrier->close(link->carrier);
    while (link->waiting)
        buffer_free(&link->inbox[--link->waiting].body);
    buffer_free(&link->in);
    buffer_free(&link->out);
    buffer_free(&link->queued);
    close_if_open(link->thread_waker);
    close_if_open(link->owner_waker);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

struct link *link_open(struct carrier *carrier, const char *peer, int64_t timeout, struct error *error)
{
    struct link *link = malloc(sizeof *link);

    if (!link) {
        carrier->close(carrier);
        out_of_memory(error);
        return NULL;
    }
    *link = (struct link){.carrier = carrier,
                          .thread_waker = -1,
                          .owner_waker = -1,
                          .timeout = timeout,
                          .heard_at = now_ns(),
                          .delivered_at = now_ns()};
    pthread_mutex_init(&link->lock, NULL);
    text_copy(link->peer, sizeof link->peer, peer);
    /* A perftest waits for a whole version string before it answers or hangs up: give it enough bytes. */
    for (int i = 0; i < 4; i++)
        frame_put(&link->out, MESSAGE_HEARTBEAT, (struct bytes){0});
    if (waker_open(&link->thread_waker, error) && waker_open(&link->owner_waker, error) &&
        thread_start(&link->thread, run_link, link, error))
        return link;
    free_link(link);
    return NULL;
}

void link_close(struct link *link, const char *refusal)
{
    if (!link)
        return;
    pthread_mutex_lock(&link->lock);
    if (link->state != LINK_ENDED)
        frame_put(&link->queued, refusal ? MESSAGE_REFUSAL : MESSAGE_GOODBYE,
                  (struct bytes){(const uint8_t *)refusal, refusal ? strlen(refusal) : 0, false});
    link->close_by = now_ns() + GOODBYE_TIME;
    pthread_mutex_unlock(&link->lock);
    waker_ring(link->thread_waker);
    pthread_join(link->thread, NULL);
    free_link(link);
}

void link_set_timeout(struct link *link, int64_t timeout)
{
    pthread_mutex_lock(&link->lock);
    link->timeout = timeout;
    pthread_mutex_unlock(&link->lock);
    waker_ring(link->thread_waker);
}

void link_send(struct link *link, enum message_type type, struct buffer *body)
{
    pthread_mutex_lock(&link->lock);
    frame_put(&link->queued, type, body ? buffer_bytes(body) : (struct bytes){0});
    link->queued.failed |= body && body->failed;
    pthread_mutex_unlock(&link->lock);
    waker_ring(link->thread_waker);
    if (body)
        buffer_free(body);
}

bool link_take(struct link *link, struct message *message)
{
    pthread_mutex_lock(&link->lock);
    const bool found = link->waiting;
    if (found) {
        *message = link->inbox[0];
        memmove(link->inbox, link->inbox + 1, --link->waiting * sizeof *message);
    }
    pthread_mutex_unlock(&link->lock);
    return found;
}

enum link_state link_state(struct link *link, struct error *error)
{
    pthread_mutex_lock(&link->lock);
    const enum link_state state = link->waiting ? LINK_OPEN : link->state;
    if (state != LINK_OPEN && error)
        *error = link->error;
    pthread_mutex_unlock(&link->lock);
    return state;
}

void link_break(struct link *link, enum link_state state, const struct error *cause)
{
    pthread_mutex_lock(&link->lock);
    while (link->waiting)
        buffer_free(&link->inbox[--link->waiting].body);
    end_link(link, state, cause);
    pthread_mutex_unlock(&link->lock);
}

bool link_await(struct link *link, enum message_type type, int64_t patience, struct message *message,
                struct error *error)
{
    const int64_t deadline = now_ns() + patience;

    for (waker_clear(link->owner_waker); !link_take(link, message); waker_clear(link->owner_waker)) {
        if (link_state(link, error) != LINK_OPEN)
            return false;
        if (stop_requested())
            return interrupted(error);
        if (now_ns() >= deadline)
            return fail(error, "%s sent nothing but heartbeats for %s", link->peer,
                        show_duration(patience).text);
        sleep_on_one(link->owner_waker, POLLIN, deadline);
    }
    if (message->type == type)
        return true;
    buffer_free(&message->body);
    return protocol_error(error, "%s sent a message out of turn", link->peer);
}

int link_waker(const struct link *link)
{
    return link->owner_waker;
}

pthread_t link_thread(const struct link *link)
{
    return link->thread;
}
