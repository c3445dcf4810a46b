/* Both ends of --ssh: a job whose members get one order, to start a server. */
#include "launch/far_server.h"

#include "launch/link.h"
#include "launch/member.h"
#include "util/topology.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The order, and with the port filled in, its answer. */
struct server_order {
    int64_t port, tcp, timeout;
};

static const struct tlv_field order_fields[] = {
    {NUMBER_FIELD(server_order, port, UINT16_MAX)},
    {NUMBER_FIELD(server_order, tcp, 1)},
    {NUMBER_FIELD(server_order, timeout, MAX_TIMEOUT_SECONDS *SECOND)},
    {0},
};

static bool has_rdma_address(void)
{
    struct rdma_address *list;
    const size_t count = addresses_list(&list);

    free(list);
    return count > 0;
}

static bool start_server(void *context, struct job_task *task, struct error *error)
{
    struct embedded *embedded = context;
    struct server_options options = server_defaults();
    struct server_order order;

    if (task->order != ORDER_START_SERVER || embedded->server)
        return protocol_error(error, "it got an order that it did not expect");
    if (!tlv_decode(task->request, order_fields, &order, error) || !any_device(error) ||
        !topology_load(error))
        return false;
    options.port = (uint16_t)order.port;
    options.tcp = order.tcp || device_lacks_cm("") || !has_rdma_address();
    options.timeout = order.timeout;
    options.max_clients = 4 * (int64_t)MAX_RAILS;
    options.key = task->key;
    options.lists_ports = true;
    if (!embedded_start(embedded, options, error))
        return false;
    order.port = server_port(embedded->server);
    tlv_encode(&task->answer, order_fields, &order);
    return true;
}

static void stop_server(void *context)
{
    embedded_stop(context);
}

enum exit_code far_server_run(void)
{
    struct embedded embedded = {0};

    return member_run_remote(
        &(struct job_request){.obey = start_server, .leave = stop_server, .member_context = &embedded});
}

static size_t distinct_index(const struct far_servers *servers, const char *name)
{
    size_t index = 0;

    while (index < servers->distinct.count && strcasecmp(servers->distinct.names[index], name) != 0)
        index++;
    return index;
}

/* With --ssh, a name may be known only to ssh's configuration. Then the client takes the address that ssh
 * took. */
static const char *name_for_client(const struct far_servers *servers, const char *listed)
{
    const char *name = host_without_user(listed);
    struct address_list found;

    if (!servers->job || address_lookup(name, 0, &found, &(struct error){0}))
        return name;
    return job_member(servers->job, (uint32_t)distinct_index(servers, listed))->address;
}

static bool write_hosts(struct far_servers *servers, struct net_options *net, struct error *error)
{
    struct buffer hosts = {0};

    for (size_t i = 0; i < servers->listed.count; i++) {
        buffer_add_text(&hosts, name_for_client(servers, servers->listed.names[i]));
        buffer_add(&hosts, i + 1 < servers->listed.count ? "," : "", 1);
    }
    if (hosts.failed) {
        buffer_free(&hosts);
        return out_of_memory(error);
    }
    buffer_free(&servers->hosts);
    servers->hosts = hosts;
    net->hosts = (const char *)hosts.data;
    return true;
}

/* [::1] is an address, and node[1-2] is a range. */
static bool needs_expanding(const char *hosts)
{
    for (const char *bracket = strchr(hosts, '['); bracket; bracket = strchr(bracket + 1, '['))
        if (bracket > hosts && !strchr(", ", bracket[-1]))
            return true;
    return *hosts == '@';
}

bool far_servers_list(struct far_servers *servers, const struct launch_options *launch,
                      struct net_options *net, struct error *error)
{
    if (launch->ssh_command && !launch->ssh && !launch->hosts)
        return fail(error, "--ssh-command needs --ssh");
    if (launch->ssh && !*net->hosts)
        return fail(error, "--ssh needs a HOST on which to start the server");
    if (launch->ssh && net->key_file)
        return fail(error, "--ssh gives the run a fresh key, so it takes no --key-file");
    if (!launch->ssh && !needs_expanding(net->hosts))
        return true;
    /* A host that is listed twice stands for two rails. */
    if (!host_list_read(&servers->distinct, net->hosts, error) ||
        !(*net->hosts == '@' ? host_list_read : host_list_add)(&servers->listed, net->hosts, error)) {
        error_prefix(error, "HOST: ");
        return false;
    }
    servers->started = calloc(servers->listed.count, sizeof *servers->started);
    if (!servers->started)
        return out_of_memory(error);
    return write_hosts(servers, net, error);
}

static bool take_port(void *context, uint32_t member, struct bytes answer, struct error *error)
{
    const struct far_servers *servers = context;
    struct server_order order;

    if (!tlv_decode(answer, order_fields, &order, error))
        return false;
    for (size_t i = 0; i < servers->listed.count; i++)
        if (distinct_index(servers, servers->listed.names[i]) == member)
            servers->started[i].port = (uint16_t)order.port;
    return true;
}

static bool start_all(struct far_servers *servers, struct net_options *net, struct error *error)
{
    const struct server_order order = {.port = or_default(net->port, 0),
                                       .tcp = net->tcp,
                                       .timeout = or_default(net->timeout, DEFAULT_TIMEOUT)};
    struct buffer request = {0};

    servers->job = job_open_servers(&servers->request, &servers->distinct, error);
    if (!servers->job)
        return false;
    tlv_encode(&request, order_fields, &order);
    for (uint32_t member = 0; member < job_size(servers->job); member++)
        job_order(servers->job, member, ORDER_START_SERVER, &request);
    buffer_free(&request);
    if (!job_collect(servers->job, 0, take_port, servers))
        return interrupted(error);
    for (size_t i = 0; i < servers->listed.count; i++) {
        const char *name = servers->listed.names[i];
        struct error *fault = &servers->started[i].fault;

        *fault = job_member(servers->job, (uint32_t)distinct_index(servers, name))->loss;
        if (fault->status != STATUS_OK)
            error_prefix(fault, "no server starts on %.80s: ", name);
    }
    net->key = job_key(servers->job);
    return write_hosts(servers, net, error) && job_tend(servers->job, error);
}

void far_servers_start(struct far_servers *servers, const struct launch_options *launch,
                       struct net_options *net)
{
    struct error error;

    if (!launch->ssh)
        return;
    servers->request =
        (struct job_request){.launch = launch, .timeout = net->timeout, .barrier_timeout = UNSET};
    net->started = servers->started;
    if (start_all(servers, net, &error))
        return;
    for (size_t i = 0; i < servers->listed.count; i++)
        servers->started[i].fault = error;
}

void far_servers_close(struct far_servers *servers)
{
    if (servers->job)
        job_close(servers->job);
    host_list_free(&servers->listed);
    host_list_free(&servers->distinct);
    buffer_free(&servers->hosts);
    free(servers->started);
    *servers = (struct far_servers){0};
}
