#include "mem/memory.h"

#include "mem/file.h"
#include "mem/gpu_driver.h"
#include "mem/host.h"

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
