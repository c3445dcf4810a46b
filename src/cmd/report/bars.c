#include "cmd/report/charts.h"

#include "cmd/report/html.h"
#include "cmd/report/plot.h"
#include "cmd/report/scale.h"

#include <math.h>

enum { WIDTH = 560, BAR_SPACE = 40, BAR_HEIGHT = 13, VALUE_WIDTH = 96, MAX_BARS = 32 };

static void draw_bar(const struct report_section *section, const struct repeat_set *set, enum figure figure,
                     const struct scale *scale, double top, FILE *out)
{
    const struct dot dot = dot_of(section->results, set, figure, 0);
    const struct name name = section_name(section, &section->swept, set);
    const double middle = top + 19 + BAR_HEIGHT / 2.0;

    svg_text(out, "ink", 0, top + 14, name.text);
    if (!dot.y.count) {
        svg_text(out, "red", 0, middle + 4, dot.failure ? status_names[dot.failure->status] : "not measured");
        return;
    }
    fprintf(out, "<rect class=\"bar %s\" y=\"%.1f\" width=\"%.1f\" height=\"%d\" rx=\"2\">",
            dot.failure                     ? "bad"
            : set->rows->kind == KIND_TOTAL ? "c2"
                                            : "c0",
            top + 19, scale_place(scale, dot.y.median), BAR_HEIGHT);
    put_tip(out, section->results, name.text, scale->unit, &dot);
    fputs("</rect>", out);
    svg_line(out, "whisker", scale_place(scale, dot.y.low), middle, scale_place(scale, dot.y.high), middle);
    svg_text(out, "", scale_place(scale, dot.y.high) + 7, middle + 4,
             show_value(scale->unit, dot.y.median).text);
    fputc('\n', out);
}

/* Of a fleet, the worst. Otherwise a spread of the points. */
static const struct repeat_set *shown_set(const struct report_section *section, size_t nth, size_t shown)
{
    return section->ranked.items[section->is_fleet ? nth : spread_pick(nth, shown, section->ranked.count)]
        .set;
}

static void draw_figure(const struct report_section *section, enum figure figure, FILE *out)
{
    const size_t count = section->latest.count, shown = at_most(count, MAX_BARS);
    struct scale scale = {.unit = section_unit(section, figure), .to = WIDTH - VALUE_WIDTH};

    for (size_t i = 0; i < shown; i++)
        scale.high =
            fmax(scale.high, repeats_range(section->results, shown_set(section, i, shown), figure).high);
    if (scale.high == 0 || html_is_full(out))
        return;
    const double line =
        figure == FIGURE_GBIT && section->line_gbit_per_s < 2 * scale.high ? section->line_gbit_per_s : NAN;
    const struct phrase detail = section->is_fleet && shown < count
                                     ? phrase("the worst %zu of %zu", shown, count)
                                     : some_of(shown, count);

    scale.high = fmax(scale.high, line);
    html_begin_figure(out, section_figure_title(section, figure), detail.text, WIDTH, (int)shown * BAR_SPACE);
    if (!isnan(line)) {
        svg_line(out, "limit", scale_place(&scale, line), 16, scale_place(&scale, line),
                 (double)shown * BAR_SPACE);
        svg_text(out, "end", scale_place(&scale, line), 12, "line rate");
    }
    for (size_t i = 0; i < shown; i++)
        draw_bar(section, shown_set(section, i, shown), figure, &scale, (double)i * BAR_SPACE, out);
    html_end_svg(out);
    html_end_figure(out);
}

bool draw_bars(const struct report_section *section, FILE *out)
{
    if (!section->x && !section->mesh && section->latest.count > 1)
        for (const enum figure *figure = section->charted; *figure != FIGURE_COUNT; figure++)
            draw_figure(section, *figure, out);
    return true;
}
