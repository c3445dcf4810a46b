#include "cmd/tune/tune.h"

#include "cmd/tune/search.h"
#include "config/negotiate.h"
#include "results/figures.h"
#include "results/repeats.h"
#include "results/thresholds.h"
#include "util/units.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

enum { CONFIRMING_REPEATS = 3, VERIFIED_MESSAGES = 2000 };

struct tune {
    struct test_sweep tests[2]; /* the search, which has no thresholds; and the best point, which has */
    const struct test_sweep *given;
    const struct net_options *net;
    const struct prober *prober;
    struct tuner tuner;
    const struct trial *cheapest;
    struct point best_in_force;
    double class_miss; /* the worst of the classes of the point in progress, or 0 */
    int64_t verbs[3], inline_sizes[2];
    const char *about_direct; /* why --verbs direct was not tried, or NULL */
    FILE *out;
};

static bool is_knob(const struct setting *setting)
{
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++)
        if (knob_settings[knob] == setting)
            return true;
    return false;
}

static bool is_open(const struct test_sweep *test, const struct setting *setting)
{
    return sweep_axis(&test->sweep, setting)->preset;
}

bool tune_add_presets(struct test_sweep *test, struct error *error)
{
    static const struct preset presets[] = {
        {"depth", "1..1024"},      {"qps", "1..64"},     {"batch", "1..32"},
        {"signal-every", "1..64"}, {"threads", "1..16"}, {"verbs", "classic,extended"},
        {"inline", "0,64"},
    };

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (!is_knob(setting) && test_sweep_varies(test, setting))
            return fail(error, "tune searches for one workload, so --%s takes one value", setting->name);
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (!test_sweep_add_preset(test, setting_named(presets[i].option), presets[i].values, error))
            return false;
    test->is_searched = true;
    return sweep_axis(&test->sweep, SETTING_OF(iters))->count ||
           test_sweep_add_preset(test, SETTING_OF(duration), "0.2s", error);
}

static struct point point_of(const struct tune *tune, const struct choice *choice)
{
    struct point point = sweep_point(&tune->given->sweep, 0);

    for (enum knob knob = 0; knob < KNOB_COUNT; knob++)
        setting_put(knob_settings[knob], &point, tune->tuner.knobs[knob].values[choice->at[knob]]);
    return point;
}

static bool is_possible(void *context, const struct choice *choice)
{
    const struct tune *tune = context;
    struct point point = point_of(tune, choice);

    return point_agree(&point, tune->prober->ends, &(struct error){0});
}

/* As in struct trial. Without thresholds too, a setting that loses messages is not the best. */
static double miss_of(const struct tune *tune, struct row *row)
{
    thresholds_judge(tune->given, row);
    if (row->verdict > ROW_PASSES || (row->verdict == UNSET && row_has_faults(row)))
        return row->threshold_ratio > 1 ? row->threshold_ratio : 1e9;
    return 0;
}

static bool measure(void *context, struct trial *trial)
{
    struct tune *tune = context;
    const struct point point = point_of(tune, &trial->choice);
    struct row row;

    tune->class_miss = 0;

    const bool may_go_on = tune->prober->measure(tune->prober->context, &point, &row);

    if (row.status != STATUS_OK)
        return may_go_on;
    row.kind = KIND_POINT;
    trial->rate = row.msg_per_s;
    trial->miss = fmax(miss_of(tune, &row), tune->class_miss);
    return may_go_on;
}

/* The values of an open knob that depend on the hosts, the devices or the message. */
static void list_values(struct tune *tune)
{
    struct knob_values *knobs = tune->tuner.knobs;
    struct point usual = sweep_point(&tune->given->sweep, 0);
    cpu_set_t cpus;

    for (enum knob knob = 0; knob < KNOB_COUNT; knob++) {
        const struct axis *axis = sweep_axis(&tune->given->sweep, knob_settings[knob]);

        knobs[knob] = (struct knob_values){axis->values, axis->count};
        if (axis->preset)
            setting_put(knob_settings[knob], &usual, UNSET);
    }
    point_agree(&usual, tune->prober->ends, &(struct error){0});
    while (is_open(tune->given, SETTING_OF(threads)) && !sched_getaffinity(0, sizeof cpus, &cpus) &&
           knobs[KNOB_THREADS].values[knobs[KNOB_THREADS].count - 1] > CPU_COUNT(&cpus))
        knobs[KNOB_THREADS].count--;
    if (is_open(tune->given, SETTING_OF(verbs))) {
        tune->verbs[0] = usual.verbs;
        tune->verbs[1] = usual.verbs == VERBS_CLASSIC ? VERBS_EXTENDED : VERBS_CLASSIC;
        knobs[KNOB_VERBS] = (struct knob_values){tune->verbs, 2};
    }
    if (is_open(tune->given, SETTING_OF(inline_bytes))) {
        tune->inline_sizes[0] = usual.inline_bytes == UNSET ? UNSET : 0;
        tune->inline_sizes[1] = max64(usual.inline_bytes, usual.size);
        knobs[KNOB_INLINE] = (struct knob_values){tune->inline_sizes, usual.inline_bytes == UNSET ? 1 : 2};
    }
}

/* It writes the card's queues itself, so it must first show that the data arrives intact on this card. */
static bool direct_passes_verify(struct tune *tune)
{
    struct point point = point_of(tune, &tune->tuner.best->choice);
    struct row row;

    point.verbs = VERBS_DIRECT;
    point.verify = 1;
    point.relaxed_ordering = point.duration = UNSET;
    point.iters = VERIFIED_MESSAGES;
    point.depth = min64(point.depth, max64(point.batch, 64));
    point.qps = point.threads = 1;

    struct point agreed = point;

    if (tune->tuner.has_ended || !point_agree(&agreed, tune->prober->ends, &(struct error){0}))
        return false;
    tune->tuner.spent++;
    tune->tuner.has_ended = !tune->prober->measure(tune->prober->context, &point, &row);
    if (row.status == STATUS_OK && row.verified > 0 && !row.unverified)
        return true;
    tune->about_direct = "--verbs direct did not pass --verify on this card, so it was not tried.";
    return false;
}

/* The second test is the best point, or else the first, whose row then says why nothing can be measured. */
static void confirm(struct tune *tune, struct error *error)
{
    const struct point best =
        tune->tuner.best ? point_of(tune, &tune->tuner.best->choice) : sweep_point(&tune->given->sweep, 0);
    struct sweep *sweep = &tune->tests[1].sweep;

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting_get(setting, &best) != UNSET &&
            !sweep_set(sweep, setting, setting_get(setting, &best), error))
            return;
}

static bool search(void *context, const struct prober *prober, struct error *error)
{
    struct tune *tune = context;
    struct tuner *tuner = &tune->tuner;

    tune->prober = prober;
    if (prober->ends) {
        list_values(tune);
        tuner_climb(tuner);
    }
    if (tuner->best && is_open(tune->given, SETTING_OF(verbs)) && direct_passes_verify(tune)) {
        tune->verbs[tuner->knobs[KNOB_VERBS].count++] = VERBS_DIRECT;
        tuner_climb(tuner);
    }
    tune->cheapest = tuner_cheapest(tuner);
    *error = (struct error){0};
    confirm(tune, error);
    return error->status == STATUS_OK;
}

static struct phrase show_rate(const struct tune *tune, double msg_per_s)
{
    const struct point *point = &tune->best_in_force;

    if (point_payload(point) < KIB || op_is_command(point->op))
        return show_figure_of(FIGURE_RATE, point, msg_per_s);
    return show_value(UNIT_GBIT, msg_per_s * (double)point_payload(point) * 8 / 1e9);
}

static void print_option(FILE *out, const struct setting *setting, int64_t value)
{
    const char *text = setting->kind == VALUE_MIX ? mix_text(value) : NULL;

    fprintf(out, " --%s%c%s", setting->name, setting->kind == VALUE_SWITCH ? '=' : ' ',
            text ? text : setting_show(setting, value).text);
}

static void print_command(const struct tune *tune)
{
    const struct point best = point_of(tune, &tune->tuner.best->choice);
    char ends[ERROR_SIZE] = "";

    describe_ends(tune->net, ends, sizeof ends);
    fprintf(tune->out, "    rdmabench bw%s%s", *ends && *ends != ' ' ? " " : "", ends);
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting->help && setting_get(setting, &best) != UNSET &&
            (is_knob(setting) || !is_open(tune->given, setting)))
            print_option(tune->out, setting, setting_get(setting, &best));
    fputc('\n', tune->out);
}

static void print_cheapest(const struct tune *tune)
{
    const struct choice *best = &tune->tuner.best->choice, *cheapest = &tune->cheapest->choice;

    if (tune->cheapest == tune->tuner.best) {
        fputs("Nothing cheaper came within 5% of it.\n", tune->out);
        return;
    }
    fprintf(tune->out, "The cheapest within 5%% of it, at %s, has",
            show_rate(tune, tune->cheapest->rate).text);
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++)
        if (cheapest->at[knob] != best->at[knob])
            print_option(tune->out, knob_settings[knob], tune->tuner.knobs[knob].values[cheapest->at[knob]]);
    fputs(".\n", tune->out);
}

static void print_gains(const struct tune *tune)
{
    char mattered[ERROR_SIZE] = "", others[ERROR_SIZE] = "";

    for (enum knob knob = 0; knob < KNOB_COUNT; knob++) {
        const char *name = knob_settings[knob]->name;
        const double gain = tune->tuner.gains[knob];

        if (gain > 0)
            text_append(mattered, sizeof mattered, "%s--%s (x%s)", *mattered ? ", " : "", name,
                        show_figure(gain).text);
        else if (tune->tuner.knobs[knob].count > 1)
            text_append(others, sizeof others, "%s--%s", *others ? ", " : "", name);
    }
    if (*mattered)
        fprintf(tune->out, "What raised the rate: %s.\n", mattered);
    if (*others)
        fprintf(tune->out, "No gain came from %s.\n", others);
}

static void on_summary(void *context, const struct summary *summary)
{
    struct tune *tune = context;
    struct row row = summary->row;

    if (row_has_traffic(&row) && row.part == UNSET)
        tune->best_in_force = row.point;
    else if (row_has_traffic(&row))
        tune->class_miss = fmax(tune->class_miss, miss_of(tune, &row));
}

static void on_test_end(void *context, const struct answers *answers)
{
    struct tune *tune = context;
    const struct trial *best = tune->tuner.best;

    (void)answers;
    if (tune->prober) {
        tune->prober = NULL; /* that was the search, and the best is yet to be measured again */
        return;
    }
    if (!best)
        return;
    fprintf(tune->out, "\n%s of %zu points, at %s:\n",
            best->miss > 0 ? "No setting met the thresholds. The nearest" : "The best", tune->tuner.spent,
            show_rate(tune, best->rate).text);
    print_command(tune);
    if (best->miss == 0)
        print_cheapest(tune);
    print_gains(tune);
    if (tune->about_direct)
        fprintf(tune->out, "%s\n", tune->about_direct);
}

enum exit_code tune_run(const struct test_sweep *test, const struct net_options *net,
                        const struct file_names *files, const struct observer *observer, FILE *out)
{
    struct tune *tune = calloc(1, sizeof *tune);

    if (!tune) {
        print_error("out of memory");
        return EXIT_FAILED;
    }

    const struct observer answer = {.context = tune, .on_summary = on_summary, .on_test_end = on_test_end};
    const struct searcher searcher = {.context = tune, .search = search, .most_points = MAX_TRIALS + 1};
    struct observer terminal = *observer;

    *tune = (struct tune){.tests = {*test, *test},
                          .given = test,
                          .net = net,
                          .out = out,
                          .tuner = {.is_possible = is_possible, .measure = measure, .context = tune}};
    tune->tests[0].thresholds = (struct thresholds){0};
    tune->tests[0].searcher = &searcher;
    tune->tests[1].sweep = (struct sweep){0};
    tune->tests[1].is_searched = false;
    tune->tests[1].repeat = max64(test->repeat, CONFIRMING_REPEATS);
    text_copy(tune->tests[0].name, sizeof tune->tests[0].name, "search");
    text_copy(tune->tests[1].name, sizeof tune->tests[1].name, "best");
    terminal.next = &answer;

    const enum exit_code code = run_test_sweeps(tune->tests, COUNT_OF(tune->tests), net, files, &terminal);

    sweep_free(&tune->tests[1].sweep);
    free(tune);
    return code;
}
