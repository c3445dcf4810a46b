/* Fits a point to the devices at both ends, and chooses each automatic setting. */
#ifndef CONFIG_NEGOTIATE_H
#define CONFIG_NEGOTIATE_H

#include "config/capabilities.h"
#include "config/point.h"

int64_t largest_credited_batch(int64_t rx_depth);

/*
 * Chooses every setting for two ends, indexed by enum side, or says which end cannot do what.
 * It does not change a point that is already agreed, which is how a server checks the plan that it receives.
 */
bool point_agree(struct point *point, const struct capabilities ends[2], struct error *error);

/* The first step of point_agree. EFA has no RC, and its first cards cannot write, so it has its own defaults.
 */
void point_suit_link(struct point *point, const struct capabilities ends[2]);

#endif
