#include "check.h"

#include "util/units.h"

struct reading {
    bool (*parse)(const char *text, int64_t *value);
    const char *text;
    int64_t value;
};

TEST(values_are_read_exactly)
{
    static const struct reading rows[] = {
        {parse_size, "0", 0},
        {parse_size, "4096", 4096},
        {parse_size, "4k", 4096},
        {parse_size, "4KiB", 4096},
        {parse_size, "4 kb", 4096},
        {parse_size, "1.5M", 3 * MIB / 2},
        {parse_size, "2g", 2 * GIB},
        {parse_size, "1T", KIB * GIB},
        {parse_count, "010", 10},
        {parse_count, "0x80", 128},
        {parse_count, "10k", 10000},
        {parse_count, "1e6", 1000000},
        {parse_count, "9007199254740993", INT64_C(9007199254740993)},
        {parse_duration, "2", 2 * SECOND},
        {parse_duration, ".1", 100 * MILLISECOND},
        {parse_duration, "7ns", 7},
        {parse_duration, "10\xc2\xb5s", 10 * MICROSECOND},
        {parse_duration, "0.64MS", 640 * MICROSECOND},
        {parse_duration, "2min", 120 * SECOND},
        {parse_duration, "30d", SECOND * 30 * 86400},
        {parse_rate, "0.5", RATE_UNIT / 2},
        {parse_rate, "200k", 200000 * RATE_UNIT},
        {parse_rate, "1M/s", 1000000 * RATE_UNIT},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int64_t value = UNSET;

        expect(rows[i].parse(rows[i].text, &value) && value == rows[i].value, "%s gave %" PRId64,
               rows[i].text, value);
    }
}

TEST(bad_values_are_refused)
{
    static const char *const texts[] = {"",    ".",   "-1",     "+1",    " 1",    "k",       "4x", "4kk",
                                        "nan", "inf", "1e9999", "1e300", "1.2.3", "1e-400x", "1,5"};
    int64_t value;
    double decimal;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect(!parse_size(texts[i], &value) && !parse_count(texts[i], &value) &&
                   !parse_duration(texts[i], &value) && !parse_rate(texts[i], &value),
               "'%s' was accepted", texts[i]);
    assert_false(parse_size("1.5", &value));
    assert_false(parse_duration("0.5ns", &value));
    assert_false(parse_size("8388608T", &value));
    assert_false(parse_decimal("1e999", &decimal));
    assert_false(parse_decimal("-1", &decimal));
    assert_false(parse_decimal("5%", &decimal));
    assert_true(parse_decimal("2.5", &decimal) && decimal == 2.5);
}

/* A tiny duration that became 0 would mean "for ever". */
TEST(a_tiny_value_is_not_zero)
{
    int64_t value;

    assert_false(parse_duration("1e-15", &value));
    assert_false(parse_size("0.0001", &value));
}

TEST(exact_forms_read_back)
{
    uint64_t seed = 1;

    for (int i = 0; i < 2000; i++) {
        const int64_t value = draw_below(&seed, 100000) << draw_below(&seed, 33);
        int64_t size = UNSET, duration = UNSET;

        expect(parse_size(show_size(value).text, &size) && size == value, "size %" PRId64, value);
        expect(parse_duration(show_duration(value).text, &duration) && duration == value, "time %" PRId64,
               value);
    }
    assert_string_equal(show_size(64 * KIB).text, "64k");
    assert_string_equal(show_size(1025).text, "1025");
    assert_string_equal(show_duration(655360 * MICROSECOND).text, "655.36ms");
}

TEST(rounded_forms_keep_three_digits)
{
    static const struct {
        struct phrase (*show)(double value);
        double value;
        const char *text;
    } rows[] = {
        {show_figure, 0, "0"},           {show_figure, 0.012345, "0.0123"}, {show_figure, 9.996, "10.0"},
        {show_figure, 99.96, "100"},     {show_figure, -1.234, "-1.23"},    {show_time, 999.4, "999 ns"},
        {show_time, 999.9, "1.00 us"},   {show_time, 5e7, "50.0 ms"},       {show_amount, 999.6, "1.00k"},
        {show_amount, 12.34e6, "12.3M"}, {show_bytes, 1023, "1023 bytes"},  {show_bytes, 1536, "1.5 KiB"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_string_equal(rows[i].show(rows[i].value).text, rows[i].text);
}

RUN_CASES(CASE(values_are_read_exactly), CASE(bad_values_are_refused), CASE(a_tiny_value_is_not_zero),
          CASE(exact_forms_read_back), CASE(rounded_forms_keep_three_digits))
