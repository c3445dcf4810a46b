/* Matches the points of an old run with those of a new run. */
#ifndef CMD_COMPARE_PAIRS_H
#define CMD_COMPARE_PAIRS_H

#include "cmd/csv_read/repeat_set.h"

enum { OLD, NEW };

/* A point's latest run in each of two files. The count is 0 where a file lacks the point. */
struct point_pair {
    struct repeat_set sides[2];
};

typedef LIST(struct point_pair) pair_list;

/* Sorts the rows, and lists the points in the order of the old file. False when memory runs out. */
bool pair_up(struct results *results, pair_list *pairs);

static inline bool pair_is_matched(const struct point_pair *pair)
{
    return pair->sides[OLD].count && pair->sides[NEW].count;
}

static inline const struct repeat_set *pair_either(const struct point_pair *pair)
{
    return &pair->sides[pair->sides[OLD].count ? OLD : NEW];
}

#endif
