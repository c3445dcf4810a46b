#include "config/rnr_timer.h"

static const int32_t microseconds[RNR_CODES] = {
    655360, 10,    20,    30,    40,    60,     80,     120,    160,    240,    320,
    480,    640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
    20480,  30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
};

int64_t rnr_timer_ns(int64_t code)
{
    return microseconds[code % RNR_CODES] * MICROSECOND;
}

int64_t rnr_timer_code(int64_t ns)
{
    for (int64_t code = 0; code < RNR_CODES; code++)
        if (rnr_timer_ns(code) == ns)
            return code;
    return UNSET;
}
