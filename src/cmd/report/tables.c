#include "cmd/report/tables.h"

#include "cmd/report/heat.h"
#include "cmd/report/html.h"

enum { MAX_FAILURES = 20, MAX_TABLE_ROWS = 400, MAX_OPEN_ROWS = 8, MAX_KNEES = 8, WORST_PATHS = 10 };

static void put_tile(const struct report_section *section, const char *title, const struct repeat_set *set,
                     enum figure figure, FILE *out)
{
    fputs("<div class=\"tile\">", out);
    html_element(out, "span", "", title);
    html_element(
        out, "b", "",
        show_value(section_unit(section, figure), repeats_range(section->results, set, figure).median).text);
    html_element(out, "span", "", section_name(section, &section->swept, set).text);
    fputs("</div>\n", out);
}

static void put_extreme(const struct report_section *section, enum figure figure, bool highest, FILE *out)
{
    const struct repeat_set *found = NULL;
    double extreme = 0;

    for (size_t i = 0; i < section->latest.count; i++) {
        const double value = repeats_range(section->results, &section->latest.items[i], figure).median;

        if (section->latest.items[i].rows->kind == KIND_STEP)
            continue;
        if (value > 0 && (!found || (highest ? value > extreme : value < extreme))) {
            found = &section->latest.items[i];
            extreme = value;
        }
    }
    if (found)
        put_tile(section,
                 section->latest.count == 1
                     ? section_figure_title(section, figure)
                     : phrase("%s %s", highest ? "Highest" : "Lowest", figures[figure].name).text,
                 found, figure, out);
}

void put_highlights(const struct report_section *section, FILE *out)
{
    const enum figure figure = section_figure(section), second = figure == FIGURE_P50    ? FIGURE_P99
                                                                 : figure == FIGURE_GBIT ? FIGURE_RATE
                                                                                         : FIGURE_P50;
    size_t knees = 0;

    fputs("<div class=\"tiles\">", out);
    if (section->mesh || (section->is_fleet && !section->x))
        put_extreme(section, figure, !figures[figure].more_is_better, out);
    put_extreme(section, figure, figures[figure].more_is_better, out);
    if (!section->mesh)
        put_extreme(section, second, figures[second].more_is_better, out);
    if (section->test == TEST_LOAD)
        put_extreme(section, FIGURE_RATE, true, out);
    for (size_t i = 0; i < section->latest.count; i++)
        if (repeats_is_knee(&section->latest.items[i]) && knees++ < MAX_KNEES)
            put_tile(
                section,
                phrase(
                    "Knee at depth %s",
                    axis_show(AXIS(depth), repeats_point(section->results, &section->latest.items[i])).text)
                    .text,
                &section->latest.items[i], figure, out);
    fputs("</div>\n", out);
}

static void begin_table(const char *title, size_t shown, size_t count, bool open, FILE *out)
{
    fprintf(out, "<details class=\"sheet\"%s><summary>%s (", open ? " open" : "", title);
    if (shown < count)
        fprintf(out, "%zu of ", shown);
    fprintf(out, "%zu)</summary><table>\n", count);
}

static void end_table(FILE *out)
{
    fputs("</table></details>\n", out);
}

void put_failures(const struct report_section *section, FILE *out)
{
    size_t count = 0, shown = 0;

    for (size_t i = 0; i < section->latest.count; i++)
        count += repeats_failure(&section->latest.items[i]) != NULL;
    if (!count)
        return;
    begin_table("Failed or not measured", at_most(count, MAX_FAILURES), count, true, out);
    for (size_t i = 0; i < section->latest.count && shown < MAX_FAILURES; i++) {
        const struct csv_row *failure = repeats_failure(&section->latest.items[i]);

        if (!failure)
            continue;
        shown++;
        fputs("<tr>", out);
        html_element(out, "td", "", section_name(section, &section->swept, &section->latest.items[i]).text);
        html_element(out, "td", "class=\"bad\"", status_names[failure->status]);
        html_element(out, "td", "", text_of(section->results, failure->error));
        fputs("</tr>\n", out);
    }
    end_table(out);
}

static const enum figure tabled[] = {FIGURE_GBIT, FIGURE_RATE, FIGURE_P50,
                                     FIGURE_P99,  FIGURE_P999, FIGURE_MAX};

static bool has_places(const struct report_section *section)
{
    bool rails = false;

    for (size_t i = 0; i < section->series.count; i++)
        rails |= section->series.items[i].sets->rows->rail != NO_TEXT;
    return rails || section->many_sources || section->place_parts;
}

static void put_heading(const struct report_section *section, bool places, FILE *out)
{
    fprintf(out, "<tr>%s", places ? "<th></th>" : "");
    for (size_t i = 0; i < section->varying.count; i++)
        html_element(out, "th", "", axis_title(section->varying.at[i]).text);
    for (size_t i = 0; i < COUNT_OF(tabled); i++)
        html_element(out, "th", "class=\"n\"", figures[tabled[i]].name);
    fputs("<th class=\"n\">repeats</th><th>status</th></tr>\n", out);
}

static void put_row(const struct report_section *section, const struct repeat_set *set, bool places,
                    FILE *out)
{
    const struct results *results = section->results;
    const struct csv_row *failure = repeats_failure(set);

    fputs("<tr>", out);
    if (places)
        html_element(out, "td", "", section_name(section, &(struct axes){0}, set).text);
    for (size_t i = 0; i < section->varying.count; i++)
        html_element(out, "td", "", axis_show(section->varying.at[i], repeats_point(results, set)).text);
    for (size_t i = 0; i < COUNT_OF(tabled); i++)
        html_element(
            out, "td", "class=\"n\"",
            show_value(section_unit(section, tabled[i]), repeats_range(results, set, tabled[i]).median).text);
    fprintf(out, "<td class=\"n\">%u</td>", set->count);
    html_element(out, "td", failure ? "class=\"bad\"" : "",
                 status_names[(failure ? failure : set->rows)->status]);
    fputs("</tr>\n", out);
}

static void put_worst_paths(const struct report_section *section, const struct chart_series *series,
                            FILE *out)
{
    const enum figure figure = section_figure(section);
    struct heat_cell worst[WORST_PATHS + 1];
    size_t count = 0;

    for (size_t i = 0; i < series->count; i++) {
        const struct heat_cell path = {&series->sets[i],
                                       dot_of(section->results, &series->sets[i], figure, 0), 1};
        size_t place = count;

        if (path.dot.failure)
            continue;
        for (; place && dot_is_worse(figure, &path.dot, &worst[place - 1].dot); place--)
            worst[place] = worst[place - 1];
        worst[place] = path;
        count = at_most(count + 1, WORST_PATHS);
    }
    begin_table("Slowest paths", count, series->count, section->series.count == 1, out);
    put_heading(section, true, out);
    for (size_t i = 0; i < count; i++)
        put_row(section, worst[i].worst, true, out);
    end_table(out);
}

void put_points(const struct report_section *section, FILE *out)
{
    const size_t count = section->latest.count, shown = at_most(count, MAX_TABLE_ROWS);
    const bool places = has_places(section);

    for (size_t i = 0; section->mesh && i < section->series.count && !html_is_full(out); i++)
        put_worst_paths(section, &section->series.items[i], out);
    if (section->mesh || !count)
        return;
    begin_table(section->is_fleet ? "Points, the worst first" : "Points", shown, count,
                count <= MAX_OPEN_ROWS, out);
    put_heading(section, places, out);
    for (size_t i = 0; i < shown; i++)
        put_row(section, section->ranked.items[i].set, places, out);
    end_table(out);
}
