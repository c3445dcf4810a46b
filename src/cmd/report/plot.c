#include "cmd/report/plot.h"

#include "cmd/report/html.h"
#include "cmd/report/scale.h"

#include <math.h>
#include <stdlib.h>

enum { WIDTH = 560, HEIGHT = 310, LEFT = 52, RIGHT = WIDTH - 12, TOP = 24, BOTTOM = HEIGHT - 42, INSET = 12 };
enum { MAX_VISIBLE_DOTS = 48 };

struct plot_frame {
    FILE *out;
    const struct plot *plot;
    struct scale x, y;
};

struct plot *plot_new(const struct results *results, const char *x_title, enum unit x_unit, enum unit y_unit)
{
    struct plot *plot = calloc(1, sizeof *plot);

    if (plot) {
        plot->results = results;
        plot->x_title = phrase("%s", x_title);
        plot->detail = "";
        plot->x_unit = x_unit;
        plot->y_unit = y_unit;
    }
    return plot;
}

struct plot_curve *plot_add_curve(struct plot *plot, const struct name *name, size_t dots)
{
    struct plot_curve *curve = &plot->curves[plot->count++];

    curve->name = *name;
    curve->stride = dots ? (dots + MAX_DOTS - 1) / MAX_DOTS : 1;
    return curve;
}

static void merge(struct dot *into, const struct dot *dot)
{
    const size_t count = into->y.count + dot->y.count;

    if (!into->y.count)
        into->y = dot->y;
    else if (dot->y.count)
        into->y = (struct range){
            .median = (into->y.median * (double)into->y.count + dot->y.median * (double)dot->y.count) /
                      (double)count,
            .low = fmin(into->y.low, dot->y.low),
            .high = fmax(into->y.high, dot->y.high),
            .count = count};
    into->failure = into->failure ? into->failure : dot->failure;
    into->knee |= dot->knee;
}

void curve_add(struct plot_curve *curve, struct dot dot)
{
    if (curve->offered++ % curve->stride == 0 && curve->count < MAX_DOTS)
        curve->dots[curve->count++] = dot;
    else
        merge(&curve->dots[curve->count - 1], &dot);
}

struct dot dot_of(const struct results *results, const struct repeat_set *set, enum figure figure, double x)
{
    return (struct dot){x, repeats_range(results, set, figure), repeats_failure(set), repeats_is_knee(set)};
}

void put_tip(FILE *out, const struct results *results, const char *what, enum unit unit,
             const struct dot *dot)
{
    fputs("<title>", out);
    html_text(out, what);
    if (dot->y.count)
        fprintf(out, "\n%s%s", show_value(unit, dot->y.median).text, dot->knee ? " (knee)" : "");
    if (dot->y.count > 1)
        fprintf(out, "\n%zu values, %s to %s", dot->y.count, show_value(unit, dot->y.low).text,
                show_value(unit, dot->y.high).text);
    if (dot->failure) {
        fputc('\n', out);
        html_text(out, failure_text(results, dot->failure).text);
    }
    fputs("</title>", out);
}

static void draw_axes(const struct plot_frame *frame)
{
    const enum unit unit = frame->y.unit;

    for (size_t i = 0; i < frame->y.tick_count; i++) {
        const double y = scale_place(&frame->y, frame->y.ticks[i]);

        svg_line(frame->out, "grid", LEFT, y, RIGHT, y);
        svg_text(frame->out, "end", LEFT - 7, y + 4, scale_label(&frame->y, frame->y.ticks[i]).text);
    }
    for (size_t i = 0; i < frame->x.tick_count; i++) {
        const double x = scale_place(&frame->x, frame->x.ticks[i]);

        svg_line(frame->out, "axis", x, BOTTOM, x, BOTTOM + 4);
        svg_text(frame->out, "mid", x, BOTTOM + 18, scale_label(&frame->x, frame->x.ticks[i]).text);
    }
    svg_line(frame->out, "axis", LEFT, BOTTOM, RIGHT, BOTTOM);
    svg_text(frame->out, "mid", (LEFT + RIGHT) / 2.0, HEIGHT - 5, frame->plot->x_title.text);
    svg_text(frame->out, "end", LEFT - 7, TOP - 13,
             unit == UNIT_GBIT      ? "Gbit/s"
             : rate_unit_name(unit) ? rate_unit_name(unit)
                                    : "");
    fputc('\n', frame->out);
}

static void put_vertex(const struct plot_frame *frame, bool first, double x, double y)
{
    fprintf(frame->out, "%c%.1f %.1f", first ? 'M' : 'L', scale_place(&frame->x, x),
            scale_place(&frame->y, y));
}

static void draw_stretch(const struct plot_frame *frame, const struct dot *dots, size_t count)
{
    fputs("<path class=\"band\" d=\"", frame->out);
    for (size_t i = 0; i < count; i++)
        put_vertex(frame, !i, dots[i].x, dots[i].y.high);
    for (size_t i = count; i-- > 0;)
        put_vertex(frame, false, dots[i].x, dots[i].y.low);
    fputs("\"/><path class=\"line\" d=\"", frame->out);
    for (size_t i = 0; i < count; i++)
        put_vertex(frame, !i, dots[i].x, dots[i].y.median);
    fputs("\"/>\n", frame->out);
}

/* The line breaks where a point has no figure. */
static void draw_line(const struct plot_frame *frame, const struct plot_curve *curve)
{
    for (size_t start = 0, end; start < curve->count; start = end + 1) {
        for (end = start; end < curve->count && curve->dots[end].y.count;)
            end++;
        if (end - start > 1)
            draw_stretch(frame, &curve->dots[start], end - start);
    }
}

static struct name dot_name(const struct plot *plot, const struct plot_curve *curve, const struct dot *dot)
{
    const struct phrase value = show_value(plot->x_unit, dot->x);
    struct name name = curve->name;

    name_add(&name,
             plot->x_unit == UNIT_COUNT ? phrase("%s %s", plot->x_title.text, value.text).text : value.text);
    return name;
}

static void draw_dot(const struct plot_frame *frame, const struct plot_curve *curve, const struct dot *dot)
{
    const struct plot *plot = frame->plot;
    const double x = scale_place(&frame->x, dot->x), y = scale_place(&frame->y, dot->y.median);
    const bool visible = !plot->lines_only && curve->count <= MAX_VISIBLE_DOTS;
    const struct name name = dot_name(plot, curve, dot);

    if (dot->failure) {
        fprintf(frame->out, "<path class=\"cross\" d=\"M%.1f %dl8 8m0 -8l-8 8\">", x - 4, BOTTOM - 13);
        put_tip(frame->out, plot->results, name.text, plot->y_unit, dot);
        fputs("</path>\n", frame->out);
    }
    if (!dot->y.count)
        return;
    if (visible && dot->y.count > 1)
        svg_line(frame->out, "range", x, scale_place(&frame->y, dot->y.low), x,
                 scale_place(&frame->y, dot->y.high));
    if (dot->knee)
        fprintf(frame->out, "<circle class=\"knee\" cx=\"%.1f\" cy=\"%.1f\" r=\"7.5\"/>", x, y);
    fprintf(frame->out, "<circle class=\"dot\" cx=\"%.1f\" cy=\"%.1f\" r=\"%s\">", x, y, visible ? "3" : "1");
    put_tip(frame->out, plot->results, name.text, plot->y_unit, dot);
    fputs("</circle>\n", frame->out);
}

static void draw_curve(const struct plot_frame *frame, size_t index)
{
    const struct plot_curve *curve = &frame->plot->curves[index];

    fprintf(frame->out, "<g class=\"curve c%zu\">", index);
    if (curve->peak > 0) {
        const double x = scale_place(&frame->x, curve->peak);

        fprintf(frame->out, "<path class=\"peak\" d=\"M%.1f %dV%d\"><title>unpaced peak\n%s</title></path>",
                x, TOP, BOTTOM, show_value(UNIT_RATE, curve->peak).text);
    }
    draw_line(frame, curve);
    for (size_t i = 0; i < curve->count; i++)
        draw_dot(frame, curve, &curve->dots[i]);
    fputs("</g>\n", frame->out);
}

static void put_legend(const struct plot *plot, FILE *out)
{
    bool failure = false, knee = false, peak = false;

    fputs("<div class=\"legend\">", out);
    for (size_t c = 0; c < plot->count; c++) {
        const struct plot_curve *curve = &plot->curves[c];

        for (size_t i = 0; i < curve->count; i++) {
            failure |= curve->dots[i].failure != NULL;
            knee |= curve->dots[i].knee;
        }
        peak |= curve->peak > 0;
        if (!*curve->name.text)
            continue;
        fprintf(out, "<span><i class=\"c%zu\"></i>", c);
        html_text(out, curve->name.text);
        fputs("</span>", out);
    }
    fprintf(out, "%s%s%s</div>", knee ? "<span>&#9711; knee</span>" : "",
            peak ? "<span>&#9478; unpaced peak</span>" : "",
            failure ? "<span class=\"bad\">&#10005; failed or not measured</span>" : "");
}

static void draw(const struct plot *plot, FILE *out)
{
    struct extent x = extent_empty(), y = extent_empty();

    for (const struct plot_curve *curve = plot->curves; curve < plot->curves + plot->count; curve++) {
        extent_add(&x, curve->peak > 0 ? curve->peak : NAN);
        for (size_t i = 0; i < curve->count; i++) {
            extent_add(&x, curve->dots[i].x);
            extent_add(&y, curve->dots[i].y.low);
            extent_add(&y, curve->dots[i].y.high);
        }
    }
    if (isnan(y.high))
        return;
    /* A line rate far above the curves would flatten them. */
    const bool shows_line_rate = plot->line_rate > 0 && plot->line_rate < 4 * y.high;
    if (shows_line_rate)
        extent_add(&y, plot->line_rate);
    const struct plot_frame frame = {
        out, plot, scale_of_steps(plot->x_unit, x, plot->log_x, LEFT + INSET, RIGHT - INSET),
        scale_of_figures(plot->y_unit, y, BOTTOM, TOP)};
    html_begin_figure(out, plot->title.text, plot->detail, WIDTH, HEIGHT);
    draw_axes(&frame);
    if (shows_line_rate) {
        const double level = scale_place(&frame.y, plot->line_rate);

        svg_line(out, "limit", LEFT, level, RIGHT, level);
        svg_text(out, "", LEFT + 4, level - 4, "line rate");
    }
    for (size_t i = 0; i < plot->count; i++)
        draw_curve(&frame, i);
    html_end_svg(out);
    put_legend(plot, out);
    html_end_figure(out);
}

void plot_finish(struct plot *plot, FILE *out)
{
    if (!html_is_full(out))
        draw(plot, out);
    free(plot);
}
