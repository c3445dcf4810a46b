#include "mem/gpu.h"

#include "mem/cuda.h"
#include "util/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The driver pins and exports whole pages of this size; smaller allocations share one, and start off a host
 * page. */
#define GPU_PAGE (2 * MIB)

struct gpu {
    const struct cuda *cuda;
    void *context;
    struct gpu_facts facts;
    enum distance distance;
};

static bool has(const struct cuda *cuda, int device, int attribute)
{
    int value = 0;

    return !cuda->device_attribute(&value, attribute, device) && value;
}

static bool read_facts(const struct cuda *cuda, struct gpu_facts *facts, struct error *error)
{
    if (!cuda_did(cuda->device_get(&facts->device, facts->index), "list the GPUs", error) ||
        !cuda_did(cuda->device_name(facts->name, sizeof facts->name - 1, facts->device), "name a GPU",
                  error) ||
        !cuda_did(cuda->device_bus_id(facts->address, sizeof facts->address - 1, facts->device),
                  "locate a GPU", error))
        return false;
    facts->gpudirect = has(cuda, facts->device, CUDA_HAS_GPUDIRECT);
    facts->dma_buf = cuda->export_range && has(cuda, facts->device, CUDA_HAS_DMA_BUF);
    return true;
}

size_t gpus_list(struct gpu_facts list[MAX_GPUS], struct error *error)
{
    const struct cuda *cuda = cuda_load(error);
    int count = 0;

    if (!cuda || !cuda_did(cuda->device_count(&count), "count the GPUs", error))
        return 0;
    if (count <= 0)
        return fail(error, "NVIDIA's driver shows no GPU; see nvidia-smi and CUDA_VISIBLE_DEVICES");
    count = (int)min64(count, MAX_GPUS);
    for (int i = 0; i < count; i++) {
        list[i] = (struct gpu_facts){.index = i};
        if (!read_facts(cuda, &list[i], error))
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
    const struct gpu_facts *best = list;

    for (size_t i = 1; i < count; i++)
        if (pci_distance(list[i].address, nic) < pci_distance(best->address, nic))
            best = &list[i];
    return best;
}

static const struct gpu_facts *named(const struct cuda *cuda, const struct gpu_facts *list, size_t count,
                                     const char *spec)
{
    int device = -1;

    if (!gpu_spec_is_valid(spec) || (strchr(spec, ':') && cuda->device_by_bus_id(&device, spec)))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (strchr(spec, ':') ? list[i].device == device : list[i].index == strtol(spec, NULL, 10))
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
        near ? nearest(list, count, nic_address.text) : named(gpu->cuda, list, count, spec);
    if (!found)
        return fail(error, "there is no GPU %s: this host has %zu, and 'rdmabench devices' lists them", spec,
                    count);
    gpu->facts = *found;
    gpu->distance = pci_distance(found->address, nic_address.text);
    if (near && count > 1 && gpu->distance == DISTANCE_UNKNOWN)
        return fail(error,
                    "%s has no known place on the PCI bus, so no GPU is near it; name one by its index",
                    nic->name);
    return found->gpudirect ||
           fail(error, "GPU %d (%s) has no GPUDirect RDMA; use a data-centre GPU, or host memory",
                found->index, found->name);
}

struct gpu *gpu_open(const char *spec, const struct ibv_device *nic, struct error *error)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);

    if ((gpu || out_of_memory(error)) && choose(gpu, spec, nic, error) &&
        cuda_did(gpu->cuda->context_retain(&gpu->context, gpu->facts.device), "open the GPU", error))
        return gpu;
    free(gpu);
    return NULL;
}

void gpu_close(struct gpu *gpu)
{
    if (gpu)
        gpu->cuda->context_release(gpu->facts.device);
    free(gpu);
}

void gpu_describe(const struct gpu *gpu, const char *registration, char *text, size_t size)
{
    *text = '\0';
    text_append(text, size, "%d %s %s; %s; %s", gpu->facts.index, gpu->facts.name, gpu->facts.address,
                registration ? registration : "no buffer", distance_names[gpu->distance]);
}

/* The current context belongs to the thread, and several threads come here. */
static bool enter(const struct gpu *gpu, struct error *error)
{
    return cuda_did(gpu->cuda->context_enter(gpu->context), "use the GPU", error);
}

bool gpu_allocate(const struct gpu *gpu, size_t wanted, uint8_t **base, size_t *size, struct error *error)
{
    const struct cuda *cuda = gpu->cuda;
    unsigned long long address;
    const unsigned on = 1;

    *size = (size_t)round_up((int64_t)wanted, GPU_PAGE);
    if (!enter(gpu, error) || !cuda_did(cuda->allocate(&address, *size),
                                        phrase("allocate %s", show_bytes((double)*size).text).text, error))
        return false;
    *base = (uint8_t *)(uintptr_t)address;
    /* Without this attribute a copy may return before its bytes are where the NIC can see them. */
    return cuda_did(cuda->set_pointer_attribute(&on, CUDA_SYNC_MEMOPS, address), "order its copies", error) &&
           cuda_did(cuda->fill(address, 0, *size), "clear memory", error) &&
           cuda_did(cuda->synchronize(), "clear memory", error);
}

void gpu_free(const struct gpu *gpu, const uint8_t *base)
{
    gpu->cuda->context_enter(gpu->context);
    gpu->cuda->release((uintptr_t)base);
}

static struct ibv_mr *register_dma_buf(const struct gpu *gpu, struct ibv_pd *pd, const uint8_t *base,
                                       size_t size, unsigned access, struct phrase *why_not)
{
    int fd = -1;

    if (!gpu->facts.dma_buf || gpu->cuda->export_range(&fd, (uintptr_t)base, size, CUDA_HANDLE_DMA_BUF, 0)) {
        *why_not = phrase("the GPU's driver exports none");
        return NULL;
    }
    struct ibv_mr *mr = ibv_reg_dmabuf_mr(pd, 0, size, (uintptr_t)base, fd, (int)access);
    *why_not = phrase("%s", strerror(errno));
    close(fd);
    return mr;
}

struct ibv_mr *gpu_register(const struct gpu *gpu, struct ibv_pd *pd, uint8_t *base, size_t size,
                            unsigned access, const char **registration, struct error *error)
{
    struct phrase why_not;
    struct ibv_mr *mr = register_dma_buf(gpu, pd, base, size, access, &why_not);

    *registration = mr ? "dma-buf" : "peer-memory";
    if (!mr && !(mr = ibv_reg_mr(pd, base, size, access)))
        fail(error,
             "%s cannot register GPU memory as a dma-buf (%s) or as peer memory (%s); it takes a NIC with "
             "GPUDirect, and NVIDIA's open kernel modules on Linux 5.12 or later, or 'modprobe "
             "nvidia-peermem'",
             pd->context->device->name, why_not.text, strerror(errno));
    return mr;
}

bool gpu_read(const struct gpu *gpu, uint8_t *to, const uint8_t *from, size_t size, struct error *error)
{
    return enter(gpu, error) &&
           cuda_did(gpu->cuda->copy_out(to, (uintptr_t)from, size), "copy from the GPU", error);
}

bool gpu_write(const struct gpu *gpu, const uint8_t *to, const uint8_t *from, size_t size,
               struct error *error)
{
    return enter(gpu, error) &&
           cuda_did(gpu->cuda->copy_in((uintptr_t)to, from, size), "copy to the GPU", error);
}
