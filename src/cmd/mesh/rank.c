/* Obeys the orders of cmd/mesh/orders.h. */
#include "cmd/mesh/rank.h"

#include "cmd/mesh/collective.h"
#include "cmd/mesh/orders.h"
#include "results/io/row_wire.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/topology.h"
#include "verbs/port.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A rank that this process stands for. */
struct own_port {
    struct serve_order order;
    char gpu[NAME_SIZE];
    struct embedded server;
    struct collective *collective;
};

struct own_path {
    struct path path; /* first, so that a pointer to it is one to this */
    const struct own_port *port;
    struct path_order order;
    struct buffer rows; /* of the run at hand */
};

/* Paths that run one point: all, or in a collective those of one port, since rails may differ in their ranks.
 */
struct own_group {
    struct path_group group;
    struct point point;
    struct collective *collective; /* or NULL */
};

struct own_step {
    struct run_order order;
    struct point point;
    struct own_path *own;
    struct path **paths; /* paths[i] is that of own[i] */
    size_t count;
    struct own_group *groups;
    size_t prepared; /* groups, until they have run */
};

int64_t mesh_build_hash(void)
{
    return hash_finish(row_wire_format());
}

/* Another host could not tell which of its links a link-local address is on. The list has the best first. */
static void find_address(struct host_port *port, const struct rdma_address *list, size_t count)
{
    for (const struct rdma_address *entry = list; entry < list + count && !*port->address; entry++)
        if (port_name_matches(&entry->port, port->name) && (entry->subnet.address.any.sa_family == AF_INET ||
                                                            !address_is_link_local(&entry->subnet.address)))
            text_copy(port->address, sizeof port->address, address_host(&entry->subnet.address).text);
}

static size_t add_ports_of(struct ibv_device *device, struct host_port *ports, size_t count)
{
    struct ibv_context *context = ibv_open_device(device);
    struct ibv_device_attr device_attr;
    struct ibv_port_attr attr;

    if (!context)
        return count;
    if (ibv_query_device(context, &device_attr))
        device_attr.phys_port_cnt = 0;
    for (unsigned number = 1; number <= device_attr.phys_port_cnt && count < MAX_RAILS; number++) {
        struct host_port *port = &ports[count++];

        text_append(port->name, sizeof port->name, "%s:%u", ibv_get_device_name(device), number);
        if (ibv_query_port(context, (uint8_t)number, &attr))
            continue;
        port->is_active = attr.state == IBV_PORT_ACTIVE;
        port->is_infiniband = link_layer_of(device, &attr) == LINK_LAYER_IB;
    }
    ibv_close_device(context);
    return count;
}

static int by_name(const void *first, const void *second)
{
    const struct host_port *a = first, *b = second;

    return strverscmp(a->name, b->name);
}

static bool list_ports(const struct mesh_member *member, struct buffer *answer, struct error *error)
{
    struct member_info info = {
        .build = mesh_build_hash(), .fingerprint = member->fingerprint, .tcp = member->net->tcp};
    struct host_port ports[MAX_RAILS] = {0};
    struct rdma_address *addresses;
    size_t count = 0;

    if (!any_device(error) || !topology_load(error))
        return false;

    struct ibv_device **devices = ibv_get_device_list(NULL);
    for (struct ibv_device **device = devices; devices && *device; device++)
        count = add_ports_of(*device, ports, count);
    if (devices)
        ibv_free_device_list(devices);
    qsort(ports, count, sizeof *ports, by_name);
    text_copy(info.devices, sizeof info.devices, member->net->devices);
    item_add(answer, member_info_fields, &info);

    const size_t address_count = addresses_list(&addresses);
    for (size_t i = 0; i < count; i++) {
        find_address(&ports[i], addresses, address_count);
        item_add(answer, host_port_fields, &ports[i]);
    }
    free(addresses);
    return true;
}

static struct placement placement_of(const struct mesh_member *member, const struct own_port *port)
{
    return (struct placement){.device = port->order.device,
                              .cpus = member->net->cpus,
                              .gpu = port->gpu,
                              .gid_index = member->net->gid_index};
}

static struct serve_answer start_server(const struct mesh_member *member, struct own_port *own,
                                        const struct key *key)
{
    struct server_options options = server_defaults();
    struct serve_answer answer = {.rank = own->order.rank};
    struct port port = {0};
    struct error fault;

    text_copy(own->gpu, sizeof own->gpu, rank_list_item(member->net->gpus, (size_t)own->order.place).text);
    /* The address by which a host is reached over TCP need not be one of its own, as behind NAT. */
    options.bind = own->order.tcp ? "" : own->order.address;
    options.port = 0;
    options.tcp = own->order.tcp;
    options.key = key;
    options.timeout = or_default(member->net->timeout, DEFAULT_TIMEOUT);
    options.place = placement_of(member, own);
    options.max_clients = own->order.max_clients;
    own->collective = collective_open(&fault);
    options.observer = own->collective ? collective_server_observer(own->collective) : NULL;
    if (own->collective && port_open(&port, own->order.device, &fault) &&
        embedded_start(&own->server, options, &fault)) {
        answer.is_software = is_on(port.capabilities.is_software);
        answer.port = server_port(own->server.server);
    } else {
        text_copy(answer.fault, sizeof answer.fault, fault.text);
    }
    port_close(&port);
    return answer;
}

static bool serve(struct mesh_member *member, struct job_task *task, struct error *error)
{
    member->ports = calloc(MAX_RAILS, sizeof *member->ports);
    if (!member->ports)
        return out_of_memory(error);
    while (task->request.size && member->port_count < MAX_RAILS) {
        struct own_port *own = &member->ports[member->port_count++];

        if (!item_take(&task->request, serve_order_fields, &own->order, error))
            return false;

        const struct serve_answer answer = start_server(member, own, task->key);
        item_add(&task->answer, serve_answer_fields, &answer);
    }
    return true;
}

static void close_step(struct mesh_member *member)
{
    struct own_step *step = member->step;

    if (!step)
        return;
    for (size_t i = 0; i < step->prepared; i++)
        paths_start(&step->groups[i].group, 0);
    for (size_t i = 0; i < step->prepared; i++)
        paths_finish(&step->groups[i].group);
    for (size_t i = 0; i < step->count; i++) {
        client_close(&step->own[i].path.client);
        buffer_free(&step->own[i].rows);
    }
    mix_release(step->point.mix);
    free(step->own);
    free(step->paths);
    free(step->groups);
    free(step);
    member->step = NULL;
}

static bool open_path(const struct mesh_member *member, struct own_path *own, struct job_task *task,
                      struct error *error)
{
    const struct own_port *port = member->ports;
    struct client *client = &own->path.client;

    if (!item_take(&task->request, path_order_fields, &own->order, error))
        return false;
    while (port < member->ports + member->port_count && port->order.rank != own->order.client)
        port++;
    if (port == member->ports + member->port_count)
        return protocol_error(error, "it was to measure from a port that it does not have");
    own->port = port;
    client->to = (struct destination){.host = own->order.address,
                                      .port = (uint16_t)own->order.port,
                                      .tcp = port->order.tcp,
                                      .source = port->order.tcp ? "" : port->order.address,
                                      .device = port->order.device,
                                      .timeout = or_default(member->net->timeout, DEFAULT_TIMEOUT),
                                      .key = task->key};
    client->places[SIDE_CLIENT] = placement_of(member, port);
    client->places[SIDE_SERVER] = (struct placement){.device = "", .cpus = "", .gpu = "", .gid_index = UNSET};
    return true;
}

static size_t count_paths(struct bytes request)
{
    struct path_order order;
    size_t count = 0;

    while (request.size && item_take(&request, path_order_fields, &order, &(struct error){0}))
        count++;
    return count;
}

static bool open_step(struct mesh_member *member, const struct run_order *order, struct job_task *task,
                      struct error *error)
{
    const size_t count = count_paths(task->request);

    close_step(member);
    member->step = calloc(1, sizeof *member->step);

    struct own_step *step = member->step;
    if (!step)
        return out_of_memory(error);
    if (!order_take_point(order, &step->point, error))
        return false;
    step->own = calloc(count + 1, sizeof *step->own);
    step->paths = calloc(count + 1, sizeof(struct path *));
    step->groups = calloc(order->collective == UNSET ? 1 : member->port_count + 1, sizeof *step->groups);
    if (!step->own || !step->paths || !step->groups)
        return out_of_memory(error);
    for (; step->count < count; step->count++) {
        step->paths[step->count] = &step->own[step->count].path;
        if (!open_path(member, &step->own[step->count], task, error))
            return false;
    }
    return true;
}

static void add_row(void *context, struct path *path, struct result *result)
{
    const struct own_step *step = context;
    struct own_path *own = (struct own_path *)path;
    const bool has_buckets =
        step->order.wants_histogram && result->row.kind != KIND_QP && result->row.kind != KIND_INTERVAL;
    struct path_row entry = {.row = result->row, .histogram = has_buckets ? &result->histogram : NULL};

    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++)
        entry.counters[side] = result->measured->sides[side].counters;
    row_wire_add(&own->rows, &entry);
}

/* It takes the paths from `first` on that belong together. */
static bool prepare_group(struct own_step *step, size_t *first, struct error *error)
{
    struct own_group *own = &step->groups[step->prepared];
    const struct own_path *path = &step->own[*first];
    const bool is_collective = step->order.collective != UNSET;
    size_t end = *first;

    while (end < step->count && (!is_collective || step->own[end].port == path->port))
        end++;
    own->point = step->point;
    own->collective = is_collective ? path->port->collective : NULL;
    own->group = (struct path_group){.paths = step->paths + *first,
                                     .count = end - *first,
                                     .point = &own->point,
                                     .options.interval = step->order.interval,
                                     .on_row = add_row,
                                     .context = step};
    *first = end;

    const struct collective_run run = {.kind = (enum collective_kind)step->order.collective,
                                       .ranks = path->order.ranks,
                                       .serial = step->order.serial};
    if (own->collective && !collective_prepare(own->collective, run, &own->group, &own->point, error))
        return false;
    paths_prepare(&own->group);
    step->prepared++;
    return true;
}

static bool prepare(struct mesh_member *member, struct job_task *task, struct error *error)
{
    struct run_order order;

    if (!item_take(&task->request, run_order_fields, &order, error))
        return false;
    if ((order.repeat == 1 || order.collective != UNSET || !member->step) &&
        !open_step(member, &order, task, error))
        return false;

    struct own_step *step = member->step;
    step->order = order;
    for (size_t first = 0; first < step->count;) {
        if (step->prepared == member->port_count)
            return protocol_error(error, "the paths of a port do not follow one another");
        if (!prepare_group(step, &first, error))
            return false;
    }
    return true;
}

static void answer_for_path(struct own_step *step, struct own_path *own, double waiting, struct buffer *out)
{
    struct path *path = &own->path;
    const enum error_code code = path->measured.error.code;
    struct row *row = &path->result.row;

    if (path->measured.ended_early && row_has_traffic(row))
        row_add_note(row, "ended before --iters was reached, at half of --barrier-timeout");
    /* A client's own words would advise starting a server. */
    if (code == ERROR_NOT_YET) {
        row->error[strcspn(row->error, ";")] = '\0';
        text_append(row->error, sizeof row->error,
                    "; one of the two ports or a link between them is dead, or no route joins them");
    }
    add_row(step, path, &path->result);

    const struct path_answer answer = {
        .has_worked = row->status == STATUS_OK,
        .is_unreachable = row->status == STATUS_FAILED && (path->client.gone || code == ERROR_NO_DATA),
        .waiting = isnan(waiting) ? UNSET : min64(llround(waiting * MILLION), MILLION),
        .rows = buffer_bytes(&own->rows)};
    item_add(out, path_answer_fields, &answer);
    out->failed |= own->rows.failed;
    own->rows.size = 0;
}

static void run(struct mesh_member *member, struct buffer *answer)
{
    struct own_step *step = member->step;
    const struct own_group *const end = step->groups + step->prepared;
    /* --iters can take any time on a slow path, and the coordinator would give this member up. */
    const int64_t stop_at = step->point.iters == UNSET ? NEVER : now_ns() + step->order.time_limit;

    for (struct own_group *own = step->groups; own < end; own++) {
        if (own->collective)
            collective_start(own->collective);
        paths_start(&own->group, stop_at);
    }
    for (struct own_group *own = step->groups; own < end; own++) {
        paths_finish(&own->group);

        const double waiting = own->collective ? collective_finish(own->collective, &own->group) : NAN;
        for (size_t i = 0; i < own->group.count; i++)
            answer_for_path(step, (struct own_path *)own->group.paths[i], waiting, answer);
    }
    step->prepared = 0;
    if (step->order.repeat == step->order.repeats)
        close_step(member);
}

bool mesh_member_obey(void *context, struct job_task *task, struct error *error)
{
    struct mesh_member *member = context;
    const bool is_prepared = member->step && member->step->prepared;

    if (task->order == ORDER_LIST_PORTS)
        return list_ports(member, &task->answer, error);
    if (task->order == ORDER_SERVE && !member->ports)
        return serve(member, task, error);
    if (task->order == ORDER_PREPARE && !is_prepared)
        return prepare(member, task, error);
    if (task->order != ORDER_RUN || !is_prepared)
        return protocol_error(error, "it got an order that it did not expect");
    run(member, &task->answer);
    return true;
}

void mesh_member_leave(void *context)
{
    struct mesh_member *member = context;

    close_step(member);
    for (size_t i = 0; i < member->port_count; i++) {
        embedded_stop(&member->ports[i].server);
        collective_close(member->ports[i].collective);
    }
    free(member->ports);
}
