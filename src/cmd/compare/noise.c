#include "cmd/compare/noise.h"

#include "stats/spread.h"

#include <math.h>

enum { FEWEST_POINTS = 10, MOST_TYPICAL_FREEDOM = 30, ATYPICAL_RATIO = 10 };

/* Of logarithms, so 0.1%. Repeats in the same histogram bucket are equal, but not free of noise. */
#define LEAST_VARIANCE 1e-6

struct trimmed_mean trimmed_mean_of(const double *values, size_t count, size_t cut)
{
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

struct noise noise_moderated(struct noise own, struct noise typical)
{
    /* A point that is far noisier than the others learns nothing from them. */
    if (own.freedom == 0 || own.variance > ATYPICAL_RATIO * typical.variance)
        return own;
    return noise_pooled(own, typical);
}

double holm_bound(double *p_values, size_t count, double level)
{
    double bound = -1;

    sort_ascending(p_values, count);
    for (size_t i = 0; i < count && p_values[i] <= level / (double)(count - i); i++)
        bound = p_values[i];
    return bound;
}
