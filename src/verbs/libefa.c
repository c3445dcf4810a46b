/* Looks up libefa's calls, and creates SRD QPs with them. */
#include "verbs/libefa.h"

#include <dlfcn.h>
#include <pthread.h>

/* As in efadv.h from rdma-core 46 on. Each call takes the size, so an older library leaves the rest at zero.
 */
struct device_attr {
    uint64_t comp_mask;
    uint32_t max_sq_wr, max_rq_wr;
    uint16_t max_sq_sge, max_rq_sge, inline_buf_size;
    uint8_t reserved[2];
    uint32_t device_caps, max_rdma_size;
};

struct qp_attr {
    uint64_t comp_mask;
    uint32_t driver_qp_type; /* 0 is SRD */
    uint16_t flags;
    uint8_t sl; /* an older library, for which this is reserved, refuses any but 0 */
    uint8_t reserved;
};

enum { HAS_RDMA_READ = 1 << 0, HAS_RDMA_WRITE = 1 << 3 };

static int (*query_device)(struct ibv_context *context, struct device_attr *attr, uint32_t size);
static struct ibv_qp *(*create_qp)(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                   struct qp_attr *efa_attr, uint32_t size);

/* libibverbs has loaded the provider of every device that it lists, so nothing is loaded here. */
static void look_up(void)
{
    void *library = dlopen("libefa.so.1", RTLD_NOW | RTLD_NOLOAD);

    if (!library)
        return;
    query_device = dlsym(library, "efadv_query_device");
    create_qp = dlsym(library, "efadv_create_qp_ex");
}

void libefa_describe(struct ibv_context *context, struct capabilities *c)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct device_attr attr = {0};

    pthread_once(&once, look_up);
    if (!query_device || !create_qp || query_device(context, &attr, sizeof attr))
        return;
    c->has_transport[TRANSPORT_SRD] = true;
    c->max_inline = attr.inline_buf_size;
    c->max_srd_read = attr.device_caps & HAS_RDMA_READ ? attr.max_rdma_size : 0;
    c->max_srd_write = attr.device_caps & HAS_RDMA_WRITE ? attr.max_rdma_size : 0;
}

struct ibv_qp *libefa_create_srd(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr, uint8_t sl)
{
    return create_qp(context, attr, &(struct qp_attr){.sl = sl}, sizeof(struct qp_attr));
}
