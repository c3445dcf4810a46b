/* NVIDIA GPUs: listing them, choosing one, and its memory. */
#ifndef MEM_GPU_H
#define MEM_GPU_H

#include "mem/memory.h"
#include "mem/pci_distance.h"

struct gpu_facts {
    int index, device;
    char name[NAME_SIZE], address[16];
    bool gpudirect, dma_buf;
};

enum { MAX_GPUS = 64 };

/* Returns 0, with the cause, if there are none. */
size_t gpus_list(struct gpu_facts list[MAX_GPUS], struct error *error);
bool peer_memory_is_loaded(void);

/* An index, a PCI address or "near". */
bool gpu_spec_is_valid(const char *spec);

struct gpu *gpu_open(const char *spec, const struct ibv_device *nic, struct error *error);
void gpu_close(struct gpu *gpu);
void gpu_describe(const struct gpu *gpu, const char *registration, char *text, size_t size);

/* Operations of struct mem_ops. */
bool gpu_allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error);
void gpu_free(const struct mem_source *source, uint8_t *base, size_t size);
bool gpu_read(const struct mem_source *source, uint8_t *to, const uint8_t *from, size_t size,
              struct error *error);
bool gpu_write(const struct mem_source *source, const uint8_t *to, const uint8_t *from, size_t size,
               struct error *error);
int gpu_export_dma_buf(const struct mem_source *source, const uint8_t *base, size_t size);

#endif
