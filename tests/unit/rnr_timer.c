#include "check.h"

#include "config/point.h"

TEST(codes_follow_the_infiniband_table)
{
    static const int64_t us[] = {10,    20,    30,     40,     60,     80,     120,   160,
                                 240,   320,   480,    640,    960,    1280,   1920,  2560,
                                 3840,  5120,  7680,   10240,  15360,  20480,  30720, 40960,
                                 61440, 81920, 122880, 163840, 245760, 327680, 491520};

    assert_int_equal(COUNT_OF(us), RNR_CODES - 1);
    for (int64_t code = 1; code < RNR_CODES; code++) {
        assert_int_equal(rnr_timer_ns(code), us[code - 1] * MICROSECOND);
        assert_int_equal(rnr_timer_code(us[code - 1] * MICROSECOND), code);
    }
}

TEST(code_zero_is_the_longest_wait)
{
    assert_int_equal(rnr_timer_ns(0), 655360 * MICROSECOND);
    assert_int_equal(rnr_timer_ns(RNR_CODES), 655360 * MICROSECOND);
    assert_int_equal(rnr_timer_code(655360 * MICROSECOND), 0);
    assert_int_equal(rnr_timer_code(0), UNSET);
    assert_int_equal(rnr_timer_code(MILLISECOND), UNSET);
}

RUN_CASES(CASE(codes_follow_the_infiniband_table), CASE(code_zero_is_the_longest_wait))
