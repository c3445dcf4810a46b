#ifndef SWEEP_BACKGROUND_H
#define SWEEP_BACKGROUND_H

#include "session/client.h"
#include "session/result.h"

/* Measures a point, with a bulk stream on the same path if it asks for one, and makes its row. */
void measure_point(struct client *client, const struct point *asked, const struct point_hooks *hooks,
                   struct point_result *measured, struct result *result);

#endif
