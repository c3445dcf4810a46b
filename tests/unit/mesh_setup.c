/* Which ports a mesh takes, and when it gives one up. */
#include "fleet.h"

#include "cmd/mesh/dead_ports.h"

/* Each rank as its rail and device, with ! after one that has a fault, and | between the hosts. */
static struct error show_ranks(struct rank_table ranks)
{
    struct error shown = {0};

    for (uint32_t rank = 0; rank < ranks.count; rank++)
        text_append(shown.text, sizeof shown.text, "%s%d%s%s",
                    !rank                       ? ""
                    : ranks.hosts[rank] == rank ? "|"
                                                : " ",
                    (int)ranks.ends[rank].rail, ranks.info[rank].device,
                    ranks.info[rank].fault.status ? "!" : "");
    ranks_close(&ranks);
    return shown;
}

static struct error whole_hosts(const char *a, const char *b, const char *c, bool tcp)
{
    const struct made_up_member members[] = {{"a", a, NULL}, {"b", b, NULL}, {"c", c, NULL}};

    return show_ranks(ranks_of(members, COUNT_OF(members), true, tcp));
}

static struct error one_host(uint32_t ranks, const char *ports, const char *devices)
{
    struct made_up_member members[MOST_PORTS];

    for (uint32_t i = 0; i < ranks; i++)
        members[i] = (struct made_up_member){"a", ports, devices};
    return show_ranks(ranks_of(members, ranks, false, false));
}

TEST(a_port_that_should_work_keeps_its_rail)
{
    assert_string_equal(whole_hosts("eee", "e-e", "eee", false).text, "0d0 1d1 2d2|0d0 1d1! 2d2|0d0 1d1 2d2");
    assert_string_equal(whole_hosts("-ee", "e-e", "eee", false).text,
                        "0d0! 1d1 2d2|0d0 1d1! 2d2|0d0 1d1 2d2");
    assert_string_equal(whole_hosts("ee", " e", "ee", false).text, "0d0 1d1|0d0! 1d1|0d0 1d1");
    assert_string_equal(whole_hosts("ee", "ne", "ee", false).text, "0d0 1d1|0d0! 1d1|0d0 1d1");
    assert_string_equal(whole_hosts("e-e", NULL, "--e", false).text, "0d0 1d2|0! 1!|0d0! 1d2");
    assert_string_equal(one_host(4, "e-ee", NULL).text, "0d0 1d1! 2d2 3d3");
    assert_string_equal(one_host(2, "e-", "d1,d0").text, "0d1! 1d0");
    assert_string_equal(one_host(2, "e", "d7,d0").text, "0d7! 1d0");
}

TEST(a_port_that_no_host_uses_is_no_fault)
{
    assert_string_equal(whole_hosts("e-e-", "e-e-", "e-e-", false).text, "0d0 1d2|0d0 1d2|0d0 1d2");
    assert_string_equal(whole_hosts("e-", "-e", "e-", false).text, "0d0|0d1|0d0");
    assert_string_equal(whole_hosts("ee", "e", "e", false).text, "0d0 1d1|0d0|0d0");
    assert_string_equal(one_host(2, "e-e-", NULL).text, "0d0 1d2");
    assert_string_equal(one_host(4, "e-e", NULL).text, "0d0 1d2 2d0 3d2");
}

TEST(infiniband_without_addresses_goes_over_tcp)
{
    assert_string_equal(whole_hosts("eii", "eii", "ei-", true).text, "0d1 1d2|0d1 1d2|0d1 1d2!");
    assert_string_equal(whole_hosts("eii", "eii", "eii", false).text, "0d0|0d0|0d0");
    assert_string_equal(whole_hosts("ii", "ii", "ii", false).text, "0d0 1d1|0d0 1d1|0d0 1d1");
}

/* Runs `pairs` on hosts of two rails, and returns the ranks that were given up, as bits. */
static uint32_t given_up(bool (*works)(struct rank_pair pair, uint32_t step), uint32_t *failures)
{
    enum { RANKS = 32 };
    struct rank_table ranks = cluster_of(RANKS, 2);
    struct port_record records[RANKS] = {0};
    struct dead_ports dead = {.records = records};
    struct mesh_schedule schedule = {.pattern = MESH_PAIRS};
    struct rank_pair pairs[RANKS];
    struct error error;
    uint32_t bits = 0;

    *failures = 0;
    expect_ok(schedule_open(&schedule, &ranks, &error), error);
    for (uint32_t step = 0; step < schedule_steps(&schedule); step++) {
        for (size_t i = schedule_step(&schedule, step, pairs); i--;)
            if (!(bits & (1U << pairs[i].client | 1U << pairs[i].server))) {
                dead_ports_note(&dead, &ranks, pairs[i], works(pairs[i], step));
                *failures += !works(pairs[i], step);
            }
        for (uint32_t rank = 0; rank < RANKS; rank++)
            bits |= (uint32_t)dead_ports_has(&dead, rank) << rank;
    }
    schedule_close(&schedule);
    ranks_close(&ranks);
    return bits;
}

static bool all_but_port_5(struct rank_pair pair, __attribute__((unused)) uint32_t step)
{
    return pair.client != 5 && pair.server != 5;
}

static bool until_a_leaf_dies(struct rank_pair pair, uint32_t step)
{
    return step < 6 || (pair.client >= 8 && pair.server >= 8);
}

static bool within_a_rail(struct rank_pair pair, __attribute__((unused)) uint32_t step)
{
    return pair.client % 2 == pair.server % 2;
}

static bool never(__attribute__((unused)) struct rank_pair pair, __attribute__((unused)) uint32_t step)
{
    return false;
}

TEST(only_a_port_that_is_dead_is_given_up)
{
    uint32_t failures;

    assert_int_equal(given_up(all_but_port_5, &failures), 1U << 5);
    assert_in_range(failures, TRIES_OF_NEW_PORT, TRIES_OF_NEW_PORT + 2);
    assert_int_equal(given_up(until_a_leaf_dies, &failures), 0xff);
    assert_int_equal(given_up(within_a_rail, &failures), 0);
    assert_int_equal(given_up(never, &failures), 0);
}

RUN_CASES(CASE(a_port_that_should_work_keeps_its_rail), CASE(a_port_that_no_host_uses_is_no_fault),
          CASE(infiniband_without_addresses_goes_over_tcp), CASE(only_a_port_that_is_dead_is_given_up))
