#include "cli/help.h"

#include "cli/commands.h"

#include <string.h>

void help_overview(FILE *out)
{
    fputs("Usage: rdmabench COMMAND [OPTION...]\n\nMeasures RDMA bandwidth and latency on InfiniBand, RoCE "
          "and iWARP.\n\n",
          out);
    for (const struct command_spec *spec = commands; spec < commands + COMMAND_COUNT; spec++)
        fprintf(out, "  %-9s %s\n", spec->name, spec->purpose);
    fputs("\nStart 'rdmabench server' on one host, and run 'rdmabench bw HOST' on another.\n"
          "Without HOST, a test runs through this machine's own device.\n"
          "'rdmabench ib_write_bw ...' and perftest's seven other names take perftest's options.\n"
          "See 'rdmabench COMMAND --help' and rdmabench(1).\n",
          out);
}

static void describe(FILE *out, const struct option_spec *option)
{
    const struct phrase letter = option->letter ? phrase("-%c,", option->letter) : (struct phrase){""};

    fprintf(out, "  %-3s %-28s %s\n", letter.text,
            phrase("--%s %s", option->name, option->argument ? option->argument : "").text, option->help);
    if (option->setting && option->setting->words)
        fprintf(out, "%37s%s\n", "", setting_words(option->setting).text);
}

void help_command(FILE *out, enum command command)
{
    const struct command_spec *spec = &commands[command];
    struct option_spec options[MAX_OPTIONS];
    const size_t count = options_of(command, options);

    fprintf(out, "Usage: rdmabench %s [OPTION...] %s\n\n%s: %s.\n\nExamples:\n%s", spec->name, spec->operands,
            spec->name, spec->purpose, spec->examples);
    if (options->setting)
        fputs("\nSettings, with their defaults. Each takes a list (1,4,16), a doubling range (2..8M) or a\n"
              "stepped one (0..100+10), and every combination is run. A switch is swept as --srq=0,1.\n",
              out);
    for (size_t i = 0; i < count; i++) {
        if (options[i].kind != OPTION_SETTING && (!i || options[i - 1].kind == OPTION_SETTING))
            fputs("\nOptions:\n", out);
        describe(out, &options[i]);
    }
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
            for (; word && *word; word++)
                fprintf(out, "%s\n", *word);
    }
}
