#include "cmd/compare/comparison.h"

#include "cmd/compare/differences.h"
#include "cmd/csv_read/figure.h"
#include "cmd/csv_read/swept.h"

#include <math.h>
#include <stdlib.h>

static int64_t test_of_pair(const struct comparison *comparison, const struct point_pair *pair)
{
    return or_default(repeats_point(comparison->results, pair_either(pair))->test, TEST_BW);
}

static bool choose_naming(struct comparison *comparison, int64_t test)
{
    const struct axes keep = {0};
    struct axes *naming = &comparison->naming[test];
    repeat_set_list sets = {0};

    if (!list_reserve(&sets, comparison->pairs.count)) {
        free(sets.items);
        return false;
    }
    for (size_t i = 0; i < comparison->pairs.count; i++)
        if (test_of_pair(comparison, &comparison->pairs.items[i]) == test)
            sets.items[sets.count++] = *pair_either(&comparison->pairs.items[i]);
    struct axes swept = varying_axes(comparison->results, &sets);
    const bool ok = keep_swept(comparison->results, &sets, &keep, &swept);
    *naming = (struct axes){{AXIS(test), AXIS(op), AXIS(size)}, 3};
    for (size_t i = 0; i < swept.count; i++)
        axes_add(naming, swept.at[i]);
    free(sets.items);
    return ok;
}

/* The new side names the place, unless it failed before it could learn it. */
static const struct csv_row *placed_row(const struct comparison *comparison, const struct point_pair *pair)
{
    const struct repeat_set *new = &pair->sides[NEW];

    if (!pair_is_matched(pair))
        return pair_either(pair)->rows;
    if (repeats_is_measured(new) || !csv_row_is_mesh(new->rows))
        return new->rows;
    return part_is_known(comparison->results, new->rows, PLACE_DEVICE) ? new->rows : pair->sides[OLD].rows;
}

struct name pair_name(const struct comparison *comparison, const struct point_pair *pair)
{
    const struct results *results = comparison->results;
    const struct csv_row *row = placed_row(comparison, pair);
    struct name name = {""};

    name_add_settings(&name, &comparison->naming[test_of_pair(comparison, pair)],
                      repeats_point(results, pair_either(pair)));
    name_add_rail(&name, results, row);
    if (csv_row_is_mesh(row)) {
        name_add(&name, text_of(results, place_of(results, row)->parts[PLACE_DEVICE]));
        text_append(name.text, sizeof name.text, ">%s",
                    text_of(results, place_of(results, row)->parts[PLACE_SERVER_DEVICE]));
    } else {
        name_add_place(&name, results, comparison->naming_parts, row);
    }
    text_clean(name.text);
    return name;
}

bool pair_has_broken(const struct point_pair *pair)
{
    const struct csv_row *before = repeats_failure(&pair->sides[OLD]);
    const struct csv_row *after = repeats_failure(&pair->sides[NEW]);

    if (!after || after->status == STATUS_INTERRUPTED || !repeats_is_measured(&pair->sides[OLD]))
        return false;
    return !before || before->status == STATUS_INTERRUPTED || !repeats_is_measured(&pair->sides[NEW]);
}

enum change_kind pair_kind(const struct comparison *comparison, const struct point_pair *pair)
{
    const struct change *changes = pair_changes(comparison, pair);
    enum change_kind kind = CHANGE_UNKNOWN;

    if (pair_has_broken(pair))
        return CHANGE_WORSE;
    if (!repeats_is_measured(&pair->sides[NEW]))
        return CHANGE_UNKNOWN;
    if (!repeats_is_measured(&pair->sides[OLD])) {
        const bool was_interrupted = repeats_failure(&pair->sides[OLD])->status == STATUS_INTERRUPTED;

        return was_interrupted ? CHANGE_UNKNOWN : CHANGE_BETTER;
    }
    for (size_t i = 0; i < comparison->options->judged_count; i++)
        if (changes[i].kind > kind)
            kind = changes[i].kind;
    return kind;
}

/* The median hides a minority of repeats that collapsed, so they are told, though not judged. */
static void add_collapsed_repeat(struct name *text, const struct results *results,
                                 const struct point_pair *pair)
{
    const enum figure figure = rate_figure(repeats_point(results, &pair->sides[OLD]));
    const struct estimate old = repeats_estimate(results, &pair->sides[OLD], figure);
    const struct estimate new = repeats_estimate(results, &pair->sides[NEW], figure);

    if (new.low < old.low / 2 && new.low < new.median / 2)
        text_append(text->text, sizeof text->text, "; slowest repeat %s",
                    show_value(figures[figure].unit, new.low).text);
}

static struct name figures_text(const struct comparison *comparison, const struct point_pair *pair)
{
    static const char *const words[] = {"no figures", "same", "within noise", "better", "REGRESSION"};
    const struct change *changes = pair_changes(comparison, pair);
    const enum change_kind kind = pair_kind(comparison, pair);
    const struct name settings_text = changed_settings(comparison->results, pair);
    struct name which = {""}, text = {""};

    for (size_t i = 0; i < comparison->options->judged_count; i++)
        if (kind > CHANGE_SAME && changes[i].kind == kind)
            name_add(&which, figures[changes[i].figure].name);
    name_add(&text, words[kind]);
    if (*which.text)
        text_append(text.text, sizeof text.text, ": %s", which.text);
    add_collapsed_repeat(&text, comparison->results, pair);
    if (*settings_text.text)
        text_append(text.text, sizeof text.text, "; %s", settings_text.text);
    return text;
}

struct name pair_verdict_text(const struct comparison *comparison, const struct point_pair *pair)
{
    const struct repeat_set *old = &pair->sides[OLD], *new = &pair->sides[NEW];
    struct name text = {""};

    if (pair_has_broken(pair))
        text_append(text.text, sizeof text.text, "REGRESSION: now %s",
                    failure_text(comparison->results, repeats_failure(new)).text);
    else if (!repeats_is_measured(new))
        text_append(text.text, sizeof text.text, "not measured: %s",
                    failure_text(comparison->results, repeats_failure(new)).text);
    else if (!repeats_is_measured(old))
        text_append(text.text, sizeof text.text, "now ok, was %s",
                    status_names[repeats_failure(old)->status]);
    else
        text = figures_text(comparison, pair);
    return text;
}

static void count_pair(struct comparison *comparison, const struct point_pair *pair)
{
    const struct change *first = pair_changes(comparison, pair);

    if (!pair_is_matched(pair)) {
        comparison->missing += pair->sides[OLD].count > 0;
        return;
    }
    const enum change_kind kind = pair_kind(comparison, pair);
    comparison->matched++;
    comparison->counts[kind]++;
    comparison->unrepeated += first->kind != CHANGE_UNKNOWN && isnan(first->p_value);
    comparison->missing += kind == CHANGE_UNKNOWN && repeats_is_measured(&pair->sides[OLD]);
}

bool comparison_build(struct comparison *comparison, const struct results *results,
                      const repeat_set_list sets[2], const struct compare_options *options)
{
    *comparison = (struct comparison){.results = results, .options = options};
    if (!pair_up(results, sets, &comparison->pairs, &comparison->naming_parts))
        return false;
    comparison->changes = judge_changes(results, &comparison->pairs, options);
    if (!comparison->changes)
        return false;
    for (size_t i = 0; i < comparison->pairs.count; i++)
        count_pair(comparison, &comparison->pairs.items[i]);
    for (int64_t test = 0; test < TEST_COUNT; test++)
        if (!choose_naming(comparison, test))
            return false;
    return true;
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->pairs.items);
    free(comparison->changes);
}

struct name comparison_summary(const struct comparison *comparison)
{
    const struct compare_options *options = comparison->options;
    const size_t *counts = comparison->counts;
    struct name text = {""}, own = {""};

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (!isnan(options->figure_tolerance_pct[figure]))
            name_add(&own,
                     phrase("%s %g%%", figures[figure].name, options->figure_tolerance_pct[figure]).text);
    text_append(text.text, sizeof text.text, "%zu point%s compared at a tolerance of %g%%",
                comparison->matched, plural((int64_t)comparison->matched), options->tolerance_pct);
    if (*own.text)
        text_append(text.text, sizeof text.text, " (%s)", own.text);
    text_append(text.text, sizeof text.text, ": %zu regressed, %zu better, %zu within noise, %zu same",
                counts[CHANGE_WORSE], counts[CHANGE_BETTER], counts[CHANGE_NOISE], counts[CHANGE_SAME]);
    if (counts[CHANGE_UNKNOWN])
        text_append(text.text, sizeof text.text, ", %zu not measured", counts[CHANGE_UNKNOWN]);
    text_append(text.text, sizeof text.text, ".");
    return text;
}
