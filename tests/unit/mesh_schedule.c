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
                       (s->pattern != MESH_PAIRS || calls[rank] + clients[rank] <= 1),
                   "rank %u of %u has too many peers in step %u", rank, s->ranks, step);
    }
    assert_int_equal(paths, schedule_paths(s));
    free(clients);
    free(calls);
    return runs;
}

static void expect_every_pair(enum mesh_pattern pattern, uint32_t ranks, bool two_way)
{
    uint8_t *runs = walk(&(struct mesh_schedule){pattern, ranks, 0, two_way});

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
    assert_int_equal(schedule_rounds(&(struct mesh_schedule){MESH_PAIRS, 4096, 0, false}), 4095);
    assert_int_equal(schedule_rounds(&(struct mesh_schedule){MESH_PAIRS, 4095, 0, false}), 4095);
    assert_int_equal(schedule_steps(&(struct mesh_schedule){MESH_PAIRS, 4096, 0, false}), 8190);
    assert_int_equal(schedule_steps(&(struct mesh_schedule){MESH_PAIRS, 4096, 0, true}), 4095);
}

TEST(a_ring_closes_and_an_incast_has_one_receiver)
{
    const size_t ranks = 4096;
    uint8_t *ring = walk(&(struct mesh_schedule){MESH_RING, (uint32_t)ranks, 0, false});
    uint8_t *incast = walk(&(struct mesh_schedule){MESH_INCAST, (uint32_t)ranks, 7, false});

    for (size_t rank = 0; rank < ranks; rank++) {
        assert_int_equal(ring[rank * ranks + (rank + 1) % ranks], 1);
        assert_int_equal(incast[rank * ranks + 7], rank != 7);
    }
    free(ring);
    free(incast);
}

TEST(impossible_jobs_are_refused)
{
    static const struct {
        struct mesh_schedule schedule;
        const char *reason;
    } jobs[] = {
        {{MESH_RING, 1, 0, false}, "at least 2 ranks"},
        {{MESH_PAIRS, MAX_RANKS + 1, 0, false}, "up to 65535"},
        {{MESH_ALL_TO_ALL, MAX_ALL_TO_ALL + 1, 0, false}, "--pattern pairs"},
        {{MESH_INCAST, 4, 4, false}, "0 to 3"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_false(schedule_is_possible(&jobs[i].schedule, &error));
        expect_part(error.text, jobs[i].reason);
    }
}

RUN_CASES(CASE(small_jobs_cover_every_pair_once_each_way), CASE(so_do_4096_ranks),
          CASE(pairs_take_one_round_less_than_an_even_number_of_ranks),
          CASE(a_ring_closes_and_an_incast_has_one_receiver), CASE(impossible_jobs_are_refused))
