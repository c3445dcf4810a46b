#include "config/tests.h"

#include "config/point.h"
#include "util/text.h"

#include <string.h>

const char *const test_names[TEST_COUNT + 1] = {"bw",   "lat",   "depth",   "rnr",
                                                "load", "paths", "connect", "register"};

/* clang-format off */
const struct test_traits test_traits[TEST_COUNT] = {
    [TEST_BW] = {
        .title = "Bandwidth", .default_op = OP_WRITE, .default_repeats = 1,
        .is_about_bandwidth = true, .aims_at_line_rate = true, .shown = SHOW_RATES,
    },
    [TEST_LAT] = {
        .title = "Round-trip latency", .default_op = OP_SEND, .default_repeats = 1,
        .default_size = 8, .unpaced_depth = 1, .times_round_trips = true, .shown = SHOW_LATENCIES,
    },
    [TEST_DEPTH] = {
        .title = "Queue depth", .default_op = OP_WRITE, .default_repeats = 3,
        .is_about_bandwidth = true, .conclusion = CONCLUDE_KNEE, .shown = SHOW_RATES,
        .presets = {{"depth", "1..1024"}, {"batch", "1"}, {"signal-every", "1"}},
        .meanings = {
            {"min-gbit", "exit 3 if the knee is below this many Gbit/s, or percent of the line rate"},
            {"min-rate", "exit 3 if the knee is below this many messages a second"},
            {"max-p99", "exit 3 if the 99th percentile at the knee is above this"},
        },
    },
    [TEST_RNR] = {
        .title = "RNR", .default_op = OP_SEND, .default_repeats = 1, .default_size = 8,
        .conclusion = CONCLUDE_RNR, .shown = SHOW_RNR_STALLS,
        .presets = {
            {"rx-depth", "1,4,16,64,256,1024,4096"}, {"rnr-timer", "10us,640us,10.24ms,655.36ms"},
            {"recv-delay", "100us"}, {"batch", "1"}, {"signal-every", "1"}, {"duration", "0.5s"},
            {"warmup", "0"}, /* RNR stalls in a warm-up would be long, and not counted */
        },
    },
    [TEST_LOAD] = {
        .title = "Latency under load", .default_op = OP_SEND, .default_repeats = 1,
        .times_round_trips = true, .conclusion = CONCLUDE_LOAD, .shown = SHOW_LOADED_LATENCIES,
        .meanings = {{"max-p99", "find the highest load whose 99th percentile is within this; exit 3 if any is above"}},
    },
    [TEST_PATHS] = {
        .title = "Equal-cost paths", .default_op = OP_WRITE, .default_repeats = 1,
        .is_about_bandwidth = true, .conclusion = CONCLUDE_PATHS, .shown = SHOW_RATES,
        .takes_one_rail = true, .takes_one_qp = true, .sweeps_flow_labels = true,
        .presets = {{"bidirectional", "1"}, {"depth", "16"}, {"duration", "0.1s"}, {"warmup", "10ms"}},
    },
    [TEST_CONNECT] = {
        .title = "Connections", .default_op = UNSET, .default_repeats = 1, .unpaced_depth = 1,
        .shown = SHOW_SETUP_TIMES, .only_settings = "test depth iters duration",
        .takes_one_rail = true, .opens_connections = true,
        .meanings = {
            {"depth", "connections being made at once"}, {"iters", "make this many connections, in place of --duration"},
            {"min-rate", "exit 3 below this many connections a second"},
            {"max-p99", "exit 3 if the 99th percentile of the time to connect is above this"},
        },
        .first_step = STEP_RESOLVE, .step_count = STEP_TEAR_DOWN - STEP_RESOLVE + 1,
    },
    [TEST_REGISTER] = {
        .title = "Memory registration", .default_op = UNSET, .default_repeats = 1, .default_size = 64 * KIB,
        .shown = SHOW_SETUP_TIMES, .only_settings = "test size hugepages odp data-direct iters duration",
        .takes_one_rail = true, .is_local = true,
        .meanings = {
            {"size", "bytes in the buffer"}, {"iters", "register this many times, in place of --duration"},
            {"min-rate", "exit 3 below this many registrations a second"},
        },
        .first_step = STEP_REGISTER, .step_count = STEP_DEREGISTER - STEP_REGISTER + 1,
        .presets = {{"size", "4k,64k,1M,16M"}, {"duration", "0.2s"}},
    },
};
/* clang-format on */

const char *test_preset(enum test test, const char *option)
{
    for (const struct preset *preset = test_traits[test].presets; preset->option; preset++)
        if (!strcmp(preset->option, option))
            return preset->values;
    return NULL;
}

bool test_takes(const struct test_traits *test, const char *option)
{
    return !test->only_settings || text_has_word(test->only_settings, option);
}
