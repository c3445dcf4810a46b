/* Lists the GPUs through their vendor's library, and opens the one that was asked for. */
#include "mem/gpu.h"

#include "mem/gpu_driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_NICS = 256 };

static const struct gpu_driver *const drivers[] = {&cuda_driver, &hip_driver};

const char *library_look_up(void *library, const struct library_function *functions)
{
    for (const struct library_function *wanted = functions; wanted->name; wanted++) {
        const void *function = dlsym(library, wanted->name);

        if (!function && !wanted->is_optional)
            return wanted->name;
        memcpy(wanted->pointer, &function, sizeof function);
    }
    return NULL;
}

/* A library that is there and fails tells more than one that is absent. */
size_t gpus_list(struct gpu_facts list[MAX_GPUS], struct error *error)
{
    struct error cause;

    fail_with(error, ERROR_NO_LIBRARY,
              "a GPU driver is not installed: neither NVIDIA's libcuda nor AMD's libamdhip64; install one, "
              "or use host memory");
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        const size_t count = drivers[i]->list(list, &cause);

        if (count) {
            *error = (struct error){0};
            return count;
        }
        if (cause.code != ERROR_NO_LIBRARY && error->code == ERROR_NO_LIBRARY)
            *error = cause;
    }
    return 0;
}

/* Moves past the prefix. NULL if there is none. */
static const struct gpu_driver *take_driver(const char **spec)
{
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (!strncasecmp(*spec, drivers[i]->prefix, strlen(drivers[i]->prefix))) {
            *spec += strlen(drivers[i]->prefix);
            return drivers[i];
        }
    return NULL;
}

static struct phrase without_suffix(const char *spec)
{
    const char *suffix = strchr(spec, '+');

    return phrase("%.*s", suffix && !strcasecmp(suffix, GPU_DMA_BUF_ONLY) ? (int)(suffix - spec) : NAME_SIZE,
                  spec);
}

bool gpu_spec_is_valid(const char *whole)
{
    const struct phrase name = without_suffix(whole);
    const char *spec = name.text;

    take_driver(&spec);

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

static const struct gpu_facts *find_named(const struct gpu_facts *list, size_t count, const char *spec)
{
    int device = -1;

    if (!gpu_spec_is_valid(spec))
        return NULL;
    if (!strchr(spec, ':')) {
        const size_t index = strtoul(spec, NULL, 10);

        return index < count ? &list[index] : NULL;
    }
    if (!list->driver->find_by_address(spec, &device))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (list[i].device == device)
            return &list[i];
    return NULL;
}

static bool choose(struct gpu *gpu, const char *spec, const struct ibv_device *nic, struct error *error)
{
    const struct phrase nic_address = pci_address_of(nic);
    const struct gpu_driver *driver = take_driver(&spec);
    const bool near = !strcasecmp(spec, "near");
    struct gpu_facts list[MAX_GPUS];
    const size_t count = driver ? driver->list(list, error) : gpus_list(list, error);

    if (!count)
        return false;

    const struct gpu_facts *found =
        near ? nearest(list, count, nic_address.text) : find_named(list, count, spec);

    if (!found)
        return fail(error, "there is no GPU %s: this host has %zu, and 'rdmabench devices' lists them", spec,
                    count);
    gpu->info = *found;
    gpu->distance = pci_distance(found->address, nic_address.text);
    if (near && count > 1 && gpu->distance == DISTANCE_UNKNOWN)
        return fail(error,
                    "%s has no known place on the PCI bus, so no GPU is near it; name one by its index",
                    nic->name);
    if (!found->gpudirect && !found->is_integrated)
        return fail(error, "GPU %d (%s) has no GPUDirect RDMA; use a data-centre GPU, or host memory",
                    found->index, found->name);
    if (gpu->needs_dma_buf && found->is_integrated)
        return fail(error, "GPU %d (%s) is integrated, and has no memory to export through dma-buf",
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
    gpu->needs_dma_buf = strcmp(without_suffix(spec).text, spec) != 0;
    if (!choose(gpu, without_suffix(spec).text, nic, error) || !gpu->info.driver->open(gpu, error)) {
        free(gpu);
        return NULL;
    }
    return gpu;
}

void gpu_close(struct gpu *gpu)
{
    if (gpu && gpu->info.driver->close)
        gpu->info.driver->close(gpu);
    free(gpu);
}

void gpu_describe(const struct gpu *gpu, const char *registration, char *text, size_t size)
{
    if (gpu->info.is_integrated)
        registration = "pinned host memory";
    *text = '\0';
    text_append(text, size, "%d %s %s; %s; %s", gpu->info.index, gpu->info.name, gpu->info.address,
                registration ? registration : "no buffer", distance_names[gpu->distance]);
}

enum mem_kind gpu_memory_kind(const struct gpu *gpu)
{
    return gpu->info.is_integrated ? MEM_CUDA_PINNED : gpu->info.driver->memory;
}

bool gpu_needs_dma_buf(const struct gpu *gpu)
{
    return gpu->needs_dma_buf;
}
