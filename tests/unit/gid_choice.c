/* Which pair of GIDs two ports take, from what each offers. */
#include "check.h"

#include "config/point.h"
#include "session/gid_choice.h"

#define DUAL                                                                                         \
    "3 v2 ::ffff:192.0.2.1;0 v1 fe80::1;1 v2 fe80::1;2 v1 ::ffff:192.0.2.1;5 v2 2001:db8:1::1;7 v2 " \
    "2001:db8:2::1;"
#define ONLY_IPV6 "3 v2 2001:db8:2::2;0 v1 fe80::2;1 v2 fe80::2;"

TEST(the_ends_take_a_network_that_both_have)
{
    static const struct {
        const char *client, *server;
        bool may_change;
        int indexes[2];
        const char *refusal;
    } rows[] = {
        {DUAL, ONLY_IPV6, true, {7, 3}, NULL},
        {ONLY_IPV6, DUAL, true, {3, 7}, NULL},
        {DUAL, DUAL, true, {3, 3}, NULL},
        {DUAL, "1 v2 fe80::2;0 v1 fe80::2;", true, {1, 1}, NULL},
        {"1 v2 fe80::2;", ONLY_IPV6, false, {1, 3}, NULL},
        {"1 v2 fe80::2;", DUAL, false, {0}, "fe80::2 (index 1) is link-local on RoCE v2"},
        {"2 v1 ::ffff:192.0.2.2;", DUAL, false, {0}, "IPv4 on RoCE v1"},
        {"3 v2 ::ffff:192.0.2.2;", ONLY_IPV6, true, {0}, "give both ports an address in one network"},
        {"999 v2 fe80::2;", DUAL, true, {0}, "no valid GID"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct gid_offers offers[2];
        struct gid_offer chosen[2];
        struct error error = {0};

        gid_offers_parse(rows[i].client, &offers[SIDE_CLIENT]);
        gid_offers_parse(rows[i].server, &offers[SIDE_SERVER]);
        assert_int_equal(gid_offers_match(offers, rows[i].may_change, chosen, &error), !rows[i].refusal);
        if (rows[i].refusal)
            expect_part(error.text, rows[i].refusal);
        else
            expect(chosen[0].index == rows[i].indexes[0] && chosen[1].index == rows[i].indexes[1], "row %zu",
                   i);
    }
}

RUN_CASES(CASE(the_ends_take_a_network_that_both_have))
