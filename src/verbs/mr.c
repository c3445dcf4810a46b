#include "verbs/mr.h"

#include "mem/gpu.h"
#include "util/units.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <inttypes.h>
#include <numa.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int64_t huge_page_size(void)
{
    FILE *file = fopen("/proc/meminfo", "re");
    int64_t size = 2 * MIB;
    char line[128];

    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, "Hugepagesize:", 13))
            size = KIB * strtoll(line + 13, NULL, 10);
    if (file)
        fclose(file);
    return size;
}

double huge_page_excess(const struct point *point)
{
    return is_on(point->hugepages)
               ? 2.0 * (double)point->threads * (double)max64(huge_page_size() - 2 * MIB, 0)
               : 0;
}

bool node_exists(int64_t node)
{
    return numa_available() >= 0 && numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node);
}

bool memory_policy_inherited(void)
{
    int mode = MPOL_DEFAULT;

    return !get_mempolicy(&mode, NULL, 0, NULL, 0) && mode != MPOL_DEFAULT;
}

/* Only preferred: a strict policy would answer a full node with SIGBUS or the OOM killer. mr_buf_node tells.
 */
static void prefer_node(const struct mr_buf *mr_buf, int64_t node)
{
    struct bitmask *nodes = numa_allocate_nodemask();

    numa_bitmask_setbit(nodes, (unsigned)node);
    mbind(mr_buf->base, mr_buf->size, MPOL_PREFERRED, nodes->maskp, nodes->size + 1, 0);
    numa_bitmask_free(nodes);
}

static bool map_host(struct mr_buf *mr_buf, const struct mr_config *spec, size_t size, struct error *error)
{
    const int64_t page = spec->huge_pages ? huge_page_size() : sysconf(_SC_PAGESIZE);
    const size_t length = (size_t)round_up((int64_t)size, page);
    void *base = mmap(NULL, length, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (spec->huge_pages ? MAP_HUGETLB : 0), -1, 0);

    if (base == MAP_FAILED && spec->huge_pages)
        return fail(error,
                    "--hugepages needs up to %" PRId64 " free pages of %s on this end; reserve them in "
                    "/proc/sys/vm/nr_hugepages",
                    round_up((int64_t)spec->footprint, page) / page, show_bytes((double)page).text);
    if (base == MAP_FAILED)
        return fail(error, "cannot allocate %s: %s", show_bytes((double)length).text, strerror(errno));
    mr_buf->base = base;
    mr_buf->size = length;
    if (spec->node != UNSET && node_exists(spec->node))
        prefer_node(mr_buf, spec->node);
    for (size_t offset = 0; offset < length; offset += (size_t)page)
        ((volatile uint8_t *)base)[offset] = 0;
    return true;
}

bool mr_buf_open(struct mr_buf *mr_buf, const struct mr_config *spec, size_t size, unsigned access,
                 struct error *error)
{
    *mr_buf = (struct mr_buf){.gpu = spec->gpu};
    if (!size)
        return true;
    if (spec->gpu)
        return gpu_allocate(spec->gpu, size, &mr_buf->base, &mr_buf->size, error) &&
               (mr_buf->mr = gpu_register(spec->gpu, spec->pd, mr_buf->base, mr_buf->size, access,
                                          &mr_buf->registration, error));
    if (!map_host(mr_buf, spec, size, error))
        return false;
    mr_buf->mr = ibv_reg_mr(spec->pd, mr_buf->base, mr_buf->size, access);
    return mr_buf->mr ||
           resource_failed(access & IBV_ACCESS_ON_DEMAND ? "buffers paged on demand" : "the buffers", errno,
                           spec->footprint, error);
}

void mr_buf_close(struct mr_buf *mr_buf)
{
    if (mr_buf->mr)
        ibv_dereg_mr(mr_buf->mr);
    if (mr_buf->base && mr_buf->gpu)
        gpu_free(mr_buf->gpu, mr_buf->base);
    else if (mr_buf->base)
        munmap(mr_buf->base, mr_buf->size);
    *mr_buf = (struct mr_buf){0};
}

int64_t mr_buf_node(const struct mr_buf *mr_buf)
{
    int node;

    /* The last page is the first to spill over from a full node. */
    return !mr_buf->base || mr_buf->gpu ||
                   get_mempolicy(&node, NULL, 0, mr_buf->base + mr_buf->size - 1, MPOL_F_NODE | MPOL_F_ADDR)
               ? UNSET
               : node;
}

const uint8_t *mr_buf_view(const struct mr_buf *mr_buf, const uint8_t *at, size_t size, uint8_t *scratch,
                           struct error *error)
{
    return !mr_buf->gpu ? at : gpu_read(mr_buf->gpu, scratch, at, size, error) ? scratch : NULL;
}

bool mr_buf_commit(const struct mr_buf *mr_buf, uint8_t *at, size_t size, const uint8_t *scratch,
                   struct error *error)
{
    return !mr_buf->gpu || gpu_write(mr_buf->gpu, at, scratch, size, error);
}
