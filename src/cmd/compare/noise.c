#include "cmd/compare/noise.h"

#include "stats/spread.h"

#include <math.h>

enum { FEWEST_POINTS = 10, MOST_TYPICAL_FREEDOM = 30, ATYPICAL_RATIO = 10 };

/* Of logarithms, so 0.1%. Repeats in the same histogram bucket are equal, but not free of noise. */
#define LEAST_VARIANCE 1e-6

struct trimmed_mean trimmed_mean_of(const double *values, size_t count)
{
    const size_t cut = count / 5;
    const double kept = (double)(count - 2 * cut);
    const double low = values[cut], high = values[count - 1 - cut];
    double sum = 0, squares = 0;

    for (size_t i = cut; i < count - cut; i++)
        sum += values[i];
    const double winsorized_mean = (sum + (double)cut * (low + high)) / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += pow(fmin(fmax(values[i], low), high) - winsorized_mean, 2);
    const double variance = fmax(squares / fmax(kept - 1, 1), LEAST_VARIANCE);
    return (struct trimmed_mean){sum / kept, kept, {(float)variance, (float)(kept - 1)}};
}

struct noise noise_pooled(struct noise a, struct noise b)
{
    const float freedom = a.freedom + b.freedom;

    if (freedom == 0)
        return a;
    return (struct noise){(a.variance * a.freedom + b.variance * b.freedom) / freedom, freedom};
}

/* The mean of log(s^2 / sigma^2), which is digamma(x) - log(x) for x = freedom / 2. */
static double log_bias(double freedom)
{
    const double x = freedom / 2, far = x + 6;
    double sum = log(far / x) - 1 / (2 * far) - 1 / (12 * far * far);

    for (int i = 0; i < 6; i++)
        sum -= 1 / (x + i);
    return sum;
}

/* The variance of log(s^2), which is trigamma(freedom / 2). */
static double log_variance(double freedom)
{
    const double x = freedom / 2, far = x + 6;
    double sum = 1 / far + 1 / (2 * far * far) + 1 / (6 * far * far * far);

    for (int i = 0; i < 6; i++)
        sum += 1 / ((x + i) * (x + i));
    return sum;
}

void noise_survey_add(struct noise_survey *survey, struct noise noise)
{
    if (noise.freedom == 0)
        return;
    const double unbiased = logf(noise.variance) - log_bias(noise.freedom);
    survey->count++;
    survey->logs += unbiased;
    survey->squared_logs += unbiased * unbiased;
    survey->expected_variance += log_variance(noise.freedom);
}

struct noise noise_typical(const struct noise_survey *survey)
{
    if (survey->count < FEWEST_POINTS)
        return (struct noise){0, 0};
    const double mean = survey->logs / survey->count;
    const double observed = (survey->squared_logs - mean * survey->logs) / (survey->count - 1);
    const double excess = observed - survey->expected_variance / survey->count;
    double low = 0, high = fmin(MOST_TYPICAL_FREEDOM, survey->count);

    for (int i = 0; i < 20; i++) {
        const double middle = (low + high) / 2;

        if (log_variance(middle) > excess)
            low = middle;
        else
            high = middle;
    }
    return (struct noise){(float)exp(mean + log_bias(high)), (float)high};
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

static double student_p_value(double t_squared, double freedom)
{
    const double x = freedom / (freedom + t_squared);

    /* The fraction converges quickly only on one side of the distribution's mean. */
    if (t_squared > 3)
        return incomplete_beta(x, freedom / 2, 0.5);
    return 1 - incomplete_beta(1 - x, 0.5, freedom / 2);
}

double noise_p_value(double difference, double weight, struct noise own, struct noise typical)
{
    if (own.freedom == 0)
        return 1;
    /* A point that is far noisier than the others learns nothing from them. */
    const bool is_atypical = own.variance > ATYPICAL_RATIO * typical.variance;
    const struct noise noise = is_atypical ? own : noise_pooled(own, typical);
    return student_p_value(difference * difference / (weight * noise.variance), noise.freedom);
}

double holm_bound(double *p_values, size_t count, double level)
{
    double bound = -1;

    sort_ascending(p_values, count);
    for (size_t i = 0; i < count && p_values[i] <= level / (double)(count - i); i++)
        bound = p_values[i];
    return bound;
}
