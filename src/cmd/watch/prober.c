/* Registers paths with their servers, and probes them all at each turn. */
#include "cmd/watch/prober.h"

#include "cmd/watch/watch.h"
#include "util/clock.h"
#include "util/wait.h"

#include <string.h>

#define LAST_ANSWERS_WITHIN (100 * MILLISECOND)

static void take_answers(struct prober *p, struct watch_port *port)
{
    struct datagram datagram;
    struct watch_probe answer;
    struct outage outage;

    for (uint32_t i = 0; i < p->depth && ud_qps_receive(&port->ud, &datagram); i++) {
        if (!watch_probe_decode((struct bytes){.data = datagram.payload, .size = datagram.size}, &answer) ||
            answer.path >= p->paths.count)
            continue;
        struct watched_path *path = &p->paths.items[answer.path];
        if (answer.token != path->token || !path_log_answer(&path->log, &answer, now_ns(), &outage.blackout))
            continue;
        outage.names = path->names;
        if (p->outages.count < MAX_WAITING_OUTAGES && list_add(&p->outages, outage))
            waker_signal(p->outage_waker);
    }
}

static void probe_path(struct watched_path *path, uint32_t number)
{
    struct watch_probe probes[MOST_PROBES_IN_A_TURN];
    const size_t count = path_log_turn(&path->log, now_ns(), probes);
    uint8_t payload[WATCH_PROBE_SIZE];
    struct error unused;

    for (struct watch_probe *probe = probes; probe < probes + count; probe++) {
        probe->token = path->token;
        probe->path = number;
        watch_probe_encode(payload, probe);
        /* One that cannot be sent, as while the link is down, is lost like any other. */
        ud_qps_send(&path->port->ud, probe->flow, path->ahs[probe->flow], path->qpn,
                    (struct bytes){.data = payload, .size = sizeof payload}, &unused);
    }
}

/* Answers are taken between the sends, so that a round trip does not include the rest of the turn. */
static void probe_all(struct prober *p)
{
    for (uint32_t number = 0; number < p->paths.count; number++) {
        struct watched_path *path = &p->paths.items[number];

        if (!path->token)
            continue;
        take_answers(p, path->port);
        probe_path(path, number);
    }
}

/* Called with the lock, which it gives up meanwhile. */
static void await_answers(struct prober *p, int64_t deadline)
{
    const size_t count = p->port_count;
    struct pollfd fds[1 + MAX_WATCH_PORTS];

    fds[count] = (struct pollfd){.fd = p->waker, .events = POLLIN};
    for (size_t i = 0; i < count; i++)
        fds[i] = (struct pollfd){.fd = ud_qps_fd(&p->ports[i]->ud), .events = POLLIN};
    pthread_mutex_unlock(&p->lock);
    sleep_on(fds, count + 1, deadline);
    if (fds[count].revents)
        waker_clear(p->waker);
    pthread_mutex_lock(&p->lock);
    for (size_t i = 0; i < count; i++)
        if (fds[i].revents) {
            ud_qps_arm(&p->ports[i]->ud);
            take_answers(p, p->ports[i]);
        }
}

static void *prober_main(void *argument)
{
    struct prober *p = argument;
    int64_t turn_at = now_ns();

    pthread_mutex_lock(&p->lock);
    while (!p->is_stopping) {
        if (now_ns() >= turn_at) {
            probe_all(p);
            /* Turns that were missed are not made up, and a late one still leaves time for its answers. */
            turn_at = max64(turn_at + p->turn_ns, now_ns() + p->turn_ns / 2);
        }
        await_answers(p, turn_at);
    }
    for (const int64_t end = now_ns() + LAST_ANSWERS_WITHIN; now_ns() < end;)
        await_answers(p, end);
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

bool prober_start(struct prober *p, struct error *error)
{
    p->waker = p->outage_waker = -1;
    pthread_mutex_init(&p->lock, NULL);
    if (!waker_open(&p->waker, error) || !waker_open(&p->outage_waker, error))
        return false;
    p->has_thread = thread_start(&p->thread, prober_main, p, error);
    return p->has_thread;
}

void prober_stop(struct prober *p)
{
    if (!p->has_thread)
        return;
    pthread_mutex_lock(&p->lock);
    p->is_stopping = true;
    pthread_mutex_unlock(&p->lock);
    waker_signal(p->waker);
    pthread_join(p->thread, NULL);
    p->has_thread = false;
}

void prober_close(struct prober *p)
{
    prober_stop(p);
    for (size_t i = 0; i < p->paths.count; i++)
        ud_qps_destroy_ahs(p->paths.items[i].ahs);
    for (size_t i = 0; i < p->port_count; i++) {
        ud_qps_close(&p->ports[i]->ud);
        free(p->ports[i]);
    }
    list_free(&p->paths);
    list_free(&p->outages);
    close_if_open(p->waker);
    close_if_open(p->outage_waker);
    pthread_mutex_destroy(&p->lock);
}

/* Under the lock. Returns the path's number, or UNSET. */
static int64_t path_number_for(struct prober *p, size_t host, const char *rail, struct error *error)
{
    struct watched_path path = {.names.host = host, .log = {.flows = p->flows, .turn_ns = p->turn_ns}};

    for (size_t i = 0; i < p->paths.count; i++)
        if (p->paths.items[i].names.host == host && !strcmp(p->paths.items[i].names.rail, rail))
            return (int64_t)i;
    if (p->paths.count == MAX_WATCHED_PATHS) {
        fail(error, "one watch takes up to %d paths", MAX_WATCHED_PATHS);
        return UNSET;
    }
    text_copy(path.names.rail, sizeof path.names.rail, rail);
    if (list_add(&p->paths, path))
        return (int64_t)p->paths.count - 1;
    out_of_memory(error);
    return UNSET;
}

void prober_expect(struct prober *p, size_t host, const char *rail)
{
    struct error unused;

    pthread_mutex_lock(&p->lock);
    path_number_for(p, host, rail, &unused);
    pthread_mutex_unlock(&p->lock);
}

static struct watch_port *find_port(const struct prober *p, const struct session *s)
{
    for (size_t i = 0; i < p->port_count; i++)
        if (ud_qps_are_on(&p->ports[i]->ud, &s->port, s->ib_path.pkey_index))
            return p->ports[i];
    return NULL;
}

/* Under the lock. */
static struct watch_port *port_for(struct prober *p, const struct session *s, struct error *error)
{
    struct watch_port *port = find_port(p, s);

    if (port)
        return port;
    port = p->port_count < MAX_WATCH_PORTS ? calloc(1, sizeof *port) : NULL;
    if (!port) {
        out_of_memory(error);
        return NULL;
    }
    if (!ud_qps_open(&port->ud, &s->port, s->ib_path.pkey_index, p->depth, UD_STANDING, error)) {
        ud_qps_close(&port->ud);
        free(port);
        return NULL;
    }
    text_copy(port->sysfs_folder, sizeof port->sysfs_folder, s->port.device->context->device->ibdev_path);
    text_copy(port->netdev, sizeof port->netdev, s->port.netdev);
    ud_qps_arm(&port->ud);
    p->ports[p->port_count++] = port;
    waker_signal(p->waker);
    return port;
}

/* Replaces the request by the server's answer. */
static bool ask_server(struct session *s, struct watch_msg *message, struct error *error)
{
    struct point point = point_unset();
    struct buffer body = {0};
    struct message answer;

    point.tos = message->tos;
    if (probe_is_due(s, &point) && !probe_prove_address(s, &point, error))
        return false;
    watch_msg_encode(&body, message);
    ctrl_send(s->ctrl, MESSAGE_WATCH, &body);
    if (!ctrl_await(s->ctrl, MESSAGE_WATCH, 10 * SECOND + s->timeout, &answer, error))
        return false;
    const bool decoded = watch_msg_decode(buffer_bytes(&answer.body), message, error);
    buffer_free(&answer.body);
    if (decoded && message->token <= 0)
        return protocol_error(error, "the server gave no token");
    return decoded;
}

/* Under the lock. The path takes the address handles. */
static void start_probing(struct watched_path *path, struct watch_port *port, struct ibv_ah *const *ahs,
                          const struct session *s, const struct watch_msg *answer)
{
    ud_qps_destroy_ahs(path->ahs);
    memcpy((void *)path->ahs, (const void *)ahs, sizeof path->ahs);
    if (path->token != answer->token)
        path_log_restart(&path->log);
    path->token = answer->token;
    path->qpn = (uint32_t)answer->qpn;
    path->port = port;
    text_copy(path->names.device, sizeof path->names.device, s->ends[SIDE_CLIENT].device);
    text_copy(path->names.server, sizeof path->names.server, s->ends[SIDE_SERVER].host);
    text_copy(path->names.server_device, sizeof path->names.server_device, s->ends[SIDE_SERVER].device);
}

bool prober_register(struct prober *p, size_t host, const char *rail, struct client *client,
                     struct error *error)
{
    struct session *s = &client->session;
    struct ibv_ah *ahs[MAX_UD_FLOWS] = {0};

    pthread_mutex_lock(&p->lock);
    const int64_t number = path_number_for(p, host, rail, error);
    struct watch_port *port = number == UNSET ? NULL : port_for(p, s, error);
    pthread_mutex_unlock(&p->lock);
    if (!port)
        return false;
    struct watch_msg message = {
        .qpn = ud_qps_number(&port->ud), .flows = p->flows, .tos = p->tos, .path = number, .token = UNSET};
    if (!ud_qps_create_ahs(&port->ud, session_ah_attr_for(s, p->tos), p->flows, ahs, error) ||
        !ask_server(s, &message, error)) {
        ud_qps_destroy_ahs(ahs);
        return false;
    }
    pthread_mutex_lock(&p->lock);
    start_probing(&p->paths.items[number], port, ahs, s, &message);
    pthread_mutex_unlock(&p->lock);
    return true;
}
