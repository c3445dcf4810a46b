/* The automatic choice of each setting that depends on the devices or on other settings. */
#ifndef CONFIG_DEFAULTS_H
#define CONFIG_DEFAULTS_H

#include "config/capabilities.h"
#include "config/point.h"

/* Chooses each setting that was left open, and unsets each that does not apply. */
void point_choose_defaults(struct point *point, const struct capabilities ends[2]);

int64_t largest_credited_batch(int64_t rx_depth);

#endif
