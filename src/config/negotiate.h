#ifndef CONFIG_NEGOTIATE_H
#define CONFIG_NEGOTIATE_H

#include "config/capabilities.h"
#include "config/point.h"

/*
 * Settles every setting for two ends, indexed by enum side, or says which of them cannot do what.
 * An agreed point agrees to itself, which is how a server checks the one that it is sent.
 */
bool point_agree(struct point *point, const struct capabilities ends[2], struct error *error);

#endif
