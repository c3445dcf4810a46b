#include "perftest/perftest.h"

#include "perftest/json.h"
#include "perftest/roles.h"
#include "perftest/usage.h"
#include "util/clock.h"
#include "util/wait.h"

#include <numa.h>

bool perftest_has(const char *name)
{
    return tool_named(name);
}

void perftest_help(const char *name)
{
    usage_print(tool_named(name), stdout);
}

static const char *text_or_empty(const struct invocation *in, enum flag_id id)
{
    return is_given(in, id) ? text_of(in, id) : "";
}

/* With rdma_cm the address decides the GID, and the port unless one is named. */
static struct station station_of(const struct invocation *in)
{
    const char *device = text_or_empty(in, FLAG_DEVICE);
    const int64_t port =
        ports_of(in) > 1 ? 1 : or_default(number_of(in, FLAG_IB_PORT), uses_rdma_cm(in) ? UNSET : 1);

    return (struct station){
        .devices = {port == UNSET ? phrase("%s", device) : phrase("%s:%d", device, (int)port),
                    phrase("%s:2", device)},
        .gpu = is_given(in, FLAG_CUDA) ? phrase("%d", (int)number_of(in, FLAG_CUDA))
                                       : phrase("%s", text_or_empty(in, FLAG_CUDA_BUS)),
        .source = text_or_empty(in, FLAG_SOURCE),
        .cpus = text_or_empty(in, FLAG_CORES),
        .port = or_default(number_of(in, FLAG_PORT), PERFTEST_PORT),
        .gid_index = uses_rdma_cm(in) ? UNSET : number_of(in, FLAG_GID_INDEX),
        .timeout = number_of(in, FLAG_TIMEOUT),
        .files = {text_of(in, FLAG_CSV), text_of(in, FLAG_JSON), text_of(in, FLAG_HISTOGRAM),
                  text_of(in, FLAG_PROM), is_given(in, FLAG_APPEND)},
    };
}

/* As numactl would. The engine keeps to the affinity and the memory policy that it finds. */
static bool move_to_node(int64_t node, struct error *error)
{
    if (node == UNSET)
        return true;
    if (numa_available() < 0 || node > numa_max_node() ||
        !numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node) || numa_run_on_node((int)node))
        return fail(error, "--numa_node=%d is not a node that this process may run on; numactl -H lists them",
                    (int)node);
    numa_set_preferred((int)node);
    return true;
}

static bool can_write(const char *path, struct error *error)
{
    struct out_file sink;

    return out_file_open(&sink, path, false, error) && out_file_close(&sink, error);
}

static void linger(int64_t time)
{
    for (const int64_t end = now_ns() + time; now_ns() < end && !stop_requested();)
        sleep_on_one(-1, 0, end);
}

static enum exit_code run_test(struct deal *deal)
{
    const struct invocation *in = &deal->joint;
    const struct station station = station_of(in);
    const bool yields = files_take_standard_output(&station.files) || is_standard_output(out_json_path(in));
    struct printer printer = {.deal = deal, .out = yields ? stderr : stdout};

    stop_signals_init();
    const enum exit_code code =
        (side_of(in) == SIDE_CLIENT ? perftest_call : perftest_serve)(&printer, &station);
    const bool passed = printer_end(&printer);
    linger(number_of(in, FLAG_WAIT));
    if (code == EXIT_INTERRUPTED) {
        print_error("interrupted before the end of the run");
        return code;
    }
    return code == EXIT_DONE && passed ? EXIT_DONE : EXIT_FAILED;
}

/* perftest exits with 1 after --help and --version, and after wrong usage too. */
enum exit_code perftest_run(int count, char *const *words)
{
    struct deal deal = {0};
    const struct invocation *in = &deal.own;
    struct error error;
    const bool understood = invocation_read(&deal.own, count, words, &error);

    if (is_given(in, FLAG_LIST)) {
        usage_list(stdout);
        return EXIT_DONE;
    }
    if (is_given(in, FLAG_HELP))
        usage_print(in->tool, stdout);
    else if (is_given(in, FLAG_VERSION))
        puts("Version: 6.29");
    else if (understood && deal_open(&deal, &error) && move_to_node(number_of(in, FLAG_NODE), &error) &&
             can_write(out_json_path(in), &error))
        return run_test(&deal);
    else
        print_error("%s", error.text);
    return EXIT_FAILED;
}
