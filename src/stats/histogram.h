#ifndef STATS_HISTOGRAM_H
#define STATS_HISTOGRAM_H

#include "sys/base.h"

/* 128 buckets to each doubling: a bucket's middle is within 0.4% of anything in it. */
enum {
    HISTOGRAM_BITS = 7,
    HISTOGRAM_STEPS = 1 << HISTOGRAM_BITS,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_BITS + 1) * HISTOGRAM_STEPS,
};

__extension__ typedef unsigned __int128 uint128;

/* Samples are clock ticks, so that recording one needs no conversion. */
struct histogram {
    uint64_t min, max;
    uint128 sum, sum_of_squares;
    double ns_per_tick;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* In nanoseconds; NAN without samples. */
struct latency {
    int64_t samples;
    double min, mean, stdev, p50, p90, p99, p999, p9999, max;
};

ALWAYS_INLINE size_t histogram_bucket(uint64_t ticks)
{
    const size_t shift = (size_t)(63 ^ __builtin_clzll(ticks | HISTOGRAM_STEPS)) - HISTOGRAM_BITS;

    return (shift << HISTOGRAM_BITS) + (ticks >> shift);
}

ALWAYS_INLINE void histogram_record(struct histogram *histogram, uint64_t ticks)
{
    histogram->buckets[histogram_bucket(ticks)]++;
    if (UNLIKELY(ticks < histogram->min))
        histogram->min = ticks;
    if (UNLIKELY(ticks > histogram->max))
        histogram->max = ticks;
    histogram->sum += ticks;
    histogram->sum_of_squares += (uint128)ticks * ticks;
}

void histogram_clear(struct histogram *histogram, double ns_per_tick);
uint64_t histogram_count(const struct histogram *histogram);

/* The two may come from different clocks; the result has the finer. */
void histogram_merge(struct histogram *into, const struct histogram *from);

/* A bucket holds low <= sample < high. */
double histogram_low_ns(const struct histogram *histogram, size_t bucket);
double histogram_high_ns(const struct histogram *histogram, size_t bucket);
double histogram_middle_ns(const struct histogram *histogram, size_t bucket);

struct latency histogram_summary(const struct histogram *histogram);
struct latency latency_unmeasured(void);

#endif
