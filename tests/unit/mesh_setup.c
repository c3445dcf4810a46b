#include "check.h"

#include "cmd/mesh/rank_port.h"
#include "cmd/mesh/ranks.h"

static struct rdma_address address_on(const char *port, const char *address, bool active)
{
    struct rdma_address entry = {.active = active};

    assert_true(port_name_parse(port, &entry.port) && subnet_parse(address, &entry.subnet));
    return entry;
}

TEST(ranks_take_one_usable_port_after_another)
{
    const struct rdma_address list[] = {
        address_on("a:1", "192.0.2.1", true), address_on("b:1", "192.0.2.2", true),
        address_on("b:2", "192.0.2.3", true), address_on("a:1", "2001:db8::1", true),
        address_on("c:1", "fe80::1", true),   address_on("d:1", "192.0.2.4", false),
    };

    for (uint32_t rank = 0; rank < 7; rank++) {
        assert_ptr_equal(rank_port_pick(list, COUNT_OF(list), "", rank), &list[rank % 3]);
        assert_ptr_equal(rank_port_pick(list, COUNT_OF(list), "b", rank), &list[1 + rank % 2]);
        assert_ptr_equal(rank_port_pick(list, COUNT_OF(list), ":2", rank), &list[2]);
    }
    assert_null(rank_port_pick(list, COUNT_OF(list), "c", 0));
    assert_null(rank_port_pick(list, COUNT_OF(list), "d", 0));
}

TEST(with_tcp_they_take_infiniband_before_a_storage_port)
{
    const struct active_port list[] = {{{"a", 1}, false}, {{"b", 1}, true}, {{"c", 1}, true}};

    for (uint32_t rank = 0; rank < 4; rank++) {
        assert_ptr_equal(rank_port_pick_active(list, COUNT_OF(list), "", rank), &list[1 + rank % 2]);
        assert_ptr_equal(rank_port_pick_active(list, COUNT_OF(list), "a", rank), &list[0]);
        assert_ptr_equal(rank_port_pick_active(list, 1, "", rank), &list[0]);
    }
    assert_null(rank_port_pick_active(list, COUNT_OF(list), "d", 0));
}

static struct rank_table made_up(uint32_t ranks)
{
    struct rank_table table;
    struct error error;

    expect_ok(ranks_open(&table, ranks, &error), error);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        text_append(table.info[rank].host, NAME_SIZE, "node%u", rank % 512);
        text_append(table.info[rank].address, NAME_SIZE, "10.%u.%u.%u", rank / 512, rank % 512 / 128,
                    rank % 128);
    }
    return table;
}

static bool is_allowed(const char *subnets, const char *address)
{
    struct subnet caller, subnet;

    assert_true(subnet_parse(address, &caller));
    for (const char *item = subnets; *item; item += strspn(item, ",")) {
        const size_t length = strcspn(item, ",");

        assert_true(subnet_parse(phrase("%.*s", (int)length, item).text, &subnet));
        if (subnet_holds(&subnet, &caller.address))
            return true;
        item += length;
    }
    return false;
}

TEST(servers_accept_the_ranks_and_little_else)
{
    for (uint32_t ranks = 4; ranks <= 4096; ranks *= 32) {
        struct rank_table table = made_up(ranks);
        struct job_config config;

        ranks_subnets(&table, config.subnets, sizeof config.subnets);
        for (uint32_t rank = 0; rank < ranks; rank++)
            assert_true(is_allowed(config.subnets, table.info[rank].address));
        assert_false(is_allowed(config.subnets, ranks == 4 ? "10.0.0.4" : "10.0.0.200"));
        ranks_close(&table);
    }
}

TEST(ranks_are_grouped_by_host_and_must_agree)
{
    struct rank_table table = made_up(4096);
    struct error error;

    expect_ok(ranks_check(&table, &error), error);
    assert_int_equal(table.host_count, 512);
    assert_int_equal(table.hosts[4095], 511);
    assert_int_equal(table.ends[4095].rail, 7);
    table.info[600].fingerprint = 1;
    assert_false(ranks_check(&table, &error));
    expect_part(error.text, "node88/600 has other options");
    ranks_close(&table);
}

RUN_CASES(CASE(ranks_take_one_usable_port_after_another),
          CASE(with_tcp_they_take_infiniband_before_a_storage_port),
          CASE(servers_accept_the_ranks_and_little_else), CASE(ranks_are_grouped_by_host_and_must_agree))
