#include "cmd/check/parts.h"

#include "cmd/devices/gpus.h"
#include "util/clock.h"
#include "util/sysfs.h"
#include "util/units.h"
#include "verbs/mr.h"
#include "verbs/rlimits.h"

#include <string.h>
#include <unistd.h>

static void check_memlock(struct verdicts *v)
{
    const int64_t limit = memlock_limit();

    if (limit == UNSET || limit >= GIB)
        verdict(v, VERDICT_PASS, "memlock", "%s",
                limit == UNSET ? "no limit" : show_bytes((double)limit).text);
    else
        verdict(v, limit < MIB ? VERDICT_FAIL : VERDICT_WARN, "memlock",
                "%s is too little for %s; " MEMLOCK_REMEDY, show_bytes((double)limit).text,
                limit < MIB ? "most tests" : "large messages or many QPs");
}

static void check_governor(struct verdicts *v)
{
    char governor[NAME_SIZE], slow[NAME_SIZE] = "";
    int known = 0, slowed = 0;

    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        if (!sysfs_text(governor, sizeof governor, "/sys/devices/system/cpu/cpu%ld/cpufreq/scaling_governor",
                        cpu))
            continue;
        known++;
        if (strcmp(governor, "performance") != 0 && !slowed++)
            text_copy(slow, sizeof slow, governor);
    }
    if (slowed)
        verdict(v, VERDICT_WARN, "governor",
                "%d CPU%s on '%s', which adds latency; run 'cpupower frequency-set -g performance'", slowed,
                slowed == 1 ? " is" : "s are", slow);
    else
        verdict(v, VERDICT_PASS, "governor", "%s",
                known ? "performance" : "the kernel does not scale these CPUs' frequency");
}

static void check_clock(struct verdicts *v)
{
    if (clock_counts_cycles())
        verdict(v, VERDICT_PASS, "clock", "the cycle counter, at %s MHz",
                show_figure(1000 / clock_ns_per_tick()).text);
    else
        verdict(v, VERDICT_WARN, "clock",
                "the cycle counter cannot be trusted, so each sample costs a clock_gettime; "
                "see /sys/devices/system/clocksource");
}

void check_host(struct verdicts *v)
{
    check_memlock(v);
    check_governor(v);
    check_clock(v);
}

/* The only proof is to register some of its memory. */
static bool try_gpu(const struct gpu_facts *facts, const struct port_facts *on, const char **registration,
                    struct error *error)
{
    struct mr_buf mr_buf = {0};
    struct port port;

    if (!port_open(&port, port_name_show(&on->name).text, error))
        return false;
    struct gpu *gpu = gpu_open(phrase("%d", facts->index).text, port.device->context->device, error);
    struct ibv_pd *pd = gpu ? ibv_alloc_pd(port.device->context) : NULL;
    const bool ok =
        gpu && (pd || out_of_memory(error)) &&
        mr_buf_open(&mr_buf, &(struct mr_config){pd, UNSET, false, gpu, 0}, 1, IBV_ACCESS_LOCAL_WRITE, error);
    *registration = mr_buf.registration;
    mr_buf_close(&mr_buf);
    if (pd)
        ibv_dealloc_pd(pd);
    gpu_close(gpu);
    port_close(&port);
    return ok;
}

void check_gpus(struct verdicts *v, const struct survey *survey, const char *wanted)
{
    struct gpu_facts gpus[MAX_GPUS];
    struct error error;
    const size_t count = gpus_list(gpus, &error);
    const enum verdict if_unfit = *wanted ? VERDICT_FAIL : VERDICT_WARN;

    if (!count && *wanted)
        verdict(v, VERDICT_FAIL, "GPU", "%s", error.text);
    for (const struct gpu_facts *gpu = gpus; gpu < gpus + count; gpu++) {
        enum distance distance;
        const struct port_facts *port = gpu_nearest_port(gpu, survey, &distance);
        const char *registration;

        for (size_t i = 0; !port; i++)
            port = survey->ports[i].attr.state == IBV_PORT_ACTIVE || i + 1 == survey->count
                       ? &survey->ports[i]
                       : NULL;
        if (try_gpu(gpu, port, &registration, &error))
            verdict(v, VERDICT_PASS, "GPU", "%d (%s): %s registers its memory through %s; %s", gpu->index,
                    gpu->name, port->name.device, registration, distance_names[distance]);
        else
            verdict(v, if_unfit, "GPU", "%d (%s): %s", gpu->index, gpu->name, error.text);
    }
}
