/*
 * A stand-in for AMD's HIP library, built as libamdhip64.so.6 on the memory and the settings of driver.c.
 * A thread must set its device before it uses memory. As in ROCm, an allocation is a part of a larger block,
 * so it starts at an offset in its dma-buf.
 */
#include "driver.h"

#include <stdint.h>
#include <stdio.h>

enum { OFFSET = 2 << 20, DMA_BUF = 1 };

int hipInit(unsigned flags)
{
    return (int)cuInit(flags);
}

const char *hipGetErrorString(int result)
{
    const char *text = NULL;

    cuGetErrorString((enum result)result, &text);
    return result == NO_DEVICE ? "no ROCm-capable device is detected" : text;
}

int hipGetDeviceCount(int *count)
{
    return (int)cuDeviceGetCount(count);
}

int hipDeviceGetName(char *name, int size, int device)
{
    (void)device;
    snprintf(name, (size_t)size, "Simulated AMD GPU");
    return SUCCESS;
}

int hipDeviceGetPCIBusId(char *text, int size, int device)
{
    return (int)cuDeviceGetPCIBusId(text, size, device);
}

int hipDeviceGetByPCIBusId(int *device, const char *text)
{
    return (int)cuDeviceGetByPCIBusId(device, text);
}

int hipSetDevice(int device)
{
    struct context *context;
    const enum result result = cuDevicePrimaryCtxRetain(&context, device);

    return (int)(result ? result : cuCtxSetCurrent(context));
}

int hipDeviceSynchronize(void)
{
    return (int)cuCtxSynchronize();
}

int hipMalloc(void **address, size_t size)
{
    device_address block = 0;
    const enum result result = cuMemAlloc_v2(&block, OFFSET + size);

    *address = (void *)(uintptr_t)(block + OFFSET);
    return (int)result;
}

int hipFree(void *address)
{
    return (int)cuMemFree_v2((uintptr_t)address - OFFSET);
}

int hipMemsetD8(void *address, unsigned char value, size_t size)
{
    return (int)cuMemsetD8_v2((uintptr_t)address, value, size);
}

int hipMemcpyHtoD(void *to, void *from, size_t size)
{
    return (int)cuMemcpyHtoD_v2((uintptr_t)to, from, size);
}

int hipMemcpyDtoH(void *to, void *from, size_t size)
{
    return (int)cuMemcpyDtoH_v2(to, (uintptr_t)from, size);
}

int hsa_amd_portable_export_dmabuf(const void *address, size_t size, int *fd, uint64_t *offset)
{
    *offset = OFFSET;
    return (int)cuMemGetHandleForAddressRange(fd, (uintptr_t)address - OFFSET, OFFSET + size, DMA_BUF, 0);
}
