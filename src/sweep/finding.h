/* The figures of a point, and the curves of points, from which a conclusion is drawn. */
#ifndef SWEEP_FINDING_H
#define SWEEP_FINDING_H

#include "sweep/repeats.h"
#include "sweep/test_sweep.h"

#include <stdio.h>

/* What a conclusion needs to know of a point. Figures are NAN where there are none. */
struct finding {
    struct point point;
    enum status status;
    double msg_per_s, gbit_per_s, line_gbit_per_s, p50, p99, max;
    double noise; /* half the rate's confidence interval, as a share of it */
    int64_t rnr_naks;
    bool read_depth_limits;
    struct row_position mark;
};

struct finding finding_of(const struct summary *summary);

/* The points of a sweep that differ in one setting. */
struct curve {
    const struct finding *first;
    size_t count, stride;
};

static inline const struct finding *curve_at(struct curve curve, size_t index)
{
    return &curve.first[index * curve.stride];
}

/* The point's rate in the unit that suits it. */
struct phrase finding_rate(const struct finding *finding);

#endif
