#include "cli/cmdline.h"

#include <stdlib.h>
#include <string.h>

/* Later layers override earlier ones: the top of a plan, a sweep in it, the command line. */
struct layer {
    const struct parsed_option *options;
    size_t count;
};

static struct layer layer_of(const struct cmdline *cmdline, const struct plan_section *section)
{
    if (!section->count)
        return (struct layer){0};
    return (struct layer){parsed_options_of(&cmdline->plan.arguments) + section->first, section->count};
}

static bool is_a_length(const struct option_spec *option)
{
    return option->setting == SETTING_OF(iters) || option->setting == SETTING_OF(duration);
}

/* A count overrides an earlier layer's duration, and the other way round. */
static void forget_length(struct layer layer, struct sweep *sweep)
{
    for (size_t i = 0; i < layer.count; i++)
        if (is_a_length(&layer.options[i].option)) {
            sweep->axes[SETTING_OF(iters) - settings].count = 0;
            sweep->axes[SETTING_OF(duration) - settings].count = 0;
        }
}

static bool apply(struct layer layer, bool per_sweep, const char *plan, struct options *options,
                  struct error *error)
{
    if (per_sweep)
        forget_length(layer, &options->test.sweep);
    for (size_t i = 0; i < layer.count; i++) {
        const struct parsed_option *given = &layer.options[i];

        if (option_is_per_sweep(&given->option) != per_sweep)
            continue;
        if (!option_apply(&given->option, given->value, options, error)) {
            if (given->line)
                error_prefix(error, "%s: line %d: ", plan, given->line);
            return false;
        }
    }
    return true;
}

static bool check_section(const struct cmdline *cmdline, const struct plan_section *section,
                          struct error *error)
{
    const struct layer layer = layer_of(cmdline, section);

    for (size_t i = 0; i < layer.count; i++) {
        const struct parsed_option *given = &layer.options[i];
        const bool nests = !strcmp(given->option.name, "plan") || given->option.kind == OPTION_HELP;

        if (nests || (*section->name && !option_is_per_sweep(&given->option)))
            return fail(error, "%s: line %d: --%s %s", cmdline->options.plan, given->line, given->option.name,
                        nests ? "has no place in a plan"
                              : "holds for the whole run; move it above the first [name]");
    }
    return true;
}

static bool make_test_sweep(const struct cmdline *cmdline, const struct plan_section *top,
                            const struct plan_section *section, struct test_sweep *test, struct error *error)
{
    const struct layer typed = {parsed_options_of(&cmdline->arguments), option_count(&cmdline->arguments)};
    const char *plan = cmdline->options.plan;
    const int64_t own_test = or_default(cmdline->options.mesh.test, commands[cmdline->command].test);
    struct options options = options_defaults();

    options.test.kind = (enum test)or_default(section->test, or_default(top->test, own_test));
    text_copy(options.test.name, sizeof options.test.name, section->name);
    const struct layer layers[] = {layer_of(cmdline, top), layer_of(cmdline, section), typed};
    bool ok = check_section(cmdline, section, error);
    for (size_t i = 0; ok && i < COUNT_OF(layers); i++)
        ok = apply(layers[i], true, plan, &options, error);
    *test = options.test; /* also after a failure, so that its axes are freed */
    if (!ok)
        return false;
    if (commands[cmdline->command].add_presets && !commands[cmdline->command].add_presets(test, error))
        return false;
    if (test_sweep_finalize(test, error))
        return true;
    if (*section->name)
        error_prefix(error, "%s: [%s]: ", plan, section->name);
    return false;
}

static bool make_test_sweeps(struct cmdline *cmdline, const struct plan_section *top, struct error *error)
{
    const size_t named = section_count(&cmdline->plan) > 1 ? section_count(&cmdline->plan) - 1 : 0;
    size_t points = 0;
    bool is_gate = false;

    cmdline->tests = calloc(named + 1, sizeof *cmdline->tests);
    if (!cmdline->tests)
        return out_of_memory(error);
    do {
        struct test_sweep *test = &cmdline->tests[cmdline->test_count++];

        if (!make_test_sweep(cmdline, top, named ? top + cmdline->test_count : top, test, error))
            return false;
        points += test_sweep_size(test);
        if (points > MAX_POINTS)
            return fail(error, "%s has more than %d points in all, which is the limit", cmdline->options.plan,
                        MAX_POINTS);
        is_gate |= thresholds_are_set(&test->thresholds);
    } while (cmdline->test_count < named);
    for (size_t i = 0; i < cmdline->test_count; i++)
        cmdline->tests[i].thresholds.is_in_gate = is_gate;
    return true;
}

static bool join_device_and_port(struct cmdline *cmdline, struct error *error)
{
    struct net_options *net = &cmdline->options.net;

    if (cmdline->options.ib_port == UNSET)
        return true;
    if (strpbrk(net->devices, ":,"))
        return fail(error, "--ib-port goes with one --device NAME; otherwise write each as NAME:PORT");
    text_append(cmdline->device, sizeof cmdline->device, "%s:%d", net->devices,
                (int)cmdline->options.ib_port);
    net->devices = cmdline->device;
    return true;
}

static bool take_mesh_test(struct cmdline *cmdline, struct error *error)
{
    int64_t *test = &cmdline->options.mesh.test;

    if (cmdline->command != COMMAND_MESH || !operand_count(&cmdline->arguments))
        return true;
    const char *word = *operands_of(&cmdline->arguments);
    const int64_t named = word_index(mesh_test_names, word);
    if (named == UNSET)
        return fail(error, "mesh takes bw or lat, not '%.80s'; hosts are named with --hosts", word);
    *test = or_default(*test, named);
    if (*test != named)
        return fail(error, "'mesh %s' and --test %s disagree", word, mesh_test_names[*test]);
    return true;
}

bool cmdline_apply(struct cmdline *cmdline, struct error *error)
{
    static const struct plan_section none = {"", 0, UNSET, 0, 0};
    const struct plan_section *top = section_count(&cmdline->plan) ? sections_of(&cmdline->plan) : &none;
    const struct layer typed = {parsed_options_of(&cmdline->arguments), option_count(&cmdline->arguments)};

    if (!check_section(cmdline, top, error))
        return false;
    if (!apply(layer_of(cmdline, top), false, cmdline->options.plan, &cmdline->options, error))
        return false;
    if (!apply(typed, false, "", &cmdline->options, error))
        return false;
    if (!join_device_and_port(cmdline, error))
        return false;
    if (!take_mesh_test(cmdline, error))
        return false;
    if (!commands[cmdline->command].runs_test)
        return true;
    return make_test_sweeps(cmdline, top, error);
}

bool cmdline_read(struct cmdline *cmdline, enum command command, int count, char *const *words,
                  struct error *error)
{
    *cmdline = (struct cmdline){.command = command, .options = options_defaults()};
    if (!arguments_read(&cmdline->arguments, command, count, words, 0, error))
        return false;
    if (cmdline->arguments.wants_help)
        return true;
    for (size_t i = 0; i < option_count(&cmdline->arguments); i++)
        if (!strcmp(parsed_options_of(&cmdline->arguments)[i].option.name, "plan"))
            cmdline->options.plan = parsed_options_of(&cmdline->arguments)[i].value;
    if (!check_lists_are_whole(&cmdline->arguments, error))
        return false;
    if (cmdline->options.plan && !plan_file_read(&cmdline->plan, cmdline->options.plan, error))
        return false;
    if (!cmdline_apply(cmdline, error))
        return false;
    if (!cmdline->options.net.key_file)
        return true;
    cmdline->options.net.key = &cmdline->key;
    return key_read(cmdline->options.net.key_file, &cmdline->key, error);
}

void cmdline_warn(const struct cmdline *cmdline)
{
    const char *plan = cmdline->options.plan;

    warn_of_ambiguous_values(&cmdline->plan.arguments, plan);
    for (size_t i = 0; i < section_count(&cmdline->plan); i++) {
        const struct layer layer = layer_of(cmdline, &sections_of(&cmdline->plan)[i]);

        if (layer.count)
            warn_of_repeated_options(layer.options, layer.count, plan);
    }
    warn_of_ambiguous_values(&cmdline->arguments, NULL);
    if (option_count(&cmdline->arguments))
        warn_of_repeated_options(parsed_options_of(&cmdline->arguments), option_count(&cmdline->arguments),
                                 NULL);
}

void cmdline_free(struct cmdline *cmdline)
{
    for (size_t i = 0; i < cmdline->test_count; i++)
        sweep_free(&cmdline->tests[i].sweep);
    free(cmdline->tests);
    far_servers_close(&cmdline->servers);
    arguments_free(&cmdline->arguments);
    plan_file_free(&cmdline->plan);
}
