#include "check.h"

#include "cmd/mesh/outliers.h"

/* A figure, or 0 for a path that the pattern lacks. */
typedef float figure_of(uint32_t from, uint32_t to);

struct cluster_shape {
    uint32_t ranks, ranks_per_host;
    bool is_latency;
};

static struct outliers search(struct cluster_shape shape, figure_of *figure)
{
    uint32_t *hosts = calloc(shape.ranks, sizeof *hosts);
    struct path_result *paths = calloc((size_t)shape.ranks * shape.ranks, sizeof *paths);
    struct path_map map = {paths, 0, hosts, shape.ranks, shape.is_latency, shape.is_latency ? 1 : 0.2};
    struct outliers found;
    struct error error;
    uint64_t seed = 1;

    expect(hosts && paths, "out of memory");
    for (uint32_t from = 0; from < shape.ranks; from++) {
        hosts[from] = from - from % shape.ranks_per_host;
        for (uint32_t to = 0; to < shape.ranks; to++)
            if (from != to && figure(from, to) != 0)
                paths[map.count++] = (struct path_result){
                    (uint16_t)from, (uint16_t)to, figure(from, to) * (1 - (float)(draw(&seed) & 63) / 1000)};
    }
    expect_ok(outliers_find(&map, &found, &error), error);
    free(hosts);
    free(paths);
    return found;
}

static void expect_suspect(const struct suspect *suspect, uint32_t rank, bool whole_host, size_t slow,
                           size_t failed)
{
    assert_int_equal(suspect->rank, rank);
    assert_int_equal(suspect->whole_host, whole_host);
    assert_int_equal(suspect->slow, slow);
    assert_int_equal(suspect->failed, failed);
}

static float cluster(uint32_t from, uint32_t to)
{
    if (from / 8 == to / 8)
        return 900;
    if (from == 3000 || to == 3000)
        return NAN;
    if (from / 8 == 100 || to / 8 == 100)
        return 100;
    return from == 77 ? 200.0F : from == 5 && to == 4000 ? 50.0F : 390.0F;
}

TEST(a_host_two_ports_and_one_path_are_found_among_4096_ranks)
{
    const struct outliers found = search((struct cluster_shape){4096, 8, false}, cluster);

    assert_int_equal(found.suspect_count, 3);
    expect_suspect(&found.suspects[0], 800, true, 2 * 8 * 4088 - 16, 16);
    expect_suspect(&found.suspects[1], 3000, false, 0, 2 * 4088 - 16);
    expect_suspect(&found.suspects[2], 77, false, 4088 - 9, 0);
    assert_int_equal(found.suspects[2].received, 0);
    expect_near(found.suspects[2].slow_mean, 194, 0.01);
    assert_int_equal(found.unexplained, 1);
    assert_int_equal(found.strays->from, 5);
    assert_int_equal(found.strays->to, 4000);
    assert_int_equal(found.measured + found.failed, 4096 * 4095);
    expect_near(found.median, 378, 0.01);
}

static float faster_within_a_host(uint32_t from, uint32_t to)
{
    return from / 8 == to / 8 ? 900 : 390;
}

TEST(paths_between_hosts_are_not_held_to_those_within_one)
{
    const struct outliers found = search((struct cluster_shape){16, 8, false}, faster_within_a_host);

    assert_int_equal(found.slow + found.suspect_count + found.stray_count, 0);
    expect_near(found.usual[0], 384, 0.01);
    expect_near(found.usual[1], 886, 0.01);
}

static float rank_1_is_low(uint32_t from, uint32_t to)
{
    return from == 1 || to == 1 ? 10 : 100;
}

static float rank_1_is_high(uint32_t from, uint32_t to)
{
    return 1000 / rank_1_is_low(from, to);
}

TEST(one_rank_is_singled_out_even_if_it_is_on_most_paths)
{
    for (uint32_t ranks = 3; ranks < 7; ranks++)
        for (int is_latency = 0; is_latency < 2; is_latency++) {
            const struct outliers found = search((struct cluster_shape){ranks, 1, is_latency},
                                                 is_latency ? rank_1_is_high : rank_1_is_low);

            assert_int_equal(found.suspect_count, 1);
            expect_suspect(found.suspects, 1, false, 2 * (size_t)(ranks - 1), 0);
            expect_near(found.worst, is_latency ? 100 : 10, 0.07);
        }
}

TEST(one_port_does_not_condemn_its_host)
{
    const struct outliers found = search((struct cluster_shape){16, 2, false}, rank_1_is_low);

    assert_int_equal(found.suspect_count, 1);
    expect_suspect(found.suspects, 1, false, 30, 0);
}

static float incast(uint32_t from, uint32_t to)
{
    return to ? 0 : from < 12 ? (float)from : 100;
}

TEST(an_incast_lists_its_worst_senders_and_spares_the_receiver)
{
    const struct outliers found = search((struct cluster_shape){20, 1, false}, incast);

    assert_int_equal(found.suspect_count, 0);
    assert_int_equal(found.unexplained, 11);
    assert_int_equal(found.stray_count, MAX_STRAYS);
    for (size_t i = 0; i < MAX_STRAYS; i++)
        assert_int_equal(found.strays[i].from, i + 1);
}

static float only_within_a_host(uint32_t from, uint32_t to)
{
    return from / 2 == to / 2 ? 100 : NAN;
}

static float nothing_works(uint32_t from, uint32_t to)
{
    return from == to ? 0 : NAN;
}

TEST(nobody_is_named_if_anybody_could_be_at_fault)
{
    const struct outliers split = search((struct cluster_shape){4, 2, false}, only_within_a_host);
    const struct outliers dead = search((struct cluster_shape){6, 1, false}, nothing_works);

    assert_int_equal(split.suspect_count + dead.suspect_count, 0);
    assert_int_equal(split.failed, 8);
    assert_int_equal(dead.failed, 30);
}

static float many_are_low(uint32_t from, uint32_t to)
{
    return from < 40 || to < 40 ? 10 : 100;
}

TEST(suspects_past_the_limit_are_still_counted)
{
    const struct outliers found = search((struct cluster_shape){256, 1, false}, many_are_low);
    size_t explained = 0;

    assert_int_equal(found.suspect_count, MAX_SUSPECTS);
    for (size_t i = 0; i < MAX_SUSPECTS; i++) {
        assert_in_range(found.suspects[i].rank, 0, 39);
        explained += found.suspects[i].slow;
    }
    assert_int_equal(explained + found.unexplained, 256 * 255 - 216 * 215);
}

RUN_CASES(CASE(a_host_two_ports_and_one_path_are_found_among_4096_ranks),
          CASE(paths_between_hosts_are_not_held_to_those_within_one),
          CASE(one_rank_is_singled_out_even_if_it_is_on_most_paths), CASE(one_port_does_not_condemn_its_host),
          CASE(an_incast_lists_its_worst_senders_and_spares_the_receiver),
          CASE(nobody_is_named_if_anybody_could_be_at_fault), CASE(suspects_past_the_limit_are_still_counted))
