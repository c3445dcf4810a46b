/* The check command: checks this host and a path, or a fleet of hosts, and gives the verdict. */
#include "cmd/check/check.h"

#include "cmd/check/expect.h"
#include "cmd/check/fleet.h"
#include "cmd/check/verdict.h"
#include "util/wait.h"

static struct check_files files_of(const struct check_request *request)
{
    return (struct check_files){request->files.json, request->files.prom, request->options.suspects};
}

static bool is_valid(const struct check_request *request, struct error *error)
{
    const struct check_files files = files_of(request);

    if (request->launch.hosts && *request->net.hosts)
        return fail(error, "--hosts checks each host by itself, and takes no HOST; 'rdmabench accept' also "
                           "measures the paths");
    if (request->net.all_rails && !*request->net.hosts)
        return fail(error, "--all-rails needs a HOST; without one, check looks at every port anyway");
    if (!expect_parse(request->options.expect, &(struct facts){0}, error))
        return false;
    /* The members of --hosts have the same command line, and write no file. */
    return (request->launch.hosts && !launch_is_first(&request->launch)) ||
           check_files_may_replace(&files, error);
}

/* An earlier verdict must not outlive a check that was cut short. */
static void note_interruption(struct host_check *check)
{
    if (stop_requested())
        add_problem(&(struct topic){check, "check", .part = "host"},
                    (struct problem){LEVEL_UNKNOWN, "interrupted", "run it again"},
                    "it was stopped before its end");
}

static enum exit_code conclude(const struct check_request *request, const struct host_check *checks,
                               size_t count)
{
    const struct check_files files = files_of(request);
    const struct tally tally = tally_of(checks, count);
    enum exit_code code = tally_exit_code(&tally);
    FILE *out = check_files_terminal(&files);
    struct error error;

    if (!check_files_save(&files, checks, count, &error)) {
        print_error("%s", error.text);
        code = EXIT_FAILED;
    }
    fprintf(out, "%s: %s%zu passed, %zu with a warning, %zu failed", verdict_word(code),
            request->launch.hosts ? phrase("on %zu host%s, ", count, plural((int64_t)count)).text : "",
            tally.counts[LEVEL_PASS], tally.counts[LEVEL_WARN], tally.counts[LEVEL_FAIL]);
    if (tally.counts[LEVEL_NOT_CHECKED] + tally.counts[LEVEL_UNKNOWN])
        fprintf(out, ", %zu not checked", tally.counts[LEVEL_NOT_CHECKED] + tally.counts[LEVEL_UNKNOWN]);
    fputc('\n', out);
    return stop_requested() ? EXIT_INTERRUPTED : code;
}

static void check_paths(struct host_check *check, const struct check_request *request, FILE *out)
{
    size_t printed = finding_count_of(check);
    struct rails rails;
    struct error error;

    if (!rails_open(&rails, &request->net, &error)) {
        add_problem(&(struct topic){check, "connect", .part = "path"},
                    (struct problem){LEVEL_FAIL, .cause = "no connection"}, "%s", error.text);
        findings_print(check, printed, out);
    } else {
        for (size_t i = 0; i < rails.count && !stop_requested(); i++) {
            inspect_path(check, &rails.list[i], request->options.dscp);
            findings_print(check, printed, out);
            printed = finding_count_of(check);
        }
    }
    rails_close(&rails);
}

static enum exit_code check_here(const struct check_request *request)
{
    const struct check_files files = files_of(request);
    struct host_check check;

    inspect_host(&check, &request->options, &request->net);
    findings_print(&check, 0, check_files_terminal(&files));
    if (*request->net.hosts && port_count_of(&check))
        check_paths(&check, request, check_files_terminal(&files));
    note_interruption(&check);
    const enum exit_code code = conclude(request, &check, 1);
    host_check_free(&check);
    return code;
}

static bool obey(void *context, struct job_task *task, struct error *error)
{
    const struct check_request *request = context;

    if (task->order != ORDER_CHECK_HOST)
        return fail(error, "this process was started for 'check', and the coordinator for another command");
    return fleet_answer(task, &request->options, &request->net, error);
}

static enum exit_code conclude_fleet(const struct check_request *request, const struct host_check *checks,
                                     size_t count)
{
    const struct check_files files = files_of(request);

    fleet_print(checks, count, LEVEL_NOT_CHECKED, check_files_terminal(&files));
    return conclude(request, checks, count);
}

/* Otherwise the files would still hold the verdict of the run before. */
static void record_failure(void *context, const struct error *cause)
{
    struct host_check job = {0};

    check_of_failed_job(&job, cause);
    conclude_fleet(context, &job, 1);
    host_check_free(&job);
}

static enum exit_code coordinate(struct job *job, void *context)
{
    const struct check_request *request = context;
    enum exit_code code = EXIT_FAILED;
    struct fleet fleet;
    struct error error;

    if (fleet_check(&fleet, job, &request->options, &error))
        code = conclude_fleet(request, fleet.checks, fleet.count);
    else
        record_failure(context, &error);
    fleet_free(&fleet);
    return stop_requested() ? EXIT_INTERRUPTED : code;
}

enum exit_code check_run(const struct check_request *request)
{
    struct check_request own = *request;
    struct error error;

    if (!is_valid(request, &error)) {
        print_error("%s", error.text);
        return EXIT_USAGE;
    }
    if (!request->launch.hosts)
        return check_here(request);
    return job_run(&(struct job_request){.launch = &request->launch,
                                         .key = request->net.key,
                                         .timeout = request->net.timeout,
                                         .barrier_timeout = UNSET,
                                         .coordinate = coordinate,
                                         .on_failure = record_failure,
                                         .coordinator_context = &own,
                                         .obey = obey,
                                         .member_context = &own});
}
