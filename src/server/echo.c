/* The watchers of each port, and the thread that sends each probe back to the address that registered. */
#include "server/echo.h"

#include "util/clock.h"
#include "util/random.h"
#include "util/wait.h"
#include "verbs/ud_qps.h"

#include <stdlib.h>
#include <string.h>

enum { DEPTH = 512 };

#define FORGET_AFTER (600 * SECOND)
#define SWEEP_PERIOD (2 * SECOND)

/* One path of one watching process. Its place is free while the token is 0. */
struct watcher {
    int64_t token; /* random, and its remainder is the place */
    int64_t process, path;
    uint32_t qpn, flows;
    struct ibv_ah *ahs[MAX_UD_FLOWS];
    int64_t received, heard_at;
};

struct responder {
    struct ud_qps ud;
    struct watcher watchers[MAX_WATCHERS_PER_PORT];
    size_t registering; /* sessions that are making address handles in its PD */
};

static void forget(struct watcher *watcher)
{
    ud_qps_destroy_ahs(watcher->ahs);
    *watcher = (struct watcher){0};
}

/* At most a queue's worth, so that a flood on one port does not starve the others. */
static void answer_probes(struct responder *r)
{
    const int64_t now = now_ns();
    struct datagram datagram;
    struct watch_probe probe;
    struct error unused;

    ud_qps_arm(&r->ud);
    for (int i = 0; i < DEPTH && ud_qps_receive(&r->ud, &datagram); i++) {
        if (!watch_probe_decode((struct bytes){.data = datagram.payload, .size = datagram.size}, &probe))
            continue;
        struct watcher *watcher = &r->watchers[probe.token % MAX_WATCHERS_PER_PORT];
        if (watcher->token != probe.token || probe.flow >= watcher->flows)
            continue;
        watcher->heard_at = now;
        probe.received = ++watcher->received;
        watch_probe_encode(datagram.payload, &probe);
        /* The watcher counts an answer that cannot be sent as lost. */
        ud_qps_send(&r->ud, probe.flow, watcher->ahs[probe.flow], watcher->qpn,
                    (struct bytes){.data = datagram.payload, .size = WATCH_PROBE_SIZE}, &unused);
    }
}

/* Returns whether it is still needed. */
static bool forget_idle_watchers(struct responder *r, bool all)
{
    const int64_t now = now_ns();
    bool has_watchers = false;

    for (struct watcher *watcher = r->watchers; watcher < r->watchers + MAX_WATCHERS_PER_PORT; watcher++) {
        if (watcher->token && (all || now - watcher->heard_at > FORGET_AFTER))
            forget(watcher);
        has_watchers |= watcher->token != 0;
    }
    return has_watchers || r->registering;
}

/* A device's removal waits until it is closed. */
static void sweep(struct echo *echo)
{
    size_t kept = 0;

    for (size_t i = 0; i < echo->responder_count; i++) {
        struct responder *r = echo->responders[i];

        if (forget_idle_watchers(r, echo->is_stopping || !ud_qps_have_device(&r->ud))) {
            echo->responders[kept++] = r;
        } else {
            ud_qps_close(&r->ud);
            free(r);
        }
    }
    echo->responder_count = kept;
}

static void *echo_main(void *argument)
{
    struct echo *echo = argument;
    struct pollfd fds[1 + MAX_RESPONDERS];
    int64_t sweep_at = now_ns() + SWEEP_PERIOD;

    pthread_mutex_lock(&echo->lock);
    while (!echo->is_stopping) {
        const size_t count = echo->responder_count;

        fds[count] = (struct pollfd){.fd = echo->waker, .events = POLLIN};
        for (size_t i = 0; i < count; i++)
            fds[i] = (struct pollfd){.fd = ud_qps_fd(&echo->responders[i]->ud), .events = POLLIN};
        pthread_mutex_unlock(&echo->lock);
        sleep_on(fds, count + 1, count ? sweep_at : NEVER);
        if (fds[count].revents)
            waker_clear(echo->waker);
        pthread_mutex_lock(&echo->lock);
        for (size_t i = 0; i < count; i++)
            if (fds[i].revents)
                answer_probes(echo->responders[i]);
        if (now_ns() >= sweep_at) {
            sweep(echo);
            sweep_at = now_ns() + SWEEP_PERIOD;
        }
    }
    sweep(echo);
    pthread_mutex_unlock(&echo->lock);
    return NULL;
}

static bool start_thread(struct echo *echo, struct error *error)
{
    if (echo->has_thread)
        return true;
    if (!waker_open(&echo->waker, error))
        return false;
    echo->has_thread = thread_start(&echo->thread, echo_main, echo, error);
    if (!echo->has_thread)
        close_if_open(echo->waker);
    return echo->has_thread;
}

/* Under the lock. */
static struct responder *responder_for(struct echo *echo, const struct session *s, struct error *error)
{
    for (size_t i = 0; i < echo->responder_count; i++)
        if (ud_qps_are_on(&echo->responders[i]->ud, &s->port, s->ib_path.pkey_index))
            return echo->responders[i];
    if (!start_thread(echo, error))
        return NULL;
    struct responder *r = echo->responder_count < MAX_RESPONDERS ? calloc(1, sizeof *r) : NULL;
    if (!r) {
        out_of_memory(error);
        return NULL;
    }
    if (!ud_qps_open(&r->ud, &s->port, s->ib_path.pkey_index, DEPTH, UD_STANDING, error)) {
        ud_qps_close(&r->ud);
        free(r);
        return NULL;
    }
    ud_qps_arm(&r->ud);
    echo->responders[echo->responder_count++] = r;
    waker_signal(echo->waker);
    return r;
}

/* A path that registers again keeps its token and its count, by which it knows that the server ran meanwhile.
 */
static struct watcher *place_for(struct responder *r, int64_t process, int64_t path, struct error *error)
{
    struct watcher *unused = NULL;

    for (struct watcher *watcher = r->watchers; watcher < r->watchers + MAX_WATCHERS_PER_PORT; watcher++) {
        if (watcher->token && watcher->process == process && watcher->path == path)
            return watcher;
        if (!watcher->token && !unused)
            unused = watcher;
    }
    if (!unused) {
        fail(error, "this port already has %d watchers", MAX_WATCHERS_PER_PORT);
        return NULL;
    }
    const int64_t random = (int64_t)(random_bits() >> 12) + 1;
    *unused = (struct watcher){
        .token = random * MAX_WATCHERS_PER_PORT + (unused - r->watchers), .process = process, .path = path};
    return unused;
}

/* Under the lock. The watcher takes the address handles, and the request becomes its answer. */
static bool add_watcher(struct responder *r, const struct session *s, struct ibv_ah *const *ahs,
                        struct watch_msg *message, bool *is_new, struct error *error)
{
    struct watcher *watcher = place_for(r, s->peer_caps.process, message->path, error);

    if (!watcher)
        return false;
    *is_new = !watcher->flows;
    ud_qps_destroy_ahs(watcher->ahs);
    memcpy((void *)watcher->ahs, (const void *)ahs, sizeof watcher->ahs);
    watcher->flows = (uint32_t)message->flows;
    watcher->qpn = (uint32_t)message->qpn;
    watcher->heard_at = now_ns();
    message->token = watcher->token;
    message->qpn = ud_qps_number(&r->ud);
    return true;
}

bool echo_register(struct echo *echo, const struct session *s, struct bytes request, bool *is_new,
                   struct error *error)
{
    struct ibv_ah *ahs[MAX_UD_FLOWS] = {0};
    struct watch_msg message;
    struct buffer body = {0};

    if (!watch_msg_decode(request, &message, error))
        return false;
    if (s->port.capabilities.link_layer == LINK_LAYER_IWARP)
        return protocol_error(error, "iWARP has no datagrams");
    pthread_mutex_lock(&echo->lock);
    struct responder *r = responder_for(echo, s, error);
    if (r)
        r->registering++;
    pthread_mutex_unlock(&echo->lock);
    if (!r)
        return false;
    /* Without the lock, since it can wait for ARP. */
    bool ok =
        ud_qps_create_ahs(&r->ud, session_ah_attr_for(s, message.tos), (uint32_t)message.flows, ahs, error);
    pthread_mutex_lock(&echo->lock);
    if (ok)
        ok = add_watcher(r, s, ahs, &message, is_new, error);
    if (!ok)
        ud_qps_destroy_ahs(ahs);
    r->registering--;
    pthread_mutex_unlock(&echo->lock);
    if (!ok)
        return false;
    watch_msg_encode(&body, &message);
    ctrl_send(s->ctrl, MESSAGE_WATCH, &body);
    return true;
}

void echo_stop(struct echo *echo)
{
    if (!echo->has_thread)
        return;
    pthread_mutex_lock(&echo->lock);
    echo->is_stopping = true;
    pthread_mutex_unlock(&echo->lock);
    waker_signal(echo->waker);
    pthread_join(echo->thread, NULL);
    close_if_open(echo->waker);
}
