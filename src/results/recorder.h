/*
 * Takes the rows of a live run or a mesh: judges each, writes it, combines the repeats, draws the
 * conclusions, and ends with the verdict and the exit status.
 *
 *     recorder_open
 *         recorder_begin_test
 *             recorder_add_row...  recorder_end_point      for each point
 *         recorder_end_test
 *     recorder_close
 */
#ifndef RESULTS_RECORDER_H
#define RESULTS_RECORDER_H

#include "config/test_sweep.h"
#include "results/conclude/conclude.h"
#include "results/gate.h"
#include "results/io/files.h"
#include "results/message_counts.h"
#include "results/repeats.h"

#include <stdio.h>

/* What is kept of a row until its verdict is final, beside its gate_row. */
struct open_row {
    size_t place;  /* in the files */
    size_t series; /* in the Prometheus file */
    bool waits_for_knee, is_typical, is_knee, is_revised;
};

/* The caller may set the first six members after recorder_open. */
struct recorder {
    int64_t planned; /* points of the whole run, once for each rail or path */
    void (*on_summary)(void *context, const struct summary *summary);
    void *context;
    const char *heading; /* for the message of the next failed row, as print_error_as takes it */
    bool cause_was_told; /* of the next failed row, so that it is not printed again */
    bool hides_verdict;  /* the caller prints the last line */

    struct files files;
    struct gate gate;
    LIST(struct open_row) open_rows;
    struct message_counts failures, refusals;
    FILE *out; /* where the run's table goes, and so its verdict */
    bool lacks_memory;

    /* Of the test in progress. */
    const struct test_sweep *test;
    enum row_kind whole; /* the kind of row that stands for a point: with several rails, the total */
    struct sweep_rows rows, block; /* for the conclusions, and for the knees that are not known yet */
    size_t block_points;
    struct intern_table summary_keys; /* an id is an index into the next */
    LIST(struct summary *) summaries;
};

/* Refuses what could not be written, before any file is touched. A failure is wrong usage. */
bool recorder_open(struct recorder *recorder, const struct file_names *names, struct error *error);

void recorder_begin_test(struct recorder *recorder, const struct test_sweep *test, bool has_totals);

/* Give it the point's number, the repeat and the rail or ranks. The histogram may be NULL. */
void recorder_add_row(struct recorder *recorder, struct row *row, const struct histogram *histogram);

/* After the last repeat: gives each rail's or path's summary to on_summary, and then those of the parts. */
void recorder_end_point(struct recorder *recorder);

/* What only the comparison of points can show. It gives a row's new verdict, or UNSET to leave it. */
typedef int64_t fault_finder(void *context, const struct gate_row *row, double *ratio, struct error *cause);

/*
 * The verdicts of a mesh's rows wait for this, which ends each of its points once all paths are in. The
 * finder may be NULL.
 */
void recorder_settle(struct recorder *recorder, fault_finder *finder, void *context);

/* Gives the conclusions, also from a test that was cut short. Free the answers. */
void recorder_end_test(struct recorder *recorder, struct answers *answers);

/* For a run that fails apart from any point. It prints the cause, and leaves it in the files as a failed row.
 */
void recorder_fail(struct recorder *recorder, const struct test_sweep *test, const char *host,
                   const struct error *cause);

/* False once a file cannot be written. */
bool recorder_can_write(const struct recorder *recorder);

/* Prints the failures, the misses and the last line. */
enum exit_code recorder_close(struct recorder *recorder);

#endif
