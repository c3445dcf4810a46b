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

struct range range_of(double *values, size_t count)
{
    struct range range = {0};

    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i])) {
            range.sum += values[i];
            values[range.count++] = values[i];
        }
    if (!range.count)
        return (struct range){NAN, NAN, NAN, NAN, 0};
    range.median = median_of(values, range.count);
    range.low = values[0];
    range.high = values[range.count - 1];
    return range;
}

/* The regularized incomplete beta function, by its continued fraction (DLMF 8.17.22). */
static double incomplete_beta(double x, double a, double b)
{
    double fraction = 1;

    for (int m = 40; m > 0; m--) {
        const double k = m - 1;
        const double even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
        const double odd = -(a + k) * (a + b + k) * x / ((a + 2 * k) * (a + 2 * k + 1));

        fraction = 1 + odd / (1 + even / fraction);
    }
    return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / (a * fraction);
}

double student_p_value(double t, double freedom)
{
    const double x = freedom / (freedom + t * t);

    /* The fraction converges quickly only on one side of the distribution's mean. */
    if (t * t > 3)
        return incomplete_beta(x, freedom / 2, 0.5);
    return 1 - incomplete_beta(1 - x, 0.5, freedom / 2);
}

double student_t(double p_value, double freedom)
{
    double low = 1e-3, high = 1e6;

    for (int i = 0; i < 20; i++) {
        const double middle = sqrt(low * high);

        if (student_p_value(middle, freedom) > p_value)
            low = middle;
        else
            high = middle;
    }
    return high;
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
    const double margin = count > 1 ? student_t(0.05, n - 1) * sqrt(squares / (n - 1) / n) : NAN;
    return (struct spread){
        .median = median_of(values, count), .mean = mean, .low = mean - margin, .high = mean + margin};
}
