#include "check.h"

#include "config/settings.h"

TEST(every_member_has_one_row_name_and_letter)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        expect(settings[i].name, "row %zu is empty", i);
        assert_ptr_equal(setting_named(settings[i].name), &settings[i]);
        assert_int_equal(settings[i].offset, i * sizeof(int64_t));
        for (size_t k = 0; k < i; k++)
            expect(!settings[i].letter || settings[i].letter != settings[k].letter, "%s", settings[i].name);
        if (settings[i].kind == VALUE_WORD)
            assert_true(settings[i].words[settings[i].max] && !settings[i].words[settings[i].max + 1]);
    }
    assert_null(setting_named("colour"));
}

TEST(bounds_read_back_as_shown_and_hold)
{
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        const int64_t bounds[] = {setting->min, setting->max};
        struct error error;
        int64_t value;

        for (size_t i = 0; i < 2 && setting->kind != VALUE_RNR_TIMER && setting->kind != VALUE_MIX; i++) {
            expect_ok(setting_parse(setting, setting_show(setting, bounds[i]).text, &value, &error), error);
            assert_int_equal(value, bounds[i]);
        }
        assert_false(setting_allows(setting, setting->min - 1, &error));
        assert_false(setting_allows(setting, setting->max + 1, &error));
        expect_part(error.text, setting->name);
    }
}

TEST(values_are_read_in_any_letter_case)
{
    static const struct {
        const char *name, *text;
        int64_t value;
    } rows[] = {
        {"op", "Write-IMM", OP_WRITE_IMM},
        {"transport", "UD", TRANSPORT_UD},
        {"srq", "Yes", 1},
        {"srq", "OFF", 0},
        {"depth", "1k", 1024},
        {"iters", "1K", 1000},
        {"tos", "0x68", 104},
        {"duration", "Forever", FOREVER},
        {"rnr-retry", "Unlimited", 7},
        {"rnr-timer", "CODE:0", 655360 * MICROSECOND},
        {"rnr-timer", "0.64ms", 640 * MICROSECOND},
        {"rate", "2.5k", 2500000},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error;
        int64_t value;

        expect_ok(setting_parse(setting_named(rows[i].name), rows[i].text, &value, &error), error);
        assert_int_equal(value, rows[i].value);
    }
}

TEST(a_refusal_says_what_would_do)
{
    static const char *const rows[][3] = {
        {"op", "wirte",
         "one of: send send-imm write write-imm read fetch-add cmp-swap io-read io-write mix io-mix; not "
         "'wirte'"},
        {"size", "3G", "--size takes 0 to 2G, not 3G"},
        {"size", "big", "a size such as"},
        {"depth", "0", "--depth takes 1 to 1048576, not 0"},
        {"mtu", "1500", "256, 512, 1024, 2048 or 4096, not 1500"},
        {"srq", "2", "0 or 1"},
        {"rnr-timer", "1ms", "the nearest are 960us and 1.28ms"},
        {"rnr-timer", "0", "the nearest are 10us and 20us"},
        {"rnr-timer", "12", "the nearest are 491.52ms and 655.36ms"},
        {"rnr-timer", "code:32", "code:0 to code:31"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error = {0};
        int64_t value;

        assert_false(setting_parse(setting_named(rows[i][0]), rows[i][1], &value, &error));
        expect_part(error.text, rows[i][2]);
    }
}

RUN_CASES(CASE(every_member_has_one_row_name_and_letter), CASE(bounds_read_back_as_shown_and_hold),
          CASE(values_are_read_in_any_letter_case), CASE(a_refusal_says_what_would_do))
