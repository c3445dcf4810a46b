#ifndef SWEEP_EXIT_STATUS_H
#define SWEEP_EXIT_STATUS_H

#include "output/message_counts.h"
#include "output/row.h"

/* How a run went, row by row, and so its exit status. A failure is told at once, and those like it at the
 * end. */
struct exit_status {
    bool has_result, has_failure, was_interrupted;
    struct message_counts failures, refusals, misses;
};

/* Where says which point or rail it is, or is empty. */
void exit_status_add_row(struct exit_status *status, const struct row *row, const char *where);
enum exit_code exit_status_finish(const struct exit_status *status);

#endif
