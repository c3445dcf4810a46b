/* AMD GPUs, through HIP. */
#include "mem/gpu_driver.h"

#include "util/units.h"

#include <dlfcn.h>
#include <pthread.h>

/* clang-format off */
static struct {
#define HIP_FUNCTION(member, name, ...) int (*member)(__VA_ARGS__);
#include "mem/hip.def"
    const char *(*error_string)(int result);
    int (*export_dma_buf)(const void *address, size_t size, int *fd, uint64_t *offset);
} hip;

static const struct library_function functions[] = {
#define HIP_FUNCTION(member, name, ...) {#name, &hip.member, false},
#include "mem/hip.def"
    {"hipGetErrorString", &hip.error_string, false},
    /* ROCm 5.6. It is in the HSA runtime, which HIP's library loads. */
    {"hsa_amd_portable_export_dmabuf", &hip.export_dma_buf, true},
    {0},
};
/* clang-format on */

static struct error load_error;

/* `what` completes "cannot ...". */
static bool check(int result, const char *what, struct error *error)
{
    if (result)
        return fail(error, "AMD's HIP library cannot %s: %s (%d); see rocm-smi", what,
                    hip.error_string(result), result);
    return true;
}

static void load(void)
{
    static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                        "/opt/rocm/lib/libamdhip64.so"};
    void *library = NULL;

    for (size_t i = 0; i < COUNT_OF(names) && !library; i++)
        library = dlopen(names[i], RTLD_NOW);

    const char *missing = library ? library_look_up(library, functions) : NULL;

    if (!library)
        fail_with(&load_error, ERROR_NO_LIBRARY,
                  "AMD's HIP library is not installed (libamdhip64); install ROCm, or use host memory");
    else if (missing)
        fail(&load_error, "AMD's HIP library lacks %s; install ROCm 5 or later", missing);
    else
        check(hip.init(0), "start", &load_error);
}

/* amdgpu has peer memory built in, for those RDMA stacks that offer it. No call tells whether this one does.
 */
static size_t list_gpus(struct gpu_facts list[MAX_GPUS], struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int count = 0;

    pthread_once(&once, load);
    if (load_error.status != STATUS_OK) {
        *error = load_error;
        return 0;
    }
    if (!check(hip.device_count(&count), "count the GPUs", error))
        return 0;
    if (count <= 0)
        fail(error, "AMD's HIP library shows no GPU; see rocm-smi and HIP_VISIBLE_DEVICES");
    count = (int)min64(max64(count, 0), MAX_GPUS);
    for (int i = 0; i < count; i++) {
        struct gpu_facts *info = &list[i];

        *info = (struct gpu_facts){.driver = &hip_driver,
                                   .index = i,
                                   .device = i,
                                   .gpudirect = true,
                                   .dma_buf = hip.export_dma_buf != NULL,
                                   .peer_memory = true};
        if (!check(hip.device_name(info->name, sizeof info->name - 1, i), "name a GPU", error) ||
            !check(hip.device_bus_id(info->address, sizeof info->address - 1, i), "locate a GPU", error))
            return 0;
    }
    return (size_t)count;
}

static bool find_by_address(const char *address, int *device)
{
    return !hip.device_by_bus_id(device, address);
}

/* The current device belongs to the thread. */
static bool set_device(const struct gpu *gpu, struct error *error)
{
    return check(hip.set_device(gpu->info.device), "use the GPU", error);
}

static bool open_gpu(struct gpu *gpu, struct error *error)
{
    return set_device(gpu, error);
}

const struct gpu_driver hip_driver = {"rocm:", MEM_HIP, list_gpus, find_by_address, open_gpu, NULL};

static bool allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error)
{
    void *address;

    *size = (size_t)round_up((int64_t)*size, GPU_PAGE);

    const struct phrase action = phrase("allocate %s", show_bytes((double)*size).text);

    if (!set_device(source->gpu, error) || !check(hip.allocate(&address, *size), action.text, error))
        return false;
    *base = address;
    return check(hip.fill(address, 0, *size), "clear memory", error) &&
           check(hip.synchronize(), "clear memory", error);
}

static void release(const struct mem_source *source, uint8_t *base, size_t size)
{
    (void)size;
    hip.set_device(source->gpu->info.device);
    hip.free(base);
}

static struct dma_buf export_dma_buf(const struct mem_source *source, const uint8_t *base, size_t size)
{
    struct dma_buf exported = {-1, 0};

    if (!source->gpu->info.dma_buf || hip.export_dma_buf(base, size, &exported.fd, &exported.offset))
        exported.fd = -1;
    return exported;
}

static bool copy_out(const struct mem_source *source, uint8_t *to, const uint8_t *from, size_t size,
                     struct error *error)
{
    return set_device(source->gpu, error) &&
           check(hip.copy_out(to, (void *)from, size), "copy from the GPU", error);
}

/* A copy from pageable memory may return once its bytes are staged, before the NIC can see them. */
static bool copy_in(const struct mem_source *source, const uint8_t *to, const uint8_t *from, size_t size,
                    struct error *error)
{
    return set_device(source->gpu, error) &&
           check(hip.copy_in((void *)to, (void *)from, size), "copy to the GPU", error) &&
           check(hip.synchronize(), "copy to the GPU", error);
}

const struct mem_ops hip_memory = {
    .allocate = allocate,
    .free = release,
    .read = copy_out,
    .write = copy_in,
    .export_dma_buf = export_dma_buf,
    .registration_needs = "ROCm 5.6 on Linux 5.12 or later, or an RDMA stack with peer memory",
};
