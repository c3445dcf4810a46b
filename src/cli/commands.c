#include "cli/commands.h"

#include "cli/args.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "cmd/check/check.h"
#include "cmd/compare/compare.h"
#include "cmd/devices/devices.h"
#include "cmd/mesh/job.h"
#include "cmd/report/report.h"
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
    const struct observer observer =
        terminal_observer(&terminal, files_take_standard_output(&options->files) ? stderr : stdout);
    stop_signals_init();
    return run_test_sweeps(cmdline->tests, cmdline->test_count, with_carrier(&options->net), &options->files,
                           &observer);
}

static enum exit_code run_mesh(struct cmdline *cmdline)
{
    struct options *options = &cmdline->options;

    return mesh_run(&(struct mesh_request){cmdline->tests, options->mesh, *with_carrier(&options->net),
                                           options->files, options->launch});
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
    options->key_file = net->key_file;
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

    return print_any_error(compare_run(paths, &cmdline->options.compare, stdout, &error), &error);
}

/* clang-format off */
const struct command_spec commands[COMMAND_COUNT] = {
    {"bw", "[HOST[,HOST...]]", "bandwidth and message rate", 0, 1,
     "  rdmabench bw node2\n"
     "  rdmabench bw node2 --op write,read --size 2..8M --csv sizes.csv\n"
     "  rdmabench bw node2 --all-rails --min-gbit 90%\n", run_test},
    {"lat", "[HOST[,HOST...]]", "round-trip latency and its histogram", 0, 1,
     "  rdmabench lat node2\n"
     "  rdmabench lat node2 --op read --size 8..4k --histogram buckets.csv\n"
     "  rdmabench lat node2 --background 1M\n", run_test},
    {"depth", "[HOST]", "the queue depth that a path needs", 0, 1,
     "  rdmabench depth node2 --op write,read --size 4k\n"
     "  rdmabench depth node2 --op send --rx-depth 1..1024\n", run_test},
    {"rnr", "[HOST]", "what a slow receiver and RNR retries cost", 0, 1,
     "  rdmabench rnr node2\n"
     "  rdmabench rnr node2 --rx-depth 16 --rnr-timer 10us..1.28ms --rnr-retry 3,7\n", run_test},
    {"load", "[HOST]", "latency against offered load", 0, 1,
     "  rdmabench load node2 --size 4k --arrivals poisson\n"
     "  rdmabench load node2 --op read --rate 100k..1M+100k\n", run_test},
    {"paths", "[HOST]", "the slow and dead ones among equal-cost paths", 0, 1,
     "  rdmabench paths node2\n"
     "  rdmabench paths node2 --flows 256 --dscp 26 --csv paths.csv\n", run_test},
    {"connect", "[HOST]", "rdma_cm connections a second, and the time of each step", 0, 1,
     "  rdmabench connect node2\n"
     "  rdmabench connect node2 --depth 1..32 --histogram steps.csv\n", run_test},
    {"register", "", "the time to register and deregister memory", 0, 0,
     "  rdmabench register --size 4k..1G --hugepages=0,1\n"
     "  rdmabench register --gpu near --size 1M,1G\n", run_test},
    {"mesh", "[bw|lat]", "many hosts at once, under mpirun or srun", 0, 1,
     "  srun --mpi=pmix --ntasks-per-node=1 rdmabench mesh --csv mesh.csv\n"
     "  mpirun --map-by ppr:2:node --bind-to none rdmabench mesh lat --device mlx5_0,mlx5_1\n"
     "  srun --mpi=pmix rdmabench mesh --pattern incast --size 4k,1M\n", run_mesh},
    {"server", "", "serve clients until stopped", 0, 0,
     "  rdmabench server\n"
     "  rdmabench server --allow 10.1.0.0/16 --max-memory 4G\n", run_server},
    {"devices", "[FILE]", "devices, ports, addresses and limits", 0, 1,
     "  rdmabench devices\n"
     "  rdmabench devices --device mlx5_0\n"
     "  rdmabench devices --json\n", run_devices},
    {"check", "[HOST]", "whether this host, and the path to HOST, is fit to measure", 0, 1,
     "  rdmabench check\n"
     "  rdmabench check node2\n", run_check},
    {"report", "FILE.csv...", "one page of charts from result files", 1, SIZE_MAX,
     "  rdmabench report sizes.csv buckets.csv --html sizes.html\n", run_report},
    {"compare", "OLD.csv NEW.csv", "what changed beyond noise", 2, 2,
     "  rdmabench compare before.csv after.csv --tolerance 3\n"
     "  rdmabench compare last-week.csv tonight.csv --strict --tolerance p99=20\n", run_compare},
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
                    *spec->operands ? spec->operands : "[OPTION...]");
    return true;
}

static bool check_not_overwritten(const struct options *options, const char *input, struct error *error)
{
    const struct file_names *files = &options->files;
    const char *const outputs[] = {files->csv, files->json, files->histogram, files->prom, options->html};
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

    for (size_t i = 0; cmdline->command == COMMAND_REPORT && i < operand_count(&cmdline->arguments); i++)
        if (!check_not_overwritten(options, operands_of(&cmdline->arguments)[i], error))
            return false;
    return check_not_overwritten(options, options->plan, error) &&
           check_not_overwritten(options, options->net.file.path, error) &&
           check_not_overwritten(options, options->mesh.groups, error);
}

static enum exit_code read_and_run(struct cmdline *cmdline, enum command command, int count,
                                   char *const *words)
{
    const bool prints = command != COMMAND_MESH || job_rank_is_first();
    struct error error;
    const bool was_read = cmdline_read(cmdline, command, count, words, &error);

    if (was_read && cmdline->arguments.wants_help) {
        if (prints)
            help_command(stdout, command);
        return EXIT_DONE;
    }
    if (!was_read || !has_its_operands(cmdline, &error) || !check_inputs(cmdline, &error))
        return command == COMMAND_MESH ? mesh_refuse(&error) : refuse(&error);
    if (prints) {
        warn_of_ambiguous_values(&cmdline->plan.arguments, cmdline->options.plan);
        warn_of_ambiguous_values(&cmdline->arguments, NULL);
    }
    return commands[command].run(cmdline);
}

enum exit_code command_run(enum command command, int count, char *const *words)
{
    struct cmdline cmdline;
    const enum exit_code code = read_and_run(&cmdline, command, count, words);

    cmdline_free(&cmdline);
    return code;
}
