#include "check.h"

#include "cmd/mesh/schedule.h"

static uint8_t *walk(const struct mesh_schedule *s)
{
    uint8_t *runs = calloc((size_t)s->ranks * s->ranks, 1);
    uint32_t *clients = calloc(s->ranks, sizeof *clients), *calls = calloc(s->ranks, sizeof *calls);
    uint32_t servers[MAX_ALL_TO_ALL];
    size_t paths = 0;

    expect(runs && clients && calls, "out of memory");
    for (uint32_t step = 0; step < schedule_steps(s); step++) {
        memset(clients, 0, s->ranks * sizeof *clients);
        for (uint32_t rank = 0; rank < s->ranks; rank++) {
            paths += calls[rank] = schedule_servers(s, step, rank, servers);
            for (uint32_t i = 0; i < calls[rank]; i++) {
                expect(servers[i] < s->ranks && servers[i] != rank, "%u calls %u", rank, servers[i]);
                runs[(size_t)rank * s->ranks + servers[i]]++;
                clients[servers[i]]++;
            }
        }
        for (uint32_t rank = 0; rank < s->ranks; rank++)
            expect(calls[rank] <= schedule_max_servers(s) && clients[rank] <= schedule_max_clients(s) &&
                       (schedule_is_one_step(s) || calls[rank] + clients[rank] <= 1),
                   "rank %u of %u has too many peers in step %u", rank, s->ranks, step);
    }
    assert_int_equal(paths, schedule_paths(s));
    free(clients);
    free(calls);
    return runs;
}

static void expect_every_pair(enum mesh_pattern pattern, uint32_t ranks, bool two_way)
{
    uint8_t *runs = walk(&(struct mesh_schedule){pattern, ranks, 0, two_way, NULL});

    for (size_t a = 0; a < ranks; a++)
        for (size_t b = 0; b < a; b++) {
            const int there = runs[a * ranks + b], back = runs[b * ranks + a];

            expect(two_way ? there + back == 1 : there == 1 && back == 1, "%zu and %zu of %u", a, b, ranks);
        }
    free(runs);
}

TEST(small_jobs_cover_every_pair_once_each_way)
{
    for (uint32_t ranks = 2; ranks <= 33; ranks++)
        for (int two_way = 0; two_way < 2; two_way++) {
            expect_every_pair(MESH_PAIRS, ranks, two_way);
            expect_every_pair(MESH_ALL_TO_ALL, ranks, two_way);
        }
    expect_every_pair(MESH_ALL_TO_ALL, MAX_ALL_TO_ALL, false);
}

TEST(so_do_4096_ranks)
{
    expect_every_pair(MESH_PAIRS, 4096, false);
}

TEST(pairs_take_one_round_less_than_an_even_number_of_ranks)
{
    assert_int_equal(schedule_rounds(&(struct mesh_schedule){MESH_PAIRS, 4096, 0, false, NULL}), 4095);
    assert_int_equal(schedule_rounds(&(struct mesh_schedule){MESH_PAIRS, 4095, 0, false, NULL}), 4095);
    assert_int_equal(schedule_steps(&(struct mesh_schedule){MESH_PAIRS, 4096, 0, false, NULL}), 8190);
    assert_int_equal(schedule_steps(&(struct mesh_schedule){MESH_PAIRS, 4096, 0, true, NULL}), 4095);
}

TEST(a_ring_closes_and_an_incast_has_one_receiver)
{
    const size_t ranks = 4096;
    uint8_t *ring = walk(&(struct mesh_schedule){MESH_RING, (uint32_t)ranks, 0, false, NULL});
    uint8_t *incast = walk(&(struct mesh_schedule){MESH_INCAST, (uint32_t)ranks, 7, false, NULL});

    for (size_t rank = 0; rank < ranks; rank++) {
        assert_int_equal(ring[rank * ranks + (rank + 1) % ranks], 1);
        assert_int_equal(incast[rank * ranks + 7], rank != 7);
    }
    free(ring);
    free(incast);
}

enum { RAILS = 3, MOST_HOSTS = 9 };

/* Rank r is on rail r % RAILS of host r / RAILS. The last host may lack rails. */
static struct mesh_schedule by_rails(enum mesh_pattern pattern, uint32_t ranks, bool two_way)
{
    static struct rail_member members[RAILS * MOST_HOSTS];
    size_t count = 0;

    for (uint32_t rail = 0; rail < RAILS; rail++)
        for (uint32_t rank = rail; rank < ranks; rank += RAILS)
            members[count++] = (struct rail_member){(uint16_t)rail, (uint16_t)rank};
    return (struct mesh_schedule){pattern, ranks, 0, two_way, members};
}

TEST(rail_covers_every_pair_of_one_rail_and_no_other)
{
    for (uint32_t ranks = RAILS + 1; ranks <= RAILS * MOST_HOSTS; ranks++)
        for (int two_way = 0; two_way < 2; two_way++) {
            const struct mesh_schedule s = by_rails(MESH_RAIL, ranks, two_way);
            const uint32_t hosts = (ranks + RAILS - 1) / RAILS;
            uint8_t *runs = walk(&s);

            for (size_t a = 0; a < ranks; a++)
                for (size_t b = 0; b < a; b++) {
                    const int there = runs[a * ranks + b], back = runs[b * ranks + a],
                              wanted = a % RAILS == b % RAILS;

                    expect(two_way ? there + back == wanted : there == wanted && back == wanted,
                           "%zu and %zu of %u", a, b, ranks);
                }
            assert_int_equal(schedule_rounds(&s), hosts - 1 + hosts % 2);
            assert_int_equal(schedule_idle_ranks(&s), max64(INT64_C(2) * RAILS - (int64_t)ranks, 0));
            free(runs);
        }
}

TEST(bisection_crosses_the_middle_on_each_rail_and_leaves_nobody_out)
{
    for (uint32_t hosts = 2; hosts <= MOST_HOSTS; hosts++) {
        const struct mesh_schedule s = by_rails(MESH_BISECTION, RAILS * hosts, false);
        uint8_t *runs = walk(&s);
        uint32_t server;

        assert_int_equal(schedule_steps(&s), hosts % 2 ? 4 : 2);
        for (uint32_t a = 0; a < s.ranks; a++) {
            const bool is_first_half = a / RAILS < hosts / 2;
            int paths = 0;

            assert_int_equal(schedule_servers(&s, 0, a, &server), is_first_half);
            for (uint32_t b = 0; b < s.ranks; b++) {
                const int there = runs[a * s.ranks + b];

                assert_int_equal(there, runs[b * s.ranks + a]);
                assert_in_range(there, 0, a % RAILS == b % RAILS && is_first_half != (b / RAILS < hosts / 2));
                paths += there;
            }
            assert_in_range(paths, 1, 1 + hosts % 2);
        }
        free(runs);
    }
}

TEST(impossible_jobs_are_refused)
{
    const struct {
        struct mesh_schedule schedule;
        const char *reason;
    } jobs[] = {
        {{MESH_RING, 1, 0, false, NULL}, "at least 2 ranks"},
        {{MESH_PAIRS, MAX_RANKS + 1, 0, false, NULL}, "up to 65535"},
        {{MESH_ALL_TO_ALL, MAX_ALL_TO_ALL + 1, 0, false, NULL}, "--pattern pairs"},
        {{MESH_INCAST, 4, 4, false, NULL}, "0 to 3"},
        {by_rails(MESH_RAIL, RAILS, false), "at least 2 hosts"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_false(schedule_is_possible(&jobs[i].schedule, &error));
        expect_part(error.text, jobs[i].reason);
    }
}

RUN_CASES(CASE(small_jobs_cover_every_pair_once_each_way), CASE(so_do_4096_ranks),
          CASE(pairs_take_one_round_less_than_an_even_number_of_ranks),
          CASE(a_ring_closes_and_an_incast_has_one_receiver),
          CASE(rail_covers_every_pair_of_one_rail_and_no_other),
          CASE(bisection_crosses_the_middle_on_each_rail_and_leaves_nobody_out),
          CASE(impossible_jobs_are_refused))
