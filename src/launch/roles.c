/* job_run(): makes this process the coordinator, a member or both, and gives its exit status. */
#include "launch/job_setup.h"

#include "launch/member.h"
#include "launch/pmix_client.h"
#include "util/clock.h"
#include "util/wait.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static enum exit_code report(const struct error *error, enum exit_code code)
{
    if (error->status == STATUS_INTERRUPTED)
        return EXIT_INTERRUPTED;
    print_error("%s", error->text);
    return code;
}

static enum exit_code fail_to_begin(const struct job_request *request, const struct error *cause)
{
    if (request->usage)
        return EXIT_USAGE;
    if (!request->on_failure || cause->status == STATUS_INTERRUPTED)
        return report(cause, EXIT_FAILED);
    request->on_failure(request->coordinator_context, cause);
    return EXIT_FAILED;
}

static _Noreturn void exit_with_a_thread_running(enum exit_code code)
{
    fflush(NULL);
    _exit((int)code);
}

static enum exit_code coordinate(const struct job_request *request, struct job *job, bool has_begun,
                                 const struct error *error)
{
    enum exit_code code = EXIT_USAGE;

    if (!has_begun)
        code = fail_to_begin(request, error);
    else if (!request->usage && job_usage(job))
        code = report(job_usage(job), EXIT_USAGE);
    else if (!request->usage)
        code = request->coordinate(job, request->coordinator_context);
    fflush(NULL);

    const struct job_remains remains = job_dismiss(job, code == EXIT_USAGE);

    /* Unlike mpirun, srun would wait for the hung rank until the job's time is up. */
    if (remains.has_hung_member && getenv("SLURM_STEP_ID"))
        pmix_client_abort(code);
    pmix_client_leave();
    if (remains.has_running_thread)
        exit_with_a_thread_running(code);
    job_free(job);
    return code;
}

static enum exit_code run_through_ssh(const struct job_request *request)
{
    const struct launch_options *launch = request->launch;
    struct host_list hosts = {0};
    enum exit_code code = EXIT_USAGE;
    struct error error;

    if (request->usage) {
        print_error("%s", request->usage->text);
    } else if (launch->rank != UNSET || launch->ranks != UNSET || launch->coordinator) {
        print_error("--hosts starts the ranks itself, so it takes no --rank, --ranks or --coordinator");
    } else if (request->key) {
        print_error("--hosts gives the job a fresh key, so it takes no --key-file");
    } else if (!host_list_read(&hosts, launch->hosts, &error)) {
        print_error("--hosts: %s", error.text);
    } else {
        struct job *job = job_new(request, (uint32_t)hosts.count, &error);

        if (job) {
            const bool ok = job_start_hosts(job, &hosts, &error);
            code = coordinate(request, job, ok, &error);
        } else {
            code = fail_to_begin(request, &error);
        }
    }
    host_list_free(&hosts);
    return code;
}

/* Rank 0 admits the others even if its command line is wrong, so that they end at once and in silence. */
static enum exit_code run_rank_0(const struct job_request *request, struct rendezvous *rendezvous)
{
    struct error error;

    if (request->usage)
        print_error("%s", request->usage->text);

    struct job *job = job_new(request, (uint32_t)rendezvous->ranks, &error);
    if (!job)
        return fail_to_begin(request, &error);

    const bool has_begun = job_admit_ranks(job, rendezvous, &error);
    return coordinate(request, job, has_begun, &error);
}

static enum exit_code run_other_rank(const struct job_request *request, struct rendezvous *rendezvous)
{
    struct member member = {.request = request, .patience = job_patience_with_coordinator(request)};
    struct error error;
    bool is_busy;

    if (!rendezvous_call(rendezvous, member_hello(request->usage), now_ns() + job_patience_of(request),
                         &member.link, &member.key, &error)) {
        /* mpirun stops this rank once another has exited for wrong usage, which rank 0 has printed. */
        if (stop_requested())
            return request->usage ? EXIT_USAGE : EXIT_INTERRUPTED;
        error_prefix(&error, "rank %" PRId64 ": ", rendezvous->rank);
        return request->usage ? report(request->usage, EXIT_USAGE) : report(&error, EXIT_FAILED);
    }

    enum member_end end = member_serve(&member, &is_busy);

    if (end == MEMBER_ORPHANED && stop_requested())
        end = MEMBER_DISMISSED;
    if (end == MEMBER_ORPHANED && rendezvous->rank == 1)
        print_error("rank 0 has died or hangs, so the job ends");
    if (is_busy)
        exit_with_a_thread_running(member_exit_code(end));
    return member_exit_code(end);
}

enum exit_code job_run(const struct job_request *request)
{
    struct rendezvous rendezvous;
    struct error error;

    if (member_is_remote())
        return member_run_remote(request);
    stop_signals_init();
    if (request->launch->hosts)
        return run_through_ssh(request);
    if (sodium_init() < 0) {
        print_error("libsodium cannot start");
        return EXIT_FAILED;
    }
    if (request->launch->ssh_command && !request->usage) {
        print_error("--ssh-command needs --hosts");
        return EXIT_USAGE;
    }
    if (!rendezvous_read(&rendezvous, request->launch, request->key, &error))
        return report(request->usage ? request->usage : &error, EXIT_USAGE);
    if (!rendezvous_join(&rendezvous, now_ns() + job_patience_of(request), &error)) {
        if (request->usage)
            return report(request->usage, EXIT_USAGE);
        return launch_is_first(request->launch) ? fail_to_begin(request, &error)
                                                : report(&error, EXIT_FAILED);
    }
    return rendezvous.rank ? run_other_rank(request, &rendezvous) : run_rank_0(request, &rendezvous);
}
