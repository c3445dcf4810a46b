#include "cmd/report/scale.h"

#include "util/clock.h"

#include <math.h>

enum { HOUR = 3600, DAY = 24 * HOUR, WIDE_SPAN = 30 };

struct extent extent_empty(void)
{
    return (struct extent){NAN, NAN, NAN};
}

void extent_add(struct extent *extent, double value)
{
    extent->low = fmin(extent->low, value);
    extent->high = fmax(extent->high, value);
    if (value > 0)
        extent->least_positive = fmin(extent->least_positive, value);
}

static void add_tick(struct scale *scale, double value)
{
    if (scale->tick_count < MAX_TICKS && (value == 0 || value >= scale->low * (1 - 1e-12)) &&
        value <= scale->high * (1 + 1e-12))
        scale->ticks[scale->tick_count++] = value;
}

/* The first of 1, 2, 5, 10, 20 and so on that is large enough. */
static double round_step(double least)
{
    const double decade = pow(10, floor(log10(least))), part = least / decade;

    return decade * (part <= 1 ? 1 : part <= 2 ? 2 : part <= 5 ? 5 : 10);
}

static double clock_step(double least)
{
    static const int steps[] = {1,   5,    15,   30,       60,       120,       300,
                                900, 1800, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY};

    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] >= least)
            return steps[i];
    return DAY * round_step(least / DAY);
}

static void add_even_ticks(struct scale *scale, double step)
{
    for (int i = 0; i < MAX_TICKS; i++)
        add_tick(scale, (ceil(scale->low / step) + i) * step);
}

static void add_binary_ticks(struct scale *scale)
{
    const int stride = (int)fmax(1, ceil(log2(scale->high / scale->low) / 12));

    for (int power = 0; power < 63; power += stride)
        add_tick(scale, ldexp(1, power));
}

static void add_decade_ticks(struct scale *scale)
{
    const double decades = log10(scale->high / scale->low);
    const int stride = (int)fmax(1, ceil(decades / 7));

    for (int i = 0; i < MAX_TICKS; i++) {
        const double decade = pow(10, floor(log10(scale->low)) + i * stride);

        add_tick(scale, decade);
        for (int part = 2; part < 10 && decades < 2.7; part++)
            if (part == 2 || part == 5 || decades < 0.8)
                add_tick(scale, part * decade);
    }
}

struct scale scale_of_figures(enum unit unit, struct extent extent, double from, double to)
{
    struct scale scale = {unit, unit == UNIT_TIME && extent.high > WIDE_SPAN * extent.least_positive,
                          .from = from, .to = to};

    if (scale.log) {
        scale.low = round_step(extent.least_positive / 2.5);
        scale.high = round_step(extent.high);
        add_decade_ticks(&scale);
        return scale;
    }
    const double high = extent.high > 0 ? extent.high : 1, step = round_step(high / 6);
    scale.high = ceil(high / step) * step;
    add_even_ticks(&scale, step);
    return scale;
}

static double step_for(enum unit unit, double span)
{
    if (unit == UNIT_DATE)
        return clock_step(span / 6);
    if (unit == UNIT_SIZE)
        return exp2(fmax(0, ceil(log2(span / 8))));
    return unit == UNIT_NINES ? 1 : unit == UNIT_COUNT ? fmax(1, round_step(span / 8)) : round_step(span / 7);
}

struct scale scale_of_steps(enum unit unit, struct extent extent, bool log, double from, double to)
{
    struct scale scale = {
        unit, log && extent.high > extent.least_positive, extent.low, extent.high, .from = from, .to = to};

    if (!scale.log) {
        if (scale.high > scale.low)
            add_even_ticks(&scale, step_for(unit, scale.high - scale.low));
        else
            add_tick(&scale, scale.low);
        return scale;
    }
    if (extent.low == 0) {
        scale.low = extent.least_positive / fmax(2, pow(extent.high / extent.least_positive, 0.07)) * 1.01;
        add_tick(&scale, 0);
    }
    if (unit == UNIT_SIZE || unit == UNIT_COUNT)
        add_binary_ticks(&scale);
    else
        add_decade_ticks(&scale);
    return scale;
}

double scale_place(const struct scale *scale, double value)
{
    const double part = scale->log ? log(fmax(value, scale->low) / scale->low) / log(scale->high / scale->low)
                                   : (value - scale->low) / (scale->high - scale->low);

    return scale->from + (isfinite(part) ? part : 0.5) * (scale->to - scale->from);
}

struct phrase scale_label(const struct scale *scale, double tick)
{
    const double span = scale->high - scale->low;

    if (scale->unit != UNIT_DATE)
        return show_tick(scale->unit, tick);
    if (span > 300 * DAY)
        return show_date(tick, "%Y-%m-%d");
    return show_date(tick, fmod(tick, DAY) == 0 ? "%b %d" : span > 180 ? "%H:%M" : "%H:%M:%S");
}
