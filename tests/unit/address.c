#include "check.h"

#include "util/address.h"

#include <arpa/inet.h>

/* Numeric, so that no name server is asked. */
static union address numeric(const char *text)
{
    struct address_list found;
    struct error error;

    expect_ok(address_lookup(text, 18615, &found, &error), error);
    assert_int_equal(found.count, 1);
    return found.addresses[0];
}

TEST(addresses_show_as_they_are)
{
    static const char *const rows[][2] = {
        {"192.0.2.1", "192.0.2.1 port 18615"},
        {"2001:DB8::1", "2001:db8::1 port 18615"},
        {"[2001:db8::1]", "2001:db8::1 port 18615"},
        {"::ffff:192.0.2.1", "192.0.2.1 port 18615"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const union address address = numeric(rows[i][0]);

        assert_string_equal(address_show(&address).text, rows[i][1]);
    }
}

TEST(a_mapped_peer_keeps_its_port)
{
    union address mapped = address_wildcard(AF_INET6, 4242);

    assert_int_equal(inet_pton(AF_INET6, "::ffff:198.51.100.7", &mapped.v6.sin6_addr), 1);
    const union address plain = address_from(&mapped.any);
    assert_int_equal(address_size(&plain), sizeof plain.v4);
    assert_string_equal(address_show(&plain).text, "198.51.100.7 port 4242");
}

TEST(subnets_end_at_their_last_bit)
{
    static const struct {
        const char *subnet, *inside, *outside;
    } rows[] = {
        {"192.0.2.0/24", "192.0.2.255", "192.0.3.0"},
        {"192.0.2.77/26", "192.0.2.127", "192.0.2.128"},
        {"192.0.2.1", "192.0.2.1", "192.0.2.0"},
        {"192.0.2.0/24", "::ffff:192.0.2.9", "c000:200::"},
        {"0.0.0.0/0", "203.0.113.1", "2001:db8::1"},
        {"::/0", "2001:db8::1", "203.0.113.1"},
        {"2001:db8::/33", "2001:db8:7fff::", "2001:db8:8000::"},
        {"2001:db8::1", "2001:db8::1", "2001:db8::"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const union address inside = numeric(rows[i].inside), outside = numeric(rows[i].outside);
        struct subnet subnet;

        expect(subnet_parse(rows[i].subnet, &subnet) && subnet_holds(&subnet, &inside) &&
                   !subnet_holds(&subnet, &outside),
               "%s", rows[i].subnet);
    }
}

TEST(bad_subnets_are_refused)
{
    static const char *const texts[] = {
        "",       "/8",           "192.0.2/24",    "192.0.2.0/", "192.0.2.0/33",
        "::/129", "192.0.2.0/-1", "192.0.2.0/8/8", "node1/8"};
    struct subnet subnet;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect(!subnet_parse(texts[i], &subnet), "'%s' was accepted", texts[i]);
}

TEST(a_mask_gives_the_length)
{
    const union address v4 = numeric("192.0.2.1"), v4_mask = numeric("255.255.240.0");
    const union address v6 = numeric("2001:db8::1"), v6_mask = numeric("ffff:ffff:ffff:fffe::");

    assert_int_equal(subnet_from(&v4.any, &v4_mask.any).bits, 20);
    assert_int_equal(subnet_from(&v6.any, &v6_mask.any).bits, 63);
}

RUN_CASES(CASE(addresses_show_as_they_are), CASE(a_mapped_peer_keeps_its_port),
          CASE(subnets_end_at_their_last_bit), CASE(bad_subnets_are_refused), CASE(a_mask_gives_the_length))
