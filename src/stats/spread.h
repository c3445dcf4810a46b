/* The median, mean and confidence interval of a figure over the repeats of a point. */
#ifndef STATS_SPREAD_H
#define STATS_SPREAD_H

#include "util/base.h"

struct spread {
    double median, mean;
    double low, high; /* 95% confidence interval of the mean; NAN for a single repeat */
};

/* One figure over the repeats that have it. All but the count are NAN if none has. */
struct range {
    double median, low, high, sum;
    size_t count;
};

/* Passes over NANs, and leaves the other values sorted at the front. */
struct range range_of(double *values, size_t count);

void sort_ascending(double *values, size_t count);

/* Both sort the values. There must be at least one. */
double median_of(double *values, size_t count);
struct spread spread_of(double *values, size_t count);

/* Student's t: the chance of a value this far from 0 or further, and the distance that has that chance. */
double student_p_value(double t, double freedom);
double student_t(double p_value, double freedom);

/* Half the width of the interval, as a percentage of the mean. */
static inline double spread_margin_pct(struct spread spread)
{
    return 100 * (spread.high - spread.low) / 2 / spread.mean;
}

#endif
