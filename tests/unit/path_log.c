/* The account of a watched path, against a made-up fabric whose losses and blackouts are known. */
#include "check.h"

#include "cmd/watch/path_log.h"

enum { FLOWS = 16, MOST_OUTAGES = 8 };

#define TURN (125 * MILLISECOND)
#define RTT (30 * MICROSECOND)
#define ALL_FLOWS UINT64_MAX

struct dark_time {
    int64_t from, to;
    uint64_t flows;
};

struct fabric {
    struct dark_time dark[2];
    int64_t forward_ppm, reverse_ppm;
    uint64_t seed;

    int64_t received, forward_lost, reverse_lost;
    struct path_log log;
    struct blackout outages[MOST_OUTAGES];
    size_t outage_count;
};

static bool is_dark(const struct fabric *f, const struct watch_probe *probe)
{
    for (size_t i = 0; i < COUNT_OF(f->dark); i++)
        if (probe->sent_at >= f->dark[i].from && probe->sent_at < f->dark[i].to &&
            f->dark[i].flows >> probe->flow & 1)
            return true;
    return false;
}

static void carry(struct fabric *f, struct watch_probe probe)
{
    if (is_dark(f, &probe) || draw_below(&f->seed, 1000000) < f->forward_ppm) {
        f->forward_lost++;
        return;
    }
    probe.received = ++f->received;
    if (draw_below(&f->seed, 1000000) < f->reverse_ppm)
        f->reverse_lost++;
    else if (path_log_answer(&f->log, &probe, probe.sent_at + RTT,
                             &f->outages[f->outage_count % MOST_OUTAGES]))
        f->outage_count++;
}

static void run(struct fabric *f, int64_t time)
{
    struct watch_probe probes[MOST_PROBES_IN_A_TURN];

    f->log = (struct path_log){.flows = FLOWS, .turn_ns = TURN};
    for (int64_t now = TURN; now <= time; now += TURN) {
        const size_t count = path_log_turn(&f->log, now, probes);

        for (size_t i = 0; i < count; i++)
            carry(f, probes[i]);
    }
}

static void expect_outage(const struct blackout *outage, struct dark_time dark, int64_t start_within)
{
    expect(outage->began >= dark.from && outage->began <= dark.from + start_within,
           "it began %" PRId64 " ns late", outage->began - dark.from);
    expect(outage->ended >= dark.to && outage->ended <= dark.to + TURN, "it ended %" PRId64 " ns late",
           outage->ended - dark.to);
}

TEST(a_blackout_is_one_outage_with_its_start_and_end)
{
    uint64_t seed = 1;

    for (int trial = 0; trial < 2000; trial++) {
        const bool is_whole = trial % 2;
        const int64_t from = 5 * SECOND + draw_below(&seed, 4 * SECOND);
        const struct dark_time dark = {
            from, from + (is_whole ? SECOND : 3 * SECOND) + draw_below(&seed, 20 * SECOND),
            is_whole ? ALL_FLOWS : (draw(&seed) & 0x5554) | 2};
        struct fabric f = {.dark = {dark}, .seed = 1};

        run(&f, 40 * SECOND);
        assert_int_equal(f.outage_count, 1);
        expect_outage(f.outages, dark, is_whole ? TURN : FLOWS * TURN);
        assert_true(!is_whole == blackout_is_partial(f.outages, TURN, 0));
        assert_true(f.log.totals.outages == 1 &&
                    f.log.totals.outage_ns == f.outages->ended - f.outages->began);
        assert_true(f.log.totals.lost == f.forward_lost && f.log.totals.forward_lost == f.forward_lost);
    }
}

TEST(a_blackout_within_a_longer_one_of_other_flows_is_seen)
{
    struct fabric f = {.dark = {{5 * SECOND, 100 * SECOND, 0x1111}, {40 * SECOND, 45 * SECOND, ALL_FLOWS}},
                       .seed = 1};

    run(&f, 120 * SECOND);
    assert_int_equal(f.outage_count, 2);
    expect_outage(&f.outages[0], f.dark[1], 2 * TURN);
    expect_outage(&f.outages[1], f.dark[0], FLOWS * TURN);
    assert_int_equal(f.outages[1].flows, 0x1111);
}

TEST(a_flow_that_comes_back_a_turn_late_leaves_a_blackout_whole)
{
    /* The first probe of all is at one turn, so that at 5 s is on flow 7. */
    struct fabric f = {.dark = {{5 * SECOND, 8 * SECOND, ALL_FLOWS}, {8 * SECOND, 8 * SECOND + TURN, 1 << 7}},
                       .seed = 1};

    run(&f, 20 * SECOND);
    assert_true(f.outage_count == 1 && f.outages->other_answered_at &&
                !blackout_is_partial(f.outages, TURN, 0));
}

TEST(a_week_of_loss_is_counted_in_its_direction_and_is_no_outage)
{
    struct fabric f = {.forward_ppm = 5000, .reverse_ppm = 1000, .seed = 3};

    run(&f, SECOND * 7 * 86400);
    assert_int_equal(f.outage_count, 0);
    assert_in_range(f.log.totals.forward_lost, f.forward_lost - 2, f.forward_lost);
    assert_in_range(f.log.totals.reverse_lost, f.reverse_lost - 2, f.reverse_lost);
    assert_in_range(f.log.totals.lost, f.forward_lost + f.reverse_lost - 2, f.forward_lost + f.reverse_lost);
    assert_int_equal(f.log.totals.rtt_buckets[2], f.log.totals.answers);
}

TEST(answers_that_are_only_late_are_no_outage)
{
    struct path_log log = {.flows = FLOWS, .turn_ns = TURN};
    struct watch_probe held[10 * MOST_PROBES_IN_A_TURN];
    struct blackout outage;
    size_t count = 0;

    for (int64_t turn = 1; turn <= 10; turn++)
        count += path_log_turn(&log, turn * TURN, held + count);
    for (size_t i = 0; i < count; i++)
        assert_false(path_log_answer(&log, &held[i], 11 * TURN, &outage));
    assert_true(!log.blackout_count && !log.totals.outages);
}

TEST(the_timeout_is_the_smallest_whose_seventh_retry_comes_later)
{
    assert_int_equal(qp_timeout_to_survive(469 * MILLISECOND), 14);
    assert_int_equal(qp_timeout_to_survive(470 * MILLISECOND), 15);
    assert_int_equal(qp_timeout_to_survive(3 * SECOND), 17);
    assert_int_equal(qp_timeout_to_survive(INT64_MAX), 31);
}

RUN_CASES(CASE(a_blackout_is_one_outage_with_its_start_and_end),
          CASE(a_blackout_within_a_longer_one_of_other_flows_is_seen),
          CASE(a_flow_that_comes_back_a_turn_late_leaves_a_blackout_whole),
          CASE(a_week_of_loss_is_counted_in_its_direction_and_is_no_outage),
          CASE(answers_that_are_only_late_are_no_outage),
          CASE(the_timeout_is_the_smallest_whose_seventh_retry_comes_later))
