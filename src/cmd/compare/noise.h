/* The statistics of compare: Yuen's t-test of trimmed means, moderated variances, and Holm's correction. */
#ifndef CMD_COMPARE_NOISE_H
#define CMD_COMPARE_NOISE_H

#include "util/base.h"

/* A variance with its degrees of freedom. Without any, nothing is known. */
struct noise {
    float variance, freedom;
};

/* The mean of the values without so many of the lowest and of the highest. Its variance is noise.variance /
 * kept. */
struct trimmed_mean {
    double mean, kept;
    struct noise noise;
};

/* The values must be sorted, and there must be at least one. */
struct trimmed_mean trimmed_mean_of(const double *values, size_t count, size_t cut);

struct noise noise_pooled(struct noise a, struct noise b);

/* Sums over the noises of many points, from which the typical noise follows. It starts zeroed. */
struct noise_survey {
    double count, logs, squared_logs, expected_variance;
};

void noise_survey_add(struct noise_survey *survey, struct noise noise);

/* It has fewer degrees of freedom the more the points differ, and none if there are few points. */
struct noise noise_typical(const struct noise_survey *survey);

/* What a point's noise is taken to be, given that of the others. */
struct noise noise_moderated(struct noise own, struct noise typical);

/* Sorts the p-values. Returns the largest that is significant at that level for all together, or -1. */
double holm_bound(double *p_values, size_t count, double level);

#endif
