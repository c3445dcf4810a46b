/* Builds one thread's buffers, queues and receives, and frees them. */
#include "worker/setup.h"

#include "datapath/commands.h"
#include "datapath/loops.h"
#include "datapath/pattern.h"
#include "datapath/post.h"
#include "datapath/verify.h"
#include "datapath/wr.h"
#include "util/random.h"

#include <stdlib.h>
#include <string.h>

static int64_t memory_node(const struct worker *w)
{
    const struct worker_config *config = w->config;

    if (config->side == SIDE_CLIENT && config->point.numa != UNSET)
        return config->point.numa;
    if (memory_policy_inherited())
        return UNSET;
    return or_default(config->queues.port->capabilities.numa_node, w->cpu_slot.node);
}

static bool open_credit_area(struct worker *w, struct mr_config spec)
{
    const size_t size = CREDIT_VALUES + (size_t)w->config->point.qps * sizeof(struct credit_area);
    const unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

    spec.source.kind = MEM_HOST;
    if (!mr_buf_open(&w->memory.credit_area, &spec, size, access, &w->error))
        return false;
    for (size_t value = 0; value < CREDIT_VALUES; value++)
        w->memory.credit_area.base[value] = (uint8_t)value;
    return true;
}

static bool open_command_buffers(struct worker *w, struct mr_config spec)
{
    const size_t size = (size_t)(w->config->point.qps * w->config->layout.command_bytes);

    spec.source.kind = MEM_HOST;
    if (!mr_buf_open(&w->memory.commands, &spec, size, IBV_ACCESS_LOCAL_WRITE, &w->error))
        return false;
    /* Zeros would pass for the first reply. */
    if (size && is_on(w->config->point.verify))
        pattern_blank(w->memory.commands.base, size);
    return true;
}

static bool open_memory(struct worker *w)
{
    const struct point *p = &w->config->point;
    const struct layout *l = &w->config->layout;
    const struct mr_config spec = {w->config->queues.pd,
                                   mem_source_of(p, w->config->memory, memory_node(w), l->footprint)};
    const bool iwarp = w->config->queues.port->capabilities.link_layer == LINK_LAYER_IWARP;
    const size_t local_bytes = working_set_count(p, l) * (size_t)(l->source_bytes + l->receive_bytes);
    const size_t target_bytes = working_set_count(p, l) * (size_t)l->target_bytes;
    unsigned access = IBV_ACCESS_LOCAL_WRITE;
    unsigned read_sink_access = 0;

    if (l->relaxed_ordering)
        access |= IBV_ACCESS_RELAXED_ORDERING;
    if (is_on(p->odp))
        access |= IBV_ACCESS_ON_DEMAND;
    /* On iWARP, the answer to a read is placed like a remote write. */
    if (iwarp && point_fetches(p, w->config->side) && p->read_depth != UNSET)
        read_sink_access = IBV_ACCESS_REMOTE_WRITE;
    if (w->config->memory.gpu) {
        w->memory.scratch = allocate_lines(l->stride, 1);
        if (!w->memory.scratch)
            return out_of_memory(&w->error);
    }
    if (!mr_buf_open(&w->memory.local, &spec, local_bytes, access | read_sink_access, &w->error))
        return false;
    if (!mr_buf_open(&w->memory.target, &spec, target_bytes, access | target_access(p, l), &w->error))
        return false;
    if (!working_sets_open(&w->memory, p, l, &w->error))
        return false;
    if (!open_command_buffers(w, spec))
        return false;
    if (iwarp)
        return open_credit_area(w, spec);
    return true;
}

static uint8_t *part_of(const struct mr_buf *mr_buf, int64_t offset)
{
    return mr_buf->base ? mr_buf->base + offset : NULL;
}

static bool allocate_wrs(const struct cq_group *group, struct qp_ctx *ctx)
{
    const struct point *p = group->point;
    const struct layout *l = group->layout;
    const bool serves_commands = op_is_command(p->op) && !l->initiates;
    const bool gathers = l->send_sges > 1;

    ctx->ring = allocate_lines(l->ring, sizeof(struct send_slot));
    ctx->read_backs = point_reads_back(p) ? allocate_lines(l->ring, sizeof(struct send_slot)) : NULL;
    ctx->data_wrs = serves_commands ? allocate_lines(l->ring, sizeof(struct send_slot)) : NULL;
    ctx->pieces = gathers ? allocate_lines(l->ring * l->send_sges, sizeof(struct ibv_sge)) : NULL;
    if (!ctx->ring || (point_reads_back(p) && !ctx->read_backs) || (serves_commands && !ctx->data_wrs) ||
        (gathers && !ctx->pieces))
        return out_of_memory(group->error);
    return true;
}

static bool build_qp_ctx(struct worker *w, struct cq_group *group, size_t place)
{
    const struct layout *l = &w->config->layout;
    const struct memory *memory = &w->memory;
    struct qp_ctx *ctx = &group->qp_ctxs[place];
    struct ibv_qp *qp = group->queues.qps[place];
    const int64_t number = ctx - w->qp_ctxs;
    const int64_t working_set = l->shares_buffer ? 0 : number;

    *ctx = (struct qp_ctx){
        .qp = qp,
        .transport = (enum transport)group->point->transport,
        .target_qp = group->queues.target_qps[place],
        .credits = group->point->rx_depth,
        .udp_sport = UNSET,
        .index = (uint32_t)((int64_t)w->index * group->point->qps + number),
        .working_set = (size_t)working_set,
        .first_slot = l->shares_buffer ? number * l->slots / group->point->qps : 0,
        .commands = part_of(&memory->commands, number * l->command_bytes),
        .recv_queue = {.qp = qp},
        .source = part_of(&memory->local, working_set * (l->source_bytes + l->receive_bytes)),
        .target = part_of(&memory->target, working_set * l->target_bytes),
        .credit_area =
            (struct credit_area *)part_of(&memory->credit_area, CREDIT_VALUES + number * CACHE_LINE),
    };
    if (!allocate_wrs(group, ctx))
        return false;
    if (group->point->verbs == VERBS_EXTENDED)
        ctx->qp_ex = ibv_qp_to_qp_ex(qp);
    if (ctx->transport == TRANSPORT_DC && ctx->qp_ex)
        ctx->dci = libmlx5_qp_ex(ctx->qp_ex);
    if (group->point->verbs == VERBS_DIRECT && !direct_qp_open(group, ctx, &w->doorbell))
        return false;
    ctx->own = (struct qp_info){
        .qpn = qp->qp_num,
        .target_qpn = (ctx->target_qp ? ctx->target_qp : qp)->qp_num,
        .srqn = group->queues.srqn,
        .psn = (uint32_t)random_bits() & 0xffffff,
        .target_rkey = mr_buf_rkey(&memory->target),
        .credit_rkey = mr_buf_rkey(&memory->credit_area),
        .target = (uintptr_t)ctx->target,
        .credit_area = (uintptr_t)ctx->credit_area,
    };
    group->by_number[place] = ctx;
    if (group->point->op == OP_MIX)
        mixed_prepare_target(group, ctx);
    else if (!op_is_command(group->point->op))
        payload_prepare_target(group, ctx);
    return true;
}

static struct ibv_sge receive_buffer(const struct cq_group *group, const struct qp_ctx *ctx, int64_t slot)
{
    const struct layout *l = group->layout;
    /* A datagram's header goes at the end of the cache line before, which keeps the payload aligned. */
    const int64_t start = point_is_datagram(group->point) ? CACHE_LINE - GRH_BYTES : 0;

    if (ctx->commands)
        return (struct ibv_sge){
            (uintptr_t)(ctx->commands + l->ring * COMMAND_BYTES + slot * l->receive_stride),
            group->expected_length, mr_buf_lkey(&group->memory->commands)};
    return (struct ibv_sge){
        .addr = (uintptr_t)(ctx->source + l->source_bytes + slot * l->receive_stride + start),
        /* siw takes no receive without a buffer, and some devices read a length of 0 as 2 GiB. */
        .length = point_has(group->point, op_is_send) ? (uint32_t)max64(group->expected_length, 1) : 1,
        .lkey = mr_buf_lkey(&group->memory->local),
    };
}

/* Builds the QP's receives, and posts them as one list. */
static void post_receives(struct cq_group *group, struct qp_ctx *ctx)
{
    const struct layout *l = group->layout;
    struct recv_queue *recv_queue = group->queues.srq ? &group->shared : &ctx->recv_queue;
    const int64_t place = ctx - group->qp_ctxs;
    struct recv_slot *slots = group->receives + place * l->receive_queue;
    const int64_t count =
        l->srq_size ? share_of(l->srq_size, (int64_t)group->qp_count, place) : l->receive_queue;

    if (count)
        recv_queue->until_repost = count;
    for (int64_t i = 0; i < count; i++) {
        struct recv_slot *recv = &slots[i];

        *recv = (struct recv_slot){
            .wr = {.wr_id = (uintptr_t)recv, .sg_list = &recv->sge}, .recv_queue = recv_queue, .ctx = ctx};
        if (l->receive_slots) {
            recv->sge = receive_buffer(group, ctx, i % l->receive_slots);
            recv->wr.num_sge = 1;
        }
        repost(group, recv, general_mode(group));
    }
}

static int by_qp_number(const void *left, const void *right)
{
    const uint32_t a = (*(struct qp_ctx *const *)left)->own.target_qpn;
    const uint32_t b = (*(struct qp_ctx *const *)right)->own.target_qpn;

    return (a > b) - (a < b);
}

static bool build_cq_group(struct worker *w, struct cq_group *group, int64_t first_qp)
{
    const struct point *p = &w->config->point;
    const struct layout *l = &w->config->layout;
    const int64_t qps = min64(l->qps_per_cq, p->qps - first_qp);
    const bool keeps_samples = is_on(p->keep_samples) && l->initiates;

    *group = (struct cq_group){
        .histogram = message_histogram(w),
        .expected_length = (uint32_t)(l->receive_size + (point_is_datagram(p) ? GRH_BYTES : 0)),
        .poll_batch = (int)l->poll_batch,
        .quirks = w->config->queues.port->device->quirks,
        .repost_batch = l->repost_batch,
        .unpolled_limit = p->depth / p->signal_every + 3,
        .qp_ctxs = w->qp_ctxs + first_qp,
        .last_qp = w->qp_ctxs + first_qp + qps - 1,
        .next_qp = w->qp_ctxs + first_qp,
        .qp_count = (size_t)qps,
        .point = p,
        .layout = l,
        .memory = &w->memory,
        .error = &w->error,
        .peer = w->config->peer,
        .ticks_per_ns = 1 / w->config->ns_per_tick,
        .by_number = allocate_lines(qps, sizeof(struct qp_ctx *)),
        .samples = keeps_samples ? allocate_lines(p->iters, sizeof(uint64_t)) : NULL,
        .receives = allocate_lines(qps * l->receive_queue, sizeof(struct recv_slot)),
    };
    if (!group->by_number || !group->receives || (keeps_samples && !group->samples))
        return out_of_memory(&w->error);
    if (!queues_open(&group->queues, &w->config->queues, &w->thread_pd, group->qp_count, &w->error))
        return false;
    group->shared.srq = group->queues.srq;
    if (p->verbs == VERBS_DIRECT && !direct_group_open(group))
        return false;
    for (size_t i = 0; i < group->qp_count; i++) {
        if (atomic_load(&w->control->quit))
            return false;
        if (!build_qp_ctx(w, group, i))
            return false;
        post_receives(group, &group->qp_ctxs[i]);
    }
    qsort(group->by_number, group->qp_count, sizeof(struct qp_ctx *), by_qp_number);
    loops_choose(group);
    return !cq_group_failed(group);
}

bool worker_build(struct worker *w)
{
    const int64_t qps = w->config->point.qps;
    const int64_t each = w->config->layout.qps_per_cq;

    w->qp_ctxs = allocate_lines(qps, sizeof *w->qp_ctxs);
    w->groups = allocate_lines(round_up(qps, each) / each, sizeof *w->groups);
    w->histogram = allocate_lines((int64_t)w->config->layout.mix.count, sizeof *w->histogram);
    w->spare = allocate_lines((int64_t)w->config->layout.mix.count, sizeof *w->spare);
    w->discarded = allocate_lines((int64_t)w->config->layout.mix.count, sizeof *w->discarded);
    if (!w->qp_ctxs || !w->groups || !w->histogram || !w->spare || !w->discarded)
        return out_of_memory(&w->error);
    clear_histograms(w->config, w->histogram);
    clear_histograms(w->config, w->spare);
    clear_histograms(w->config, w->discarded);
    if (!open_memory(w))
        return false;
    if (!thread_pd_open(&w->thread_pd, &w->config->queues, &w->error))
        return false;
    /* Without a thread domain, QPs share a doorbell register under a lock that only libmlx5 can take. */
    if (w->config->point.verbs == VERBS_DIRECT && !w->thread_pd.td)
        return unsupported(&w->error, "the device gives a thread of --verbs direct no doorbell register: "
                                      "none is left, or this machine has no write-combining, as in some VMs; "
                                      "use fewer --threads, rdma-core 60 or later, or --verbs extended");
    for (int64_t first = 0; first < qps; first += each) {
        struct cq_group *group = &w->groups[w->group_count];

        w->group_count++; /* now, so that worker_destroy also frees a group that is half built */
        if (!build_cq_group(w, group, first))
            return false;
    }
    return true;
}

void worker_build_wrs(struct worker *w)
{
    for (struct cq_group *group = w->groups; group < w->groups + w->group_count; group++)
        FOR_EACH_QP (ctx, group) {
            if (op_is_command(group->point->op))
                commands_build(group, ctx);
            else
                wr_ring_build(group, ctx);
            if (group->point->verbs == VERBS_DIRECT && group->layout->posts)
                direct_qp_set_destination(group, ctx);
        }
}

void worker_destroy(struct worker *w)
{
    for (size_t i = 0; i < w->group_count; i++) {
        direct_group_close(&w->groups[i]);
        queues_close(&w->groups[i].queues);
        free(w->groups[i].by_number);
        free(w->groups[i].samples);
        free(w->groups[i].receives);
    }
    for (int64_t i = 0; w->qp_ctxs && i < w->config->point.qps; i++) {
        if (w->qp_ctxs[i].ah)
            ibv_destroy_ah(w->qp_ctxs[i].ah);
        free(w->qp_ctxs[i].ring);
        free(w->qp_ctxs[i].read_backs);
        free(w->qp_ctxs[i].data_wrs);
        free(w->qp_ctxs[i].pieces);
    }
    thread_pd_close(&w->thread_pd);
    working_sets_close(&w->memory, &w->config->point, &w->config->layout);
    mr_buf_close(&w->memory.commands);
    mr_buf_close(&w->memory.local);
    mr_buf_close(&w->memory.target);
    mr_buf_close(&w->memory.credit_area);
    free(w->memory.scratch);
    free(w->qp_ctxs);
    free(w->groups);
    free(w->histogram);
    free(w->spare);
    free(w->discarded);
}
