/* Orders one member of each host to check it, and takes the answers. */
#include "cmd/check/fleet.h"

#include "cmd/check/expect.h"
#include "util/clock.h"

#include <stdlib.h>
#include <string.h>

bool fleet_answer(struct job_task *task, const struct check_options *options, const struct net_options *net,
                  struct error *error)
{
    struct host_check check;

    inspect_host(&check, options, net);
    host_check_encode(&task->answer, &check);
    host_check_free(&check);
    return !task->answer.failed || out_of_memory(error);
}

struct host_check *fleet_find(const struct fleet *fleet, const char *name)
{
    /* The ranks of a host are most often neighbours, so the search starts at the end. */
    for (size_t i = fleet->count; i > 0; i--)
        if (!strcmp(fleet->checks[i - 1].host.name, name))
            return &fleet->checks[i - 1];
    return NULL;
}

/* There is room for each member's host, and for the empty name. */
static struct host_check *fleet_host(struct fleet *fleet, const char *name)
{
    struct host_check *check = fleet_find(fleet, name);

    if (check)
        return check;
    text_copy(fleet->checks[fleet->count].host.name, NAME_SIZE, name);
    return &fleet->checks[fleet->count++];
}

struct host_check *fleet_rest(struct fleet *fleet)
{
    return fleet_host(fleet, "");
}

struct gathering {
    struct fleet *fleet;
    const struct job *job;
};

static bool take_check(void *context, uint32_t member, struct bytes answer, struct error *error)
{
    const struct gathering *gathering = context;
    const char *name = job_member(gathering->job, member)->host;
    struct host_check *check = fleet_host(gathering->fleet, name);
    const bool ok = host_check_decode(answer, check, error);

    if (!ok) {
        host_check_free(check);
        *check = (struct host_check){0};
    }
    text_copy(check->host.name, NAME_SIZE, name);
    return ok;
}

static void order_checks(struct fleet *fleet, struct job *job, bool *is_ordered)
{
    for (uint32_t i = 0; i < job_size(job); i++) {
        const struct job_member *member = job_member(job, i);

        fleet->has_shared_host |= *member->host && fleet_find(fleet, member->host);
        const size_t host = (size_t)(fleet_host(fleet, member->host) - fleet->checks);
        if (is_ordered[host] || member->loss.status != STATUS_OK)
            continue;
        job_order(job, i, ORDER_CHECK_HOST, &(struct buffer){0});
        is_ordered[host] = true;
    }
}

static void name_silent_hosts(struct fleet *fleet, const struct job *job)
{
    const struct problem silent = {LEVEL_FAIL, "no answer",
                                   "see that it is up, and that the launcher can start rdmabench there"};

    for (uint32_t i = 0; i < job_size(job); i++) {
        const struct job_member *member = job_member(job, i);
        struct host_check *check = fleet_host(fleet, member->host);
        const struct phrase rank = *member->host ? (struct phrase){""} : phrase("rank %u", i);

        if (member->loss.status != STATUS_OK && (!finding_count_of(check) || !*member->host))
            add_problem(&(struct topic){check, "start", "host", .device = rank.text}, silent, "%s",
                        member->loss.text);
    }
}

bool fleet_check(struct fleet *fleet, struct job *job, const struct check_options *options,
                 struct error *error)
{
    /* Eight NICs against ten memories take half a minute, and a GPU's library seconds more. */
    const int64_t due = now_ns() + (options->loopback ? 300 * SECOND : 0);
    bool *is_ordered = calloc(job_size(job), sizeof *is_ordered);

    *fleet = (struct fleet){.checks = calloc((size_t)job_size(job) + 1, sizeof *fleet->checks)};
    if (!is_ordered || !fleet->checks) {
        free(is_ordered);
        return out_of_memory(error);
    }
    order_checks(fleet, job, is_ordered);
    free(is_ordered);
    if (!job_collect(job, due, take_check, &(struct gathering){fleet, job}))
        return interrupted(error);
    name_silent_hosts(fleet, job);
    for (size_t i = 0; i < fleet->count; i++)
        fleet->checks[i].strict = options->strict;
    return fleet_compare(fleet->checks, fleet->count, error);
}

void fleet_free(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        host_check_free(&fleet->checks[i]);
    free(fleet->checks);
    *fleet = (struct fleet){0};
}

void check_of_failed_job(struct host_check *check, const struct error *cause)
{
    add_problem(&(struct topic){check, "start", .part = "job"},
                (struct problem){LEVEL_FAIL, .cause = "no job"}, "%s", cause->text);
}
