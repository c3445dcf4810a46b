/* The repeats of one point in one run, and their medians. */
#ifndef CMD_CSV_READ_REPEAT_SET_H
#define CMD_CSV_READ_REPEAT_SET_H

#include "cmd/csv_read/results.h"

/* The repeats of one point in one run, which lie side by side once the rows are sorted. */
struct repeat_set {
    const struct csv_row *rows;
    uint32_t count;
};

typedef LIST(struct repeat_set) repeat_set_list;

/* A figure over the repeats that have it. All but the count are NAN if none has. */
struct estimate {
    double median, low, high;
    uint32_t count;
};

/* Puts the figure of each measured repeat in results->scratch, and returns how many there are. */
uint32_t repeats_values(const struct results *results, const struct repeat_set *set, enum figure figure);
struct estimate repeats_estimate(const struct results *results, const struct repeat_set *set,
                                 enum figure figure);

bool repeats_is_measured(const struct repeat_set *set);
bool repeats_is_knee(const struct repeat_set *set);

/* The repeat that went worst, or NULL if all were measured. */
const struct csv_row *repeats_failure(const struct repeat_set *set);

/* 0 for rows of the same point, whatever the run. */
int csv_row_point_order(const struct csv_row *a, const struct csv_row *b);

/* Appends the rail, the path or "total". */
void name_add_rail(struct name *name, const struct results *results, const struct csv_row *row);

/* Such as "failed: connection refused". */
struct name failure_text(const struct results *results, const struct csv_row *row);

static inline const struct point *repeats_point(const struct results *results, const struct repeat_set *set)
{
    return point_of(results, set->rows->key);
}

#endif
