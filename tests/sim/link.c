/* The timed link, and the true figures that a benchmark should report for it. */
#include "simnic.h"

#include <time.h>

struct times {
    uint64_t count, sum, min, max;
};

static struct {
    pthread_mutex_t lock;
    uint64_t free_at, operations, qps, stalls, bytes, first, last;
    double fraction_ns;
    struct times actual, seen;
} wire = {.lock = PTHREAD_MUTEX_INITIALIZER};

uint64_t now_ns(void)
{
    if (clock_is_simulated())
        return simclock.now();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void record(struct times *times, uint64_t ns)
{
    if (!times->count++ || ns < times->min)
        times->min = ns;
    if (ns > times->max)
        times->max = ns;
    times->sum += ns;
}

void cross_link(struct qp *qp, const struct work *work, struct outcome *outcome)
{
    const bool under_test = qp->end->under_test;
    /* Control messages would move the start of one end, and hold up the messages that are measured. */
    if (!settings.timed || (clock_is_simulated() && !under_test))
        return;
    const uint64_t now = now_ns();
    pthread_mutex_lock(&wire.lock);
    double busy_ns = wire.fraction_ns + (settings.gbps > 0 ? (double)work->length * 8 / settings.gbps : 0);
    if (under_test && settings.stall_list_length)
        busy_ns += (double)settings.stall_list_ns[wire.operations % settings.stall_list_length];
    wire.operations += under_test;
    if (under_test && settings.stall_every && wire.operations % settings.stall_every == 0) {
        busy_ns += settings.stall_us * 1000;
        wire.stalls++;
    }
    wire.free_at = (now > wire.free_at ? now : wire.free_at) + (uint64_t)busy_ns;
    wire.fraction_ns = busy_ns - (double)(uint64_t)busy_ns;
    outcome->due = wire.free_at + (uint64_t)(settings.delay_us * 1000);
    if (under_test) {
        qp->serial = qp->serial ? qp->serial : ++wire.qps;
        if (qp->serial == settings.slow_qp)
            outcome->due += (uint64_t)(settings.slow_qp_us * 1000);
        outcome->posted = now;
        wire.first = wire.first ? wire.first : now;
        wire.last = outcome->due;
        wire.bytes += work->length;
        if (work->flags & IBV_SEND_SIGNALED)
            record(&wire.actual, outcome->due - now);
    }
    pthread_mutex_unlock(&wire.lock);
}

void record_seen(uint64_t ns)
{
    pthread_mutex_lock(&wire.lock);
    record(&wire.seen, ns);
    pthread_mutex_unlock(&wire.lock);
}

static uint64_t mean(const struct times *times)
{
    return times->count ? times->sum / times->count : 0;
}

void describe_link(char *text, size_t size)
{
    pthread_mutex_lock(&wire.lock);
    const uint64_t span = wire.last - wire.first;
    snprintf(text, size,
             " stalls=%lu span_ns=%lu gbps=%.4f true_min_ns=%lu true_mean_ns=%lu true_max_ns=%lu"
             " seen_min_ns=%lu seen_mean_ns=%lu seen_max_ns=%lu",
             wire.stalls, span, span ? (double)wire.bytes * 8 / (double)span : 0, wire.actual.min,
             mean(&wire.actual), wire.actual.max, wire.seen.min, mean(&wire.seen), wire.seen.max);
    pthread_mutex_unlock(&wire.lock);
}
