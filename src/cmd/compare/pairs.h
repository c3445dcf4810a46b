/* Matches the points of an old run with those of a new run. */
#ifndef CMD_COMPARE_PAIRS_H
#define CMD_COMPARE_PAIRS_H

#include "results/match.h"

enum { OLD, NEW };

/* The count is 0 on a side that lacks the point. Several pairs may have the same old side. */
struct point_pair {
    struct repeat_set sides[2];
    bool has_changed_host; /* which explains why it is worse */
};

typedef LIST(struct point_pair) pair_list;

/*
 * Lists every set of both sides, in the order of the old file, and gives the mask of the place's parts that
 * vary on either side. False when memory runs out.
 */
bool pair_up(const struct results *results, const repeat_set_list sets[2], pair_list *pairs,
             unsigned *varying);

static inline bool pair_is_matched(const struct point_pair *pair)
{
    return pair->sides[OLD].count && pair->sides[NEW].count;
}

static inline const struct repeat_set *pair_either(const struct point_pair *pair)
{
    return &pair->sides[pair->sides[OLD].count ? OLD : NEW];
}

#endif
