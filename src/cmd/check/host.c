/* Checks this host as a whole: its limits, CPUs, clock and GPUs. It also gathers the facts. */
#include "cmd/check/inspect.h"

#include "cmd/check/expect.h"
#include "config.h"
#include "util/clock.h"
#include "util/sysfs.h"
#include "util/topology.h"
#include "util/units.h"
#include "verbs/mr.h"
#include "verbs/rlimits.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static void check_memlock(struct host_check *check)
{
    const struct topic topic = {check, "memlock", .part = "host"};
    const int64_t limit = memlock_limit();

    if (limit == UNSET)
        add_remark(&topic, LEVEL_PASS, "no limit");
    else if (limit >= GIB)
        add_remark(&topic, LEVEL_PASS, "%s", show_bytes((double)limit).text);
    else
        add_problem(
            &topic,
            (struct problem){limit >= MIB ? LEVEL_WARN : LEVEL_FAIL, "low memlock limit", MEMLOCK_REMEDY},
            "%s is too little for %s", show_bytes((double)limit).text,
            limit >= MIB ? "large messages or many QPs" : "most tests");
}

static void check_governor(struct host_check *check)
{
    const struct topic topic = {check, "governor", .part = "host"};
    char governor[NAME_SIZE], slow[NAME_SIZE] = "";
    int known = 0, slowed = 0;

    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        if (!sysfs_text(governor, sizeof governor, "/sys/devices/system/cpu/cpu%ld/cpufreq/scaling_governor",
                        cpu))
            continue;
        known++;
        if (!strcmp(governor, "performance"))
            continue;
        if (!slowed)
            text_copy(slow, sizeof slow, governor);
        slowed++;
    }
    if (slowed)
        add_problem(
            &topic,
            (struct problem){LEVEL_WARN, "CPUs save power", "run 'cpupower frequency-set -g performance'"},
            "%d CPU%s on '%s', which adds latency", slowed, slowed == 1 ? " is" : "s are", slow);
    else
        add_remark(&topic, LEVEL_PASS, "%s",
                   known ? "performance" : "the kernel does not scale these CPUs' frequency");
}

static void check_clock(struct host_check *check)
{
    const struct topic topic = {check, "clock", .part = "host"};

    if (clock_counts_cycles())
        add_remark(&topic, LEVEL_PASS, "the cycle counter, at %s MHz",
                   show_figure(1000 / clock_ns_per_tick()).text);
    else
        add_problem(&topic,
                    (struct problem){LEVEL_WARN, "no cycle counter", "see /sys/devices/system/clocksource"},
                    "the cycle counter cannot be trusted, so each sample costs a clock_gettime");
}

static bool register_memory(const struct port *port, struct gpu *gpu, const char **registration,
                            struct error *error)
{
    struct ibv_pd *pd = ibv_alloc_pd(port->device->context);
    struct mr_buf mr_buf = {0};

    if (!pd)
        return out_of_memory(error);

    const struct mr_config config = {.pd = pd, .source = {.kind = gpu_memory_kind(gpu), .gpu = gpu}};
    const bool ok = mr_buf_open(&mr_buf, &config, 1, IBV_ACCESS_LOCAL_WRITE, error);

    *registration = mr_buf.registration ? mr_buf.registration : "pinned host memory";
    mr_buf_close(&mr_buf);
    ibv_dealloc_pd(pd);
    return ok;
}

/* No query says whether a device can use a GPU's memory, so this registers one byte of it. */
static bool try_gpu(const struct gpu_facts *facts, const struct port_facts *on, const char **registration,
                    struct error *error)
{
    struct port port;
    bool ok = false;

    if (!port_open(&port, port_name_show(&on->name).text, error))
        return false;

    struct gpu *gpu = gpu_open(phrase("%d", facts->index).text, port.device->context->device, error);

    if (gpu)
        ok = register_memory(&port, gpu, registration, error);
    gpu_close(gpu);
    port_close(&port);
    return ok;
}

/* The last port, if none is active. */
static const struct port_facts *first_active_port(const struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        if (port_is_usable(&survey->ports[i]))
            return &survey->ports[i];
    return &survey->ports[survey->count - 1];
}

static void check_gpus(struct inspection *inspection, bool is_wanted)
{
    const struct topic topic = {inspection->check, "GPU", .part = "GPU"};
    const struct problem unusable = {is_wanted ? LEVEL_FAIL : LEVEL_WARN, .cause = "no GPUDirect"};
    struct error error;

    inspection->gpu_count = gpus_list(inspection->gpus, &error);
    if (!inspection->gpu_count && is_wanted)
        add_problem(&topic, unusable, "%s", error.text);
    for (const struct gpu_facts *gpu = inspection->gpus; gpu < inspection->gpus + inspection->gpu_count;
         gpu++) {
        enum distance distance;
        const struct port_facts *port = gpu_nearest_port(gpu, &inspection->survey, &distance);
        const char *registration;

        if (!port || !port_is_usable(port)) {
            port = first_active_port(&inspection->survey);
            distance = pci_distance(gpu->address, port->pci_address);
        }
        if (try_gpu(gpu, port, &registration, &error))
            add_remark(&topic, LEVEL_PASS, "%d (%s): %s registers its memory through %s; %s", gpu->index,
                       gpu->name, port->name.device, registration, distance_names[distance]);
        else
            add_problem(&topic, unusable, "%d (%s): %s", gpu->index, gpu->name, error.text);
    }
}

static void put_fact(struct facts *facts, enum fact fact, const char *value)
{
    text_copy(facts->values[fact], NAME_SIZE, value);
    text_clean(facts->values[fact]);
}

/* A port that is down has no speed or MTU to compare. */
static struct facts facts_of_port(const struct port_facts *port)
{
    struct facts facts = {0};

    text_copy(facts.name, sizeof facts.name, port_name_show(&port->name).text);
    put_fact(&facts, FACT_STATE, port->fault.status == STATUS_OK ? port_state_name(port) : "unusable");
    put_fact(&facts, FACT_FIRMWARE, port->device.fw_ver);
    put_fact(&facts, FACT_DRIVER, port->driver);
    if (port->place.pcie.width != UNSET)
        put_fact(&facts, FACT_PCIE, phrase("%d", (int)port->place.pcie.width).text);
    if (!port_is_usable(port))
        return facts;
    put_fact(&facts, FACT_LINK, link_layer_names[port->link_layer]);
    put_fact(&facts, FACT_MTU, phrase("%d", (int)mtu_bytes(port->attr.active_mtu)).text);
    if (port->line_mbit > 0)
        put_fact(&facts, FACT_GBIT, phrase("%g", (double)port->line_mbit / 1000).text);
    return facts;
}

static void gather_facts(const struct inspection *inspection)
{
    struct host_check *check = inspection->check;

    put_fact(&check->host, FACT_PORTS, phrase("%zu", inspection->survey.count).text);
    put_fact(&check->host, FACT_GPUS, phrase("%zu", inspection->gpu_count).text);
    for (size_t i = 0; i < inspection->survey.count; i++) {
        const struct facts port = facts_of_port(&inspection->survey.ports[i]);

        buffer_add(&check->ports, &port, sizeof port);
    }
}

static void inspect_devices(struct inspection *inspection, const struct check_options *options,
                            const struct net_options *net)
{
    const struct topic cm = {inspection->check, "rdma_cm", .part = "host"};
    const struct error *cm_fault = &inspection->survey.cm_fault;
    struct facts expected;
    struct error unused;

    if (cm_fault->status != STATUS_OK && net->tcp)
        add_remark(&cm, LEVEL_NOT_APPLICABLE, "%s", cm_fault->text);
    else if (cm_fault->status != STATUS_OK)
        add_problem(&cm, (struct problem){LEVEL_WARN, .cause = "no rdma_cm"}, "%s", cm_fault->text);
    inspect_ports(inspection);
    check_gpus(inspection, *net->gpus);
    inspect_cards(inspection);
    gather_facts(inspection);
    if (expect_parse(options->expect, &expected, &unused))
        expect_judge(inspection->check, &expected);
    if (options->loopback)
        inspect_loopback(inspection, net);
}

void inspect_host(struct host_check *check, const struct check_options *options,
                  const struct net_options *net)
{
    struct inspection inspection = {.check = check, .dscp = options->dscp};
    struct utsname system = {0};
    struct error error;

    uname(&system);
    *check = (struct host_check){.strict = options->strict};
    text_copy(check->host.name, sizeof check->host.name, system.nodename);
    text_clean(check->host.name);
    put_fact(&check->host, FACT_KERNEL, system.release);
    put_fact(&check->host, FACT_VERSION, PACKAGE_VERSION);
    check_memlock(check);
    check_governor(check);
    check_clock(check);
    if (topology_load(&error) && survey_take(&inspection.survey, net->devices, &error))
        inspect_devices(&inspection, options, net);
    else
        add_problem(&(struct topic){check, "device", .part = "host"},
                    (struct problem){LEVEL_FAIL, .cause = "no device"}, "%s", error.text);
    survey_free(&inspection.survey);
}
