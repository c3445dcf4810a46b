#ifndef VERBS_MR_H
#define VERBS_MR_H

#include "config/point.h"

#include <infiniband/verbs.h>

struct gpu;

/* Zeroed, faulted in and registered. */
struct mr_buf {
    uint8_t *base; /* for GPU memory, an address that the CPU must not follow */
    size_t size;
    struct ibv_mr *mr;
    const struct gpu *gpu;
    const char *registration; /* how GPU memory was registered */
};

struct mr_config {
    struct ibv_pd *pd;
    int64_t node; /* UNSET: wherever the process's policy puts it */
    bool huge_pages;
    const struct gpu *gpu;
    double footprint; /* of the whole point, for messages */
};

/* A size of 0 gives an empty region. */
bool mr_buf_open(struct mr_buf *mr_buf, const struct mr_config *spec, size_t size, unsigned access,
                 struct error *error);
void mr_buf_close(struct mr_buf *mr_buf);

/* Where host memory really is, or UNSET. */
int64_t mr_buf_node(const struct mr_buf *mr_buf);

/* Host memory is used in place. GPU memory goes through the scratch buffer: edit that, then commit it. */
const uint8_t *mr_buf_view(const struct mr_buf *mr_buf, const uint8_t *at, size_t size, uint8_t *scratch,
                           struct error *error);
bool mr_buf_commit(const struct mr_buf *mr_buf, uint8_t *at, size_t size, const uint8_t *scratch,
                   struct error *error);

static inline uint8_t *mr_buf_edit(const struct mr_buf *mr_buf, uint8_t *at, uint8_t *scratch)
{
    return mr_buf->gpu ? scratch : at;
}

static inline uint32_t mr_buf_lkey(const struct mr_buf *mr_buf)
{
    return mr_buf->mr ? mr_buf->mr->lkey : 0;
}

static inline uint32_t mr_buf_rkey(const struct mr_buf *mr_buf)
{
    return mr_buf->mr ? mr_buf->mr->rkey : 0;
}

/* What a point pins beyond its layout's footprint, which reckons with huge pages of 2 MiB. */
double huge_page_excess(const struct point *point);

bool node_exists(int64_t node);

/* True if numactl or the like has already said where memory goes. */
bool memory_policy_inherited(void);

#endif
