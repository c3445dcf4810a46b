#include "cli/args.h"

#include <getopt.h>
#include <string.h>

enum { OPERAND = 1, LONG_OPTION = 256 };

struct getopt_tables {
    struct option_spec specs[MAX_OPTIONS];
    struct option longs[MAX_OPTIONS + 1];
    char shorts[3 * MAX_OPTIONS];
    size_t count;
};

static void build_getopt_tables(struct getopt_tables *getopt_tables, enum command command)
{
    getopt_tables->count = options_of(command, getopt_tables->specs);
    text_copy(getopt_tables->shorts, sizeof getopt_tables->shorts, "-:");
    for (size_t i = 0; i < getopt_tables->count; i++) {
        const struct option_spec *spec = &getopt_tables->specs[i];

        getopt_tables->longs[i] = (struct option){
            spec->name, spec->argument ? required_argument : optional_argument, NULL, LONG_OPTION + (int)i};
        if (spec->letter)
            text_append(getopt_tables->shorts, sizeof getopt_tables->shorts, "%c%s", spec->letter,
                        spec->argument ? ":" : "");
    }
    getopt_tables->longs[getopt_tables->count] = (struct option){0};
}

/* A long name must be whole: an abbreviation that works today would break when an option is added. */
static bool identify(const struct getopt_tables *getopt_tables, enum command command, const char *word,
                     int letter, struct option_spec *found, struct error *error)
{
    if (!strncmp(word, "--", 2))
        return option_find(command, phrase("%.*s", (int)strcspn(word + 2, "="), word + 2).text, found, error);
    if (strlen(word) > 3 && option_find(command, word + 1, found, error))
        return fail(error, "write -%s, with two dashes", word);
    for (size_t i = 0; i < getopt_tables->count; i++)
        if (getopt_tables->specs[i].letter == letter) {
            *found = getopt_tables->specs[i];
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
    struct getopt_tables getopt_tables;

    build_getopt_tables(&getopt_tables, command);
    optind = 0; /* makes getopt start afresh */
    for (;;) {
        const int at = optind ? optind : 1;
        const int code = getopt_long(count, words, getopt_tables.shorts, getopt_tables.longs, NULL);
        struct parsed_option parsed = {.value = code == ':' ? NULL : optarg, .line = line};

        if (code == -1)
            break;
        if (code == OPERAND) {
            buffer_add(&arguments->operands, &optarg, sizeof optarg);
            continue;
        }
        const int letter = code == '?' || code == ':' ? optopt : code;
        if (!identify(&getopt_tables, command, words[at], letter, &parsed.option, error))
            return false;
        arguments->wants_help |= parsed.option.kind == OPTION_HELP;
        buffer_add(&arguments->options, &parsed, sizeof parsed);
    }
    if (optind < count)
        buffer_add(&arguments->operands, words + optind, (size_t)(count - optind) * sizeof *words);
    if (arguments->options.failed || arguments->operands.failed)
        return out_of_memory(error);
    return true;
}

void arguments_free(struct arguments *arguments)
{
    buffer_free(&arguments->options);
    buffer_free(&arguments->operands);
}
