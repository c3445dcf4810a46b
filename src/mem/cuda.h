/* NVIDIA's driver library, loaded at run time. */
#ifndef MEM_CUDA_H
#define MEM_CUDA_H

#include "util/error.h"

/* The part of NVIDIA's driver API that is used, declared here so that the build needs no CUDA. Each returns 0
 * or a CUresult. */
struct cuda {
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
    int (*fill)(unsigned long long address, unsigned char value, size_t size);
    int (*copy_in)(unsigned long long to, const void *from, size_t size);
    int (*copy_out)(void *to, unsigned long long from, size_t size);
    int (*set_pointer_attribute)(const void *value, int attribute, unsigned long long address);
    int (*export_range)(void *handle, unsigned long long address, size_t size, int type,
                        unsigned long long flags);
};

enum {
    CUDA_SYNC_MEMOPS = 6,
    CUDA_HANDLE_DMA_BUF = 1,
    CUDA_HAS_GPUDIRECT = 116,
    CUDA_HAS_DMA_BUF = 124,
};

/* Loads and starts the driver, once. export_range is NULL before CUDA 11.7. */
const struct cuda *cuda_load(struct error *error);

/* True if the result is success. `what` completes "cannot ...". */
bool cuda_check(int result, const char *what, struct error *error);

#endif
