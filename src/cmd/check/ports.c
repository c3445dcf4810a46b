/* Checks how each port is set up: its state, address, MTU, NUMA node and queues. */
#include "cmd/check/inspect.h"

#include "util/sysfs.h"
#include "util/topology.h"
#include "verbs/probe.h"

#include <inttypes.h>
#include <string.h>

enum { PROBED_DEPTH = 100, PORTS_WITH_ADDRESSES = 8 };

void inspect_each_port(const struct inspection *inspection, const char *subject, const char *part,
                       port_check *check)
{
    const struct survey *survey = &inspection->survey;

    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++) {
        const struct phrase name = port_name_show(&port->name);

        if (port_is_usable(port))
            check(inspection, port, &(struct topic){inspection->check, subject, part, .device = name.text});
    }
}

/* A port that is down may have no cable on purpose. It fails if no other works, or by --expect or the fleet.
 */
static void check_states(const struct inspection *inspection)
{
    const struct survey *survey = &inspection->survey;
    enum level if_down = LEVEL_FAIL;

    for (size_t i = 0; i < survey->count; i++)
        if (port_is_usable(&survey->ports[i]))
            if_down = LEVEL_WARN;
    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++) {
        const struct phrase name = port_name_show(&port->name);
        const struct topic topic = {inspection->check, "port", "port", .device = name.text};
        const char *remedy = port->attr.state == IBV_PORT_INIT ? "start a subnet manager"
                                                               : "check the cable, the switch and 'ip link'";

        if (port_is_usable(port))
            add_remark(&topic, LEVEL_PASS, "active, %s%s", link_layer_titles[port->link_layer],
                       port->line_mbit > 0 ? phrase(" at %g Gbit/s", (double)port->line_mbit / 1000).text
                                           : "");
        else if (port->fault.status != STATUS_OK)
            add_problem(&topic, (struct problem){if_down, .cause = "port unusable"}, "%s", port->fault.text);
        else
            add_problem(&topic, (struct problem){if_down, "port down", remedy}, "%s", port_state_name(port));
    }
}

static void check_address(const struct inspection *inspection, const struct port_facts *port,
                          const struct topic *topic)
{
    const struct rdma_address *best = survey_address(&inspection->survey, port, 0);
    const union address *address = best ? &best->subnet.address : NULL;

    if (port->link_layer == LINK_LAYER_EFA)
        add_remark(topic, LEVEL_PASS, "EFA needs no IP address");
    else if (!address ||
             (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr)))
        add_problem(topic,
                    (struct problem){LEVEL_WARN, "no IP address", "give its netdev an address, or use --tcp"},
                    "no IP address that rdma_cm can route");
    else
        add_remark(topic, LEVEL_PASS, "%s",
                   inspection->survey.count > PORTS_WITH_ADDRESSES ? "has an IP address"
                                                                   : address_host(address).text);
}

/* The kernel takes the larger of the netdev's value and that of "all". */
static int64_t ipv4_setting(const char *netdev, const char *name)
{
    return max64(sysfs_number("/proc/sys/net/ipv4/conf/all/%s", name),
                 sysfs_number("/proc/sys/net/ipv4/conf/%s/%s", netdev, name));
}

/* Another netdev's IPv4 address in the same subnet, or NULL. */
static const struct rdma_address *neighbour_of(const struct survey *survey, const struct rdma_address *own)
{
    for (const struct rdma_address *other = survey->addresses;
         other < survey->addresses + survey->address_count; other++)
        if (own->subnet.address.any.sa_family == AF_INET && other->active &&
            strcmp(other->netdev, own->netdev) != 0 && subnet_holds(&own->subnet, &other->subnet.address))
            return other;
    return NULL;
}

/* By default Linux answers ARP for any of its addresses on any netdev, and a card drops RDMA for another's.
 */
static void check_arp(const struct inspection *inspection, const struct port_facts *port,
                      const struct topic *topic)
{
    const struct problem answers = {LEVEL_WARN, "shared subnet without ARP settings",
                                    "set net.ipv4.conf.all.arp_ignore=1 and arp_announce=2, add an 'ip rule' "
                                    "for each source address, and "
                                    "flush the peers' neighbour tables"};

    for (size_t i = 0; i < port->address_count; i++) {
        const struct rdma_address *own = survey_address(&inspection->survey, port, i);
        const struct rdma_address *other = neighbour_of(&inspection->survey, own);

        if (!other)
            continue;
        const int64_t ignore = ipv4_setting(own->netdev, "arp_ignore");
        if (ignore == UNSET)
            add_remark(topic, LEVEL_NOT_CHECKED,
                       "it shares a subnet with %s, and /proc/sys/net cannot be read", other->netdev);
        else if (ignore == 1 || ignore == 2 || ipv4_setting(own->netdev, "arp_filter") > 0)
            add_remark(topic, LEVEL_PASS,
                       "it shares a subnet with another port, and answers only for itself");
        else
            add_problem(topic, answers,
                        "%s shares the subnet of %s/%d with %s, and with arp_ignore=%d it answers ARP for "
                        "that port too",
                        own->netdev, address_host(&own->subnet.address).text, own->subnet.bits, other->netdev,
                        (int)ignore);
        return;
    }
}

static void check_mtu(const struct inspection *inspection, const struct port_facts *port,
                      const struct topic *topic)
{
    const int64_t mtu = mtu_bytes(port->attr.active_mtu), most = mtu_bytes(port->attr.max_mtu);
    const char *remedy = port->link_layer == LINK_LAYER_IB
                             ? "raise it in the subnet manager"
                             : "give the netdev and the switches an MTU of 4200 or more";

    (void)inspection;
    if (mtu >= most || port->link_layer == LINK_LAYER_IWARP)
        add_remark(topic, LEVEL_PASS, "%" PRId64, mtu);
    else
        add_problem(topic, (struct problem){LEVEL_WARN, "small MTU", remedy},
                    "%" PRId64 " of a possible %" PRId64 ", which costs bandwidth", mtu, most);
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

static void check_locality(const struct inspection *inspection, const struct port_facts *port,
                           const struct topic *topic)
{
    const struct locality *place = &port->place;

    (void)inspection;
    if (place->numa_node == UNSET)
        add_remark(topic, LEVEL_PASS, "on no particular NUMA node");
    else if (has_a_near_core(place))
        add_remark(topic, LEVEL_PASS, "this process may run on its NUMA node %d", (int)place->numa_node);
    else
        add_problem(
            topic,
            (struct problem){LEVEL_WARN, "no core near the port", "widen taskset or the cgroup to those"},
            "this process has no free core on its NUMA node %d, which has CPUs %s", (int)place->numa_node,
            place->near_cpus);
}

static void check_depth(const struct inspection *inspection, const struct port_facts *facts,
                        const struct topic *topic)
{
    struct depth_probe probe = {.asked = min64(PROBED_DEPTH, facts->device.max_qp_wr)};
    struct error error;
    struct port port = {0};

    (void)inspection;
    if (!port_open(&port, phrase("%s:%u", facts->name.device, facts->name.number).text, &error) ||
        !probe_receive_depth(port.device->context, facts->name.number, &probe, &error))
        add_problem(topic, (struct problem){LEVEL_FAIL, .cause = "no QP"}, "%s", error.text);
    else if (probe.postable < probe.asked)
        add_problem(
            topic,
            (struct problem){LEVEL_FAIL, "short queue", "that is a fault of the driver, so upgrade it"},
            "a receive queue asked for %" PRId64 " takes only %" PRId64, probe.asked, probe.postable);
    else
        add_remark(topic, LEVEL_PASS,
                   "a receive queue asked for %" PRId64 " is granted %" PRId64 " and takes %" PRId64,
                   probe.asked, probe.granted, probe.postable);
    port_close(&port);
}

void inspect_ports(const struct inspection *inspection)
{
    check_states(inspection);
    inspect_each_port(inspection, "address", "port", check_address);
    inspect_each_port(inspection, "ARP", "port", check_arp);
    inspect_each_port(inspection, "MTU", "port", check_mtu);
    inspect_each_port(inspection, "locality", "host", check_locality);
    inspect_each_port(inspection, "queue depth", "port", check_depth);
}
