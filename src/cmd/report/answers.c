#include "cmd/report/answers.h"

#include "cmd/report/html.h"
#include "cmd/report/mesh_map.h"
#include "cmd/report/setup.h"
#include "results/conclude/conclude.h"
#include "results/store.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ANSWERS = 24 };

static void put_box(const char *heading, const char *text, bool is_alarm, FILE *out)
{
    const size_t first_line = strcspn(text, "\n");
    char lead[4 * ERROR_SIZE] = "";

    text_append(lead, sizeof lead, "%.*s", (int)first_line, text);
    text_clean(lead);
    fprintf(out, "<div class=\"sheet answer%s\">", is_alarm ? " alarm" : "");
    html_element(out, "h3", "", heading);
    html_element(out, "p", "class=\"lead\"", lead);
    if (text[first_line] && text[first_line + 1])
        html_element(out, "p", "", text + first_line + 1);
    fputs("</div>\n", out);
}

void put_answer(const struct report_section *section, const char *subject, const char *text, bool is_alarm,
                FILE *out)
{
    struct name heading = section_title(section);

    name_add(&heading, subject);
    text_clean(heading.text);
    put_box(heading.text, text, is_alarm, out);
}

/* The number tells the point from those of other runs. */
static void add_to_gate(struct page_verdict *verdict, const struct report_section *section,
                        const struct repeat_set *set, uint32_t number)
{
    struct name where = {""};
    struct row row;

    verdict->run_counts[set->rows->run] = true;
    for (uint32_t i = 0; i < set->count; i++) {
        csv_row_restore(section->results, &set->rows[i], &row);
        row.point_number = number;
        if (row.verdict > ROW_PASSES && !*where.text) {
            name_add(&where, section->mesh ? "" : row.sweep);
            name_add(&where, section_name(section, &section->swept, set).text);
        }
        gate_add_row(&verdict->gate, &row, where.text);
    }
}

bool verdict_add_section(struct page_verdict *verdict, const struct report_section *section)
{
    struct intern_table points = {0};

    if (!verdict->run_counts)
        verdict->run_counts = calloc(section->results->runs.count, sizeof *verdict->run_counts);

    bool ok = verdict->run_counts != NULL;

    for (size_t i = 0; ok && i < section->latest.count + section->intervals.count; i++) {
        const bool is_interval = i >= section->latest.count;
        const struct repeat_set *set =
            is_interval ? &section->intervals.items[i - section->latest.count] : &section->latest.items[i];
        const uint32_t key[] = {set->rows->run, set->rows->key, set->rows->place};
        uint32_t number;

        /* Intervals go with the run of their point, unless the run was killed before any point had ended. */
        if (is_interval && section->latest.count && !intern_find(&points, key, sizeof key, &number))
            continue;
        ok = intern_add(&points, key, sizeof key, &number);
        if (ok)
            add_to_gate(verdict, section, set, number);
    }
    intern_free(&points);
    gate_settle(&verdict->gate, NULL, NULL);
    return ok && !verdict->gate.lacks_memory;
}

static void put_table(const struct page_table *table, FILE *out)
{
    put_box("Verdict", table->verdict, table->is_alarm, out);
    if (!table->rows)
        return;
    fputs("<div class=\"sheet\"><table>\n<tr>", out);
    for (size_t column = 0; column < table->columns; column++)
        html_element(out, "th", "", table->headings[column]);
    for (size_t i = 0; i < table->rows * table->columns; i++) {
        fputs(i % table->columns ? "" : "</tr>\n<tr>", out);
        html_element(out, "td", "style=\"text-align:left;white-space:normal\"", table->cells[i]);
    }
    fputs("</tr>\n</table></div>\n", out);
}

/* Adds a line for the files whose latest run has no row, if there are any. */
static void add_awaited_files(const struct results *results, const char *opening, char *text, size_t size)
{
    const struct input_file *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < results->files.count; i++)
        if (results->files.items[i].awaits_a_row && !count++)
            first = &results->files.items[i];
    if (!first)
        return;
    text_append(text, size, "%s%s: " AWAITS_A_ROW, opening, file_name(results, first).text);
    if (count > 1)
        text_append(text, size, "; likewise %zu more file%s", count - 1, plural((int64_t)count - 1));
    text_append(text, size, "\n");
}

void verdict_put(struct page_verdict *verdict, const struct results *results, const struct page_table *table,
                 FILE *out)
{
    struct gate *gate = &verdict->gate;
    char text[(LISTED_MISSES + 3) * sizeof gate->worst->text] = "";

    /* A run was whole or not, whichever of its points were measured again later. */
    gate->planned = gate->done = 0;
    for (size_t i = 0; verdict->run_counts && i < results->runs.count; i++)
        if (verdict->run_counts[i]) {
            gate->planned += results->runs.items[i].planned;
            gate->done += min64(results->runs.items[i].done, results->runs.items[i].planned);
        }
    free(verdict->run_counts);

    if (table) {
        put_table(table, out);
        return;
    }

    const struct outcome outcome = gate_outcome(gate);
    const bool has_line = outcome.is_verdict || outcome.is_cut_short;

    /* A run without a row may have gone either way: it takes a pass away, but no failure. */
    if (has_line && outcome.code != EXIT_DONE)
        text_append(text, sizeof text, "%s\n", outcome.line);
    add_awaited_files(results, *text ? "" : "CANNOT TELL: ", text, sizeof text);
    if (!*text && !has_line)
        return;
    if (!*text)
        text_append(text, sizeof text, "%s\n", outcome.line);
    for (size_t i = 1; i < gate_listed_misses(gate); i++)
        text_append(text, sizeof text, "%s\n", gate->worst[i].text);
    if (gate->missed > LISTED_MISSES)
        text_append(text, sizeof text, "%zu more missed by less.\n", gate->missed - LISTED_MISSES);
    put_box("Verdict", text, strncmp(text, "PASS", strlen("PASS")) != 0, out);
}

static void put_left_out(size_t count, FILE *out)
{
    if (count > MAX_ANSWERS)
        fprintf(out,
                "<p class=\"warning\">%zu more answers are left out; report on fewer files or points.</p>\n",
                count - MAX_ANSWERS);
}

static int by_run(const void *first, const void *second)
{
    const struct repeat_set *a = first, *b = second;

    return ORDER(a->rows->run, b->rows->run);
}

static bool seeks_cliff(const struct report_section *section)
{
    for (const struct setting *const *setting = cliff_subjects; *setting && !section->mesh; setting++)
        if (axes_have(&section->swept, column_at(offsetof(struct row, point) + (*setting)->offset)))
            return true;
    return false;
}

/* `count` is that of the section's answers so far. */
static bool conclude_run(const struct report_section *section, const struct repeat_set *sets,
                         size_t set_count, size_t *count, FILE *out)
{
    struct sweep_rows rows = {.seeks_cliff = seeks_cliff(section)};
    struct answers answers = {0};
    struct row row;
    bool ok = true;

    for (const struct repeat_set *set = sets; set < sets + set_count; set++)
        for (uint32_t i = 0; ok && i < set->count; i++) {
            csv_row_restore(section->results, &set->rows[i], &row);
            text_copy(rows.path_arguments, sizeof rows.path_arguments, row.server);
            ok = sweep_rows_add(&rows, &row);
        }
    ok = ok && conclude(&rows, &answers);
    for (size_t i = 0; ok && i < answers.count; i++) {
        const struct answer *answer = &answers.list[i];
        struct name subject = section_name(section, &(struct axes){0}, sets);

        name_add(&subject, answer->title);
        if (*count < MAX_ANSWERS)
            put_answer(section, subject.text, answer->text, answer->faults.count || !answer->is_decided, out);
        (*count)++;
    }
    answers_free(&answers);
    sweep_rows_free(&rows);
    return ok;
}

/* Each run is concluded by itself, as it was live. One whose points have all been measured again is left out.
 */
static bool is_current(const struct report_section *section, uint32_t run)
{
    for (size_t i = 0; i < section->latest.count; i++)
        if (section->latest.items[i].rows->run == run)
            return true;
    return false;
}

bool answer_conclusions(const struct report_section *section, FILE *out)
{
    const size_t count = section->every_run.count;
    size_t answers = 0;
    bool ok = true;

    if (!count || (test_of(point_of(section->results, section->first->key))->conclusion == CONCLUDE_NOTHING &&
                   !seeks_cliff(section)))
        return true;
    struct repeat_set *sets = calloc(count, sizeof *sets);
    if (!sets)
        return false;
    memcpy(sets, section->every_run.items, count * sizeof *sets);
    qsort(sets, count, sizeof *sets, by_run);
    for (size_t start = 0, end = 0; ok && start < count; start = end) {
        while (end < count && sets[end].rows->run == sets[start].rows->run)
            end++;
        if (is_current(section, sets[start].rows->run))
            ok = conclude_run(section, sets + start, end - start, &answers, out);
    }
    put_left_out(answers, out);
    free(sets);
    return ok;
}

static bool put_finding(const struct report_section *section, const struct chart_series *series,
                        const struct mesh_map *map, FILE *out)
{
    struct csv_row whole = *series->sets->rows;
    struct mesh_finding finding;
    struct error unused;
    char *text = NULL;
    size_t size;

    if (!mesh_find(map, &finding, &unused))
        return false;
    FILE *lines = open_memstream(&text, &size);
    if (!lines)
        return false;
    mesh_finding_print(map, &finding, "", lines);
    const bool is_alarm = ftell(lines) > 0;
    const bool is_cut_short = run_was_cut_short(&section->results->runs.items[whole.run]);
    fprintf(lines, "Of %s%zu paths%s, %zu are slow and %zu failed.", is_cut_short ? "the " : "",
            map->path_count, is_cut_short ? " that were run before the mesh was cut short" : "", finding.slow,
            finding.failed);
    if (!isnan(finding.median))
        fprintf(lines, " The median is %s.", mesh_figure_show(&map->point, finding.median).text);
    const bool ok = !fclose(lines);
    whole.rail = whole.peer = NO_TEXT;
    if (ok)
        put_answer(section, section_name(section, &section->split, &(struct repeat_set){&whole, 1}).text,
                   text, is_alarm || is_cut_short, out);
    free(text);
    return ok;
}

bool answer_mesh(const struct report_section *section, FILE *out)
{
    bool ok = true;

    if (!section->mesh)
        return true;
    for (size_t i = 0; ok && i < at_most(section->series.count, MAX_ANSWERS); i++) {
        struct saved_mesh mesh;

        ok = saved_mesh_build(&mesh, section->results, &section->series.items[i]);
        if (ok && mesh.map.path_count)
            ok = put_finding(section, &section->series.items[i], &mesh.map, out);
        saved_mesh_free(&mesh);
    }
    put_left_out(section->series.count, out);
    return ok;
}
