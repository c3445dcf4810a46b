/* The answers that a report opens with. */
#ifndef CMD_REPORT_ANSWERS_H
#define CMD_REPORT_ANSWERS_H

#include "cmd/report/report.h"
#include "cmd/report/section.h"
#include "results/gate.h"

#include <stdio.h>

/* A box with the section's title and the subject. The first line of the text is the answer itself. */
void put_answer(const struct report_section *section, const char *subject, const char *text, bool is_alarm,
                FILE *out);

/* Each puts the answers of its kind that the section has, and is false only when memory runs out. */
bool answer_conclusions(const struct report_section *section, FILE *out);
bool answer_mesh(const struct report_section *section, FILE *out);
bool answer_fleet(const struct report_section *section, FILE *out);
bool answer_two_runs(const struct report_section *section, FILE *out);

/* The page has one verdict, of the latest run of each point. It starts zeroed. */
struct page_verdict {
    struct gate gate;
    bool *run_counts; /* by run: some point has no later one */
};

/* False when memory runs out. */
bool verdict_add_section(struct page_verdict *verdict, const struct report_section *section);

/* Also frees it. A table, unless NULL, takes its place. */
void verdict_put(struct page_verdict *verdict, const struct results *results, const struct page_table *table,
                 FILE *out);

#endif
