#include "results/repeats.h"

#include "results/figures.h"
#include "util/text.h"

#include <math.h>
#include <stdlib.h>

struct repeat {
    double figures[FIGURE_COUNT];
    struct row_position mark;
};

bool summary_open(struct summary *summary, size_t most_repeats, struct error *error)
{
    summary->repeats = calloc(most_repeats, sizeof *summary->repeats);
    summary->scratch = calloc(most_repeats, sizeof *summary->scratch);
    if (!summary->repeats || !summary->scratch)
        return out_of_memory(error);
    return true;
}

void summary_close(struct summary *summary)
{
    free(summary->repeats);
    free(summary->scratch);
}

void summary_restart(struct summary *summary)
{
    summary->runs = 0;
    summary->measured = 0;
    summary->misses = 0;
}

static void add_earlier(struct row *row, const struct row *earlier)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        const double latest = figure_get(figure, row), before = figure_get(figure, earlier);

        if (isnan(before))
            continue;
        if (figures[figure].combine == COMBINE_SUM)
            figure_put(figure, row, isnan(latest) ? before : latest + before);
        else if (figures[figure].combine == COMBINE_MIN)
            figure_put(figure, row, fmin(latest, before));
        else if (figures[figure].combine == COMBINE_MAX)
            figure_put(figure, row, fmax(latest, before));
    }
}

static bool is_slower(const struct row *row, const struct row *other)
{
    if (point_times_round_trips(&row->point))
        return row->latency.p50 > other->latency.p50;
    return row->msg_per_s < other->msg_per_s;
}

static void keep_worst_repeats(struct summary *summary, const struct row *row)
{
    if (!summary->runs || row_errors(row) > row_errors(&summary->most_errors))
        summary->most_errors = *row;
    if (!summary->measured || is_slower(row, &summary->slowest))
        summary->slowest = *row;
    if (row->verdict != ROW_FAILS)
        return;
    if (!summary->misses || row_severity(row) > row_severity(&summary->worst_miss))
        summary->worst_miss = *row;
    summary->misses++;
}

void summary_add(struct summary *summary, const struct row *row, const struct histogram *histogram)
{
    const struct row earlier = summary->row;
    const bool first = !summary->runs;

    keep_worst_repeats(summary, row);
    summary->runs++;
    if (first || row_has_traffic(row) || !summary->measured)
        summary->row = *row;
    if (!first && (row_has_traffic(row) || !summary->measured))
        add_earlier(&summary->row, &earlier);
    const struct row *worst = first || row->status >= earlier.status ? row : &earlier;
    summary->row.status = worst->status;
    text_copy(summary->row.error, sizeof summary->row.error, worst->error);
    if (!summary->measured)
        histogram_clear(&summary->histogram, histogram->ns_per_tick);
    if (!row_has_traffic(row))
        return;
    struct repeat *repeat = &summary->repeats[summary->measured++];
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        repeat->figures[figure] = figure_get(figure, row);
    repeat->mark = (struct row_position){.point_number = row->point_number, .repeat = row->repeat};
    histogram_merge(&summary->histogram, histogram);
}

static struct spread spread_in(const struct summary *summary, enum figure figure)
{
    size_t count = 0;

    for (size_t i = 0; i < summary->measured; i++)
        if (!isnan(summary->repeats[i].figures[figure]))
            summary->scratch[count++] = summary->repeats[i].figures[figure];
    return count ? spread_of(summary->scratch, count) : (struct spread){NAN, NAN, NAN, NAN};
}

void summary_finish(struct summary *summary)
{
    double nearest = INFINITY;

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (figures[figure].combine == COMBINE_MEDIAN)
            figure_put(figure, &summary->row, spread_in(summary, figure).median);
    summary->rate = spread_in(summary, FIGURE_RATE);
    summary->p50 = spread_in(summary, FIGURE_P50);
    summary->typical = (struct row_position){UNSET, UNSET};
    for (const struct repeat *repeat = summary->repeats; repeat < summary->repeats + summary->measured;
         repeat++)
        if (fabs(repeat->figures[FIGURE_RATE] - summary->rate.median) < nearest) {
            nearest = fabs(repeat->figures[FIGURE_RATE] - summary->rate.median);
            summary->typical = repeat->mark;
        }
}
