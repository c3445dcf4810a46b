#include "perftest/roles.h"

#include "perftest/phrases.h"
#include "perftest/translate.h"
#include "run/runner.h"

struct perftest_client {
    struct printer *printer;
    struct error first_error; /* of the first size that gave no row */
};

static bool on_plan(void *context, const struct session *session, struct point *point, struct error *error)
{
    struct printer *printer = ((struct perftest_client *)context)->printer;

    if (!merge_peer_args(printer->args, session->peer_caps.test_args, error) ||
        !translate_drop_inapplicable(printer->args, session, error) ||
        !printer_start_counters(printer, session, error))
        return false;
    *point = translate_point(printer->args, session->ends, point->size);
    return true;
}

static void on_connected(void *context, const struct connected_info *connected_info)
{
    printer_connected(((struct perftest_client *)context)->printer, connected_info);
}

static void on_sample(void *context, double ns)
{
    printer_sample(((struct perftest_client *)context)->printer, ns);
}

static void on_row(void *context, const struct result *result)
{
    struct perftest_client *state = context;
    const struct invocation *in = &state->printer->args->merged;
    const struct row *row = &result->row;
    const bool is_past_the_mtu =
        is_given(in, FLAG_ALL) &&
        (row->point.transport == TRANSPORT_UD || row->point.transport == TRANSPORT_SRD) &&
        state->printer->has_printed;

    /* The engine takes these for rows like any other, but perftest's table has no way to show them. */
    if (row->kind == KIND_POINT &&
        ((row->status == STATUS_UNSUPPORTED && !is_past_the_mtu) || row->status == STATUS_RNR_EXCEEDED))
        error_merge(&state->first_error, &result->measured->error);
    printer_result(state->printer, result);
}

/* Only what the sweep must know beforehand. The rest of each point waits for the server's options and limits.
 */
static bool lay_out_test_sweep(struct test_sweep *test, const struct invocation *in, struct error *error)
{
    const bool endless = is_given(in, FLAG_ENDLESS);
    const char *sizes = is_given(in, FLAG_ALL) ? "2..8M" : text_of(in, FLAG_SIZE);

    test->kind = in->tool->test;
    test->repeat = UNSET;
    test->interval = endless ? or_default(number_of(in, FLAG_DURATION), 5 * SECOND) : UNSET;
    test->accepts_read_back = true;
    text_copy(test->label, sizeof test->label, is_given(in, FLAG_LABEL) ? text_of(in, FLAG_LABEL) : "");
    if (sizes && !sweep_parse(&test->sweep, SETTING_OF(size), sizes, error))
        return false;
    test->sweep.axes[SETTING_OF(size) - settings].preset = is_given(in, FLAG_ALL);
    return sweep_set(&test->sweep, SETTING_OF(op), op_of(in), error) &&
           sweep_set(&test->sweep, SETTING_OF(transport), number_of(in, FLAG_CONNECTION), error) &&
           test_sweep_finalize(test, error);
}

enum exit_code perftest_run_client(struct printer *printer, const struct local_options *local)
{
    const struct invocation *in = &printer->args->merged;
    struct perftest_client state = {.printer = printer};
    const struct observer observer = {.context = &state,
                                      .on_plan = on_plan,
                                      .on_connected = on_connected,
                                      .on_sample = on_sample,
                                      .heading_of = perftest_phrase,
                                      .on_row = on_row};
    struct test_sweep test = {0};
    struct net_options net = net_options_defaults();
    enum exit_code code = EXIT_FAILED;
    char devices[2 * sizeof(struct phrase)] = "";
    struct error error;

    for (size_t i = 0; i < ports_of(in); i++)
        text_append(devices, sizeof devices, "%s%s", i ? "," : "", local->devices[i].text);
    net.hosts = in->host;
    net.sources = local->source;
    net.devices = devices;
    net.server_devices = ports_of(in) > 1 ? ":1,:2" : "";
    net.gpus = local->gpu.text;
    net.cpus = local->cpus;
    net.file = local->file;
    net.port = local->port;
    net.gid_index = local->gid_index;
    net.timeout = local->timeout;
    net.tcp = !uses_rdma_cm(in);
    net.prefer_ipv6 = is_given(in, FLAG_IPV6);
    net.test_args = printer->args->own_text;
    printer_begin(printer);
    if (lay_out_test_sweep(&test, in, &error))
        code = run_test_sweeps(&test, 1, &net, &local->files, &observer);
    else
        print_error("%s", error.text);
    if (code == EXIT_DONE)
        error_merge(&printer->error, &state.first_error);
    sweep_free(&test.sweep);
    return code;
}
