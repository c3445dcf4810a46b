#include "worker/setup.h"

#include "datapath/fast_loops.h"
#include "datapath/post_poll.h"
#include "datapath/verify.h"
#include "datapath/wr.h"
#include "util/entropy.h"

#include <stdlib.h>
#include <string.h>

/* Whole cache lines, so that no two threads write to one. */
static void *allocate(int64_t count, size_t size)
{
    const size_t bytes = (size_t)round_up(max64(count, 1) * (int64_t)size, CACHE_LINE);
    void *memory = aligned_alloc(CACHE_LINE, bytes);

    return memory ? memset(memory, 0, bytes) : NULL;
}

static int64_t memory_node(const struct worker *w)
{
    const struct job *job = w->job;

    if (job->side == SIDE_CLIENT && job->point.numa != UNSET)
        return job->point.numa;
    return memory_policy_inherited() ? UNSET
                                     : or_default(job->queues.port->capabilities.numa_node, w->seat.node);
}

static bool open_mailbox(struct worker *w, struct region_spec spec)
{
    const size_t size = MAILBOX_VALUES + (size_t)w->job->point.qps * sizeof(struct mailbox);
    const unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

    spec.gpu = NULL;
    spec.huge_pages = false;
    if (!region_open(&w->memory.mailbox, &spec, size, access, &w->error))
        return false;
    for (size_t value = 0; value < MAILBOX_VALUES; value++)
        w->memory.mailbox.base[value] = (uint8_t)value;
    return true;
}

static bool open_memory(struct worker *w)
{
    const struct point *p = &w->job->point;
    const struct layout *l = &w->job->layout;
    const struct region_spec spec = {w->job->queues.pd, memory_node(w), is_on(p->hugepages), w->job->gpu,
                                     l->footprint};
    const bool iwarp = w->job->queues.port->capabilities.fabric == FABRIC_IWARP;
    /* Relaxed ordering lets writes pass each other, which memory that is watched or read back cannot allow.
     */
    const bool relaxed = !l->watches && !is_on(p->verify) && !is_on(p->strict_order);
    const unsigned common = (relaxed ? IBV_ACCESS_RELAXED_ORDERING : 0U) |
                            (is_on(p->on_demand) ? IBV_ACCESS_ON_DEMAND : 0U) | IBV_ACCESS_LOCAL_WRITE;
    const unsigned as_read_sink =
        iwarp && l->initiates && p->read_depth != UNSET ? IBV_ACCESS_REMOTE_WRITE : 0;

    if (w->job->gpu && !(w->memory.scratch = allocate(l->stride, 1)))
        return out_of_memory(&w->error);
    if (!region_open(&w->memory.local, &spec, (size_t)(p->qps * (l->source_bytes + l->receive_bytes)),
                     common | as_read_sink, &w->error) ||
        !region_open(&w->memory.target, &spec, (size_t)(p->qps * l->target_bytes),
                     common | target_access(p, l), &w->error))
        return false;
    return !iwarp || open_mailbox(w, spec);
}

static uint8_t *part_of(const struct region *region, int64_t offset)
{
    return region->base ? region->base + offset : NULL;
}

static bool build_lane(struct worker *w, struct bank *bank, size_t place)
{
    const struct layout *l = &w->job->layout;
    const struct memory *memory = &w->memory;
    struct lane *lane = &bank->lanes[place];
    const int64_t number = lane - w->lanes;

    *lane = (struct lane){
        .qp = bank->queues.qps[place],
        .qp_ex = bank->point->verbs == VERBS_EXTENDED ? ibv_qp_to_qp_ex(bank->queues.qps[place]) : NULL,
        .credits = bank->point->rx_depth,
        .index = (uint32_t)((int64_t)w->index * bank->point->qps + number),
        .ring = allocate(l->ring, sizeof(struct request)),
        .read_backs = point_reads_back(bank->point) ? allocate(l->ring, sizeof(struct request)) : NULL,
        .intake = {.qp = bank->queues.qps[place]},
        .source = part_of(&memory->local, number * (l->source_bytes + l->receive_bytes)),
        .target = part_of(&memory->target, number * l->target_bytes),
        .mailbox = (struct mailbox *)part_of(&memory->mailbox, MAILBOX_VALUES + number * CACHE_LINE),
    };
    lane->own = (struct endpoint){lane->qp->qp_num,
                                  (uint32_t)random_bits() & 0xffffff,
                                  region_rkey(&memory->target),
                                  region_rkey(&memory->mailbox),
                                  (uintptr_t)lane->target,
                                  (uintptr_t)lane->mailbox};
    bank->by_number[place] = lane;
    payload_prepare_target(bank, lane);
    return (lane->ring && (lane->read_backs || !point_reads_back(bank->point))) || out_of_memory(&w->error);
}

static void post_receives(struct bank *bank, struct lane *lane)
{
    const struct layout *l = bank->layout;
    struct intake *intake = bank->queues.srq ? &bank->shared : &lane->intake;
    struct receive *receive = bank->receives + (lane - bank->lanes) * l->receive_queue;

    intake->until_repost = l->receive_queue;
    for (int64_t i = 0; i < l->receive_queue; i++, receive++) {
        *receive = (struct receive){
            .wr = {.wr_id = (uintptr_t)receive, .sg_list = &receive->sge}, .intake = intake, .lane = lane};
        if (l->receive_slots) {
            /* A datagram's header goes at the end of the line before, which keeps the payload aligned. */
            const int64_t start = bank->point->transport == TRANSPORT_UD ? CACHE_LINE - GRH_BYTES : 0;
            const uint8_t *buffer =
                lane->source + l->source_bytes + i % l->receive_slots * l->receive_stride + start;

            /* siw takes no receive without a buffer, and some devices read a length of 0 as 2 GiB. */
            receive->sge = (struct ibv_sge){(uintptr_t)buffer, (uint32_t)max64(bank->expected_length, 1),
                                            region_lkey(&bank->memory->local)};
            receive->wr.num_sge = 1;
        }
        repost(bank, receive);
    }
}

static int by_qp_number(const void *left, const void *right)
{
    const uint32_t a = (*(struct lane *const *)left)->own.qpn, b = (*(struct lane *const *)right)->own.qpn;

    return (a > b) - (a < b);
}

static bool build_bank(struct worker *w, struct bank *bank, int64_t first_lane)
{
    const struct point *p = &w->job->point;
    const struct layout *l = &w->job->layout;
    const int64_t lanes = min64(l->bank_qps, p->qps - first_lane);
    const bool keeps_samples = is_on(p->keep_samples) && l->initiates;

    *bank = (struct bank){
        .histogram = w->histogram,
        .expected_length = (uint32_t)(p->size + (p->transport == TRANSPORT_UD ? GRH_BYTES : 0)),
        .poll_batch = (int)l->poll_batch,
        .repost_batch = l->repost_batch,
        .unreaped_limit = p->depth / p->signal_every + 3,
        .lanes = w->lanes + first_lane,
        .lane_count = (size_t)lanes,
        .point = p,
        .layout = l,
        .memory = &w->memory,
        .error = &w->error,
        .peer = w->job->peer,
        .ticks_per_ns = 1 / w->job->ns_per_tick,
        .by_number = allocate(lanes, sizeof(struct lane *)),
        .samples = keeps_samples ? allocate(p->iters, sizeof(uint64_t)) : NULL,
        .receives = allocate(lanes * l->receive_queue, sizeof(struct receive)),
    };
    if (!bank->by_number || !bank->receives || (keeps_samples && !bank->samples))
        return out_of_memory(&w->error);
    if (!queues_open(&bank->queues, &w->job->queues, &w->domain, bank->lane_count, &w->error))
        return false;
    bank->shared.srq = bank->queues.srq;
    for (size_t i = 0; i < bank->lane_count; i++) {
        if (atomic_load(&w->orders->quit) || !build_lane(w, bank, i))
            return false;
        post_receives(bank, &bank->lanes[i]);
    }
    qsort(bank->by_number, bank->lane_count, sizeof(struct lane *), by_qp_number);
    loops_choose(bank);
    return !bank_failed(bank);
}

bool worker_build(struct worker *w)
{
    const int64_t qps = w->job->point.qps, each = w->job->layout.bank_qps;

    w->lanes = allocate(qps, sizeof *w->lanes);
    w->banks = allocate(round_up(qps, each) / each, sizeof *w->banks);
    w->histogram = allocate(1, sizeof *w->histogram);
    w->spare = allocate(1, sizeof *w->spare);
    w->discarded = allocate(1, sizeof *w->discarded);
    if (!w->lanes || !w->banks || !w->histogram || !w->spare || !w->discarded)
        return out_of_memory(&w->error);
    histogram_clear(w->histogram, w->job->ns_per_tick);
    histogram_clear(w->spare, w->job->ns_per_tick);
    histogram_clear(w->discarded, w->job->ns_per_tick);
    if (!open_memory(w) || !domain_open(&w->domain, &w->job->queues, &w->error))
        return false;
    for (int64_t first = 0; first < qps; first += each)
        if (!build_bank(w, &w->banks[w->bank_count++], first))
            return false;
    return true;
}

void worker_build_requests(struct worker *w)
{
    for (struct bank *bank = w->banks; bank < w->banks + w->bank_count; bank++)
        for (size_t i = 0; i < bank->lane_count; i++)
            requests_build(bank, &bank->lanes[i], w->ah);
}

void worker_take_apart(struct worker *w)
{
    for (size_t i = 0; i < w->bank_count; i++) {
        queues_close(&w->banks[i].queues);
        free(w->banks[i].by_number);
        free(w->banks[i].samples);
        free(w->banks[i].receives);
    }
    for (int64_t i = 0; w->lanes && i < w->job->point.qps; i++) {
        free(w->lanes[i].ring);
        free(w->lanes[i].read_backs);
    }
    if (w->ah)
        ibv_destroy_ah(w->ah);
    domain_close(&w->domain);
    region_close(&w->memory.local);
    region_close(&w->memory.target);
    region_close(&w->memory.mailbox);
    free(w->memory.scratch);
    free(w->lanes);
    free(w->banks);
    free(w->histogram);
    free(w->spare);
    free(w->discarded);
}
