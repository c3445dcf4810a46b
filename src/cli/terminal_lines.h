/* The title, header and rows of the terminal's table. */
#ifndef CLI_TERMINAL_LINES_H
#define CLI_TERMINAL_LINES_H

#include "results/repeats.h"
#include "run/test_sweep.h"
#include "session/result.h"

#include <stdio.h>

/* What is measured, between which ends, and the settings that all the sweep's points share. */
void line_title(FILE *out, const struct test_sweep *test, const struct result *first, size_t rails);

void line_header(FILE *out, const struct test_sweep *test, size_t rails);

/* The summary is NULL for an interval. The line is not ended. */
void line_row(FILE *out, const struct test_sweep *test, size_t rails, const struct row *row,
              const struct summary *summary);

/* Ends the line of a QP's row. */
void line_name_qp(FILE *out, const struct row *row);

#endif
