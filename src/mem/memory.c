/* The table of the kinds of memory, and the allocation of host memory. */
#include "mem/memory.h"

#include "mem/file.h"
#include "mem/gpu_driver.h"
#include "util/units.h"

#include <errno.h>
#include <inttypes.h>
#include <numa.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const struct mem_ops *const mem_kinds[MEM_KIND_COUNT] = {
    [MEM_HOST] = &(const struct mem_ops){.allocate = host_allocate, .free = host_free},
    [MEM_HUGE_PAGES] = &(const struct mem_ops){.allocate = huge_pages_allocate, .free = host_free},
    [MEM_FILE] = &file_memory,
    [MEM_CUDA] = &cuda_memory,
    [MEM_CUDA_PINNED] = &cuda_pinned_memory,
    [MEM_HIP] = &hip_memory,
};

bool mem_choice_fits(const struct point *point, struct mem_choice choice, enum side side, struct error *error)
{
    if (is_mapped_file(choice.file) && is_on(point->hugepages))
        return unsupported(error, "the %s's buffers are in --mmap, so --hugepages cannot apply",
                           side_names[side]);
    if (choice.gpu && gpu_memory_kind(choice.gpu) == MEM_CUDA_PINNED && is_on(point->data_direct))
        return unsupported(error, "the %s's GPU is integrated, so --data-direct cannot apply",
                           side_names[side]);
    return true;
}

struct mem_source mem_source_of(const struct point *point, struct mem_choice choice, int64_t node,
                                double footprint)
{
    struct mem_source source = {.kind = MEM_HOST,
                                .node = node,
                                .gpu = choice.gpu,
                                .file = choice.file,
                                .data_direct = is_on(point->data_direct),
                                .footprint = footprint};

    if (choice.gpu)
        source.kind = gpu_memory_kind(choice.gpu);
    else if (is_mapped_file(choice.file))
        source.kind = MEM_FILE;
    else if (is_on(point->hugepages))
        source.kind = MEM_HUGE_PAGES;
    return source;
}

static int64_t huge_page_size(void)
{
    static const char label[] = "Hugepagesize:";
    FILE *file = fopen("/proc/meminfo", "re");
    int64_t size = 2 * MIB;
    char line[128];

    if (!file)
        return size;
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, label, strlen(label)))
            size = KIB * strtoll(line + strlen(label), NULL, 10);
    fclose(file);
    return size;
}

double huge_page_excess(const struct point *point)
{
    if (!is_on(point->hugepages))
        return 0;
    return 2.0 * (double)point->threads * (double)max64(huge_page_size() - 2 * MIB, 0);
}

bool node_exists(int64_t node)
{
    return numa_available() >= 0 && numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node);
}

int64_t node_of_page(uint8_t *address)
{
    int node;

    if (get_mempolicy(&node, NULL, 0, address, MPOL_F_NODE | MPOL_F_ADDR))
        return UNSET;
    return node;
}

bool memory_policy_inherited(void)
{
    int mode = MPOL_DEFAULT;

    get_mempolicy(&mode, NULL, 0, NULL, 0);
    return mode != MPOL_DEFAULT;
}

/* Only preferred: under a strict policy, a full node causes SIGBUS or calls the OOM killer. */
static void prefer_node(uint8_t *base, size_t size, int64_t node)
{
    struct bitmask *nodes = numa_allocate_nodemask();

    numa_bitmask_setbit(nodes, (unsigned)node);
    mbind(base, size, MPOL_PREFERRED, nodes->maskp, nodes->size + 1, 0);
    numa_bitmask_free(nodes);
}

/* NULL, with errno, on failure. */
static uint8_t *map_pages(int64_t node, size_t *size, int64_t page_size, int flags)
{
    *size = (size_t)round_up((int64_t)*size, page_size);

    uint8_t *base = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

    if (base == MAP_FAILED)
        return NULL;
    if (node != UNSET && node_exists(node))
        prefer_node(base, *size, node);
    for (size_t offset = 0; offset < *size; offset += (size_t)page_size)
        ((volatile uint8_t *)base)[offset] = 0;
    return base;
}

bool host_allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error)
{
    *base = map_pages(source->node, size, sysconf(_SC_PAGESIZE), 0);
    if (!*base)
        return fail(error, "cannot allocate %s: %s", show_bytes((double)*size).text, strerror(errno));
    return true;
}

bool huge_pages_allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error)
{
    const int64_t page_size = huge_page_size();

    *base = map_pages(source->node, size, page_size, MAP_HUGETLB);
    if (!*base)
        return fail(error,
                    "--hugepages needs up to %" PRId64 " free pages of %s on this end; reserve them in "
                    "/proc/sys/vm/nr_hugepages",
                    round_up((int64_t)source->footprint, page_size) / page_size,
                    show_bytes((double)page_size).text);
    return true;
}

void host_free(const struct mem_source *source, uint8_t *base, size_t size)
{
    (void)source;
    munmap(base, size);
}
