/* The table of the kinds of memory that can hold a buffer. A new kind is one more row. */
#ifndef MEM_MEMORY_H
#define MEM_MEMORY_H

#include "config/point.h"
#include "util/error.h"

enum mem_kind { MEM_HOST, MEM_HUGE_PAGES, MEM_CUDA, MEM_KIND_COUNT };

/* Where a buffer comes from. */
struct mem_source {
    enum mem_kind kind;
    int64_t node;          /* for host memory; UNSET leaves it to the process's policy */
    const struct gpu *gpu; /* for MEM_CUDA */
    double footprint;      /* of the whole point, for messages */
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
    int (*export_dma_buf)(const struct mem_source *source, const uint8_t *base,
                          size_t size); /* an fd, or -1 */
    const char *registration_needs;
};

extern const struct mem_ops mem_kinds[MEM_KIND_COUNT];

/* The kind that a point asks for. The GPU is NULL unless this end has one. */
struct mem_source mem_source_of(const struct point *point, const struct gpu *gpu, int64_t node,
                                double footprint);

static inline bool mem_is_on_device(enum mem_kind kind)
{
    return mem_kinds[kind].read != NULL;
}

#endif
