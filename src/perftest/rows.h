/* Prints the header and the rows of perftest's table. */
#ifndef PERFTEST_ROWS_H
#define PERFTEST_ROWS_H

#include "perftest/figures.h"

#include <stdio.h>

/* Each as perftest lays it out. The header has its rule above it. */
void rows_print_header(const struct invocation *invocation, FILE *out);
void rows_print(const struct invocation *invocation, const struct table_row *figures, FILE *out);
void rows_print_end(const struct invocation *invocation, FILE *out);

/* In nanoseconds. They may be left sorted. */
void rows_print_samples(const struct invocation *invocation, double *samples, size_t count, FILE *out);

/* The one number of --output. */
double rows_average(const struct invocation *invocation, const struct table_row *figures);

#endif
