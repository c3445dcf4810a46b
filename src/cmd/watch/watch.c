/* The main thread of `watch`: its outputs, its signals, the HTTP listener, and the summary. */
#include "cmd/watch/watch.h"

#include "cmd/watch/metrics.h"
#include "ctrl/listen.h"
#include "results/io/replace.h"
#include "util/clock.h"
#include "util/save.h"
#include "util/topology.h"
#include "util/units.h"
#include "util/wait.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    DEFAULT_FLOWS = 16,
    SMALLEST_DEPTH = 64,
    HTTP_TIMEOUT_SECONDS = 10,
    LARGEST_HTTP_HEADER = 8192,
    HTTP_FORBIDDEN_STATUS = 403
};

/* A path is lossy from this many lost probes, if they are also more than one in a thousand. */
enum { FEWEST_LOST = 5, PROBES_FOR_ONE_LOST = 1000, MOST_PATHS_NAMED = 20 };

enum { EVENT_TEND, EVENT_OUTAGES, EVENT_STOP, EVENT_HANGUP, EVENTS };

#define DEFAULT_INTERVAL (2 * SECOND)
#define SHORTEST_TURN MILLISECOND
#define TEND_PERIOD (250 * MILLISECOND)
#define SAVE_PERIOD (15 * SECOND)
#define DEVICE_CHECK_PERIOD (2 * SECOND)
#define METRICS_LIFETIME SECOND

struct watch {
    const struct watch_request *request;
    struct prober prober;
    struct peers peers;
    struct files files;
    FILE *terminal;
    struct event_base *base;
    struct evhttp *http;
    struct event *events[EVENTS];
    struct buffer metrics;
    int64_t began, metrics_at, save_at, check_devices_at;
    bool has_files, could_not_save;
    struct error error; /* that ends the run */

    int64_t outages, longest_ns; /* the longest is of those that the fabric may have caused */
};

static const struct buffer *fresh_metrics(struct watch *w, int64_t lifetime)
{
    if (!w->metrics.size || w->metrics.failed || now_ns() - w->metrics_at >= lifetime) {
        buffer_free(&w->metrics);
        watch_metrics(&w->metrics, &w->peers);
        w->metrics_at = now_ns();
    }
    return &w->metrics;
}

/* A disk that is full for a while must not end the watch. */
static void save_metrics(struct watch *w)
{
    struct error error;

    if (!w->request->files.prom)
        return;

    const struct buffer *text = fresh_metrics(w, 0);
    const bool saved = text->failed
                           ? out_of_memory(&error)
                           : save_file(w->request->files.prom, (const char *)text->data, text->size, &error);

    if (!saved && !w->could_not_save)
        print_error("%s", error.text);
    w->could_not_save = !saved;
}

static bool may_read_metrics(const struct watch *w, struct evhttp_request *request, struct error *error)
{
    const union address peer =
        address_from(evhttp_connection_get_addr(evhttp_request_get_connection(request)));

    return server_allows(w->request->readers, &peer, true, error);
}

static void on_http_request(struct evhttp_request *request, void *context)
{
    struct watch *w = context;
    struct error error;

    if (!may_read_metrics(w, request, &error)) {
        evhttp_send_error(request, HTTP_FORBIDDEN_STATUS, "This address needs --allow SUBNET or --allow any");
        return;
    }

    const struct buffer *text = fresh_metrics(w, METRICS_LIFETIME);

    if (text->failed || evbuffer_add(evhttp_request_get_output_buffer(request), text->data, text->size)) {
        evhttp_send_error(request, HTTP_INTERNAL, NULL);
        return;
    }
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static bool split_listen(const char *text, struct phrase *host, int64_t *port, struct error *error)
{
    const char *colon = strrchr(text, ':');

    *host = phrase("%.*s", colon ? (int)(colon - text) : 0, text);
    if (!parse_count(colon ? colon + 1 : text, port) || *port < 1 || *port > UINT16_MAX)
        return fail(error, "--listen takes [ADDRESS]:PORT, such as :9743 or [::1]:9743, not '%.80s'", text);
    return true;
}

static bool start_http(struct watch *w, struct error *error)
{
    struct listener listener;
    struct phrase host;
    int64_t port;

    if (!split_listen(w->request->options.listen, &host, &port, error))
        return false;
    w->http = evhttp_new(w->base);
    if (!w->http || evhttp_set_cb(w->http, "/metrics", on_http_request, w))
        return out_of_memory(error);
    evhttp_set_allowed_methods(w->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_timeout(w->http, HTTP_TIMEOUT_SECONDS);
    evhttp_set_max_headers_size(w->http, LARGEST_HTTP_HEADER);
    evhttp_set_max_body_size(w->http, 0);
    if (!listener_open(&listener, host.text, (uint16_t)port, true, error)) {
        error_prefix(error, "--listen: ");
        return false;
    }
    /* libevent owns the sockets from here on. */
    for (size_t i = 0; i < LISTENER_FAMILIES; i++)
        if (listener.fds[i].fd >= 0 && evhttp_accept_socket(w->http, listener.fds[i].fd))
            return out_of_memory(error);
    return true;
}

static struct phrase utc_at(int64_t monotonic)
{
    struct timespec now;
    struct phrase text;
    struct tm utc;

    clock_gettime(CLOCK_REALTIME, &now);

    const int64_t ns = now.tv_sec * SECOND + now.tv_nsec - (now_ns() - monotonic);
    const time_t seconds = ns / SECOND;

    strftime(text.text, sizeof text.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    text_append(text.text, sizeof text.text, ".%03dZ", (int)(ns % SECOND / MILLISECOND));
    return text;
}

static void tell_path(const struct watch *w, const struct path_names *names)
{
    fputs(w->peers.hosts.names[names->host], w->terminal);
    if (*names->device)
        fprintf(w->terminal, " (%s to %s)", names->device, names->server_device);
    else
        fprintf(w->terminal, " (rail %s)", names->rail);
}

static void make_outage_row(const struct watch *w, const struct outage *outage, int64_t length,
                            struct row *row)
{
    const struct blackout *b = &outage->blackout;

    row_start(row, KIND_OUTAGE);
    text_copy(row->time, sizeof row->time, utc_at(b->began).text);
    text_copy(row->server, sizeof row->server, outage->names.server);
    row_name_host(row, w->peers.hosts.names[outage->names.host]);
    text_copy(row->rail, sizeof row->rail, outage->names.rail);
    text_copy(row->device, sizeof row->device, outage->names.device);
    text_copy(row->server_device, sizeof row->server_device, outage->names.server_device);
    row->point.transport = TRANSPORT_UD;
    row->point.tos = w->prober.tos;
    row->seconds = (double)length / SECOND;
    if (blackout_is_partial(b, w->prober.turn_ns, now_ns()))
        row_add_note(row, "%d of %u flows, so one of several equal-cost paths; see 'rdmabench paths'",
                     __builtin_popcountll(b->flows), w->prober.flows);
    else
        row_add_note(row, "every flow");
    if (b->server_was_new)
        row_add_note(row, "the server was restarted, or had forgotten this watcher");
    if (!b->ended)
        row_add_note(row, "it had not ended");
}

static void record_outage(struct watch *w, const struct outage *outage)
{
    const struct blackout *b = &outage->blackout;
    const int64_t length = (b->ended ? b->ended : now_ns()) - b->began;
    struct row row;

    make_outage_row(w, outage, length, &row);
    if (w->has_files)
        files_add_row(&w->files, &row, NULL);
    w->outages++;
    if (b->ended && !b->server_was_new)
        w->longest_ns = max64(w->longest_ns, length);
    if (w->request->quiet)
        return;
    fprintf(w->terminal, "%s outage of %s on the path to ", row.time, show_time((double)length).text);
    tell_path(w, &outage->names);
    fprintf(w->terminal, ": %s\n", row.notes);
    fflush(w->terminal);
}

static void record_ended_outages(struct watch *w)
{
    struct prober *prober = &w->prober;

    waker_clear(prober->outage_waker);
    pthread_mutex_lock(&prober->lock);

    struct outage *taken = prober->outages.items;
    const size_t count = prober->outages.count;

    memset(&prober->outages, 0, sizeof prober->outages);
    pthread_mutex_unlock(&prober->lock);
    for (size_t i = 0; i < count; i++)
        record_outage(w, &taken[i]);
    free(taken);
}

/* Its QPs cannot be made again on a device that comes back, and its removal waits until it is closed. */
static void check_devices(struct watch *w)
{
    for (size_t i = 0;; i++) {
        pthread_mutex_lock(&w->prober.lock);
        const struct watch_port *port = i < w->prober.port_count ? w->prober.ports[i] : NULL;
        pthread_mutex_unlock(&w->prober.lock);
        if (!port)
            return;
        if (!ud_qps_have_device(&port->ud))
            fail(&w->error, "the device %s was removed", port->ud.name.device);
    }
}

static void tend(struct watch *w)
{
    const int64_t duration = w->request->options.duration, now = now_ns();

    peers_tend(&w->peers);
    if (now >= w->save_at && !is_standard_output(w->request->files.prom)) {
        save_metrics(w);
        /* The first saves come sooner, so that a new watch shows at once. */
        w->save_at = now + min64(max64(now - w->began, SECOND), SAVE_PERIOD);
    }
    if (now >= w->check_devices_at) {
        check_devices(w);
        w->check_devices_at = now + DEVICE_CHECK_PERIOD;
    }
    if (w->error.status != STATUS_OK || (duration > 0 && now - w->began >= duration))
        event_base_loopbreak(w->base);
}

static bool open_row_files(struct watch *w, bool append, struct error *error)
{
    const struct file_names *given = &w->request->files;
    const struct file_names names = {.csv = given->csv, .json = given->json, .append = append};

    w->has_files = files_open(&w->files, &names, error);
    return w->has_files;
}

static bool close_row_files(struct watch *w, enum exit_code code)
{
    struct error error;

    w->files.outcome = code;
    if (w->has_files && !files_close(&w->files, &error)) {
        print_error("%s", error.text);
        w->has_files = false;
    }
    return w->has_files;
}

/* For logrotate. A stream has nothing to rotate. */
static void reopen_row_files(struct watch *w)
{
    const struct file_names *given = &w->request->files;
    char run_id[sizeof w->files.run_id];
    struct error error;

    if ((!given->csv && !given->json) || is_standard_output(given->csv) || is_standard_output(given->json))
        return;
    text_copy(run_id, sizeof run_id, w->files.run_id);
    /* As for a run that is not yet whole: results that this one replaced stay in FILE.previous. */
    close_row_files(w, EXIT_INTERRUPTED);
    if (!open_row_files(w, true, &error))
        print_error("%s; no outage is saved until the next SIGHUP", error.text);
    text_copy(w->files.run_id, sizeof w->files.run_id, run_id);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct watch *w = context;

    if (what & EV_SIGNAL)
        reopen_row_files(w);
    else if (what & EV_TIMEOUT)
        tend(w);
    else if (fd == w->prober.outage_waker)
        record_ended_outages(w);
    else
        event_base_loopbreak(w->base);
}

static bool add_events(struct watch *w, struct error *error)
{
    const struct timeval period = {.tv_usec = TEND_PERIOD / MICROSECOND};

    w->events[EVENT_TEND] = event_new(w->base, -1, EV_PERSIST, on_event, w);
    w->events[EVENT_OUTAGES] = event_new(w->base, w->prober.outage_waker, EV_READ | EV_PERSIST, on_event, w);
    w->events[EVENT_STOP] = event_new(w->base, stop_fd(), EV_READ, on_event, w);
    w->events[EVENT_HANGUP] = evsignal_new(w->base, SIGHUP, on_event, w);
    for (size_t i = 0; i < EVENTS; i++)
        if (!w->events[i] || event_add(w->events[i], i == EVENT_TEND ? &period : NULL))
            return out_of_memory(error);
    return true;
}

/* The metric cannot fall, so it also holds the probes whose answers came after their turn. */
static int64_t never_answered(const struct path_totals *totals)
{
    return min64(totals->lost, max64(totals->probes - totals->answers, 0));
}

static bool is_lossy(const struct path_totals *totals)
{
    return never_answered(totals) >= FEWEST_LOST &&
           never_answered(totals) * PROBES_FOR_ONE_LOST > totals->probes;
}

static void record_open_outages(struct watch *w)
{
    for (size_t i = 0; i < w->prober.paths.count; i++) {
        const struct watched_path *path = &w->prober.paths.items[i];

        for (size_t k = 0; k < path->log.blackout_count; k++)
            if (blackout_is_outage(&path->log.blackouts[k], now_ns()))
                record_outage(w, &(struct outage){.names = path->names, .blackout = path->log.blackouts[k]});
    }
}

/* Returns how many paths are lossy. */
static size_t tell_losses(const struct watch *w)
{
    int64_t probes = 0, lost = 0;
    size_t lossy = 0;

    for (size_t i = 0; i < w->prober.paths.count; i++) {
        const struct watched_path *path = &w->prober.paths.items[i];
        const struct path_totals *totals = &path->log.totals;

        probes += totals->probes;
        lost += never_answered(totals);
        if (!is_lossy(totals) || lossy++ >= MOST_PATHS_NAMED)
            continue;
        tell_path(w, &path->names);
        fprintf(w->terminal,
                " lost %" PRId64 " of %" PRId64 " probes: at least %" PRId64 " on the way there, and %" PRId64
                " on the way back.\n",
                never_answered(totals), totals->probes, totals->forward_lost, totals->reverse_lost);
    }
    fprintf(w->terminal, "%zu path%s for %s: %" PRId64 " probes, %" PRId64 " lost, %" PRId64 " outage%s.\n",
            w->prober.paths.count, plural((int64_t)w->prober.paths.count),
            show_time((double)(now_ns() - w->began)).text, probes, lost, w->outages, plural(w->outages));
    return lossy;
}

/* A path that registered only as the watch ended has shown nothing. */
static bool was_watched(const struct watch *w, size_t host)
{
    for (size_t i = 0; i < w->prober.paths.count; i++)
        if (w->prober.paths.items[i].names.host == host && !w->prober.paths.items[i].log.totals.answers)
            return false;
    return w->peers.list[host].was_registered;
}

static enum exit_code tell_summary(const struct watch *w)
{
    const size_t lossy = tell_losses(w);
    size_t unreached = 0;

    for (size_t i = 0; i < w->peers.hosts.count; i++)
        unreached += !was_watched(w, i);
    if (w->longest_ns) {
        const int exponent = qp_timeout_to_survive(w->longest_ns + w->prober.turn_ns);

        fprintf(w->terminal,
                "The longest that ended took %s. With 7 retries, a QP survives that from --qp-timeout %d, or "
                "NCCL_IB_TIMEOUT=%d.\n",
                show_time((double)w->longest_ns).text, exponent, exponent);
    }
    if (w->error.status != STATUS_OK)
        fprintf(w->terminal, "FAIL: %s\n", w->error.text);
    else if (unreached)
        fprintf(w->terminal, "FAIL: %zu of %zu hosts did not answer probes on every rail\n", unreached,
                w->peers.hosts.count);
    else if (w->outages || lossy)
        fprintf(w->terminal, "FAIL: %" PRId64 " outage%s, and %zu path%s lost more than 1 probe in 1,000\n",
                w->outages, plural(w->outages), lossy, plural((int64_t)lossy));
    else
        fprintf(w->terminal, "PASS: no outage, and no path lost %d probes or more and over 1 in 1,000\n",
                FEWEST_LOST);
    if (w->error.status != STATUS_OK || unreached)
        return EXIT_FAILED;
    return w->outages || lossy ? EXIT_MISSED : EXIT_DONE;
}

static bool check_request(struct watch *w, struct error *error)
{
    const struct watch_options *options = &w->request->options;
    const struct file_names *files = &w->request->files;
    const int64_t flows = or_default(options->flows, DEFAULT_FLOWS);
    struct phrase host;
    int64_t port;

    if (!peers_open(&w->peers, &w->request->net, &w->prober, error))
        return false;
    w->peers.is_quiet = w->request->quiet;
    w->prober = (struct prober){
        .flows = (uint32_t)flows,
        .depth = (uint32_t)max64(MOST_PROBES_IN_A_TURN * (int64_t)w->peers.hosts.count, SMALLEST_DEPTH),
        .turn_ns = or_default(options->interval, DEFAULT_INTERVAL) / flows,
        .tos = options->dscp == UNSET ? UNSET : 4 * options->dscp};
    if (w->prober.turn_ns < SHORTEST_TURN)
        return fail(error, "--interval must leave %s for each of the %" PRId64 " flows",
                    show_duration(SHORTEST_TURN).text, flows);
    if (options->listen && !split_listen(options->listen, &host, &port, error))
        return false;
    if (files->prom && (is_same_file(files->prom, files->csv) || is_same_file(files->prom, files->json) ||
                        (files->csv && !strcmp(files->prom, files->csv)) ||
                        (files->json && !strcmp(files->prom, files->json))))
        return fail(error, "--prom and a file of rows both name '%s'; give each its own file", files->prom);
    return output_may_replace(files->prom, &prom_format, error) && output_may_be_saved(files->prom, error);
}

static bool start(struct watch *w, struct error *error)
{
    if (!prober_start(&w->prober, error) || !topology_load(error) || !any_device(error))
        return false;
    w->base = event_base_new();
    if (!w->base)
        return out_of_memory(error);
    return add_events(w, error) && (!w->request->options.listen || start_http(w, error));
}

static enum exit_code watch_until_stopped(struct watch *w)
{
    w->began = now_ns();
    tend(w);
    if (event_base_dispatch(w->base) < 0)
        fail(&w->error, "libevent has failed");
    prober_stop(&w->prober);
    peers_finish(&w->peers);
    record_ended_outages(w);
    record_open_outages(w);
    save_metrics(w);

    const enum exit_code code = tell_summary(w);

    return close_row_files(w, code) && !w->could_not_save ? code : EXIT_FAILED;
}

static void close_events(const struct watch *w)
{
    if (w->http)
        evhttp_free(w->http);
    for (size_t i = 0; i < EVENTS; i++)
        if (w->events[i])
            event_free(w->events[i]);
    if (w->base)
        event_base_free(w->base);
}

enum exit_code watch_run(const struct watch_request *request)
{
    struct watch w = {.request = request,
                      .terminal = files_take_standard_output(&request->files) ? stderr : stdout};
    enum exit_code code = EXIT_USAGE;
    struct error error = {0};

    if (check_request(&w, &error)) {
        if (!start(&w, &error))
            code = EXIT_FAILED;
        else if (open_row_files(&w, request->files.append, &error))
            code = watch_until_stopped(&w);
        close_events(&w);
        prober_close(&w.prober);
    }
    if (error.status != STATUS_OK)
        print_error("%s", error.text);
    buffer_free(&w.metrics);
    peers_close(&w.peers);
    return code;
}
