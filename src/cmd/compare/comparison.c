#include "cmd/compare/comparison.h"

#include "cmd/compare/differences.h"
#include "results/conclude/mesh.h"
#include "results/figures.h"
#include "results/match.h"
#include "stats/spread.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

/* A fault is never a pass, though one that the old run had too is no regression. */
static enum change_kind fault_kind(const struct results *results, const struct point_pair *pair)
{
    if (repeats_have(results, &pair->sides[NEW], row_has_faults))
        return repeats_have(results, &pair->sides[OLD], row_has_faults) ? CHANGE_UNSURE : CHANGE_WORSE;
    if (repeats_have(results, &pair->sides[NEW], row_may_be_lossy))
        return CHANGE_UNSURE;
    return repeats_failure(&pair->sides[NEW]) ? CHANGE_UNSURE : CHANGE_UNMEASURED;
}

enum change_kind pair_kind(const struct comparison *comparison, const struct point_pair *pair)
{
    const struct change *changes = pair_changes(comparison, pair);

    if (pair_has_broken(pair) || pair->has_changed_host)
        return CHANGE_WORSE;
    if (!repeats_is_measured(&pair->sides[NEW]))
        return CHANGE_UNMEASURED;

    enum change_kind kind = fault_kind(comparison->results, pair);

    if (!repeats_is_measured(&pair->sides[OLD]) && kind == CHANGE_UNMEASURED)
        return repeats_failure(&pair->sides[OLD])->status == STATUS_INTERRUPTED ? CHANGE_UNMEASURED
                                                                                : CHANGE_BETTER;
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
    const struct range old = repeats_range(results, &pair->sides[OLD], figure);
    const struct range new = repeats_range(results, &pair->sides[NEW], figure);

    if (new.low < old.low / 2 && new.low < new.median / 2)
        text_append(text->text, sizeof text->text, "; slowest repeat %s",
                    show_value(figures[figure].unit, new.low).text);
}

static struct name figures_text(const struct comparison *comparison, const struct point_pair *pair)
{
    static const char *const words[] = {"no figures", "same",        "within noise",
                                        "better",     "cannot tell", "REGRESSION"};
    const struct change *changes = pair_changes(comparison, pair);
    const enum change_kind kind = pair_kind(comparison, pair);
    const struct name settings_text = changed_settings(comparison->results, pair);
    struct name which = {""}, text = {""};

    for (size_t i = 0; i < comparison->options->judged_count; i++)
        if (kind > CHANGE_SAME && changes[i].kind == kind)
            name_add(&which, figures[changes[i].figure].name);
    if (fault_kind(comparison->results, pair) != CHANGE_UNMEASURED)
        name_add(&which, repeats_failure(&pair->sides[NEW])
                             ? "a repeat was not measured"
                             : "it has lost messages, rejects, link errors or many retransmissions");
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
        comparison->only_new += pair->sides[NEW].count > 0;
        return;
    }
    const enum change_kind kind = pair_kind(comparison, pair);
    comparison->matched++;
    comparison->counts[kind]++;
    comparison->unrepeated += first->kind != CHANGE_UNMEASURED && isnan(first->p_value);
    comparison->missing += kind == CHANGE_UNMEASURED && repeats_is_measured(&pair->sides[OLD]);
}

/* Of the figure by which a mesh is judged. NAN for another kind of pair, and for one that a host explains. */
static double path_loss_pct(const struct comparison *comparison, const struct point_pair *pair,
                            bool *is_worse)
{
    const struct change *change = pair_changes(comparison, pair);

    *is_worse = false;
    if (!pair_is_matched(pair) || !csv_row_is_mesh(pair->sides[NEW].rows) || pair->has_changed_host)
        return NAN;
    for (size_t i = 0; i < comparison->options->judged_count; i++)
        if (pair_changes(comparison, pair)[i].figure ==
            mesh_figure(repeats_point(comparison->results, &pair->sides[NEW])))
            change = &pair_changes(comparison, pair)[i];
    *is_worse = change_loss_pct(change) > tolerance_of(comparison->options, change->figure);
    return change_loss_pct(change);
}

/* Counts the paths of each host, by the id of its name, and returns the counts of all paths. */
static struct changed_host tally_hosts(const struct comparison *comparison, struct changed_host *hosts)
{
    struct changed_host all = {0};

    memset(hosts, 0, comparison->results->texts.entries.count * sizeof *hosts);
    for (const struct point_pair *pair = comparison->pairs.items;
         pair < comparison->pairs.items + comparison->pairs.count; pair++) {
        bool is_worse;
        const double loss = path_loss_pct(comparison, pair, &is_worse);

        if (isnan(loss))
            continue;

        const uint32_t *names = place_of(comparison->results, pair->sides[NEW].rows)->parts;

        all.paths++;
        all.worse += is_worse;
        for (enum place_part end = PLACE_CLIENT;
             end <= PLACE_SERVER && names[PLACE_CLIENT] != names[PLACE_SERVER]; end++) {
            hosts[names[end]].name = names[end];
            hosts[names[end]].paths++;
            hosts[names[end]].worse += is_worse;
            hosts[names[end]].mean_loss_pct += is_worse ? loss : 0;
        }
    }
    return all;
}

/* Nearly all its paths are worse, and by the share among the other paths that is no chance. So it needs no
 * repeats. */
static bool stands_out(const struct changed_host *host, const struct changed_host *all, size_t host_count)
{
    const double others =
        ((double)(all->worse - host->worse) + 0.5) / ((double)(all->paths - host->paths) + 1);
    const double paths = (double)host->paths, worse = (double)host->worse;
    const double ways = lgamma(paths + 1) - lgamma(worse + 1) - lgamma(paths - worse + 1);

    return worse >= 0.75 * paths && others < 0.5 &&
           exp(ways + worse * log(others)) * (double)host_count < 0.005;
}

static bool find_changed_hosts(struct comparison *comparison)
{
    const size_t count = comparison->results->texts.entries.count;
    struct changed_host *hosts = calloc(count, sizeof *hosts);

    while (hosts && comparison->host_count < MAX_CHANGED_HOSTS) {
        const struct changed_host all = tally_hosts(comparison, hosts), *worst = hosts;
        size_t host_count = 0;

        for (const struct changed_host *host = hosts; host < hosts + count; host++) {
            host_count += host->paths > 0;
            worst = host->worse > worst->worse ? host : worst;
        }
        if (!worst->worse || !stands_out(worst, &all, host_count))
            break;
        comparison->hosts[comparison->host_count] = *worst;
        comparison->hosts[comparison->host_count++].mean_loss_pct /= (double)worst->worse;
        for (struct point_pair *pair = comparison->pairs.items;
             pair < comparison->pairs.items + comparison->pairs.count; pair++) {
            const uint32_t *names = place_of(comparison->results, pair_either(pair)->rows)->parts;
            bool is_worse;

            path_loss_pct(comparison, pair, &is_worse);
            pair->has_changed_host |=
                is_worse && (names[PLACE_CLIENT] == worst->name || names[PLACE_SERVER] == worst->name);
        }
    }
    const bool had_memory = hosts != NULL;

    free(hosts);
    return had_memory;
}

struct name changed_host_text(const struct comparison *comparison, const struct changed_host *host)
{
    struct name text = {""};

    text_append(text.text, sizeof text.text, "%s is worse on %zu of its %zu paths, by %.1f%% on average",
                text_of(comparison->results, host->name), host->worse, host->paths, host->mean_loss_pct);
    return text;
}

bool comparison_build(struct comparison *comparison, const struct results *results,
                      const repeat_set_list sets[2], const struct compare_options *options)
{
    *comparison = (struct comparison){.results = results, .options = options};
    if (!pair_up(results, sets, &comparison->pairs, &comparison->naming_parts))
        return false;
    comparison->changes = judge_changes(results, &comparison->pairs, options, &comparison->visible_pct);
    if (!comparison->changes || !find_changed_hosts(comparison))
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
    if (counts[CHANGE_UNSURE])
        text_append(text.text, sizeof text.text, ", %zu undecided", counts[CHANGE_UNSURE]);
    if (counts[CHANGE_UNMEASURED])
        text_append(text.text, sizeof text.text, ", %zu not measured", counts[CHANGE_UNMEASURED]);
    text_append(text.text, sizeof text.text, ".");
    return text;
}
