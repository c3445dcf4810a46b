#include "cmd/report/heat.h"

#include "cmd/report/html.h"
#include "cmd/report/scale.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    NARROW = 560,
    WIDE = 860,
    MAX_NARROW_BINS = 12,
    TOP = 22,
    KEY_STEPS = 12,
    KEY_STEP = 12,
    MAX_LABEL = 28
};

#define LETTER_WIDTH 6.6

struct heat_grid {
    FILE *out;
    const struct heat *heat;
    size_t columns, rows;
    double left, cell_width, cell_height, best, worst;
    bool log;
};

struct heat *heat_new(const struct results *results, const struct axes *naming, enum figure figure)
{
    struct heat *heat = calloc(1, sizeof *heat);

    if (heat) {
        heat->results = results;
        heat->naming = naming;
        heat->figure = figure;
    }
    return heat;
}

void heat_side_begin(struct heat_side *side, const char *title, size_t steps)
{
    side->title = phrase("%s", title);
    side->steps = steps;
    side->per_bin = steps ? (steps + MAX_BINS - 1) / MAX_BINS : 1;
}

/* A long label keeps its end, where hosts and ranks differ. */
void heat_side_label(struct heat_side *side, size_t step, const char *label)
{
    const size_t length = strlen(label);
    struct phrase *kept = &side->labels[step / side->per_bin];

    if (step % side->per_bin)
        return;
    *kept = length > MAX_LABEL ? phrase("...%s", label + length - MAX_LABEL + 3) : phrase("%s", label);
    text_clean(kept->text);
}

bool dot_is_worse(enum figure figure, const struct dot *dot, const struct dot *other)
{
    if (dot->failure || other->failure)
        return !other->failure;
    if (!other->y.count)
        return dot->y.count > 0;
    return figures[figure].more_is_better ? dot->y.median < other->y.median : dot->y.median > other->y.median;
}

void heat_add(struct heat *heat, size_t across, size_t down, const struct repeat_set *set)
{
    struct heat_cell *cell = &heat->cells[down / heat->down.per_bin][across / heat->across.per_bin];
    const struct dot dot = dot_of(heat->results, set, heat->figure, 0);

    if (!cell->count++ || dot_is_worse(heat->figure, &dot, &cell->dot)) {
        cell->worst = set;
        cell->dot = dot;
    }
}

static size_t bins_of(const struct heat_side *side)
{
    return (side->steps + side->per_bin - 1) / side->per_bin;
}

static double label_width(const struct heat_side *side)
{
    size_t longest = 0;

    for (size_t i = 0; i < bins_of(side); i++)
        if (strlen(side->labels[i].text) > longest)
            longest = strlen(side->labels[i].text);
    return (double)longest * LETTER_WIDTH;
}

/* False if no cell has the figure. The colours span at least a fifth, so that mere noise stays pale. */
static bool choose_colours(struct heat_grid *grid)
{
    const bool more_is_better = figures[grid->heat->figure].more_is_better;
    struct extent extent = extent_empty();

    for (size_t row = 0; row < grid->rows; row++)
        for (size_t column = 0; column < grid->columns; column++)
            if (grid->heat->cells[row][column].count)
                extent_add(&extent, grid->heat->cells[row][column].dot.y.median);
    grid->log = extent.high > 30 * extent.least_positive;
    grid->best = more_is_better ? extent.high : extent.low;
    grid->worst = more_is_better ? fmin(extent.low, 0.8 * extent.high) : fmax(extent.high, 1.2 * extent.low);
    return !isnan(extent.high);
}

static double badness(const struct heat_grid *grid, double value)
{
    const double part = grid->log
                            ? (log1p(value) - log1p(grid->best)) / (log1p(grid->worst) - log1p(grid->best))
                            : (value - grid->best) / (grid->worst - grid->best);

    return isfinite(part) ? part : 0;
}

static void begin_patch(FILE *out, const char *class, double x, double y, double width, double height,
                        double bad)
{
    fprintf(out,
            "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill-opacity=\"%.2f\">",
            class, x, y, width, height, 0.1 + 0.9 * bad);
}

static void draw_cell(const struct heat_grid *grid, size_t row, size_t column)
{
    const struct heat *heat = grid->heat;
    const struct heat_cell *cell = &heat->cells[row][column];
    const enum unit unit = figures[heat->figure].unit;
    const double x = grid->left + (double)column * grid->cell_width,
                 y = TOP + (double)row * grid->cell_height;
    const double bad = cell->dot.failure ? 0.9 : badness(grid, cell->dot.y.median);
    struct name name = {""};

    if (!cell->count || (!cell->dot.y.count && !cell->dot.failure))
        return;
    if (cell->count > 1)
        name_add(&name, phrase("worst of %u", cell->count).text);
    name_add_settings(&name, heat->naming, repeats_point(heat->results, cell->worst));
    name_add_rail(&name, heat->results, cell->worst->rows);
    begin_patch(grid->out, cell->dot.failure ? "cell red" : "cell", x, y, grid->cell_width - 1,
                grid->cell_height - 1, bad);
    put_tip(grid->out, heat->results, name.text, unit, &cell->dot);
    fputs("</rect>\n", grid->out);
    if (grid->cell_width >= 44 && grid->cell_height >= 16)
        svg_text(grid->out, bad > 0.65 ? "mid light" : "mid ink", x + grid->cell_width / 2,
                 y + grid->cell_height / 2 + 3.5,
                 cell->dot.y.count ? show_tick(unit, cell->dot.y.median).text : "\u2715");
}

static void draw_labels(const struct heat_grid *grid, double bottom, bool slanted)
{
    for (size_t row = 0; row < grid->rows; row += (size_t)ceil(15 / grid->cell_height))
        svg_text(grid->out, "end", grid->left - 7, TOP + ((double)row + 0.5) * grid->cell_height + 3.5,
                 grid->heat->down.labels[row].text);
    for (size_t column = 0; column < grid->columns; column += (size_t)ceil(20 / grid->cell_width)) {
        const double x = grid->left + ((double)column + 0.5) * grid->cell_width;

        fprintf(grid->out, "<g transform=\"translate(%.1f %.1f)%s\">", x, bottom + (slanted ? 10 : 15),
                slanted ? "rotate(-45)" : "");
        svg_text(grid->out, slanted ? "end" : "mid", 0, 0, grid->heat->across.labels[column].text);
        fputs("</g>", grid->out);
    }
}

static void draw_key(const struct heat_grid *grid, double middle, double y)
{
    const enum unit unit = figures[grid->heat->figure].unit;
    const double left = middle - KEY_STEPS * KEY_STEP / 2.0;

    for (int i = 0; i < KEY_STEPS; i++) {
        begin_patch(grid->out, "cell key", left + i * KEY_STEP, y - 9, KEY_STEP, 10, i / (KEY_STEPS - 1.0));
        fputs("</rect>", grid->out);
    }
    svg_text(grid->out, "end", left - 7, y, phrase("better: %s", show_value(unit, grid->best).text).text);
    svg_text(grid->out, "", left + KEY_STEPS * KEY_STEP + 7, y,
             phrase("worse: %s", show_value(unit, grid->worst).text).text);
}

static void draw(struct heat_grid *grid, const char *detail)
{
    const struct heat *heat = grid->heat;
    const int width = grid->columns > MAX_NARROW_BINS ? WIDE : NARROW;
    bool failure = false;

    grid->left = fmax(label_width(&heat->down), (double)strlen(heat->down.title.text) * LETTER_WIDTH) + 12;
    grid->cell_width = (width - grid->left - 4) / (double)grid->columns;
    grid->cell_height = fmin(30, 640 / (double)grid->rows);
    const bool slanted = label_width(&heat->across) > grid->cell_width - 2;
    const double bottom = TOP + grid->cell_height * (double)grid->rows, middle = (grid->left + width) / 2;
    const double below = bottom + (slanted ? 0.71 * label_width(&heat->across) + 26 : 34);

    html_begin_figure(grid->out, figures[heat->figure].title, detail, width, (int)below + 30);
    for (size_t row = 0; row < grid->rows; row++)
        for (size_t column = 0; column < grid->columns; column++) {
            draw_cell(grid, row, column);
            failure |= heat->cells[row][column].dot.failure != NULL;
        }
    draw_labels(grid, bottom, slanted);
    svg_text(grid->out, "end ink", grid->left - 7, TOP - 8, heat->down.title.text);
    svg_text(grid->out, "mid ink", middle, below, heat->across.title.text);
    draw_key(grid, middle, below + 24);
    html_end_svg(grid->out);
    fprintf(grid->out, "<div class=\"legend\">%s",
            failure ? "<span class=\"bad\"><i></i>failed or not measured</span>" : "");
    if (heat->across.per_bin * heat->down.per_bin > 1)
        fprintf(grid->out, "<span>Each cell shows the worst of %zu &#215; %zu.</span>", heat->down.per_bin,
                heat->across.per_bin);
    fputs("</div>", grid->out);
    html_end_figure(grid->out);
}

void heat_finish(struct heat *heat, const char *detail, FILE *out)
{
    struct heat_grid grid = {out, heat, bins_of(&heat->across), .rows = bins_of(&heat->down)};

    if (choose_colours(&grid) && !html_is_full(out))
        draw(&grid, detail);
    free(heat);
}
