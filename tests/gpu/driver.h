/* The calls of the stand-in for NVIDIA's driver on which the stand-in for HIP is built. */
#ifndef GPU_DRIVER_H
#define GPU_DRIVER_H

#include <stddef.h>

typedef unsigned long long device_address;

enum result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    CONTEXT_IS_DESTROYED = 709,
    NOT_SUPPORTED = 801,
};

struct context;

enum result cuInit(unsigned flags);
enum result cuGetErrorString(enum result result, const char **text);
enum result cuDeviceGetCount(int *count);
enum result cuDeviceGetPCIBusId(char *text, int size, int device);
enum result cuDeviceGetByPCIBusId(int *device, const char *text);
enum result cuDevicePrimaryCtxRetain(struct context **context, int device);
enum result cuCtxSetCurrent(const struct context *context);
enum result cuCtxSynchronize(void);
enum result cuMemAlloc_v2(device_address *address, size_t size);
enum result cuMemFree_v2(device_address address);
enum result cuMemsetD8_v2(device_address address, unsigned char value, size_t size);
enum result cuMemcpyHtoD_v2(device_address to, const void *from, size_t size);
enum result cuMemcpyDtoH_v2(void *to, device_address from, size_t size);
enum result cuMemGetHandleForAddressRange(void *handle, device_address address, size_t size, int type,
                                          unsigned long long flags);

#endif
