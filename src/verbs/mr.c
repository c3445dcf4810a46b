/* Allocates a buffer and registers it. */
#include "verbs/mr.h"

#include "mem/gpu.h"
#include "util/text.h"
#include "verbs/compat.h"
#include "verbs/libmlx5.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const struct mem_ops *ops_of(const struct mr_buf *buf)
{
    return mem_kinds[buf->source.kind];
}

static struct ibv_mr *register_host_memory(const struct mr_buf *buf, size_t offset, size_t size,
                                           struct error *error)
{
    const char *what = buf->access & IBV_ACCESS_ON_DEMAND ? "buffers paged on demand" : "the buffers";
    struct ibv_mr *mr = ibv_reg_mr(buf->pd, buf->base + offset, size, buf->access);

    if (!mr)
        resource_failed(what, errno, buf->source.footprint, error);
    return mr;
}

static struct ibv_mr *register_dma_buf(const struct mr_buf *buf, size_t offset, size_t size,
                                       struct phrase *why_not)
{
    if (!ibv_reg_dmabuf_mr) {
        *why_not = phrase("ibv_reg_dmabuf_mr needs rdma-core 34 or later");
        return NULL;
    }

    const struct dma_buf exported = ops_of(buf)->export_dma_buf(&buf->source, buf->base, buf->size);

    if (exported.fd < 0) {
        *why_not = phrase("the GPU's driver exports none");
        return NULL;
    }

    struct ibv_mr *mr = (buf->source.data_direct ? libmlx5_register_data_direct : ibv_reg_dmabuf_mr)(
        buf->pd, exported.offset + offset, size, (uintptr_t)buf->base + offset, exported.fd,
        (int)buf->access);

    *why_not = phrase("%s", strerror(errno));
    close(exported.fd);
    return mr;
}

/* As a dma-buf, or else through a peer-memory module. */
static struct ibv_mr *register_device_memory(struct mr_buf *buf, size_t offset, size_t size,
                                             struct error *error)
{
    struct phrase why_not;
    struct ibv_mr *mr = register_dma_buf(buf, offset, size, &why_not);

    buf->registration = mr ? "dma-buf" : "peer-memory";
    if (buf->source.data_direct) {
        buf->registration = "dma-buf, Data Direct";
        if (!mr)
            fail(error,
                 "%s cannot register GPU memory through Data Direct (%s); that needs a ConnectX-8 with its "
                 "Data Direct port, rdma-core 54, Linux 6.12 and CUDA 12.8",
                 buf->pd->context->device->name, why_not.text);
        return mr;
    }
    if (!mr && gpu_needs_dma_buf(buf->source.gpu)) {
        fail(error, "%s cannot register GPU memory through dma-buf (%s), and peer memory was ruled out",
             buf->pd->context->device->name, why_not.text);
        return NULL;
    }
    if (!mr)
        mr = ibv_reg_mr(buf->pd, buf->base + offset, size, buf->access);
    if (!mr)
        fail(error, "%s cannot register GPU memory as a dma-buf (%s) or as peer memory (%s); it needs %s",
             buf->pd->context->device->name, why_not.text, strerror(errno), ops_of(buf)->registration_needs);
    return mr;
}

struct ibv_mr *mr_buf_register(struct mr_buf *buf, size_t offset, size_t size, struct error *error)
{
    if (buf->on_device)
        return register_device_memory(buf, offset, size, error);
    return register_host_memory(buf, offset, size, error);
}

bool mr_buf_allocate(struct mr_buf *buf, const struct mr_config *config, size_t size, unsigned access,
                     struct error *error)
{
    *buf = (struct mr_buf){
        .size = size,
        .pd = config->pd,
        .access = access,
        .source = config->source,
        .on_device = mem_is_on_device(config->source.kind),
    };
    if (!size)
        return true;
    return ops_of(buf)->allocate(&buf->source, &buf->base, &buf->size, error);
}

bool mr_buf_open(struct mr_buf *buf, const struct mr_config *config, size_t size, unsigned access,
                 struct error *error)
{
    if (!mr_buf_allocate(buf, config, size, access, error))
        return false;
    if (!size)
        return true;
    buf->mr = mr_buf_register(buf, 0, buf->size, error);
    return buf->mr != NULL;
}

void mr_buf_close(struct mr_buf *buf)
{
    if (buf->mr)
        ibv_dereg_mr(buf->mr);
    if (buf->base)
        ops_of(buf)->free(&buf->source, buf->base, buf->size);
    *buf = (struct mr_buf){0};
}

int64_t mr_buf_node(const struct mr_buf *buf)
{
    if (!buf->base || buf->on_device)
        return UNSET;
    /* The last page is the first to spill over from a full node. */
    return node_of_page(buf->base + buf->size - 1);
}

const uint8_t *mr_buf_view(const struct mr_buf *buf, const uint8_t *at, size_t size, uint8_t *scratch,
                           struct error *error)
{
    if (!buf->on_device)
        return at;
    if (!ops_of(buf)->read(&buf->source, scratch, at, size, error))
        return NULL;
    return scratch;
}

bool mr_buf_commit(const struct mr_buf *buf, uint8_t *at, size_t size, const uint8_t *scratch,
                   struct error *error)
{
    if (!buf->on_device)
        return true;
    return ops_of(buf)->write(&buf->source, at, scratch, size, error);
}
