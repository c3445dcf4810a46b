#include "stats/histogram.h"

#include <math.h>
#include <string.h>

void histogram_clear(struct histogram *histogram, double ns_per_tick)
{
    memset(histogram, 0, sizeof *histogram);
    histogram->min = histogram->fast_min = UINT64_MAX;
    histogram->ns_per_tick = ns_per_tick;
}

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += histogram->buckets[i];
    return count;
}

static double low_ticks(size_t bucket)
{
    const size_t shift = bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;

    return ldexp((double)(bucket - shift * HISTOGRAM_STEPS), (int)shift);
}

static double middle_ticks(const struct histogram *histogram, size_t bucket)
{
    const double middle = (low_ticks(bucket) + low_ticks(bucket + 1) - 1) / 2;

    return fmin(fmax(middle, (double)histogram->min), (double)histogram->max);
}

double histogram_low_ns(const struct histogram *histogram, size_t bucket)
{
    return low_ticks(bucket) * histogram->ns_per_tick;
}

double histogram_high_ns(const struct histogram *histogram, size_t bucket)
{
    return histogram_low_ns(histogram, bucket + 1);
}

double histogram_middle_ns(const struct histogram *histogram, size_t bucket)
{
    return middle_ticks(histogram, bucket) * histogram->ns_per_tick;
}

static uint64_t rescale(double ticks, double ratio)
{
    return (uint64_t)fmin(round(ticks * ratio), 0x1p63);
}

static uint128 rescale_sum(uint128 sum, long double ratio)
{
    return ratio == 1 ? sum : (uint128)fminl((long double)sum * ratio, 0x1p127L);
}

static void add_samples(struct histogram *into, const struct histogram *from)
{
    const double ratio = from->ns_per_tick / into->ns_per_tick;
    const uint64_t min = rescale((double)from->min, ratio), max = rescale((double)from->max, ratio);

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (from->buckets[i])
            into->buckets[histogram_bucket(rescale(middle_ticks(from, i), ratio))] += from->buckets[i];
    into->min = min < into->min ? min : into->min;
    into->max = max > into->max ? max : into->max;
    into->sum += rescale_sum(from->sum, ratio);
    into->sum_of_squares += rescale_sum(from->sum_of_squares, (long double)ratio * ratio);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (from->min > from->max)
        return;
    if (into->min > into->max) {
        *into = *from;
    } else if (into->ns_per_tick <= from->ns_per_tick) {
        add_samples(into, from);
    } else {
        const struct histogram coarse = *into;

        *into = *from;
        add_samples(into, &coarse);
    }
}

/* Nearest rank, in whole numbers so that 99% of 1,000 samples is the 990th. */
static double percentile(const struct histogram *histogram, uint64_t count, uint32_t per_million)
{
    const uint64_t rank = (uint64_t)(((uint128)count * per_million + 999999) / 1000000);
    size_t bucket = 0;

    if (rank == count)
        return (double)histogram->max * histogram->ns_per_tick;

    uint64_t seen = histogram->buckets[0];

    while (seen < rank && bucket + 1 < HISTOGRAM_BUCKETS) {
        bucket++;
        seen += histogram->buckets[bucket];
    }
    return histogram_middle_ns(histogram, bucket);
}

struct latency latency_unmeasured(void)
{
    return (struct latency){
        .samples = UNSET,
        .min = NAN,
        .mean = NAN,
        .stdev = NAN,
        .p50 = NAN,
        .p90 = NAN,
        .p99 = NAN,
        .p999 = NAN,
        .p9999 = NAN,
        .max = NAN,
    };
}

struct latency histogram_summary(const struct histogram *histogram)
{
    const uint64_t count = histogram_count(histogram);
    const double scale = histogram->ns_per_tick;

    if (!count)
        return latency_unmeasured();
    const long double mean = (long double)histogram->sum / (long double)count;
    const long double variance = (long double)histogram->sum_of_squares / (long double)count - mean * mean;
    return (struct latency){
        .samples = (int64_t)count,
        .min = (double)histogram->min * scale,
        .mean = (double)mean * scale,
        .stdev = sqrt(fmax((double)variance, 0)) * scale,
        .p50 = percentile(histogram, count, 500000),
        .p90 = percentile(histogram, count, 900000),
        .p99 = percentile(histogram, count, 990000),
        .p999 = percentile(histogram, count, 999000),
        .p9999 = percentile(histogram, count, 999900),
        .max = (double)histogram->max * scale,
    };
}
