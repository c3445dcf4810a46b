/* The observer that prints a run on the terminal. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include "config/test_sweep.h"
#include "results/message_counts.h"
#include "results/repeats.h"
#include "session/observer.h"
#include "session/result.h"

#include <stdio.h>

/* The terminal's view of a test: a table that fills in as points end, then the notes and conclusions. */
struct terminal {
    FILE *out;
    const struct test_sweep *test;
    size_t rails;
    bool quiet; /* only the answer: the conclusion if the test has one, and else the table */
    bool has_title, has_header;
    struct message_counts notes;
    char last_reason[ERROR_SIZE];

    struct row worst_interval;
    struct histogram histogram; /* of a single latency point */
    struct point drawn;

    bool on_terminal, shows_progress;
    int64_t progress_at;
};

struct observer terminal_observer(struct terminal *terminal, FILE *out, bool quiet);

#endif
