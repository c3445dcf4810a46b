#include "perftest/roles.h"

#include "perftest/translate.h"
#include "sweep/runner.h"

struct caller_state {
    struct printer *printer;
    struct error shortfall; /* of the first size that gave no row */
};

static bool adapt(void *context, const struct session *session, struct point *point, struct error *error)
{
    struct printer *printer = ((struct caller_state *)context)->printer;

    if (!deal_meet(printer->deal, session->peer_caps.test_args, error) ||
        !deal_fit(printer->deal, session, error) || !printer_watch(printer, session, error))
        return false;
    *point = deal_point(printer->deal, session->ends, point->size);
    return true;
}

static void connected(void *context, const struct connected_info *connected_info)
{
    printer_connected(((struct caller_state *)context)->printer, connected_info);
}

static void take_sample(void *context, double ns)
{
    printer_sample(((struct caller_state *)context)->printer, ns);
}

static void take_result(void *context, const struct result *result)
{
    struct caller_state *state = context;
    const struct invocation *in = &state->printer->deal->joint;
    const struct row *row = &result->row;
    const bool is_past_the_mtu =
        is_given(in, FLAG_ALL) && row->point.transport == TRANSPORT_UD && state->printer->has_printed;

    /* The engine takes these for rows like any other, but perftest's table has no way to show them. */
    if (row->kind == KIND_POINT &&
        ((row->status == STATUS_UNSUPPORTED && !is_past_the_mtu) || row->status == STATUS_RNR_EXCEEDED))
        error_merge(&state->shortfall, &result->measured->error);
    printer_result(state->printer, result);
}

/* Only what the study must know beforehand. The rest of each point waits for the server's options and limits.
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

enum exit_code perftest_call(struct printer *printer, const struct station *station)
{
    const struct invocation *in = &printer->deal->joint;
    struct caller_state state = {.printer = printer};
    const struct observer observer = {.context = &state,
                                      .on_plan = adapt,
                                      .on_connected = connected,
                                      .on_sample = take_sample,
                                      .on_row = take_result};
    struct test_sweep test = {0};
    struct net_options net = net_options_defaults();
    enum exit_code code = EXIT_FAILED;
    char devices[2 * sizeof(struct phrase)] = "";
    struct error error;

    for (size_t i = 0; i < ports_of(in); i++)
        text_append(devices, sizeof devices, "%s%s", i ? "," : "", station->devices[i].text);
    net.hosts = in->host;
    net.sources = station->source;
    net.devices = devices;
    net.server_devices = ports_of(in) > 1 ? ":1,:2" : "";
    net.gpus = station->gpu.text;
    net.cpus = station->cpus;
    net.port = station->port;
    net.gid_index = station->gid_index;
    net.timeout = station->timeout;
    net.tcp = !uses_rdma_cm(in);
    net.prefer_ipv6 = is_given(in, FLAG_IPV6);
    net.test_args = printer->deal->terms;
    printer_begin(printer);
    if (lay_out_test_sweep(&test, in, &error))
        code = run_test_sweeps(&test, 1, &net, &station->files, &observer);
    else
        print_error("%s", error.text);
    if (code == EXIT_DONE)
        error_merge(&printer->error, &state.shortfall);
    sweep_free(&test.sweep);
    return code;
}
