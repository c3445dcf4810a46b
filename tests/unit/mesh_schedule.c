/* Each pattern's paths, and which of them run together. */
#include "fleet.h"

#include "cmd/mesh/schedule.h"

enum { RAILS = 3, MOST_HOSTS = 9 };

/* How often each path runs, as a square table, and the schedule that was walked. */
struct walk {
    uint8_t *runs;
    uint32_t ranks, rounds, steps, idle;
    size_t lost;
};

static int runs_of(const struct walk *walk, uint32_t client, uint32_t server)
{
    return walk->runs[(size_t)client * walk->ranks + server];
}

/* It closes the table. */
static struct walk walk_table(struct mesh_schedule s, struct rank_table ranks)
{
    struct error error;

    expect_ok(schedule_open(&s, &ranks, &error), error);

    const struct walk walk = {calloc((size_t)ranks.count * ranks.count, 1),
                              ranks.count,
                              schedule_rounds(&s),
                              schedule_steps(&s),
                              schedule_idle_ranks(&s),
                              s.lost_count};
    struct rank_pair *pairs = calloc(schedule_largest_step(&s), sizeof *pairs);
    uint32_t *busy_until = calloc(ranks.count, sizeof *busy_until);
    size_t paths = s.lost_count;

    expect(walk.runs && pairs && busy_until, "out of memory");
    for (uint32_t step = 0; step < walk.steps; step++)
        for (size_t i = schedule_step(&s, step, pairs); i--; paths++) {
            const uint32_t client = pairs[i].client, server = pairs[i].server;

            expect(client < ranks.count && server < ranks.count && client != server, "%u calls %u", client,
                   server);
            expect(schedule_is_one_step(&s) || (busy_until[client] <= step && busy_until[server] <= step),
                   "%u or %u of %u has two peers in step %u", client, server, ranks.count, step);
            busy_until[client] = busy_until[server] = step + 1;
            walk.runs[(size_t)client * ranks.count + server]++;
        }
    assert_int_equal(paths, schedule_paths(&s));
    free(pairs);
    free(busy_until);
    schedule_close(&s);
    ranks_close(&ranks);
    return walk;
}

static struct walk walk_of(enum mesh_pattern pattern, uint32_t ranks, uint32_t rails, bool two_way)
{
    return walk_table((struct mesh_schedule){.pattern = pattern, .rounds = UNSET, .two_way = two_way},
                      cluster_of(ranks, rails));
}

static void expect_every_pair(enum mesh_pattern pattern, uint32_t ranks, uint32_t rails, bool two_way)
{
    const struct walk walk = walk_of(pattern, ranks, rails, two_way);
    const uint32_t hosts = (ranks + rails - 1) / rails;

    for (uint32_t a = 0; a < ranks; a++)
        for (uint32_t b = 0; b < a; b++) {
            const int there = runs_of(&walk, a, b), back = runs_of(&walk, b, a),
                      wanted = a % rails == b % rails;

            expect(two_way ? there + back == wanted : there == wanted && back == wanted, "%u and %u of %u", a,
                   b, ranks);
        }
    assert_int_equal(walk.rounds, pattern == MESH_ALL_TO_ALL ? 1 : hosts - 1 + hosts % 2);
    assert_int_equal(walk.idle, max64(INT64_C(2) * rails - ranks, 0));
    free(walk.runs);
}

TEST(pairs_and_all_to_all_cover_every_pair_once_each_way)
{
    for (uint32_t ranks = 2; ranks <= 33; ranks++)
        for (int two_way = 0; two_way < 2; two_way++) {
            expect_every_pair(MESH_PAIRS, ranks, 1, two_way);
            expect_every_pair(MESH_ALL_TO_ALL, ranks, 1, two_way);
        }
    expect_every_pair(MESH_ALL_TO_ALL, MAX_ALL_TO_ALL, 1, false);
    expect_every_pair(MESH_PAIRS, getenv("FULL") ? 4096 : 1024, 1, false);
}

TEST(rail_covers_every_pair_of_one_rail_and_no_other)
{
    for (uint32_t ranks = RAILS + 1; ranks <= RAILS * MOST_HOSTS; ranks++)
        for (int two_way = 0; two_way < 2; two_way++)
            expect_every_pair(MESH_RAIL, ranks, RAILS, two_way);
}

TEST(rings_close_and_an_incast_has_one_receiver)
{
    const uint32_t ranks = 4096;
    const struct walk ring = walk_of(MESH_RING, ranks, 8, false),
                      rails = walk_of(MESH_RAIL_RING, ranks, 8, false);
    const struct walk incast =
        walk_table((struct mesh_schedule){.pattern = MESH_INCAST, .receiver = 7}, cluster_of(ranks, 8));

    for (uint32_t rank = 0; rank < ranks; rank++) {
        assert_int_equal(runs_of(&ring, rank, (rank + 1) % ranks), 1);
        assert_int_equal(runs_of(&rails, rank, (rank + 8) % ranks), 1);
        assert_int_equal(runs_of(&incast, rank, 7), rank != 7);
    }
    free(ring.runs);
    free(rails.runs);
    free(incast.runs);
}

TEST(bisection_crosses_the_middle_on_each_rail_and_leaves_nobody_out)
{
    for (uint32_t hosts = 2; hosts <= MOST_HOSTS; hosts++) {
        const struct walk walk = walk_of(MESH_BISECTION, RAILS * hosts, RAILS, false);

        assert_int_equal(walk.steps, hosts % 2 ? 4 : 2);
        for (uint32_t a = 0; a < walk.ranks; a++) {
            const bool is_first_half = a / RAILS < hosts / 2;
            int paths = 0;

            for (uint32_t b = 0; b < walk.ranks; b++) {
                const int there = runs_of(&walk, a, b);

                assert_int_equal(there, runs_of(&walk, b, a));
                assert_in_range(there, 0, a % RAILS == b % RAILS && is_first_half != (b / RAILS < hosts / 2));
                paths += there;
            }
            assert_in_range(paths, 1, 1 + hosts % 2);
        }
        free(walk.runs);
    }
}

TEST(a_rank_with_a_fault_costs_no_other_its_only_peer)
{
    static const enum mesh_pattern patterns[] = {MESH_RING, MESH_RAIL_RING, MESH_BISECTION};

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        struct rank_table ranks = cluster_of(RAILS * 4, RAILS);

        ranks.info[4].fault.status = STATUS_FAILED;
        const struct walk walk = walk_table((struct mesh_schedule){.pattern = patterns[i]}, ranks);
        assert_int_equal(walk.lost, 2);
        for (uint32_t a = 0; a < walk.ranks; a++) {
            int sent = 0, received = 0;

            for (uint32_t b = 0; b < walk.ranks; b++) {
                sent += runs_of(&walk, a, b);
                received += runs_of(&walk, b, a);
            }
            expect((sent && received) == (a != 4), "rank %u in %s", a, mesh_pattern_names[patterns[i]]);
        }
        free(walk.runs);
    }
}

TEST(a_sample_gives_each_port_a_new_peer_on_its_rail_in_each_of_few_rounds)
{
    static const uint32_t cases[][3] = {{2, 1, 1}, {8, 2, 3}, {21, 3, 5}, {64, 8, 6}, {4096, 8, 12}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint32_t ranks = cases[i][0], rails = cases[i][1];
        const struct walk walk = walk_of(MESH_SAMPLE, ranks, rails, false);
        size_t far = 0;

        assert_int_equal(walk.rounds, cases[i][2]);
        for (uint32_t a = 0; a < ranks; a++) {
            uint32_t peers = 0;

            for (uint32_t b = 0; b < ranks; b++) {
                expect(runs_of(&walk, a, b) == runs_of(&walk, b, a) &&
                           runs_of(&walk, a, b) <= (a % rails == b % rails),
                       "%u and %u of %u", a, b, ranks);
                peers += (uint32_t)runs_of(&walk, a, b);
                far += runs_of(&walk, a, b) && (a < ranks / 2) != (b < ranks / 2);
            }
            assert_in_range(peers, walk.rounds - ranks / rails % 2, walk.rounds);
        }
        if (ranks == 4096)
            expect_near(far, ranks * walk.rounds / 2.0, 0.05);
        free(walk.runs);
    }
}

TEST(retests_that_share_a_rank_take_turns)
{
    static const struct rank_pair pairs[] = {{0, 1}, {2, 3}, {1, 0}, {0, 2}, {4, 5}};
    const struct walk walk = walk_table(
        (struct mesh_schedule){.pattern = MESH_RETEST, .listed = pairs, .listed_count = COUNT_OF(pairs)},
        cluster_of(6, 1));

    assert_int_equal(walk.steps, 3);
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_int_equal(runs_of(&walk, pairs[i].client, pairs[i].server), 1);
    free(walk.runs);
}

TEST(impossible_jobs_are_refused)
{
    static const struct {
        enum mesh_pattern pattern;
        uint32_t ranks, receiver;
        const char *reason;
    } jobs[] = {
        {MESH_RING, 1, 0, "at least 2 ranks"},
        {MESH_ALL_TO_ALL, MAX_ALL_TO_ALL + 1, 0, "--pattern pairs"},
        {MESH_INCAST, 4, 4, "0 to 3"},
        {MESH_RAIL, RAILS, 0, "at least 2 hosts"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        struct mesh_schedule schedule = {.pattern = jobs[i].pattern, .receiver = jobs[i].receiver};
        struct rank_table ranks = cluster_of(jobs[i].ranks, RAILS);

        assert_false(schedule_open(&schedule, &ranks, &error));
        expect_part(error.text, jobs[i].reason);
        schedule_close(&schedule);
        ranks_close(&ranks);
    }
}

RUN_CASES(CASE(pairs_and_all_to_all_cover_every_pair_once_each_way),
          CASE(rail_covers_every_pair_of_one_rail_and_no_other),
          CASE(rings_close_and_an_incast_has_one_receiver),
          CASE(bisection_crosses_the_middle_on_each_rail_and_leaves_nobody_out),
          CASE(a_rank_with_a_fault_costs_no_other_its_only_peer),
          CASE(a_sample_gives_each_port_a_new_peer_on_its_rail_in_each_of_few_rounds),
          CASE(retests_that_share_a_rank_take_turns), CASE(impossible_jobs_are_refused))
