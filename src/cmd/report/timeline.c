#include "cmd/report/charts.h"

#include "cmd/report/plot.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_SHOWN = 6 };

typedef LIST(struct chart_series) series_list;

static void add_intervals(struct plot *plot, const struct report_section *section,
                          const struct repeat_set *set, enum figure figure)
{
    const struct name name = section_name(section, &section->swept, set);
    struct plot_curve *curve = plot_add_curve(plot, &name, set->count);
    double elapsed = 0;

    for (uint32_t i = 0; i < set->count; i++) {
        elapsed += fmax(set->rows[i].figures[FIGURE_SECONDS], 0);
        curve_add(curve, dot_of(section->results, &(struct repeat_set){&set->rows[i], 1}, figure, elapsed));
    }
}

bool draw_intervals(const struct report_section *section, FILE *out)
{
    const size_t count = section->intervals.count, shown = at_most(count, MAX_SHOWN);
    const enum figure figure = section_figure(section) == FIGURE_GBIT ? FIGURE_GBIT : FIGURE_RATE;
    const struct phrase detail = some_of(shown, count);
    struct plot *plot =
        plot_new(section->results, "measured time", UNIT_SECONDS, section_unit(section, figure));

    if (!plot)
        return false;
    plot->title = phrase("%s over time", section_figure_title(section, figure));
    plot->detail = detail.text;
    for (size_t i = 0; i < shown; i++)
        add_intervals(plot, section, &section->intervals.items[spread_pick(i, shown, count)], figure);
    plot_finish(plot, out);
    return true;
}

/* The points that more than one run has, each with its runs. */
static bool list_histories(const struct report_section *section, series_list *histories)
{
    const struct repeat_set *sets = section->every_run.items;

    for (size_t start = 0, end; start < section->every_run.count; start = end) {
        for (end = start + 1;
             end < section->every_run.count && same_point_and_source(&sets[start], &sets[end]);)
            end++;
        const struct chart_series history = {&sets[start], end - start};
        if (history.count > 1 && !list_add(histories, history))
            return false;
    }
    return true;
}

static bool all_runs_have_times(const struct results *results, const series_list *histories)
{
    /* A run without a time comes first in its history. */
    for (size_t i = 0; i < histories->count; i++)
        if (isnan(results->runs.items[histories->items[i].sets->rows->run].time))
            return false;
    return true;
}

static bool draw_histories(const struct report_section *section, const series_list *histories,
                           enum figure figure, FILE *out)
{
    const struct results *results = section->results;
    const size_t shown = at_most(histories->count, MAX_SHOWN);
    const bool timed = all_runs_have_times(results, histories);
    const struct phrase detail = some_of(shown, histories->count);
    struct plot *plot = plot_new(results, timed ? "time of the run (UTC)" : "run",
                                 timed ? UNIT_DATE : UNIT_COUNT, section_unit(section, figure));

    if (!plot)
        return false;
    plot->title = phrase("%s, run by run", section_figure_title(section, figure));
    plot->detail = detail.text;
    for (size_t i = 0; i < shown; i++) {
        const struct chart_series *history = &histories->items[spread_pick(i, shown, histories->count)];
        const struct name name = section_name(section, &section->swept, history->sets);
        struct plot_curve *curve = plot_add_curve(plot, &name, history->count);

        for (size_t run = 0; run < history->count; run++) {
            const struct repeat_set *set = &history->sets[run];
            struct dot dot = dot_of(results, set, figure,
                                    timed ? results->runs.items[set->rows->run].time : (double)run + 1);

            dot.knee = false;
            curve_add(curve, dot);
        }
    }
    plot_finish(plot, out);
    return true;
}

bool draw_history(const struct report_section *section, FILE *out)
{
    series_list histories = {0};
    const bool ok = list_histories(section, &histories) &&
                    draw_histories(section, &histories, section_figure(section), out) &&
                    draw_histories(section, &histories, FIGURE_P99, out);

    free(histories.items);
    return ok;
}
