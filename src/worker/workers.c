/* Starts and stops the measuring threads, and adds up what they counted. */
#include "worker/workers.h"

#include "datapath/wr.h"
#include "util/clock.h"
#include "util/units.h"
#include "util/wait.h"
#include "verbs/rlimits.h"
#include "worker/progress.h"
#include "worker/setup.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static void wake_all(const struct workers *workers)
{
    for (size_t i = 0; i < workers->running; i++)
        waker_signal(workers->threads[i].waker);
}

void workers_join_transfers(struct workers *workers, struct transfer_sync *sync)
{
    workers->control.transfers = sync;
    workers->control.rail = transfer_sync_join(sync);
}

bool workers_start(struct workers *workers, const struct worker_config *config,
                   const struct cpu_slot *cpu_slots, struct error *error)
{
    const size_t count = (size_t)config->point.threads;

    *workers = (struct workers){
        .control = {.phase = PHASE_BUILD},
        .own_transfers = TRANSFER_SYNC_INITIALIZER,
        .config = config,
        .threads = aligned_alloc(CACHE_LINE, count * sizeof *workers->threads),
        .previous_intervals = calloc(count, sizeof *workers->previous_intervals),
        .taken = calloc(config->layout.mix.count, sizeof *workers->taken),
    };
    if (!workers->threads || !workers->previous_intervals || !workers->taken)
        return out_of_memory(error);
    clear_histograms(config, workers->taken);
    workers_join_transfers(workers, &workers->own_transfers);
    while (workers->count < count) {
        struct worker *w = &workers->threads[workers->count];

        *w = (struct worker){.config = config,
                             .control = &workers->control,
                             .index = workers->count,
                             .cpu_slot = cpu_slots[workers->count]};
        workers->count++;
        if (!waker_open(&w->waker, error))
            return false;
        if (!thread_start(&w->thread, worker_run, w, error))
            return false;
        workers->running++;
    }
    return true;
}

void workers_set_gate(const struct workers *workers, const struct transfer_gate *gate)
{
    for (size_t i = 0; i < workers->count; i++)
        atomic_store(&workers->threads[i].gate, gate);
}

void workers_set_phase(struct workers *workers, enum phase phase)
{
    atomic_store(&workers->control.phase, (int)phase);
    wake_all(workers);
}

bool workers_have_done(const struct workers *workers, enum phase phase)
{
    for (size_t i = 0; i < workers->count; i++)
        if (atomic_load(&workers->threads[i].done) < (int)phase)
            return false;
    return true;
}

bool workers_check_errors(const struct workers *workers, struct error *error)
{
    struct error first = {0};
    size_t failures = 0;

    for (size_t i = 0; i < workers->count; i++)
        if (atomic_load(&workers->threads[i].failed)) {
            error_merge(&first, &workers->threads[i].error);
            failures++;
        }
    if (failures > 1)
        text_append(first.text, sizeof first.text, " (%zu threads failed)", failures);
    if (failures)
        *error = first;
    return !failures;
}

void workers_stop(struct workers *workers)
{
    atomic_store(&workers->control.quit, true);
    if (workers->running)
        atomic_store(&workers->control.transfers->is_broken, true);
    wake_all(workers);
    for (size_t i = 0; i < workers->running; i++)
        pthread_join(workers->threads[i].thread, NULL);
    workers->running = 0;
}

void workers_free(struct workers *workers)
{
    workers_stop(workers);
    for (size_t i = 0; i < workers->count; i++) {
        worker_destroy(&workers->threads[i]);
        close_if_open(workers->threads[i].waker);
    }
    free(workers->threads);
    free(workers->previous_intervals);
    free(workers->taken);
    *workers = (struct workers){0};
}

size_t workers_qp_count(const struct workers *workers)
{
    return workers->count * (size_t)workers->config->point.qps;
}

struct qp_ctx *workers_qp_ctx(const struct workers *workers, size_t index)
{
    const size_t each = (size_t)workers->config->point.qps;

    return &workers->threads[index / each].qp_ctxs[index % each];
}

bool workers_create_ahs(struct workers *workers, struct ibv_ah_attr *attr, struct error *error)
{
    for (size_t i = 0; i < workers_qp_count(workers); i++) {
        struct qp_ctx *ctx = workers_qp_ctx(workers, i);

        ctx->ah = ibv_create_ah(workers->config->queues.pd, attr);
        if (!ctx->ah)
            return resource_failed("an address handle for the peer", errno, 0, error);
    }
    return true;
}

/* Of each thread, for --mrs. */
static size_t rkey_count(const struct worker_config *config)
{
    return working_set_count(&config->point, &config->layout) * (size_t)config->layout.mrs;
}

void workers_list_qp_infos(const struct workers *workers, struct buffer *list)
{
    for (size_t i = 0; i < workers_qp_count(workers); i++) {
        const struct qp_info *own = &workers_qp_ctx(workers, i)->own;

        buffer_add_number(list, own->qpn, 4);
        buffer_add_number(list, own->psn, 4);
        buffer_add_number(list, own->target_rkey, 4);
        buffer_add_number(list, own->credit_rkey, 4);
        buffer_add_number(list, own->target, 8);
        buffer_add_number(list, own->credit_area, 8);
        if (transport_of(&workers->config->point)->has_target_qp) {
            buffer_add_number(list, own->target_qpn, 4);
            buffer_add_number(list, own->srqn, 4);
        }
    }
    for (const struct worker *w = workers->threads; w < workers->threads + workers->count; w++)
        for (size_t i = 0; i < rkey_count(workers->config); i++)
            buffer_add_number(list, w->memory.target_mrs ? w->memory.target_mrs[i]->rkey : 0, 4);
}

bool workers_take_qp_infos(struct workers *workers, struct bytes list)
{
    for (size_t i = 0; i < workers_qp_count(workers); i++) {
        struct qp_info *peer = &workers_qp_ctx(workers, i)->peer;

        peer->qpn = (uint32_t)bytes_take_number(&list, 4);
        peer->psn = (uint32_t)bytes_take_number(&list, 4);
        peer->target_rkey = (uint32_t)bytes_take_number(&list, 4);
        peer->credit_rkey = (uint32_t)bytes_take_number(&list, 4);
        peer->target = bytes_take_number(&list, 8);
        peer->credit_area = bytes_take_number(&list, 8);
        peer->target_qpn = peer->qpn;
        if (transport_of(&workers->config->point)->has_target_qp) {
            peer->target_qpn = (uint32_t)bytes_take_number(&list, 4);
            peer->srqn = (uint32_t)bytes_take_number(&list, 4);
        }
    }
    for (const struct worker *w = workers->threads; w < workers->threads + workers->count; w++)
        for (size_t i = 0; i < rkey_count(workers->config); i++)
            w->memory.peer_rkeys[i] = (uint32_t)bytes_take_number(&list, 4);
    return !list.overrun && !list.size;
}

void workers_list_sent(const struct workers *workers, struct buffer *list)
{
    for (size_t i = 0; i < workers->count; i++)
        buffer_add_number(list, (uint64_t)worker_sent_to_receives(&workers->threads[i]), 8);
}

bool workers_take_sent(struct workers *workers, struct bytes list)
{
    for (size_t i = 0; i < workers->count; i++)
        workers->threads[i].expected = (int64_t)(bytes_take_number(&list, 8) & INT64_MAX);
    return !list.overrun && !list.size;
}

void workers_ask_interval(struct workers *workers)
{
    atomic_fetch_add(&workers->control.intervals, 1);
    wake_all(workers);
}

static int64_t span_ns(const struct workers *workers, uint64_t from, uint64_t to)
{
    return to > from ? llround((double)(to - from) * workers->config->ns_per_tick) : 0;
}

static void add_change(const struct workers *workers, const struct snapshot *from, const struct snapshot *to,
                       struct side_stats *stats)
{
    stats->completed += to->completed - from->completed;
    stats->unanswered += to->unanswered - from->unanswered;
    stats->mixed_bytes += to->mixed_bytes - from->mixed_bytes;
    stats->received += to->received - from->received;
    stats->cpu_time += to->cpu_time - from->cpu_time;
    stats->cpu_window = max64(stats->cpu_window, span_ns(workers, from->at, to->at));
}

bool workers_take_interval(struct workers *workers, struct side_stats *stats)
{
    for (size_t i = 0; i < workers->count; i++)
        if (atomic_load(&workers->threads[i].intervals) != atomic_load(&workers->control.intervals))
            return false;
    side_stats_clear(stats, workers->config->ns_per_tick);
    for (size_t i = 0; i < workers->count; i++) {
        struct worker *w = &workers->threads[i];
        const struct snapshot *from =
            workers->previous_intervals[i].at ? &workers->previous_intervals[i] : &w->first;

        add_change(workers, from, &w->interval_end, stats);
        if (workers->config->layout.initiates)
            stats->window = max64(stats->window, span_ns(workers, from->at, w->interval_end.sending_until));
        for (size_t class = 0; class < workers->config->layout.mix.count; class ++) {
            histogram_merge(&stats->histogram, &w->spare[class]);
            histogram_merge(&workers->taken[class], &w->spare[class]);
        }
        clear_histograms(workers->config, w->spare);
        workers->previous_intervals[i] = w->interval_end;
    }

    return true;
}

/* From the first arrival to the last, and one mean gap more for the time that the first took. */
static int64_t receive_window(const struct workers *workers, int64_t received)
{
    uint64_t first = UINT64_MAX, last = 0;

    for (size_t i = 0; i < workers->count; i++)
        FOR_EACH_CQ_GROUP (group, &workers->threads[i]) {
            if (!group->received)
                continue;
            first = min_ticks(first, group->first_arrival);
            last = max_ticks(last, group->last_arrival);
        }
    const int64_t span = span_ns(workers, first, last);
    return received > 1 ? span + span / (received - 1) : 0;
}

static int64_t millionths(double part, double whole)
{
    return llround(MILLION * fmin(fmax(part / whole, 0), 1));
}

/* Only a thread that polls without a pause shows by its CPU time that it lost its CPU. */
static void add_evidence(const struct workers *workers, const struct worker *w, struct side_stats *stats)
{
    const struct snapshot *from = &w->first, *to = w->sent.at ? &w->sent : &w->last;
    const double span = (double)span_ns(workers, from->at, to->at);
    const double empty = (double)(to->empty_polls - from->empty_polls);
    const double polls = empty + (double)(to->busy_polls - from->busy_polls);

    stats->involuntary_switches =
        add_known(stats->involuntary_switches, to->involuntary_switches - from->involuntary_switches);
    if (is_on(workers->config->point.events) || !(polls > 0) || !(span > 0))
        return;
    stats->descheduled_ppm =
        max64(stats->descheduled_ppm, millionths(span - (double)(to->cpu_time - from->cpu_time), span));
    stats->empty_poll_ppm = min64(or_default(stats->empty_poll_ppm, MILLION), millionths(empty, polls));
}

void workers_add_samples(const struct workers *workers, size_t class_index, struct histogram *into)
{
    for (const struct worker *w = workers->threads; w < workers->threads + workers->count; w++) {
        if (!w->measuring)
            continue;
        histogram_merge(into, &w->histogram[class_index]);
        histogram_merge(into, &w->spare[class_index]);
    }
    histogram_merge(into, &workers->taken[class_index]);
}

int64_t workers_window(const struct workers *workers)
{
    uint64_t started = UINT64_MAX, ended = 0;

    for (const struct worker *w = workers->threads; w < workers->threads + workers->count; w++) {
        if (!w->measuring)
            continue;
        started = min_ticks(started, w->started);
        ended = max_ticks(ended, w->ended);
    }
    return span_ns(workers, started, ended);
}

void workers_total(const struct workers *workers, struct side_stats *stats)
{
    side_stats_clear(stats, workers->config->ns_per_tick);
    for (size_t i = 0; i < workers->count; i++) {
        const struct worker *w = &workers->threads[i];
        struct snapshot last = w->last;

        if (!w->measuring)
            continue;
        last.received = worker_received(w);
        add_change(workers, &w->first, &last, stats);

        add_evidence(workers, w, stats);
        stats->abandoned += w->abandoned;
        FOR_EACH_CQ_GROUP (group, w) {
            stats->verified += group->verified;
            stats->unverified += group->unverified;
        }
    }
    for (size_t class = 0; class < workers->config->layout.mix.count; class ++)
        workers_add_samples(workers, class, &stats->histogram);
    stats->window = workers_window(workers);
    stats->receive_window = receive_window(workers, stats->received);
    if (workers->count == 1)
        stats->peak_per_s = llround(workers->threads->peak_per_tick / workers->config->ns_per_tick *
                                    (double)(SECOND * RATE_UNIT));
}

int64_t workers_arrivals(const struct workers *workers)
{
    int64_t sum = 0;

    for (size_t i = 0; i < workers->count; i++)
        sum += atomic_load_explicit(&workers->threads[i].arrivals, memory_order_relaxed);
    return sum;
}
