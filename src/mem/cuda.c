#include "mem/cuda.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#define AT(member) offsetof(struct cuda, member)

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {
    {"cuInit", AT(init)},
    {"cuGetErrorString", AT(error_string)},
    {"cuDeviceGetCount", AT(device_count)},
    {"cuDeviceGet", AT(device_get)},
    {"cuDeviceGetName", AT(device_name)},
    {"cuDeviceGetAttribute", AT(device_attribute)},
    {"cuDeviceGetPCIBusId", AT(device_bus_id)},
    {"cuDeviceGetByPCIBusId", AT(device_by_bus_id)},
    {"cuDevicePrimaryCtxRetain", AT(context_retain)},
    {"cuDevicePrimaryCtxRelease_v2", AT(context_release)},
    {"cuCtxSetCurrent", AT(context_set_current)},
    {"cuCtxSynchronize", AT(synchronize)},
    {"cuMemAlloc_v2", AT(allocate)},
    {"cuMemFree_v2", AT(free)},
    {"cuMemsetD8_v2", AT(fill)},
    {"cuMemcpyHtoD_v2", AT(copy_in)},
    {"cuMemcpyDtoH_v2", AT(copy_out)},
    {"cuPointerSetAttribute", AT(set_pointer_attribute)},
    {"cuMemGetHandleForAddressRange", AT(export_range)},
};

static struct cuda cuda;
static struct error load_error;

bool cuda_check(int result, const char *what, struct error *error)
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

    if (!library) {
        fail(&load_error, "NVIDIA's driver is not installed (%s); install it, or use host memory", dlerror());
        return;
    }
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        const void *function = dlsym(library, symbols[i].name);

        if (!function && symbols[i].offset != AT(export_range)) {
            fail(&load_error, "NVIDIA's driver lacks %s; install one for CUDA 11 or later", symbols[i].name);
            return;
        }
        memcpy((char *)&cuda + symbols[i].offset, &function, sizeof function);
    }
    cuda_check(cuda.init(0), "start", &load_error);
}

const struct cuda *cuda_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    if (load_error.status == STATUS_OK)
        return &cuda;
    *error = load_error;
    return NULL;
}
