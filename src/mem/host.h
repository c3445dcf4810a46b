/* Host memory, in normal or huge pages, and its NUMA placement. */
#ifndef MEM_HOST_H
#define MEM_HOST_H

#include "mem/memory.h"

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
