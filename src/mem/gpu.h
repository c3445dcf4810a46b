#ifndef MEM_GPU_H
#define MEM_GPU_H

#include "mem/pci_distance.h"
#include "util/error.h"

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

/* Zeroed. The size is rounded up. */
bool gpu_allocate(const struct gpu *gpu, size_t wanted, uint8_t **base, size_t *size, struct error *error);
void gpu_free(const struct gpu *gpu, const uint8_t *base);

/* Through dma-buf, else through the peer-memory module; says which. */
struct ibv_mr *gpu_register(const struct gpu *gpu, struct ibv_pd *pd, uint8_t *base, size_t size,
                            unsigned access, const char **registration, struct error *error);

bool gpu_read(const struct gpu *gpu, uint8_t *to, const uint8_t *from, size_t size, struct error *error);
bool gpu_write(const struct gpu *gpu, const uint8_t *to, const uint8_t *from, size_t size,
               struct error *error);

#endif
