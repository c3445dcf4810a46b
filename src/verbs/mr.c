#include "verbs/mr.h"

#include "util/text.h"
#include "verbs/compat.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const struct mem_ops *ops_of(const struct mr_buf *buf)
{
    return &mem_kinds[buf->source.kind];
}

static bool register_host_memory(struct mr_buf *buf, struct ibv_pd *pd, unsigned access, struct error *error)
{
    const char *what = access & IBV_ACCESS_ON_DEMAND ? "buffers paged on demand" : "the buffers";

    buf->mr = ibv_reg_mr(pd, buf->base, buf->size, access);
    if (!buf->mr)
        return resource_failed(what, errno, buf->source.footprint, error);
    return true;
}

static struct ibv_mr *register_dma_buf(const struct mr_buf *buf, struct ibv_pd *pd, unsigned access,
                                       struct phrase *why_not)
{
    if (!ibv_reg_dmabuf_mr) {
        *why_not = phrase("ibv_reg_dmabuf_mr needs rdma-core 34 or later");
        return NULL;
    }

    const int fd = ops_of(buf)->export_dma_buf(&buf->source, buf->base, buf->size);

    if (fd < 0) {
        *why_not = phrase("the GPU's driver exports none");
        return NULL;
    }

    struct ibv_mr *mr = ibv_reg_dmabuf_mr(pd, 0, buf->size, (uintptr_t)buf->base, fd, (int)access);

    *why_not = phrase("%s", strerror(errno));
    close(fd);
    return mr;
}

/* As a dma-buf, or else through a peer-memory module. */
static bool register_device_memory(struct mr_buf *buf, struct ibv_pd *pd, unsigned access,
                                   struct error *error)
{
    struct phrase why_not;

    buf->registration = "dma-buf";
    buf->mr = register_dma_buf(buf, pd, access, &why_not);
    if (buf->mr)
        return true;
    buf->registration = "peer-memory";
    buf->mr = ibv_reg_mr(pd, buf->base, buf->size, access);
    if (buf->mr)
        return true;
    return fail(error, "%s cannot register GPU memory as a dma-buf (%s) or as peer memory (%s); it needs %s",
                pd->context->device->name, why_not.text, strerror(errno), ops_of(buf)->registration_needs);
}

bool mr_buf_open(struct mr_buf *buf, const struct mr_config *config, size_t size, unsigned access,
                 struct error *error)
{
    *buf = (struct mr_buf){
        .size = size,
        .source = config->source,
        .on_device = mem_is_on_device(config->source.kind),
    };
    if (!size)
        return true;
    if (!ops_of(buf)->allocate(&buf->source, &buf->base, &buf->size, error))
        return false;
    if (buf->on_device)
        return register_device_memory(buf, config->pd, access, error);
    return register_host_memory(buf, config->pd, access, error);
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
