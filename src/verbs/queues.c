#include "verbs/queues.h"

#include "config/settings.h"
#include "util/wait.h"
#include "verbs/rlimits.h"
#include "verbs/scatter_to_cqe.h"

#include <errno.h>
#include <stdlib.h>

/* ibv_wr_* in rdma-core 44's rxe finds a queue full up to two entries early. */
enum { SPARE_SENDS = 2 };

bool thread_pd_open(struct thread_pd *thread_pd, const struct qp_config *spec, struct error *error)
{
    struct ibv_context *context = spec->pd->context;

    *thread_pd = (struct thread_pd){.pd = spec->pd};
    if (is_on(spec->point->events)) {
        if (!(thread_pd->channel = ibv_create_comp_channel(context)))
            return resource_failed("a completion channel", errno, 0, error);
        set_nonblocking(thread_pd->channel->fd);
    }
    if (spec->point->verbs != VERBS_EXTENDED ||
        !(thread_pd->td = ibv_alloc_td(context, &(struct ibv_td_init_attr){0})))
        return true;
    thread_pd->pd = ibv_alloc_parent_domain(
        context, &(struct ibv_parent_domain_init_attr){.pd = spec->pd, .td = thread_pd->td});
    return thread_pd->pd || resource_failed("a thread domain", errno, spec->layout->footprint, error);
}

void thread_pd_close(struct thread_pd *thread_pd)
{
    if (thread_pd->td && thread_pd->pd)
        ibv_dealloc_pd(thread_pd->pd);
    if (thread_pd->td)
        ibv_dealloc_td(thread_pd->td);
    if (thread_pd->channel)
        ibv_destroy_comp_channel(thread_pd->channel);
    *thread_pd = (struct thread_pd){0};
}

unsigned target_access(const struct point *point, const struct layout *layout)
{
    if (!layout->is_target)
        return 0;
    if (op_is_rd_atomic(point->op))
        return point->op == OP_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_ATOMIC;
    return IBV_ACCESS_REMOTE_WRITE | (point_reads_back(point) ? IBV_ACCESS_REMOTE_READ : 0);
}

/* Room for every request at once: in a failure even unsignalled ones complete. */
static struct ibv_cq *create_cq(const struct qp_config *spec, const struct thread_pd *thread_pd,
                                int64_t entries)
{
    struct ibv_context *context = spec->pd->context;
    struct ibv_cq_init_attr_ex attr = extended_cq_of((uint32_t)max64(entries, 1));

    attr.cq_context = spec->async_event;
    attr.channel = thread_pd->channel;
    attr.comp_vector = (uint32_t)VALUE_OR_DEFAULT(spec->point, comp_vector);
    if (spec->point->verbs == VERBS_CLASSIC)
        return ibv_create_cq(context, (int)attr.cqe, attr.cq_context, attr.channel, (int)attr.comp_vector);
    return ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &attr));
}

static uint64_t send_ops(const struct point *point)
{
    static const uint64_t flags[] = {
        [OP_SEND] = IBV_QP_EX_WITH_SEND,
        [OP_SEND_IMM] = IBV_QP_EX_WITH_SEND_WITH_IMM,
        [OP_WRITE] = IBV_QP_EX_WITH_RDMA_WRITE,
        [OP_WRITE_IMM] = IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
        [OP_READ] = IBV_QP_EX_WITH_RDMA_READ,
        [OP_FETCH_ADD] = IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
        [OP_CMP_SWAP] = IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP,
    };

    /* Read-backs, and iWARP's credits and fences. */
    return flags[point->op] |
           (point_is_reliable(point) ? IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE : 0);
}

static struct ibv_qp_init_attr_ex qp_attributes(const struct queues *queues, const struct qp_config *spec,
                                                const struct thread_pd *thread_pd)
{

    const struct layout *layout = spec->layout;
    const bool extended = spec->point->verbs == VERBS_EXTENDED;

    return (struct ibv_qp_init_attr_ex){
        .qp_context = spec->async_event,
        .send_cq = queues->send_cq,
        .recv_cq = queues->recv_cq,
        .srq = queues->srq,
        .cap = {.max_send_wr =
                    (uint32_t)min64(layout->send_queue + SPARE_SENDS, spec->port->capabilities.max_qp_wr),
                .max_recv_wr = queues->srq ? 0 : (uint32_t)max64(layout->receive_queue, 1),
                .max_send_sge = 1,
                .max_recv_sge = !queues->srq,
                .max_inline_data = layout->inlined ? (uint32_t)spec->point->size : 0},
        .qp_type = transport_of(spec->point)->qp_type,
        .comp_mask = IBV_QP_INIT_ATTR_PD | (extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
        .pd = thread_pd->pd,
        .send_ops_flags = extended ? send_ops(spec->point) : 0,
    };
}

/* A device's limit counts its smallest entries, so larger ones fit fewer. The attributes become what was
 * granted. */
static struct ibv_qp *create_deepest(const struct qp_config *spec, struct ibv_qp_init_attr_ex *attr)
{
    const struct ibv_qp_init_attr_ex asked = *attr;
    const uint32_t needed = (uint32_t)max64(spec->layout->send_queue, 1);

    for (uint32_t sends = asked.cap.max_send_wr;; sends = sends > needed ? needed : sends / 2) {
        *attr = asked;
        attr->cap.max_send_wr = sends;
        struct ibv_qp *qp =
            create_qp_for(is_on(spec->port->capabilities.gpu_memory), spec->pd->context, attr);
        if (qp || errno != EINVAL || sends == 1)
            return qp;
    }
}

static bool add_qp(struct queues *queues, const struct qp_config *spec, const struct thread_pd *thread_pd,
                   struct error *error)
{
    const struct ibv_qp_init_attr_ex asked = qp_attributes(queues, spec, thread_pd);
    struct ibv_qp_init_attr_ex granted = asked;
    struct ibv_qp *qp = create_deepest(spec, &granted);
    const unsigned for_credits = spec->port->capabilities.link_layer == LINK_LAYER_IWARP
                                     ? IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ
                                     : 0;

    if (!qp)
        return resource_failed(phrase("a QP with %u sends, %u receives and %u bytes inline",
                                      asked.cap.max_send_wr, asked.cap.max_recv_wr, asked.cap.max_inline_data)
                                   .text,
                               errno, spec->layout->footprint, error);
    queues->qps[queues->count++] = qp;
    if (granted.cap.max_send_wr < spec->layout->send_queue ||
        granted.cap.max_recv_wr < asked.cap.max_recv_wr ||
        granted.cap.max_inline_data < asked.cap.max_inline_data)
        return unsupported(error,
                           "the device grants only %u sends, %u receives and %u bytes inline, where this "
                           "point needs %u, %u and %u",
                           granted.cap.max_send_wr, granted.cap.max_recv_wr, granted.cap.max_inline_data,
                           (unsigned)spec->layout->send_queue, asked.cap.max_recv_wr,
                           asked.cap.max_inline_data);
    return qp_to_init(qp, spec->port->name.number,
                      (uint16_t)or_default(spec->point->pkey_index, spec->ib_path->pkey_index),
                      target_access(spec->point, spec->layout) | for_credits, error);
}

bool queues_open(struct queues *queues, const struct qp_config *spec, const struct thread_pd *thread_pd,
                 size_t count, struct error *error)
{
    const int64_t receives = (int64_t)count * spec->layout->receive_queue;
    struct ibv_srq_init_attr shared = {spec->async_event, {.max_wr = (uint32_t)receives, .max_sge = 1}};

    *queues = (struct queues){.qps = calloc(count, sizeof(struct ibv_qp *))};
    if (!queues->qps)
        return out_of_memory(error);
    if (!(queues->send_cq = create_cq(spec, thread_pd, (int64_t)count * spec->layout->send_queue)) ||
        !(queues->recv_cq = create_cq(spec, thread_pd, receives)))
        return resource_failed("a completion queue", errno, spec->layout->footprint, error);
    if (is_on(spec->point->srq) && receives && !(queues->srq = ibv_create_srq(thread_pd->pd, &shared)))
        return resource_failed("a shared receive queue", errno, spec->layout->footprint, error);
    while (queues->count < count)
        if (!add_qp(queues, spec, thread_pd, error))
            return false;
    return true;
}

void queues_close(struct queues *queues)
{
    for (size_t i = 0; i < queues->count; i++)
        ibv_destroy_qp(queues->qps[i]);
    if (queues->srq)
        ibv_destroy_srq(queues->srq);
    if (queues->send_cq)
        ibv_destroy_cq(queues->send_cq);
    if (queues->recv_cq)
        ibv_destroy_cq(queues->recv_cq);
    free(queues->qps);
    *queues = (struct queues){0};
}
