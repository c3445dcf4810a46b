#include "cli/commands.h"

#include "cli/dry_run.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "cmd/check/check.h"
#include "cmd/devices/devices.h"
#include "cmd/mesh/job.h"
#include "cmd/report/review.h"
#include "sweep/runner.h"
#include "util/topology.h"
#include "util/wait.h"

#include <strings.h>

static enum exit_code refuse(const struct error *error)
{
    complain("%s", error->text);
    return EXIT_USAGE;
}

static enum exit_code told(enum exit_code code, const struct error *error)
{
    if (error->status != STATUS_OK)
        complain("%s", error->text);
    return code;
}

static const char *first_operand(const struct form *form, const char *otherwise)
{
    return operand_count(&form->arguments) ? *operands_of(&form->arguments) : otherwise;
}

static bool take_host(struct form *form, struct error *error)
{
    form->choices.reach.hosts = first_operand(form, "");
    if (operand_count(&form->arguments) && !*form->choices.reach.hosts)
        return fail(error, "HOST is empty; leave it out to test this machine's own device");
    return reach_is_valid(&form->choices.reach, error);
}

static enum exit_code run_test(struct form *form)
{
    const struct choices *choices = &form->choices;
    struct table table;
    struct error error;

    if (!take_host(form, &error))
        return refuse(&error);
    if (choices->dry_run) {
        dry_run(stdout, form->studies, form->study_count);
        return EXIT_DONE;
    }
    const struct screen screen =
        table_screen(&table, files_take_standard_output(&choices->files) ? stderr : stdout);
    stop_signals_init();
    return run_studies(form->studies, form->study_count, &choices->reach, &choices->files, &screen);
}

static enum exit_code run_mesh(struct form *form)
{
    const struct choices *choices = &form->choices;

    return mesh_run(&(struct mesh_request){form->studies, choices->mesh, choices->reach, choices->files});
}

static enum exit_code run_server(struct form *form)
{
    const struct reach *reach = &form->choices.reach;
    struct server_options *options = &form->choices.server;
    struct error error = {0};

    if (!reach_is_valid(reach, &error))
        return refuse(&error);
    options->bind = reach->sources;
    options->port = (uint16_t)or_default(reach->port, DEFAULT_PORT);
    options->tcp = reach->tcp;
    options->timeout = or_default(reach->timeout, DEFAULT_TIMEOUT);
    options->place = (struct placement){reach->devices, reach->cpus, reach->gpus, reach->gid_index, false};
    stop_signals_init();
    struct server *server = topology_load(&error) ? server_open(options, &error) : NULL;
    if (!server)
        return told(EXIT_FAILED, &error);
    const bool ok = server_run(server);
    server_close(server);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_code run_devices(struct form *form)
{
    struct error error = {0};

    if (operand_count(&form->arguments) && !form->choices.as_json) {
        fail(&error, "devices takes no '%.80s'; name a device with --device", first_operand(form, ""));
        return refuse(&error);
    }
    const bool ok = devices_show(form->choices.reach.devices,
                                 form->choices.as_json ? first_operand(form, "-") : NULL, &error);
    return told(ok ? EXIT_DONE : EXIT_FAILED, &error);
}

static enum exit_code run_check(struct form *form)
{
    struct error error;

    if (!take_host(form, &error))
        return refuse(&error);
    stop_signals_init();
    return check_run(&form->choices.reach);
}

static enum exit_code run_report(struct form *form)
{
    struct error error = {0};

    if (!form->choices.html) {
        fail(&error, "report needs --html FILE, the page to write");
        return refuse(&error);
    }
    return told(review_report(operands_of(&form->arguments), operand_count(&form->arguments),
                              form->choices.html, &error),
                &error);
}

static enum exit_code run_compare(struct form *form)
{
    const char *const *paths = operands_of(&form->arguments);
    struct error error = {0};

    return told(review_compare(paths[0], paths[1], form->choices.tolerance, stdout, &error), &error);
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
     "  rdmabench compare before.csv after.csv --tolerance 3\n", run_compare},
};
/* clang-format on */

int64_t command_named(const char *name)
{
    for (int64_t i = 0; i < COMMAND_COUNT; i++)
        if (!strcasecmp(commands[i].name, name))
            return i;
    return UNSET;
}

static bool has_its_operands(const struct form *form, struct error *error)
{
    const struct command_spec *spec = &commands[form->command];
    const size_t count = operand_count(&form->arguments);

    if (count < spec->least_operands)
        return fail(error, "%s needs %s", spec->name, spec->operands);
    return count <= spec->most_operands || fail(error,
                                                "'%.80s' is one word too many for '%s %s'; a list has commas "
                                                "and no spaces, and a switch is set as --srq=1",
                                                operands_of(&form->arguments)[spec->most_operands],
                                                spec->name, *spec->operands ? spec->operands : "[OPTION...]");
}

enum exit_code command_run(enum command command, int count, char *const *words)
{
    enum exit_code code = EXIT_DONE;
    struct error error;
    struct form form;

    if (!form_read(&form, command, count, words, &error) ||
        (!form.arguments.wants_help && !has_its_operands(&form, &error)))
        code = command == COMMAND_MESH ? mesh_refuse(&error) : refuse(&error);
    else if (!form.arguments.wants_help)
        code = commands[command].run(&form);
    else if (command != COMMAND_MESH || job_rank_is_first())
        help_command(stdout, command);
    form_free(&form);
    return code;
}
