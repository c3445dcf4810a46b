/* The Prometheus metrics of `watch`: 22 series for each path, one for each host, and up to 25 for each port.
 */
#ifndef CMD_WATCH_METRICS_H
#define CMD_WATCH_METRICS_H

#include "cmd/watch/peers.h"

/* It reads the ports' counters, so it can take milliseconds. The probes go on meanwhile. */
void watch_metrics(struct buffer *out, const struct peers *peers);

#endif
