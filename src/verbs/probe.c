/* Creates trial QPs and CQs to learn what a device can do. */
#include "verbs/probe.h"

#include "config.h"
#include "util/barriers.h"
#include "util/sysfs.h"
#include "util/text.h"
#include "verbs/libefa.h"
#include "verbs/libmlx5.h"
#include "verbs/queues.h"
#include "verbs/quirks.h"
#include "verbs/rlimits.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct probe_resources {
    struct ibv_pd *pd;
    struct ibv_cq *cq;
};

static bool resources_open(struct probe_resources *resources, struct ibv_context *context, int entries,
                           struct error *error)
{
    resources->pd = ibv_alloc_pd(context);
    if (!resources->pd)
        return resource_failed("a protection domain", errno, 0, error);
    resources->cq = ibv_create_cq(context, entries, NULL, NULL, 0);
    if (resources->cq)
        return true;
    explain_resource("a completion queue", errno, 4096, error);
    ibv_dealloc_pd(resources->pd);
    return false;
}

static void resources_close(const struct probe_resources *resources)
{
    ibv_destroy_cq(resources->cq);
    ibv_dealloc_pd(resources->pd);
}

static struct ibv_qp_init_attr_ex trial_attr(const struct probe_resources *resources, enum ibv_qp_type type,
                                             bool is_extended)
{
    struct ibv_qp_init_attr_ex attr = {
        .send_cq = resources->cq,
        .recv_cq = resources->cq,
        .cap = {1, 1, 1, 1, 0},
        .qp_type = type,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = resources->pd,
    };

    if (is_extended) {
        attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
        attr.send_ops_flags = IBV_QP_EX_WITH_SEND;
        if (type == IBV_QPT_RC)
            attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
    }
    return attr;
}

static bool grants_qp(const struct probe_resources *resources, enum ibv_qp_type type, bool is_extended,
                      uint32_t inline_bytes)
{
    struct ibv_qp_init_attr_ex attr = trial_attr(resources, type, is_extended);

    attr.cap.max_inline_data = inline_bytes;
    struct ibv_qp *qp = ibv_create_qp_ex(resources->pd->context, &attr);
    if (!qp)
        return false;
    const bool is_granted = attr.cap.max_inline_data >= inline_bytes && (!is_extended || ibv_qp_to_qp_ex(qp));
    ibv_destroy_qp(qp);
    return is_granted;
}

/* By bisection, since no query tells it. A QP that names its operations may leave more room in each WQE. */
static int64_t largest_inline(const struct probe_resources *resources, bool is_extended)
{
    enum { BEYOND_ANY = 4097 };
    uint32_t fits = 0, refused = BEYOND_ANY;

    while (refused - fits > 1) {
        const uint32_t size = (fits + refused) / 2;

        if (grants_qp(resources, IBV_QPT_RC, is_extended, size))
            fits = size;
        else
            refused = size;
    }
    return fits;
}

static bool has_extended(const struct probe_resources *resources, enum ibv_qp_type type,
                         const struct quirks *quirks)
{
    struct ibv_cq_init_attr_ex cq_attr = extended_cq_of(2, quirks);
    struct ibv_cq_ex *cq = ibv_create_cq_ex(resources->pd->context, &cq_attr);

    if (!cq)
        return false;
    ibv_destroy_cq(ibv_cq_ex_to_cq(cq));
    return grants_qp(resources, type, true, 0);
}

/* ConnectX-4 has it on InfiniBand only, and a virtual function may lack it. */
static bool has_dc(const struct probe_resources *resources)
{
    struct ibv_context *context = resources->pd->context;
    struct ibv_qp_init_attr_ex attr = {
        .send_cq = resources->cq,
        .recv_cq = resources->cq,
        .cap = {.max_send_wr = 1, .max_send_sge = 1},
        .qp_type = IBV_QPT_DRIVER,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = resources->pd,
    };
    struct ibv_qp *qp =
        libmlx5_drives(context->device) ? libmlx5_create_dc(context, &attr, MLX5DV_DCTYPE_DCI) : NULL;

    if (qp)
        ibv_destroy_qp(qp);
    return qp != NULL;
}

static void describe(const struct ibv_device_attr *attr, struct capabilities *c)
{
    *c = (struct capabilities){
        .version = PACKAGE_VERSION,
        .max_qp = attr->max_qp,
        .max_qp_wr = attr->max_qp_wr,
        .max_cqe = attr->max_cqe,
        .max_sge = attr->max_sge,
        .max_read_sge = attr->max_sge_rd,
        .max_srq_wr = attr->max_srq ? attr->max_srq_wr : 0,
        .max_qp_init_rd_atom = attr->max_qp_init_rd_atom,
        .max_qp_rd_atom = attr->max_qp_rd_atom,
        .has_atomics = attr->atomic_cap != IBV_ATOMIC_NONE,
        .is_software = quirks_of(attr)->is_software,
        .prefers_classic = quirks_of(attr)->prefers_classic,
    };
    text_copy(c->firmware, sizeof c->firmware, attr->fw_ver);
    gethostname(c->host, sizeof c->host - 1);
    text_clean(c->host);
    sysfs_text(c->boot_id, sizeof c->boot_id, "/proc/sys/kernel/random/boot_id");
}

bool probe_device(struct ibv_context *context, struct ibv_device_attr *attr, struct capabilities *c,
                  struct error *error)
{
    const int cause = ibv_query_device(context, attr);
    struct probe_resources resources;

    if (cause)
        return fail(error, "cannot query %s: %s", context->device->name, strerror(cause));
    if (!resources_open(&resources, context, 2, error))
        return false;
    describe(attr, c);
    for (enum transport transport = TRANSPORT_RC; transport <= TRANSPORT_UD; transport++)
        c->has_transport[transport] = grants_qp(&resources, transports[transport].qp_type, false, 0);
    const bool extended_ud = has_extended(&resources, IBV_QPT_UD, quirks_of(attr));
    c->has_extended =
        c->has_transport[TRANSPORT_RC] ? has_extended(&resources, IBV_QPT_RC, quirks_of(attr)) : extended_ud;
    c->lacks_extended_ud = c->has_extended && !extended_ud;
    c->max_inline = c->has_transport[TRANSPORT_RC] ? largest_inline(&resources, c->has_extended) : 0;
    c->has_transport[TRANSPORT_XRC] = (attr->device_cap_flags & IBV_DEVICE_XRC) != 0;
    c->has_transport[TRANSPORT_DC] = c->has_extended && has_dc(&resources);
    libefa_describe(context, c);
    c->has_direct = HAS_DEVICE_BARRIERS && c->has_extended && libmlx5_drives(context->device);
    resources_close(&resources);
    return true;
}

static bool fill_receive_queue(struct ibv_qp *qp, struct depth_probe *probe, struct error *error)
{
    static uint8_t byte;
    struct ibv_mr *mr = ibv_reg_mr(qp->pd, &byte, sizeof byte, IBV_ACCESS_LOCAL_WRITE);

    if (!mr)
        return resource_failed("a buffer", errno, 4096, error);
    struct ibv_sge sge = {(uintptr_t)&byte, sizeof byte, mr->lkey};
    struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;

    for (probe->postable = 0; probe->postable < 4 * probe->granted; probe->postable++)
        if (ibv_post_recv(qp, &wr, &bad))
            break;
    ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RESET}, IBV_QP_STATE);
    ibv_dereg_mr(mr);
    return true;
}

bool probe_receive_depth(struct ibv_context *context, uint8_t port, struct depth_probe *probe,
                         struct error *error)
{
    struct probe_resources resources;

    if (!resources_open(&resources, context, (int)(4 * probe->asked), error))
        return false;
    struct ibv_qp_init_attr attr = {.send_cq = resources.cq,
                                    .recv_cq = resources.cq,
                                    .cap = {1, (uint32_t)probe->asked, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC};
    if (!grants_qp(&resources, IBV_QPT_RC, false, 0))
        attr.qp_type = IBV_QPT_UD;

    struct ibv_qp *qp = ibv_create_qp(resources.pd, &attr);
    bool ok = false;

    if (qp) {
        probe->granted = attr.cap.max_recv_wr;
        ok = qp_to_init(qp, port, 0, 0, error) && fill_receive_queue(qp, probe, error);
        ibv_destroy_qp(qp);
    } else {
        explain_resource("a QP", errno, 65536, error);
    }
    resources_close(&resources);
    return ok;
}
