/* The report command: one HTML page from result files. */
#ifndef CMD_REPORT_REPORT_H
#define CMD_REPORT_REPORT_H

#include "util/error.h"

/* An html_path of "-" is standard output. Leaves error->status set when there is something to tell. */
enum exit_code report_run(const char *const *paths, size_t count, const char *html_path, struct error *error);

/* The verdict of a command that knows more than its rows do, and the list that goes with it. */
struct page_table {
    const char *verdict;
    bool is_alarm;
    const char *const *headings, *const *cells; /* the cells row by row */
    size_t columns, rows;
};

/* The page of one file, which may hold no row, with the table first. */
enum exit_code report_with_table(const char *csv, const struct page_table *table, const char *html_path,
                                 struct error *error);

#endif
