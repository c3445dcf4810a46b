/* What one row's figures and counters are enough to show, and what they leave open. */
#include "results/thresholds.h"
#include "check.h"
#include "results/gate.h"

/* 100,000 messages of one packet each, on a healthy link. */
static struct row healthy_row(int64_t samples)
{
    struct row row;

    row_start(&row, KIND_POINT);
    row.point = point_unset();
    row.point.test = TEST_BW;
    row.point.op = OP_SEND;
    row.point.transport = TRANSPORT_RC;
    row.point.size = 64;
    row.point_number = row.repeat = 1;
    row.status = STATUS_OK;
    row_set_traffic(&row, 100000, SECOND);
    row.latency = (struct latency){.samples = samples, .p50 = 1000, .p99 = 5000, .p999 = 5000};
    row.counters.retransmits = row.counters.rnr_naks = 0;
    return row;
}

static struct row judged(struct thresholds thresholds, struct row row)
{
    thresholds_judge(&(struct test_sweep){.kind = TEST_BW, .thresholds = thresholds, .interval = SECOND},
                     &row);
    return row;
}

TEST(a_percentile_passes_only_on_enough_samples)
{
    static const int64_t needed[PERCENTILE_COUNT] = {[PERCENTILE_99] = 100, [PERCENTILE_999] = 1000};

    for (enum percentile i = PERCENTILE_99; i < PERCENTILE_COUNT; i++)
        for (int strict = 0; strict <= 1; strict++) {
            struct thresholds t = {.strict = strict};

            t.max_latency[i] = 5001;
            assert_int_equal(judged(t, healthy_row(needed[i])).verdict, ROW_PASSES);

            const struct row few = judged(t, healthy_row(needed[i] - 1));

            assert_int_equal(few.verdict, ROW_CANNOT_TELL);
            expect_part(few.missed, phrase("needs %" PRId64 " latency samples", needed[i]).text);
            t.max_latency[i] = 4999;
            assert_int_equal(judged(t, healthy_row(needed[i] - 1)).verdict, ROW_FAILS);
        }
}

TEST(the_samples_asked_for_are_enough_for_every_percentile)
{
    const struct row row = judged((struct thresholds){.max_latency = {9000, 9000, 9000}}, healthy_row(50));

    expect_part(row.missed, "--max-p999 needs 1000 latency samples in each repeat, and there were 50");
}

TEST(a_median_needs_no_more_than_one_sample)
{
    assert_int_equal(judged((struct thresholds){.max_latency = {9000}}, healthy_row(1)).verdict, ROW_PASSES);
}

TEST(a_short_interval_leaves_the_count_to_its_point)
{
    struct row row = healthy_row(50);

    row.kind = KIND_INTERVAL;
    assert_int_equal(judged((struct thresholds){.max_latency = {0, 9000}, .strict = true}, row).verdict,
                     ROW_PASSES);
}

TEST(a_search_leaves_the_count_to_the_run_of_its_best)
{
    struct row row = healthy_row(50);

    thresholds_judge(&(struct test_sweep){.thresholds.max_latency = {0, 9000}, .is_searched = true}, &row);
    assert_int_equal(row.verdict, ROW_PASSES);
}

static enum exit_code end_of_short_repeats(int64_t repeats, int64_t slow)
{
    static struct gate gate;

    gate = (struct gate){0};
    for (int64_t repeat = 1; repeat <= repeats; repeat++) {
        struct row row = healthy_row(50);

        row.repeat = repeat;
        row.latency.p99 = repeat <= slow ? 20000 : 5000;
        row = judged((struct thresholds){.max_latency = {0, 9000}}, row);
        gate_add_row(&gate, &row, "");
    }
    gate_settle(&gate, NULL, NULL);
    return gate_outcome(&gate).code;
}

TEST(short_repeats_fail_only_by_their_median)
{
    assert_int_equal(end_of_short_repeats(5, 0), EXIT_CANNOT_TELL);
    assert_int_equal(end_of_short_repeats(5, 2), EXIT_CANNOT_TELL);
    assert_int_equal(end_of_short_repeats(5, 3), EXIT_MISSED);
}

static struct row with_counters(int64_t retransmits, int64_t rnr_naks)
{
    struct row row = healthy_row(1000);

    row.counters.retransmits = retransmits;
    row.counters.rnr_naks = rnr_naks;
    return row;
}

/* Up to 100 retransmissions are allowed, and each RNR NAK may explain two more. */
TEST(loss_is_judged_beside_rnr)
{
    static const struct {
        int64_t retransmits, rnr_naks, verdict;
    } cases[] = {
        {0, 5000, ROW_PASSES},     {100, 5000, ROW_PASSES}, {101, 5000, ROW_CANNOT_TELL},
        {102, 1, ROW_CANNOT_TELL}, {103, 1, ROW_FAILS},     {10100, 5000, ROW_CANNOT_TELL},
        {10101, 5000, ROW_FAILS},  {101, 0, ROW_FAILS},     {101, UNSET, ROW_FAILS},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct row row = judged((struct thresholds){.min_rate = 1},
                                      with_counters(cases[i].retransmits, cases[i].rnr_naks));

        expect(row.verdict == cases[i].verdict, "case %zu: verdict %" PRId64 ": %s", i, row.verdict,
               row.missed);
        assert_int_equal(row_is_lossy(&row), cases[i].verdict == ROW_FAILS);
    }
}

TEST(loss_that_rnr_may_explain_says_what_would_decide_it)
{
    const struct row row = with_counters(500, 400);

    expect_part(judged((struct thresholds){.min_rate = 1}, row).missed,
                "500 retransmissions may be from loss or from the 400 RNR NAKs (raise --rx-depth");
    assert_int_equal(judged((struct thresholds){.has_max_errors = true, .max_errors = 500}, row).verdict,
                     ROW_PASSES);
    assert_int_equal(judged((struct thresholds){.has_max_errors = true, .max_errors = 499}, row).verdict,
                     ROW_FAILS);
}

RUN_CASES(CASE(a_percentile_passes_only_on_enough_samples),
          CASE(the_samples_asked_for_are_enough_for_every_percentile),
          CASE(a_median_needs_no_more_than_one_sample), CASE(a_short_interval_leaves_the_count_to_its_point),
          CASE(a_search_leaves_the_count_to_the_run_of_its_best),
          CASE(short_repeats_fail_only_by_their_median), CASE(loss_is_judged_beside_rnr),
          CASE(loss_that_rnr_may_explain_says_what_would_decide_it))
