/* Counts the verdicts of a run's points, and prints the misses and the last line, PASS or FAIL. */
#ifndef RESULTS_GATE_H
#define RESULTS_GATE_H

#include "run/test_sweep.h"

#include <stdio.h>

enum { LISTED_MISSES = 20 };

/* Points that have something in common, and the example that is shown for them. */
struct gate_remark {
    size_t count;
    double severity; /* of the example */
    char text[2 * ERROR_SIZE];
};

/* All zeros is a run without thresholds. A point counts once for each rail. */
struct gate {
    bool is_set; /* some test has a threshold */
    size_t passed, missed;
    struct gate_remark worst[LISTED_MISSES]; /* the first `missed` of them are in use, the worst first */

    /* What a PASS does not cover. */
    struct gate_remark unmeasured, lacking, lost, bad_repeats;
    char thresholds[THRESHOLDS_SIZE]; /* empty if the points differ in them */
};

/* Takes a point's judged summary row. Where says which point or rail it is, or is empty. */
void gate_add_point(struct gate *gate, const struct test_sweep *test, const struct row *row,
                    const char *where);

/* A verdict that is not a row's. The higher the severity of a miss, the earlier it is listed. */
void gate_add_pass(struct gate *gate, const char *thresholds);
void gate_add_miss(struct gate *gate, double severity, const char *where, const char *text);

void gate_print_misses(const struct gate *gate);

/* The trouble is what else fails the run, or NULL. Prints nothing for a run without thresholds. */
void gate_print_verdict(const struct gate *gate, FILE *out, const char *trouble);

#endif
