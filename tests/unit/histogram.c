#include "check.h"

#include "stats/histogram.h"

enum { MOST_SAMPLES = 100000 };

static struct histogram histogram, other;
static uint64_t samples[MOST_SAMPLES];

static int ascending(const void *a, const void *b)
{
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

static double exact_percentile(size_t count, size_t per_10000)
{
    size_t rank = count * per_10000 / 10000;

    rank += rank * 10000 < count * per_10000;
    return (double)samples[rank - 1];
}

/* Records the samples, and compares each figure with one worked out from the sorted samples themselves. */
static struct latency check_samples(size_t count, double tick)
{
    long double sum = 0, squares = 0;

    histogram_clear(&histogram, tick);
    for (size_t i = 0; i < count; i++) {
        histogram_record(&histogram, samples[i]);
        sum += samples[i];
    }
    const long double mean = sum / count;
    for (size_t i = 0; i < count; i++)
        squares += (samples[i] - mean) * (samples[i] - mean);
    qsort(samples, count, sizeof *samples, ascending);
    const struct latency got = histogram_summary(&histogram);
    assert_int_equal(got.samples, count);
    expect_near(got.min, (double)samples[0] * tick, 0);
    expect_near(got.max, (double)samples[count - 1] * tick, 0);
    expect_near(got.mean, mean * tick, 1e-14);
    expect_near(got.stdev, sqrtl(squares / count) * tick, 1e-6);
    expect_near(got.p50, exact_percentile(count, 5000) * tick, 0.004);
    expect_near(got.p90, exact_percentile(count, 9000) * tick, 0.004);
    expect_near(got.p99, exact_percentile(count, 9900) * tick, 0.004);
    expect_near(got.p999, exact_percentile(count, 9990) * tick, 0.004);
    expect_near(got.p9999, exact_percentile(count, 9999) * tick, 0.004);
    assert_true(got.min <= got.p50 && got.p9999 <= got.max);
    return got;
}

TEST(figures_match_the_sorted_samples)
{
    uint64_t seed = 1;

    for (int round = 0; round < 200; round++) {
        const size_t count = 1 + (size_t)draw_below(&seed, round % 20 ? 300 : 20000);
        const int64_t least = draw_below(&seed, 30), doublings = 1 + draw_below(&seed, 16);

        for (size_t i = 0; i < count; i++)
            samples[i] = (uint64_t)draw_below(&seed, INT64_C(2) << (least + draw_below(&seed, doublings)));
        check_samples(count, round % 2 ? 1 : 0.3448);
    }
}

TEST(buckets_tile_every_value)
{
    histogram_clear(&histogram, 1);
    for (size_t i = 1; i < HISTOGRAM_BUCKETS; i++) {
        const double low = histogram_low_ns(&histogram, i);

        assert_int_equal(histogram_bucket((uint64_t)low), i);
        assert_int_equal(histogram_bucket((uint64_t)low - 1), i - 1);
        if (i > HISTOGRAM_STEPS && low <= 0x1p53) {
            assert_int_equal(histogram_fast_bucket((uint64_t)low), i);
            assert_int_equal(histogram_fast_bucket((uint64_t)low - 1), i - 1);
        }
        assert_true(histogram_high_ns(&histogram, i) - low <= fmax(1, low / 100));
    }
    assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

TEST(percentiles_are_nearest_rank)
{
    for (size_t i = 0; i < 1000; i++)
        samples[i] = i < 500 ? 10 : i < 900 ? 20 : i < 990 ? 30 : i < 999 ? 40 : 50;
    const struct latency got = check_samples(1000, 1);
    assert_true(got.p50 == 10 && got.p90 == 20 && got.p99 == 30 && got.p999 == 40 && got.p9999 == 50);
}

TEST(one_sample_is_every_figure_and_none_is_none)
{
    histogram_clear(&histogram, 1);
    assert_int_equal(histogram_summary(&histogram).samples, UNSET);
    assert_true(isnan(histogram_summary(&histogram).p50));
    samples[0] = 123457;
    assert_true(check_samples(1, 1).p50 == 123457);
}

TEST(deviation_is_right_below_a_microsecond)
{
    for (size_t i = 0; i < MOST_SAMPLES; i++)
        samples[i] = i % 2 ? 2401 : 2399;
    const struct latency got = check_samples(MOST_SAMPLES, 1.0 / 3);
    expect_near(got.stdev, 1.0 / 3, 1e-9);
}

TEST(one_stall_is_the_maximum_and_moves_the_deviation)
{
    for (size_t i = 0; i < MOST_SAMPLES; i++)
        samples[i] = i == 31337 ? 50 * MILLISECOND : 2000;
    const struct latency got = check_samples(MOST_SAMPLES, 1);
    expect_near(got.max, 50e6, 0);
    expect_near(got.p9999, 2000, 0.004);
    expect_near(got.stdev, 158106.8, 1e-6);
}

TEST(samples_of_days_do_not_overflow)
{
    const uint64_t day = 5 * SECOND * 86400; /* at 5 GHz */

    for (size_t i = 0; i < MOST_SAMPLES; i++)
        samples[i] = i % 2 ? day : 3 * day;
    const struct latency got = check_samples(MOST_SAMPLES, 0.2);
    expect_near(got.stdev, 86400e9, 1e-9);
}

TEST(counts_of_days_do_not_overflow)
{
    histogram_clear(&histogram, 1);
    histogram_record(&histogram, 1000000);
    histogram_record(&histogram, 3000000);
    for (int i = 0; i < 47; i++) {
        other = histogram;
        histogram_merge(&histogram, &other);
    }
    const struct latency got = histogram_summary(&histogram);
    assert_int_equal(got.samples, INT64_C(1) << 48);
    expect_near(got.mean, 2e6, 0);
    expect_near(got.stdev, 1e6, 1e-9);
    expect_near(got.p50, 1e6, 0.004);
    expect_near(got.p90, 3e6, 0.004);
}

static void check_merge(double tick, double other_tick)
{
    static struct histogram merged;
    uint64_t seed = 7;

    histogram_clear(&histogram, tick);
    histogram_clear(&other, other_tick);
    for (size_t i = 0; i < 10000; i++) {
        struct histogram *part = i % 3 ? &histogram : &other;

        samples[i] = 32 * (uint64_t)(30 + draw_below(&seed, i % 3 ? 100 : 10000));
        histogram_record(part, (uint64_t)((double)samples[i] / part->ns_per_tick));
    }
    histogram_clear(&merged, 1);
    histogram_merge(&merged, &histogram);
    histogram_merge(&merged, &other);
    histogram_clear(&other, 99);
    histogram_merge(&merged, &other);
    const struct latency got = histogram_summary(&merged), exact = check_samples(10000, 1);
    assert_int_equal(got.samples, exact.samples);
    expect_near(got.min, exact.min, 0);
    expect_near(got.max, exact.max, 0);
    expect_near(got.mean, exact.mean, 1e-9);
    expect_near(got.stdev, exact.stdev, 1e-6);
    expect_near(got.p50, exact_percentile(10000, 5000), 0.01);
    expect_near(got.p99, exact_percentile(10000, 9900), 0.01);
}

TEST(merging_keeps_the_figures_across_clocks)
{
    check_merge(0.25, 0.25);
    check_merge(0.25, 32);
    check_merge(1, 0.125);
}

/* An Arm counter may tick at 25 MHz, and its peer's at 3 GHz. */
TEST(merging_into_a_coarse_clock_loses_nothing)
{
    histogram_clear(&histogram, 40);
    histogram_record(&histogram, 50);
    histogram_clear(&other, 1.0 / 3);
    for (int i = 0; i < 9; i++)
        histogram_record(&other, 3 * UINT64_C(1219));
    histogram_merge(&histogram, &other);
    const struct latency got = histogram_summary(&histogram);
    expect_near(got.min, 1219, 1e-9);
    expect_near(got.p50, 1219, 0.01);
    expect_near(got.max, 2000, 1e-9);
    expect_near(got.mean, (9 * 1219 + 2000) / 10.0, 1e-4);
}

RUN_CASES(CASE(figures_match_the_sorted_samples), CASE(buckets_tile_every_value),
          CASE(percentiles_are_nearest_rank), CASE(one_sample_is_every_figure_and_none_is_none),
          CASE(deviation_is_right_below_a_microsecond),
          CASE(one_stall_is_the_maximum_and_moves_the_deviation), CASE(samples_of_days_do_not_overflow),
          CASE(counts_of_days_do_not_overflow), CASE(merging_keeps_the_figures_across_clocks),
          CASE(merging_into_a_coarse_clock_loses_nothing))
