/* The listening thread: who may connect, the list of the server's addresses, and stopping. */
#include "server/server.h"

#include "ctrl/port_list.h"
#include "server/state.h"
#include "util/clock.h"
#include "util/wait.h"
#include "verbs/rlimits.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* Connections in their handshake do not count towards --max-clients. Each has a thread for up to --timeout.
 */
enum { MAX_HANDSHAKES = 64, FREE_PORTS_TRIED = 16 };

/* Listing the addresses takes a call to rdma_cm for each, which a flood of connections must not cause. */
#define LIST_LIFETIME SECOND
#define DEVICE_CHECK_PERIOD (2 * SECOND)
#define EXIT_WITHIN (4 * SECOND)

struct server_options server_defaults(void)
{
    return (struct server_options){
        .bind = "",
        .port = DEFAULT_PORT,
        .max_memory = (int64_t)(physical_memory() / 4),
        .max_clients = DEFAULT_MAX_CLIENTS,
        .timeout = DEFAULT_TIMEOUT,
        .longest_timeout = DEFAULT_LONGEST_TIMEOUT,
        .place = {.device = "", .cpus = "", .gpu = "", .gid_index = UNSET},
    };
}

static bool allow_subnet(struct server_options *options, const char *text, struct error *error)
{
    if (options->allowed_count == MAX_ALLOWED)
        return fail(error, "--allow takes up to %d subnets", MAX_ALLOWED);
    if (!subnet_parse(text, &options->allowed[options->allowed_count]))
        return fail(error, "--allow takes subnets such as 10.1.0.0/16 or fd00::/8, or any, not '%s'", text);
    options->allowed_count++;
    return true;
}

bool server_options_allow(struct server_options *options, const char *list, struct error *error)
{
    for (;;) {
        const int length = (int)strcspn(list, ",");
        struct phrase item = phrase("%.*s", length, list);
        const char *text = text_trim(item.text);
        const bool is_any = !strcasecmp(text, "any");

        if (!allow_subnet(options, is_any ? "0.0.0.0/0" : text, error))
            return false;
        if (is_any && !allow_subnet(options, "::/0", error))
            return false;
        if (!list[length])
            return true;
        list += length + 1;
    }
}

static bool open_lister(struct server *server)
{
    struct error unused;

    if (listener_open(&server->lister, server->options.bind, port_list_port(server->listener.port), true,
                      &unused))
        return true;
    server->lister = (struct listener){.fds = {{.fd = -1}, {.fd = -1}}};
    return false;
}

/* A server that cannot have the port for its list logs that, and works without. */
static bool open_listeners(struct server *server, struct error *error)
{
    const struct server_options *options = &server->options;

    for (int tries = 1;; tries++) {
        if (!listener_open(&server->listener, options->bind, options->port, options->tcp, error))
            return false;
        if ((options->embedded && !options->lists_ports) || open_lister(server))
            return true;
        if (options->port || tries == FREE_PORTS_TRIED)
            break;
        listener_close(&server->listener);
    }
    log_event(
        &server->log,
        "TCP port %u is not free, so clients must name an RDMA address, and give --tcp if this server has it",
        port_list_port(server->listener.port));
    return true;
}

static bool start_listening(struct server *server, struct error *error)
{
    const struct server_options *options = &server->options;
    struct error unusable;

    if (!device_exists(options->place.device, error))
        return false;
    if (!options->embedded && !placement_check(&options->place, &unusable)) {
        if (options->once) {
            *error = unusable;
            return false;
        }
        log_fault(&server->log, "clients will be refused until this is mended: %s", unusable.text);
    }
    return waker_open(&server->waker, error) && open_listeners(server, error);
}

struct server *server_open(const struct server_options *options, struct error *error)
{
    struct server *server = calloc(1, sizeof *server);

    if (!server) {
        out_of_memory(error);
        return NULL;
    }
    server->options = *options;
    server->log.hides_events = options->embedded || options->quiet;
    server->log.hides_faults = options->embedded;
    server->waker = -1;
    pthread_mutex_init(&server->lock, NULL);
    pthread_mutex_init(&server->log.lock, NULL);
    pthread_mutex_init(&server->echo.lock, NULL);
    pthread_mutex_init(&server->list_lock, NULL);
    pthread_mutex_init(&server->sharing.lock, NULL);
    server->lister = (struct listener){.fds = {{.fd = -1}, {.fd = -1}}};
    if (start_listening(server, error))
        return server;
    close_if_open(server->waker);
    free(server);
    return NULL;
}

uint16_t server_port(const struct server *server)
{
    return server->listener.port;
}

static void renew_list(struct server *server)
{
    const struct server_options *options = &server->options;
    struct port_list *list = calloc(1, sizeof *list);
    struct rdma_address *addresses = NULL;

    buffer_free(&server->port_list);
    server->port_list.failed = !list;
    if (!list)
        return;
    list->port = server->listener.port;
    list->tcp = options->tcp;
    list->is_bound = *options->bind != '\0';
    gethostname(list->host, sizeof list->host - 1);
    const size_t count = list->is_bound ? 0 : addresses_list(&addresses);
    for (size_t i = 0; i < count && list->count < MAX_LISTED_ADDRESSES; i++)
        if (port_name_matches(&addresses[i].port, options->place.device))
            list->addresses[list->count++] = addresses[i];
    port_list_encode(&server->port_list, list);
    server->port_list_expires = now_ns() + LIST_LIFETIME;
    free(addresses);
    free(list);
}

void server_list_ports(struct server *server, struct buffer *out)
{
    pthread_mutex_lock(&server->list_lock);
    if (now_ns() >= server->port_list_expires || server->port_list.failed)
        renew_list(server);
    buffer_add(out, server->port_list.data, server->port_list.size);
    out->failed |= server->port_list.failed;
    pthread_mutex_unlock(&server->list_lock);
}

bool server_allows(const struct server_options *options, const union address *peer, bool is_over_tcp,
                   struct error *error)
{
    for (size_t i = 0; i < options->allowed_count; i++)
        if (subnet_holds(&options->allowed[i], peer))
            return true;
    if (options->allowed_count)
        return fail(error, "%s is not in the server's --allow list", address_host(peer).text);
    if (is_over_tcp && !options->key && address_is_public(peer))
        return fail(error,
                    "%s is a public address; give the server --key-file, --allow SUBNET or --allow any",
                    address_host(peer).text);
    return true;
}

static bool has_room_to_greet(const struct server *server, struct error *error)
{
    if (server->conn_count >= server->options.max_clients + MAX_HANDSHAKES)
        return fail(error, "too many clients are connecting at once; try again later");
    return true;
}

static bool check_request(struct server *server, const struct conn_request *request, struct error *error)
{
    if (!server_allows(&server->options, &request->peer, request->is_over_tcp, error))
        return false;
    if (request->reject_reason.status != STATUS_OK) {
        *error = request->reject_reason;
        if (!request->is_probe && !server->options.key) {
            atomic_store(&server->has_failed, true);
            atomic_store(&server->has_served, true);
        }
        return false;
    }
    return has_room_to_greet(server, error);
}

static bool start_conn(struct server *server, struct conn_request *request, bool is_on_list_port,
                       struct error *error)
{
    if (!conn_request_detach(request, error))
        return false;
    struct client_conn *conn = calloc(1, sizeof *conn);
    if (!conn) {
        out_of_memory(error);
        conn_request_reject(request, error->text);
        return false;
    }
    conn->server = server;
    conn->request = *request;
    conn->is_on_list_port = is_on_list_port;
    conn->next = server->conns;
    if (!thread_start(&conn->thread, client_conn_main, conn, error)) {
        conn_request_reject(request, error->text);
        free(conn);
        return false;
    }
    server->conns = conn;
    server->conn_count++;
    return true;
}

static void handle_request(struct server *server, struct conn_request *request)
{
    struct error error;

    if (!check_request(server, request, &error))
        conn_request_reject(request, error.text);
    else if (start_conn(server, request, false, &error))
        return;
    if (!request->is_probe)
        log_fault(&server->log, "%s: refused: %s", address_host(&request->peer).text, error.text);
}

/* No fault is logged, since the client may well be allowed by its RDMA address. */
static void handle_list_request(struct server *server)
{
    struct conn_request request;
    struct error error;

    if (!listener_next(&server->lister, &request, &error))
        return;
    if (server_allows(&server->options, &request.peer, true, &error) && has_room_to_greet(server, &error))
        start_conn(server, &request, true, &error);
    else
        conn_request_reject(&request, error.text);
}

static void join_finished_conns(struct server *server)
{
    const int64_t before = server->conn_count;
    struct client_conn **link = &server->conns;

    while (*link) {
        struct client_conn *conn = *link;

        if (!atomic_load(&conn->finished)) {
            link = &conn->next;
            continue;
        }
        pthread_join(conn->thread, NULL);
        *link = conn->next;
        server->conn_count--;
        free(conn);
    }
    if (before && !server->conn_count && !server->options.embedded)
        malloc_trim(0);
}

/* A device's removal waits for librdmacm to close it, and nothing tells an idle listener of one. */
static void release_removed_devices(struct server *server)
{
    int count = 0;
    struct ibv_device **list = ibv_get_device_list(&count);

    if (list)
        ibv_free_device_list(list);
    if (count < server->devices_seen)
        forget_removed_devices();
    if (count > server->devices_seen || !server->conn_count)
        server->devices_seen = count;
}

static bool accepts_requests(const struct server *server)
{
    if (atomic_load(&server->stopping) || (stop_requested() && !server->options.embedded))
        return false;
    return !server->options.once || !atomic_load(&server->has_served) || server->conn_count;
}

static bool listen_until_stopped(struct server *server)
{
    struct error lost = {0};
    struct conn_request request;
    int64_t next_check = 0;

    while (accepts_requests(server)) {
        struct pollfd fds[] = {
            server->listener.fds[0],    server->listener.fds[1],
            server->lister.fds[0],      server->lister.fds[1],
            {server->waker, POLLIN, 0}, {server->options.embedded ? -1 : stop_fd(), POLLIN, 0}};

        if (now_ns() >= next_check) {
            if (!server->options.embedded)
                release_removed_devices(server);
            next_check = now_ns() + DEVICE_CHECK_PERIOD;
        }
        sleep_on(fds, COUNT_OF(fds), min64(next_check, log_flush(&server->log, now_ns())));
        waker_clear(server->waker);
        handle_list_request(server);
        if (listener_next(&server->listener, &request, &lost)) {
            handle_request(server, &request);
            next_check = 0; /* it may have come through a new device */
        }
        if (lost.status != STATUS_OK) {
            log_fault(&server->log, "the server must stop: %s", lost.text);
            return false;
        }
        join_finished_conns(server);
    }
    return true;
}

/* A thread can be held in the kernel or in a write, where no signal to stop reaches it. */
static void await_conns(struct server *server)
{
    int64_t deadline = NEVER;

    join_finished_conns(server);
    while (server->conns) {
        const bool awaits_signal = !server->options.embedded && deadline == NEVER;
        struct pollfd fds[] = {{server->waker, POLLIN, 0}, {awaits_signal ? stop_fd() : -1, POLLIN, 0}};

        if (now_ns() >= deadline) {
            log_flush(&server->log, NEVER);
            log_fault(&server->log, "exiting with %" PRId64 " connection%s still busy", server->conn_count,
                      plural(server->conn_count));
            _exit(server->options.once ? EXIT_FAILED : EXIT_DONE);
        }
        sleep_on(fds, COUNT_OF(fds), deadline);
        if (fds[1].revents)
            deadline = now_ns() + EXIT_WITHIN;
        waker_clear(server->waker);
        join_finished_conns(server);
    }
}

static bool run_succeeded(struct server *server)
{
    if (atomic_load(&server->has_failed))
        return false;
    if (atomic_load(&server->has_result) || stop_requested())
        return true;
    log_fault(&server->log, "the client left without running the test; its output has the cause");
    return false;
}

bool server_run(struct server *server)
{
    const struct server_options *options = &server->options;

    log_event(&server->log, "listening on %s port %u over %s%s",
              *options->bind ? options->bind : "every address,", server_port(server),
              options->tcp ? "TCP" : "rdma_cm", options->key ? ", for holders of its key" : "");
    /* By default malloc would keep a megabyte or more in each arena that a client's threads have used. */
    if (!options->embedded) {
        mallopt(M_TRIM_THRESHOLD, 0);
        mallopt(M_TOP_PAD, 0);
    }
    const bool listened = listen_until_stopped(server);
    await_conns(server);
    log_flush(&server->log, NEVER);
    if (!listened)
        return false;
    return !options->once || run_succeeded(server);
}

/* From any thread: the server accepts no more clients, and server_run returns when the last has left. */
static void server_stop(struct server *server)
{
    atomic_store(&server->stopping, true);
    waker_signal(server->waker);
}

void server_close(struct server *server)
{
    echo_stop(&server->echo);
    listener_close(&server->lister);
    buffer_free(&server->port_list);
    listener_close(&server->listener);
    close_if_open(server->waker);
    pthread_mutex_destroy(&server->lock);
    pthread_mutex_destroy(&server->echo.lock);
    pthread_mutex_destroy(&server->list_lock);
    pthread_mutex_destroy(&server->sharing.lock);
    pthread_mutex_destroy(&server->log.lock);
    free(server);
}

static void *serve(void *server)
{
    server_run(server);
    return NULL;
}

bool embedded_start(struct embedded *embedded, struct server_options options, struct error *error)
{
    options.embedded = true;
    options.max_memory = INT64_MAX;
    options.longest_timeout = MAX_TIMEOUT_SECONDS * SECOND;
    embedded->server = server_open(&options, error);
    if (!embedded->server)
        return false;
    if (thread_start(&embedded->thread, serve, embedded->server, error))
        return true;
    server_close(embedded->server);
    embedded->server = NULL;
    return false;
}

void embedded_stop(struct embedded *embedded)
{
    if (!embedded->server)
        return;
    server_stop(embedded->server);
    pthread_join(embedded->thread, NULL);
    server_close(embedded->server);
    embedded->server = NULL;
}
