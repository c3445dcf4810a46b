/* The median, mean and confidence interval of a figure over the repeats of a point. */
#ifndef STATS_SPREAD_H
#define STATS_SPREAD_H

#include "util/base.h"

struct spread {
    double median, mean;
    double low, high; /* 95% confidence interval of the mean; NAN for a single repeat */
};

void sort_ascending(double *values, size_t count);

/* Both sort the values. There must be at least one. */
double median_of(double *values, size_t count);
struct spread spread_of(double *values, size_t count);

/* The two-sided 95% point of Student's t. */
double student_t95(double degrees_of_freedom);

#endif
