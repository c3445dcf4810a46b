/* The rules for combinations of settings that hold on every device. */
#ifndef CONFIG_VALIDATE_H
#define CONFIG_VALIDATE_H

#include "config/point.h"

/* Fills in the defaults that no device affects. */
void point_fill_defaults(struct point *point);

/* Could any device run it? The defaults must have been filled in. */
bool point_is_possible(const struct point *point, struct error *error);

/* Whether a point with its defaults filled in can be one multicast stream to several servers. */
bool point_suits_shared_stream(const struct point *p, struct error *error);

#endif
