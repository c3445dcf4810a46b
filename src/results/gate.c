#include "results/gate.h"

#include "results/thresholds.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void set_example(struct gate_remark *remark, double severity, const char *where, const char *text)
{
    remark->severity = severity;
    *remark->text = '\0';
    text_append(remark->text, sizeof remark->text, "%s%s%s", where, *where ? ": " : "", text);
    text_clean(remark->text);
}

static void add_to_remark(struct gate_remark *remark, double severity, const char *where, const char *text)
{
    if (!remark->count || severity > remark->severity)
        set_example(remark, severity, where, text);
    remark->count++;
}

static size_t listed_misses(const struct gate *gate)
{
    return gate->missed < LISTED_MISSES ? gate->missed : LISTED_MISSES;
}

void gate_add_miss(struct gate *gate, double severity, const char *where, const char *text)
{
    size_t place = listed_misses(gate);

    gate->is_set = true;
    gate->missed++;
    for (; place && gate->worst[place - 1].severity < severity; place--)
        if (place < LISTED_MISSES)
            gate->worst[place] = gate->worst[place - 1];
    if (place < LISTED_MISSES)
        set_example(&gate->worst[place], severity, where, text);
}

void gate_add_pass(struct gate *gate, const char *thresholds)
{
    if (!gate->passed)
        text_copy(gate->thresholds, sizeof gate->thresholds, thresholds);
    else if (strcmp(gate->thresholds, thresholds) != 0)
        *gate->thresholds = '\0';
    gate->passed++;
}

static void add_remarks(struct gate *gate, const struct test_sweep *test, const struct row *row,
                        const char *where)
{
    const char *lacking = thresholds_lacking_figure(test, row);

    if (!row_has_traffic(row)) {
        add_to_remark(&gate->unmeasured, (double)row->status, where, row->error);
        return;
    }
    if (row->verdict == ROW_FAILS)
        return;
    if (lacking && row->verdict == ROW_PASSES)
        add_to_remark(&gate->lacking, 0, "", lacking);
    if (row->lost > 0)
        add_to_remark(&gate->lost, (double)row->lost / (double)(row->lost + row->messages), where,
                      phrase("%" PRId64 " of %" PRId64 " lost", row->lost, row->lost + row->messages).text);
    if (*row->missed)
        add_to_remark(&gate->bad_repeats, row->threshold_ratio, where, row->missed);
}

void gate_add_point(struct gate *gate, const struct test_sweep *test, const struct row *row,
                    const char *where)
{
    if (!thresholds_are_set(&test->thresholds))
        return;
    add_remarks(gate, test, row, where);
    if (row->verdict == ROW_FAILS)
        gate_add_miss(gate, row_severity(row), where, row->missed);
    if (row->verdict == ROW_PASSES)
        gate_add_pass(gate, row->thresholds);
}

void gate_print_misses(const struct gate *gate)
{
    for (size_t i = 0; i < listed_misses(gate); i++)
        print_error("missed: %s", gate->worst[i].text);
    if (gate->missed > LISTED_MISSES)
        print_error("missed: %zu more, by less; the column 'missed' of --csv and --json has every one",
                    gate->missed - LISTED_MISSES);
}

static void print_remark(FILE *out, const struct gate_remark *remark, const char *what)
{
    if (remark->count)
        fprintf(out, "; %zu point%s %s (%s)", remark->count, plural((int64_t)remark->count), what,
                remark->text);
}

void gate_print_verdict(const struct gate *gate, FILE *out, const char *trouble)
{
    if (!gate->is_set)
        return;
    if (gate->missed == 1 && !gate->passed)
        fprintf(out, "FAIL: %s", gate->worst->text);
    else if (gate->missed)
        fprintf(out, "FAIL: %s; %zu missed and %zu passed", gate->worst->text, gate->missed, gate->passed);
    else if (trouble)
        fprintf(out, "FAIL: %s", trouble);
    else
        fprintf(out, "PASS: %zu point%s met %s", gate->passed, plural((int64_t)gate->passed),
                *gate->thresholds ? gate->thresholds : "the thresholds");
    if (gate->missed && trouble)
        fprintf(out, "; %s", trouble);
    print_remark(out, &gate->unmeasured, "not measured");
    print_remark(out, &gate->lacking, "not fully checked");
    print_remark(out, &gate->lost, "lost messages");
    print_remark(out, &gate->bad_repeats, "passed only on the median, and would fail --strict");
    fputc('\n', out);
    fflush(out);
}
