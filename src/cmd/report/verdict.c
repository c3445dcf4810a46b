/* The answer of a section whose rows were judged against thresholds. */
#include "cmd/csv_read/details.h"
#include "cmd/report/answers.h"
#include "stats/spread.h"

#include <math.h>
#include <string.h>

enum { LISTED_MISSES = 8, TEXT_SIZE = (LISTED_MISSES + 2) * 2 * ERROR_SIZE };

struct miss {
    const struct repeat_set *set;
    const struct csv_row *worst_repeat;
    double severity;
};

struct verdicts {
    size_t passed, missed, unmeasured, bad_repeats;
    struct miss worst[LISTED_MISSES + 1];
    char thresholds[THRESHOLDS_SIZE];
    bool thresholds_differ;
    bool was_interrupted;
};

static void add_thresholds(struct verdicts *verdicts, const char *thresholds)
{
    if (!*verdicts->thresholds)
        text_copy(verdicts->thresholds, sizeof verdicts->thresholds, thresholds);
    else if (*thresholds && strcmp(verdicts->thresholds, thresholds) != 0)
        verdicts->thresholds_differ = true;
}

static void add_miss(struct verdicts *verdicts, struct miss miss)
{
    size_t place = at_most(verdicts->missed, LISTED_MISSES);

    for (; place && verdicts->worst[place - 1].severity < miss.severity; place--)
        verdicts->worst[place] = verdicts->worst[place - 1];
    verdicts->worst[place] = miss;
    verdicts->missed++;
}

/* As in the live run, the median of the repeats decides, unless the thresholds hold for each of them. */
static void judge_set(const struct results *results, const struct repeat_set *set, struct verdicts *verdicts)
{
    struct miss miss = {.set = set, .severity = 0};
    size_t judged = 0;
    bool any_repeat_decides = false;
    struct row row;

    for (uint32_t i = 0; i < set->count; i++) {
        csv_row_restore(results, &set->rows[i], &row);
        add_thresholds(verdicts, row.thresholds);
        verdicts->was_interrupted |= row.status == STATUS_INTERRUPTED;

        if (row.verdict == UNSET)
            continue;
        results->scratch[judged++] =
            row.verdict == ROW_FAILS ? fmax(row_severity(&row), 1.0001) : fmin(row.threshold_ratio, 1);
        if (row.verdict != ROW_FAILS)
            continue;
        any_repeat_decides |= isinf(row_severity(&row)) || text_has_word(row.thresholds, "strict") ||
                              text_has_word(row.thresholds, "max-errors");
        if (row_severity(&row) > miss.severity)
            miss = (struct miss){set, &set->rows[i], row_severity(&row)};
    }
    verdicts->unmeasured += !judged && !repeats_is_measured(set);
    if (!judged)
        return;
    if (miss.worst_repeat && (any_repeat_decides || median_of(results->scratch, judged) > 1)) {
        add_miss(verdicts, miss);
        return;
    }
    verdicts->passed++;
    verdicts->bad_repeats += miss.worst_repeat != NULL;
}

static void list_misses(const struct report_section *section, const struct verdicts *verdicts, char *text)
{
    for (size_t i = 0; i < at_most(verdicts->missed, LISTED_MISSES); i++) {
        const struct miss *miss = &verdicts->worst[i];
        const struct name where = section_name(section, &section->swept, miss->set);

        text_append(
            text, TEXT_SIZE, "%s%s%s\n", where.text, *where.text ? ": " : "",
            text_of(section->results, detail_of(section->results, miss->worst_repeat, DETAIL(missed))));
    }
    if (verdicts->missed > LISTED_MISSES)
        text_append(text, TEXT_SIZE, "%zu more missed by less.\n", verdicts->missed - LISTED_MISSES);
}

bool answer_verdict(const struct report_section *section, FILE *out)
{
    struct verdicts verdicts = {0};
    char text[TEXT_SIZE] = "";

    for (size_t i = 0; i < section->latest.count; i++) {
        const struct repeat_set *set = &section->latest.items[i];

        if (detail_of(section->results, set->rows, DETAIL(thresholds)) != NO_TEXT)
            judge_set(section->results, set, &verdicts);
    }
    const size_t judged = verdicts.missed + verdicts.passed;
    const char *thresholds = verdicts.thresholds_differ ? "their thresholds" : verdicts.thresholds;

    if (!judged && !verdicts.unmeasured)
        return true;
    if (verdicts.missed)
        text_append(text, sizeof text, "FAIL: %zu of %zu point%s missed %s\n", verdicts.missed, judged,
                    plural((int64_t)judged), thresholds);
    else if (verdicts.was_interrupted)
        text_append(text, sizeof text, "FAIL: the run was interrupted, after %zu point%s met %s\n", judged,
                    plural((int64_t)judged), thresholds);
    else if (judged)
        text_append(text, sizeof text, "PASS: %zu point%s met %s\n", judged, plural((int64_t)judged),
                    thresholds);
    else

        text_append(text, sizeof text, "FAIL: nothing was measured\n");
    list_misses(section, &verdicts, text);
    if (verdicts.unmeasured)
        text_append(text, sizeof text, "Not measured: %zu point%s.\n", verdicts.unmeasured,
                    plural((int64_t)verdicts.unmeasured));
    if (verdicts.bad_repeats)
        text_append(text, sizeof text, "Passed only on the median, and would fail --strict: %zu point%s.\n",
                    verdicts.bad_repeats, plural((int64_t)verdicts.bad_repeats));
    put_answer(section, "", text, verdicts.missed || verdicts.was_interrupted || !judged, out);
    return true;
}
