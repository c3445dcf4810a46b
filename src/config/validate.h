/* The rules for combinations of settings that hold on every device. */
#ifndef CONFIG_VALIDATE_H
#define CONFIG_VALIDATE_H

#include "config/point.h"

/* Fills in the defaults that no device affects. */
void point_fill_defaults(struct point *point);

/* Could any device run it? The defaults must have been filled in. */
bool point_is_possible(const struct point *point, struct error *error);

#endif
