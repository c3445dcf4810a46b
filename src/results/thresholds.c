#include "results/thresholds.h"

#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MAX_MISSES = 12, MISS_SIZE = 200 };

/* The misses of one row, the worst first. A ratio is above 1 for a miss, and infinite if there is no figure.
 */
struct judgement {
    struct {
        double ratio;
        char text[MISS_SIZE];
    } misses[MAX_MISSES];
    size_t count;
    double highest_ratio; /* of the thresholds that were met too; NAN if there is none */
};

/* All of a row's traffic, or with --strict one direction or QP of it. */
struct part {
    const char *name;
    double gbit_per_s, msg_per_s;
    double share; /* of a threshold, that it must reach */
};

bool thresholds_are_set(const struct thresholds *t)
{
    return t->has_min_gbit || t->min_rate || t->max_p50 || t->max_p99 || t->has_max_errors || t->strict;
}

/* A ratio of NAN stands for a figure that is missing, and is no miss. */
PRINTF_LIKE(3) static void weigh(struct judgement *judgement, double ratio, const char *format, ...)
{
    size_t place = judgement->count;
    va_list arguments;

    judgement->highest_ratio = fmax(judgement->highest_ratio, ratio);
    if (!(ratio > 1) || judgement->count == MAX_MISSES)
        return;
    judgement->count++;
    for (; place && judgement->misses[place - 1].ratio < ratio; place--)
        judgement->misses[place] = judgement->misses[place - 1];
    judgement->misses[place].ratio = ratio;
    va_start(arguments, format);
    text_format_clean(judgement->misses[place].text, MISS_SIZE, format, arguments);
    va_end(arguments);
}

static double line_rate_of(const struct row *row)
{
    return row->line_gbit_per_s * (is_on(row->point.bidirectional) ? 2 : 1);
}

static void weigh_rates(struct judgement *judgement, const struct thresholds *t, const struct row *row,
                        const struct part *part)
{
    const char *below = part->share < 1 ? "below its share of" : "below";
    const double line = line_rate_of(row);
    const double min_rate = (double)t->min_rate / RATE_UNIT;

    if (t->min_gbit > 0)
        weigh(judgement, t->min_gbit * part->share / part->gbit_per_s, "%s%.6g Gbit/s is %s --min-gbit %g",
              part->name, part->gbit_per_s, below, t->min_gbit);
    if (t->min_line_percent > 0)
        weigh(judgement, t->min_line_percent * line * part->share / (100 * part->gbit_per_s),
              "%s%.6g Gbit/s is %s --min-gbit %g%% of %g Gbit/s", part->name, part->gbit_per_s, below,
              t->min_line_percent, line);
    if (t->min_rate)
        weigh(judgement, min_rate * part->share / part->msg_per_s, "%s%.9g msg/s is %s --min-rate %.15g",
              part->name, part->msg_per_s, below, min_rate);
}

static void weigh_latency(struct judgement *judgement, const char *name, double ns, int64_t limit)
{
    if (limit)
        weigh(judgement, ns / (double)limit, "a %s of %s is above --max-%s %s", name, show_time(ns).text,
              name, show_duration(limit).text);
}

static void weigh_errors(struct judgement *judgement, const struct row *row, int64_t limit)
{
    const char *const names[] = {"retransmission", "link error", "lost message"};
    const int64_t counts[] = {row->counters.retransmits, row->counters.link_errors, row->lost};
    char list[MISS_SIZE] = "";

    if (row_errors(row) == UNSET)
        return;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] > 0)
            text_append(list, sizeof list, "%s%" PRId64 " %s%s", *list ? " and " : "", counts[i], names[i],
                        plural(counts[i]));
    /* The limit is usually 0, so both sides get one more. */
    weigh(judgement, ((double)row_errors(row) + 1) / ((double)limit + 1), "%s, above --max-errors %" PRId64,
          list, limit);
}

/* Under load the rate is the offered one, and at the peak the latency is that of a full queue. */
static struct thresholds thresholds_for(const struct test_sweep *test, const struct row *row)
{
    struct thresholds t = test->thresholds;

    if (!test_sweep_seeks_peak(test))
        return t;
    if (point_is_paced(&row->point)) {
        t.min_gbit = t.min_line_percent = 0;
        t.min_rate = 0;
    } else {
        t.max_p50 = t.max_p99 = 0;
    }
    return t;
}

static const char *lacking_figure(const struct thresholds *t, const struct row *row)
{
    if ((t->max_p50 || t->max_p99) && isnan(row->latency.p50))
        return "there is no latency sample";
    if (t->has_max_errors && row_errors(row) == UNSET)
        return "nothing counts errors for --max-errors";
    return NULL;
}

const char *thresholds_lacking_figure(const struct test_sweep *test, const struct row *row)
{
    const struct thresholds t = thresholds_for(test, row);
    const char *lacking = lacking_figure(&t, row);

    if (!lacking && t.has_max_errors && point_is_reliable(&row->point) && row->counters.retransmits == UNSET)
        return "the device does not count retransmissions";
    return lacking;
}

static void weigh_part(struct judgement *judgement, const struct thresholds *t, const struct row *row,
                       const char *name, double gbit_per_s, double share)
{
    const double msg_per_s = row->msg_per_s * gbit_per_s / row->gbit_per_s;

    weigh_rates(judgement, t, row, &(struct part){name, gbit_per_s, msg_per_s, share});
}

static void weigh_strictly(struct judgement *judgement, const struct thresholds *t, const struct row *row)
{
    const char *lacking = lacking_figure(t, row);

    if (lacking)
        weigh(judgement, INFINITY, "%s, which --strict does not allow", lacking);
    if (is_on(row->point.bidirectional)) {
        weigh_part(judgement, t, row, "forward: ", row->forward_gbit_per_s, 0.5);
        weigh_part(judgement, t, row, "reverse: ", row->reverse_gbit_per_s, 0.5);
    }
    if (!isnan(row->qp_min_gbit_per_s) && row->point.size)
        weigh_part(judgement, t, row, "the slowest QP: ", row->qp_min_gbit_per_s,
                   1 / (double)(row->point.qps * row->point.threads));
    /* --max-errors is the user's own allowance for lost messages. */
    if (row->lost > 0 && !t->has_max_errors)
        weigh(judgement, (double)row->lost + 1,
              "%" PRId64 " of %" PRId64 " messages were lost, which --strict does not allow", row->lost,
              row->lost + row->messages);
}

static void weigh_figures(struct judgement *judgement, const struct thresholds *t, const struct row *row)
{
    if (t->min_line_percent > 0 && isnan(row->line_gbit_per_s))
        weigh(judgement, INFINITY, "the port reports no line rate to take %g%% of; give --min-gbit in Gbit/s",
              t->min_line_percent);
    weigh_rates(judgement, t, row, &(struct part){"", row->gbit_per_s, row->msg_per_s, 1});
    weigh_latency(judgement, "p50", row->latency.p50, t->max_p50);
    weigh_latency(judgement, "p99", row->latency.p99, t->max_p99);
    if (t->has_max_errors)
        weigh_errors(judgement, row, t->max_errors);
    if (t->strict)
        weigh_strictly(judgement, t, row);
}

static void weigh_status(struct judgement *judgement, const struct thresholds *t, const struct row *row)
{
    const bool needs_figures = t->min_gbit > 0 || t->min_line_percent > 0 || t->min_rate || t->max_p50 ||
                               t->max_p99 || t->has_max_errors;

    if (row->status == STATUS_FAILED)
        weigh(judgement, INFINITY, "not measured, because the point failed");
    else if (row->status == STATUS_RNR_EXCEEDED && needs_figures)
        weigh(judgement, INFINITY, "the RNR retries ran out, so there is no figure to meet the thresholds");
    else if (t->strict && !row_has_traffic(row))
        weigh(judgement, INFINITY, "not measured (%s), which --strict does not allow",
              status_names[row->status]);
}

void thresholds_list(const struct thresholds *t, char *text, size_t size)
{
    char list[THRESHOLDS_SIZE] = "";

    if (t->min_line_percent > 0)
        text_append(list, sizeof list, ", min-gbit %g%%", t->min_line_percent);
    else if (t->has_min_gbit)
        text_append(list, sizeof list, ", min-gbit %g", t->min_gbit);
    if (t->min_rate)
        text_append(list, sizeof list, ", min-rate %.15g", (double)t->min_rate / RATE_UNIT);
    if (t->max_p50)
        text_append(list, sizeof list, ", max-p50 %s", show_duration(t->max_p50).text);
    if (t->max_p99)
        text_append(list, sizeof list, ", max-p99 %s", show_duration(t->max_p99).text);
    if (t->has_max_errors)
        text_append(list, sizeof list, ", max-errors %" PRId64, t->max_errors);
    if (t->strict)
        text_append(list, sizeof list, ", strict");
    text_copy(text, size, *list ? list + strlen(", ") : "");
}

static void judge(const struct thresholds *t, struct row *row)
{
    struct judgement judgement = {.highest_ratio = NAN};

    weigh_status(&judgement, t, row);
    if (row_has_traffic(row))
        weigh_figures(&judgement, t, row);
    *row->missed = '\0';
    for (size_t i = 0; i < judgement.count; i++)
        text_append(row->missed, sizeof row->missed, "%s%s", i ? NOTE_SEPARATOR : "",
                    judgement.misses[i].text);
    row->threshold_ratio = isinf(judgement.highest_ratio) ? NAN : judgement.highest_ratio;
    if (judgement.count)
        row->verdict = ROW_FAILS;
    else
        row->verdict = row_has_traffic(row) ? ROW_PASSES : UNSET;
}

void thresholds_judge_row(const struct test_sweep *test, struct row *row)
{
    const struct thresholds t = thresholds_for(test, row);

    if (!thresholds_are_set(&test->thresholds))
        return;
    judge(&t, row);
    thresholds_list(&test->thresholds, row->thresholds, sizeof row->thresholds);
}

void thresholds_judge_summary(const struct test_sweep *test, struct summary *summary)
{
    const struct row *worst = &summary->worst_miss;
    struct row *row = &summary->row;
    struct row medians = *row;

    if (!thresholds_are_set(&test->thresholds) || summary->runs == 1)
        return;
    /* --max-errors holds for each repeat, so neither their sum nor their median is judged. */
    medians.counters = summary->most_errors.counters;
    medians.lost = summary->most_errors.lost;
    thresholds_judge_row(test, &medians);
    row->verdict = medians.verdict;
    row->threshold_ratio = medians.threshold_ratio;
    text_copy(row->missed, sizeof row->missed, medians.missed);
    if (!summary->misses || (row->verdict == ROW_FAILS && !test->thresholds.strict))
        return;
    *row->missed = '\0';
    text_append(row->missed, sizeof row->missed,
                "in %zu of %zu repeats, the worst being repeat %" PRId64 ": %s", summary->misses,
                summary->runs, worst->repeat, worst->missed);
    if (test->thresholds.strict) {
        row->verdict = ROW_FAILS;
        row->threshold_ratio = worst->threshold_ratio;
    }
}

void thresholds_waive(const struct test_sweep *test, struct row *row)
{
    if (!thresholds_are_set(&test->thresholds))
        return;
    judge(&(struct thresholds){.strict = test->thresholds.strict}, row);
    if (row->verdict == ROW_PASSES)
        row->verdict = UNSET;
}
