#include "cli/help.h"

#include "cli/commands.h"
#include "config/validate.h"
#include "util/units.h"

#include <inttypes.h>
#include <string.h>

void help_overview(FILE *out)
{
    fputs("Usage: rdmabench COMMAND [OPTION...]\n\nMeasures RDMA bandwidth and latency on InfiniBand, RoCE, "
          "iWARP and EFA.\n\n",
          out);
    for (const struct command_spec *spec = commands; spec < commands + COMMAND_COUNT; spec++)
        fprintf(out, "  %-9s %s\n", spec->name, spec->purpose);
    fputs(
        "\n'rdmabench bw HOST --ssh' starts both ends. Without --ssh, run 'rdmabench server' on HOST first.\n"
        "Without HOST, a test runs through this machine's own device.\n"
        "'rdmabench ib_write_bw ...' and perftest's seven other names take perftest's options.\n"
        "See 'rdmabench COMMAND --help' and rdmabench(1).\n",
        out);
}

/* Empty if there is nothing to say, as for a switch that is off. */
static struct phrase default_in_test(const struct setting *setting, enum test test)
{
    const char *preset = test_preset(test, setting->name);
    struct point point = point_unset();

    if (preset)
        return phrase("%s", preset);
    point.test = test;
    point_fill_defaults(&point);

    const int64_t value = or_default(setting_get(setting, &point), setting->default_value);

    if (setting == SETTING_OF(rate) && test_traits[test].conclusion == CONCLUDE_LOAD)
        return phrase("10%% to 100%% of the measured peak");
    if (value == UNSET)
        return phrase("%s", setting->automatic ? setting->automatic : "");
    return setting->kind == VALUE_SWITCH && !value ? (struct phrase){""} : setting_tell(setting, value);
}

static struct phrase default_in_command(const struct option_spec *option, enum command command)
{
    const enum test test = (enum test)commands[command].test;

    if (option->offset == offsetof(struct options, test.repeat))
        return phrase("%d", (int)test_traits[test].default_repeats);
    if (option->kind != OPTION_SETTING)
        return phrase("%s", option->by_default ? option->by_default : "");

    struct test_sweep own = {0};
    const bool is_own = commands[command].add_presets &&
                        commands[command].add_presets(&own, &(struct error){0}) &&
                        sweep_axis(&own.sweep, option->setting)->count;
    const struct axis *axis = sweep_axis(&own.sweep, option->setting);
    const struct phrase chosen =
        is_own && axis->count == 1 ? setting_show(option->setting, *axis->values) : phrase("searched");

    sweep_free(&own.sweep);
    if (is_own)
        return chosen;

    const struct phrase usual = default_in_test(option->setting, test);
    const struct phrase for_lat = default_in_test(option->setting, TEST_LAT);

    if (command == COMMAND_MESH && strcmp(usual.text, for_lat.text) != 0)
        return phrase("%s for bw, %s for lat", usual.text, for_lat.text);
    return usual;
}

static const char *meaning_of(const struct option_spec *option, enum command command)
{
    const struct test_traits *test = &test_traits[commands[command].test];

    for (const struct preset *own = test->meanings; commands[command].runs_test && own->option; own++)
        if (!strcmp(own->option, option->name))
            return own->values;
    return option->help;
}

static void describe(FILE *out, const struct option_spec *option, enum command command)
{
    const struct phrase letter = option->letter ? phrase("-%c,", option->letter) : (struct phrase){""};
    const struct phrase usage = phrase("--%s %s", option->name, option->argument ? option->argument : "");
    const struct phrase by_default = default_in_command(option, command);

    fprintf(out, "  %-3s %-24s %s", letter.text, usage.text, meaning_of(option, command));
    if (*by_default.text)
        fprintf(out, " (default: %s)", by_default.text);
    fputc('\n', out);
    if (option->setting && option->setting->words)
        fprintf(out, "%31s%s\n", "", setting_words(option->setting).text);
}

void help_command(FILE *out, enum command command, bool shows_all)
{
    static const char *const headings[GROUP_COUNT] = {
        [GROUP_OWN] = "Options",           [GROUP_TRAFFIC] = "Traffic",      [GROUP_QUEUES] = "Queues",
        [GROUP_MEMORY] = "Memory",         [GROUP_FABRIC] = "Fabric",        [GROUP_LENGTH] = "Length",
        [GROUP_THRESHOLDS] = "Thresholds", [GROUP_ENDS] = "Hosts and ports", [GROUP_FILES] = "Output",
    };
    const struct command_spec *spec = &commands[command];
    const char *shown = shows_all ? NULL : spec->common;
    struct option_spec options[MAX_OPTIONS];
    const size_t count = options_of(command, options);

    fprintf(out, "Usage: rdmabench %s [OPTION...] %s\n%s: %s.\n\nExamples:\n%s", spec->name,
            spec->operands ? spec->operands : "", spec->name, spec->purpose, spec->examples);
    for (enum option_group group = 0; group < GROUP_COUNT; group++) {
        bool has_heading = false;

        for (const struct option_spec *option = options; option < options + count; option++) {
            if (option->group != group || (shown && !text_has_word(shown, option->name)))
                continue;
            if (!has_heading)
                fprintf(out, "\n%s:\n", headings[group]);
            has_heading = true;
            describe(out, option, command);
        }
    }
    if (spec->runs_test)
        fputs("\nA setting takes a list (1,4,16) or a range (2..8M, 0..100+10), and a switch --srq=0,1.\n",
              out);
    if (shown)
        fputs("--help=all lists every option.\n", out);
}

void help_completions(FILE *out, const char *command, const char *option)
{
    const int64_t index = command ? command_named(command) : UNSET;
    struct option_spec options[MAX_OPTIONS];
    const size_t count = index == UNSET ? 0 : options_of((enum command)index, options);

    for (size_t i = 0; !command && i < COMMAND_COUNT; i++)
        fprintf(out, "%s\n", commands[i].name);
    for (const struct option_spec *spec = options; spec < options + count; spec++) {
        const char *const *word = spec->setting ? spec->setting->words : NULL;

        if (!option)
            fprintf(out, "--%s\n", spec->name);
        else if (!strcmp(option, phrase("--%s", spec->name).text) ||
                 !strcmp(option, phrase("-%c", spec->letter).text))
            for (; word && word <= spec->setting->words + spec->setting->max; word++)
                fprintf(out, "%s\n", *word);
    }
}

struct totals {
    size_t points, untimed;
    double time;
};

static void list_settings(FILE *out, const struct test_sweep *test, size_t index, const struct point *point)
{
    fputs(test_names[test->kind], out);
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        const int64_t value = setting_get(setting, point);

        if (setting == SETTING_OF(rate) && test_sweep_seeks_peak(test))
            fputs(point_is_paced(point)
                      ? phrase(" at %zu%% of the peak", index % (LOAD_STEPS + 1) * 100 / LOAD_STEPS).text
                      : " unpaced, to find the peak",
                  out);
        else if (setting->help && value != UNSET)
            fprintf(out, " --%s%c%s", setting->name, setting->kind == VALUE_SWITCH ? '=' : ' ',
                    setting_show(setting, value).text);
    }
}

static void list_point(FILE *out, const struct test_sweep *test, size_t index, struct totals *totals)
{
    struct point point = test_sweep_point(test, index, 0);
    const int64_t time = point_planned_time(&point);
    struct error error;

    fprintf(out, "%6zu  ", ++totals->points);
    list_settings(out, test, index, &point);
    if (test->repeat > 1)
        fprintf(out, " --repeat %" PRId64, test->repeat);
    point_fill_defaults(&point);
    if (!point_is_possible(&point, &error))
        fprintf(out, "  (unsupported: %s)", error.text);
    else if (time == UNSET)
        totals->untimed++;
    else
        totals->time += (double)time * (double)test->repeat;
    fputc('\n', out);
}

void dry_run(FILE *out, const struct test_sweep *tests, size_t count)
{
    struct totals totals = {0};

    for (const struct test_sweep *test = tests; test < tests + count; test++) {
        if (*test->name)
            fprintf(out, "[%s]\n", test->name);
        for (size_t i = 0; i < test_sweep_size(test); i++)
            list_point(out, test, i, &totals);
    }
    fprintf(out, "%zu point%s", totals.points, plural((int64_t)totals.points));
    if (totals.untimed < totals.points)
        fprintf(out, ", about %s", show_wait(totals.time).text);
    if (totals.untimed)
        fprintf(out, "; no time can be given for the %zu that %s counted or endless", totals.untimed,
                totals.untimed == 1 ? "is" : "are");
    fputc('\n', out);
}
