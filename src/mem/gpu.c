#include "mem/gpu.h"

#include "mem/cuda.h"
#include "util/units.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The driver pins and exports whole pages of this size; smaller allocations share one, and start off a host
 * page. */
#define GPU_PAGE (2 * MIB)

enum { MAX_NICS = 256 };

struct gpu {
    const struct cuda *cuda;
    void *context;
    struct gpu_facts info;
    enum distance distance;
};

static bool has_attribute(const struct cuda *cuda, int device, int attribute)
{
    int value = 0;

    return !cuda->device_attribute(&value, attribute, device) && value;
}

static bool read_info(const struct cuda *cuda, struct gpu_facts *info, struct error *error)
{
    if (!cuda_check(cuda->device_get(&info->device, info->index), "list the GPUs", error) ||
        !cuda_check(cuda->device_name(info->name, sizeof info->name - 1, info->device), "name a GPU",
                    error) ||
        !cuda_check(cuda->device_bus_id(info->address, sizeof info->address - 1, info->device),
                    "locate a GPU", error))
        return false;
    info->gpudirect = has_attribute(cuda, info->device, CUDA_HAS_GPUDIRECT);
    info->dma_buf = cuda->export_range && has_attribute(cuda, info->device, CUDA_HAS_DMA_BUF);
    return true;
}

size_t gpus_list(struct gpu_facts list[MAX_GPUS], struct error *error)
{
    const struct cuda *cuda = cuda_load(error);
    int count = 0;

    if (!cuda || !cuda_check(cuda->device_count(&count), "count the GPUs", error))
        return 0;
    if (count <= 0) {
        fail(error, "NVIDIA's driver shows no GPU; see nvidia-smi and CUDA_VISIBLE_DEVICES");
        return 0;
    }
    count = (int)min64(count, MAX_GPUS);
    for (int i = 0; i < count; i++) {
        list[i] = (struct gpu_facts){.index = i};
        if (!read_info(cuda, &list[i], error))
            return 0;
    }
    return (size_t)count;
}

bool peer_memory_is_loaded(void)
{
    return !access("/sys/module/nvidia_peermem", F_OK) || !access("/sys/module/nv_peer_mem", F_OK);
}

bool gpu_spec_is_valid(const char *spec)
{
    const size_t length = strlen(spec);

    if (strchr(spec, ':'))
        return length < NAME_SIZE && strspn(spec, "0123456789abcdefABCDEF:.") == length;
    return !strcasecmp(spec, "near") || (length && length < 5 && strspn(spec, "0123456789") == length);
}

static const struct gpu_facts *nearest(const struct gpu_facts *list, size_t count, const char *nic)
{
    const char *gpus[MAX_GPUS];
    struct phrase nics[MAX_NICS];
    const size_t nic_count = pci_addresses_of_active_nics(nics, MAX_NICS);

    for (size_t i = 0; i < count; i++)
        gpus[i] = list[i].address;
    return &list[pci_choose_near(gpus, count, nics, nic_count, nic)];
}

static const struct gpu_facts *find_named(const struct cuda *cuda, const struct gpu_facts *list, size_t count,
                                          const char *spec)
{
    int device = -1;

    if (!gpu_spec_is_valid(spec))
        return NULL;
    if (!strchr(spec, ':')) {
        const size_t index = strtoul(spec, NULL, 10);

        return index < count ? &list[index] : NULL;
    }
    if (cuda->device_by_bus_id(&device, spec))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (list[i].device == device)
            return &list[i];
    return NULL;
}

static bool choose(struct gpu *gpu, const char *spec, const struct ibv_device *nic, struct error *error)
{
    const struct phrase nic_address = pci_address_of(nic);
    const bool near = !strcasecmp(spec, "near");
    struct gpu_facts list[MAX_GPUS];
    const size_t count = gpus_list(list, error);

    if (!count)
        return false;
    gpu->cuda = cuda_load(error);

    const struct gpu_facts *found =
        near ? nearest(list, count, nic_address.text) : find_named(gpu->cuda, list, count, spec);

    if (!found)
        return fail(error, "there is no GPU %s: this host has %zu, and 'rdmabench devices' lists them", spec,
                    count);
    gpu->info = *found;
    gpu->distance = pci_distance(found->address, nic_address.text);
    if (near && count > 1 && gpu->distance == DISTANCE_UNKNOWN)
        return fail(error,
                    "%s has no known place on the PCI bus, so no GPU is near it; name one by its index",
                    nic->name);
    if (!found->gpudirect)
        return fail(error, "GPU %d (%s) has no GPUDirect RDMA; use a data-centre GPU, or host memory",
                    found->index, found->name);
    return true;
}

struct gpu *gpu_open(const char *spec, const struct ibv_device *nic, struct error *error)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);

    if (!gpu) {
        out_of_memory(error);
        return NULL;
    }
    if (!choose(gpu, spec, nic, error) ||
        !cuda_check(gpu->cuda->context_retain(&gpu->context, gpu->info.device), "open the GPU", error)) {
        free(gpu);
        return NULL;
    }
    return gpu;
}

void gpu_close(struct gpu *gpu)
{
    if (gpu)
        gpu->cuda->context_release(gpu->info.device);
    free(gpu);
}

void gpu_describe(const struct gpu *gpu, const char *registration, char *text, size_t size)
{
    *text = '\0';
    text_append(text, size, "%d %s %s; %s; %s", gpu->info.index, gpu->info.name, gpu->info.address,
                registration ? registration : "no buffer", distance_names[gpu->distance]);
}

/* The current context belongs to the thread, and several threads come here. */
static bool set_context(const struct gpu *gpu, struct error *error)
{
    return cuda_check(gpu->cuda->context_set_current(gpu->context), "use the GPU", error);
}

bool gpu_allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error)
{
    const struct cuda *cuda = source->gpu->cuda;
    unsigned long long address;
    const unsigned on = 1;

    *size = (size_t)round_up((int64_t)*size, GPU_PAGE);

    const struct phrase action = phrase("allocate %s", show_bytes((double)*size).text);

    if (!set_context(source->gpu, error) || !cuda_check(cuda->allocate(&address, *size), action.text, error))
        return false;
    *base = (uint8_t *)(uintptr_t)address;
    /* Without this attribute a copy may return before its bytes are where the NIC can see them. */
    return cuda_check(cuda->set_pointer_attribute(&on, CUDA_SYNC_MEMOPS, address), "order its copies",
                      error) &&
           cuda_check(cuda->fill(address, 0, *size), "clear memory", error) &&
           cuda_check(cuda->synchronize(), "clear memory", error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is that of struct mem_ops. */
void gpu_free(const struct mem_source *source, uint8_t *base, size_t size)
{
    const struct gpu *gpu = source->gpu;

    (void)size;
    gpu->cuda->context_set_current(gpu->context);
    gpu->cuda->free((uintptr_t)base);
}

int gpu_export_dma_buf(const struct mem_source *source, const uint8_t *base, size_t size)
{
    const struct gpu *gpu = source->gpu;
    int fd = -1;

    if (!gpu->info.dma_buf || gpu->cuda->export_range(&fd, (uintptr_t)base, size, CUDA_HANDLE_DMA_BUF, 0))
        return -1;
    return fd;
}

bool gpu_read(const struct mem_source *source, uint8_t *to, const uint8_t *from, size_t size,
              struct error *error)
{
    const struct gpu *gpu = source->gpu;

    if (!set_context(gpu, error))
        return false;
    return cuda_check(gpu->cuda->copy_out(to, (uintptr_t)from, size), "copy from the GPU", error);
}

bool gpu_write(const struct mem_source *source, const uint8_t *to, const uint8_t *from, size_t size,
               struct error *error)
{
    const struct gpu *gpu = source->gpu;

    if (!set_context(gpu, error))
        return false;
    return cuda_check(gpu->cuda->copy_in((uintptr_t)to, from, size), "copy to the GPU", error);
}
