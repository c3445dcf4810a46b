#include "sweep/conclude.h"

#include "output/chart.h"
#include "util/units.h"

#include <math.h>

static double offered(const struct finding *f)
{
    return (double)f->point.rate / RATE_UNIT;
}

static bool is_on_the_curve(const struct finding *f)
{
    return point_is_paced(&f->point) && !isnan(f->p99);
}

static bool is_calm(const struct finding *f, const struct finding *lightest)
{
    return f->p99 <= 2 * lightest->p99 && f->msg_per_s >= 0.99 * offered(f);
}

static struct phrase show_load(const struct finding *f, const struct finding *peak)
{
    return peak ? phrase("%.0f%%", 100 * offered(f) / peak->msg_per_s)
                : phrase("%s/s", show_amount(offered(f)).text);
}

/* The heaviest load that is calm, with every lighter one calm too. */
static const struct finding *calm_limit(struct curve rates, const struct finding *lightest)
{
    const struct finding *limit = NULL;
    double first_trouble = INFINITY;

    for (size_t i = 0; i < rates.count; i++)
        if (is_on_the_curve(curve_at(rates, i)) && !is_calm(curve_at(rates, i), lightest))
            first_trouble = fmin(first_trouble, offered(curve_at(rates, i)));
    for (size_t i = 0; i < rates.count; i++) {
        const struct finding *f = curve_at(rates, i);

        if (is_on_the_curve(f) && offered(f) < first_trouble && (!limit || offered(f) > offered(limit)))
            limit = f;
    }
    return limit;
}

void conclude_load(FILE *out, const char *title, struct curve rates)
{
    const struct finding *peak = point_is_paced(&rates.first->point) ? NULL : rates.first, *lightest = NULL;
    double highest = 0;

    for (size_t i = 0; i < rates.count; i++) {
        const struct finding *f = curve_at(rates, i);

        highest = is_on_the_curve(f) ? fmax(highest, f->p99) : highest;
        lightest = is_on_the_curve(f) && (!lightest || offered(f) < offered(lightest)) ? f : lightest;
    }
    if (!lightest)
        return;
    fprintf(out, "\n  %10s  p99%s%s\n", "load", *title ? " with " : "", title);
    for (size_t i = 0; i < rates.count; i++)
        if (is_on_the_curve(curve_at(rates, i)))
            chart_bar(out, show_load(curve_at(rates, i), peak).text, curve_at(rates, i)->p99 / highest,
                      show_time(curve_at(rates, i)->p99).text);
    if (peak)
        fprintf(out, "The peak is %s msg/s. ", show_amount(peak->msg_per_s).text);
    const struct finding *limit = calm_limit(rates, lightest);
    if (limit)
        fprintf(out, "Up to a load of %s (%s), p99 stays within twice the %s that it is at %s.\n",
                show_load(limit, peak).text, finding_rate(limit).text, show_time(lightest->p99).text,
                show_load(lightest, peak).text);
    else
        fprintf(out, "The path did not keep up even with a load of %s.\n", show_load(lightest, peak).text);
}
