/* The thresholds that a user sets, as they are read and shown. results/thresholds.c judges rows by them. */
#ifndef CONFIG_BOUNDS_H
#define CONFIG_BOUNDS_H

#include "config/sweep.h"

enum percentile { PERCENTILE_50, PERCENTILE_99, PERCENTILE_999, PERCENTILE_COUNT };

extern const char *const percentile_options[PERCENTILE_COUNT];

/* For the classes of a mix that have this operation and, unless it is UNSET, this size. */
struct class_bound {
    int64_t op, size;
    int64_t max_latency[PERCENTILE_COUNT];
};

/* Each is 0 where none is set. */
struct thresholds {
    double min_gbit, min_line_percent;
    int64_t min_rate; /* in RATE_UNIT */
    int64_t max_latency[PERCENTILE_COUNT], max_errors;
    struct class_bound classes[MAX_CLASSES];
    size_t class_count;
    double tolerance;                                      /* of a mesh, in percent */
    bool has_min_gbit, has_max_errors, tolerance_is_given; /* 0 is a value for these three */
    bool strict;
    bool is_in_gate; /* another sweep of its plan has thresholds, so it too must be healthy */
};

bool thresholds_need_figures(const struct thresholds *thresholds);
bool thresholds_are_set(const struct thresholds *thresholds);

/* The value of --max-p99 and its like: TIME, OP[:SIZE]=TIME, or several with commas. */
bool thresholds_parse_latency(struct thresholds *thresholds, enum percentile percentile, const char *text,
                              struct error *error);

/* Refuses a bound for a class that some point of the sweep lacks. */
bool thresholds_fit_sweep(const struct thresholds *thresholds, const struct sweep *sweep,
                          struct error *error);

/* Such as "min-gbit 90%, strict". With leading dashes, a spreadsheet would take it for a formula. */
void thresholds_list(const struct thresholds *thresholds, char *text, size_t size);

static inline bool class_bound_names(const struct class_bound *bound, int64_t op, int64_t size)
{
    return bound->op == op && (bound->size == UNSET || bound->size == size);
}

#endif
