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

enum setup_step {
    STEP_RESOLVE,
    STEP_ROUTE,
    STEP_CREATE,
    STEP_ESTABLISH,
    STEP_TEAR_DOWN,
    STEP_REGISTER,
    STEP_DEREGISTER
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
    struct preset
        meanings[MAX_PRESETS + 1]; /* likewise: for --help, where an option means something of its own */
    const char *only_settings;     /* the options of those that apply to it, between spaces; NULL for all */
    bool takes_one_rail, takes_one_qp;
    bool sweeps_flow_labels; /* a dead one is then a finding, and no failure of the run */

    /* A test that moves no data times each of its steps. */
    enum setup_step first_step;
    size_t step_count;
    bool opens_connections; /* through rdma_cm, to a server that may reject them */
    bool is_local;          /* the server has no part in it */
};

extern const struct test_traits test_traits[TEST_COUNT];
extern const char *const test_names[TEST_COUNT + 1];

bool test_takes(const struct test_traits *test, const char *option);

/* The values as a user would type them, or NULL. */
const char *test_preset(enum test test, const char *option);

#endif
