#ifndef SWEEP_CONCLUDE_H
#define SWEEP_CONCLUDE_H

#include "sweep/thresholds.h"

/* Each writes a chart and a sentence, or nothing if no point has figures. */

/* The smallest value of the setting that is within 95% of the best, or NULL. */
const struct finding *knee_of(struct curve curve);
void conclude_depth(FILE *out, const char *title, struct curve curve, const struct setting *setting);

/* Each curve of timers starts at a point of the curve of receive depths. */
void conclude_rnr(FILE *out, const char *title, struct curve rx_depths, size_t timers, size_t timer_stride);

/* An unpaced point among them is the peak. */
void conclude_load(FILE *out, const char *title, struct curve rates);

#endif
