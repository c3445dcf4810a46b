/* NVIDIA GPUs, through the driver API. */
#include "mem/gpu_driver.h"

#include "util/units.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* The part of the API that is used. Each returns 0 or a CUresult. */
static struct {
    int (*init)(unsigned flags);
    int (*error_string)(int result, const char **text);
    int (*device_count)(int *count);
    int (*device_get)(int *device, int index);
    int (*device_name)(char *name, int size, int device);
    int (*device_attribute)(int *value, int attribute, int device);
    int (*device_bus_id)(char *text, int size, int device);
    int (*device_by_bus_id)(int *device, const char *text);
    int (*context_retain)(void **context, int device);
    int (*context_release)(int device);
    int (*context_set_current)(void *context);
    int (*synchronize)(void);
    int (*allocate)(unsigned long long *address, size_t size);
    int (*free)(unsigned long long address);
    int (*allocate_pinned)(void **address, size_t size);
    int (*free_pinned)(void *address);
    int (*fill)(unsigned long long address, unsigned char value, size_t size);
    int (*copy_in)(unsigned long long to, const void *from, size_t size);
    int (*copy_out)(void *to, unsigned long long from, size_t size);
    int (*set_pointer_attribute)(const void *value, int attribute, unsigned long long address);
    int (*export_range)(void *handle, unsigned long long address, size_t size, int type,
                        unsigned long long flags);
} cuda;

enum {
    POINTER_SYNC_MEMOPS = 6,
    HANDLE_DMA_BUF = 1,
    MAPPING_THROUGH_PCIE = 1,
    DEVICE_IS_INTEGRATED = 18,
    DEVICE_HAS_GPUDIRECT = 116,
    DEVICE_HAS_DMA_BUF = 124,
};

static const struct library_function functions[] = {
    {"cuInit", &cuda.init, false},
    {"cuGetErrorString", &cuda.error_string, false},
    {"cuDeviceGetCount", &cuda.device_count, false},
    {"cuDeviceGet", &cuda.device_get, false},
    {"cuDeviceGetName", &cuda.device_name, false},
    {"cuDeviceGetAttribute", &cuda.device_attribute, false},
    {"cuDeviceGetPCIBusId", &cuda.device_bus_id, false},
    {"cuDeviceGetByPCIBusId", &cuda.device_by_bus_id, false},
    {"cuDevicePrimaryCtxRetain", &cuda.context_retain, false},
    {"cuDevicePrimaryCtxRelease_v2", &cuda.context_release, false},
    {"cuCtxSetCurrent", &cuda.context_set_current, false},
    {"cuCtxSynchronize", &cuda.synchronize, false},
    {"cuMemAlloc_v2", &cuda.allocate, false},
    {"cuMemFree_v2", &cuda.free, false},
    {"cuMemAllocHost_v2", &cuda.allocate_pinned, true},
    {"cuMemFreeHost", &cuda.free_pinned, true},
    {"cuMemsetD8_v2", &cuda.fill, false},
    {"cuMemcpyHtoD_v2", &cuda.copy_in, false},
    {"cuMemcpyDtoH_v2", &cuda.copy_out, false},
    {"cuPointerSetAttribute", &cuda.set_pointer_attribute, false},
    {"cuMemGetHandleForAddressRange", &cuda.export_range, true}, /* CUDA 11.7 */
    {0},
};

static struct error load_error;

/* `what` completes "cannot ...". */
static bool check(int result, const char *what, struct error *error)
{
    const char *text = NULL;

    if (!result)
        return true;
    cuda.error_string(result, &text);
    return fail(error, "NVIDIA's driver cannot %s: %s (%d); see nvidia-smi", what,
                text ? text : "unknown error", result);
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    const char *missing = library ? library_look_up(library, functions) : NULL;

    if (!library)
        fail_with(&load_error, ERROR_NO_LIBRARY,
                  "NVIDIA's driver is not installed (%s); install it, or use host memory", dlerror());
    else if (missing)
        fail(&load_error, "NVIDIA's driver lacks %s; install one for CUDA 11 or later", missing);
    else
        check(cuda.init(0), "start", &load_error);
}

static bool has_attribute(int device, int attribute)
{
    int value = 0;

    return !cuda.device_attribute(&value, attribute, device) && value;
}

static bool read_info(struct gpu_facts *info, struct error *error)
{
    if (!check(cuda.device_get(&info->device, info->index), "list the GPUs", error) ||
        !check(cuda.device_name(info->name, sizeof info->name - 1, info->device), "name a GPU", error) ||
        !check(cuda.device_bus_id(info->address, sizeof info->address - 1, info->device), "locate a GPU",
               error))
        return false;
    info->is_integrated =
        cuda.allocate_pinned && cuda.free_pinned && has_attribute(info->device, DEVICE_IS_INTEGRATED);
    info->gpudirect = has_attribute(info->device, DEVICE_HAS_GPUDIRECT);
    info->dma_buf = cuda.export_range && has_attribute(info->device, DEVICE_HAS_DMA_BUF);
    info->peer_memory =
        !access("/sys/module/nvidia_peermem", F_OK) || !access("/sys/module/nv_peer_mem", F_OK);
    return true;
}

static size_t list_gpus(struct gpu_facts list[MAX_GPUS], struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int count = 0;

    pthread_once(&once, load);
    if (load_error.status != STATUS_OK) {
        *error = load_error;
        return 0;
    }
    if (!check(cuda.device_count(&count), "count the GPUs", error))
        return 0;
    if (count <= 0)
        fail(error, "NVIDIA's driver shows no GPU; see nvidia-smi and CUDA_VISIBLE_DEVICES");
    count = (int)min64(max64(count, 0), MAX_GPUS);
    for (int i = 0; i < count; i++) {
        list[i] = (struct gpu_facts){.driver = &cuda_driver, .index = i};
        if (!read_info(&list[i], error))
            return 0;
    }
    return (size_t)count;
}

static bool find_by_address(const char *address, int *device)
{
    return !cuda.device_by_bus_id(device, address);
}

static bool open_gpu(struct gpu *gpu, struct error *error)
{
    return check(cuda.context_retain(&gpu->context, gpu->info.device), "open the GPU", error);
}

static void close_gpu(const struct gpu *gpu)
{
    cuda.context_release(gpu->info.device);
}

const struct gpu_driver cuda_driver = {"cuda:", MEM_CUDA, list_gpus, find_by_address, open_gpu, close_gpu};

/* The current context belongs to the thread. */
static bool set_context(const struct mem_source *source, struct error *error)
{
    return check(cuda.context_set_current(source->gpu->context), "use the GPU", error);
}

static bool allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error)
{
    unsigned long long address;
    const unsigned on = 1;

    *size = (size_t)round_up((int64_t)*size, GPU_PAGE);

    const struct phrase action = phrase("allocate %s", show_bytes((double)*size).text);

    if (!set_context(source, error) || !check(cuda.allocate(&address, *size), action.text, error))
        return false;
    *base = (uint8_t *)(uintptr_t)address;
    /* Without this attribute a copy may return before its bytes are where the NIC can see them. */
    return check(cuda.set_pointer_attribute(&on, POINTER_SYNC_MEMOPS, address), "order its copies", error) &&
           check(cuda.fill(address, 0, *size), "clear memory", error) &&
           check(cuda.synchronize(), "clear memory", error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is that of struct mem_ops. */
static void release(const struct mem_source *source, uint8_t *base, size_t size)
{
    (void)size;
    cuda.context_set_current(source->gpu->context);
    cuda.free((uintptr_t)base);
}

static struct dma_buf export_dma_buf(const struct mem_source *source, const uint8_t *base, size_t size)
{
    int fd = -1;

    if (!source->gpu->info.dma_buf || cuda.export_range(&fd, (uintptr_t)base, size, HANDLE_DMA_BUF,
                                                        source->data_direct ? MAPPING_THROUGH_PCIE : 0))
        fd = -1;
    return (struct dma_buf){fd, 0};
}

static bool copy_out(const struct mem_source *source, uint8_t *to, const uint8_t *from, size_t size,
                     struct error *error)
{
    return set_context(source, error) &&
           check(cuda.copy_out(to, (uintptr_t)from, size), "copy from the GPU", error);
}

static bool copy_in(const struct mem_source *source, const uint8_t *to, const uint8_t *from, size_t size,
                    struct error *error)
{
    return set_context(source, error) &&
           check(cuda.copy_in((uintptr_t)to, from, size), "copy to the GPU", error);
}

const struct mem_ops cuda_memory = {
    .allocate = allocate,
    .free = release,
    .read = copy_out,
    .write = copy_in,
    .export_dma_buf = export_dma_buf,
    .registration_needs = "a NIC with GPUDirect, and either NVIDIA's open kernel modules on Linux 5.12 or "
                          "later, or 'modprobe nvidia-peermem'",
};

static bool allocate_pinned(const struct mem_source *source, uint8_t **base, size_t *size,
                            struct error *error)
{
    void *address;

    if (!set_context(source, error) ||
        !check(cuda.allocate_pinned(&address, *size), "allocate pinned host memory", error))
        return false;
    *base = memset(address, 0, *size);
    return true;
}

static void release_pinned(const struct mem_source *source, uint8_t *base, size_t size)
{
    (void)size;
    cuda.context_set_current(source->gpu->context);
    cuda.free_pinned(base);
}

const struct mem_ops cuda_pinned_memory = {.allocate = allocate_pinned, .free = release_pinned};
