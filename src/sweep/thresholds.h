/* Judges a point against --min-gbit and --max-p99. */
#ifndef SWEEP_THRESHOLDS_H
#define SWEEP_THRESHOLDS_H

#include "sweep/finding.h"

/* False, with the figures, if it misses one. */
bool finding_meets(const struct finding *finding, const struct thresholds *thresholds, struct error *error);

#endif
