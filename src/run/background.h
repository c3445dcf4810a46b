/* --background: a stream of RDMA writes on a second connection, beside the measurement. */
#ifndef RUN_BACKGROUND_H
#define RUN_BACKGROUND_H

#include "session/client.h"

/* As client_measure, while the stream runs. Returns what the stream carried, in Gbit/s. */
double measure_with_background(struct client *client, const struct point *asked,
                               const struct run_options *options, struct point_result *measured);

#endif
