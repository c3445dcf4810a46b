/* A buffer of any kind of memory, with its MR. */
#ifndef VERBS_MR_H
#define VERBS_MR_H

#include "mem/memory.h"

#include <infiniband/verbs.h>

struct mr_config {
    struct ibv_pd *pd;
    struct mem_source source;
};

/* Zeroed, faulted in and registered. In an empty buffer, base and mr are NULL. */
struct mr_buf {
    uint8_t *base; /* for device memory, an address that the CPU must not touch */
    size_t size;
    struct ibv_mr *mr;
    struct ibv_pd *pd;
    unsigned access;
    struct mem_source source;
    bool on_device;
    const char *registration; /* for device memory: "dma-buf" or "peer-memory" */
};

/* A size of 0 gives an empty buffer. Close the buffer even after a failure. */
bool mr_buf_open(struct mr_buf *buf, const struct mr_config *config, size_t size, unsigned access,
                 struct error *error);
void mr_buf_close(struct mr_buf *buf);

/* The same without an MR. */
bool mr_buf_allocate(struct mr_buf *buf, const struct mr_config *config, size_t size, unsigned access,
                     struct error *error);

/* A further MR for a part of the buffer, which the caller deregisters; or NULL. */
struct ibv_mr *mr_buf_register(struct mr_buf *buf, size_t offset, size_t size, struct error *error);

/* The NUMA node that really holds host memory, or UNSET. */
int64_t mr_buf_node(const struct mr_buf *buf);

/* Host memory is used in place. Device memory goes through the scratch buffer: edit that, then commit it. */
const uint8_t *mr_buf_view(const struct mr_buf *buf, const uint8_t *at, size_t size, uint8_t *scratch,
                           struct error *error);
bool mr_buf_commit(const struct mr_buf *buf, uint8_t *at, size_t size, const uint8_t *scratch,
                   struct error *error);

static inline uint8_t *mr_buf_edit(const struct mr_buf *buf, uint8_t *at, uint8_t *scratch)
{
    return buf->on_device ? scratch : at;
}

static inline uint32_t mr_buf_lkey(const struct mr_buf *buf)
{
    return buf->mr ? buf->mr->lkey : 0;
}

static inline uint32_t mr_buf_rkey(const struct mr_buf *buf)
{
    return buf->mr ? buf->mr->rkey : 0;
}

#endif
