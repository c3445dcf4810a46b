#include "cmd/check/parts.h"

#include "util/topology.h"
#include "verbs/probe.h"

#include <inttypes.h>
#include <string.h>

enum { PROBED_DEPTH = 100, KINDS = 16 };

struct ruling {
    enum verdict verdict;
    char text[ERROR_SIZE];
};

#define RULE(kind, ...) \
    (ruling->verdict = VERDICT_##kind, text_append(ruling->text, sizeof ruling->text, __VA_ARGS__))

typedef void rule(const struct survey *survey, const struct port_facts *port, struct ruling *ruling);

static bool is_active(const struct port_facts *port)
{
    return port->attr.state == IBV_PORT_ACTIVE;
}

static void rule_on_state(const struct survey *survey, const struct port_facts *port, struct ruling *ruling)
{
    bool any_active = false;

    for (size_t i = 0; i < survey->count; i++)
        any_active |= is_active(&survey->ports[i]);
    if (is_active(port))
        RULE(PASS, "active, %s at %g Gbit/s", link_layer_titles[port->link_layer],
             (double)port->line_mbit / 1000);
    else if (port->fault.status != STATUS_OK)
        RULE(WARN, "%s", port->fault.text);
    else
        RULE(WARN, "%s; %s", port_state_name(port),
             port->attr.state == IBV_PORT_INIT ? "start a subnet manager"
                                               : "check the cable, the switch and 'ip link'");
    ruling->verdict = any_active ? ruling->verdict : VERDICT_FAIL;
}

static void rule_on_address(const struct survey *survey, const struct port_facts *port, struct ruling *ruling)
{
    const struct rdma_address *best = survey_address(survey, port, 0);
    const union address *address = best ? &best->subnet.address : NULL;

    if (!address || (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr)))
        RULE(WARN, "no IP address that rdma_cm can route; give its netdev one, or use --tcp");
    else
        RULE(PASS, "%s", survey->count > KINDS / 2 ? "has an IP address" : address_host(address).text);
}

static void rule_on_mtu(const struct survey *survey, const struct port_facts *port, struct ruling *ruling)
{
    const int64_t mtu = mtu_bytes(port->attr.active_mtu), most = mtu_bytes(port->attr.max_mtu);

    (void)survey;
    if (mtu >= most || port->link_layer == LINK_LAYER_IWARP)
        RULE(PASS, "%" PRId64, mtu);
    else
        RULE(WARN, "%" PRId64 " of a possible %" PRId64 ", which costs bandwidth; %s", mtu, most,
             port->link_layer == LINK_LAYER_IB ? "raise it in the subnet manager"
                                               : "give the netdev and the switches an MTU of 4200 or more");
}

static void rule_on_locality(const struct survey *survey, const struct port_facts *port,
                             struct ruling *ruling)
{
    const struct locality *place = &port->place;
    struct error error;
    struct cpu_slot cpu_slot;

    (void)survey;
    if (place->pcie_mbit > 0 && place->pcie_mbit < port->line_mbit)
        RULE(WARN, "its PCIe link, %g GT/s x%d, carries less than the port; use a wider or faster slot",
             place->pcie_gt_per_s, (int)place->pcie_width);
    else if (place->numa_node == UNSET)
        RULE(PASS, "on no particular NUMA node");
    else if (cpus_reserve(&cpu_slot, 1, &(struct cpu_request){"", place->near_cpus, "", false}, &error) &&
             cpu_slot.near)
        RULE(PASS, "this process may run on its NUMA node %d", (int)place->numa_node);
    else
        RULE(WARN,
             "this process has no free core on its NUMA node %d; widen taskset or the cgroup to CPUs %s",
             (int)place->numa_node, place->near_cpus);
}

static void rule_on_depth(const struct survey *survey, const struct port_facts *facts, struct ruling *ruling)
{
    struct depth_probe probe = {.asked = min64(PROBED_DEPTH, facts->device.max_qp_wr)};
    struct error error;
    struct port port;

    (void)survey;
    if (!port_open(&port, port_name_show(&facts->name).text, &error)) {
        RULE(FAIL, "%s", error.text);
        return;
    }
    if (!probe_receive_depth(port.device->context, facts->name.number, &probe, &error))
        RULE(FAIL, "%s", error.text);
    else
        RULE(PASS, "a receive queue asked for %" PRId64 " is granted %" PRId64 " and takes %" PRId64,
             probe.asked, probe.granted, probe.postable);
    if (ruling->verdict == VERDICT_PASS && probe.postable < probe.asked)
        RULE(FAIL, "; that is a fault of the driver, so upgrade it");
    port_close(&port);
}

/* Ports that get the same ruling share a line. */
struct kind {
    struct ruling ruling;
    const struct port_facts *first;
    size_t count;
};

static void announce(struct verdicts *v, const char *subject, const struct kind *kinds, size_t count)
{
    for (const struct kind *kind = kinds; kind < kinds + count; kind++)
        verdict(v, kind->ruling.verdict, subject, "%s%s: %s", port_name_show(&kind->first->name).text,
                kind->count > 1 ? phrase(" and %zu more", kind->count - 1).text : "", kind->ruling.text);
}

static void apply(struct verdicts *v, const struct survey *survey, const char *subject, rule *judge)
{
    struct kind kinds[KINDS];
    size_t count = 0;

    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++) {
        struct kind *same = kinds;

        if (!is_active(port) && judge != rule_on_state)
            continue;
        kinds[count] = (struct kind){.first = port};
        judge(survey, port, &kinds[count].ruling);
        while (strcmp(same->ruling.text, kinds[count].ruling.text) != 0)
            same++;
        if (!same->count++ && ++count == KINDS) {
            announce(v, subject, kinds, count);
            count = 0;
        }
    }
    announce(v, subject, kinds, count);
}

void check_ports(struct verdicts *v, const struct survey *survey)
{
    apply(v, survey, "port", rule_on_state);
    apply(v, survey, "address", rule_on_address);
    apply(v, survey, "MTU", rule_on_mtu);
    apply(v, survey, "locality", rule_on_locality);
    apply(v, survey, "queue depth", rule_on_depth);
}
