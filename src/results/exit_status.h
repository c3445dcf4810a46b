/* Follows how a run goes, row by row, and gives its last lines and its exit status. */
#ifndef RESULTS_EXIT_STATUS_H
#define RESULTS_EXIT_STATUS_H

#include "results/gate.h"
#include "results/message_counts.h"

/* All zeros is a run that has not begun. A failure is printed at once, and those like it at the end. */
struct exit_status {
    bool has_result, has_failure, was_interrupted;
    bool has_bad_path; /* paths has found one that is slow or dead */
    bool is_endless;   /* an interrupt is then the normal end, and does not fail the gate */
    struct message_counts failures, refusals;
    struct gate gate;
};

/* Where says which point or rail it is, or is empty. The heading is for print_error_as. */
void exit_status_add_row(struct exit_status *status, const struct row *row, const char *where,
                         const char *heading);

/* The PASS or FAIL line goes to `table`, where the run's table went. */
enum exit_code exit_status_finish(const struct exit_status *status, FILE *table);

#endif
