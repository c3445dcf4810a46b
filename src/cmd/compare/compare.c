#include "cmd/report/report.h"

#include "cmd/compare/change.h"
#include "cmd/compare/pairs.h"
#include "cmd/csv_read/figure.h"
#include "cmd/csv_read/swept.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COMPARED = 3, MAX_UNCHANGED_SHOWN = 1000, MAX_NAME_WIDTH = 60, RATE_WIDTH = 15, TIME_WIDTH = 8 };

struct comparison {
    struct results results;
    pair_list pairs;
    struct axes naming[TEST_LOAD + 1]; /* by test, since each sweeps other settings */
    double tolerance_pct;
    size_t matched, verdicts[VERDICT_COUNT], unrepeated;
    int name_width;
    FILE *out;
};

struct judgement {
    enum figure figures[COMPARED];
    struct change changes[COMPARED];
    enum verdict verdict;
    struct name reason;
};

static int64_t test_of_pair(const struct comparison *comparison, const struct point_pair *pair)
{
    return or_default(repeats_point(&comparison->results, pair_either(pair))->test, TEST_BW);
}

static bool choose_naming_of(struct comparison *comparison, int64_t test)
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
    struct axes swept = varying_axes(&comparison->results, &sets);
    const bool ok = keep_swept(&comparison->results, &sets, &keep, &swept);
    *naming = (struct axes){{AXIS(test), AXIS(op), AXIS(size)}, 3};
    for (size_t i = 0; i < swept.count; i++)
        axes_add(naming, swept.at[i]);
    free(sets.items);
    return ok;
}

static bool choose_naming(struct comparison *comparison)
{
    for (int64_t test = TEST_BW; test <= TEST_LOAD; test++)
        if (!choose_naming_of(comparison, test))
            return false;
    return true;
}

static struct name name_of(const struct comparison *comparison, const struct point_pair *pair)
{
    const struct repeat_set *set = pair_either(pair);
    struct name name = {""};

    name_add_settings(&name, &comparison->naming[test_of_pair(comparison, pair)],
                      repeats_point(&comparison->results, set));
    name_add_rail(&name, &comparison->results, set->rows);
    return name;
}

static void judge_figures(struct judgement *judgement)
{
    static const char *const words[] = {"no figures", "same", "within noise", "better", "REGRESSION"};
    struct name which = {""};

    for (size_t i = 0; i < COMPARED; i++)
        if (judgement->changes[i].verdict > judgement->verdict)
            judgement->verdict = judgement->changes[i].verdict;
    for (size_t i = 0; i < COMPARED; i++)
        if (judgement->verdict > VERDICT_SAME && judgement->changes[i].verdict == judgement->verdict)
            name_add(&which, figures[judgement->figures[i]].name);
    text_append(judgement->reason.text, sizeof judgement->reason.text, "%s%s%s", words[judgement->verdict],
                *which.text ? ": " : "", which.text);
}

static bool has_broken(const struct point_pair *pair)
{
    const struct csv_row *before = repeats_failure(&pair->sides[OLD]),
                         *after = repeats_failure(&pair->sides[NEW]);

    if (!after || after->status == STATUS_INTERRUPTED || !repeats_is_measured(&pair->sides[OLD]))
        return false;
    return !before || before->status == STATUS_INTERRUPTED || !repeats_is_measured(&pair->sides[NEW]);
}

static struct judgement judge(const struct comparison *comparison, const struct point_pair *pair)
{
    const struct results *results = &comparison->results;
    const struct repeat_set *old = &pair->sides[OLD], *new = &pair->sides[NEW];
    struct judgement judgement = {
        .figures = {rate_figure(repeats_point(results, old)), FIGURE_P50, FIGURE_P99}};
    char *reason = judgement.reason.text;

    for (size_t i = 0; i < COMPARED; i++)
        judgement.changes[i] =
            change_between(results, old, new, judgement.figures[i], comparison->tolerance_pct);
    if (has_broken(pair)) {
        judgement.verdict = VERDICT_WORSE;
        text_append(reason, sizeof judgement.reason, "REGRESSION: now %s",
                    failure_text(results, repeats_failure(new)).text);
    } else if (!repeats_is_measured(new)) {
        text_append(reason, sizeof judgement.reason, "not measured: %s",
                    failure_text(results, repeats_failure(new)).text);
    } else if (!repeats_is_measured(old)) {
        judgement.verdict =
            repeats_failure(old)->status == STATUS_INTERRUPTED ? VERDICT_UNKNOWN : VERDICT_BETTER;
        text_append(reason, sizeof judgement.reason, "now ok, was %s",
                    status_names[repeats_failure(old)->status]);
    } else {
        judge_figures(&judgement);
    }
    return judgement;
}

static void print_change(FILE *out, enum figure figure, const struct change *change, int width)
{
    const enum unit unit = figures[figure].unit;

    fprintf(out, "  %*s %*s %7s", width, show_value(unit, change->before).text, width,
            show_value(unit, change->after).text,
            isnan(change->pct) ? "-" : phrase("%+.1f%%", change->pct).text);
}

static void print_matched(struct comparison *comparison)
{
    FILE *out = comparison->out;

    fprintf(out, "\n%-*s  %15s %15s %7s  %8s %8s %7s  %8s %8s %7s  verdict\n", comparison->name_width,
            "point", "old rate", "new rate", "change", "old p50", "new p50", "change", "old p99", "new p99",
            "change");
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct point_pair *pair = &comparison->pairs.items[i];

        if (!pair_is_matched(pair))
            continue;
        const struct judgement judgement = judge(comparison, pair);
        comparison->verdicts[judgement.verdict]++;
        comparison->unrepeated +=
            judgement.changes[0].verdict != VERDICT_UNKNOWN && !judgement.changes[0].noise_known;
        if (judgement.verdict == VERDICT_SAME && comparison->matched > MAX_UNCHANGED_SHOWN)
            continue;
        fprintf(out, "%-*s", comparison->name_width, name_of(comparison, pair).text);
        for (size_t f = 0; f < COMPARED; f++)
            print_change(out, judgement.figures[f], &judgement.changes[f], f ? TIME_WIDTH : RATE_WIDTH);
        fprintf(out, "  %s\n", judgement.reason.text);
    }
    if (comparison->matched > MAX_UNCHANGED_SHOWN)
        fprintf(out, "Points that stayed the same are left out.\n");
}

static void print_unmatched(const struct comparison *comparison, int side)
{
    bool first = true;

    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct point_pair *pair = &comparison->pairs.items[i];

        if (pair->sides[!side].count)
            continue;
        const struct csv_row *failure = repeats_failure(&pair->sides[side]);
        if (first)
            fprintf(comparison->out, "\nOnly in the %s file:\n", side == OLD ? "old" : "new");
        first = false;
        fprintf(comparison->out, "  %s", name_of(comparison, pair).text);
        if (failure)
            fprintf(comparison->out, " (%s)", failure_text(&comparison->results, failure).text);
        fputc('\n', comparison->out);
    }
}

static void print_file(const struct comparison *comparison, int side)
{
    const struct input_file *file = &comparison->results.files.items[side];
    struct name path;

    text_copy(path.text, sizeof path.text, file->path);
    text_clean(path.text);
    fprintf(comparison->out, "%s: %s", side == OLD ? "old" : "new", path.text);
    if (file->runs > 1)
        fprintf(comparison->out, " (%zu runs; using the latest run of each point)", file->runs);
    fprintf(comparison->out, "%s\n", file->software ? " (software device)" : "");
}

static bool has_unmatched_load(const struct comparison *comparison, int side)
{
    for (const struct point_pair *pair = comparison->pairs.items;
         pair < comparison->pairs.items + comparison->pairs.count; pair++)
        if (!pair->sides[!side].count && test_of_pair(comparison, pair) == TEST_LOAD)
            return true;
    return false;
}

static void print_summary(const struct comparison *comparison)
{
    const size_t *verdicts = comparison->verdicts;
    FILE *out = comparison->out;

    fprintf(out,
            "\n%zu point%s compared at a tolerance of %g%%: %zu regressed, %zu better, %zu within noise, %zu "
            "same",
            comparison->matched, plural((int64_t)comparison->matched), comparison->tolerance_pct,
            verdicts[VERDICT_WORSE], verdicts[VERDICT_BETTER], verdicts[VERDICT_NOISE],
            verdicts[VERDICT_SAME]);
    if (verdicts[VERDICT_UNKNOWN])
        fprintf(out, ", %zu not measured", verdicts[VERDICT_UNKNOWN]);
    fprintf(out, ".\n");
    if (has_unmatched_load(comparison, OLD) && has_unmatched_load(comparison, NEW))
        fprintf(out, "Each load run offers shares of its own peak. Give both the same --rate, so that their "
                     "points match.\n");
    if (comparison->unrepeated)
        fprintf(out,
                "%zu of them ran only once on each side, so the tolerance alone decides. Use --repeat 5 to "
                "tell change from noise.\n",
                comparison->unrepeated);
}

static void explain_no_match(const struct comparison *comparison, struct error *error)
{
    const struct results *results = &comparison->results;
    const struct point_pair *pairs = comparison->pairs.items;
    const struct axes all = axes_of_settings();
    struct name differing = {""};
    size_t first_new = 0;

    while (first_new < comparison->pairs.count && pairs[first_new].sides[OLD].count)
        first_new++;
    if (!first_new || first_new == comparison->pairs.count) {
        error_set(error, STATUS_FAILED, "no point matches: %s holds no point",
                  results->files.items[first_new ? NEW : OLD].path);
        return;
    }
    const struct repeat_set *old = pair_either(pairs), *new = pair_either(&pairs[first_new]);
    for (size_t i = 0; i < all.count; i++)
        if (axis_value(all.at[i], repeats_point(results, old)) !=
            axis_value(all.at[i], repeats_point(results, new)))
            name_add(&differing, all.at[i]->name);
    error_set(error, STATUS_FAILED, "no point matches: the first points of the two files differ in %s",
              *differing.text ? differing.text : "rail or kind");
}

static enum exit_code print_comparison(struct comparison *comparison, struct error *error)
{
    for (size_t i = 0; i < comparison->pairs.count; i++)
        comparison->matched += pair_is_matched(&comparison->pairs.items[i]);
    /* A spread of the names is enough to line up a long table. */
    const size_t picks = at_most(comparison->pairs.count, 10 * (size_t)MAX_UNCHANGED_SHOWN);
    for (size_t i = 0; i < picks; i++) {
        const struct point_pair *pair =
            &comparison->pairs.items[spread_pick(i, picks, comparison->pairs.count)];

        comparison->name_width = (int)max64(comparison->name_width,
                                            (int64_t)strnlen(name_of(comparison, pair).text, MAX_NAME_WIDTH));
    }
    print_file(comparison, OLD);
    print_file(comparison, NEW);
    if (comparison->matched)
        print_matched(comparison);
    print_unmatched(comparison, OLD);
    print_unmatched(comparison, NEW);
    if (comparison->matched)
        print_summary(comparison);
    if (fflush(comparison->out) != 0 || ferror(comparison->out))
        error_set(error, STATUS_FAILED, "cannot write the comparison: %s", strerror(errno));
    else if (!comparison->matched)
        explain_no_match(comparison, error);
    else if (comparison->verdicts[VERDICT_UNKNOWN] == comparison->matched)
        error_set(error, STATUS_FAILED, "no point that matches has figures to compare");
    else
        return comparison->verdicts[VERDICT_WORSE] ? EXIT_MISSED : EXIT_DONE;
    return EXIT_FAILED;
}

static bool load(struct results *results, const char *old_path, const char *new_path, struct error *error)
{
    const char *const paths[] = {[OLD] = old_path, [NEW] = new_path};

    if (!results_load(results, paths, COUNT_OF(paths), error))
        return false;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (results->files.items[i].buckets)
            return fail(error, "%s holds histograms; compare takes the files that --csv wrote", paths[i]);
    return true;
}

enum exit_code review_compare(const char *old_path, const char *new_path, double tolerance_pct, FILE *out,
                              struct error *error)
{
    struct comparison comparison = {.tolerance_pct = tolerance_pct, .out = out};
    enum exit_code code = EXIT_FAILED;

    if (!load(&comparison.results, old_path, new_path, error))
        code = EXIT_USAGE;
    else if (pair_up(&comparison.results, &comparison.pairs) && choose_naming(&comparison))
        code = print_comparison(&comparison, error);
    else
        (void)out_of_memory(error);
    free(comparison.pairs.items);
    results_free(&comparison.results);
    return code;
}
