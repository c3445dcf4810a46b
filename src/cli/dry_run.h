/* --dry-run: lists the points of a run without measuring them. */
#ifndef CLI_DRY_RUN_H
#define CLI_DRY_RUN_H

#include "run/test_sweep.h"

#include <stdio.h>

/* Lists the points and their time. It asks no device, so what only a device could refuse is not shown. */
void dry_run(FILE *out, const struct test_sweep *tests, size_t count);

#endif
