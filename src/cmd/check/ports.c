/* Checks of this host's RDMA ports. */
#include "cmd/check/findings.h"

#include "util/topology.h"
#include "verbs/probe.h"

#include <inttypes.h>
#include <string.h>

enum { PROBED_DEPTH = 100, MAX_GROUPS = 16 };

struct port_status {
    enum check_status status;
    char text[ERROR_SIZE];
};

/* Sets the status, and adds to the text. */
#define REPORT(new_status, ...)                                      \
    do {                                                             \
        result->status = new_status;                                 \
        text_append(result->text, sizeof result->text, __VA_ARGS__); \
    } while (0)

typedef void port_check(const struct survey *survey, const struct port_facts *port,
                        struct port_status *result);

static bool is_active(const struct port_facts *port)
{
    return port->attr.state == IBV_PORT_ACTIVE && port->fault.status == STATUS_OK;
}

static void check_state(const struct survey *survey, const struct port_facts *port,
                        struct port_status *result)
{
    bool any_active = false;

    for (size_t i = 0; i < survey->count; i++)
        any_active |= is_active(&survey->ports[i]);
    if (is_active(port))
        REPORT(CHECK_PASS, "active, %s at %g Gbit/s", link_layer_titles[port->link_layer],
               (double)port->line_mbit / 1000);
    else if (port->fault.status != STATUS_OK)
        REPORT(CHECK_WARN, "%s", port->fault.text);
    else
        REPORT(CHECK_WARN, "%s; %s", port_state_name(port),
               port->attr.state == IBV_PORT_INIT ? "start a subnet manager"
                                                 : "check the cable, the switch and 'ip link'");
    if (!any_active)
        result->status = CHECK_FAIL;
}

static void check_address(const struct survey *survey, const struct port_facts *port,
                          struct port_status *result)
{
    const struct rdma_address *best = survey_address(survey, port, 0);
    const union address *address = best ? &best->subnet.address : NULL;

    if (port->link_layer == LINK_LAYER_EFA)
        REPORT(CHECK_PASS, "EFA needs no IP address");
    else if (!address ||
             (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr)))
        REPORT(CHECK_WARN, "no IP address that rdma_cm can route; give its netdev an address, or use --tcp");
    else
        REPORT(CHECK_PASS, "%s",
               survey->count > MAX_GROUPS / 2 ? "has an IP address" : address_host(address).text);
}

static void check_mtu(const struct survey *survey, const struct port_facts *port, struct port_status *result)
{
    const int64_t mtu = mtu_bytes(port->attr.active_mtu), most = mtu_bytes(port->attr.max_mtu);

    (void)survey;
    if (mtu >= most || port->link_layer == LINK_LAYER_IWARP)
        REPORT(CHECK_PASS, "%" PRId64, mtu);
    else
        REPORT(CHECK_WARN, "%" PRId64 " of a possible %" PRId64 ", which costs bandwidth; %s", mtu, most,
               port->link_layer == LINK_LAYER_IB ? "raise it in the subnet manager"
                                                 : "give the netdev and the switches an MTU of 4200 or more");
}

static bool has_a_near_core(const struct locality *place)
{
    const struct cpu_request request = {"", place->near_cpus, "", false};
    struct cpu_slot cpu_slot;
    struct error error;

    if (!cpus_reserve(&cpu_slot, 1, &request, &error))
        return false;
    return cpu_slot.near;
}

static void check_locality(const struct survey *survey, const struct port_facts *port,
                           struct port_status *result)
{
    const struct locality *place = &port->place;

    (void)survey;
    if (place->pcie.mbit > 0 && place->pcie.mbit < port->line_mbit)
        REPORT(CHECK_WARN,
               "its PCIe link, %g GT/s x%d, carries less than the port; use a wider or faster slot",
               place->pcie.gt_per_s, (int)place->pcie.width);
    else if (place->numa_node == UNSET)
        REPORT(CHECK_PASS, "on no particular NUMA node");
    else if (has_a_near_core(place))
        REPORT(CHECK_PASS, "this process may run on its NUMA node %d", (int)place->numa_node);
    else
        REPORT(CHECK_WARN,
               "this process has no free core on its NUMA node %d; widen taskset or the cgroup to CPUs %s",
               (int)place->numa_node, place->near_cpus);
}

static void check_depth(const struct survey *survey, const struct port_facts *facts,
                        struct port_status *result)
{
    struct depth_probe probe = {.asked = min64(PROBED_DEPTH, facts->device.max_qp_wr)};
    struct error error;
    struct port port;

    (void)survey;
    if (!port_open(&port, port_name_show(&facts->name).text, &error)) {
        REPORT(CHECK_FAIL, "%s", error.text);
        return;
    }
    if (!probe_receive_depth(port.device->context, facts->name.number, &probe, &error))
        REPORT(CHECK_FAIL, "%s", error.text);
    else
        REPORT(CHECK_PASS, "a receive queue asked for %" PRId64 " is granted %" PRId64 " and takes %" PRId64,
               probe.asked, probe.granted, probe.postable);
    if (result->status == CHECK_PASS && probe.postable < probe.asked)
        REPORT(CHECK_FAIL, "; that is a fault of the driver, so upgrade it");
    port_close(&port);
}

/* Ports with the same result share a line. */
struct port_group {
    struct port_status result;
    const struct port_facts *first;
    size_t count;
};

static void print_groups(struct check_log *log, const char *subject, const struct port_group *groups,
                         size_t count)
{
    for (const struct port_group *group = groups; group < groups + count; group++)
        check_print(log, group->result.status, subject, "%s%s: %s", port_name_show(&group->first->name).text,
                    group->count > 1 ? phrase(" and %zu more", group->count - 1).text : "",
                    group->result.text);
}

static void check_each_port(struct check_log *log, const struct survey *survey, const char *subject,
                            port_check *check)
{
    struct port_group groups[MAX_GROUPS];
    size_t count = 0;

    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++) {
        struct port_group *same = groups;

        if (!is_active(port) && check != check_state)
            continue;
        groups[count] = (struct port_group){.first = port};
        check(survey, port, &groups[count].result);
        while (strcmp(same->result.text, groups[count].result.text) != 0)
            same++;
        if (!same->count)
            count++;
        same->count++;
        if (count == MAX_GROUPS) {
            print_groups(log, subject, groups, count);
            count = 0;
        }
    }
    print_groups(log, subject, groups, count);
}

void check_ports(struct check_log *log, const struct survey *survey)
{
    check_each_port(log, survey, "port", check_state);
    check_each_port(log, survey, "address", check_address);
    check_each_port(log, survey, "MTU", check_mtu);
    check_each_port(log, survey, "locality", check_locality);
    check_each_port(log, survey, "queue depth", check_depth);
}
