#include "check.h"

#include "config/sweep.h"

static struct sweep sweep;
static struct error error;

static bool parse(const char *name, const char *text)
{
    return sweep_parse(&sweep, setting_named(name), text, &error);
}

static struct phrase values_of(const char *name)
{
    const struct setting *setting = setting_named(name);
    const struct axis *axis = sweep_axis(&sweep, setting);
    struct phrase list = {""};

    for (size_t i = 0; i < axis->count; i++)
        text_append(list.text, sizeof list.text, "%s%s", i ? " " : "",
                    setting_show(setting, axis->values[i]).text);
    return list;
}

TEST(lists_and_ranges_expand)
{
    static const char *const rows[][3] = {
        {"size", "4K", "4k"},
        {"size", "16, 1 ,4k", "16 1 4k"},
        {"size", "0..8", "0 1 2 4 8"},
        {"size", "3..20", "3 6 12"},
        {"size", "512M..2g", "512M 1G 2G"},
        {"size", "0..35+10,1k .. 2k", "0 10 20 30 1k 2k"},
        {"depth", "7..7", "7"},
        {"mtu", "256..4k", "256 512 1k 2k 4k"},
        {"op", "READ,Send", "read send"},
        {"op", "write..read", "write write-imm read"},
        {"transport", "All", "rc uc ud"},
        {"srq", "0,1", "0 1"},
        {"recv-delay", "0..4us", "0 1us 2us 4us"},
        {"warmup", "0.5..1.5+0.5", "500ms 1s 1.5s"},
        {"rate", "0.5..2", "0.5 1 2"},
        {"rnr-timer", "30us..code:6", "30us 40us 60us 80us"},
        {"rnr-timer", "code:30..code:0", "327.68ms 491.52ms 655.36ms"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        expect_ok(parse(rows[i][0], rows[i][1]), error);
        assert_string_equal(values_of(rows[i][0]).text, rows[i][2]);
    }
    sweep_free(&sweep);
}

TEST(mistakes_are_named)
{
    static const char *const rows[][3] = {
        {"size", "", "not ''"},
        {"size", "1,,2", "not ''"},
        {"size", "1..", "not ''"},
        {"size", "8..2", "8..2 runs backwards"},
        {"size", "1..8+0", "cannot be 0"},
        {"size", "1..4G", "not 4G"},
        {"size", "all", "not 'all'"},
        {"iters", "10,000", "a comma separates values"},
        {"mtu", "256..1k+256", "not 768"},
        {"op", "send..read+1", "no step"},
        {"rnr-timer", "10us..1ms", "not in the timer table"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        expect(!parse(rows[i][0], rows[i][1]), "'%s' was accepted", rows[i][1]);
        expect_part(error.text, rows[i][2]);
    }
    sweep_free(&sweep);
}

TEST(points_are_the_cross_product)
{
    assert_int_equal(sweep_count(&sweep), 1);
    assert_true(parse("depth", "1..4") && parse("op", "send,read"));
    assert_true(sweep_set(&sweep, SETTING_OF(size), 64, &error));
    assert_int_equal(sweep_count(&sweep), 6);
    for (size_t i = 0; i < 6; i++) {
        struct point wanted = point_unset();
        const struct point got = sweep_point(&sweep, i);

        wanted.op = i < 3 ? OP_SEND : OP_READ;
        wanted.depth = 1 << i % 3;
        wanted.size = 64;
        assert_memory_equal(&got, &wanted, sizeof got);
    }
    sweep_free(&sweep);
}

TEST(a_sweep_ends_at_100000_points)
{
    assert_false(parse("size", "0..100000+1"));
    expect_part(error.text, "more than 100000 values");
    assert_true(parse("size", "1..100000+1"));
    assert_int_equal(sweep_count(&sweep), 100000);
    assert_true(parse("size", "1..65536+1") && parse("depth", "1..65536+1") && parse("qps", "1..65536+1") &&
                parse("batch", "1..65536+1"));
    assert_int_equal(sweep_count(&sweep), MAX_POINTS + 1);
    sweep_free(&sweep);
}

TEST(only_a_preset_shrinks_to_the_device)
{
    assert_true(parse("depth", "2..16"));
    sweep_limit(&sweep, SETTING_OF(depth), 4);
    assert_string_equal(values_of("depth").text, "2 4 8 16");
    sweep.axes[SETTING_OF(depth) - settings].preset = true;
    sweep_limit(&sweep, SETTING_OF(depth), 4);
    assert_string_equal(values_of("depth").text, "2 4");
    sweep_limit(&sweep, SETTING_OF(depth), 1);
    assert_string_equal(values_of("depth").text, "2");
    sweep_free(&sweep);
}

RUN_CASES(CASE(lists_and_ranges_expand), CASE(mistakes_are_named), CASE(points_are_the_cross_product),
          CASE(a_sweep_ends_at_100000_points), CASE(only_a_preset_shrinks_to_the_device))
