#include "check.h"

#include "datapath/pacer.h"

#define START (UINT64_C(1) << 60)

static uint64_t due_of(const struct schedule *schedule, int64_t index)
{
    struct pacer pacer;

    pacer_start(&pacer, schedule, START);
    while (index--) {
        const uint64_t before = pacer.due;

        pacer_advance(&pacer);
        expect(pacer.due >= before, "time ran backwards at %" PRId64, pacer.index);
    }
    return pacer.due - START;
}

TEST(even_arrivals_do_not_drift)
{
    assert_int_equal(due_of(&(struct schedule){.gap = 1000.0 / 3}, 0), 0);
    assert_in_range(due_of(&(struct schedule){.gap = 1000.0 / 3}, 3000000), 999999999, 1000000000);
    assert_int_equal(due_of(&(struct schedule){.gap = 0.25}, 4000), 1000);
}

TEST(phase_and_bursts_shift_even_arrivals)
{
    const struct schedule schedule = {.gap = 100, .phase = 0.25, .burst = 4};

    for (int64_t i = 0; i < 12; i++)
        assert_int_equal(due_of(&schedule, i), 25 + i / 4 * 400);
}

TEST(poisson_arrivals_offer_the_rate_within_a_percent)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        const struct schedule schedule = {.gap = 500, .count = 1000, .poisson = true, .seed = seed};

        assert_in_range(due_of(&schedule, 999), 495000, 500000);
    }
}

TEST(poisson_arrivals_do_not_drift)
{
    const struct schedule schedule = {.gap = 500, .count = INT64_MAX, .poisson = true, .seed = 1};
    const uint64_t due = due_of(&schedule, 1 << 20),
                   last = due_of(&(struct schedule){500, 0, 10, 1, true, 1}, 999);

    assert_in_range(due, 500 << 20, (500 << 20) + 10000);
    assert_in_range(last, 499500, 500000); /* long after its count */
}

TEST(poisson_gaps_are_exponential)
{
    enum { COUNT = 100000, GAP = 10000 };
    int above[4] = {0};
    struct pacer pacer;

    pacer_start(&pacer, &(struct schedule){.gap = GAP, .count = COUNT, .poisson = true, .seed = 3}, START);
    for (int i = 1; i < COUNT; i++) {
        const uint64_t before = pacer.due;

        pacer_advance(&pacer);
        for (size_t k = 0; k < COUNT_OF(above); k++)
            above[k] += pacer.due - before > (GAP / 4U << k);
    }
    for (size_t k = 0; k < COUNT_OF(above); k++)
        expect_near(above[k], COUNT * exp(-ldexp(0.25, (int)k)), 0.02);
}

TEST(the_seed_decides_the_arrivals)
{
    const struct schedule one = {.gap = 500, .count = 100, .poisson = true, .seed = 1};
    const struct schedule two = {.gap = 500, .count = 100, .poisson = true, .seed = 2};

    assert_int_equal(due_of(&one, 50), due_of(&one, 50));
    assert_int_not_equal(due_of(&one, 50), due_of(&two, 50));
}

RUN_CASES(CASE(even_arrivals_do_not_drift), CASE(phase_and_bursts_shift_even_arrivals),
          CASE(poisson_arrivals_offer_the_rate_within_a_percent), CASE(poisson_arrivals_do_not_drift),
          CASE(poisson_gaps_are_exponential), CASE(the_seed_decides_the_arrivals))
