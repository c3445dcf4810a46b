/* What each vendor's GPU library does for mem/gpu.c. Each is loaded at run time, so the build needs none. */
#ifndef MEM_GPU_DRIVER_H
#define MEM_GPU_DRIVER_H

#include "mem/gpu.h"

struct gpu {
    struct gpu_facts info;
    enum distance distance;
    bool needs_dma_buf;
    void *context; /* the driver's own */
};

/* All but `list` may be called only once that has found a GPU. Several threads call them. */
struct gpu_driver {
    const char *prefix;   /* of a GPU's name on the command line */
    enum mem_kind memory; /* of a GPU that is not integrated */

    /* Returns 0, with the cause, if there are none. The code is ERROR_NO_LIBRARY if the library is absent. */
    size_t (*list)(struct gpu_facts list[MAX_GPUS], struct error *error);
    bool (*find_by_address)(const char *address, int *device);
    bool (*open)(struct gpu *gpu, struct error *error);
    void (*close)(const struct gpu *gpu);
};

extern const struct gpu_driver cuda_driver, hip_driver;

/* The rows of the table of memory kinds. */
extern const struct mem_ops cuda_memory, cuda_pinned_memory, hip_memory;

/* A driver pins and exports whole pages of this size; smaller allocations share one, and start off a host
 * page. */
#define GPU_PAGE (2 * MIB)

struct library_function {
    const char *name;
    void *pointer; /* to the variable that takes it */
    bool is_optional;
};

/* The list ends with a NULL name. Returns the name of a needed function that is missing, or NULL. */
const char *library_look_up(void *library, const struct library_function *functions);

#endif
