#include "cmd/report/report.h"

#include "cmd/report/answers.h"
#include "cmd/report/charts.h"
#include "cmd/report/html.h"
#include "cmd/report/setup.h"
#include "cmd/report/tables.h"
#include "results/io/replace.h"
#include "util/save.h"

#include <stdlib.h>
#include <string.h>

static void put_title(const struct report_section *section, FILE *out)
{

    struct axes fixed = {{AXIS(op), AXIS(transport), AXIS(size)}, 3};
    struct name about = {""};

    html_element(out, "h2", "", section_title(section).text);
    fputc('\n', out);
    for (size_t i = 0; i < section->varying.count; i++)
        axes_remove(&fixed, section->varying.at[i]);
    name_add_settings(&about, &fixed, point_of(section->results, section->first->key));
    if (section->every_run.count > section->latest.count)
        name_add(&about, "the latest run of each point");
    html_element(out, "p", "", about.text);
}

static bool put_section(const struct report_section *section, FILE *out)
{
    fputs("<section>", out);
    put_title(section, out);
    put_highlights(section, out);
    fputs("<div class=\"cards\">", out);
    if (!draw_curves(section, out) || !draw_collective(section, out) || !draw_bars(section, out) ||
        !draw_maps(section, out) || !draw_latency(section, out) || !draw_intervals(section, out) ||
        !draw_history(section, out))
        return false;
    fputs("</div>\n", out);
    put_failures(section, out);
    put_points(section, out);
    put_settings(section, out);
    put_notes(section, out);
    fputs("</section>\n", out);
    return true;
}

static void put_head(const struct results *results, FILE *out)
{
    struct name files = {""};
    bool software = false;

    for (size_t i = 0; i < results->files.count; i++) {
        name_add(&files, file_name(results, &results->files.items[i]).text);
        software |= results->files.items[i].software;
    }
    text_clean(files.text);
    html_begin_page(out, "rdmabench report");
    fputs("<h1>rdmabench report</h1>\n", out);
    html_element(out, "p", "", files.text);
    fputs("<p>A mark is the median of its repeats; a band runs from the lowest to the highest.</p>\n", out);
    if (software)
        fputs("<p class=\"warning\">Measured on a software device (rxe or siw): the figures show the CPU and "
              "the "
              "kernel, not RDMA hardware.</p>\n",
              out);
}

static bool put_answers(const struct report_section *section, FILE *out)
{
    static bool (*const kinds[])(const struct report_section *, FILE *) = {answer_conclusions, answer_mesh,
                                                                           answer_fleet, answer_two_runs};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!kinds[i](section, out))
            return false;
    return true;
}

/* The verdict comes first and then the answers of all sections, so those and the sections wait in streams. */
static bool put_sections(const struct results *results, const struct page_table *table, FILE *out,
                         FILE *answers, FILE *body)
{
    struct page_verdict verdict = {0};
    bool ok = true;

    for (size_t next = 0; ok && next < results->rows.count;) {
        struct report_section section;

        ok = section_build(&section, results, &next) && verdict_add_section(&verdict, &section);
        if (ok && !html_is_full(answers))
            ok = put_answers(&section, answers);
        if (ok && !html_is_full(answers) && !html_is_full(body))
            ok = put_section(&section, body);
        section_free(&section);
    }
    verdict_put(&verdict, results, table, out);
    if (html_is_full(body) || html_is_full(answers)) {
        print_error("the page is full and leaves out further charts; report on fewer files or runs");
        fputs("<p class=\"warning\">The page is full: further charts are left out.</p>\n", body);
    }
    return ok;
}

static bool put_page(const struct results *results, const struct page_table *table, FILE *out)
{
    char *texts[2] = {NULL, NULL};
    size_t sizes[2] = {0, 0};
    FILE *const streams[2] = {open_memstream(&texts[0], &sizes[0]), open_memstream(&texts[1], &sizes[1])};

    put_head(results, out);

    bool ok = streams[0] && streams[1] && put_sections(results, table, out, streams[0], streams[1]);

    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        ok = streams[i] && !fclose(streams[i]) && ok;
        if (ok)
            fwrite(texts[i], 1, sizes[i], out);
        free(texts[i]);
    }
    put_setup(results, out);
    html_end_page(out);
    return ok && !ferror(out);
}

static void warn_of_stray_buckets(const struct results *results)
{
    for (size_t i = 0; i < results->buckets.count; i++) {
        const uint32_t run_id = results->buckets.items[i].run_id;
        bool known = i && results->buckets.items[i - 1].run_id == run_id;

        for (size_t run = 0; !known && run < results->runs.count; run++)
            known = results->runs.items[run].id == run_id;
        if (!known) {
            print_error("no results for the histograms of run \"%s\"; give its --csv file too",
                        text_of(results, run_id));
            return;
        }
    }
}

static bool write_report(struct results *results, const struct page_table *table, const char *path,
                         struct error *error)
{
    char *page = NULL;
    size_t size = 0;

    if (!name_sources(results))
        return out_of_memory(error);
    sort_into_sections(results);
    sort_buckets(results);
    warn_of_stray_buckets(results);
    FILE *out = open_memstream(&page, &size);
    if (!out)
        return out_of_memory(error);
    const bool whole = put_page(results, table, out);
    const bool saved = fclose(out) == 0 && whole ? save_file(path, page, size, error) : out_of_memory(error);
    free(page);
    return saved;
}

static bool check_has_rows(const struct results *results, struct error *error)
{
    if (!results->rows.count)
        return fail(error, results->buckets.count
                               ? "histograms alone make no report; give the --csv file of the same run too"
                               : "no results: no file has a whole row under its header");
    return true;
}

enum exit_code report_run(const char *const *paths, size_t count, const char *html_path, struct error *error)
{
    struct results results = {0};
    enum exit_code code = EXIT_USAGE;

    if (output_may_replace(html_path, &page_format, error) && results_load(&results, paths, count, error) &&
        check_has_rows(&results, error))
        code = write_report(&results, NULL, html_path, error) ? EXIT_DONE : EXIT_FAILED;
    results_free(&results);
    return code;
}

enum exit_code report_with_table(const char *csv, const struct page_table *table, const char *html_path,
                                 struct error *error)
{
    struct results results = {0};
    const bool ok = results_load(&results, &csv, 1, error) && write_report(&results, table, html_path, error);

    results_free(&results);
    return ok ? EXIT_DONE : EXIT_FAILED;
}
