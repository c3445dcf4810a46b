#include "worker/workers.h"

#include "util/units.h"
#include "util/wait.h"
#include "worker/progress.h"
#include "worker/setup.h"

#include <math.h>
#include <stdlib.h>

static void wake_all(const struct crew *crew)
{
    for (size_t i = 0; i < crew->running; i++)
        waker_ring(crew->workers[i].waker);
}

bool crew_start(struct crew *crew, const struct job *job, const struct seat *seats, struct error *error)
{
    const size_t count = (size_t)job->point.threads;

    *crew = (struct crew){
        .orders = {.order = ORDER_BUILD},
        .job = job,
        .workers = aligned_alloc(CACHE_LINE, count * sizeof *crew->workers),
        .previous_cuts = calloc(count, sizeof *crew->previous_cuts),
        .taken = malloc(sizeof *crew->taken),
    };
    if (!crew->workers || !crew->previous_cuts || !crew->taken)
        return out_of_memory(error);
    histogram_clear(crew->taken, job->ns_per_tick);
    while (crew->count < count) {
        struct worker *w = &crew->workers[crew->count];

        *w = (struct worker){
            .job = job, .orders = &crew->orders, .index = crew->count, .seat = seats[crew->count]};
        crew->count++;
        if (!waker_open(&w->waker, error) || !thread_start(&w->thread, worker_run, w, error))
            return false;
        crew->running++;
    }
    return true;
}

void crew_order(struct crew *crew, enum order order)
{
    atomic_store(&crew->orders.order, (int)order);
    wake_all(crew);
}

bool crew_has_done(const struct crew *crew, enum order order)
{
    for (size_t i = 0; i < crew->count; i++)
        if (atomic_load(&crew->workers[i].done) < (int)order)
            return false;
    return true;
}

bool crew_is_sound(const struct crew *crew, struct error *error)
{
    struct error first = {0};
    size_t failures = 0;

    for (size_t i = 0; i < crew->count; i++)
        if (atomic_load(&crew->workers[i].failed)) {
            error_merge(&first, &crew->workers[i].error);
            failures++;
        }
    if (failures > 1)
        text_append(first.text, sizeof first.text, " (%zu threads failed)", failures);
    if (failures)
        *error = first;
    return !failures;
}

void crew_stop(struct crew *crew)
{
    atomic_store(&crew->orders.quit, true);
    wake_all(crew);
    while (crew->running)
        pthread_join(crew->workers[--crew->running].thread, NULL);
}

void crew_free(struct crew *crew)
{
    crew_stop(crew);
    for (size_t i = 0; i < crew->count; i++) {
        worker_take_apart(&crew->workers[i]);
        close_if_open(crew->workers[i].waker);
    }
    free(crew->workers);
    free(crew->previous_cuts);
    free(crew->taken);
    *crew = (struct crew){0};
}

size_t crew_lane_count(const struct crew *crew)
{
    return crew->count * (size_t)crew->job->point.qps;
}

struct lane *crew_lane(const struct crew *crew, size_t index)
{
    const size_t each = (size_t)crew->job->point.qps;

    return &crew->workers[index / each].lanes[index % each];
}

void crew_list_endpoints(const struct crew *crew, struct buffer *list)
{
    for (size_t i = 0; i < crew_lane_count(crew); i++) {
        const struct endpoint *own = &crew_lane(crew, i)->own;

        buffer_add_number(list, own->qpn, 4);
        buffer_add_number(list, own->psn, 4);
        buffer_add_number(list, own->target_key, 4);
        buffer_add_number(list, own->mailbox_key, 4);
        buffer_add_number(list, own->target, 8);
        buffer_add_number(list, own->mailbox, 8);
    }
}

bool crew_take_endpoints(struct crew *crew, struct bytes list)
{
    for (size_t i = 0; i < crew_lane_count(crew); i++) {
        struct endpoint *peer = &crew_lane(crew, i)->peer;

        peer->qpn = (uint32_t)bytes_take_number(&list, 4);
        peer->psn = (uint32_t)bytes_take_number(&list, 4);
        peer->target_key = (uint32_t)bytes_take_number(&list, 4);
        peer->mailbox_key = (uint32_t)bytes_take_number(&list, 4);
        peer->target = bytes_take_number(&list, 8);
        peer->mailbox = bytes_take_number(&list, 8);
    }
    return !list.overrun && !list.size;
}

void crew_list_sent(const struct crew *crew, struct buffer *list)
{
    for (size_t i = 0; i < crew->count; i++)
        buffer_add_number(list, (uint64_t)crew->workers[i].totals.completed, 8);
}

bool crew_take_sent(struct crew *crew, struct bytes list)
{
    for (size_t i = 0; i < crew->count; i++)
        crew->workers[i].expected = (int64_t)(bytes_take_number(&list, 8) & INT64_MAX);
    return !list.overrun && !list.size;
}

void crew_ask_cut(struct crew *crew)
{
    atomic_fetch_add(&crew->orders.cuts, 1);
    wake_all(crew);
}

static int64_t span_ns(const struct crew *crew, uint64_t from, uint64_t to)
{
    return to > from ? llround((double)(to - from) * crew->job->ns_per_tick) : 0;
}

static void add_change(const struct crew *crew, const struct snapshot *from, const struct snapshot *to,
                       struct tally *tally)
{
    tally->completed += to->completed - from->completed;
    tally->unanswered += to->unanswered - from->unanswered;
    tally->received += to->received - from->received;
    tally->cpu_time += to->cpu_time - from->cpu_time;
    tally->cpu_window = max64(tally->cpu_window, span_ns(crew, from->at, to->at));
}

bool crew_take_cut(struct crew *crew, struct tally *tally)
{
    for (size_t i = 0; i < crew->count; i++)
        if (atomic_load(&crew->workers[i].cuts) != atomic_load(&crew->orders.cuts))
            return false;
    tally_clear(tally, crew->job->ns_per_tick);
    for (size_t i = 0; i < crew->count; i++) {
        struct worker *w = &crew->workers[i];
        const struct snapshot *from = crew->previous_cuts[i].at ? &crew->previous_cuts[i] : &w->first;

        add_change(crew, from, &w->cut, tally);
        if (crew->job->layout.initiates)
            tally->window = max64(tally->window, span_ns(crew, from->at, w->cut.sending_until));
        histogram_merge(&tally->histogram, w->spare);
        histogram_clear(w->spare, crew->job->ns_per_tick);
        crew->previous_cuts[i] = w->cut;
    }
    histogram_merge(crew->taken, &tally->histogram);
    return true;
}

/* From the first arrival to the last, and one mean gap more for the time that the first took. */
static int64_t receive_window(const struct crew *crew, int64_t received)
{
    uint64_t first = UINT64_MAX, last = 0;

    for (size_t i = 0; i < crew->count; i++)
        FOR_EACH_BANK (bank, &crew->workers[i]) {
            first = bank->received && bank->first_arrival < first ? bank->first_arrival : first;
            last = bank->received && bank->last_arrival > last ? bank->last_arrival : last;
        }
    const int64_t span = span_ns(crew, first, last);
    return received > 1 ? span + span / (received - 1) : 0;
}

void crew_total(const struct crew *crew, struct tally *tally)
{
    uint64_t started = UINT64_MAX, ended = 0;

    tally_clear(tally, crew->job->ns_per_tick);
    for (size_t i = 0; i < crew->count; i++) {
        const struct worker *w = &crew->workers[i];
        struct snapshot last = w->last;

        if (!w->measuring)
            continue;
        last.received = worker_received(w);
        add_change(crew, &w->first, &last, tally);
        histogram_merge(&tally->histogram, w->histogram);
        histogram_merge(&tally->histogram, w->spare);
        tally->abandoned += w->abandoned;
        started = w->started < started ? w->started : started;
        ended = w->ended > ended ? w->ended : ended;
    }
    if (crew->taken)
        histogram_merge(&tally->histogram, crew->taken);
    tally->window = span_ns(crew, started, ended);
    tally->receive_window = receive_window(crew, tally->received);
    if (crew->count == 1)
        tally->peak_per_s =
            llround(crew->workers->peak_per_tick / crew->job->ns_per_tick * (double)(SECOND * RATE_UNIT));
}
