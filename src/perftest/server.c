#include "perftest/roles.h"

#include "perftest/translate.h"
#include "server/server.h"
#include "util/topology.h"
#include "util/wait.h"
#include "verbs/rlimits.h"

#include <stdlib.h>
#include <string.h>

struct service {
    struct printer *printer;
    struct files files;
    struct result result;
    int64_t points[2]; /* on each port */
    struct observer observer;
};

static bool accepts(void *context, const char *heard, struct error *error)
{
    struct service *service = context;

    return deal_meet(service->printer->deal, heard, error);
}

static bool is_ready(void *context, const struct session *session, struct error *error)
{
    struct service *service = context;
    struct printer *printer = service->printer;

    const bool ok = deal_fit(printer->deal, session, error) && printer_watch(printer, session, error);
    /* The client makes the point; this is for the notices about this end's options. */
    if (ok)
        deal_point(printer->deal, session->ends, UNSET);
    return ok;
}

static void connected(void *context, const struct connected_info *connected_info)
{
    struct service *service = context;

    printer_connected(service->printer, connected_info);
}

static void take_interval(void *context, const struct session *session, const struct point_result *interval)
{
    struct service *service = context;
    struct figures figures;

    if (figures_of_server_interval(&figures, interval))
        printer_figures(service->printer, session, &figures);
}

static void save(struct service *service, const struct session *session)
{
    const struct invocation *in = &service->printer->deal->joint;
    struct result *result = &service->result;
    struct row *row = &result->row;

    row->point_number = ++service->points[session->port.name.number == 2];
    row->repeat = 1;
    text_copy(row->rail, sizeof row->rail, ports_of(in) > 1 ? row->server_device : "");
    text_copy(row->label, sizeof row->label, is_given(in, FLAG_LABEL) ? text_of(in, FLAG_LABEL) : "");
    files_add_row(&service->files, row, ports_of(in) > 1 ? NULL : &result->histogram);
    files_add_summary(&service->files, row, &result->histogram);
}

static void take_point(void *context, const struct session *session, const struct point_result *measured)
{
    struct service *service = context;

    if (point_is_cooling_down(&measured->point))
        return;
    result_make(&service->result, session, measured, KIND_POINT);
    save(service, session);
    printer_result(service->printer, &service->result);
    if (service->result.row.status != STATUS_OK && measured->error.status == STATUS_OK)
        fail(&service->printer->error, "%s", service->result.row.error);
}

static struct server_options options_for(struct service *service, const struct station *station,
                                         const char *device)
{
    const struct deal *deal = service->printer->deal;
    const struct invocation *in = &deal->joint;
    struct server_options options = server_defaults();

    options.bind = station->source;
    options.port = (uint16_t)station->port;
    options.tcp = !uses_rdma_cm(in);
    options.once = options.quiet = true;
    options.max_memory = (int64_t)physical_memory();
    options.max_clients = (int64_t)ports_of(in);
    options.timeout = or_default(station->timeout, DEFAULT_TIMEOUT);
    options.place = (struct placement){device, station->cpus, station->gpu.text, station->gid_index,
                                       is_given(in, FLAG_IPV6)};
    options.test_args = deal->terms;
    options.refusals_are_faults = true;
    service->observer = (struct observer){.context = service,
                                          .on_peer_args = accepts,
                                          .on_session = is_ready,
                                          .on_connected = connected,
                                          .on_interval = take_interval,
                                          .on_point_served = take_point};
    options.observer = &service->observer;
    return options;
}

/* False with no error if the server has told the cause. */
static bool serve_one(struct service *service, const struct station *station, struct error *error)
{
    struct phrase device = station->devices[0];

    if (ports_of(&service->printer->deal->joint) > 1)
        device.text[strcspn(device.text, ":")] = '\0';
    const struct server_options options = options_for(service, station, device.text);
    struct server *server = topology_load(error) ? server_open(&options, error) : NULL;
    if (!server)
        return false;
    printer_begin(service->printer);
    const bool ok = server_run(server);
    server_close(server);
    return ok && (service->points[0] || service->points[1] || stop_requested() ||
                  fail(error, "the client left without running the test; its output has the cause"));
}

enum exit_code perftest_serve(struct printer *printer, const struct station *station)
{
    struct service *service = calloc(1, sizeof *service);
    struct error *error = &printer->error, other = {0};
    bool ok = (service || out_of_memory(error)) && files_open(&service->files, &station->files, error);

    if (ok) {
        service->printer = printer;
        ok = serve_one(service, station, &other);
        error_merge(error, &other);
        files_close(&service->files, &other);
        error_merge(error, &other);
    }
    free(service);
    return stop_requested() ? EXIT_INTERRUPTED : ok ? EXIT_DONE : EXIT_FAILED;
}
