#ifndef VERBS_MR_H
#define VERBS_MR_H

#include "config/point.h"

#include <infiniband/verbs.h>

struct gpu;

/* Zeroed, faulted in and registered. */
struct region {
    uint8_t *base; /* for GPU memory, an address that the CPU must not follow */
    size_t size;
    struct ibv_mr *mr;
    const struct gpu *gpu;
    const char *registration; /* how GPU memory was registered */
};

struct region_spec {
    struct ibv_pd *pd;
    int64_t node; /* UNSET: wherever the process's policy puts it */
    bool huge_pages;
    const struct gpu *gpu;
    double footprint; /* of the whole point, for messages */
};

/* A size of 0 gives an empty region. */
bool region_open(struct region *region, const struct region_spec *spec, size_t size, unsigned access,
                 struct error *error);
void region_close(struct region *region);

/* Where host memory really is, or UNSET. */
int64_t region_node(const struct region *region);

/* Host memory is used in place. GPU memory goes through the scratch buffer: edit that, then commit it. */
const uint8_t *region_view(const struct region *region, const uint8_t *at, size_t size, uint8_t *scratch,
                           struct error *error);
bool region_commit(const struct region *region, uint8_t *at, size_t size, const uint8_t *scratch,
                   struct error *error);

static inline uint8_t *region_edit(const struct region *region, uint8_t *at, uint8_t *scratch)
{
    return region->gpu ? scratch : at;
}

static inline uint32_t region_lkey(const struct region *region)
{
    return region->mr ? region->mr->lkey : 0;
}

static inline uint32_t region_rkey(const struct region *region)
{
    return region->mr ? region->mr->rkey : 0;
}

/* What a point pins beyond its layout's footprint, which reckons with huge pages of 2 MiB. */
double huge_page_excess(const struct point *point);

bool node_exists(int64_t node);

/* True if numactl or the like has already said where memory goes. */
bool memory_policy_inherited(void);

#endif
