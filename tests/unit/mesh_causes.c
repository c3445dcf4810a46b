/* The finding of a mesh, word for word, for clusters without noise. */
#include "cluster.h"

/* A figure, or 0 for a path that the pattern lacks. */
typedef double figure_of(uint32_t from, uint32_t to);

static struct cluster cluster_with(struct cluster_shape shape, figure_of *figure)
{
    struct cluster c = cluster_open(shape);

    for (uint32_t from = 0; from < shape.ranks; from++)
        for (uint32_t to = 0; to < shape.ranks; to++)
            if (from != to && figure(from, to) != 0)
                cluster_add(&c, from, to, figure(from, to));
    return c;
}

/* It closes the cluster. */
static struct mesh_finding expect_text(struct cluster c, const char *wanted)
{
    const struct mesh_finding found = cluster_find(&c);
    char text[8000] = "";
    FILE *out = fmemopen(text, sizeof text - 1, "w");

    mesh_finding_print(&c.map, &found, "", out);
    fclose(out);
    cluster_close(&c);
    expect(!strcmp(text, wanted), "the finding is\n%sand not\n%s", text, wanted);
    return found;
}

static struct mesh_finding expect_finding(struct cluster_shape shape, figure_of *figure, const char *wanted)
{
    return expect_text(cluster_with(shape, figure), wanted);
}

static struct cluster without_line_rate(struct cluster c)
{
    for (uint32_t rank = 0; rank < c.shape.ranks; rank++)
        c.ends[rank].line_gbit_per_s = NAN;
    return c;
}

static double several_faults(uint32_t from, uint32_t to)
{
    if (from / 8 == to / 8)
        return 900;
    if (from == 801 || to == 801)
        return NAN;
    if (from / 8 == 100 || to / 8 == 100)
        return 100;
    if (from == 77)
        return 200;
    return from == 5 && to == 4000 ? 50 : 390;
}

TEST(a_dead_port_in_a_slow_host_a_sender_and_one_path_are_found_among_4096_ranks)
{
    const struct mesh_finding found =
        expect_finding((struct cluster_shape){4096, 8, 32}, several_faults,
                       "suspect node100/mlx5_1: of its 8176 paths 8176 failed\n"
                       "suspect node100 (every rank): of its 57232 other paths 57232 are slow, at 100 Gbit/s "
                       "against 389 Gbit/s\n"
                       "suspect node9/mlx5_5, sending: of its 4080 other paths 4080 are slow, at 200 "
                       "Gbit/s against 389 Gbit/s\n"
                       "slow node0/mlx5_5>node500/mlx5_0: 50.0 Gbit/s against 389 Gbit/s\n");

    assert_int_equal(found.slow, 57232 + 4080 + 1);
    assert_int_equal(found.measured, 4096 * 4095 - 8176);
    expect_near(found.median, 390, 0.004);
}

static double faster_within_a_host(uint32_t from, uint32_t to)
{
    return from / 8 == to / 8 ? 900 : 390;
}

TEST(paths_between_hosts_are_not_held_to_those_within_one)
{
    const struct mesh_finding found =
        expect_finding((struct cluster_shape){16, 8, 0}, faster_within_a_host, "");

    assert_int_equal(found.slow, 0);
    expect_near(found.usual, 390, 0.004);
}

static double odd_ranks_send_slowly(uint32_t from, uint32_t to)
{
    (void)to;
    return from % 2 ? 195 : 390;
}

static double odd_rail_alone(uint32_t from, uint32_t to)
{
    return from % 2 == to % 2 ? odd_ranks_send_slowly(from, to) : 0;
}

TEST(a_slow_rail_is_one_cause)
{
    static const char text[] = "suspect rail 1 (mlx5_1 on node0), sending, on every host: of its 28 paths 28 "
                               "are slow, at 195 Gbit/s against 389 Gbit/s\n";
    const struct cluster_shape shape = {8, 2, 0};
    struct cluster old_file = cluster_with(shape, odd_ranks_send_slowly);

    expect_finding(shape, odd_ranks_send_slowly, text);
    for (uint32_t rank = 0; rank < shape.ranks; rank++)
        old_file.ends[rank].rail = UNSET;
    expect_text(old_file, text);
    /* Within a rail, a slow sender cannot be told from a slow receiver. */
    expect_finding(shape, odd_rail_alone,
                   "suspect rail 1 (mlx5_1 on node0), on every host: of its 12 paths 12 are slow, at 195 "
                   "Gbit/s against 389 Gbit/s\n");
}

static double four_send_slowly(uint32_t from, uint32_t to)
{
    (void)to;
    return from ? 195 : 390;
}

static double four_receive_slowly(uint32_t from, uint32_t to)
{
    return four_send_slowly(to, from);
}

TEST(four_slow_hosts_of_five_are_named_and_not_the_healthy_one)
{
    for (int receive = 0; receive < 2; receive++) {
        const struct cluster_shape shape = {5, 1, 0};
        figure_of *figure = receive ? four_receive_slowly : four_send_slowly;
        char text[1000] = "";

        for (unsigned host = 1; host < 5; host++)
            text_append(text, sizeof text,
                        "suspect node%u/mlx5_0, %s: of its 4 paths 4 are slow, at 195 Gbit/s against "
                        "389 Gbit/s\n",
                        host, receive ? "receiving" : "sending");
        expect_finding(shape, figure, text);
        expect_text(without_line_rate(cluster_with(shape, figure)), text);
    }
}

static double half_rate(uint32_t from, uint32_t to)
{
    return from == to ? 0 : 200;
}

TEST(a_cluster_that_is_slow_throughout_is_held_to_the_line_rate)
{
    const struct cluster_shape shape = {5, 1, 0};
    const struct mesh_finding found = expect_finding(shape, half_rate,
                                                     "the whole cluster is slow: its usual path reaches 200 "
                                                     "Gbit/s, which is 50% of the line rate of 400 Gbit/s\n");
    struct cluster two_way = cluster_with(shape, half_rate);

    assert_int_equal(found.slow, 20);
    two_way.map.point.bidirectional = 1;
    expect_text(two_way, "the whole cluster is slow: its usual path reaches 200 Gbit/s, which is 25% of the "
                         "800 Gbit/s that a path can have at the line rate of 400 Gbit/s\n");
}

TEST(but_not_where_a_healthy_cluster_could_miss_it)
{
    enum { SMALL, SHALLOW, BRIEF, PACED, TRANSFERS, COMPETING, SHARED_PORT, SOFTWARE, REASONS };

    for (int reason = 0; reason < REASONS; reason++) {
        struct cluster c = cluster_with((struct cluster_shape){6, 2, 0}, half_rate);

        if (reason == SMALL)
            c.map.point.size = 4 * KIB;
        if (reason == SHALLOW)
            c.map.point.depth = 1;
        if (reason == BRIEF)
            c.map.point.iters = 100;
        if (reason == PACED)
            c.map.point.rate = 1000000;
        if (reason == TRANSFERS)
            c.map.point.transfer = 16 * MIB;
        if (reason == COMPETING)
            c.map.pattern = MESH_ALL_TO_ALL;
        if (reason == SHARED_PORT)
            c.ends[1].device = c.ends[0].device;
        assert_int_equal(expect_text(reason == SOFTWARE ? without_line_rate(c) : c, "").slow, 0);
    }
}

static double rank_1_is_low(uint32_t from, uint32_t to)
{
    return from == 1 || to == 1 ? 100 : 390;
}

TEST(one_rank_is_singled_out_even_if_it_is_on_most_paths)
{
    for (uint32_t ranks = 3; ranks < 7; ranks++)
        for (int is_latency = 0; is_latency < 2; is_latency++) {
            struct cluster c = cluster_with((struct cluster_shape){ranks, 1, 0}, rank_1_is_low);
            char text[200] = "";

            for (size_t i = 0; is_latency && i < c.map.path_count; i++)
                c.paths[i].figure = c.paths[i].figure < 200 ? 9000 : 3000;
            c.map.point.test = is_latency ? TEST_LAT : TEST_BW;
            text_append(text, sizeof text, "suspect node1/mlx5_0: of its %u paths %u are slow, at %s\n",
                        2 * ranks - 2, 2 * ranks - 2,
                        is_latency ? "9.00 us against 3.00 us" : "100 Gbit/s against 389 Gbit/s");
            const double worst = expect_text(c, text).worst;
            expect_near(worst, is_latency ? 9000 : 100, 1e-6);
        }
}

TEST(one_port_does_not_condemn_its_host_and_its_line_rate_is_shown)
{
    struct cluster c = cluster_with((struct cluster_shape){16, 2, 0}, rank_1_is_low);

    c.ends[1].line_gbit_per_s = 100;
    expect_text(c, "suspect node0/mlx5_1: of its 30 paths 30 are slow, at 100 Gbit/s against 389 Gbit/s; "
                   "its line rate is 100 Gbit/s, not 400\n");
}

static double one_uplink_of_eight(uint32_t from, uint32_t to)
{
    const bool leaves_leaf2 = from / 32 == 2 && to / 32 != 2;

    return leaves_leaf2 && (from * 3 + to) % 8 == 0 ? 100 : 390;
}

static double slow_between_groups(uint32_t from, uint32_t to)
{
    return from / 32 == to / 32 ? 390 : 195;
}

static double further_between_groups(uint32_t from, uint32_t to)
{
    return from / 32 == to / 32 ? 2000 : 5000;
}

TEST(groups_show_bad_uplinks)
{
    struct cluster hops = cluster_with((struct cluster_shape){64, 4, 8}, further_between_groups);

    expect_finding((struct cluster_shape){128, 4, 8}, one_uplink_of_eight,
                   "suspect the uplinks of leaf2, sending: of its 3072 paths 384 are slow, at 100 Gbit/s "
                   "against 389 Gbit/s\n");
    expect_finding((struct cluster_shape){128, 4, 8}, slow_between_groups,
                   "suspect the links between all groups: of its 12288 paths 12288 are slow, at 195 Gbit/s "
                   "against 389 Gbit/s\n");
    hops.map.point.test = TEST_LAT;
    expect_text(hops, "");
}

static double incast(uint32_t from, uint32_t to)
{
    if (to)
        return 0;
    return from < 12 ? from : 20;
}

TEST(an_incast_lists_its_worst_senders_and_spares_the_receiver)
{
    struct cluster c = cluster_with((struct cluster_shape){20, 1, 0}, incast);
    char text[1000] = "";

    for (unsigned sender = 1; sender <= MAX_MESH_PAIRS; sender++)
        text_append(text, sizeof text, "slow node%u/mlx5_0>node0/mlx5_0: %u.00 Gbit/s against 20.0 Gbit/s\n",
                    sender, sender);
    text_append(text, sizeof text, "and 6 more, slow or failed\n");
    c.map.pattern = MESH_INCAST;
    expect_text(c, text);
}

static double only_within_a_host(uint32_t from, uint32_t to)
{
    return from / 2 == to / 2 ? 390 : NAN;
}

static double nothing_works(uint32_t from, uint32_t to)
{
    return from == to ? 0 : NAN;
}

static double one_pair_of_a_bisection(uint32_t from, uint32_t to)
{
    if (from % 4 != to % 4)
        return 0;
    return from % 4 == 1 ? 100 + from : 390;
}

TEST(it_says_when_the_rows_cannot_tell_who_is_at_fault)
{
    expect_finding((struct cluster_shape){4, 2, 0}, only_within_a_host,
                   "suspect node0 (every rank), or node1 (every rank): of its 8 paths 8 failed\n");
    expect_finding(
        (struct cluster_shape){8, 1, 0}, one_pair_of_a_bisection,
        "slow node1/mlx5_0>node5/mlx5_0: 101 Gbit/s against 389 Gbit/s; the way back is bad too\n");
    assert_int_equal(expect_finding((struct cluster_shape){6, 1, 0}, nothing_works, "").failed, 30);
}

static double many_are_low(uint32_t from, uint32_t to)
{
    return from < 40 || to < 40 ? 100 : 390;
}

TEST(causes_past_the_limit_are_still_counted)
{
    struct cluster c = cluster_with((struct cluster_shape){256, 1, 0}, many_are_low);
    const struct mesh_finding found = cluster_find(&c);
    size_t counted = found.unlisted;

    assert_int_equal(found.cause_count, MAX_MESH_CAUSES);
    for (size_t i = 0; i < found.cause_count; i++) {
        assert_in_range(found.causes[i].part.end, 0, 39);
        counted += found.causes[i].slow;
    }
    for (size_t i = 0; i < found.pair_count; i++)
        counted += found.pairs[i].both_ways ? 2 : 1;
    assert_int_equal(counted, 256 * 255 - 216 * 215);
    cluster_close(&c);
}

RUN_CASES(CASE(a_dead_port_in_a_slow_host_a_sender_and_one_path_are_found_among_4096_ranks),
          CASE(paths_between_hosts_are_not_held_to_those_within_one), CASE(a_slow_rail_is_one_cause),
          CASE(four_slow_hosts_of_five_are_named_and_not_the_healthy_one),
          CASE(a_cluster_that_is_slow_throughout_is_held_to_the_line_rate),
          CASE(but_not_where_a_healthy_cluster_could_miss_it),
          CASE(one_rank_is_singled_out_even_if_it_is_on_most_paths),
          CASE(one_port_does_not_condemn_its_host_and_its_line_rate_is_shown), CASE(groups_show_bad_uplinks),
          CASE(an_incast_lists_its_worst_senders_and_spares_the_receiver),
          CASE(it_says_when_the_rows_cannot_tell_who_is_at_fault),
          CASE(causes_past_the_limit_are_still_counted))
