#include "cmd/report/charts.h"

#include "cmd/report/plot.h"
#include "util/units.h"

#include <math.h>

enum { MAX_PANELS = 16 };

/* The series that share a chart. */
struct panel {
    const struct chart_series *series;
    size_t count;
    struct axes shared, naming;
};

static enum unit axis_unit(const struct column *axis)
{
    return axis_is_size(axis)       ? UNIT_SIZE
           : axis_is_duration(axis) ? UNIT_TIME
           : axis == AXIS(rate)     ? UNIT_RATE
                                    : UNIT_COUNT;
}

static struct phrase x_title(const struct report_section *section)
{
    const struct column *axis = section->x;
    const enum unit unit = axis_unit(axis);

    if (unit == UNIT_RATE)
        return phrase("%s (%s)", axis_title(axis).text,
                      point_has_transfers(&section->counted) ? "transfers/s"
                                                             : point_rate_unit(&section->counted));
    return phrase("%s%s", axis_title(axis).text, unit == UNIT_SIZE ? " (bytes)" : "");
}

/* Steps that grow call for a logarithmic axis: most of them then lie in the lowest part of the range. */
static bool steps_grow(const struct plot *plot)
{
    const struct plot_curve *longest = plot->curves;

    for (size_t i = 1; i < plot->count; i++)
        if (plot->curves[i].count > longest->count)
            longest = &plot->curves[i];
    if (longest->count < 3)
        return plot->x_unit == UNIT_SIZE;
    const double low = longest->dots[0].x, high = longest->dots[longest->count - 1].x;
    return longest->dots[(longest->count - 1) / 2].x - low < 0.3 * (high - low);
}

static void add_series(struct plot *plot, const struct report_section *section, const struct panel *panel,
                       const struct chart_series *series, enum figure figure)
{
    const struct name name = section_name(section, &panel->naming, series->sets);
    struct plot_curve *curve = plot_add_curve(plot, &name, series->count);
    const double divisor = plot->x_unit == UNIT_RATE ? RATE_UNIT : 1;

    for (const struct repeat_set *set = series->sets; set < series->sets + series->count; set++) {
        const int64_t x = axis_value(section->x, repeats_point(section->results, set));

        if (x != UNSET)
            curve_add(curve, dot_of(section->results, set, figure, (double)x / divisor));
        /* The axis is the load of the whole mix, on which the peak of one class has no place. */
        else if (plot->x_unit == UNIT_RATE && set->rows->kind != KIND_CLASS)
            curve->peak = repeats_range(section->results, set, FIGURE_RATE).median;
    }
}

static bool draw_panel(const struct report_section *section, const struct panel *panel, FILE *out)
{
    struct name detail = {""};

    name_add_settings(&detail, &panel->shared, repeats_point(section->results, panel->series->sets));
    for (const enum figure *figure = section->charted; *figure != FIGURE_COUNT; figure++) {
        struct plot *plot = plot_new(section->results, x_title(section).text, axis_unit(section->x),
                                     section_unit(section, *figure));

        if (!plot)
            return false;
        plot->title = phrase("%s against %s%s", section_figure_title(section, *figure),
                             axis_title(section->x).text, plot->x_unit == UNIT_RATE ? " load" : "");
        plot->detail = detail.text;
        if (*figure == FIGURE_GBIT && section->line_gbit_per_s > 0)
            plot->line_rate = section->line_gbit_per_s;
        for (size_t i = 0; i < panel->count; i++)
            add_series(plot, section, panel, &panel->series[i], *figure);
        plot->log_x = steps_grow(plot);
        plot_finish(plot, out);
    }
    return true;
}

/* How many series from that one on agree in the shared settings. */
static size_t count_alike(const struct report_section *section, const struct axes *shared, size_t start)
{
    const struct chart_series *series = section->series.items;
    size_t end = start + 1;

    while (end < section->series.count &&
           !axes_order(shared, repeats_point(section->results, series[start].sets),
                       repeats_point(section->results, series[end].sets)))
        end++;
    return end - start;
}

static bool all_fit(const struct report_section *section, const struct axes *shared)
{
    for (size_t start = 0, count; start < section->series.count; start += count) {
        count = count_alike(section, shared, start);
        if (count > MAX_CURVES)
            return false;
    }
    return true;
}

bool draw_curves(const struct report_section *section, FILE *out)
{
    struct panel panel = {.naming = section->split};
    size_t start = 0;

    if (!section->x || section->y)
        return true;
    while (panel.naming.count > 1 && !all_fit(section, &panel.shared)) {
        axes_add(&panel.shared, panel.naming.at[0]);
        axes_remove(&panel.naming, panel.naming.at[0]);
    }
    for (size_t drawn = 0; start < section->series.count && drawn < MAX_PANELS;
         drawn++, start += panel.count) {
        const size_t alike = count_alike(section, &panel.shared, start),
                     charts = (alike + MAX_CURVES - 1) / MAX_CURVES;

        panel.series = &section->series.items[start];
        panel.count = (alike + charts - 1) / charts;
        if (!draw_panel(section, &panel, out))
            return false;
    }
    if (start < section->series.count)
        fprintf(out, "<p class=\"wide warning\">Only %zu of %zu curves are drawn.</p>\n", start,
                section->series.count);
    return true;
}

/* A collective is as fast as its slowest rank. No dot has a range if no transfer is above that size. */
static struct dot next_slowest(const struct report_section *section, uint32_t source, double above)
{
    struct dot slowest = {.x = INFINITY};

    for (const struct repeat_set *set = section->latest.items;
         set < section->latest.items + section->latest.count; set++) {
        const double transfer = (double)repeats_point(section->results, set)->transfer;

        if (set->rows->source != source || transfer <= above || transfer > slowest.x)
            continue;

        const struct dot dot = dot_of(section->results, set, FIGURE_BUS_GBIT, transfer);

        if (dot.y.count && (transfer < slowest.x || dot.y.median < slowest.y.median))
            slowest = dot;
    }
    return slowest;
}

bool draw_collective(const struct report_section *section, FILE *out)
{
    uint32_t sources[MAX_CURVES] = {0};
    struct plot *plot = plot_new(section->results, "transfer (bytes)", UNIT_SIZE, UNIT_GBIT);

    if (!plot)
        return false;
    plot->title = phrase("Bus bandwidth against transfer");
    plot->detail = "the slowest rank";
    plot->log_x = true;
    for (size_t i = 0; section->mesh && i < section->latest.count && plot->count < MAX_CURVES; i++) {
        const struct csv_row *row = section->latest.items[i].rows;
        struct name name = {""};
        size_t known = 0;

        while (known < plot->count && sources[known] != row->source)
            known++;
        if (known < plot->count || isnan(row->figures[FIGURE_BUS_GBIT]))
            continue;
        sources[plot->count] = row->source;
        name_add(&name, section->many_sources ? text_of(section->results, row->source) : "");

        struct plot_curve *curve = plot_add_curve(plot, &name, MAX_DOTS);

        for (struct dot dot = next_slowest(section, row->source, 0); dot.y.count && curve->count < MAX_DOTS;
             dot = next_slowest(section, row->source, dot.x))
            curve_add(curve, dot);
    }
    plot_finish(plot, out);
    return true;
}
