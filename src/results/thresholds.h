/* Judges a row against --min-gbit, --min-rate, --max-p50, --max-p99, --max-errors and --strict. */
#ifndef RESULTS_THRESHOLDS_H
#define RESULTS_THRESHOLDS_H

#include "results/repeats.h"
#include "run/test_sweep.h"

bool thresholds_are_set(const struct thresholds *thresholds);

/* Such as "min-gbit 90%, strict". With leading dashes, a spreadsheet would take it for a formula. */
void thresholds_list(const struct thresholds *t, char *text, size_t size);

/*
 * Sets the row's verdict, missed, thresholds and threshold_ratio from its own figures. Each of these
 * functions does nothing if the test has no threshold.
 */
void thresholds_judge_row(const struct test_sweep *test, struct row *row);

/*
 * The same for a finished summary of judged rows: from its medians, or with --strict from its worst repeat.
 * If the medians pass and a repeat did not, the verdict is pass and missed describes that repeat.
 */
void thresholds_judge_summary(const struct test_sweep *test, struct summary *summary);

/* For a row of depth that is not at the knee: it fails if it was not measured, and else has no verdict. */
void thresholds_waive(const struct test_sweep *test, struct row *row);

/* What a threshold needs and the row lacks although it has traffic, or NULL. */
const char *thresholds_lacking_figure(const struct test_sweep *test, const struct row *row);

#endif
