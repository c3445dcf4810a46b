#include "util/topology.h"

#include "util/text.h"
#include "util/wait.h"

#include <errno.h>
#include <hwloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MAX_CPU = 65535, MAX_RANK = 4096 };

static hwloc_topology_t topology;
static hwloc_bitmap_t allowed;

bool topology_load(struct error *error)
{
    if (topology)
        return true;
    /* Its I/O plugins load graphics and compute runtimes, which takes longer than a short test. */
    setenv("HWLOC_PLUGINS_PATH", "", 0);
    if (!(allowed = hwloc_bitmap_alloc()) || hwloc_topology_init(&topology))
        return out_of_memory(error);
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    /* Otherwise a site's HWLOC_XMLFILE would turn pinning into a call that succeeds and does nothing. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM);
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
    /* Without groups to hang from, every NUMA node would belong to every core. */
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    if (hwloc_topology_load(topology) || hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD))
        return fail(error, "hwloc cannot read this machine's topology: %s", strerror(errno));
    hwloc_bitmap_and(allowed, allowed, hwloc_topology_get_allowed_cpuset(topology));
    return !hwloc_bitmap_iszero(allowed) || fail(error, "hwloc finds no CPU that this process may use");
}

void topology_unload(void)
{
    if (topology)
        hwloc_topology_destroy(topology);
    hwloc_bitmap_free(allowed);
    topology = NULL;
    allowed = NULL;
}

/* Checked here because hwloc would allocate for any number, and reads "1-" as endless. */
bool cpu_list_is_valid(const char *text)
{
    for (long previous = -1;;) {
        char *end;
        const long cpu = strtol(text, &end, 10);

        if (*text < '0' || *text > '9' || (*text == '0' && end > text + 1) || cpu > MAX_CPU || cpu < previous)
            return false;
        if (*end != ',' && (*end != '-' || previous >= 0))
            return !*end;
        previous = *end == '-' ? cpu : -1;
        text = end + 1;
    }
}

static hwloc_obj_t core_of(int cpu)
{
    hwloc_obj_t unit = hwloc_get_pu_obj_by_os_index(topology, (unsigned)cpu);
    hwloc_obj_t core = unit ? hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, unit) : NULL;

    return core ? core : unit;
}

static int node_of(int cpu)
{
    hwloc_obj_t core = core_of(cpu);

    return core ? hwloc_bitmap_first(core->nodeset) : -1;
}

int64_t node_of_cpus(const char *cpus)
{
    return *cpus ? node_of((int)strtol(cpus, NULL, 10)) : UNSET;
}

/* A claim is a name in the abstract socket space: every process sees it, and it ends with its holder. */
static int touch_claim(int core, int rank, bool take)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const int length =
        snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "rdmabench/core%d/%d", core, rank);
    const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);

    if (fd < 0 ||
        !(take ? bind(fd, (struct sockaddr *)&name, size) : connect(fd, (struct sockaddr *)&name, size)))
        return fd;
    const int cause = errno;
    close_if_open(fd);
    errno = cause;
    return -1;
}

bool cpu_is_shared(const struct cpu_slot *cpu_slot)
{
    const int next = cpu_slot->claim < 0 || cpu_slot->rank ? -1 : touch_claim(cpu_slot->core, 1, false);

    close_if_open(next);
    return cpu_slot->claim >= 0 && (cpu_slot->rank || next >= 0);
}

/* CPUs that the user names each count as a core of their own; otherwise siblings are left idle. */
static size_t list_candidates(struct cpu_slot *list, hwloc_const_bitmap_t usable, hwloc_const_bitmap_t near,
                              bool named)
{
    size_t count = 0;

    for (int pass = 0; pass < 3; pass++)
        for (int cpu = hwloc_bitmap_first(usable); cpu >= 0; cpu = hwloc_bitmap_next(usable, cpu)) {
            hwloc_const_bitmap_t siblings = core_of(cpu)->cpuset;
            const bool is_near = hwloc_bitmap_iszero(near) || hwloc_bitmap_isset(near, (unsigned)cpu);
            int first = hwloc_bitmap_first(siblings);

            while (!hwloc_bitmap_isset(usable, (unsigned)first))
                first = hwloc_bitmap_next(siblings, first);
            /* CPU 0 takes most stray interrupts, so it is the last of the near ones. */
            if (pass == (named ? 0 : !is_near ? 2 : cpu == 0) && (named || cpu == first))
                list[count++] = (struct cpu_slot){
                    cpu, node_of(cpu), named ? cpu : hwloc_bitmap_first(siblings), 0, -1, is_near,
                };
        }
    return count;
}

static bool claim_cores(struct cpu_slot *cpu_slots, size_t count, const struct cpu_slot *list, size_t choices,
                        struct error *error)
{
    size_t taken = 0;

    for (size_t turn = 0; taken < count && turn < choices * MAX_RANK; turn++) {
        struct cpu_slot cpu_slot = list[turn % choices];

        cpu_slot.rank = (int)(turn / choices);
        if ((cpu_slot.claim = touch_claim(cpu_slot.core, cpu_slot.rank, true)) >= 0)
            cpu_slots[taken++] = cpu_slot;
        else if (errno != EADDRINUSE)
            break;
    }
    return taken == count || fail(error, "cannot claim a core: %s; raise ulimit -n", strerror(errno));
}

/* Prefers cores that nobody holds, and holds none itself. */
static void borrow_cores(struct cpu_slot *cpu_slots, size_t count, const struct cpu_slot *list,
                         size_t choices)
{
    size_t taken = 0;

    for (size_t turn = 0; taken < count; turn++) {
        const int holder = turn < choices ? touch_claim(list[turn].core, 0, false) : -1;

        close_if_open(holder);
        if (holder < 0)
            cpu_slots[taken++] = list[turn % choices];
    }
}

static bool usable_cpus(hwloc_bitmap_t usable, const struct cpu_request *cpu_request, struct error *error)
{
    char list[200];

    if (!*cpu_request->cpus)
        return !hwloc_bitmap_copy(usable, allowed) || out_of_memory(error);
    if (cpu_list_is_valid(cpu_request->cpus) && !hwloc_bitmap_list_sscanf(usable, cpu_request->cpus) &&
        hwloc_bitmap_isincluded(usable, allowed))
        return true;
    hwloc_bitmap_list_snprintf(list, sizeof list, allowed);
    return fail(error, "%s %s is outside the CPUs that the process may use, which are %s",
                cpu_request->option, cpu_request->cpus, list);
}

bool cpus_reserve(struct cpu_slot *cpu_slots, size_t count, const struct cpu_request *cpu_request,
                  struct error *error)
{
    hwloc_bitmap_t usable = hwloc_bitmap_alloc(), near = hwloc_bitmap_alloc();
    struct cpu_slot *list = calloc((size_t)hwloc_bitmap_weight(allowed), sizeof *list);
    bool ok = (usable && near && list) || out_of_memory(error);

    for (size_t i = 0; i < count; i++)
        cpu_slots[i] = (struct cpu_slot){.cpu = -1, .claim = -1};
    if (ok && (ok = usable_cpus(usable, cpu_request, error))) {
        hwloc_bitmap_list_sscanf(near, cpu_request->near_cpus);
        const size_t choices = list_candidates(list, usable, near, *cpu_request->cpus);

        if (!choices)
            ok = fail(error, "no CPU is left to run on");
        else if (cpu_request->busy)
            ok = claim_cores(cpu_slots, count, list, choices, error);
        else
            borrow_cores(cpu_slots, count, list, choices);
    }
    free(list);
    hwloc_bitmap_free(usable);
    hwloc_bitmap_free(near);
    return ok;
}

void cpus_release(struct cpu_slot *cpu_slots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        close_if_open(cpu_slots[i].claim);
        cpu_slots[i].claim = -1;
    }
}

bool cpu_pin(struct cpu_slot *cpu_slot, struct error *error)
{
    hwloc_obj_t unit = hwloc_get_pu_obj_by_os_index(topology, (unsigned)cpu_slot->cpu);

    if (hwloc_set_cpubind(topology, unit->cpuset, HWLOC_CPUBIND_THREAD))
        return fail(error, "cannot pin a thread to CPU %d: %s", cpu_slot->cpu, strerror(errno));
    cpu_slot->cpu = sched_getcpu();
    return true;
}

void thread_avoid_cpus(pthread_t thread, const struct cpu_slot *cpu_slots, size_t count)
{
    hwloc_bitmap_t rest = hwloc_bitmap_dup(allowed);

    for (size_t i = 0; rest && i < count; i++)
        if (cpu_slots[i].claim >= 0)
            hwloc_bitmap_andnot(rest, rest, core_of(cpu_slots[i].core)->cpuset);
    hwloc_set_thread_cpubind(topology, thread, rest && !hwloc_bitmap_iszero(rest) ? rest : allowed, 0);
    hwloc_bitmap_free(rest);
}

void cpus_describe(const struct cpu_slot *cpu_slots, size_t count, char *text, size_t size)
{
    hwloc_bitmap_t used = hwloc_bitmap_alloc();

    *text = '\0';
    if (!used)
        return;
    for (size_t i = 0; i < count; i++)
        if (cpu_slots[i].cpu >= 0)
            hwloc_bitmap_set(used, (unsigned)cpu_slots[i].cpu);
    hwloc_bitmap_list_snprintf(text, size, used);
    hwloc_bitmap_free(used);
}
