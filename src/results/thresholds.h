/* Judges one row against the thresholds. Every verdict of a run, a file or a page starts here. */
#ifndef RESULTS_THRESHOLDS_H
#define RESULTS_THRESHOLDS_H

#include "config/test_sweep.h"
#include "results/row.h"

/*
 * Sets the row's verdict, missed, thresholds and threshold_ratio. It does nothing if the test has no
 * threshold, or none for this kind of row.
 */
void thresholds_judge(const struct test_sweep *test, struct row *row);

/* The same without the bounds on rate and latency, for a row to which those may turn out not to apply. */
void thresholds_judge_health(const struct test_sweep *test, struct row *row);

/* Does this judged row's miss fail its point, however the other repeats went? It reads only the columns. */
bool thresholds_miss_decides(const struct row *row);

/* The --tolerance of a mesh, from the column thresholds; or NAN. */
double thresholds_tolerance(const char *list);

#endif
