#include "perftest/perftest.h"

#include "mem/gpu.h"
#include "perftest/json.h"
#include "perftest/phrases.h"
#include "perftest/roles.h"
#include "perftest/usage.h"
#include "util/clock.h"
#include "util/wait.h"
#include "verbs/port.h"

#include <numa.h>

bool perftest_has(const char *name)
{
    return tool_in_name(name);
}

void perftest_help(const char *name)
{
    usage_print(tool_in_name(name), stdout);
}

static const char *text_or_empty(const struct invocation *in, enum flag_id id)
{
    return is_given(in, id) ? text_of(in, id) : "";
}

static struct phrase gpu_of(const struct invocation *in)
{
    const char *suffix = is_given(in, FLAG_DMABUF) || is_given(in, FLAG_ROCM_DMABUF) ? GPU_DMA_BUF_ONLY : "";

    if (is_given(in, FLAG_ROCM))
        return phrase("rocm:%d%s", (int)number_of(in, FLAG_ROCM), suffix);
    if (is_given(in, FLAG_CUDA))
        return phrase("cuda:%d%s", (int)number_of(in, FLAG_CUDA), suffix);
    return is_given(in, FLAG_CUDA_BUS) ? phrase("cuda:%s%s", text_of(in, FLAG_CUDA_BUS), suffix)
                                       : (struct phrase){""};
}

/* With rdma_cm the address decides the GID, and the port unless one is named. */
static struct local_options local_options_of(const struct invocation *in)
{
    const char *device = text_or_empty(in, FLAG_DEVICE);
    const int64_t port =
        ports_of(in) > 1 ? 1 : or_default(number_of(in, FLAG_IB_PORT), uses_rdma_cm(in) ? UNSET : 1);

    return (struct local_options){
        .devices = {port == UNSET ? phrase("%s", device) : phrase("%s:%d", device, (int)port),
                    phrase("%s:2", device)},
        .gpu = gpu_of(in),
        .file = {text_or_empty(in, FLAG_MMAP), or_default(number_of(in, FLAG_MMAP_OFFSET), 0)},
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

static void wait_before_exit(int64_t time)
{
    const int64_t end = now_ns() + time;

    while (now_ns() < end && !stop_requested())
        sleep_on_one(-1, 0, end);
}

static enum exit_code run_test(struct merged_args *args)
{
    const struct invocation *in = &args->merged;
    const struct local_options local = local_options_of(in);
    const bool stdout_is_taken =
        files_take_standard_output(&local.files) || is_standard_output(out_json_path(in));
    struct printer printer = {.args = args, .out = stdout_is_taken ? stderr : stdout};

    cite_options_of(&args->own);
    stop_signals_init();
    const enum exit_code code = side_of(in) == SIDE_CLIENT ? perftest_run_client(&printer, &local)
                                                           : perftest_run_server(&printer, &local);
    const bool passed = printer_end(&printer);
    cite_options_of(NULL);
    wait_before_exit(number_of(in, FLAG_WAIT));
    if (code == EXIT_INTERRUPTED) {
        print_error("interrupted before the end of the run");
        return code;
    }
    return code == EXIT_DONE && passed ? EXIT_DONE : EXIT_FAILED;
}

/* Each role checks its first port before it waits for the peer. */
static bool has_second_port(const struct invocation *in, struct error *error)
{
    struct port port;

    if (!port_open(&port, local_options_of(in).devices[1].text, error))
        return false;
    port_close(&port);
    return true;
}

static bool prepare(struct merged_args *args, struct error *error)
{
    if (!merge_init(args, error))
        return false;
    if (uses_rdma_cm(&args->own) && device_lacks_cm(text_or_empty(&args->own, FLAG_DEVICE)))
        return fail(error, "EFA has no rdma_cm; leave out -R and -z");
    if (ports_of(&args->own) > 1 && !has_second_port(&args->own, error))
        return false;
    if (!move_to_node(number_of(&args->own, FLAG_NODE), error))
        return false;
    return out_json_may_be_saved(&args->own, error);
}

/* perftest exits with 1 after --help and --version, and after wrong usage too. */
enum exit_code perftest_run(int count, char *const *words)
{
    struct merged_args args = {0};
    const struct invocation *in = &args.own;
    struct error error;
    const bool understood = invocation_read(&args.own, count, words, &error);

    if (is_given(in, FLAG_LIST)) {
        usage_list(stdout);
        return EXIT_DONE;
    }
    if (is_given(in, FLAG_HELP)) {
        usage_print(in->tool, stdout);
        return EXIT_FAILED;
    }
    if (is_given(in, FLAG_VERSION)) {
        puts("Version: 6.29");
        return EXIT_FAILED;
    }
    if (!understood || !prepare(&args, &error)) {
        print_error_as(perftest_phrase(&error), "%s", error.text);
        return EXIT_FAILED;
    }
    return run_test(&args);
}
