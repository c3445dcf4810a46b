/* Claims cores among this host's rdmabench processes, and pins threads through hwloc. */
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
#include <unistd.h>

enum { MAX_CPU = 65535, MAX_RANK = 4096 };

static hwloc_topology_t topology;
static hwloc_bitmap_t allowed;

bool topology_load(struct error *error)
{
    if (topology)
        return true;
    /* Its I/O plugins load graphics and compute runtimes, which takes longer than a short test. */
    setenv("HWLOC_PLUGINS_PATH", "", 0);
    allowed = hwloc_bitmap_alloc();
    if (!allowed)
        return out_of_memory(error);
    if (hwloc_topology_init(&topology))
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
    if (hwloc_bitmap_iszero(allowed))
        return fail(error, "hwloc finds no CPU that this process may use");
    return true;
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

/* A claim is a name in the abstract socket space: every process sees it, and it ends with its holder. */
static socklen_t claim_name(struct sockaddr_un *name, int core, int rank)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length =
        snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "rdmabench/core%d/%d", core, rank);

    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Returns the socket that holds the claim, or -1 with errno set. */
static int take_claim(int core, int rank)
{
    struct sockaddr_un name;
    const socklen_t size = claim_name(&name, core, rank);
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    if (bind(fd, (struct sockaddr *)&name, size) == 0)
        return fd;
    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static bool is_claimed(int core, int rank)
{
    struct sockaddr_un name;
    const socklen_t size = claim_name(&name, core, rank);
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    const bool claimed = connect(fd, (struct sockaddr *)&name, size) == 0;
    close(fd);
    return claimed;
}

bool cpu_is_shared(const struct cpu_slot *cpu_slot)
{
    if (cpu_slot->claim < 0)
        return false;
    return cpu_slot->rank > 0 || is_claimed(cpu_slot->core, 1);
}

enum cpu_order { CPU_NEAR, CPU_ZERO, CPU_FAR, CPU_ORDERS };

/* CPU 0 takes most stray interrupts, so it is the last of the CPUs near the device. */
static enum cpu_order order_of(int cpu, bool is_near)
{
    if (!is_near)
        return CPU_FAR;
    return cpu == 0 ? CPU_ZERO : CPU_NEAR;
}

static int first_usable(hwloc_const_bitmap_t siblings, hwloc_const_bitmap_t usable)
{
    int cpu = hwloc_bitmap_first(siblings);

    while (!hwloc_bitmap_isset(usable, (unsigned)cpu))
        cpu = hwloc_bitmap_next(siblings, cpu);
    return cpu;
}

/* CPUs that the user names each count as a core of their own; otherwise siblings are left idle. */
static size_t list_candidates(struct cpu_slot *list, hwloc_const_bitmap_t usable, hwloc_const_bitmap_t near,
                              bool named)
{
    size_t count = 0;

    for (enum cpu_order pass = CPU_NEAR; pass < CPU_ORDERS; pass++)
        for (int cpu = hwloc_bitmap_first(usable); cpu >= 0; cpu = hwloc_bitmap_next(usable, cpu)) {
            hwloc_const_bitmap_t siblings = core_of(cpu)->cpuset;
            const bool is_near = hwloc_bitmap_iszero(near) || hwloc_bitmap_isset(near, (unsigned)cpu);
            const enum cpu_order order = named ? CPU_NEAR : order_of(cpu, is_near);

            if (order != pass || (!named && cpu != first_usable(siblings, usable)))
                continue;
            list[count++] = (struct cpu_slot){
                .cpu = cpu,
                .node = node_of(cpu),
                .core = named ? cpu : hwloc_bitmap_first(siblings),
                .claim = -1,
                .near = is_near,
            };
        }
    return count;
}

static bool claim_cores(struct cpu_slot *cpu_slots, size_t count, const struct cpu_slot *list, size_t choices,
                        struct error *error)
{
    size_t taken = 0;

    for (size_t attempt = 0; taken < count && attempt < choices * MAX_RANK; attempt++) {
        struct cpu_slot cpu_slot = list[attempt % choices];

        cpu_slot.rank = (int)(attempt / choices);
        cpu_slot.claim = take_claim(cpu_slot.core, cpu_slot.rank);
        if (cpu_slot.claim >= 0)
            cpu_slots[taken++] = cpu_slot;
        else if (errno != EADDRINUSE)
            break;
    }
    if (taken < count)
        return fail(error, "cannot claim a core: %s; raise ulimit -n", strerror(errno));
    return true;
}

/* Prefers cores that nobody holds, and holds none itself. */
static void borrow_cores(struct cpu_slot *cpu_slots, size_t count, const struct cpu_slot *list,
                         size_t choices)
{
    size_t taken = 0;

    for (size_t attempt = 0; taken < count; attempt++)
        if (attempt >= choices || !is_claimed(list[attempt].core, 0))
            cpu_slots[taken++] = list[attempt % choices];
}

static bool usable_cpus(hwloc_bitmap_t usable, const struct cpu_request *cpu_request, struct error *error)
{
    char list[200];

    if (!*cpu_request->cpus)
        return hwloc_bitmap_copy(usable, allowed) == 0 ? true : out_of_memory(error);
    if (cpu_list_is_valid(cpu_request->cpus) && !hwloc_bitmap_list_sscanf(usable, cpu_request->cpus) &&
        hwloc_bitmap_isincluded(usable, allowed))
        return true;
    hwloc_bitmap_list_snprintf(list, sizeof list, allowed);
    return fail(error, "%s %s is outside the CPUs that the process may use, which are %s",
                cpu_request->option, cpu_request->cpus, list);
}

static bool choose_cores(struct cpu_slot *cpu_slots, size_t count, const struct cpu_slot *list,
                         size_t choices, bool busy, struct error *error)
{
    if (!choices)
        return fail(error, "no CPU is left to run on");
    if (busy)
        return claim_cores(cpu_slots, count, list, choices, error);
    borrow_cores(cpu_slots, count, list, choices);
    return true;
}

bool cpus_reserve(struct cpu_slot *cpu_slots, size_t count, const struct cpu_request *cpu_request,
                  struct error *error)
{
    hwloc_bitmap_t usable = hwloc_bitmap_alloc(), near = hwloc_bitmap_alloc();
    struct cpu_slot *list = calloc((size_t)hwloc_bitmap_weight(allowed), sizeof *list);
    bool ok;

    for (size_t i = 0; i < count; i++)
        cpu_slots[i] = (struct cpu_slot){.cpu = -1, .claim = -1};
    if (usable && near && list)
        ok = usable_cpus(usable, cpu_request, error);
    else
        ok = out_of_memory(error);
    if (ok) {
        hwloc_bitmap_list_sscanf(near, cpu_request->near_cpus);
        const size_t choices = list_candidates(list, usable, near, *cpu_request->cpus);

        ok = choose_cores(cpu_slots, count, list, choices, cpu_request->busy, error);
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
    hwloc_bitmap_t others = hwloc_bitmap_dup(allowed);

    for (size_t i = 0; others && i < count; i++)
        if (cpu_slots[i].claim >= 0)
            hwloc_bitmap_andnot(others, others, core_of(cpu_slots[i].core)->cpuset);
    hwloc_set_thread_cpubind(topology, thread, others && !hwloc_bitmap_iszero(others) ? others : allowed, 0);
    hwloc_bitmap_free(others);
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

bool cpu_list_has(const char *text, int cpu)
{
    hwloc_bitmap_t listed = hwloc_bitmap_alloc();
    const bool has = listed && cpu_list_is_valid(text) && !hwloc_bitmap_list_sscanf(listed, text) &&
                     hwloc_bitmap_isset(listed, (unsigned)cpu);

    hwloc_bitmap_free(listed);
    return has;
}
