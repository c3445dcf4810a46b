/* A file of rows, as CSV or JSON, each on a line of its own: adds a row, revises verdicts, and tells what it
 * holds. */
#ifndef RESULTS_IO_ROW_FILE_H
#define RESULTS_IO_ROW_FILE_H

#include "results/columns.h"
#include "results/io/out_file.h"

/* What differs between CSV and JSON. A line has no line end. */
struct row_format {
    void (*add_line)(struct buffer *out, const struct row *row);
    void (*add_cell)(struct buffer *out, const struct column *column, const char *text);
    struct bytes (*find_cell)(struct bytes line, const struct column *column); /* NULL data if it has none */
    bool (*write_line)(struct out_file *file, struct bytes line,
                       struct error *error); /* an empty one starts the file */
};

/* The final verdict of a row that was saved before it was known. */
struct revision {
    size_t place; /* among the rows of its run, from 0 */
    bool is_knee;
    int64_t verdict;
    double ratio;
    const char *missed;
};

struct row_file {
    struct out_file file;
    const struct row_format *format;
    size_t rows; /* of this run */

    /* While verdicts may be revised. A pipe cannot be, so its lines wait in memory. */
    bool is_held;
    size_t first_held;
    int64_t held_from;
    struct buffer held_lines;
};

bool row_file_add(struct row_file *file, const struct row *row, struct error *error);

/* The rows from now on may be revised. */
void row_file_hold(struct row_file *file);

/* Ends the hold. The revisions are in the order of their places. */
bool row_file_revise(struct row_file *file, const char *run_id, const struct revision *revisions,
                     size_t count, struct error *error);

enum holding { HOLDS_NO_FIGURES, HOLDS_PART_OF_A_RUN, HOLDS_A_WHOLE_RUN, HOLDS_SEVERAL_RUNS };

/* Of the file as it was found. One that another program has saved again counts as whole. */
enum holding row_file_holding(const struct row_file *file);

#endif
