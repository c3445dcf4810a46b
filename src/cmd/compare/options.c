#include "cmd/compare/options.h"

#include "results/figures.h"
#include "util/units.h"

#include <math.h>
#include <string.h>
#include <strings.h>

struct compare_options compare_defaults(void)
{
    struct compare_options options = {
        .tolerance_pct = 5, .judged = {FIGURE_GBIT, FIGURE_P50, FIGURE_P99}, .judged_count = 3};

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        options.figure_tolerance_pct[figure] = NAN;
    return options;
}

/* These only say how long a point ran, so neither direction is worse. */
static bool is_run_length(enum figure figure)
{
    return figure == FIGURE_SECONDS || figure == FIGURE_MESSAGES || figure == FIGURE_SAMPLES;
}

static bool parse_figure(const char *option, const char *name, enum figure *found, struct error *error)
{
    char known[ERROR_SIZE] = "";

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (is_run_length(figure))
            continue;
        if (!strcasecmp(name, figures[figure].name) || !strcasecmp(name, figures[figure].column)) {
            *found = figure;
            return true;
        }
        text_append(known, sizeof known, " %s", figures[figure].name);
    }
    return fail(error, "--%s: there is no figure '%.40s'; the figures are%s", option, name, known);
}

static bool is_listed(const struct compare_options *options, enum figure figure)
{
    for (size_t i = 0; i < options->judged_count; i++)
        if (options->judged[i] == figure)
            return true;
    return false;
}

bool compare_parse_figures(const char *list, struct compare_options *options, struct error *error)
{
    if (!options->figures_given)
        options->judged_count = 0;
    options->figures_given = true;
    while (list) {
        enum figure figure;

        if (!parse_figure("figures", text_take_item(&list).text, &figure, error))
            return false;
        if (is_listed(options, figure))
            continue;
        if (options->judged_count == MAX_JUDGED)
            return fail(error, "--figures takes up to %d figures", MAX_JUDGED);
        options->judged[options->judged_count++] = figure;
    }
    return true;
}

static bool parse_percent(char *text, double *percent)
{
    const size_t length = strlen(text);

    if (length && text[length - 1] == '%')
        text[length - 1] = '\0';
    return parse_decimal(text_trim(text), percent);
}

bool compare_parse_tolerance(const char *list, struct compare_options *options, struct error *error)
{
    for (const char *rest = list; rest;) {
        const bool is_first = rest == list;
        struct phrase item = text_take_item(&rest);
        char *equals = strchr(item.text, '=');
        double *percent = &options->tolerance_pct;
        enum figure figure;

        if (equals) {
            *equals = '\0';
            if (!parse_figure("tolerance", text_trim(item.text), &figure, error))
                return false;
            percent = &options->figure_tolerance_pct[figure];
        }
        options->tolerance_given = true;
        /* A bare number after a comma is more likely the decimals of the one before it. */
        if ((!equals && !is_first) || !parse_percent(equals ? equals + 1 : item.text, percent))
            return fail(error, "--tolerance takes a percentage, such as 2.5, p99=20 or 3,p99=20; not '%.80s'",
                        list);
    }
    return true;
}

/* At one message size, the bandwidth and the message rate change by the same percentage. */
static enum figure proportional_figure(enum figure figure)
{
    if (figure == FIGURE_GBIT)
        return FIGURE_RATE;
    return figure == FIGURE_RATE ? FIGURE_GBIT : figure;
}

bool compare_options_check(const struct compare_options *options, struct error *error)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (!isnan(options->figure_tolerance_pct[figure]) && !is_listed(options, figure) &&
            !is_listed(options, proportional_figure(figure)))
            return fail(error, "--tolerance names %s, which is not judged; add it to --figures",
                        figures[figure].name);
    return true;
}

enum figure judged_figure(const struct compare_options *options, size_t index, const struct point *point)
{
    return index || options->figures_given ? options->judged[index] : rate_figure(point);
}

double tolerance_of(const struct compare_options *options, enum figure figure)
{
    const double own = options->figure_tolerance_pct[figure];
    const double shared = options->figure_tolerance_pct[proportional_figure(figure)];

    if (!isnan(own))
        return own;
    return isnan(shared) ? options->tolerance_pct : shared;
}
