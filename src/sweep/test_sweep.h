#ifndef SWEEP_TEST_SWEEP_H
#define SWEEP_TEST_SWEEP_H

#include "config/capabilities.h"
#include "config/sweep.h"
#include "output/row.h"

enum { MAX_REPEATS = 100000, LOAD_STEPS = 10 };

/* Each is 0 where none is set. */
struct thresholds {
    double min_gbit, min_line_percent;
    int64_t max_p99;
};

struct session;

/* One sweep of one test. */
struct study {
    enum test test;
    char name[NAME_SIZE], label[LABEL_SIZE];
    struct sweep sweep;
    int64_t repeat, interval; /* UNSET: the test's own, and none */
    struct thresholds thresholds;

    /* See struct trial_hooks. */
    bool accepts_read_back;
    bool (*adapt)(void *context, const struct session *session, struct point *point, struct error *error);
    void *context;
};

/* Adds the test's presets, and refuses a study that is too large or could run on no device. */
bool study_settle(struct study *study, struct error *error);

/* Keeps the presets within what the two ends can do. */
void study_fit(struct study *study, const struct capabilities ends[2]);

/* A load study without --rate runs each combination unpaced, and then at steps of that peak. */
bool study_seeks_peak(const struct study *study);
size_t study_size(const struct study *study);

/* The peak is in messages a second. */
struct point study_point(const struct study *study, size_t index, double peak);

/* Whether the study's points differ in a setting. */
bool study_varies(const struct study *study, const struct setting *setting);

struct description {
    char text[2 * NAME_SIZE];
};

/* The settings that tell a point from the others, leaving out those from the given one on, if any. */
struct description study_describe(const struct study *study, const struct point *point,
                                  const struct setting *without);

/* For a message: the study's name, those settings and the rail, or as much as there is of them. */
struct description study_locate(const struct study *study, const struct point *point, const char *rail);

/* One run of it, warm-up included, or UNSET if it is counted or endless. */
int64_t point_planned_time(const struct point *point);

/* Likewise for every run of a study. */
int64_t study_planned_time(const struct study *study);

#endif
