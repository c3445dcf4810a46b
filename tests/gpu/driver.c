/*
 * A stand-in for NVIDIA's driver, with just the calls that rdmabench makes. It is built as libcuda.so.1,
 * chosen with LD_LIBRARY_PATH and never installed. Like the real one, it needs cuInit, a current context in
 * the calling thread and whole host pages for an export.
 *
 * GPU memory is a memfd that starts full of junk. Its device address is mapped without access, so a CPU that
 * touches it crashes. An export is a copy of the descriptor, which the simulated NIC can map.
 *
 *     SIMGPU_COUNT=N         GPUs, from 0 to 15 (1). They are at 0000:10:00.0, 0000:20:00.0 and so on.
 *     SIMGPU_NO_DMABUF=1     They cannot export a dma-buf.
 *     SIMGPU_NO_GPUDIRECT=1  They have no GPUDirect RDMA.
 *     SIMGPU_PEER_MEMORY=1   The device address is accessible, so that a plain ibv_reg_mr works.
 *     SIMGPU_INTEGRATED=1    They share the host's memory, and have no GPUDirect RDMA.
 *     SIMGPU_PCIE_MAPPING=1  They export only for a PCIe mapping, which Data Direct needs.
 *
 * An allocation holds up to 16 GiB. Only a range from its start can be exported.
 */
#include "driver.h"

#include "util/base.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HANDLE_DMA_BUF = 1,
    POINTER_SYNC_MEMOPS = 6,
    DEVICE_INTEGRATED = 18,
    DEVICE_GPUDIRECT = 116,
    DEVICE_DMA_BUF = 124
};
enum { MOST_GPUS = 15, MOST_BLOCKS = 4096, JUNK = 0xa5 };

struct context {
    atomic_int users;
};

struct block {
    uint8_t *device, *host;
    size_t size;
    int fd;
};

static atomic_bool started;
static struct context contexts[MOST_GPUS];
static _Thread_local const struct context *current;
static struct block blocks[MOST_BLOCKS];
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t setting(const char *name, int64_t fallback)
{
    const char *text = getenv(name);

    return text ? strtol(text, NULL, 10) : fallback;
}

static int gpu_count(void)
{
    return (int)min64(setting("SIMGPU_COUNT", 1), MOST_GPUS);
}

static enum result check_device(int device)
{
    return !started ? NOT_INITIALIZED : device < 0 || device >= gpu_count() ? INVALID_DEVICE : SUCCESS;
}

static enum result check_context(void)
{
    return !started          ? NOT_INITIALIZED
           : !current        ? INVALID_CONTEXT
           : !current->users ? CONTEXT_IS_DESTROYED
                             : SUCCESS;
}

#define REQUIRE(check)                      \
    do {                                    \
        const enum result result = (check); \
        if (result)                         \
            return result;                  \
    } while (0)

enum result cuInit(unsigned flags)
{
    if (flags || gpu_count() <= 0)
        return flags ? INVALID_VALUE : NO_DEVICE;
    started = true;
    return SUCCESS;
}

enum result cuGetErrorString(enum result result, const char **text)
{
    static const char *const texts[] = {
        [SUCCESS] = "no error",
        [INVALID_VALUE] = "invalid argument",
        [OUT_OF_MEMORY] = "out of memory",
        [NOT_INITIALIZED] = "initialization error",
        [NO_DEVICE] = "no CUDA-capable device is detected",
        [INVALID_DEVICE] = "invalid device ordinal",
        [INVALID_CONTEXT] = "invalid device context",
        [CONTEXT_IS_DESTROYED] = "context is destroyed",
        [NOT_SUPPORTED] = "operation not supported",
    };

    *text = result < COUNT_OF(texts) ? texts[result] : NULL;
    return *text ? SUCCESS : INVALID_VALUE;
}

enum result cuDeviceGetCount(int *count)
{
    if (!started)
        return NOT_INITIALIZED;
    *count = gpu_count();
    return SUCCESS;
}

enum result cuDeviceGet(int *device, int ordinal)
{
    REQUIRE(check_device(ordinal));
    *device = ordinal;
    return SUCCESS;
}

enum result cuDeviceGetName(char *name, int size, int device)
{
    REQUIRE(size > 0 ? check_device(device) : INVALID_VALUE);
    snprintf(name, (size_t)size, "Simulated GPU");
    return SUCCESS;
}

enum result cuDeviceGetAttribute(int *value, int attribute, int device)
{
    REQUIRE(check_device(device));
    const bool is_integrated = setting("SIMGPU_INTEGRATED", 0);
    if (attribute == DEVICE_INTEGRATED)
        *value = is_integrated;
    else if (attribute == DEVICE_GPUDIRECT || attribute == DEVICE_DMA_BUF)
        *value = !is_integrated &&
                 !setting(attribute == DEVICE_DMA_BUF ? "SIMGPU_NO_DMABUF" : "SIMGPU_NO_GPUDIRECT", 0);
    else
        return INVALID_VALUE;
    return SUCCESS;
}

enum result cuDeviceGetPCIBusId(char *text, int size, int device)
{
    REQUIRE(size > 0 ? check_device(device) : INVALID_VALUE);
    snprintf(text, (size_t)size, "0000:%X0:00.0", (unsigned)device + 1);
    return SUCCESS;
}

/* The domain or the function may be left out. */
enum result cuDeviceGetByPCIBusId(int *device, const char *text)
{
    char whole[32] = "";

    REQUIRE(started ? SUCCESS : NOT_INITIALIZED);
    for (int i = 0; !cuDeviceGetPCIBusId(whole, sizeof whole, i); i++)
        if (!strcasecmp(text, whole) || !strcasecmp(text, whole + 5) ||
            (strlen(text) == 10 && !strncasecmp(text, whole, 10))) {
            *device = i;
            return SUCCESS;
        }
    return INVALID_DEVICE;
}

enum result cuDevicePrimaryCtxRetain(struct context **context, int device)
{
    REQUIRE(check_device(device));
    *context = &contexts[device];
    contexts[device].users++;
    return SUCCESS;
}

enum result cuDevicePrimaryCtxRelease_v2(int device)
{
    REQUIRE(check_device(device));
    if (!contexts[device].users)
        return INVALID_CONTEXT;
    contexts[device].users--;
    return SUCCESS;
}

enum result cuCtxSetCurrent(const struct context *context)
{
    if (!started)
        return NOT_INITIALIZED;
    if (context && (uintptr_t)context - (uintptr_t)contexts >= sizeof contexts)
        return INVALID_CONTEXT;
    current = context;
    return SUCCESS;
}

enum result cuCtxSynchronize(void)
{
    return check_context();
}

static void unmap_block(const struct block *block)
{
    if (block->device != MAP_FAILED)
        munmap(block->device, block->size);
    if (block->host != MAP_FAILED)
        munmap(block->host, block->size);
    close(block->fd);
}

/* Puts a block in the place of the one at that address; an empty place has address 0. */
static bool replace_block(device_address address, struct block block)
{
    size_t i = 0;

    pthread_mutex_lock(&blocks_lock);
    while (i < MOST_BLOCKS && (uintptr_t)blocks[i].device != address)
        i++;
    if (i < MOST_BLOCKS)
        blocks[i] = block;
    pthread_mutex_unlock(&blocks_lock);
    return i < MOST_BLOCKS;
}

/* The block that holds a range, and where in it the range starts. */
static enum result find_range(device_address address, size_t size, struct block *block, size_t *offset)
{
    bool found = false;

    REQUIRE(check_context());
    pthread_mutex_lock(&blocks_lock);
    for (size_t i = 0; i < MOST_BLOCKS && !found; i++) {
        *block = blocks[i];
        *offset = address - (uintptr_t)block->device;
        found = *offset < block->size && size <= block->size - *offset;
    }
    pthread_mutex_unlock(&blocks_lock);
    return found ? SUCCESS : INVALID_VALUE;
}

enum result cuMemAlloc_v2(device_address *address, size_t size)
{
    const int access = setting("SIMGPU_PEER_MEMORY", 0) ? PROT_READ | PROT_WRITE : PROT_NONE;

    REQUIRE(check_context());
    if (!size || size > 16 * GIB)
        return size ? OUT_OF_MEMORY : INVALID_VALUE;
    const int fd = memfd_create("simgpu", MFD_CLOEXEC);
    if (fd < 0)
        return OUT_OF_MEMORY;
    const struct block block = {mmap(NULL, size, access, MAP_SHARED, fd, 0),
                                mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), size, fd};
    if (block.device == MAP_FAILED || block.host == MAP_FAILED || ftruncate(fd, (off_t)size) ||
        !replace_block(0, block)) {
        unmap_block(&block);
        return OUT_OF_MEMORY;
    }
    memset(block.host, JUNK, size);
    *address = (uintptr_t)block.device;
    return SUCCESS;
}

enum result cuMemFree_v2(device_address address)
{
    struct block block;
    size_t offset;

    REQUIRE(find_range(address, 0, &block, &offset));
    if (!replace_block(address, (struct block){0}))
        return INVALID_VALUE;
    unmap_block(&block);
    return SUCCESS;
}

enum result cuMemAllocHost_v2(void **address, size_t size)
{
    REQUIRE(check_context());
    if (posix_memalign(address, (size_t)getpagesize(), size))
        return OUT_OF_MEMORY;
    memset(*address, JUNK, size);
    return SUCCESS;
}

enum result cuMemFreeHost(void *address)
{
    REQUIRE(check_context());
    free(address);
    return SUCCESS;
}

enum result cuMemsetD8_v2(device_address address, unsigned char value, size_t size)
{
    struct block block;
    size_t offset;

    REQUIRE(find_range(address, size, &block, &offset));
    memset(block.host + offset, value, size);
    return SUCCESS;
}

enum result cuMemcpyHtoD_v2(device_address to, const void *from, size_t size)
{
    struct block block;
    size_t offset;

    REQUIRE(find_range(to, size, &block, &offset));
    memcpy(block.host + offset, from, size);
    return SUCCESS;
}

enum result cuMemcpyDtoH_v2(void *to, device_address from, size_t size)
{
    struct block block;
    size_t offset;

    REQUIRE(find_range(from, size, &block, &offset));
    memcpy(to, block.host + offset, size);
    return SUCCESS;
}

enum result cuPointerSetAttribute(const void *value, int attribute, device_address address)
{
    struct block block;
    size_t offset;

    REQUIRE(find_range(address, 0, &block, &offset));
    return value && attribute == POINTER_SYNC_MEMOPS ? SUCCESS : INVALID_VALUE;
}

enum result cuMemGetHandleForAddressRange(void *handle, device_address address, size_t size, int type,
                                          unsigned long long flags)
{
    struct block block;
    size_t offset;

    REQUIRE(find_range(address, size, &block, &offset));
    if (type != HANDLE_DMA_BUF || !size || (address | size) % (unsigned)getpagesize())
        return INVALID_VALUE;
    if (offset || flags != (unsigned long long)setting("SIMGPU_PCIE_MAPPING", 0) ||
        setting("SIMGPU_NO_DMABUF", 0))
        return NOT_SUPPORTED;
    *(int *)handle = fcntl(block.fd, F_DUPFD_CLOEXEC, 0);
    return *(int *)handle < 0 ? OUT_OF_MEMORY : SUCCESS;
}
