/* Decides which ports a mesh measures, and on which rail each is. */
#include "cmd/mesh/ranks.h"

#include "run/rails.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A member among the others. */
struct placed_member {
    const struct member_ports *has;
    struct placed_member *first; /* on its host */
    uint32_t place;              /* among the members of its host */
    uint32_t sharers;            /* in the first: the members of its host */
    uint32_t usable;             /* ports */
};

struct cluster {
    struct placed_member *members;
    uint32_t count;
    bool takes_all, wants_tcp, tcp, has_infiniband, has_absent_member;
    const struct placed_member *model; /* a host with the ports that each should have */
    bool model_is_majority;
};

/* A port that a rank is to take. Without one, the name is that of a device that the host lacks. */
struct choice {
    const struct host_port *port;
    const char *name;
};

size_t rank_list_length(const char *list)
{
    size_t count = 1;

    for (; *list; list++)
        count += *list == ',';
    return count;
}

struct phrase rank_list_item(const char *list, size_t index)
{
    for (index %= rank_list_length(list); index; index--)
        list += strcspn(list, ",") + 1;
    list += strspn(list, " ");
    return phrase("%.*s", (int)strcspn(list, ", "), list);
}

static bool can_connect(const struct cluster *cluster, const struct host_port *port)
{
    return port->is_active && (cluster->tcp || *port->address);
}

/* Beside InfiniBand without IPoIB, an Ethernet port is that of the storage or management network. */
static bool is_usable(const struct cluster *cluster, const struct host_port *port)
{
    return can_connect(cluster, port) && (port->is_infiniband || !cluster->tcp || !cluster->has_infiniband);
}

static int by_host(const void *first, const void *second)
{
    const struct placed_member *a = first, *b = second;

    return strcmp(a->has->host, b->has->host);
}

static void keep_member(void *member)
{
    (void)member;
}

static bool group_by_host(struct cluster *cluster, struct error *error)
{
    void *hosts = NULL;
    bool ok = true;

    for (struct placed_member *member = cluster->members; ok && member < cluster->members + cluster->count;
         member++) {
        struct placed_member *const *first = tsearch(member, &hosts, by_host);

        if (!first) {
            ok = out_of_memory(error);
            break;
        }
        member->first = *first;
        member->place = member->first->sharers++;
        if (member->place && cluster->takes_all)
            ok = fail(error,
                      "%s has more than one process, and each would take all its ports; start one on "
                      "each host",
                      member->has->host);
    }
    tdestroy(hosts, keep_member);
    return ok;
}

/* The model has as many usable ports as the best third of the hosts. */
static void choose_model(struct cluster *cluster)
{
    uint32_t hosts_with[MAX_RAILS + 1] = {0}, hosts = 0, usable = MAX_RAILS;

    for (struct placed_member *member = cluster->members; member < cluster->members + cluster->count;
         member++) {
        for (size_t i = 0; i < member->has->count; i++)
            member->usable += is_usable(cluster, &member->has->ports[i]);
        if (!member->place && member->has->fault.status == STATUS_OK) {
            hosts_with[member->usable]++;
            hosts++;
        }
    }
    for (uint32_t better = hosts_with[usable]; usable && (!better || 3 * better < hosts);
         better += hosts_with[usable])
        usable--;
    cluster->model = cluster->members;
    while (cluster->model->usable != usable && cluster->model + 1 < cluster->members + cluster->count)
        cluster->model++;
    cluster->model_is_majority = 2 * hosts_with[usable] > hosts;
}

static bool survey_cluster(struct cluster *cluster, const struct member_ports *members, struct error *error)
{
    bool has_address = false, has_active = false;

    for (uint32_t i = 0; i < cluster->count; i++) {
        cluster->members[i].has = &members[i];
        cluster->wants_tcp |= members[i].wants_tcp;
        cluster->has_absent_member |= members[i].fault.status != STATUS_OK;
        for (const struct host_port *port = members[i].ports; port < members[i].ports + members[i].count;
             port++) {
            has_active |= port->is_active;
            has_address |= port->is_active && *port->address;
            cluster->has_infiniband |= port->is_active && port->is_infiniband;
        }
    }
    cluster->tcp = cluster->wants_tcp || (has_active && !has_address);
    if (!group_by_host(cluster, error))
        return false;
    choose_model(cluster);
    return true;
}

static const struct host_port *port_named(const struct member_ports *has, const char *name)
{
    for (size_t i = 0; i < has->count; i++)
        if (!strcmp(has->ports[i].name, name))
            return &has->ports[i];
    return NULL;
}

/* Hosts of one kind name their ports alike, or at least have as many. */
static bool works_on_model(const struct cluster *cluster, const struct member_ports *has, size_t index)
{
    const struct member_ports *model = cluster->model->has;
    const struct host_port *twin = port_named(model, has->ports[index].name);

    if (!twin && model->count == has->count)
        twin = &model->ports[index];
    return twin && is_usable(cluster, twin);
}

static bool lacks_devices_of_model(const struct cluster *cluster, const struct member_ports *has)
{
    for (size_t i = 0; i < has->count; i++)
        if (!port_named(cluster->model->has, has->ports[i].name))
            return false;
    return cluster->model_is_majority;
}

static int by_name(const void *first, const void *second)
{
    const struct choice *a = first, *b = second;

    return strverscmp(a->name, b->name);
}

/* The ports of a member that names no device, in the order of the rails. Returns their number. */
static size_t list_rails(const struct cluster *cluster, const struct placed_member *member,
                         struct choice rails[MAX_RAILS])
{
    const struct member_ports *has = member->has, *model = cluster->model->has;
    const uint32_t sharers = member->first->sharers;
    const bool has_too_few = member->usable < cluster->model->usable;
    /* Such as four ranks for three usable ports of four. More ranks than ports may be meant to share them. */
    const bool ranks_want_more =
        !member->usable || (sharers > member->usable && (sharers <= has->count || sharers % member->usable));
    size_t count = 0;

    for (size_t i = 0; i < has->count; i++)
        if (is_usable(cluster, &has->ports[i]) ||
            (has_too_few ? works_on_model(cluster, has, i) : ranks_want_more))
            rails[count++] = (struct choice){.port = &has->ports[i], .name = has->ports[i].name};
    if (!has_too_few || !lacks_devices_of_model(cluster, has))
        return count;
    for (size_t i = 0; i < model->count; i++)
        if (is_usable(cluster, &model->ports[i]) && !port_named(has, model->ports[i].name))
            rails[count++] = (struct choice){.name = model->ports[i].name};
    qsort(rails, count, sizeof *rails, by_name);
    return count;
}

static bool matches(const struct host_port *port, const char *device)
{
    struct port_name name;

    return port_name_parse(port->name, &name) && port_name_matches(&name, device);
}

/* The ports of a device that work, or else those that do not. */
static size_t list_named(const struct cluster *cluster, const struct member_ports *has, const char *device,
                         struct choice rails[MAX_RAILS])
{
    size_t count = 0;

    for (int must_work = 1; must_work >= 0 && !count; must_work--)
        for (const struct host_port *port = has->ports; port < has->ports + has->count; port++)
            if (matches(port, device) && (can_connect(cluster, port) || !must_work))
                rails[count++] = (struct choice){.port = port, .name = port->name};
    return count;
}

static uint32_t rank_count_of(const struct cluster *cluster, const struct placed_member *member)
{
    struct choice rails[MAX_RAILS];

    if (!cluster->takes_all)
        return 1;
    if (member->has->fault.status != STATUS_OK)
        member = cluster->model;
    if (*member->has->devices)
        return (uint32_t)rank_list_length(member->has->devices);
    return (uint32_t)max64((int64_t)list_rails(cluster, member, rails), 1);
}

static void take_port(const struct cluster *cluster, const struct member_ports *has, struct rank_info *info)
{
    const struct phrase device = rank_list_item(has->devices, info->place);
    struct choice rails[MAX_RAILS], own = {.name = device.text};
    const size_t count = *device.text ? list_named(cluster, has, device.text, rails)
                                      : list_rails(cluster, &cluster->members[info->member], rails);
    struct port_name name;

    if (count)
        own = rails[info->place / rank_list_length(has->devices) % count];
    text_copy(info->port_name, sizeof info->port_name, own.name);
    if (port_name_parse(own.name, &name))
        text_copy(info->device, sizeof info->device, port_name_show(&name).text);
    if (!own.port && count)
        fail(&info->fault, "the device is missing, and most hosts have it; see 'rdmabench devices' there");
    else if (!own.port && *device.text)
        fail(&info->fault, "there is no RDMA device '%s'; see 'rdmabench devices' there", device.text);
    else if (!own.port)
        fail(&info->fault, "it has no RDMA port that is up; see 'rdmabench devices' there");
    else if (!own.port->is_active)
        fail(&info->fault, "the port is down; check the cable, the switch and 'ip link'");
    else if (!can_connect(cluster, own.port))
        fail(&info->fault, "the port has no IP address; give it one, or add --tcp, which needs none");
    else
        text_copy(info->address, sizeof info->address, cluster->tcp ? has->address : own.port->address);
}

static void place_rank(struct rank_table *ranks, const struct cluster *cluster, uint32_t index, uint32_t rank)
{
    const struct placed_member *member = &cluster->members[index];
    const struct member_ports *has = member->has;
    const uint32_t own = rank - ranks->first_ranks[index];
    struct rank_info *info = &ranks->info[rank];
    uint32_t rail = member->place;

    info->member = index;
    info->place = cluster->takes_all ? own : (uint32_t)or_default(has->local_rank, member->place);
    /* A rank that never started must not shift the rails of the others. */
    if (cluster->takes_all || cluster->has_absent_member)
        rail = info->place;
    text_copy(info->host, sizeof info->host, has->host);
    info->fault = has->fault;
    if (info->fault.status == STATUS_OK)
        take_port(cluster, has, info);
    ranks->ends[rank] = (struct mesh_end){.host = info->host,
                                          .group = "",
                                          .device = info->device,
                                          .rank = rank,
                                          .rail = rail,
                                          .line_gbit_per_s = NAN};
    ranks->hosts[rank] = ranks->first_ranks[member->first - cluster->members];
    ranks->host_count += ranks->hosts[rank] == rank;
}

/* On InfiniBand without IPoIB, the only port with an address may be that of the storage network. */
static void describe_left_out(struct rank_table *ranks, const struct cluster *cluster)
{
    const struct member_ports *model = cluster->model->has;
    int64_t without_address = 0, down = 0;

    for (const struct host_port *port = model->ports; port < model->ports + model->count; port++) {
        without_address += port->is_active && !*port->address;
        down += !port->is_active;
    }
    if (cluster->tcp && !cluster->wants_tcp)
        text_append(ranks->left_out, ERROR_SIZE, "No port has an IP address, so this runs as with --tcp.");
    else if (*model->devices || !cluster->model->usable)
        return;
    else if (without_address && !cluster->tcp)
        text_append(ranks->left_out, ERROR_SIZE,
                    "%s has %d active port%s without an IP address, which only --tcp can use.", model->host,
                    (int)without_address, plural(without_address));
    else if (down && cluster->takes_all)
        text_append(ranks->left_out, ERROR_SIZE,
                    "Left out: %d port%s of %s that %s down, and the like on other hosts.", (int)down,
                    plural(down), model->host, down == 1 ? "is" : "are");
}

static bool fill_table(struct rank_table *ranks, const struct cluster *cluster, struct error *error)
{
    for (uint32_t i = 0; i < cluster->count; i++)
        ranks->first_ranks[i + 1] = ranks->first_ranks[i] + rank_count_of(cluster, &cluster->members[i]);

    const uint32_t count = ranks->first_ranks[cluster->count];
    if (!count || count > MAX_RANKS)
        return fail(error, "mesh takes up to %d ports, not %u", MAX_RANKS, count);
    ranks->info = calloc(count, sizeof *ranks->info);
    ranks->hosts = calloc(count, sizeof *ranks->hosts);
    ranks->ends = calloc(count, sizeof *ranks->ends);
    if (!ranks->info || !ranks->hosts || !ranks->ends)
        return out_of_memory(error);
    ranks->count = count;
    ranks->tcp = cluster->tcp;
    for (uint32_t i = 0; i < cluster->count; i++)
        for (uint32_t rank = ranks->first_ranks[i]; rank < ranks->first_ranks[i + 1]; rank++)
            place_rank(ranks, cluster, i, rank);
    return true;
}

bool ranks_assign(struct rank_table *ranks, const struct member_ports *members, uint32_t member_count,
                  bool takes_all, struct error *error)
{
    struct cluster cluster = {.count = member_count, .takes_all = takes_all};
    bool ok;

    *ranks = (struct rank_table){.first_ranks = calloc(member_count + 1, sizeof *ranks->first_ranks)};
    cluster.members = calloc(member_count, sizeof *cluster.members);
    if (!ranks->first_ranks || !cluster.members)
        ok = out_of_memory(error);
    else
        ok = survey_cluster(&cluster, members, error) && fill_table(ranks, &cluster, error);
    if (ok)
        describe_left_out(ranks, &cluster);
    free(cluster.members);
    return ok;
}

void ranks_close(struct rank_table *ranks)
{
    free(ranks->info);
    free(ranks->hosts);
    free(ranks->ends);
    free(ranks->first_ranks);
}

/* Two names must fit into a row's `rail`. */
void ranks_leave_out(struct rank_table *ranks, uint32_t rank, const struct error *fault)
{
    enum { MAX_FAULTS_SHOWN = 20 };

    ranks->info[rank].fault = *fault;
    if (++ranks->faults_shown <= MAX_FAULTS_SHOWN)
        print_error("%s is left out: %s", rank_port_name(ranks, rank).text, fault->text);
    else if (ranks->faults_shown == MAX_FAULTS_SHOWN + 1)
        print_error("more ports are left out, and are named only in the results");
}

struct phrase rank_name(const struct rank_table *ranks, uint32_t rank)
{
    return phrase("%.60s/%u", ranks->info[rank].host, rank);
}

struct phrase rank_port_name(const struct rank_table *ranks, uint32_t rank)
{
    const struct rank_info *info = &ranks->info[rank];

    return *info->device ? phrase("%.46s/%.32s", info->host, info->device) : phrase("%s", info->host);
}
