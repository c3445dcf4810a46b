/* Runs every point and repeat of every sweep, and saves the rows. */
#ifndef SWEEP_RUNNER_H
#define SWEEP_RUNNER_H

#include "output/files.h"
#include "session/observer.h"
#include "sweep/rails.h"
#include "sweep/test_sweep.h"

/* Runs finalized tests one after another, over one connection for each rail. It prints every failure. */
enum exit_code run_test_sweeps(struct test_sweep *tests, size_t count, const struct net_options *net,
                               const struct file_names *names, const struct observer *observer);

#endif
