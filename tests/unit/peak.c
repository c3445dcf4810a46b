#include "check.h"

#include "stats/side_stats.h"

enum { START = 5000, WINDOW = 1000, DEPTH = 128, GAP = 10 };

TEST(bunched_completions_never_beat_the_true_rate)
{
    struct peak peak;
    uint64_t seed = 1;

    peak_start(&peak, START, WINDOW, DEPTH);
    for (int64_t done = 0; done < 1000000; done += 1 + draw_below(&seed, DEPTH))
        peak_observe(&peak, (uint64_t)(START + (done + draw_below(&seed, 2) * DEPTH / 2) * GAP), done);
    assert_true(peak.per_tick <= 1.0 / GAP);
    expect_near(peak.per_tick, 1.0 / GAP, 0.001);
}

TEST(a_fast_stretch_in_a_slow_run_is_found)
{
    struct peak peak;
    uint64_t now = START;

    peak_start(&peak, now, WINDOW, DEPTH);
    for (int64_t done = 1; done < 300000; done++)
        peak_observe(&peak, now += done / 100000 == 1 ? GAP : 10 * GAP, done);
    expect_near(peak.per_tick, 1.0 / GAP, 0.01);
}

TEST(a_run_shorter_than_the_window_has_no_peak)
{
    struct peak peak;

    peak_start(&peak, START, WINDOW, DEPTH);
    peak_observe(&peak, START, 1);
    peak_observe(&peak, START + WINDOW - 1, 500);
    assert_true(peak.per_tick == 0);
}

RUN_CASES(CASE(bunched_completions_never_beat_the_true_rate), CASE(a_fast_stretch_in_a_slow_run_is_found),
          CASE(a_run_shorter_than_the_window_has_no_peak))
