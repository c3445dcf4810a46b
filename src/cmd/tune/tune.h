/* The tune command: searches the settings that are not given, and measures the best again against the
 * thresholds. */
#ifndef CMD_TUNE_TUNE_H
#define CMD_TUNE_TUNE_H

#include "run/runner.h"

#include <stdio.h>

/* Before the test is finalized: gives the knobs that the user left open their values to try. */
bool tune_add_presets(struct test_sweep *test, struct error *error);

/* The answer goes to `out`, where the observer prints. */
enum exit_code tune_run(const struct test_sweep *test, const struct net_options *net,
                        const struct file_names *files, const struct observer *observer, FILE *out);

#endif
