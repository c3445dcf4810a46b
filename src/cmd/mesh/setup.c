/* The start of a job: the ranks describe themselves, rank 0 accepts the job, and every rank starts a server.
 */
#include "cmd/mesh/state.h"

#include "cmd/mesh/groups.h"
#include "config.h"
#include "results/io/row_wire.h"
#include "results/thresholds.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/wait.h"
#include "verbs/port.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* Raise this when the ranks' messages or schedules change. A change of the tables needs no new revision. */
enum { MESH_REVISION = 3 };

/* Two builds can share a job only if this is equal. The version alone is not enough: builds share it. */
static int64_t build_hash(void)
{
    uint64_t hash = hash_number(row_wire_format(), MESH_REVISION);

    hash = hash_text(hash, PACKAGE_VERSION);
    hash = hash_words(hash, mesh_pattern_names);
    return hash_finish(hash);
}

/* It includes the build, because a rank 0 of the first release compares nothing else. */
static int64_t fingerprint_of(const struct mesh_request *request)
{
    const struct test_sweep *test = request->test;
    const int64_t shared[] = {build_hash(),
                              request->options.pattern,
                              request->options.receiver,
                              request->options.barrier_timeout,
                              request->net.timeout,
                              request->net.tcp,
                              test->repeat,
                              request->files.histogram || request->files.prom};
    char thresholds[THRESHOLDS_SIZE];

    thresholds_list(&test->thresholds, thresholds, sizeof thresholds);

    uint64_t hash = hash_text(0, thresholds);

    for (size_t i = 0; i < COUNT_OF(shared); i++)
        hash = hash_number(hash, shared[i]);
    for (const struct axis *axis = test->sweep.axes; axis < test->sweep.axes + SETTING_COUNT; axis++) {
        hash = hash_number(hash, (int64_t)axis->count);
        for (size_t i = 0; i < axis->count; i++)
            hash = hash_number(hash, axis->values[i]);
    }
    return hash_finish(hash);
}

static void describe_port(struct rank_port *own, struct rank_info *info)
{
    struct port port = {0};

    text_copy(info->device, sizeof info->device, own->device);
    text_copy(info->address, sizeof info->address, own->address);
    info->ports_without_ip = own->ports_without_ip;
    if (own->fault.status != STATUS_OK)
        return;
    info->has_port = true;
    if (port_open(&port, own->device, &own->fault))
        info->is_software = is_on(port.capabilities.is_software);
    port_close(&port);
}

static struct phrase own_host(void)
{
    struct utsname system;

    uname(&system);
    struct phrase host = phrase("%.*s", NAME_SIZE - 1, system.nodename);
    text_clean(host.text);
    return host;
}

static bool share_own_info(struct mesh *mesh, const struct error *usage, struct error *error)
{
    struct rank_info info = {.build = build_hash()};

    text_copy(info.host, sizeof info.host, own_host().text);
    if (usage) {
        text_copy(info.refusal, sizeof info.refusal, usage->text);
    } else {
        rank_port_choose(&mesh->port, &mesh->request->net, mesh->job.local_rank);
        describe_port(&mesh->port, &info);
        info.fingerprint = fingerprint_of(mesh->request);
    }
    return rank_info_share(&mesh->job, &info, error);
}

static bool read_rank_table(struct mesh *mesh, struct error *error)
{
    if (!ranks_open(&mesh->ranks, mesh->job.ranks, error))
        return false;
    for (uint32_t rank = 0; rank < mesh->job.ranks; rank++)
        if (!rank_info_get(&mesh->job, rank, &mesh->ranks.info[rank], error))
            return false;
    return true;
}

static bool check_schedules(const struct mesh *mesh, struct error *error)
{
    const struct test_sweep *test = mesh->request->test;
    size_t paths = 0;

    for (size_t i = 0; i < test_sweep_size(test); i++) {
        const struct point point = test_sweep_point(test, i, 0);
        const struct mesh_schedule schedule = schedule_for_point(mesh, &point);

        if (!schedule_is_possible(&schedule, error))
            return false;
        paths += schedule_paths(&schedule);
    }
    if (mesh->request->files.prom && paths > MAX_PROM_POINTS)
        return fail(error, "--prom takes up to %d paths over all points, and this run has %zu; use --csv",
                    MAX_PROM_POINTS, paths);
    return true;
}

/* What fails here is wrong usage. */
static bool accept_job(struct mesh *mesh, struct error *error)
{
    if (!ranks_check(&mesh->ranks, error))
        return false;
    if (!mesh->request)
        return fail(error, "the command line is wrong");
    const struct mesh_options *options = &mesh->request->options;
    if (options->groups && !groups_read(options->groups, &mesh->ranks, error))
        return false;
    ranks_list_members(&mesh->ranks, schedule_for_point(mesh, &(struct point){0}).pattern, mesh->members);
    if (!check_schedules(mesh, error))
        return false;
    mesh->collector = collector_open(mesh->request, &mesh->ranks, error);
    return mesh->collector != NULL;
}

static bool make_job_config(struct mesh *mesh, struct job_config *config, struct error *error)
{
    struct error usage;

    if (!read_rank_table(mesh, error))
        return false;
    config->accepted = accept_job(mesh, &usage);
    if (!config->accepted) {
        print_error("%s", usage.text);
        return true;
    }
    ranks_subnets(&mesh->ranks, config->subnets, sizeof config->subnets);
    return gather_listen(&mesh->gather, mesh->job.ranks, mesh->ranks.host_count == 1, mesh->port.address,
                         &config->gather, error);
}

static bool connect_gather(struct mesh *mesh, const struct gather_addr *addr, struct error *error)
{
    const int64_t deadline = now_ns() + job_wait_ns(&mesh->job);

    if (mesh->job.rank)
        return gather_connect(&mesh->gather, mesh->job.rank, addr, mesh->port.timeout, deadline, error);

    const uint32_t missing = gather_accept(&mesh->gather, addr->token, deadline);
    if (!missing)
        return true;
    if (stop_requested())
        return interrupted(error);
    return fail(error,
                "%s did not reach rank 0 over TCP, which carries the rows; check any firewall, and that "
                "ulimit -n is above the number of ranks",
                rank_name(&mesh->ranks, missing).text);
}

/* A rank on rank 0's host may have come by an address that only that host knows, such as a container
 * bridge's. */
static void make_tcp_config(struct mesh *mesh, struct tcp_config *config)
{
    struct rank_table *ranks = &mesh->ranks;
    uint32_t remote = 1;

    while (remote + 1 < ranks->count && ranks->hosts[remote] == 0)
        remote++;
    text_copy(config->first_host, sizeof config->first_host, ranks->info[0].host);
    text_copy(config->first_host_address, sizeof config->first_host_address,
              gather_address_reached_by(&mesh->gather, remote).text);
    for (uint32_t rank = 0; rank < ranks->count; rank++) {
        struct rank_info *info = &ranks->info[rank];

        if (ranks->hosts[rank] == 0)
            text_copy(info->address, sizeof info->address, config->first_host_address);
        else
            text_copy(info->address, sizeof info->address, gather_address_of(&mesh->gather, rank).text);
    }
    ranks_subnets(ranks, config->subnets, sizeof config->subnets);
}

/* Sets this rank's address, and replaces the job's subnets. */
static bool take_tcp_address(struct mesh *mesh, struct job_config *job_config, struct error *error)
{
    struct rank_port *port = &mesh->port;
    struct tcp_config config = {0};

    if (mesh->job.rank == 0)
        make_tcp_config(mesh, &config);
    if (!tcp_config_share(&mesh->job, &config, error))
        return false;
    text_copy(job_config->subnets, sizeof job_config->subnets, config.subnets);
    if (!strcmp(own_host().text, config.first_host))
        text_copy(port->address, sizeof port->address, config.first_host_address);
    else
        text_copy(port->address, sizeof port->address, gather_own_address(&mesh->gather).text);
    return true;
}

static bool start_server(struct mesh *mesh, const struct job_config *config, struct error *error)
{
    const struct mesh_schedule schedule = schedule_for_point(mesh, &(struct point){0});
    struct rank_port *port = &mesh->port;
    struct rank_addr addr = {0};

    rank_port_serve(port, config->subnets, schedule_max_clients(&schedule));
    text_copy(addr.address, sizeof addr.address, port->address);
    text_copy(addr.fault, sizeof addr.fault, port->fault.text);
    if (port->server.server)
        addr.port = server_port(port->server.server);
    return rank_addr_share(&mesh->job, &addr, error);
}

bool mesh_set_up(struct mesh *mesh, const struct error *usage, bool *accepted, struct error *error)
{
    struct job_config config = {0};

    if (!job_join(&mesh->job, error))
        return false;
    mesh->members = calloc(mesh->job.ranks, sizeof *mesh->members);
    if (!mesh->members)
        return out_of_memory(error);
    if (!share_own_info(mesh, usage, error))
        return false;
    if (mesh->job.rank == 0 && !make_job_config(mesh, &config, error))
        return false;
    if (!job_config_share(&mesh->job, &config, error))
        return false;
    *accepted = config.accepted && !usage;
    if (!*accepted)
        return true;
    if (!connect_gather(mesh, &config.gather, error))
        return false;
    if (!rail_members_share(&mesh->job, mesh->members, error))
        return false;
    if (mesh->port.tcp && !take_tcp_address(mesh, &config, error))
        return false;
    return start_server(mesh, &config, error);
}
