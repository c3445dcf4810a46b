/* Joins the threads' parts of a transfer, and decides when the next one starts. */
#include "worker/transfers.h"

#include "util/clock.h"

size_t transfer_sync_join(struct transfer_sync *sync)
{
    pthread_mutex_lock(&sync->lock);
    const size_t rail = sync->rails++;
    pthread_mutex_unlock(&sync->lock);
    return rail;
}

static void add_part(struct transfer *whole, struct transfer part)
{
    if (!part.last_qp)
        return;
    whole->started = whole->last_qp ? min_ticks(whole->started, part.started) : part.started;
    if (part.ended > whole->ended) {
        whole->ended = part.ended;
        whole->last_qp = part.last_qp;
    }
}

static void end_meeting(struct transfer_sync *sync, const struct transfer_plan *plan)
{
    struct transfer_meeting *meeting = &sync->latest;
    const int64_t finished = atomic_load_explicit(&sync->meetings, memory_order_relaxed);
    const bool is_paced = plan->schedule.gap > 0;
    const uint64_t now = clock_ticks();

    meeting->finished = sync->running;
    if (!finished) {
        meeting->origin = now;
        pacer_start(&sync->pacer, &plan->schedule, now);
        meeting->next_due = sync->pacer.due;
    } else if (is_paced) {
        meeting->finished.started = sync->pacer.due;
        pacer_advance(&sync->pacer);
        meeting->next_due = sync->pacer.due;
    } else {
        meeting->next_due = meeting->finished.ended + plan->pause;
    }
    meeting->has_next =
        finished < plan->count && max_ticks(now, meeting->next_due) - meeting->origin < plan->span;
    sync->running = (struct transfer){0};
    sync->arrived = 0;
    atomic_store_explicit(&sync->meetings, finished + 1, memory_order_release);
}

void transfer_sync_arrive(struct transfer_sync *sync, const struct transfer_plan *plan, struct transfer part)
{
    pthread_mutex_lock(&sync->lock);
    add_part(&sync->running, part);
    sync->arrived++;
    if (sync->arrived == sync->rails * plan->threads)
        end_meeting(sync, plan);
    pthread_mutex_unlock(&sync->lock);
}
