#include "points.h"

#include "config/negotiate.h"

#define AT(member) offsetof(struct capabilities, member)

struct row {
    enum link_layer link_layer;
    const char *asked, *wanted;
};

static struct capabilities ends[2];
static struct error error;

static void use_fabric(enum link_layer link_layer)
{
    ends[SIDE_CLIENT] = ends[SIDE_SERVER] = sample_device(link_layer);
}

static void expect_refusal(const char *asked, const char *reason)
{
    struct point point = point_of(asked);

    expect(!point_agree(&point, ends, &error) && error.status == STATUS_UNSUPPORTED, "%s", asked);
    expect_part(error.text, reason);
}

static void expect_choices(const char *asked, const char *choices)
{
    const struct point wanted = point_of(choices);
    struct point point = point_of(asked);

    expect(point_agree(&point, ends, &error), "%s: %s", asked, error.text);
    for (const struct setting *s = settings; s < settings + SETTING_COUNT; s++)
        expect(setting_get(s, &wanted) == UNSET || setting_get(s, &wanted) == setting_get(s, &point),
               "wrong %s for '%s': %s", s->name, asked, point_text(&point));
}

TEST(defaults_are_as_documented)
{
    static const struct row rows[] = {
        {LINK_LAYER_IB, "",
         "op=write transport=rc size=64k depth=128 duration=1 mtu=2k verbs=extended inline=0"},
        {LINK_LAYER_IB, "size=8", "batch=32 signal-every=32 inline=8 working-set=4k"},
        {LINK_LAYER_IB, "size=8 depth=16", "batch=4 signal-every=4"},
        {LINK_LAYER_IB, "op=read", "read-depth=16"},
        {LINK_LAYER_IB, "op=cmp-swap", "size=8"},
        {LINK_LAYER_IB, "size=1k rate=5k", "batch=1 signal-every=1 arrivals=even"},
        {LINK_LAYER_ROCE, "op=send", "rx-depth=512 rnr-timer=640us rnr-retry=7 qp-timeout=14"},
        {LINK_LAYER_ROCE, "op=send transport=ud", "size=2k"},
        {LINK_LAYER_ROCE, "test=lat", "op=send size=8 depth=1 batch=1 inline=8"},
        {LINK_LAYER_ROCE, "size=1k verify=1", "working-set=128k"},
        {LINK_LAYER_IWARP, "op=send size=8 rx-depth=8", "verbs=classic batch=2"},
        {LINK_LAYER_IWARP, "test=lat size=81", "inline=0"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        use_fabric(rows[i].link_layer);
        expect_choices(rows[i].asked, rows[i].wanted);
    }
}

TEST(defaults_suit_the_weaker_end)
{
    use_fabric(LINK_LAYER_ROCE);
    ends[SIDE_SERVER].mtu = 1024;
    ends[SIDE_SERVER].has_extended = false;
    ends[SIDE_SERVER].max_qp_rd_atom = 4;
    ends[SIDE_SERVER].gpu_memory = true;
    expect_choices("op=read", "mtu=1k verbs=classic read-depth=4");
    expect_choices("op=read reverse=1", "read-depth=16");
    expect_choices("size=8", "inline=0");
}

TEST(defaults_fit_a_small_device)
{
    use_fabric(LINK_LAYER_ROCE);
    ends[SIDE_SERVER].max_qp_wr = 256;
    expect_choices("op=send", "depth=64 rx-depth=256");
    ends[SIDE_SERVER].max_srq_wr = 100;
    expect_choices("op=send srq=1", "rx-depth=100");
    ends[SIDE_SERVER].max_cqe = 200;
    expect_choices("op=send", "rx-depth=200");
}

TEST(a_limit_is_named_with_both_numbers_and_its_end)
{
    static const struct {
        size_t offset;
        int64_t limit;
        const char *asked, *reason;
    } rows[] = {
        {AT(mtu), 512, "mtu=1k", "--mtu 1024 is above the limit of 512 on the server's nic0"},
        {AT(max_message), 100, "size=101", "--size 101 is above the limit of 100 on the server's"},
        {AT(max_qp_wr), 100, "depth=101 reverse=1", "--depth 101 is above the limit of 100 on the server's"},
        {AT(max_cqe), 100, "op=send rx-depth=101", "--rx-depth 101 is above the limit of 100"},
        {AT(max_srq_wr), 100, "op=send srq=1 rx-depth=101", "--rx-depth 101 is above the limit of 100"},
        {AT(max_qp_rd_atom), 4, "op=read read-depth=5", "--read-depth 5 is above the limit of 4"},
        {AT(max_inline), 32, "test=lat inline=33", "--inline 33 is above the limit of 32"},
        {AT(max_qp), 5, "qps=3 threads=2", "--threads 6 is above the limit of 5"},
        {AT(has_transport[TRANSPORT_UC]), 0, "transport=uc", "the server's nic0 has no UC"},
        {AT(has_transport[TRANSPORT_UD]), 0, "transport=ud op=send", "the server's nic0 has no UD"},
        {AT(has_atomics), 0, "op=fetch-add", "has no atomics"},
        {AT(has_extended), 0, "verbs=extended", "has no extended verbs"},
        {AT(max_srq_wr), 0, "op=send srq=1", "has no shared receive queues"},
        {AT(gpu_memory), 1, "test=lat op=write", "cannot poll GPU memory"},
        {AT(gpu_memory), 1, "inline=8", "cannot copy GPU memory inline"},
        {AT(link_layer), LINK_LAYER_IWARP, "", "can only reach another"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        use_fabric(LINK_LAYER_ROCE);
        memcpy((char *)&ends[SIDE_SERVER] + rows[i].offset, &rows[i].limit, sizeof rows[i].limit);
        expect_refusal(rows[i].asked, rows[i].reason);
    }
}

TEST(each_fabric_refuses_what_it_lacks)
{
    static const struct row rows[] = {
        {LINK_LAYER_IB, "tos=4", "use --sl"},
        {LINK_LAYER_IB, "transport=ud op=send size=2049", "one MTU, 2048 bytes"},
        {LINK_LAYER_IB, "verify=1 size=1k working-set=1k", "a --working-set of 128k"},
        {LINK_LAYER_ROCE, "sl=8", "0 to 7"},
        {LINK_LAYER_IWARP, "test=rnr", "iWARP has no RNR"},
        {LINK_LAYER_IWARP, "op=send rnr-retry=3", "iWARP has no RNR"},
        {LINK_LAYER_IWARP, "mtu=1k", "runs over TCP"},
        {LINK_LAYER_IWARP, "test=lat recv-delay=1ms", "would end an iWARP connection"},
        {LINK_LAYER_IWARP, "test=lat depth=8 rx-depth=7", "at least --depth"},
        {LINK_LAYER_IWARP, "op=send batch=8 rx-depth=8", "--batch 8 needs a larger --rx-depth than 8"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        use_fabric(rows[i].link_layer);
        expect_refusal(rows[i].asked, rows[i].wanted);
    }
}

/* Hands each of many random points that can be agreed to a check. */
static void check_agreed(void (*check)(const struct point *asked, const struct point *agreed))
{
    uint64_t seed = 1;
    int agreed = 0;

    for (int i = 0; i < 80000; i++) {
        const struct point asked = draw_point(&seed);
        struct point point = asked;

        draw_ends(&seed, ends);
        if (point_agree(&point, ends, &error)) {
            check(&asked, &point);
            agreed++;
        }
    }
    expect(agreed > 5000, "only %d points were agreed", agreed);
}

static void agrees_again(const struct point *asked, const struct point *agreed)
{
    struct point again = *agreed;

    expect(point_agree(&again, ends, &error), "%s: %s", point_text(asked), error.text);
    for (const struct setting *s = settings; s < settings + SETTING_COUNT; s++)
        expect(setting_get(s, &again) == setting_get(s, agreed), "%s moves: %s", s->name, point_text(asked));
}

static void crosses_the_wire(const struct point *asked, const struct point *agreed)
{
    struct buffer buffer = {0};
    struct point decoded;

    plan_encode(&buffer, agreed);
    const bool ok = plan_decode(buffer_bytes(&buffer), &decoded, &error);
    buffer_free(&buffer);
    expect(ok, "%s: %s", point_text(asked), error.text);
    for (const struct setting *s = settings; s < settings + SETTING_COUNT; s++)
        if (s->is_client_only)
            setting_put(s, &decoded, setting_get(s, agreed));
    assert_memory_equal(&decoded, agreed, sizeof decoded);
}

/* The working set and a transfer are whole messages, and no message is larger than its transfer. */
static bool is_rounded(const struct setting *s, const struct point *asked)
{
    if (s == SETTING_OF(size))
        return point_has_transfers(asked) && asked->size > asked->transfer;
    return s == SETTING_OF(working_set) || s == SETTING_OF(transfer);
}

static void keeps_what_was_asked(const struct point *asked, const struct point *agreed)
{
    for (const struct setting *s = settings; s < settings + SETTING_COUNT; s++)
        expect(is_rounded(s, asked) || setting_get(s, asked) == UNSET || setting_get(s, agreed) == UNSET ||
                   setting_get(s, agreed) == setting_get(s, asked),
               "%s changed: %s", s->name, point_text(asked));
}

TEST(an_agreed_point_agrees_to_itself)
{
    check_agreed(agrees_again);
}

TEST(a_server_can_decode_any_agreed_point)
{
    check_agreed(crosses_the_wire);
}

TEST(no_given_value_is_replaced)
{
    check_agreed(keeps_what_was_asked);
}

RUN_CASES(CASE(defaults_are_as_documented), CASE(defaults_suit_the_weaker_end),
          CASE(defaults_fit_a_small_device), CASE(a_limit_is_named_with_both_numbers_and_its_end),
          CASE(each_fabric_refuses_what_it_lacks), CASE(an_agreed_point_agrees_to_itself),
          CASE(a_server_can_decode_any_agreed_point), CASE(no_given_value_is_replaced))
