/* The table of tests: each is a set of defaults and presets, and a conclusion to draw. */
#ifndef CONFIG_TESTS_H
#define CONFIG_TESTS_H

#include "util/base.h"

/* These numbers cross the wire: add to the end only. */
enum test {
    TEST_BW,
    TEST_LAT,
    TEST_DEPTH,
    TEST_RNR,
    TEST_LOAD,
    TEST_PATHS,
    TEST_CONNECT,
    TEST_REGISTER,
    TEST_COUNT
};

/* A test without a conclusion of its own still names a cliff; see results/conclude/cliff.c. */
enum conclusion { CONCLUDE_NOTHING, CONCLUDE_KNEE, CONCLUDE_RNR, CONCLUDE_LOAD, CONCLUDE_PATHS };

/* Which figures the terminal's table shows. */
enum shown_figures { SHOW_RATES, SHOW_LATENCIES, SHOW_RNR_STALLS, SHOW_LOADED_LATENCIES, SHOW_SETUP_TIMES };

/* Values that a test sweeps, or fixes, unless the user gives the option. */
struct preset {
    const char *option, *values;
};

enum { MAX_PRESETS = 8 };

struct test_traits {
    const char *title;
    int64_t default_op, default_repeats;
    int64_t default_size, unpaced_depth; /* 0: the setting's own default */
    bool times_round_trips;              /* each message is answered before its slot is used again */
    bool is_about_bandwidth;             /* its first figure is Gbit/s, and not messages a second */
    bool aims_at_line_rate;              /* a rate well below the port's needs an explanation */
    enum conclusion conclusion;
    enum shown_figures shown;
    struct preset presets[MAX_PRESETS + 1]; /* ends with a NULL option */
    const char *const
        *only_settings; /* a test that moves no data lists those that apply to it; otherwise NULL */
};

extern const struct test_traits test_traits[TEST_COUNT];
extern const char *const test_names[TEST_COUNT + 1];

bool test_takes(enum test test, const char *option);

/* The values as a user would type them, or NULL. */
const char *test_preset(enum test test, const char *option);

#endif
