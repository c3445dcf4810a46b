/* Plants a bad link in a made-up leaf-spine fabric, and sees which link the routes name. */
#include "check.h"

#include "results/conclude/bad_links.h"

enum { LABELS = 32, SPINES = 4, BAD_SPINE = 2, HOPS = 3, TRIALS = 200 };

struct fabric {
    enum label_health fault; /* LABEL_GOOD for none */
    size_t direction, link;  /* link 1 leads to the spine, and link 2 away from it */
    bool is_symmetric, has_silent_spines, probes_show_nothing;
    bool answers_follow_flow; /* as in Linux, the far leaf hashes its answer as it would the opposite flow */
    bool is_dead_both_ways;
    bool has_lossy_cable;       /* that all share, and that loses so little that a label may be clean */
    bool has_stray_retransmits; /* in half of the good labels */
    bool has_talking_leaves;    /* behind silent spines */
    size_t labels;              /* 0 for all */
};

static char output[4096];

static struct phrase name_leaf(const char *address)
{
    return phrase("%s", strcmp(address, "10.1.1.1") ? "" : "leaf1");
}

/* As the routers answer: the sender's leaf, the spine, and the other leaf. */
static struct phrase address_of(size_t direction, int64_t spine, size_t hop)
{
    if (hop == 0)
        return phrase("10.1.%d.1", direction ? 3 : 1);
    return phrase("10.10%d.%d.%d", 1 + (int)((direction + hop + 1) % 2), (int)spine, hop == 1 ? 2 : 1);
}

static struct route route_through(const struct fabric *f, size_t direction, int64_t spine, uint64_t *seed)
{
    const bool is_bad = direction == f->direction && spine == BAD_SPINE;
    struct route route = {.count = HOPS};

    for (size_t i = 0; i < HOPS; i++) {
        const enum label_health fault =
            is_bad && i >= f->link && !f->probes_show_nothing ? f->fault : LABEL_GOOD;
        struct hop *hop = &route.hops[i];

        hop->sent = is_bad ? 300 : 1;
        if (fault == LABEL_DEAD || (i && f->has_silent_spines && !(i == 2 && f->has_talking_leaves))) {
            hop->lost = hop->sent;
            continue;
        }
        text_copy(hop->address, sizeof hop->address, address_of(direction, spine, i).text);
        hop->least_us = 100 + draw_below(seed, 400) + (fault == LABEL_SLOW ? 5000 : 0);
        for (int64_t probe = 0; probe < hop->sent && fault == LABEL_LOSSY; probe++)
            hop->lost += draw_below(seed, 100) < 2;
    }
    return route;
}

/* The first hop of that direction whose probe or answer meets the dead link, or HOPS. */
static size_t first_silent_hop(const struct fabric *f, size_t direction, const int64_t spines[2])
{
    const size_t link = direction == f->direction ? f->link : HOPS - f->link;
    const bool is_own_dead = direction == f->direction || f->is_dead_both_ways;
    const bool is_opposite_dead = direction != f->direction || f->is_dead_both_ways;

    if (spines[direction] == BAD_SPINE && (is_own_dead || link == 1))
        return link;
    return is_opposite_dead && spines[1 - direction] == BAD_SPINE ? 2 : HOPS;
}

static void lose_answers(const struct fabric *f, const int64_t spines[2], struct route routes[2])
{
    for (size_t direction = 0; direction < 2; direction++)
        for (size_t i = first_silent_hop(f, direction, spines); i < HOPS; i++)
            if (i == 2 || spines[direction] == BAD_SPINE)
                routes[direction].hops[i] = (struct hop){.sent = 3, .lost = 3};
}

static void examine(const struct fabric *f, uint64_t *seed)
{
    static struct route routes[LABELS][2];
    struct traced_label labels[LABELS];
    FILE *text = fmemopen(output, sizeof output, "w");

    for (size_t i = 0; i < LABELS; i++) {
        int64_t spines[2] = {1 + draw_below(seed, SPINES), 1 + draw_below(seed, SPINES)};

        if (f->is_symmetric)
            spines[1] = spines[0];
        for (size_t direction = 0; direction < 2; direction++)
            routes[i][direction] = route_through(f, direction, spines[direction], seed);
        if (f->answers_follow_flow)
            lose_answers(f, spines, routes[i]);
        const bool is_bad = spines[f->direction] == BAD_SPINE ||
                            (f->is_dead_both_ways && spines[1 - f->direction] == BAD_SPINE);
        labels[i] = (struct traced_label){.health = is_bad ? f->fault : LABEL_GOOD, .routes = routes[i]};
        if (f->has_stray_retransmits && !is_bad && i % 2)
            labels[i].health = LABEL_CLEARED;
        if (f->has_lossy_cable)
            labels[i].health =
                (enum label_health[]){LABEL_LOSSY, LABEL_CLEARED, LABEL_GOOD}[draw_below(seed, 7) / 3];
    }
    tell_bad_links(text, labels, f->labels ? f->labels : LABELS, name_leaf);
    fclose(text);
}

TEST(each_fault_is_named_at_each_link_in_19_of_20_trials)
{
    static const char *const titles[] = {
        [LABEL_DEAD] = "Dead", [LABEL_SLOW] = "Slow", [LABEL_LOSSY] = "Lossy"};
    /* By direction and link. Behind a dead link, the router is known by the address that the other direction
     * sees. */
    static const char *const ends[2][2][2] = {
        {{"10.1.1.1 (leaf1) to 10.101.2.2", "10.1.1.1 (leaf1) to 10.102.2.2"},
         {"10.101.2.2 to 10.102.2.1", "10.101.2.2 to 10.1.3.1"}},
        {{"10.1.3.1 to 10.102.2.2", "10.1.3.1 to 10.101.2.2"},
         {"10.102.2.2 to 10.101.2.1", "10.102.2.2 to 10.1.1.1 (leaf1)"}}};
    uint64_t seed = 1;

    for (enum label_health fault = LABEL_DEAD; fault <= LABEL_LOSSY; fault++)
        for (size_t place = 0; place < 8; place++) {
            const struct fabric f = {
                .fault = fault, .direction = place % 2, .link = 1 + place / 2 % 2, .is_symmetric = place / 4};
            const struct phrase finding = phrase("%s link: from %s, %s.", titles[fault],
                                                 ends[f.direction][f.link - 1][fault == LABEL_DEAD],
                                                 f.direction ? "reverse" : "forward");
            int named = 0;

            for (int trial = 0; trial < TRIALS; trial++) {
                examine(&f, &seed);
                named += !strncmp(output, finding.text, strlen(finding.text)) &&
                         !strstr(output + strlen(finding.text), "link");
            }
            expect(20 * named >= 19 * TRIALS, "'%s' in %d of %d trials; the last: %s", finding.text, named,
                   TRIALS, output);
        }
}

/* Whether a line that says "Dead link" has a router of another spine, or the leaf that is not on the link. */
static bool names_another_link(const struct fabric *f)
{
    const bool is_at_leaf1 = (f->link == 1) == !f->direction;

    for (const char *line = strstr(output, "Dead link"); line; line = strstr(line + 1, "Dead link")) {
        const char *end = strstr(line, ". "), *leaf = strstr(line, is_at_leaf1 ? "10.1.3.1" : "10.1.1.1");

        if (leaf && leaf < end)
            return true;
        for (const char *at = strstr(line, "10.10"); at && at < end; at = strstr(at + 1, "10.10"))
            if (at[strlen("10.10N.")] != '0' + BAD_SPINE)
                return true;
    }
    return false;
}

TEST(answers_that_a_dead_link_takes_do_not_move_the_blame)
{
    uint64_t seed = 5;

    for (size_t place = 0; place < 16; place++) {
        const struct fabric f = {.fault = LABEL_DEAD,
                                 .direction = place % 2,
                                 .link = 1 + place / 2 % 2,
                                 .is_symmetric = place / 4 % 2,
                                 .is_dead_both_ways = place / 8,
                                 .answers_follow_flow = true,
                                 .labels = 24};
        int named = 0;

        for (int trial = 0; trial < TRIALS; trial++) {
            examine(&f, &seed);
            expect(!names_another_link(&f), "at place %zu: %s", place, output);
            named += strstr(output, "Dead link") && !strstr(output, "fits") &&
                     !strstr(output, "Cannot tell") && !strstr(output, "does not answer");
        }
        expect(20 * named >= 19 * TRIALS, "place %zu: in %d of %d trials", place, named, TRIALS);
    }
}

TEST(a_healthy_fabric_has_only_its_paths_counted)
{
    uint64_t seed = 2;

    examine(&(struct fabric){0}, &seed);
    assert_string_equal(output, "The labels took 4 distinct paths forward and 4 in reverse. Were there one "
                                "more, they would miss it with a chance of under 0.1%.\n");
}

TEST(two_links_that_the_probes_do_not_tell_apart_are_both_named)
{
    uint64_t seed = 3;

    examine(&(struct fabric){.fault = LABEL_SLOW, .link = 1, .probes_show_nothing = true}, &seed);
    expect_part(output, "The evidence fits 2 links, of which one is slow: from 10.1.1.1 (leaf1) to "
                        "10.101.2.2, forward; or from 10.101.2.2 to 10.102.2.1, forward.");
}

TEST(silent_routers_name_no_link)
{
    uint64_t seed = 4;

    for (enum label_health fault = LABEL_DEAD; fault <= LABEL_LOSSY; fault++) {
        examine(&(struct fabric){.fault = fault, .link = 1, .has_silent_spines = true}, &seed);
        expect_part(output, "Cannot tell which link");
        expect_part(output, "Routers answered for 64 of 192 hops");
        assert_null(strstr(output, "link:"));
    }
}

TEST(a_dead_link_beside_a_silent_router_is_not_placed)
{
    uint64_t seed = 6;

    examine(
        &(struct fabric){
            .fault = LABEL_DEAD, .link = 2, .has_silent_spines = true, .has_talking_leaves = true},
        &seed);
    expect_part(output, "Cannot tell which link");
    assert_null(strstr(output, "a router that does not answer"));
}

TEST(slight_loss_on_a_cable_is_not_put_on_a_link_between_switches)
{
    uint64_t seed = 7;
    int blamed = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        examine(&(struct fabric){.has_lossy_cable = true, .labels = 16}, &seed);
        blamed += strstr(output, "link:") || strstr(output, "fits");
    }
    assert_in_range(blamed, 0, TRIALS / 20);
    expect_part(output, "such as a host's cable");
}

TEST(lost_probes_name_a_link_despite_stray_retransmissions_elsewhere)
{
    uint64_t seed = 8;
    int named = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        examine(&(struct fabric){.fault = LABEL_LOSSY, .link = 1, .has_stray_retransmits = true}, &seed);
        named += strstr(output, "Lossy link: from 10.1.1.1 (leaf1) to 10.101.2.2, forward") != NULL;
    }
    assert_in_range(named, TRIALS * 19 / 20, TRIALS);
}

TEST(a_report_reads_back_and_adds_up)
{
    const struct route_report report = {"192.0.2.1 * 2001:db8::1 <b>", "50 * 70 x", "0/3 3/3 1/3 9/1", UNSET,
                                        UNSET};
    struct route_report again = ROUTE_UNKNOWN;
    struct route route = {0};

    route_add_report(&route, &report);
    route_add_report(&route, &report);
    route_describe(&route, &again);
    assert_string_equal(again.hops, "192.0.2.1 * 2001:db8::1 *");
    assert_string_equal(again.hop_us, "50 * 70 *");
    assert_string_equal(again.hop_lost, "0/6 6/6 2/6 2/2");
}

RUN_CASES(CASE(each_fault_is_named_at_each_link_in_19_of_20_trials),
          CASE(answers_that_a_dead_link_takes_do_not_move_the_blame),
          CASE(a_healthy_fabric_has_only_its_paths_counted),
          CASE(two_links_that_the_probes_do_not_tell_apart_are_both_named), CASE(silent_routers_name_no_link),
          CASE(a_dead_link_beside_a_silent_router_is_not_placed),
          CASE(slight_loss_on_a_cable_is_not_put_on_a_link_between_switches),
          CASE(lost_probes_name_a_link_despite_stray_retransmissions_elsewhere),
          CASE(a_report_reads_back_and_adds_up))
