/* check --loopback: measures each NIC against the memory of each NUMA node and GPU, without a cable. */
#include "cmd/check/inspect.h"

#include "stats/spread.h"
#include "util/units.h"
#include "util/wait.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_NODES = 64, RETESTS = 2 };

static bool is_like(const struct loopback_pairing *a, const struct loopback_pairing *b)
{
    return !a->gpu == !b->gpu && a->distance == b->distance && a->port->line_mbit == b->port->line_mbit &&
           a->port->device.vendor_id == b->port->device.vendor_id;
}

double loopback_shortfall(const struct loopback_pairing *pairings, size_t count, size_t index)
{
    const struct loopback_pairing *own = &pairings[index];
    /* A software device is as fast as the CPU that it happens to get. */
    const double least_share = quirks_of(&own->port->device)->is_software ? 0.4 : 0.8;
    double rates[1024];
    size_t like = 0;

    for (size_t i = 0; i < count && like < COUNT_OF(rates); i++)
        if (i != index && is_like(own, &pairings[i]) && !isnan(pairings[i].gbit_per_s))
            rates[like++] = pairings[i].gbit_per_s;
    if (!like)
        return NAN;
    const double usual = median_of(rates, like);
    return own->gbit_per_s < least_share * usual ? usual : NAN;
}

/* Writes go both ways, so that the NIC both reads and writes that memory. */
static double measure(const struct loopback_pairing *pairing, const struct net_options *given,
                      struct error *error)
{
    const struct phrase device = phrase("%s:%u", pairing->port->name.device, pairing->port->name.number);
    const struct phrase gpu = pairing->gpu ? phrase("%d", pairing->gpu->index) : (struct phrase){""};
    struct net_options net = net_options_defaults();
    struct point point = point_unset();
    struct rails rails;
    double gbit_per_s = NAN;

    net.devices = device.text;
    net.gpus = gpu.text;
    net.tcp = given->tcp;
    net.timeout = given->timeout;
    point.test = TEST_BW;
    point.bidirectional = 1;
    point.numa = pairing->node;
    point.duration = 200 * MILLISECOND;
    if (rails_open(&rails, &net, error)) {
        struct path *path = &rails.list[0].path;

        *error = path->fault;
        if (path->client.connected) {
            client_measure(&path->client, &point, &(struct run_options){0}, &path->measured);
            result_make(&path->result, &path->client.session, &path->measured, KIND_POINT);
            *error = path->measured.error;
            gbit_per_s = path->result.row.gbit_per_s / 2;
        }
    }
    rails_close(&rails);
    return gbit_per_s;
}

static struct phrase memory_of(const struct loopback_pairing *pairing)
{
    return pairing->gpu ? phrase("GPU %d", pairing->gpu->index) : phrase("NUMA node %d", (int)pairing->node);
}

static void add_pairings(struct buffer *list, const struct inspection *inspection,
                         const struct port_facts *port)
{
    for (int64_t node = 0; node < MAX_NODES; node++) {
        struct loopback_pairing pairing = {.port = port, .node = node, .distance = DISTANCE_UNKNOWN};

        if (port->place.numa_node != UNSET)
            pairing.distance = node == port->place.numa_node ? DISTANCE_NODE : DISTANCE_SYSTEM;
        if (node_exists(node))
            buffer_add(list, &pairing, sizeof pairing);
    }
    for (const struct gpu_facts *gpu = inspection->gpus; gpu < inspection->gpus + inspection->gpu_count;
         gpu++) {
        const struct loopback_pairing pairing = {port, gpu, UNSET,
                                                 .distance = pci_distance(gpu->address, port->pci_address)};

        buffer_add(list, &pairing, sizeof pairing);
    }
}

/* A pairing that seems slow is measured again, and its best rate counts. */
static void judge(struct host_check *check, struct loopback_pairing *pairings, size_t count, size_t index,
                  const struct net_options *net)
{
    struct loopback_pairing *own = &pairings[index];
    const struct phrase device = port_name_show(&own->port->name);
    const struct topic topic = {check, "loopback", "slot", .device = device.text};
    struct error unused;

    for (int i = 0; i < RETESTS && !isnan(loopback_shortfall(pairings, count, index)); i++)
        own->gbit_per_s = fmax(own->gbit_per_s, measure(own, net, &unused));
    const double usual = loopback_shortfall(pairings, count, index);
    if (isnan(usual))
        add_remark(&topic, LEVEL_PASS, "%s Gbit/s each way with %s (%s)", show_figure(own->gbit_per_s).text,
                   memory_of(own).text, distance_names[own->distance]);
    else
        add_problem(&topic,
                    (struct problem){LEVEL_FAIL, "slow pairing",
                                     "check the PCIe links, ACS and the memory between the two"},
                    "%s Gbit/s each way with %s (%s), where its like have %s",
                    show_figure(own->gbit_per_s).text, memory_of(own).text, distance_names[own->distance],
                    show_figure(usual).text);
}

void inspect_loopback(const struct inspection *inspection, const struct net_options *net)
{
    const struct survey *survey = &inspection->survey;
    struct buffer list = {0};

    for (const struct port_facts *port = survey->ports; port < survey->ports + survey->count; port++)
        if (port_is_usable(port))
            add_pairings(&list, inspection, port);
    struct loopback_pairing *pairings = (struct loopback_pairing *)list.data;
    const size_t count = list.size / sizeof *pairings;

    inspection->check->findings.failed |= list.failed;
    if (!count)
        add_remark(&(struct topic){inspection->check, "loopback", .part = "host"}, LEVEL_NOT_CHECKED,
                   "there is no active port, or the kernel shows no NUMA node");
    for (size_t i = 0; i < count && !stop_requested(); i++) {
        const struct phrase device = port_name_show(&pairings[i].port->name);
        struct error error;

        pairings[i].gbit_per_s = measure(&pairings[i], net, &error);
        if (isnan(pairings[i].gbit_per_s) && !stop_requested())
            add_problem(&(struct topic){inspection->check, "loopback", "port", .device = device.text},
                        (struct problem){LEVEL_FAIL, .cause = "no loopback"}, "with %s: %s",
                        memory_of(&pairings[i]).text, error.text);
    }
    for (size_t i = 0; i < count && !stop_requested(); i++)
        if (!isnan(pairings[i].gbit_per_s))
            judge(inspection->check, pairings, count, i, net);
    buffer_free(&list);
}
