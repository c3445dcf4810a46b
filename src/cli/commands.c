#include "cli/commands.h"

#include "cli/args.h"
#include "cli/cmdline.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "cmd/accept/accept.h"
#include "cmd/check/check.h"
#include "cmd/compare/compare.h"
#include "cmd/devices/devices.h"
#include "cmd/report/report.h"
#include "cmd/tune/tune.h"
#include "run/runner.h"
#include "util/topology.h"
#include "util/wait.h"

#include <string.h>
#include <strings.h>

static enum exit_code refuse(const struct error *error)
{
    print_error("%s", error->text);
    return EXIT_USAGE;
}

static enum exit_code print_any_error(enum exit_code code, const struct error *error)
{
    if (error->status != STATUS_OK)
        print_error("%s", error->text);
    return code;
}

static const char *first_operand(const struct cmdline *cmdline, const char *otherwise)
{
    return operand_count(&cmdline->arguments) ? *operands_of(&cmdline->arguments) : otherwise;
}

static bool take_host(struct cmdline *cmdline, struct error *error)
{
    cmdline->options.net.hosts = first_operand(cmdline, "");
    if (operand_count(&cmdline->arguments) && !*cmdline->options.net.hosts)
        return fail(error, "HOST is empty; leave it out to test this machine's own device");
    if (!far_servers_list(&cmdline->servers, &cmdline->options.launch, &cmdline->options.net, error))
        return false;
    return net_options_are_valid(&cmdline->options.net, error);
}

static const struct net_options *with_carrier(struct net_options *net)
{
    net->tcp = net->tcp || device_lacks_cm(net->devices);
    return net;
}

static enum exit_code run_test(struct cmdline *cmdline)
{
    struct options *options = &cmdline->options;
    struct terminal terminal;
    struct error error;

    if (!take_host(cmdline, &error))
        return refuse(&error);
    if (options->dry_run) {
        dry_run(stdout, cmdline->tests, cmdline->test_count);
        return EXIT_DONE;
    }
    FILE *out = files_take_standard_output(&options->files) ? stderr : stdout;
    const struct observer observer = terminal_observer(&terminal, out, options->quiet);

    stop_signals_init();
    far_servers_start(&cmdline->servers, &options->launch, &options->net);
    if (cmdline->tests->is_searched)
        return tune_run(cmdline->tests, with_carrier(&options->net), &options->files, &observer, out);
    return run_test_sweeps(cmdline->tests, cmdline->test_count, with_carrier(&options->net), &options->files,
                           &observer);
}

static struct mesh_request mesh_request_of(struct cmdline *cmdline)
{
    struct options *options = &cmdline->options;

    return (struct mesh_request){.test = cmdline->tests,
                                 .options = options->mesh,
                                 .net = *with_carrier(&options->net),
                                 .files = options->files,
                                 .launch = options->launch,
                                 .quiet = options->quiet};
}

static enum exit_code run_mesh(struct cmdline *cmdline)
{
    const struct mesh_request request = mesh_request_of(cmdline);

    return mesh_run(&request);
}

static enum exit_code run_accept(struct cmdline *cmdline)
{
    return accept_run(&(struct accept_request){
        .mesh = mesh_request_of(cmdline), .check = cmdline->options.check, .html = cmdline->options.html});
}

static enum exit_code run_watch(struct cmdline *cmdline)
{
    struct options *options = &cmdline->options;

    options->net.hosts = first_operand(cmdline, "");
    stop_signals_init();
    return watch_run(&(struct watch_request){.options = options->watch,
                                             .net = *with_carrier(&options->net),
                                             .files = options->files,
                                             .readers = &options->server,
                                             .quiet = options->quiet});
}

static enum exit_code run_server(struct cmdline *cmdline)
{
    const struct net_options *net = with_carrier(&cmdline->options.net);
    struct server_options *options = &cmdline->options.server;
    struct error error = {0};

    if (!net_options_are_valid(net, &error))
        return refuse(&error);
    options->bind = net->sources;
    options->port = (uint16_t)or_default(net->port, DEFAULT_PORT);
    options->tcp = net->tcp;
    options->key = net->key;
    options->longest_timeout = or_default(net->timeout, DEFAULT_LONGEST_TIMEOUT);
    options->timeout = or_default(net->timeout, DEFAULT_TIMEOUT);
    options->place = (struct placement){net->devices, net->cpus, net->gpus, net->gid_index, false, net->file};
    stop_signals_init();
    struct server *server = topology_load(&error) ? server_open(options, &error) : NULL;
    if (!server)
        return print_any_error(EXIT_FAILED, &error);
    const bool ok = server_run(server);
    server_close(server);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_code run_devices(struct cmdline *cmdline)
{
    struct error error = {0};

    if (operand_count(&cmdline->arguments) && !cmdline->options.as_json) {
        fail(&error, "devices takes no '%.80s'; name a device with --device", first_operand(cmdline, ""));
        return refuse(&error);
    }
    if (cmdline->options.as_json && !output_may_replace(first_operand(cmdline, "-"), &devices_format, &error))
        return refuse(&error);

    const bool ok = devices_show(cmdline->options.net.devices,
                                 cmdline->options.as_json ? first_operand(cmdline, "-") : NULL, &error);
    return print_any_error(ok ? EXIT_DONE : EXIT_FAILED, &error);
}

static enum exit_code run_check(struct cmdline *cmdline)
{
    struct error error;

    if (!take_host(cmdline, &error))
        return refuse(&error);
    stop_signals_init();
    far_servers_start(&cmdline->servers, &cmdline->options.launch, &cmdline->options.net);
    return check_run(&(struct check_request){.options = cmdline->options.check,
                                             .net = *with_carrier(&cmdline->options.net),
                                             .launch = cmdline->options.launch,
                                             .files = cmdline->options.files});
}

static enum exit_code run_report(struct cmdline *cmdline)
{
    struct error error = {0};

    if (!cmdline->options.html) {
        fail(&error, "report needs --html FILE, the page to write");
        return refuse(&error);
    }
    return print_any_error(report_run(operands_of(&cmdline->arguments), operand_count(&cmdline->arguments),
                                      cmdline->options.html, &error),
                           &error);
}

static enum exit_code run_compare(struct cmdline *cmdline)
{
    const char *const *paths = operands_of(&cmdline->arguments);
    struct error error = {0};

    cmdline->options.compare.quiet = cmdline->options.quiet;
    return print_any_error(compare_run(paths, &cmdline->options.compare, stdout, &error), &error);
}

/* clang-format off */
#define RUNS(its_test) .runs_test = true, .test = (its_test), .run = run_test
#define USUAL " device ssh duration repeat strict csv json quiet"

const struct command_spec commands[COMMAND_COUNT] = {
    [COMMAND_BW] = {
        .name = "bw", .purpose = "bandwidth and message rate", RUNS(TEST_BW),
        .operands = "[HOST[,HOST...]]", .most_operands = 1,
        .examples = "  rdmabench bw node2 --ssh\n"
                    "  rdmabench bw node2 --op write,read --size 2..8M --csv sizes.csv\n"
                    "  rdmabench bw node2 --all-rails --min-gbit 90%\n",
        .common = "op size bidirectional verify depth qps threads gpu server-gpu dscp interval min-gbit all-rails" USUAL,
    },
    [COMMAND_LAT] = {
        .name = "lat", .purpose = "round-trip latency and its histogram", RUNS(TEST_LAT),
        .operands = "[HOST[,HOST...]]", .most_operands = 1,
        .examples = "  rdmabench lat node2 --ssh\n"
                    "  rdmabench lat node2 --op read --size 8..4k --histogram buckets.csv\n"
                    "  rdmabench lat node2 --background 1M\n",
        .common = "op size transport background rate events dscp iters max-p50 max-p99 histogram" USUAL,
    },
    [COMMAND_DEPTH] = {
        .name = "depth", .purpose = "the queue depth that a path needs", RUNS(TEST_DEPTH),
        .operands = "[HOST]", .most_operands = 1,
        .examples = "  rdmabench depth node2 --op write,read --size 4k\n"
                    "  rdmabench depth node2 --op send --rx-depth 1..1024\n",
        .common = "op size mix depth rx-depth qps min-gbit min-rate max-p99" USUAL,
    },
    [COMMAND_RNR] = {
        .name = "rnr", .purpose = "what a slow receiver and RNR retries cost", RUNS(TEST_RNR),
        .operands = "[HOST]", .most_operands = 1,
        .examples = "  rdmabench rnr node2\n"
                    "  rdmabench rnr node2 --rx-depth 16 --rnr-timer 10us..1.28ms --rnr-retry 3,7\n",
        .common = "size rate depth qps rx-depth srq srq-size recv-delay rnr-timer rnr-retry" USUAL,
    },
    [COMMAND_LOAD] = {
        .name = "load", .purpose = "latency against offered load", RUNS(TEST_LOAD),
        .operands = "[HOST]", .most_operands = 1,
        .examples = "  rdmabench load node2 --size 4k --arrivals poisson\n"
                    "  rdmabench load node2 --op io-read --max-p99 200us\n"
                    "  rdmabench load node2 --op read --rate 100k..1M+100k\n",
        .common = "op size mix rate arrivals depth qps threads max-p99 max-p999" USUAL,
    },
    [COMMAND_PATHS] = {
        .name = "paths", .purpose = "the slow and dead ones among equal-cost paths", RUNS(TEST_PATHS),
        .operands = "[HOST]", .most_operands = 1,
        .examples = "  rdmabench paths node2\n"
                    "  rdmabench paths node2 --flows 256 --dscp 26 --csv paths.csv\n",
        .common = "flows size dscp flow-label" USUAL,
    },
    [COMMAND_CONNECT] = {
        .name = "connect", .purpose = "rdma_cm connections a second, and the time of each step", RUNS(TEST_CONNECT),
        .operands = "[HOST]", .most_operands = 1,
        .examples = "  rdmabench connect node2\n"
                    "  rdmabench connect node2 --depth 1..32 --histogram steps.csv\n",
        .common = "depth iters min-rate max-p99 histogram" USUAL,
    },
    [COMMAND_REGISTER] = {
        .name = "register", .purpose = "the time to register and deregister memory", RUNS(TEST_REGISTER),
        .examples = "  rdmabench register --size 4k..1G --hugepages=0,1\n"
                    "  rdmabench register --gpu near --size 1M,1G\n",
        .common = "size hugepages odp gpu iters histogram" USUAL,
    },
    [COMMAND_TUNE] = {
        .name = "tune", .purpose = "the settings that give the highest rate within the thresholds", RUNS(TEST_BW),
        .add_presets = tune_add_presets, .operands = "[HOST]", .most_operands = 1,
        .examples = "  rdmabench tune node2 --size 64\n"
                    "  rdmabench tune node2 --op read --size 4k --max-p99 20us --threads 1,2\n",
        .common = "op size mix depth qps threads batch signal-every inline verbs max-p99" USUAL,
    },
    [COMMAND_MESH] = {
        .name = "mesh", .purpose = "many hosts at once", .run = run_mesh,
        .runs_test = true, .test = TEST_BW, .is_job = true, .operands = "[bw|lat]", .most_operands = 1,
        .examples = "  rdmabench mesh --hosts 'node[01-16]' --csv mesh.csv\n"
                    "  srun --ntasks-per-node=1 rdmabench mesh --pattern incast --size 4k,1M\n"
                    "  mpirun --map-by ppr:2:node --bind-to none rdmabench mesh lat --device mlx5_0,mlx5_1\n",
        .common = "hosts pattern groups tolerance collective transfer op size qps dscp min-gbit" USUAL,
    },
    [COMMAND_WATCH] = {
        .name = "watch", .purpose = "loss and outages on the way to standing servers, until stopped", .run = run_watch,
        .operands = "HOST[,HOST...]", .least_operands = 1, .most_operands = 1,
        .examples = "  rdmabench watch 'node[01-16]' --listen :9743\n"
                    "  rdmabench watch node2 --dscp 26 --duration 600s --csv outages.csv\n",
    },
    [COMMAND_SERVER] = {
        .name = "server", .purpose = "serve clients until stopped", .run = run_server,
        .examples = "  rdmabench server\n"
                    "  rdmabench server --allow 10.1.0.0/16 --max-memory 4G\n",
    },
    [COMMAND_DEVICES] = {
        .name = "devices", .purpose = "devices, ports, addresses and limits", .run = run_devices,
        .operands = "[FILE]", .most_operands = 1,
        .examples = "  rdmabench devices\n"
                    "  rdmabench devices --device mlx5_0\n"
                    "  rdmabench devices --json\n",
    },
    [COMMAND_CHECK] = {
        .name = "check", .purpose = "whether this host, and the path to HOST, is fit to measure", .run = run_check,
        .operands = "[HOST]", .most_operands = 1,
        .examples = "  rdmabench check\n"
                    "  rdmabench check node2\n"
                    "  rdmabench check --expect ports=8,gbit=400 --strict\n",
    },
    [COMMAND_ACCEPT] = {
        .name = "accept", .purpose = "which ports, hosts and links of a cluster to repair", .run = run_accept,
        .runs_test = true, .test = TEST_BW, .is_job = true,
        .only_settings = "op size qps threads depth duration mtu tos sl pkey-index",
        .examples = "  rdmabench accept --hosts 'node[001-512]' --suspects repair.csv\n"
                    "  srun --ntasks-per-node=1 rdmabench accept --expect ports=8,gbit=400 --html cluster.html\n",
        .common = "hosts expect groups suspects html csv strict loopback dscp device tolerance",
    },
    [COMMAND_REPORT] = {
        .name = "report", .purpose = "one page of charts from result files", .run = run_report,
        .operands = "FILE.csv...", .least_operands = 1, .most_operands = SIZE_MAX, .reads_operands = true,
        .examples = "  rdmabench report sizes.csv buckets.csv --html sizes.html\n",
    },
    [COMMAND_COMPARE] = {
        .name = "compare", .purpose = "what changed beyond noise", .run = run_compare,
        .operands = "OLD.csv NEW.csv", .least_operands = 2, .most_operands = 2, .reads_operands = true,
        .examples = "  rdmabench compare before.csv after.csv --tolerance 3\n"
                    "  rdmabench compare last-week.csv tonight.csv --strict --tolerance p99=20\n",
    },
};
/* clang-format on */

int64_t command_named(const char *name)
{
    for (int64_t i = 0; i < COMMAND_COUNT; i++)
        if (!strcasecmp(commands[i].name, name))
            return i;
    return UNSET;
}

static bool has_its_operands(const struct cmdline *cmdline, struct error *error)
{
    const struct command_spec *spec = &commands[cmdline->command];
    const size_t count = operand_count(&cmdline->arguments);

    if (count < spec->least_operands)
        return fail(error, "%s needs %s", spec->name, spec->operands);
    if (count > spec->most_operands)
        return fail(error,
                    "'%.80s' is one word too many for '%s %s'; a list has commas "
                    "and no spaces, and a switch is set as --srq=1",
                    operands_of(&cmdline->arguments)[spec->most_operands], spec->name,
                    spec->operands ? spec->operands : "[OPTION...]");
    return true;
}

static bool check_not_overwritten(const struct options *options, const char *input, struct error *error)
{
    const struct file_names *files = &options->files;
    const char *const outputs[] = {files->csv,  files->json,   files->histogram,
                                   files->prom, options->html, options->compare.json};
    const char *const path = input && !strcmp(input, "-") ? "/dev/stdin" : input;

    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        if (is_same_file(outputs[i], path))
            return fail(error,
                        "%s is an input of this command, and would be overwritten; name another output",
                        outputs[i]);
    return true;
}

static bool check_inputs(const struct cmdline *cmdline, struct error *error)
{
    const struct options *options = &cmdline->options;

    for (size_t i = 0; commands[cmdline->command].reads_operands && i < operand_count(&cmdline->arguments);
         i++)
        if (!check_not_overwritten(options, operands_of(&cmdline->arguments)[i], error))
            return false;
    return check_not_overwritten(options, options->plan, error) &&
           check_not_overwritten(options, options->net.file.path, error) &&
           check_not_overwritten(options, options->net.key_file, error) &&
           check_not_overwritten(options, options->mesh.groups, error);
}

static enum exit_code read_and_run(struct cmdline *cmdline, enum command command, int count,
                                   char *const *words)
{
    struct error error;
    const bool was_read = cmdline_read(cmdline, command, count, words, &error);
    const bool prints = !commands[command].is_job || launch_is_first(&cmdline->options.launch);

    if (was_read && cmdline->arguments.wants_help) {
        if (prints)
            help_command(stdout, command, cmdline->arguments.wants_all_help);
        return EXIT_DONE;
    }
    if (!was_read || !has_its_operands(cmdline, &error) || !check_inputs(cmdline, &error))
        return commands[command].is_job ? mesh_refuse(&cmdline->options.launch, &error) : refuse(&error);
    if (prints)
        cmdline_warn(cmdline);
    return commands[command].run(cmdline);
}

enum exit_code command_run(enum command command, int count, char *const *words)
{
    struct cmdline cmdline;
    const enum exit_code code = read_and_run(&cmdline, command, count, words);

    cmdline_free(&cmdline);
    return code;
}
