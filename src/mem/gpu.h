/* GPUs of either vendor: listing them, and choosing one. */
#ifndef MEM_GPU_H
#define MEM_GPU_H

#include "mem/memory.h"
#include "mem/pci_distance.h"

struct gpu_facts {
    const struct gpu_driver *driver;
    int index, device;
    char name[NAME_SIZE], address[16];
    bool gpudirect, dma_buf, peer_memory;
    bool is_integrated; /* it has no memory of its own */
};

enum { MAX_GPUS = 64 };

/* Those of the first vendor that has any. Returns 0, with the cause, if there are none. */
size_t gpus_list(struct gpu_facts list[MAX_GPUS], struct error *error);

/* An index, a PCI address or "near", perhaps after "cuda:" or "rocm:", and perhaps before this. */
#define GPU_DMA_BUF_ONLY "+dma-buf"
bool gpu_spec_is_valid(const char *spec);

struct gpu *gpu_open(const char *spec, const struct ibv_device *nic, struct error *error);
void gpu_close(struct gpu *gpu);
void gpu_describe(const struct gpu *gpu, const char *registration, char *text, size_t size);

enum mem_kind gpu_memory_kind(const struct gpu *gpu);
bool gpu_needs_dma_buf(const struct gpu *gpu);

#endif
