#include "results/thresholds.h"

#include "results/figures.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MISSES = 12, MISS_SIZE = 320 };

/* The misses of one row, the worst first. A ratio is above 1 for a miss, and infinite if it has no measure.
 */
struct judgement {
    struct {
        double ratio;
        char text[MISS_SIZE];
    } misses[MAX_MISSES];
    size_t count;
    double highest_ratio;   /* of the thresholds that were met too; NAN if there is none */
    bool has_bound;         /* some threshold applies to the row */
    bool takes_few_samples; /* another row must have enough: an interval's point, or the best of a search */
    char doubt[MISS_SIZE];  /* the first reason why it cannot be judged, or empty */
};

/* All of a row's traffic, or with --strict one direction or QP of it. */
struct portion {
    const char *name;
    double gbit_per_s, msg_per_s;
    double share; /* of a threshold, that it must reach */
};

/* A ratio of NAN stands for a figure that is missing, and is no miss. */
PRINTF_LIKE(3) static void weigh(struct judgement *judgement, double ratio, const char *format, ...)
{
    size_t place = judgement->count;
    va_list arguments;

    judgement->has_bound = true;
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

PRINTF_LIKE(2) static void doubt(struct judgement *judgement, const char *format, ...)
{
    va_list arguments;

    if (*judgement->doubt)
        return;
    va_start(arguments, format);
    text_format_clean(judgement->doubt, MISS_SIZE, format, arguments);
    va_end(arguments);
}

/* What a threshold needs and the row lacks. --strict takes that for a miss. */
static void lack(struct judgement *judgement, const struct thresholds *t, const char *what)
{
    if (t->strict)
        weigh(judgement, INFINITY, "%s, which --strict does not allow", what);
    else
        doubt(judgement, "%s", what);
}

static bool bounds_the_rate(const struct thresholds *t)
{
    return t->min_gbit > 0 || t->min_line_percent > 0 || t->min_rate;
}

static void weigh_rates(struct judgement *judgement, const struct thresholds *t, const struct row *row,
                        const struct portion *portion)
{
    const char *below = portion->share < 1 ? "below its share of" : "below";
    const double line = row_line_rate(row);
    const double min_rate = (double)t->min_rate / RATE_UNIT;

    if (t->min_gbit > 0)
        weigh(judgement, t->min_gbit * portion->share / portion->gbit_per_s,
              "%s%.6g Gbit/s is %s --min-gbit %g", portion->name, portion->gbit_per_s, below, t->min_gbit);
    if (t->min_line_percent > 0)
        weigh(judgement, t->min_line_percent * line * portion->share / (100 * portion->gbit_per_s),
              "%s%.6g Gbit/s is %s --min-gbit %g%% of %g Gbit/s", portion->name, portion->gbit_per_s, below,
              t->min_line_percent, line);
    if (t->min_rate)
        weigh(judgement, min_rate * portion->share / portion->msg_per_s, "%s%.9g %s is %s --min-rate %.15g",
              portion->name, portion->msg_per_s, point_rate_unit(&row->point), below, min_rate);
}

static void weigh_portion(struct judgement *judgement, const struct thresholds *t, const struct row *row,
                          const char *name, double gbit_per_s, double share)
{
    const double msg_per_s = row->msg_per_s * gbit_per_s / row->gbit_per_s;

    weigh_rates(judgement, t, row, &(struct portion){name, gbit_per_s, msg_per_s, share});
}

static void weigh_all_rates(struct judgement *judgement, const struct thresholds *t, const struct row *row)
{
    if (t->min_line_percent > 0 && isnan(row->line_gbit_per_s))
        lack(judgement, t, "the port has no known line rate to take a share of; give --min-gbit in Gbit/s");
    if (bounds_the_rate(t) && point_streams_unacknowledged_writes(&row->point))
        lack(judgement, t, "UC writes are counted as sent, so their loss would not show; use --op write-imm");
    weigh_rates(judgement, t, row, &(struct portion){"", row->gbit_per_s, row->msg_per_s, 1});
    if (t->strict && is_on(row->point.bidirectional)) {
        weigh_portion(judgement, t, row, "forward: ", row->forward_gbit_per_s, 0.5);
        weigh_portion(judgement, t, row, "reverse: ", row->reverse_gbit_per_s, 0.5);
    }
    if (t->strict && !isnan(row->qp_min_gbit_per_s) && row->point.size)
        weigh_portion(judgement, t, row, "the slowest QP: ", row->qp_min_gbit_per_s,
                      1 / (double)(row->point.qps * row->point.threads));
}

/* From fewer samples, a percentile is only the longest of them, and the true one may be far above that. */
static void doubt_few_samples(struct judgement *judgement, const int64_t limits[PERCENTILE_COUNT],
                              const struct row *row)
{
    static const int64_t fewest[PERCENTILE_COUNT] = {
        [PERCENTILE_50] = 1, [PERCENTILE_99] = 100, [PERCENTILE_999] = 1000};
    const int64_t samples = row->latency.samples;

    if (samples <= 0 || judgement->takes_few_samples)
        return;
    /* The highest percentile comes first, because what is enough for it is enough for all. */
    for (size_t i = PERCENTILE_COUNT; i--;)
        if (limits[i] && samples < fewest[i])
            doubt(judgement,
                  "--%s needs %" PRId64 " latency samples in each repeat, and there %s %" PRId64
                  "; raise --duration or --iters",
                  percentile_options[i], fewest[i], samples == 1 ? "was" : "were", samples);
}

static void weigh_latencies(struct judgement *judgement, const struct thresholds *t,
                            const int64_t limits[PERCENTILE_COUNT], const struct row *row)
{
    static const char *const titles[PERCENTILE_COUNT] = {"p50", "p99", "p99.9"};
    const double values[PERCENTILE_COUNT] = {row->latency.p50, row->latency.p99, row->latency.p999};

    for (enum percentile i = 0; i < PERCENTILE_COUNT; i++) {
        const double ratio = values[i] / (double)limits[i];

        if (!limits[i])
            continue;
        if (isnan(ratio))
            lack(judgement, t, "there is no latency sample");
        /* Three digits would make a near miss read as a contradiction. */
        const struct phrase shown = ratio < 1.01 ? phrase("%.7g us", values[i] / 1000) : show_time(values[i]);
        weigh(judgement, ratio, "a %s of %s is above --%s %s", titles[i], shown.text, percentile_options[i],
              show_duration(limits[i]).text);
    }
    doubt_few_samples(judgement, limits, row);
}

static void weigh_bounds(struct judgement *judgement, const struct thresholds *t, const struct row *row)
{
    const size_t earlier_misses = judgement->count;

    judgement->has_bound |= t->has_min_gbit;
    weigh_all_rates(judgement, t, row);
    weigh_latencies(judgement, t, t->max_latency, row);
    /* The ranks of a mesh are each other's clients by design. */
    if (earlier_misses || !judgement->count || row->other_clients <= 0 || row_is_mesh(row))
        return;
    *judgement->doubt = '\0';
    doubt(judgement, "%s, but %" PRId64 " other client%s used the server's port; give --exclusive",
          judgement->misses->text, row->other_clients, plural(row->other_clients));
    judgement->count = 0;
}

static void list_errors(const struct row *row, bool with_retransmits, char list[MISS_SIZE])
{
    const char *const names[] = {"retransmission", "link error", "lost message", "rejected connection"};
    const int64_t counts[] = {row->counters.retransmits, row->counters.link_errors, row->lost, row->rejects};

    *list = '\0';
    for (size_t i = with_retransmits ? 0 : 1; i < COUNT_OF(counts); i++)
        if (counts[i] > 0)
            text_append(list, MISS_SIZE, "%s%" PRId64 " %s%s", *list ? " and " : "", counts[i], names[i],
                        plural(counts[i]));
    if (row->lost > 0)
        text_append(list, MISS_SIZE, " (of %" PRId64 " sent)", row->lost + row->messages);
    if (row->rejects > 0)
        text_append(list, MISS_SIZE, " (lower --depth, or raise the server's --max-clients)");
}

static void lack_cause_of_retransmits(struct judgement *judgement, const struct thresholds *t,
                                      const struct counters *counters)
{
    char what[MISS_SIZE] = "";

    text_append(what, sizeof what,
                "%" PRId64 " retransmissions may be from loss or from the %" PRId64
                " RNR NAK%s (raise --rx-depth, or give --max-errors)",
                counters->retransmits, counters->rnr_naks, plural(counters->rnr_naks));
    lack(judgement, t, what);
}

static void weigh_errors(struct judgement *judgement, const struct thresholds *t, const struct row *row)
{
    char list[MISS_SIZE];

    /* The counters are those of the port. */
    if (!t->has_max_errors && row_is_lossy(row) && row_errors(row) == row->counters.retransmits &&
        row->other_clients > 0) {
        lack(judgement, t,
             "packets were sent again, but another client used the server's port; give --exclusive");
        return;
    }
    if (!t->has_max_errors) {
        list_errors(row, row_is_lossy(row), list);
        if (row_has_faults(row))
            weigh(judgement, (double)row_errors(row) + 1, "%s%s; --max-errors sets an allowance",
                  row_is_lossy(row) ? "the path loses packets: " : "", list);
        if (row_may_be_lossy(row) && !row_is_lossy(row))
            lack_cause_of_retransmits(judgement, t, &row->counters);
        return;
    }
    list_errors(row, true, list);
    /* The limit is usually 0, so both sides get one more. */
    if (row_errors(row) != UNSET)
        weigh(judgement, ((double)row_errors(row) + 1) / ((double)t->max_errors + 1),
              "%s, above --max-errors %" PRId64, list, t->max_errors);
    if (point_times_setup(&row->point) || row->kind == KIND_INTERVAL)
        judgement->has_bound = true;
    else if (point_is_reliable(&row->point) &&
             (row->counters.retransmits == UNSET || row->counters.uncounted_ports > 0))
        lack(judgement, t, "the device does not count retransmissions for --max-errors");
    else if (!point_is_reliable(&row->point) && row->lost == UNSET)
        lack(judgement, t, "nothing counts the loss of UC writes for --max-errors; use --op write-imm");
}

static void weigh_status(struct judgement *judgement, const struct thresholds *t, const struct row *row)
{
    if (row->status == STATUS_FAILED)
        weigh(judgement, INFINITY, "not measured, because the point failed");
    else if (row->status == STATUS_RNR_EXCEEDED && thresholds_need_figures(t))
        weigh(judgement, INFINITY, "the RNR retries ran out, so there is no figure to meet the thresholds");
    else if (t->strict)
        weigh(judgement, INFINITY, "not measured (%s), which --strict does not allow",
              status_names[row->status]);
    else if (row->status == STATUS_UNSUPPORTED || (row->status == STATUS_RNR_EXCEEDED && t->has_min_gbit))
        doubt(judgement, "not measured: %s", row->error);
}

/* What no healthy point has, whichever thresholds were given. */
static void weigh_health(struct judgement *judgement, const struct thresholds *t, const struct row *row)
{
    if (!row_has_traffic(row)) {
        weigh_status(judgement, t, row);
        return;
    }
    weigh_errors(judgement, t, row);
    if (row->unverified > 0 && !row->verified)
        lack(judgement, t, "--verify could check none of the messages");
    if (*row->warnings && t->strict)
        weigh(judgement, INFINITY, "%s, which --strict does not allow", row->warnings);
    if (t->has_max_errors && row->counters.saturated_counters > 0)
        doubt(judgement,
              "an error counter is stuck at its maximum, so it counts nothing; reset it with 'perfquery -R'");
}

static void write_verdict(const struct judgement *judgement, const struct thresholds *t, struct row *row)
{
    *row->missed = '\0';
    for (size_t i = 0; i < judgement->count; i++)
        text_append(row->missed, sizeof row->missed, "%s%s", i ? NOTE_SEPARATOR : "",
                    judgement->misses[i].text);
    row->threshold_ratio = isinf(judgement->highest_ratio) ? NAN : judgement->highest_ratio;
    if (judgement->count) {
        row->verdict = ROW_FAILS;
    } else if (*judgement->doubt) {
        row->verdict = ROW_CANNOT_TELL;
        text_copy(row->missed, sizeof row->missed, judgement->doubt);
    } else {
        row->verdict = judgement->has_bound && row_has_traffic(row) ? ROW_PASSES : UNSET;
    }
    thresholds_list(t, row->thresholds, sizeof row->thresholds);
}

/* Under load the rate is the offered one, and at the peak the latency is that of a full queue. */
static struct thresholds thresholds_for(const struct test_sweep *test, const struct row *row)
{
    struct thresholds t = test->thresholds;

    if (!test_sweep_seeks_peak(test))
        return t;
    if (point_is_paced(&row->point)) {
        t.has_min_gbit = false;
        t.min_gbit = t.min_line_percent = 0;
        t.min_rate = 0;
    } else {
        memset(t.max_latency, 0, sizeof t.max_latency);
        t.class_count = 0;
    }
    return t;
}

/* What is left over at the end of a point is too short to have a rate. */
static bool is_whole_interval(const struct test_sweep *test, const struct row *row)
{
    return 2 * row->seconds * SECOND > (double)test->interval;
}

static void judge_class(const struct test_sweep *test, const struct thresholds *t, struct row *row)
{
    struct judgement judgement = {.highest_ratio = NAN, .takes_few_samples = test->is_searched};

    for (const struct class_bound *bound = t->classes; bound < t->classes + t->class_count; bound++)
        if (class_bound_names(bound, row->point.op, row->point.size))
            weigh_latencies(&judgement, t, bound->max_latency, row);
    if (judgement.has_bound)
        write_verdict(&judgement, &test->thresholds, row);
}

void thresholds_judge(const struct test_sweep *test, struct row *row)
{
    const struct thresholds t = thresholds_for(test, row);
    struct judgement judgement = {.highest_ratio = NAN};

    if (!thresholds_are_set(&test->thresholds) || row->kind == KIND_QP || row->kind == KIND_STEP)
        return;
    if (row->kind == KIND_CLASS) {
        judge_class(test, &t, row);
        return;
    }
    if (row->kind == KIND_INTERVAL && (!t.strict || !is_whole_interval(test, row)))
        return;
    judgement.takes_few_samples = row->kind == KIND_INTERVAL || test->is_searched;
    judgement.has_bound = t.strict || t.tolerance_is_given;
    weigh_health(&judgement, &t, row);
    if (row_has_traffic(row))
        weigh_bounds(&judgement, &t, row);
    write_verdict(&judgement, &test->thresholds, row);
}

void thresholds_judge_health(const struct test_sweep *test, struct row *row)
{
    struct judgement judgement = {.highest_ratio = NAN};

    if (!thresholds_are_set(&test->thresholds))
        return;
    weigh_health(&judgement, &test->thresholds, row);
    judgement.has_bound = false;
    if (!judgement.count)
        judgement.highest_ratio = NAN;
    write_verdict(&judgement, &test->thresholds, row);
}

/* Reads back a number that thresholds_list wrote. NAN if it is not there. */
static double listed_number(const char *list, const char *name)
{
    const char *found = strstr(list, name);

    return found ? strtod(found + strlen(name), NULL) : NAN;
}

double thresholds_tolerance(const char *list)
{
    return listed_number(list, "tolerance ");
}

bool thresholds_miss_decides(const struct row *row)
{
    const double allowance = listed_number(row->thresholds, "max-errors ");

    if (isnan(row->threshold_ratio) || row->kind == KIND_INTERVAL || strstr(row->thresholds, "strict"))
        return true;
    return isnan(allowance) ? row_has_faults(row) : (double)row_errors(row) > allowance;
}
