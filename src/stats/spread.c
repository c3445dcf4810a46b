#include "stats/spread.h"

#include <math.h>
#include <stdlib.h>

static int ascending(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

void sort_ascending(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
}

double median_of(double *values, size_t count)
{
    sort_ascending(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double student_t95(double degrees_of_freedom)
{
    static const double small[] = {12.706, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
    const size_t whole = (size_t)fmin(fmax(degrees_of_freedom, 1), 1e9);
    const double n = (double)whole;

    /* From ten on, the first terms of the series in 1/n are good to 0.2%. */
    return whole < COUNT_OF(small) ? small[whole] : 1.960 + 2.372 / n + 2.823 / (n * n);
}

struct spread spread_of(double *values, size_t count)
{
    const double n = (double)count;
    double sum = 0, squares = 0;

    for (size_t i = 0; i < count; i++)
        sum += values[i];
    const double mean = sum / n;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    const double margin = count > 1 ? student_t95(n - 1) * sqrt(squares / (n - 1) / n) : NAN;
    return (struct spread){
        .median = median_of(values, count), .mean = mean, .low = mean - margin, .high = mean + margin};
}
