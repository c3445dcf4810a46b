#ifndef SWEEP_RUNNER_H
#define SWEEP_RUNNER_H

#include "sweep/observer.h"
#include "sweep/rails.h"

/* Runs settled studies one after another, over one connection for each rail. It tells every failure itself.
 */
enum exit_code run_studies(struct study *studies, size_t count, const struct reach *reach,
                           const struct file_names *names, const struct screen *screen);

#endif
