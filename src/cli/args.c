#include "cli/args.h"

#include <getopt.h>
#include <string.h>

enum { OPERAND = 1, LONG_OPTION = 256 };

struct grammar {
    struct option_spec specs[MAX_OPTIONS];
    struct option longs[MAX_OPTIONS + 1];
    char shorts[3 * MAX_OPTIONS];
    size_t count;
};

static void learn(struct grammar *grammar, enum command command)
{
    grammar->count = options_of(command, grammar->specs);
    text_copy(grammar->shorts, sizeof grammar->shorts, "-:");
    for (size_t i = 0; i < grammar->count; i++) {
        const struct option_spec *spec = &grammar->specs[i];

        grammar->longs[i] = (struct option){
            spec->name, spec->argument ? required_argument : optional_argument, NULL, LONG_OPTION + (int)i};
        if (spec->letter)
            text_append(grammar->shorts, sizeof grammar->shorts, "%c%s", spec->letter,
                        spec->argument ? ":" : "");
    }
    grammar->longs[grammar->count] = (struct option){0};
}

/* A long name must be whole: an abbreviation that works today would break when an option is added. */
static bool identify(const struct grammar *grammar, enum command command, const char *word, int letter,
                     struct option_spec *found, struct error *error)
{
    if (!strncmp(word, "--", 2))
        return option_find(command, phrase("%.*s", (int)strcspn(word + 2, "="), word + 2).text, found, error);
    if (strlen(word) > 3 && option_find(command, word + 1, found, error))
        return fail(error, "write -%s, with two dashes", word);
    for (size_t i = 0; i < grammar->count; i++)
        if (grammar->specs[i].letter == letter) {
            *found = grammar->specs[i];
            return true;
        }
    return fail(error,
                command == COMMAND_SERVER ? "a server takes no -%c; test options go to the client"
                                          : "there is no option -%c; see --help",
                letter);
}

bool arguments_read(struct arguments *arguments, enum command command, int count, char *const *words,
                    int line, struct error *error)
{
    struct grammar grammar;

    learn(&grammar, command);
    optind = 0;
    for (int at = 1, code; (code = getopt_long(count, words, grammar.shorts, grammar.longs, NULL)) != -1;
         at = optind) {
        struct assignment assignment = {.value = code == ':' ? NULL : optarg, .line = line};

        if (code == OPERAND) {
            buffer_add(&arguments->operands, &optarg, sizeof optarg);
            continue;
        }
        if (!identify(&grammar, command, words[at], code == '?' || code == ':' ? optopt : code,
                      &assignment.option, error))
            return false;
        arguments->wants_help |= assignment.option.kind == OPTION_HELP;
        buffer_add(&arguments->assignments, &assignment, sizeof assignment);
    }
    if (optind < count)
        buffer_add(&arguments->operands, words + optind, (size_t)(count - optind) * sizeof *words);
    return (!arguments->assignments.failed && !arguments->operands.failed) || out_of_memory(error);
}

void arguments_free(struct arguments *arguments)
{
    buffer_free(&arguments->assignments);
    buffer_free(&arguments->operands);
}
