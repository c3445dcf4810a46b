/* Runs every point and repeat of every sweep, and saves the rows. */
#ifndef RUN_RUNNER_H
#define RUN_RUNNER_H

#include "config/test_sweep.h"
#include "results/io/files.h"
#include "run/rails.h"
#include "session/observer.h"

/* Runs finalized tests one after another, over one connection for each rail. It prints every failure. */
enum exit_code run_test_sweeps(struct test_sweep *tests, size_t count, const struct net_options *net,
                               const struct file_names *names, const struct observer *observer);

#endif
