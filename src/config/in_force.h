/* The values of the settings that each end chooses for itself, and that the agreed point leaves unset. */
#ifndef CONFIG_IN_FORCE_H
#define CONFIG_IN_FORCE_H

#include "config/capabilities.h"
#include "config/point.h"

/* What the path to the peer supplied. UNSET where it has no such thing. */
struct path_values {
    int64_t pkey_index, hop_limit;
};

/*
 * For the row of a point that has run: sets each such setting to what was used, or to UNSET if it did not
 * apply. They are not part of the agreement, because a released peer would refuse a plan that differs from
 * the one that it works out.
 */
void point_fill_in_force(struct point *point, const struct capabilities ends[2], struct path_values path);

#endif
