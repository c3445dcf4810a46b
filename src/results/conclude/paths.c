/* The dead, the lossy and the slow among equal-cost paths, from a point for each flow label. */
#include "config/point.h"
#include "results/conclude/bad_links.h"
#include "results/conclude/curve.h"
#include "stats/spread.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

/* A label is slow or dead only if it is so in this many runs, and in every one. */
enum { RUNS_TO_BE_SLOW = 4, RUNS_TO_BE_DEAD = 2, FEWEST_LABELS = 2, DIRECTIONS = 2 };

/* Where the control's runs scatter, this many decide. */
enum { MOST_RUNS = 8 };

/* The counters cover the whole port, so another job's retransmissions can fall into a few runs of any label.
 */
enum { RUNS_TO_BE_LOSSY = 4, CLEAN_RUNS_TO_CLEAR = 3 };

/* The bound for a slow label, as a share of the usual rate. Noise lowers it from the first to the second. */
#define HIGHEST_BOUND 0.8
#define LOWEST_BOUND 0.4
#define NOISE_WIDTHS 4

/* A label that is this much faster than the upper quartile, in the median of so many runs, sets the rate. */
#define FAR_ABOVE 1.5
enum { RUNS_TO_BE_FAST = 3 };

/* A dead label is listed before any slow one. */
#define DEAD_RATIO 1000
#define LEAST_RATIO 1.0001

static const enum figure direction_figures[DIRECTIONS] = {FIGURE_FORWARD_GBIT, FIGURE_REVERSE_GBIT};
static const char *const direction_names[DIRECTIONS] = {"forward", "reverse"};

/* What a healthy label gives in one direction. All are NAN if nothing was sent that way. */
struct baseline {
    double usual, bound;
    bool is_of_few; /* over three quarters of the labels are far below it */
};

/* What the labels are compared with. */
struct norm {
    struct baseline rates[DIRECTIONS];
    size_t measured, retransmitting; /* labels with figures, and those of them whose every run was so */

    /* A good label, or NULL. It is retested beside the slow ones, and shows what the hosts could do then. */
    const struct curve_point *control;
};

enum state { HEALTHY, SLOW, LOSSY, DEAD, UNRELIABLE, UNDECIDED, LIKE_CONTROL, STATE_COUNT };

/* The upper quartile is a healthy label's rate even when half of them are slow. */
static struct baseline baseline_of(struct curve curve, enum figure figure, double *scratch)
{
    size_t count = 0, near = 0;

    for (size_t i = 0; i < curve.count; i++)
        if (!isnan(median_at(curve.points[i], figure)))
            scratch[count++] = median_at(curve.points[i], figure);
    if (!count)
        return (struct baseline){.usual = NAN, .bound = NAN};
    sort_ascending(scratch, count);
    const double usual = scratch[count * 3 / 4], highest = scratch[count - 1];

    if (highest > FAR_ABOVE * usual)
        return (struct baseline){highest, HIGHEST_BOUND * highest, true};
    /* The noise is the median distance from it among the faster half, scaled to a standard deviation. */
    for (size_t i = count / 2; i < count; i++)
        scratch[near++] = fabs(scratch[i] - usual);
    const double noise = 2.7 * median_of(scratch, near);
    return (struct baseline){
        usual, fmax(fmin(HIGHEST_BOUND * usual, usual - NOISE_WIDTHS * noise), LOWEST_BOUND * usual), false};
}

/* One good run clears a label, since noise only ever slows a run down. */
static bool is_slow(const struct curve_point *label, const struct baseline *baselines, size_t direction)
{
    return label->figures[direction_figures[direction]].high < baselines[direction].bound;
}

static bool is_slow_either_way(const struct curve_point *label, const struct baseline *baselines)
{
    return is_slow(label, baselines, 0) || is_slow(label, baselines, 1);
}

/* The one with the most runs, so that it stays the control; at first, the fastest. */
static bool is_better_control(const struct curve_point *a, const struct curve_point *b)
{
    if (a->runs != b->runs)
        return a->runs > b->runs;
    return a->figures[FIGURE_RATE].low > b->figures[FIGURE_RATE].low;
}

static struct norm norm_of(struct curve curve, double *scratch)
{
    struct norm norm = {0};

    for (size_t direction = 0; direction < DIRECTIONS; direction++)
        norm.rates[direction] = baseline_of(curve, direction_figures[direction], scratch);
    for (size_t i = 0; i < curve.count; i++) {
        const struct curve_point *label = curve.points[i];

        if (!label->repeats)
            continue;
        norm.measured++;
        norm.retransmitting += label->retransmitting_runs == label->repeats;
        if (label->status == STATUS_OK && 2 * label->retransmitting_runs < label->runs &&
            !is_slow_either_way(label, norm.rates) &&
            (!norm.control || is_better_control(label, norm.control)))
            norm.control = label;
    }
    return norm;
}

/* Then loss tells no label from another. */
static bool nearly_all(size_t labels, const struct norm *norm)
{
    return norm->measured >= FEWEST_LABELS && 8 * labels > 7 * norm->measured;
}

static enum state loss_state_of(const struct curve_point *label, const struct norm *norm)
{
    if (!label->retransmitting_runs || nearly_all(norm->retransmitting, norm))
        return HEALTHY;
    if (label->retransmitting_runs >= RUNS_TO_BE_LOSSY && 2 * label->retransmitting_runs > label->repeats)
        return LOSSY;
    return label->repeats - label->retransmitting_runs >= CLEAN_RUNS_TO_CLEAR ? HEALTHY : UNDECIDED;
}

/* For a label that has never reached the bound. Busy hosts do that to any label, and so to the control. */
static enum state slow_state_of(const struct curve_point *label, const struct norm *norm)
{
    if (label->runs < RUNS_TO_BE_SLOW)
        return UNDECIDED;
    if (!norm->control || norm->control->runs < label->runs)
        return SLOW;
    for (size_t direction = 0; direction < DIRECTIONS; direction++) {
        const struct baseline *baseline = &norm->rates[direction];
        const struct range *control = &norm->control->figures[direction_figures[direction]];
        const double best = label->figures[direction_figures[direction]].high;

        if (best < baseline->bound * fmin(control->median / baseline->usual, 1) &&
            (best < HIGHEST_BOUND * control->low || label->runs >= MOST_RUNS))
            return SLOW;
    }
    return label->runs < MOST_RUNS ? UNDECIDED : LIKE_CONTROL;
}

static enum state state_of(const struct curve_point *label, const struct norm *norm)
{
    if (!label->repeats)
        return label->status == STATUS_FAILED && label->runs >= RUNS_TO_BE_DEAD ? DEAD : UNDECIDED;

    const enum state loss = loss_state_of(label, norm);

    if (loss != HEALTHY)
        return loss;
    if (label->status == STATUS_FAILED && label->runs - label->repeats >= RUNS_TO_BE_DEAD)
        return UNRELIABLE;
    if (is_slow_either_way(label, norm->rates))
        return slow_state_of(label, norm);
    if ((norm->rates[0].is_of_few || norm->rates[1].is_of_few) && label->runs < RUNS_TO_BE_FAST)
        return UNDECIDED;
    return label->status == STATUS_FAILED ? UNRELIABLE : HEALTHY;
}

static void tell_label(FILE *text, const struct curve_point *label, enum state state,
                       const struct baseline *baselines)
{
    static const char *const words[] = {[SLOW] = "Slow",
                                        [LOSSY] = "Lossy",
                                        [DEAD] = "Dead",
                                        [UNRELIABLE] = "Unreliable",
                                        [UNDECIDED] = "Cannot tell",
                                        [LIKE_CONTROL] = "Cannot tell"};
    const int64_t flow_label = label->point.flow_label;

    fprintf(text, "%s: UDP source port %u (flow label %" PRId64 ")", words[state],
            udp_sport_of((uint32_t)flow_label, 0, 0), flow_label);
    for (size_t direction = 0; direction < DIRECTIONS; direction++)
        if (is_slow(label, baselines, direction))
            fprintf(text, ", at most %s Gbit/s %s",
                    show_figure(label->figures[direction_figures[direction]].high).text,
                    direction_names[direction]);
    if (label->retransmitting_runs)
        fprintf(text, ", with retransmissions in %zu of %zu runs", label->retransmitting_runs, label->runs);
    if (label->repeats < label->runs)
        fprintf(text, ", %zu of %zu runs gave no figure", label->runs - label->repeats, label->runs);
    else if (!label->retransmitting_runs)
        fprintf(text, " in %zu run%s", label->runs, plural((int64_t)label->runs));
    if (state == LIKE_CONTROL)
        fputs(", but a good label was slow beside it: run this on idle hosts", text);
    fputs(state == UNDECIDED ? "; more runs would decide it.\n" : ".\n", text);
}

/* The arguments may come from a file, and must not become a second command in a shell. */
static const char *safe_arguments(const char *arguments)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .:_%-";

    return arguments[strspn(arguments, plain)] ? "HOST" : arguments;
}

static void tell_command(FILE *text, struct curve curve, const struct point *p)
{
    const char *arguments = safe_arguments(curve.path_arguments);

    fprintf(text, "To see one again: rdmabench bw %s%s--flow-label %" PRId64 " --op %s --size %s", arguments,
            *arguments ? " " : "", p->flow_label, op_names[p->op], show_size(p->size).text);
    if (p->depth > 0)
        fprintf(text, " --depth %" PRId64, p->depth);
    if (p->tos > 0)
        fprintf(text, " --tos %" PRId64, p->tos);
    if (is_on(p->bidirectional) || is_on(p->reverse))
        fputs(is_on(p->reverse) ? " --reverse" : " --bidirectional", text);
    fputc('\n', text);
}

static void tell_usual(FILE *text, const struct baseline *baselines)
{
    for (size_t direction = 0; direction < DIRECTIONS; direction++)
        if (baselines[direction].usual > 0)
            fprintf(
                text,
                "The usual %s rate is %s Gbit/s, and a label is slow if it never reaches %.0f%% of that.\n",
                direction_names[direction], show_figure(baselines[direction].usual).text,
                100 * baselines[direction].bound / baselines[direction].usual);
}

static const char *verb_for(size_t count)
{
    return count == 1 ? "is" : "are";
}

static void tell_headline(FILE *text, const size_t counts[STATE_COUNT], size_t labels,
                          const struct norm *norm)
{
    if (labels < FEWEST_LABELS)
        fputs("Cannot tell: one flow label has no other to be compared with.\n", text);
    else if (counts[LOSSY])
        fprintf(text, "Of %zu flow labels, %zu %s lossy, %zu %s slow and %zu %s dead.\n", labels,
                counts[LOSSY], verb_for(counts[LOSSY]), counts[SLOW], verb_for(counts[SLOW]), counts[DEAD],
                verb_for(counts[DEAD]));
    else if (counts[SLOW] || counts[DEAD])
        fprintf(text, "Of %zu flow labels, %zu %s slow and %zu %s dead.\n", labels, counts[SLOW],
                verb_for(counts[SLOW]), counts[DEAD], verb_for(counts[DEAD]));
    else if (counts[HEALTHY] < labels)
        fprintf(text, "Of %zu flow labels, %zu need%s another look.\n", labels, labels - counts[HEALTHY],
                labels - counts[HEALTHY] == 1 ? "s" : "");
    else if (!nearly_all(norm->retransmitting, norm))
        fprintf(text, "All %zu flow labels are alike.\n", labels);
    if (nearly_all(norm->retransmitting, norm))
        fprintf(text,
                "%zu of %zu flow labels have retransmissions: a link that they share loses packets, such as "
                "a host's cable, or another job on these ports does.\n",
                norm->retransmitting, labels);
}

static bool ask_for_retest(struct answer *answer, const struct curve_point *label)
{
    const struct retest next = {.point_number = label->number, .repeat = (int64_t)label->runs + 1};

    return (label->status != STATUS_OK && label->status != STATUS_FAILED) || list_add(&answer->retests, next);
}

/* Its rows then fail, and a run of it that gave no figure is no failure of the test. */
static bool add_fault(struct answer *answer, const struct curve_point *label, enum state state,
                      const struct baseline *baselines)
{
    static const char *const words[] = {[HEALTHY] = "lossy, as the others are",
                                        [SLOW] = "slow",
                                        [LOSSY] = "lossy",
                                        [DEAD] = "dead",
                                        [UNRELIABLE] = "unreliable",
                                        [LIKE_CONTROL] = "slow, or the hosts were busy"};
    struct point_fault fault = {.point_number = label->number,
                                .is_doubt = state == LIKE_CONTROL,
                                .ratio = state == DEAD ? DEAD_RATIO : LEAST_RATIO};

    for (size_t direction = 0; direction < DIRECTIONS; direction++)
        if (is_slow(label, baselines, direction))
            fault.ratio = fmax(fault.ratio, fmin(baselines[direction].bound /
                                                     label->figures[direction_figures[direction]].high,
                                                 DEAD_RATIO));
    text_append(fault.text, sizeof fault.text, "the path of this flow label is %s", words[state]);
    return list_add(&answer->faults, fault);
}

static struct phrase name_in_dns(const char *address)
{
    struct phrase name = {""};
    struct subnet parsed;

    if (!subnet_parse(address, &parsed) || getnameinfo(&parsed.address.any, address_size(&parsed.address),
                                                       name.text, sizeof name.text, NULL, 0, NI_NAMEREQD))
        *name.text = '\0';
    text_clean(name.text);
    return name;
}

static bool tell_links(FILE *text, struct curve curve, const struct norm *norm)
{
    static const enum label_health healths[] = {
        [HEALTHY] = LABEL_GOOD,        [SLOW] = LABEL_SLOW,          [LOSSY] = LABEL_LOSSY,
        [DEAD] = LABEL_DEAD,           [UNRELIABLE] = LABEL_UNCLEAR, [UNDECIDED] = LABEL_UNCLEAR,
        [LIKE_CONTROL] = LABEL_UNCLEAR};
    struct traced_label *labels = calloc(curve.count, sizeof *labels);

    if (!labels)
        return false;
    for (size_t i = 0; i < curve.count; i++) {
        const struct curve_point *label = curve.points[i];

        labels[i] = (struct traced_label){.health = healths[state_of(label, norm)], .routes = label->routes};
        if (labels[i].health == LABEL_GOOD && label->retransmitting_runs &&
            !nearly_all(norm->retransmitting, norm))
            labels[i].health = LABEL_CLEARED;
    }
    tell_bad_links(text, labels, curve.count, name_in_dns);
    free(labels);
    return true;
}

/* The header is learnt once for all the labels, so the first that has it stands for them. */
static bool tell_header(const struct answer_writer *out, struct curve curve, size_t direction)
{
    size_t first = 0;

    while (first < curve.count && !curve.points[first]->routes[direction].has_header)
        first++;
    if (first == curve.count)
        return true;

    const struct curve_point *label = curve.points[first];
    const struct route *route = &label->routes[direction];
    const int64_t sent = or_default(label->point.tos, 0) >> 2;
    struct point_fault fault = {.point_number = label->number, .ratio = LEAST_RATIO};

    if (!route->arrived_ecn)
        fprintf(out->text,
                "The ECN bits are cleared, %s: by a switch, or by a card with ECN off. Congestion cannot be "
                "marked.\n",
                direction_names[direction]);
    if (route->arrived_dscp == sent)
        return true;
    text_append(fault.text, sizeof fault.text, "DSCP %" PRId64 " arrives as %" PRId64 ", %s", sent,
                route->arrived_dscp, direction_names[direction]);
    fprintf(out->text, "%s: a switch rewrites it, which can move the traffic out of its lossless class.\n",
            fault.text);
    return list_add(&out->answer->faults, fault);
}

/* Returns the one to show again: among undecided labels, one that gave no figure says more than one that was
 * slow once. */
static const struct curve_point *tell_labels(FILE *text, struct curve curve, const struct norm *norm)
{
    static const enum state worst_first[] = {DEAD, LOSSY, SLOW, UNRELIABLE, UNDECIDED, LIKE_CONTROL};
    const struct curve_point *example = NULL;

    for (size_t k = 0; k < COUNT_OF(worst_first); k++)
        for (size_t i = 0; i < curve.count; i++) {
            const struct curve_point *label = curve.points[i];

            if (state_of(label, norm) != worst_first[k])
                continue;
            tell_label(text, label, worst_first[k], norm->rates);
            if (!example || (state_of(example, norm) == UNDECIDED && example->repeats && !label->repeats))
                example = label;
        }
    return example;
}

static bool add_faults_and_retests(struct answer *answer, struct curve curve, const struct norm *norm,
                                   bool has_bad_label)
{
    bool needs_control = false;

    for (size_t i = 0; i < curve.count; i++) {
        const struct curve_point *label = curve.points[i];
        const enum state state = state_of(label, norm);
        const bool is_fault = state == HEALTHY
                                  ? label->retransmitting_runs && nearly_all(norm->retransmitting, norm)
                                  : has_bad_label || state == LIKE_CONTROL;

        needs_control |= state == UNDECIDED && is_slow_either_way(label, norm->rates);
        if (state == UNDECIDED && !ask_for_retest(answer, label))
            return false;
        if (state != UNDECIDED && is_fault && !add_fault(answer, label, state, norm->rates))
            return false;
    }
    /* One that is itself undecided is on the list already. */
    return !needs_control || !norm->control || state_of(norm->control, norm) == UNDECIDED ||
           ask_for_retest(answer, norm->control);
}

bool conclude_paths(const struct answer_writer *out, struct curve curve)
{
    double *scratch = calloc(curve.count, sizeof *scratch);
    size_t counts[STATE_COUNT] = {0};

    if (!scratch)
        return false;

    const struct norm norm = norm_of(curve, scratch);

    free(scratch);
    for (size_t i = 0; i < curve.count; i++)
        counts[state_of(curve.points[i], &norm)]++;
    out->answer->bad_labels = counts[SLOW] + counts[LOSSY] + counts[DEAD];
    if (!add_faults_and_retests(out->answer, curve, &norm, out->answer->bad_labels))
        return false;
    out->answer->is_decided = !counts[UNDECIDED] && !counts[LIKE_CONTROL] && curve.count >= FEWEST_LABELS;
    if (*out->answer->title)
        fprintf(out->chart, "With %s:\n", out->answer->title);
    tell_headline(out->text, counts, curve.count, &norm);
    /* While labels await their retests, this answer is not the last, and DNS need not be asked. */
    if (!out->answer->retests.count && !tell_links(out->text, curve, &norm))
        return false;
    for (size_t direction = 0; direction < DIRECTIONS; direction++)
        if (!tell_header(out, curve, direction))
            return false;

    const struct curve_point *example = tell_labels(out->text, curve, &norm);

    tell_usual(out->text, norm.rates);
    if (example)
        tell_command(out->text, curve, &example->point);
    return true;
}
