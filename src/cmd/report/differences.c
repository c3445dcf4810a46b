/* The answers that compare: the worst places of a fleet, and what changed between two runs. */
#include "cmd/compare/differences.h"
#include "cmd/compare/comparison.h"
#include "cmd/report/answers.h"
#include "results/figures.h"

#include <stdlib.h>

enum { LISTED = 10, TEXT_SIZE = (LISTED + MAX_DIFFERENCES + 2) * 1024 };

/* As for the paths of a mesh. Latencies differ more between healthy hosts than rates do. */
#define SLOW_RATE 0.8
#define SLOW_LATENCY 0.5

static void describe_place(const struct report_section *section, const struct ranked_set *ranked, char *text)
{
    const enum figure figure = section_figure(section);
    const struct csv_row *failure = repeats_failure(ranked->set);

    text_append(text, TEXT_SIZE, "%s: ", section_name(section, &section->swept, ranked->set).text);
    if (ranked->merit == 0 && failure)
        text_append(text, TEXT_SIZE, "%s\n", failure_text(section->results, failure).text);
    else
        text_append(text, TEXT_SIZE, "%s, where the median is %s\n",
                    show_value(section_unit(section, figure),
                               repeats_range(section->results, ranked->set, figure).median)
                        .text,
                    show_value(section_unit(section, figure), ranked->usual).text);
}

bool answer_fleet(const struct report_section *section, FILE *out)
{
    const double bound = figures[section_figure(section)].more_is_better ? SLOW_RATE : SLOW_LATENCY;
    const struct ranked_set *ranked = section->ranked.items;
    size_t bad = 0;

    if (!section->is_fleet)
        return true;
    char *text = calloc(1, TEXT_SIZE);
    if (!text)
        return false;
    while (bad < section->ranked.count && ranked[bad].merit < bound)
        bad++;
    if (bad)
        text_append(text, TEXT_SIZE,
                    "%zu of %zu results %s far behind the same point elsewhere, or missing\n", bad,
                    section->ranked.count, bad == 1 ? "is" : "are");
    else
        text_append(text, TEXT_SIZE, "All %zu results are alike\nThe worst is ", section->ranked.count);
    for (size_t i = 0; i < at_most(bad ? bad : 1, LISTED); i++)
        describe_place(section, &ranked[i], text);
    if (bad > LISTED)
        text_append(text, TEXT_SIZE, "The table of points has the other %zu.\n", bad - LISTED);
    put_answer(section, "", text, bad, out);
    free(text);
    return true;
}

/* Two sources are compared with each other, and one source's latest run of each point with the run before. */
static bool choose_sides(const struct report_section *section, repeat_set_list sides[2], struct name *subject)
{
    const struct repeat_set *sets = section->every_run.items;
    uint32_t sources[2] = {UINT32_MAX, 0}; /* texts are numbered in the order of the files */

    for (size_t i = 0; i < section->every_run.count; i++) {
        sources[OLD] = sets[i].rows->source < sources[OLD] ? sets[i].rows->source : sources[OLD];
        sources[NEW] = sets[i].rows->source > sources[NEW] ? sets[i].rows->source : sources[NEW];
    }
    for (size_t i = 0; i < section->every_run.count; i++) {
        const uint32_t source = sets[i].rows->source;
        const bool is_latest =
            i + 1 == section->every_run.count || !same_point_and_source(&sets[i], &sets[i + 1]);

        if (source != sources[OLD] && source != sources[NEW]) {
            sides[OLD].count = 0;
            return true;
        }
        if (!is_latest)
            continue;
        if (section->many_sources) {
            if (!list_add(&sides[source == sources[OLD] ? OLD : NEW], sets[i]))
                return false;
        } else if (i && same_point_and_source(&sets[i - 1], &sets[i])) {
            if (!list_add(&sides[OLD], sets[i - 1]) || !list_add(&sides[NEW], sets[i]))
                return false;
        }
    }
    if (section->many_sources)
        text_append(subject->text, sizeof subject->text, "from %s to %s",
                    text_of(section->results, sources[OLD]), text_of(section->results, sources[NEW]));
    else
        name_add(subject, "the latest run against the one before");
    return true;
}

static void describe_changes(const struct comparison *comparison, char *text)
{
    struct differences differences;
    size_t listed = 0;

    text_append(text, TEXT_SIZE, "%s\n", comparison_summary(comparison).text);
    for (size_t i = 0; i < comparison->host_count; i++)
        text_append(text, TEXT_SIZE, "%s\n", changed_host_text(comparison, &comparison->hosts[i]).text);
    for (enum change_kind kind = CHANGE_WORSE; kind >= CHANGE_BETTER; kind--)
        for (size_t i = 0; i < comparison->pairs.count && listed < LISTED; i++) {
            const struct point_pair *pair = &comparison->pairs.items[i];

            if (!pair_is_matched(pair) || pair_kind(comparison, pair) != kind || pair->has_changed_host)
                continue;
            const struct change *change = pair_changes(comparison, pair);
            text_append(text, TEXT_SIZE, "%s: %s (%s %s)\n", pair_name(comparison, pair).text,
                        pair_verdict_text(comparison, pair).text, figures[change->figure].name,
                        show_change(change_pct(change)).text);
            listed++;
        }
    if (listed == LISTED)
        text_append(text, TEXT_SIZE, "rdmabench compare lists the rest.\n");
    list_differences(comparison, &differences);
    for (size_t i = 0; i < differences.count; i++)
        text_append(text, TEXT_SIZE, "Also changed: %s\n", differences.lines[i].text);
}

bool answer_two_runs(const struct report_section *section, FILE *out)
{
    const struct compare_options options = compare_defaults();
    struct comparison comparison = {0};
    repeat_set_list sides[2] = {0};
    struct name subject = {""};
    char *text = calloc(1, TEXT_SIZE);
    bool ok = text && choose_sides(section, sides, &subject);

    if (ok && sides[OLD].count && sides[NEW].count)
        ok = comparison_build(&comparison, section->results, sides, &options);
    if (ok && comparison.matched) {
        describe_changes(&comparison, text);
        put_answer(section, subject.text, text,
                   comparison.counts[CHANGE_WORSE] || comparison.counts[CHANGE_UNSURE], out);
    }
    comparison_free(&comparison);
    free(sides[OLD].items);
    free(sides[NEW].items);
    free(text);
    return ok;
}
