/* The judgements of check that are pure functions: a fleet, --expect, flow control and loopback rates. */
#include "check.h"

#include "cmd/check/expect.h"
#include "cmd/check/inspect.h"

enum { HOSTS = 64, PORTS = 8 };

static struct host_check hosts[HOSTS];

static void put(struct facts *facts, enum fact fact, const char *value)
{
    text_copy(facts->values[fact], NAME_SIZE, value);
}

static struct facts *port_at(size_t host, size_t port)
{
    return &ports_of(&hosts[host])[port];
}

/* Each host's last port is a slower one, for storage. */
static void make_fleet(bool names_are_shared)
{
    for (size_t h = 0; h < HOSTS; h++) {
        host_check_free(&hosts[h]);
        hosts[h] = (struct host_check){0};
        text_copy(hosts[h].host.name, NAME_SIZE, phrase("node%zu", h).text);
        put(&hosts[h].host, FACT_PORTS, "8");
        put(&hosts[h].host, FACT_KERNEL, "6.8.0");
        for (size_t p = 0; p < PORTS; p++) {
            struct facts port = {.values = {[FACT_STATE] = "active",
                                            [FACT_MTU] = "4096",
                                            [FACT_PCIE] = "16",
                                            [FACT_FIRMWARE] = "28.41.1000",
                                            [FACT_DRIVER] = "mlx5_core 24.10"}};

            text_copy(port.name, NAME_SIZE,
                      names_are_shared ? phrase("mlx5_%zu", p).text : phrase("nic%zu_%zu", h, p).text);
            put(&port, FACT_GBIT, p + 1 < PORTS ? "400" : "200");
            buffer_add(&hosts[h].ports, &port, sizeof port);
        }
    }
}

static const char *named_among(size_t count)
{
    static char text[2048];

    *text = '\0';
    for (size_t h = 0; h < count; h++)
        for (size_t i = 0; i < finding_count_of(&hosts[h]); i++) {
            const struct finding *finding = &findings_of(&hosts[h])[i];

            if (finding->level >= LEVEL_WARN)
                text_append(text, sizeof text, "%s/%s %s;", hosts[h].host.name, finding->device,
                            finding->cause);
        }
    return text;
}

static const char *odd_among(size_t count)
{
    struct error error;

    expect_ok(fleet_compare(hosts, count, &error), error);
    return named_among(count);
}

TEST(hosts_that_are_alike_name_nobody)
{
    make_fleet(true);
    assert_string_equal(odd_among(HOSTS), "");
    make_fleet(false);
    assert_string_equal(odd_among(HOSTS), "");
}

TEST(each_odd_fact_is_named_once_with_both_values)
{
    static const struct {
        enum fact fact;
        const char *value, *evidence;
    } rows[] = {
        {FACT_MTU, "1024", "the MTU is 1024, where 63 of 64 hosts have 4096"},
        {FACT_GBIT, "200", "the line rate is 200 Gbit/s, where 63 of 64 hosts have 400"},
        {FACT_GBIT, "800", "the line rate is 800 Gbit/s, where 63 of 64 hosts have 400"},
        {FACT_PCIE, "8", "the PCIe link is x8, where 63 of 64 hosts have 16"},
        {FACT_FIRMWARE, "28.39.1002", "the firmware is 28.39.1002, where 63 of 64 hosts have 28.41.1000"},
        {FACT_DRIVER, "mlx5_core", "the driver is mlx5_core, where 63 of 64 hosts have mlx5_core 24.10"},
        {FACT_STATE, "down", "the port is down, where 63 of 64 hosts have it active"},
    };
    uint64_t seed = 25;

    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        const size_t host = (size_t)draw_below(&seed, HOSTS), port = (size_t)draw_below(&seed, PORTS - 1);

        make_fleet(i % 2);
        put(port_at(host, port), rows[i / 2].fact, rows[i / 2].value);
        assert_string_equal(odd_among(HOSTS), phrase("node%zu/%s %s;", host, port_at(host, port)->name,
                                                     fact_infos[rows[i / 2].fact].cause)
                                                  .text);
        assert_string_equal(findings_of(&hosts[host])->evidence, rows[i / 2].evidence);
    }
}

TEST(a_host_is_named_once_for_all_its_ports_even_under_other_names)
{
    make_fleet(true);
    put(&hosts[3].host, FACT_KERNEL, "5.15.0");
    for (size_t p = 0; p < PORTS; p++) {
        put(port_at(9, p), FACT_FIRMWARE, "28.39.1002");
        text_copy(port_at(9, p)->name, NAME_SIZE, phrase("ibp%zus0", p).text);
    }
    assert_string_equal(odd_among(HOSTS), "node3/ odd kernel;node9/ odd firmware;");
}

TEST(a_missing_card_does_not_shift_the_blame_to_the_other_ports)
{
    for (int shared = 0; shared < 2; shared++) {
        make_fleet(shared);
        buffer_drop(&hosts[5].ports, sizeof(struct facts));
        put(&hosts[5].host, FACT_PORTS, "7");
        assert_string_equal(odd_among(HOSTS), "node5/ odd number of ports;");
    }
}

TEST(a_port_that_most_hosts_leave_unused_is_no_fault)
{
    make_fleet(true);
    for (size_t h = 1; h < HOSTS; h++)
        put(port_at(h, 2), FACT_STATE, "down");
    assert_string_equal(odd_among(HOSTS), "");
}

TEST(of_two_hosts_the_worse_is_named_and_otherwise_neither_fails)
{
    make_fleet(true);
    put(port_at(0, 1), FACT_MTU, "1024");
    put(port_at(1, 2), FACT_STATE, "down");
    assert_string_equal(odd_among(2), "node0/mlx5_1 odd MTU;node1/mlx5_2 port down;");
    make_fleet(true);
    put(&hosts[0].host, FACT_KERNEL, "6.9.0");
    assert_string_equal(odd_among(2), "node0/ no majority;");
    assert_int_equal(tally_of(hosts, 2).counts[LEVEL_FAIL], 0);
}

static const char *missing(const char *text)
{
    struct facts expected;
    struct error error;

    expect_ok(expect_parse(text, &expected, &error), error);
    buffer_free(&hosts[0].findings);
    expect_judge(&hosts[0], &expected);
    return named_among(1);
}

TEST(ports_beyond_those_expected_may_be_of_another_kind)
{
    make_fleet(true);
    assert_string_equal(missing("ports=7,gbit=400"), "");
    assert_string_equal(missing("gbit=400"), "node0/mlx5_7 odd speed;");
    put(port_at(0, 3), FACT_STATE, "down");
    assert_string_equal(missing("ports=8"), "node0/mlx5_3 port down;");
    put(port_at(0, 7), FACT_LINK, "ib");
    put(port_at(0, 7), FACT_GBIT, "54.544");
    assert_string_equal(missing("gbit=56"), "");
    assert_string_equal(missing("gbit=100"), "node0/mlx5_7 odd speed;");
}

TEST(a_check_crosses_the_wire_whole_and_any_garbled_one_is_harmless)
{
    struct buffer wire = {0};
    struct error error;
    uint64_t seed = 7;

    make_fleet(true);
    missing("mtu=1024");
    host_check_encode(&wire, &hosts[0]);
    for (int round = 0; round < 300; round++) {
        struct host_check copy = {0};
        const bool ok = host_check_decode(buffer_bytes(&wire), &copy, &error);

        if (!round) {
            expect_ok(ok, error);
            assert_int_equal(port_count_of(&copy), PORTS);
            assert_string_equal(copy.host.values[FACT_KERNEL], "6.8.0");
            assert_string_equal(ports_of(&copy)[7].values[FACT_GBIT], "200");
            assert_string_equal(findings_of(&copy)[7].remedy, fact_infos[FACT_MTU].remedy);
        }
        assert_true(tally_of(&copy, 1).counts[LEVEL_FAIL] <= PORTS);
        host_check_free(&copy);
        wire.data[draw_below(&seed, (int64_t)wire.size)] = (uint8_t)draw(&seed);
    }
    buffer_free(&wire);
}

TEST(flow_control_is_judged_for_the_priority_that_the_traffic_takes)
{
    enum { THREE = 1 << 3, ALL = 0xff };
    static const struct {
        int64_t pfc, ecn, dscp;
        bool trusts_dscp, has_vlan, has_pause;
        const char *named;
    } rows[] = {
        {THREE, ALL, 26, true, .named = ""},
        {THREE, UNSET, UNSET, true, .named = ""},
        {THREE, ALL, 10, true, .named = "node0/ no flow control;"},
        {THREE, ALL, 26, false, .named = "node0/ DSCP not trusted;"},
        {THREE, ALL, 26, false, .has_vlan = true, .named = ""},
        {THREE, ALL - THREE, 26, true, .named = "node0/ no ECN;"},
        {0, UNSET, UNSET, false, .named = "node0/ no flow control;"},
        {0, UNSET, UNSET, false, .has_pause = true, .named = ""},
        {0, ALL, UNSET, true, .named = ""},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct netdev_qos qos = {
            rows[i].pfc, rows[i].ecn, rows[i].has_pause, rows[i].trusts_dscp, {[26] = 3, [10] = 1}};

        make_fleet(true);
        judge_qos(&(struct topic){hosts, "QoS", .part = "port"}, &qos, rows[i].has_vlan, rows[i].dscp);
        expect(!strcmp(named_among(1), rows[i].named), "row %zu names '%s'", i, named_among(1));
    }
}

/* Eight NICs, each behind a switch with its own GPU, and slower with any other. */
TEST(only_the_pairing_that_is_slower_than_its_like_is_named)
{
    static const struct port_facts port = {.line_mbit = 400000};
    static const struct gpu_facts gpu;
    struct loopback_pairing pairings[PORTS * PORTS];
    uint64_t seed = 3;

    for (size_t i = 0; i < COUNT_OF(pairings); i++) {
        const bool is_own = i / PORTS == i % PORTS;

        pairings[i] =
            (struct loopback_pairing){&port, &gpu, UNSET, is_own ? DISTANCE_SWITCH : DISTANCE_SYSTEM,
                                      (is_own ? 3.9 : 1.2) * (double)(97 + draw_below(&seed, 7))};
    }
    for (size_t i = 0; i < COUNT_OF(pairings); i++)
        assert_true(isnan(loopback_shortfall(pairings, COUNT_OF(pairings), i)));
    pairings[27].gbit_per_s = 200;
    for (size_t i = 0; i < COUNT_OF(pairings); i++)
        assert_int_equal(isnan(loopback_shortfall(pairings, COUNT_OF(pairings), i)) != 0, i != 27);
    expect_near(loopback_shortfall(pairings, COUNT_OF(pairings), 27), 390, 0.03);
}

RUN_CASES(CASE(hosts_that_are_alike_name_nobody), CASE(each_odd_fact_is_named_once_with_both_values),
          CASE(a_host_is_named_once_for_all_its_ports_even_under_other_names),
          CASE(a_missing_card_does_not_shift_the_blame_to_the_other_ports),
          CASE(a_port_that_most_hosts_leave_unused_is_no_fault),
          CASE(of_two_hosts_the_worse_is_named_and_otherwise_neither_fails),
          CASE(ports_beyond_those_expected_may_be_of_another_kind),
          CASE(a_check_crosses_the_wire_whole_and_any_garbled_one_is_harmless),
          CASE(flow_control_is_judged_for_the_priority_that_the_traffic_takes),
          CASE(only_the_pairing_that_is_slower_than_its_like_is_named))
