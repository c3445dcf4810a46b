/* The slow and the dead among equal-cost paths, from a point for each flow label. */
#include "config/point.h"
#include "results/conclude/curve.h"
#include "stats/spread.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A label is slow or dead only if it is so in this many runs, and in every one. */
enum { RUNS_TO_BE_SLOW = 4, RUNS_TO_BE_DEAD = 2, FEWEST_LABELS = 2, DIRECTIONS = 2 };

/* The bound for a slow label, as a share of the usual rate. Noise lowers it from the first to the second. */
#define HIGHEST_BOUND 0.8
#define LOWEST_BOUND 0.4
#define NOISE_WIDTHS 4

/* A dead label is listed before any slow one. */
#define DEAD_RATIO 1000

static const enum figure direction_figures[DIRECTIONS] = {FIGURE_FORWARD_GBIT, FIGURE_REVERSE_GBIT};
static const char *const direction_names[DIRECTIONS] = {"forward", "reverse"};

/* What a healthy label gives in one direction. All are NAN if nothing was sent that way. */
struct baseline {
    double usual, bound;
};

enum state { HEALTHY, SLOW, DEAD, FAILED_ONCE, UNDECIDED, STATE_COUNT };

/* The upper quartile is a healthy label's rate even when half of them are slow. */
static struct baseline baseline_of(struct curve curve, enum figure figure, double *scratch)
{
    size_t count = 0, near = 0;

    for (size_t i = 0; i < curve.count; i++)
        if (!isnan(median_at(curve.points[i], figure)))
            scratch[count++] = median_at(curve.points[i], figure);
    if (!count)
        return (struct baseline){NAN, NAN};
    sort_ascending(scratch, count);
    const double usual = scratch[count * 3 / 4];

    /* The noise is the median distance from it among the faster half, scaled to a standard deviation. */
    for (size_t i = count / 2; i < count; i++)
        scratch[near++] = fabs(scratch[i] - usual);
    const double noise = 2.7 * median_of(scratch, near);
    return (struct baseline){
        usual, fmax(fmin(HIGHEST_BOUND * usual, usual - NOISE_WIDTHS * noise), LOWEST_BOUND * usual)};
}

/* One good run clears a label, since noise only ever slows a run down. */
static bool is_slow(const struct curve_point *label, const struct baseline *baselines, size_t direction)
{
    return label->figures[direction_figures[direction]].high < baselines[direction].bound;
}

static enum state state_of(const struct curve_point *label, const struct baseline *baselines)
{
    if (!label->repeats)
        return label->status == STATUS_FAILED && label->runs >= RUNS_TO_BE_DEAD ? DEAD : UNDECIDED;
    if (is_slow(label, baselines, 0) || is_slow(label, baselines, 1))
        return label->runs >= RUNS_TO_BE_SLOW ? SLOW : UNDECIDED;
    return label->status == STATUS_FAILED ? FAILED_ONCE : HEALTHY;
}

static void tell_label(FILE *text, const struct curve_point *label, enum state state,
                       const struct baseline *baselines)
{
    static const char *const words[] = {
        [SLOW] = "Slow", [DEAD] = "Dead", [FAILED_ONCE] = "Unreliable", [UNDECIDED] = "Cannot tell"};
    const int64_t flow_label = label->point.flow_label;

    fprintf(text, "%s: UDP source port %u (flow label %" PRId64 ")", words[state],
            udp_sport_of((uint32_t)flow_label, 0, 0), flow_label);
    for (size_t direction = 0; direction < DIRECTIONS; direction++)
        if (is_slow(label, baselines, direction))
            fprintf(text, ", at most %s Gbit/s %s",
                    show_figure(label->figures[direction_figures[direction]].high).text,
                    direction_names[direction]);
    if (label->repeats < label->runs)
        fprintf(text, ", %zu of %zu runs gave no figure", label->runs - label->repeats, label->runs);
    else
        fprintf(text, " in %zu run%s", label->runs, plural((int64_t)label->runs));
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

static void tell_headline(FILE *text, const size_t counts[STATE_COUNT], size_t labels)
{
    if (labels < FEWEST_LABELS)
        fputs("Cannot tell: one flow label has no other to be compared with.\n", text);
    else if (counts[SLOW] || counts[DEAD])
        fprintf(text, "Of %zu flow labels, %zu %s slow and %zu %s dead.\n", labels, counts[SLOW],
                counts[SLOW] == 1 ? "is" : "are", counts[DEAD], counts[DEAD] == 1 ? "is" : "are");
    else if (counts[HEALTHY] < labels)
        fprintf(text, "Of %zu flow labels, %zu need%s another look.\n", labels, labels - counts[HEALTHY],
                labels - counts[HEALTHY] == 1 ? "s" : "");
    else
        fprintf(text, "All %zu flow labels are alike.\n", labels);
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
    static const char *const words[] = {[SLOW] = "slow", [DEAD] = "dead", [FAILED_ONCE] = "unreliable"};
    struct point_fault fault = {.point_number = label->number, .ratio = state == DEAD ? DEAD_RATIO : 1.0001};

    for (size_t direction = 0; direction < DIRECTIONS; direction++)
        if (is_slow(label, baselines, direction))
            fault.ratio = fmax(fault.ratio, fmin(baselines[direction].bound /
                                                     label->figures[direction_figures[direction]].high,
                                                 DEAD_RATIO));
    text_append(fault.text, sizeof fault.text, "the path of this flow label is %s", words[state]);
    return list_add(&answer->faults, fault);
}

bool conclude_paths(const struct answer_writer *out, struct curve curve)
{
    static const enum state worst_first[] = {DEAD, SLOW, FAILED_ONCE, UNDECIDED};
    double *scratch = calloc(curve.count, sizeof *scratch);
    const struct curve_point *example = NULL;
    struct baseline baselines[DIRECTIONS];
    size_t counts[STATE_COUNT] = {0};

    if (!scratch)
        return false;
    for (size_t direction = 0; direction < DIRECTIONS; direction++)
        baselines[direction] = baseline_of(curve, direction_figures[direction], scratch);
    free(scratch);
    for (size_t i = 0; i < curve.count; i++) {
        const enum state state = state_of(curve.points[i], baselines);

        counts[state]++;
        if (state == UNDECIDED && !ask_for_retest(out->answer, curve.points[i]))
            return false;
    }
    out->answer->is_decided = !counts[UNDECIDED] && curve.count >= FEWEST_LABELS;
    if (*out->answer->title)
        fprintf(out->chart, "With %s:\n", out->answer->title);
    tell_headline(out->text, counts, curve.count);
    for (size_t k = 0; k < COUNT_OF(worst_first); k++)
        for (size_t i = 0; i < curve.count; i++) {
            if (state_of(curve.points[i], baselines) != worst_first[k])
                continue;
            tell_label(out->text, curve.points[i], worst_first[k], baselines);
            if (worst_first[k] != UNDECIDED && (counts[SLOW] || counts[DEAD]) &&
                !add_fault(out->answer, curve.points[i], worst_first[k], baselines))
                return false;
            /* Among undecided labels, one that gave no figure says more than one that was slow once. */
            if (!example ||
                (state_of(example, baselines) == UNDECIDED && example->repeats && !curve.points[i]->repeats))
                example = curve.points[i];
        }
    tell_usual(out->text, baselines);
    if (example)
        tell_command(out->text, curve, &example->point);
    return true;
}
