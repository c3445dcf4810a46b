/* The kinds of memory that can hold a buffer, and host memory itself. */
#ifndef MEM_MEMORY_H
#define MEM_MEMORY_H

#include "config/point.h"
#include "util/error.h"

enum mem_kind { MEM_HOST, MEM_HUGE_PAGES, MEM_FILE, MEM_CUDA, MEM_CUDA_PINNED, MEM_HIP, MEM_KIND_COUNT };

/* --mmap. The name is NULL or empty if there is none. */
struct mapped_file {
    const char *path;
    int64_t offset;
};

/* What an end has chosen for its buffers in place of plain host memory. All zeros is valid. */
struct mem_choice {
    const struct gpu *gpu;
    struct mapped_file file;
};

struct dma_buf {
    int fd; /* or -1 */
    uint64_t offset;
};

/* Where a buffer comes from. */
struct mem_source {
    enum mem_kind kind;
    int64_t node; /* for host memory; UNSET leaves it to the process's policy */
    const struct gpu *gpu;
    struct mapped_file file;
    bool data_direct;
    double footprint; /* of the whole point, for messages */
};

struct mem_ops {
    /* Zeroed and faulted in. Rounds the size up. Sets the base, which must be freed, even if it fails later.
     */
    bool (*allocate)(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error);
    void (*free)(const struct mem_source *source, uint8_t *base, size_t size);

    /* The rest is only for device memory, which the CPU must not touch. It is NULL for host memory. */
    bool (*read)(const struct mem_source *source, uint8_t *to, const uint8_t *from, size_t size,
                 struct error *error);
    bool (*write)(const struct mem_source *source, const uint8_t *to, const uint8_t *from, size_t size,
                  struct error *error);
    struct dma_buf (*export_dma_buf)(const struct mem_source *source, const uint8_t *base, size_t size);
    const char *registration_needs;
};

extern const struct mem_ops *const mem_kinds[MEM_KIND_COUNT];

/* The kind that a point and this end ask for. */
struct mem_source mem_source_of(const struct point *point, struct mem_choice choice, int64_t node,
                                double footprint);

static inline bool mem_is_on_device(enum mem_kind kind)
{
    return mem_kinds[kind]->read != NULL;
}

/* Refuses a setting that this kind of memory would leave without effect. */
bool mem_choice_fits(const struct point *point, struct mem_choice choice, enum side side,
                     struct error *error);

/* Host memory, in normal or huge pages, and its NUMA placement. */

/* Operations of struct mem_ops. */
bool host_allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error);
bool huge_pages_allocate(const struct mem_source *source, uint8_t **base, size_t *size, struct error *error);
void host_free(const struct mem_source *source, uint8_t *base, size_t size);

/* The NUMA node that holds a page, or UNSET. */
int64_t node_of_page(uint8_t *address);
bool node_exists(int64_t node);

/* True if numactl or a similar tool has already set the memory policy. */
bool memory_policy_inherited(void);

/* What a point pins beyond its layout's footprint, which assumes huge pages of 2 MiB. */
double huge_page_excess(const struct point *point);

#endif
