/* A log-linear latency histogram of fixed size, and its percentiles. */
#ifndef STATS_HISTOGRAM_H
#define STATS_HISTOGRAM_H

#include "util/base.h"

#include <float.h>

/* 128 buckets to each doubling: a bucket's middle is within 0.4% of anything in it. */
enum {
    HISTOGRAM_BITS = 7,
    HISTOGRAM_STEPS = 1 << HISTOGRAM_BITS,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_BITS + 1) * HISTOGRAM_STEPS,
};

__extension__ typedef unsigned __int128 uint128;

/*
 * Samples are clock ticks, so that recording one needs no conversion. min is above max while there is no
 * sample. The range from fast_min to fast_max lies within the range from min to max.
 */
struct histogram {
    uint64_t min, max;
    uint128 sum, sum_of_squares;
    double ns_per_tick;
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t fast_min, fast_max; /* a sample between them changes neither min nor max */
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

/* The same in fewer instructions, from fast_min to fast_max: the bits of a double are already log-linear. */
ALWAYS_INLINE size_t histogram_fast_bucket(uint64_t ticks)
{
    const uint64_t bias = (DBL_MAX_EXP - 1 + HISTOGRAM_BITS - 1) << HISTOGRAM_BITS;
    const union {
        double value;
        uint64_t bits;
    } number = {(double)(int64_t)ticks};

    if (ticks < HISTOGRAM_STEPS)
        __builtin_unreachable();
    return (number.bits >> (DBL_MANT_DIG - 1 - HISTOGRAM_BITS)) - bias;
}

ALWAYS_INLINE void histogram_widen(struct histogram *histogram, uint64_t ticks)
{
    const uint64_t exact_in_a_double = UINT64_C(1) << DBL_MANT_DIG;

    histogram->min = ticks < histogram->min ? ticks : histogram->min;
    histogram->max = ticks > histogram->max ? ticks : histogram->max;
    histogram->fast_min = histogram->min > HISTOGRAM_STEPS ? histogram->min : HISTOGRAM_STEPS;
    histogram->fast_max = histogram->max < exact_in_a_double ? histogram->max : exact_in_a_double;
}

ALWAYS_INLINE void histogram_record(struct histogram *histogram, uint64_t ticks)
{
    if (UNLIKELY(ticks < histogram->fast_min) || UNLIKELY(ticks > histogram->fast_max)) {
        histogram->buckets[histogram_bucket(ticks)]++;
        histogram_widen(histogram, ticks);
    } else {
        histogram->buckets[histogram_fast_bucket(ticks)]++;
    }
    histogram->sum += ticks;
    histogram->sum_of_squares += (uint128)ticks * ticks;
}

void histogram_clear(struct histogram *histogram, double ns_per_tick);
uint64_t histogram_count(const struct histogram *histogram);

/* The two may come from different clocks; the result has the shorter tick. */
void histogram_merge(struct histogram *into, const struct histogram *from);

/* A bucket holds low <= sample < high. */
double histogram_low_ns(const struct histogram *histogram, size_t bucket);
double histogram_high_ns(const struct histogram *histogram, size_t bucket);
double histogram_middle_ns(const struct histogram *histogram, size_t bucket);

struct latency histogram_summary(const struct histogram *histogram);
struct latency latency_unmeasured(void);

#endif
