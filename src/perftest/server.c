#include "perftest/roles.h"

#include "perftest/translate.h"
#include "server/server.h"
#include "util/topology.h"
#include "util/wait.h"
#include "verbs/rlimits.h"

#include <stdlib.h>
#include <string.h>

struct perftest_server {
    struct printer *printer;
    struct files files;
    struct result result;
    int64_t points[2]; /* on each port */
    struct observer observer;
};

static bool on_peer_args(void *context, const char *peer_text, struct error *error)
{
    struct perftest_server *state = context;

    return merge_peer_args(state->printer->args, peer_text, error);
}

static bool on_session(void *context, const struct session *session, struct error *error)
{
    struct perftest_server *state = context;
    struct printer *printer = state->printer;

    const bool ok = translate_drop_inapplicable(printer->args, session, error) &&
                    printer_start_counters(printer, session, error);
    /* The client makes the point; this is for the notices about this end's options. */
    if (ok)
        translate_point(printer->args, session->ends, UNSET);
    return ok;
}

static void on_connected(void *context, const struct connected_info *connected_info)
{
    struct perftest_server *state = context;

    printer_connected(state->printer, connected_info);
}

static void on_interval(void *context, const struct session *session, const struct point_result *interval)
{
    struct perftest_server *state = context;
    struct table_row figures;

    if (figures_of_server_interval(&figures, interval))
        printer_figures(state->printer, session, &figures);
}

static void save(struct perftest_server *state, const struct session *session)
{
    const struct invocation *in = &state->printer->args->merged;
    struct result *result = &state->result;
    struct row *row = &result->row;

    row->point_number = ++state->points[session->port.name.number == 2];
    row->repeat = 1;
    text_copy(row->rail, sizeof row->rail, ports_of(in) > 1 ? row->server_device : "");
    text_copy(row->label, sizeof row->label, is_given(in, FLAG_LABEL) ? text_of(in, FLAG_LABEL) : "");
    files_add_row(&state->files, row, ports_of(in) > 1 ? NULL : &result->histogram);
    files_add_summary(&state->files, row, &result->histogram);
}

static void on_point_served(void *context, const struct session *session, const struct point_result *measured)
{
    struct perftest_server *state = context;

    if (point_is_cooling_down(&measured->point))
        return;
    result_make(&state->result, session, measured, KIND_POINT);
    save(state, session);
    printer_result(state->printer, &state->result);
    if (state->result.row.status != STATUS_OK && measured->error.status == STATUS_OK)
        fail(&state->printer->error, "%s", state->result.row.error);
}

static struct server_options options_for(struct perftest_server *state, const struct local_options *local,
                                         const char *device)
{
    const struct merged_args *args = state->printer->args;
    const struct invocation *in = &args->merged;
    struct server_options options = server_defaults();

    options.bind = local->source;
    options.port = (uint16_t)local->port;
    options.tcp = !uses_rdma_cm(in);
    options.once = options.quiet = true;
    options.max_memory = (int64_t)physical_memory();
    options.max_clients = (int64_t)ports_of(in);
    options.timeout = or_default(local->timeout, DEFAULT_TIMEOUT);
    options.place = (struct placement){
        device, local->cpus, local->gpu.text, local->gid_index, is_given(in, FLAG_IPV6), local->file};
    options.test_args = args->own_text;
    options.refusals_are_faults = true;
    state->observer = (struct observer){.context = state,
                                        .on_peer_args = on_peer_args,
                                        .on_session = on_session,
                                        .on_connected = on_connected,
                                        .on_interval = on_interval,
                                        .on_point_served = on_point_served};
    options.observer = &state->observer;
    return options;
}

/* False with no error if the server has printed the cause. */
static bool serve_one(struct perftest_server *state, const struct local_options *local, struct error *error)
{
    struct phrase device = local->devices[0];

    if (ports_of(&state->printer->args->merged) > 1)
        device.text[strcspn(device.text, ":")] = '\0';
    if (!topology_load(error))
        return false;
    const struct server_options options = options_for(state, local, device.text);
    struct server *server = server_open(&options, error);
    if (!server)
        return false;
    printer_begin(state->printer);
    const bool ok = server_run(server);
    server_close(server);
    return ok;
}

static bool serve_with_files(struct perftest_server *state, const struct local_options *local)
{
    struct error *first_error = &state->printer->error;
    struct error error = {0};

    if (!files_open(&state->files, &local->files, first_error))
        return false;
    const bool ok = serve_one(state, local, &error);
    error_merge(first_error, &error);
    state->files.outcome = ok && first_error->status == STATUS_OK ? EXIT_DONE : EXIT_FAILED;
    files_close(&state->files, &error);
    error_merge(first_error, &error);
    return ok;
}

enum exit_code perftest_run_server(struct printer *printer, const struct local_options *local)
{
    struct perftest_server *state = calloc(1, sizeof *state);

    if (!state) {
        out_of_memory(&printer->error);
        return EXIT_FAILED;
    }
    state->printer = printer;
    const bool ok = serve_with_files(state, local);
    free(state);
    if (stop_requested())
        return EXIT_INTERRUPTED;
    return ok ? EXIT_DONE : EXIT_FAILED;
}
