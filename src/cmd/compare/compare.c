#include "cmd/compare/compare.h"

#include "cmd/compare/as_json.h"
#include "cmd/compare/differences.h"
#include "results/figures.h"
#include "results/io/files.h"
#include "results/io/out_file.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_UNCHANGED_SHOWN = 1000, MAX_NAME_WIDTH = 60, RATE_WIDTH = 15, TIME_WIDTH = 8 };

static const char *const side_words[] = {"old", "new"};

static const char *column_title(const struct compare_options *options, size_t index)
{
    return index || options->figures_given ? figures[options->judged[index]].name : "rate";
}

static int column_width(const struct compare_options *options, size_t index)
{
    const enum unit unit = figures[options->judged[index]].unit;
    const int64_t title = (int64_t)(strlen("old ") + strlen(column_title(options, index)));

    return (int)max64(title, unit == UNIT_GBIT || unit == UNIT_RATE ? RATE_WIDTH : TIME_WIDTH);
}

/* A spread of the names is enough to line up a long table. */
static int name_width(const struct comparison *comparison)
{
    const size_t count = comparison->pairs.count, picks = at_most(count, 10 * (size_t)MAX_UNCHANGED_SHOWN);
    int64_t width = 0;

    for (size_t i = 0; i < picks; i++) {
        const struct name name =
            pair_name(comparison, &comparison->pairs.items[spread_pick(i, picks, count)]);

        width = max64(width, (int64_t)strnlen(name.text, MAX_NAME_WIDTH));
    }
    return (int)width;
}

static void print_heading(const struct compare_options *options, int names, FILE *out)
{
    fprintf(out, "\n%-*s", names, "point");
    for (size_t i = 0; i < options->judged_count; i++) {
        const int width = column_width(options, i);

        fprintf(out, "  %*s %*s  change", width, phrase("old %s", column_title(options, i)).text, width,
                phrase("new %s", column_title(options, i)).text);
    }
    fputs("  verdict\n", out);
}

static void print_pair(const struct comparison *comparison, const struct point_pair *pair, int names,
                       FILE *out)
{
    const struct point *point = repeats_point(comparison->results, &pair->sides[OLD]);

    fprintf(out, "%-*s", names, pair_name(comparison, pair).text);
    for (size_t i = 0; i < comparison->options->judged_count; i++) {
        const struct change *change = &pair_changes(comparison, pair)[i];
        const int width = column_width(comparison->options, i);

        fprintf(out, "  %*s %*s %7s", width, show_figure_of(change->figure, point, change->before).text,
                width, show_figure_of(change->figure, point, change->after).text,
                show_change(change_pct(change)).text);
    }
    fprintf(out, "  %s\n", pair_verdict_text(comparison, pair).text);
}

static void print_matched(const struct comparison *comparison, FILE *out)
{
    const bool is_long = comparison->matched > MAX_UNCHANGED_SHOWN;
    const int names = name_width(comparison);

    print_heading(comparison->options, names, out);
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct point_pair *pair = &comparison->pairs.items[i];

        if (!pair_is_matched(pair) || pair->has_changed_host)
            continue;
        if (!is_long ||
            (pair_kind(comparison, pair) != CHANGE_SAME && pair_kind(comparison, pair) != CHANGE_UNSURE))
            print_pair(comparison, pair, names, out);
    }
    if (is_long)
        fputs("Points that stayed the same, or are undecided, are left out.\n", out);
    for (size_t i = 0; i < comparison->host_count; i++)
        fprintf(out, "REGRESSION: %s\n", changed_host_text(comparison, &comparison->hosts[i]).text);
}

static void print_unmatched(const struct comparison *comparison, int side, FILE *out)
{
    bool first = true;

    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct point_pair *pair = &comparison->pairs.items[i];

        if (pair->sides[!side].count)
            continue;
        const struct csv_row *failure = repeats_failure(&pair->sides[side]);
        if (first)
            fprintf(out, "\nOnly in the %s file:\n", side_words[side]);
        first = false;
        fprintf(out, "  %s", pair_name(comparison, pair).text);
        if (failure)
            fprintf(out, " (%s)", failure_text(comparison->results, failure).text);
        fputc('\n', out);
    }
}

static void print_differences(const struct comparison *comparison, FILE *out)
{
    struct differences differences;

    list_differences(comparison, &differences);
    if (differences.count)
        fputs("\nAlso changed:\n", out);
    for (size_t i = 0; i < differences.count; i++)
        fprintf(out, "  %s\n", differences.lines[i].text);
}

/* The earliest and the latest of the runs that one side's points come from, and one that was cut short. */
struct side_runs {
    const struct saved_run *first, *last, *cut_short; /* each may be NULL */
};

static struct side_runs runs_of_side(const struct comparison *comparison, int side)
{
    const struct results *results = comparison->results;
    struct side_runs runs = {0};

    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct repeat_set *set = &comparison->pairs.items[i].sides[side];

        if (!set->count)
            continue;

        const struct saved_run *run = &results->runs.items[set->rows->run];

        if (!runs.first || run->time < runs.first->time)
            runs.first = run;
        if (!runs.last || run->time > runs.last->time)
            runs.last = run;
        if (run_was_cut_short(run))
            runs.cut_short = run;
    }
    return runs;
}

static const char *time_of(const struct results *results, const struct saved_run *run)
{
    return run ? text_of(results, run->time_text) : "";
}

static struct phrase date_of(const struct results *results, const struct saved_run *run)
{
    return isnan(run->time) ? phrase("%s", time_of(results, run)) : show_value(UNIT_DATE, run->time);
}

static void print_file(const struct comparison *comparison, int side, FILE *out)
{
    const struct input_file *file = &comparison->results->files.items[side];
    const struct side_runs runs = runs_of_side(comparison, side);
    struct name path;

    text_copy(path.text, sizeof path.text, file->path);
    text_clean(path.text);
    fprintf(out, "%s: %s", side_words[side], path.text);
    if (runs.first && runs.first->time_text != NO_TEXT)
        fprintf(out, ", from %s", date_of(comparison->results, runs.first).text);
    if (runs.last != runs.first)
        fprintf(out, " to %s", date_of(comparison->results, runs.last).text);
    if (file->runs > 1)
        fprintf(out, " (%zu runs; using the latest run of each point)", file->runs);
    fprintf(out, "%s\n", file->software ? " (software device)" : "");
}

static bool has_unmatched_load(const struct comparison *comparison, int side)
{
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct point_pair *pair = &comparison->pairs.items[i];

        if (!pair->sides[!side].count &&
            repeats_point(comparison->results, &pair->sides[side])->test == TEST_LOAD)
            return true;
    }
    return false;
}

static void print_summary(const struct comparison *comparison, FILE *out)
{
    fprintf(out, "\n%s\n", comparison_summary(comparison).text);
    if (comparison->visible_pct > 1000)
        fputs("At the noisiest point, not even a tenfold change would have shown.\n", out);
    else if (comparison->visible_pct > 0)
        fprintf(out, "The smallest change that would have shown at every point is %.*f%%.\n",
                comparison->visible_pct < 10 && comparison->visible_pct > floor(comparison->visible_pct),
                comparison->visible_pct);
    if (comparison->unrepeated && comparison->options->tolerance_given)
        fprintf(out,
                "%zu of them ran only once on each side, so the tolerance alone decides. Use --repeat 5 to "
                "tell change from noise.\n",
                comparison->unrepeated);
    if (has_unmatched_load(comparison, OLD) && has_unmatched_load(comparison, NEW))
        fputs("Each load run offers shares of its own peak. Give both the same --rate, so that their points "
              "match.\n",
              out);
}

static void explain_no_match(const struct comparison *comparison, struct error *error)
{
    const struct results *results = comparison->results;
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
    for (size_t i = 0; i < all.count; i++) {
        const int64_t before = axis_value(all.at[i], repeats_point(results, old));
        const int64_t after = axis_value(all.at[i], repeats_point(results, new));
        /* A point that failed early has no value for what would have been chosen later. */
        const bool is_unknown =
            (before == UNSET && !repeats_is_measured(old)) || (after == UNSET && !repeats_is_measured(new));

        if (before != after && !is_unknown)
            name_add(&differing, all.at[i]->name);
    }
    for (enum place_part part = 0; part < PLACE_PARTS; part++)
        if ((csv_row_is_mesh(old->rows) || comparison->naming_parts & 1U << part) &&
            place_of(results, old->rows)->parts[part] != place_of(results, new->rows)->parts[part])
            name_add(&differing, place_part_names[part]);
    error_set(error, STATUS_FAILED, "no point matches: the first points of the two files differ in %s",
              *differing.text ? differing.text : "rail or kind");
}

/* Why it is no pass, although nothing regressed. Empty if it is one. */
static struct name doubt_of(const struct comparison *comparison)
{
    const struct saved_run *cut_short = runs_of_side(comparison, NEW).cut_short;
    const size_t unsure = comparison->counts[CHANGE_UNSURE];
    const size_t unjudged = comparison->only_new + comparison->counts[CHANGE_UNMEASURED];
    struct name text = {""};

    if (comparison->results->files.items[NEW].awaits_a_row)
        text_append(text.text, sizeof text.text,
                    "a later run began to append to the new file, and has written no row");
    else if (comparison->missing)
        text_append(text.text, sizeof text.text, "the new run has no figures for %zu point%s of the old one",
                    comparison->missing, plural((int64_t)comparison->missing));
    else if (cut_short)
        text_append(text.text, sizeof text.text, "the new run was cut short");
    else if (unsure && comparison->unrepeated && !comparison->options->tolerance_given)
        text_append(text.text, sizeof text.text,
                    "one repeat does not show the noise; run both with --repeat 5, or give --tolerance");
    else if (unsure)
        text_append(text.text, sizeof text.text,
                    "%zu point%s too noisy to rule out a loss, or had faults; raise --repeat, --duration or "
                    "--tolerance",
                    unsure, unsure == 1 ? " was" : "s were");
    else if (unjudged)
        text_append(text.text, sizeof text.text, "%zu point%s no figures in the old run", unjudged,
                    unjudged == 1 ? " has" : "s have");
    if (cut_short && cut_short->planned)
        text_append(text.text, sizeof text.text, " (it has %" PRId64 " of %" PRId64 " planned points)",
                    cut_short->done, cut_short->planned);
    return text;
}

/* The exit status, and the last line. */
static enum exit_code decide(const struct comparison *comparison, struct name *line)
{
    const size_t worse = comparison->counts[CHANGE_WORSE];
    const struct name doubt = doubt_of(comparison);
    struct error error = {0};

    if (!comparison->matched)
        explain_no_match(comparison, &error);
    else if (comparison->counts[CHANGE_UNMEASURED] == comparison->matched)
        error_set(&error, STATUS_FAILED, "no point that matches has figures to compare");
    *line = (struct name){""};
    if (error.status != STATUS_OK) {
        print_error("%s", error.text);
        name_add(line, "FAIL: nothing could be compared");
        return EXIT_FAILED;
    }
    if (comparison->host_count)
        text_append(line->text, sizeof line->text, "FAIL: %zu host%s regressed", comparison->host_count,
                    plural((int64_t)comparison->host_count));
    else if (worse)
        text_append(line->text, sizeof line->text, "FAIL: %zu of %zu point%s regressed", worse,
                    comparison->matched, plural((int64_t)comparison->matched));
    else if (comparison->missing && comparison->options->strict)
        text_append(line->text, sizeof line->text, "FAIL: %s", doubt.text);
    if (*line->text)
        return EXIT_MISSED;
    text_append(line->text, sizeof line->text, "%s%s",
                *doubt.text ? "CANNOT TELL: " : "PASS: no point regressed", doubt.text);
    return *doubt.text ? EXIT_CANNOT_TELL : EXIT_DONE;
}

static void print_details(const struct comparison *comparison, FILE *out)
{
    print_file(comparison, OLD, out);
    print_file(comparison, NEW, out);
    if (comparison->matched)
        print_matched(comparison, out);
    print_unmatched(comparison, OLD, out);
    print_unmatched(comparison, NEW, out);
    print_differences(comparison, out);
    if (comparison->matched)
        print_summary(comparison, out);
}

static enum exit_code tell(const struct comparison *comparison, FILE *out, struct error *error)
{
    const char *json = comparison->options->json;
    struct name line;

    if (is_standard_output(json))
        out = stderr;
    if (!comparison->options->quiet)
        print_details(comparison, out);
    fflush(out);

    const enum exit_code code = decide(comparison, &line);
    const char *const times[] = {time_of(comparison->results, runs_of_side(comparison, OLD).last),
                                 time_of(comparison->results, runs_of_side(comparison, NEW).last)};

    if (json && !comparison_save(comparison, times, code, line.text, error))
        return EXIT_FAILED;
    fprintf(out, "%s\n", line.text);
    if (fflush(out) != 0 || ferror(out)) {
        error_set(error, STATUS_FAILED, "cannot write the comparison: %s", strerror(errno));
        return EXIT_FAILED;
    }
    return code;
}

static int by_point_then_run(const void *first, const void *second, void *context)
{
    const struct csv_row *a = first, *b = second;
    int order = ORDER(file_of(context, a), file_of(context, b));

    if (!order)
        order = csv_row_point_order(a, b);
    if (!order)
        order = run_order(context, a->run, b->run);
    return order ? order : ORDER(a->line, b->line);
}

static bool file_has_run(const struct results *results, uint32_t run, const struct input_file *file)
{
    for (size_t other = file->first_run; other < file->first_run + file->runs; other++)
        if (results->runs.items[other].id == results->runs.items[run].id)
            return true;
    return false;
}

/*
 * In a history, the points that the latest run lacks must not be taken from an earlier one: not if it was cut
 * short, and not from the very run that the old file holds.
 */
static void drop_stale(repeat_set_list *sets, const bool *is_stale)
{
    size_t kept = 0;

    for (size_t i = 0; i < sets->count; i++)
        if (!is_stale[sets->items[i].rows->run])
            sets->items[kept++] = sets->items[i];
    sets->count = kept;
}

/* Sorts the rows, and lists each file's latest run of each point. */
static bool list_latest(struct results *results, repeat_set_list sets[2], bool *is_stale)
{
    struct csv_row *rows = results->rows.items;

    if (rows)
        qsort_r(rows, results->rows.count, sizeof *rows, by_point_then_run, results);
    for (size_t i = 0; rows && i < results->rows.count; i++) {
        repeat_set_list *list = &sets[file_of(results, &rows[i])];
        const struct repeat_set fresh = {.rows = &rows[i]};

        if (rows[i].kind == KIND_INTERVAL)
            continue;
        const bool is_new_point = !list->count || csv_row_point_order(&rows[i - 1], &rows[i]);
        if (is_new_point && !list_add(list, fresh))
            return false;
        struct repeat_set *latest = &list->items[list->count - 1];
        const uint32_t earlier = latest->rows->run;
        if (earlier != rows[i].run) {
            if (list == &sets[NEW] && !is_stale[earlier])
                is_stale[earlier] = run_was_cut_short(&results->runs.items[rows[i].run]) ||
                                    (file_has_run(results, earlier, &results->files.items[OLD]) &&
                                     !file_has_run(results, rows[i].run, &results->files.items[OLD]));
            *latest = fresh;
        }
        latest->count++;
    }
    drop_stale(&sets[NEW], is_stale);
    return true;
}

static bool load(struct results *results, const char *const paths[2], struct error *error)
{
    if (!results_load(results, paths, 2, error))
        return false;
    for (int side = OLD; side <= NEW; side++)
        if (results->files.items[side].buckets)
            return fail(error, "%s holds histograms; compare takes the files that --csv wrote", paths[side]);
    return true;
}

enum exit_code compare_run(const char *const paths[2], const struct compare_options *options, FILE *out,
                           struct error *error)
{
    struct results results = {0};
    struct comparison comparison = {0};
    repeat_set_list sets[2] = {0};
    enum exit_code code = EXIT_FAILED;
    bool *is_stale = NULL; /* by run */

    if (!compare_options_check(options, error) ||
        !output_may_replace(options->json, &comparison_format, error) ||
        !output_may_be_saved(options->json, error) || !load(&results, paths, error))
        code = EXIT_USAGE;
    else if ((is_stale = calloc(results.runs.count + 1, sizeof *is_stale)) &&
             list_latest(&results, sets, is_stale) && comparison_build(&comparison, &results, sets, options))
        code = tell(&comparison, out, error);
    else
        (void)out_of_memory(error);
    comparison_free(&comparison);
    free(is_stale);
    free(sets[OLD].items);
    free(sets[NEW].items);
    results_free(&results);
    return code;
}
