/* Asks each member for its ports, and has it start a server on those that are ranks. */
#include "cmd/mesh/start_up.h"

#include "cmd/mesh/groups.h"
#include "cmd/mesh/orders.h"
#include "util/wait.h"

#include <stdlib.h>

/* The members' answers to ORDER_LIST_PORTS. */
struct port_lists {
    struct job *job;
    const struct mesh_request *request;
    struct member_ports *members;
    struct error usage; /* what an answer has shown to be wrong */
};

static bool take_ports(void *context, uint32_t member, struct bytes answer, struct error *error)
{
    struct port_lists *lists = context;
    struct member_ports *has = &lists->members[member];
    struct buffer ports = {0};
    struct member_info info;
    struct host_port port;
    bool ok = item_take(&answer, member_info_fields, &info, error);

    if (!ok)
        return false;
    if (info.build != mesh_build_hash())
        return fail(error, "it runs another build of rdmabench; install the same one on every host");
    if (info.fingerprint != mesh_fingerprint(lists->request) && lists->usage.status == STATUS_OK)
        fail(&lists->usage,
             "%s/%u has other options than rank 0; only --device, --gid-index, --gpu and --cpus may differ",
             job_member(lists->job, member)->host, member);
    text_copy(has->devices, sizeof has->devices, info.devices);
    has->wants_tcp = info.tcp;
    while (ok && answer.size && ports.size < MAX_RAILS * sizeof port) {
        ok = item_take(&answer, host_port_fields, &port, error);
        buffer_add(&ports, &port, sizeof port);
    }
    has->ports = (struct host_port *)ports.data;
    has->count = ok ? ports.size / sizeof port : 0;
    return ok && (!ports.failed || out_of_memory(error));
}

static bool assign_ports(struct port_lists *lists, struct rank_table *ranks, struct error *error)
{
    const struct net_options *net = &lists->request->net;
    const uint32_t size = job_size(lists->job);

    for (uint32_t i = 0; i < size; i++)
        job_order(lists->job, i, ORDER_LIST_PORTS, &(struct buffer){0});
    if (!job_collect(lists->job, 0, take_ports, lists))
        return interrupted(error);
    if (lists->usage.status != STATUS_OK)
        return fail(error, "%s", lists->usage.text);
    for (uint32_t i = 0; i < size; i++) {
        const struct job_member *member = job_member(lists->job, i);
        struct member_ports *has = &lists->members[i];

        text_copy(has->host, sizeof has->host, *member->host ? member->host : phrase("rank%u", i).text);
        has->address = member->address;
        has->local_rank = member->local_rank;
        has->fault = member->loss;
    }
    return ranks_assign(
        ranks, lists->members, size,
        job_has_whole_hosts(lists->job) || net->all_rails || lists->request->options.takes_all_ports, error);
}

bool mesh_find_ranks(struct job *job, const struct mesh_request *request, struct rank_table *ranks,
                     struct error *error)
{
    const uint32_t size = job_size(job);
    struct port_lists lists = {
        .job = job, .request = request, .members = calloc(size, sizeof *lists.members)};

    if (!lists.members)
        return out_of_memory(error);

    const bool ok = assign_ports(&lists, ranks, error);
    for (uint32_t i = 0; i < size; i++)
        free(lists.members[i].ports);
    free(lists.members);
    return ok && (!request->options.groups || groups_read(request->options.groups, ranks, error));
}

static bool take_servers(void *context, uint32_t member, struct bytes answer, struct error *error)
{
    struct rank_table *ranks = context;
    struct serve_answer server;
    struct error fault;

    while (answer.size) {
        if (!item_take(&answer, serve_answer_fields, &server, error))
            return false;
        if (server.rank >= ranks->count || ranks->info[server.rank].member != member)
            return protocol_error(error, "it serves a port that is not its own");
        ranks->info[server.rank].port = server.port;
        ranks->info[server.rank].is_software = server.is_software;
        if (*server.fault) {
            fail(&fault, "%s", server.fault);
            ranks_leave_out(ranks, (uint32_t)server.rank, &fault);
        }
    }
    return true;
}

bool mesh_start_servers(struct job *job, struct rank_table *ranks, struct error *error)
{
    struct buffer request = {0};

    for (uint32_t member = 0; member < job_size(job); member++) {
        request.size = 0;
        for (uint32_t rank = ranks->first_ranks[member]; rank < ranks->first_ranks[member + 1]; rank++) {
            const struct rank_info *info = &ranks->info[rank];
            /* Each client may add a background stream, and the clients of the previous step may not have
             * left. */
            struct serve_order order = {.rank = rank,
                                        .place = info->place,
                                        .tcp = ranks->tcp,
                                        .max_clients = 4 * (int64_t)ranks->count};

            text_copy(order.device, sizeof order.device, info->port_name);
            text_copy(order.address, sizeof order.address, info->address);
            if (info->fault.status == STATUS_OK)
                item_add(&request, serve_order_fields, &order);
            else if (job_member(job, member)->loss.status == STATUS_OK)
                ranks_leave_out(ranks, rank, &info->fault);
        }
        job_order(job, member, ORDER_SERVE, &request);
    }
    buffer_free(&request);
    return job_collect(job, 0, take_servers, ranks) || interrupted(error);
}
