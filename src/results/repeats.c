#include "results/repeats.h"

#include <math.h>
#include <stdlib.h>

enum figure summary_figure(const struct point *point)
{
    return point_times_round_trips(point) ? FIGURE_P50 : FIGURE_RATE;
}

static bool add_histogram(struct summary *summary, const struct histogram *histogram)
{
    if (!summary->histogram) {
        summary->histogram = malloc(sizeof *summary->histogram);
        if (!summary->histogram)
            return false;
        histogram_clear(summary->histogram, histogram->ns_per_tick);
    }
    histogram_merge(summary->histogram, histogram);
    return true;
}

bool summary_add(struct summary *summary, const struct row *row, const struct histogram *histogram)
{
    const struct row earlier = summary->row;
    const struct row *worst = !summary->runs || row->status >= earlier.status ? row : &earlier;
    struct repeat repeat = {.number = row->repeat};

    summary->runs++;
    if (row_has_traffic(row) || !summary->measured.count)
        summary->row = *row;
    summary->row.status = worst->status;
    text_copy(summary->row.error, sizeof summary->row.error, worst->error);
    if (!row_has_traffic(row))
        return true;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        repeat.figures[figure] = figure_get(figure, row);
    return list_add(&summary->measured, repeat) && (!histogram || add_histogram(summary, histogram));
}

static double *list_values(const struct summary *summary, enum figure figure, double *values)
{
    for (size_t i = 0; i < summary->measured.count; i++)
        values[i] = summary->measured.items[i].figures[figure];
    return values;
}

static void combine(struct summary *summary, enum figure figure, double *scratch)
{
    const struct range range = range_of(list_values(summary, figure, scratch), summary->measured.count);
    const double combined[] = {
        [COMBINE_SUM] = range.sum,
        [COMBINE_MEDIAN] = range.median,
        [COMBINE_MIN] = range.low,
        [COMBINE_MAX] = range.high,
        [COMBINE_LATEST] = figure_get(figure, &summary->row),
    };

    figure_put(figure, &summary->row, combined[figures[figure].combine]);
}

bool summary_finish(struct summary *summary)
{
    const size_t count = summary->measured.count;
    const enum figure main_figure = summary_figure(&summary->row.point);
    const double sign = figures[main_figure].more_is_better ? 1 : -1;
    double *scratch = calloc(count + 1, sizeof *scratch);

    if (!scratch)
        return false;
    for (enum figure figure = 0; count && figure < FIGURE_COUNT; figure++)
        combine(summary, figure, scratch);
    if (count)
        summary->spread = spread_of(list_values(summary, main_figure, scratch), count);
    free(scratch);
    for (size_t i = 0; i < count; i++) {
        const struct repeat *repeat = &summary->measured.items[i];
        const double rate = summary->row.msg_per_s;

        if (!i || sign * (repeat->figures[main_figure] - summary->slowest->figures[main_figure]) < 0)
            summary->slowest = repeat;
        if (!i ||
            fabs(repeat->figures[FIGURE_RATE] - rate) < fabs(summary->typical->figures[FIGURE_RATE] - rate))
            summary->typical = repeat;
    }
    return true;
}

void summary_free(struct summary *summary)
{
    free(summary->histogram);
    list_free(&summary->measured);
}
