#ifndef SWEEP_EXIT_STATUS_H
#define SWEEP_EXIT_STATUS_H

#include "output/message_counts.h"
#include "output/row.h"

/* How a run went, row by row, and so its exit status. A failure is told at once, and those like it at the
 * end. */
struct score {
    bool has_result, has_failure, was_interrupted;
    struct digest failures, refusals, misses;
};

/* Where says which point or rail it is, or is empty. */
void score_row(struct score *score, const struct row *row, const char *where);
enum exit_code score_finish(const struct score *score);

#endif
