/* How many of a point's messages --verify has proved right. */
#ifndef SESSION_VERIFIED_H
#define SESSION_VERIFIED_H

#include "results/row.h"
#include "session/point_run.h"

/* Sets both counts in a row that has traffic, and adds a note with the reason if any are unverified. */
void row_count_verified(struct row *row, const struct point_result *measured);

#endif
