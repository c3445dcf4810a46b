/* One test's sweep: its presets, its points and their names. */
#ifndef CONFIG_TEST_SWEEP_H
#define CONFIG_TEST_SWEEP_H

#include "config/bounds.h"
#include "config/capabilities.h"
#include "config/sweep.h"

enum { MAX_REPEATS = 100000, LOAD_STEPS = 10, DEFAULT_FLOWS = 64, MAX_FLOWS = 16383 };

/* With --precision: the repeats before the first look, and the most unless --repeat says otherwise. */
enum { FEWEST_FOR_PRECISION = 3, REPEATS_FOR_PRECISION = 30 };

struct searcher;

/* One sweep of one test. */
struct test_sweep {
    enum test kind;
    char name[NAME_SIZE], label[LABEL_SIZE];
    struct sweep sweep;
    int64_t repeat, interval; /* UNSET: the test's own, and none */
    double precision;         /* percent, or 0: the repeats end once the mean is known that closely */
    int64_t flows;            /* of paths; 0 for the default */
    struct thresholds thresholds;

    bool is_searched; /* its axes are values to choose from, and not all their combinations are run */
    const struct searcher *searcher; /* see run/runner.h */
    bool accepts_read_back;          /* see struct run_options */
};

/* Gives the setting these values, unless the user has given it any. */
bool test_sweep_add_preset(struct test_sweep *test, const struct setting *setting, const char *values,
                           struct error *error);

/* Adds the test's presets, and refuses a sweep that is too large or could run on no device. */
bool test_sweep_finalize(struct test_sweep *test, struct error *error);

/* Keeps the presets within what the two ends can do. */
void test_sweep_fit_devices(struct test_sweep *test, const struct capabilities ends[2]);

/* A load test without --rate runs each combination unpaced, and then at steps of that peak. */
bool test_sweep_seeks_peak(const struct test_sweep *test);
bool test_sweep_is_endless(const struct test_sweep *test);
size_t test_sweep_size(const struct test_sweep *test);

/* The peak is in messages a second. */
struct point test_sweep_point(const struct test_sweep *test, size_t index, double peak);

/* Whether the sweep's points differ in a setting. */
bool test_sweep_varies(const struct test_sweep *test, const struct setting *setting);

struct description {
    char text[2 * NAME_SIZE];
};

/* The settings that tell a point from the others, leaving out those from the given one on, if any. */
struct description test_sweep_describe(const struct test_sweep *test, const struct point *point,
                                       const struct setting *without);

/* For a message: the sweep's name, those settings and the rail, or as much as there is of them. */
struct description test_sweep_locate(const struct test_sweep *test, const struct point *point,
                                     const char *rail);

/* One run of it, warm-up included, or UNSET if it is counted or endless. */
int64_t point_planned_time(const struct point *point);

/* Likewise for every run of a sweep. */
int64_t test_sweep_planned_time(const struct test_sweep *test);

/* Whether any of its points is reversed or goes both ways. */
bool test_sweep_server_posts(const struct test_sweep *test);

#endif
