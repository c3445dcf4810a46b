#include "mem/memory.h"

#include "mem/gpu.h"
#include "mem/host.h"

const struct mem_ops mem_kinds[MEM_KIND_COUNT] = {
    [MEM_HOST] = {.allocate = host_allocate, .free = host_free},
    [MEM_HUGE_PAGES] = {.allocate = huge_pages_allocate, .free = host_free},
    [MEM_CUDA] =
        {
            .allocate = gpu_allocate,
            .free = gpu_free,
            .read = gpu_read,
            .write = gpu_write,
            .export_dma_buf = gpu_export_dma_buf,
            .registration_needs = "a NIC with GPUDirect, and either NVIDIA's open kernel modules on Linux "
                                  "5.12 or later, or 'modprobe nvidia-peermem'",
        },
};

struct mem_source mem_source_of(const struct point *point, const struct gpu *gpu, int64_t node,
                                double footprint)
{
    struct mem_source source = {.kind = MEM_HOST, .node = node, .gpu = gpu, .footprint = footprint};

    if (gpu)
        source.kind = MEM_CUDA;
    else if (is_on(point->hugepages))
        source.kind = MEM_HUGE_PAGES;
    return source;
}
