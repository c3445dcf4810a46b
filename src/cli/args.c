#include "cli/args.h"

#include "util/units.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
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

/* For the letters of perftest and iperf3 that are not ours. */
static const char *advice_for_letter(int letter)
{
    switch (letter) {
    case 'u':
        return "perftest's is --qp-timeout here, and iperf3's --transport ud";
    case 'R':
        return "perftest's is the default here, and iperf3's --reverse";
    case 'F':
        return "perftest's is not needed here";
    case 'P':
        return "here that is --qps";
    case 'J':
        return "here that is --json -";
    case 'o':
        return "here that is --read-depth";
    case 'S':
        return "perftest's is --sl here, and iperf3's --tos";
    default:
        return "see --help";
    }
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
    if (command == COMMAND_SERVER)
        return fail(error, "a server takes no -%c; test options go to the client", letter);
    return fail(error, "there is no option -%c; %s", letter, advice_for_letter(letter));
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
        arguments->wants_all_help |= parsed.option.kind == OPTION_HELP && parsed.value;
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

bool check_lists_are_whole(const struct arguments *arguments, struct error *error)
{
    const struct parsed_option *given = parsed_options_of(arguments);

    for (size_t i = 0; i < option_count(arguments); i++)
        for (size_t earlier = 0; given[i].option.one_list && earlier < i; earlier++)
            if (given[earlier].option.name == given[i].option.name)
                return fail(error, "--%s is given twice; give one list with commas, as in %s",
                            given[i].option.name, given[i].option.one_list);
    return true;
}

#define DIGITS "0123456789"

static bool is_time(const struct option_spec *option)
{
    return option->kind == OPTION_DURATION || option->kind == OPTION_LATENCY ||
           (option->setting && option->setting->kind == VALUE_DURATION);
}

/* A latency or a pause between messages, which nobody means in seconds. */
static bool is_usually_microseconds(const struct option_spec *option)
{
    return option->kind == OPTION_LATENCY || option->setting == SETTING_OF(recv_delay) ||
           option->setting == SETTING_OF(gap);
}

static void check_missing_unit(const char *value, char *warning)
{
    double seconds;

    if (parse_decimal(value, &seconds) && seconds >= 1)
        text_append(warning, ERROR_SIZE, "means %g second%s; for microseconds, write %gus", seconds,
                    seconds == 1 ? "" : "s", seconds);
}

static void check_decimal_comma(const char *value, char *warning)
{
    const size_t whole = strspn(value, DIGITS);

    if (!whole || value[whole] != ',')
        return;

    const char *fraction = value + whole + 1;

    if (strspn(fraction, DIGITS) && !strpbrk(fraction, ",."))
        text_append(warning, ERROR_SIZE, "is a list of two times; for one time, write %.*s.%.40s", (int)whole,
                    value, fraction);
}

static bool is_power_of_two(int64_t number)
{
    return !(number & (number - 1));
}

/* 64,128 is a list, and 65,536 is probably not: it is a round number, and its parts are not. */
static void check_thousands_comma(const char *value, char *warning)
{
    const size_t first = strspn(value, DIGITS);
    bool parts_are_powers = true;
    int64_t joined = 0, parts = 0;

    for (const char *part = value; first >= 1 && first <= 3 && parts < 4; part++) {
        const size_t length = strspn(part, DIGITS);
        int64_t number;

        if ((parts && length != 3) || !parse_count(phrase("%.*s", (int)length, part).text, &number))
            return;
        parts_are_powers &= is_power_of_two(number);
        joined = 1000 * joined + number;
        parts++;
        part += length;
        if (*part == ',')
            continue;
        if (!*part && parts > 1 && !parts_are_powers &&
            (joined % 256 == 0 || (joined < 100000 && joined % 500 == 0)))
            text_append(warning, ERROR_SIZE, "is a list of %" PRId64 " values; for one value, write %" PRId64,
                        parts, joined);
        return;
    }
}

static bool option_adds_up(const struct parsed_option *given)
{
    const enum option_kind kind = given->option.kind;

    return kind == OPTION_SUBNETS || kind == OPTION_FIGURES || kind == OPTION_TOLERANCES ||
           kind == OPTION_LATENCY;
}

/* The last wins, and whoever wrote both may have meant a sweep. */
void warn_of_repeated_options(const struct parsed_option *options, size_t count, const char *plan)
{
    for (const struct parsed_option *unused = options; unused < options + count; unused++) {
        const struct parsed_option *later = unused + 1;

        while (later < options + count && later->option.name != unused->option.name)
            later++;
        if (later == options + count || !unused->value || !later->value ||
            !strcmp(unused->value, later->value) || option_adds_up(later))
            continue;

        const char *advice = unused->option.kind == OPTION_SETTING ? "; a list with commas runs both" : "";

        if (plan)
            print_error("%s: line %d: %s is set again on line %d, so '%.40s' is not used%s", plan,
                        unused->line, unused->option.name, later->line, unused->value, advice);
        else
            print_error("--%s is given twice, so '%.40s' is not used%s", unused->option.name, unused->value,
                        advice);
    }
}

void warn_of_ambiguous_values(const struct arguments *arguments, const char *plan)
{
    for (size_t i = 0; i < option_count(arguments); i++) {
        const struct parsed_option *given = &parsed_options_of(arguments)[i];
        const struct option_spec *option = &given->option;
        char warning[ERROR_SIZE] = "";

        if (!given->value)
            continue;
        if (is_time(option) && is_usually_microseconds(option))
            check_missing_unit(given->value, warning);
        if (option->kind == OPTION_SETTING && is_time(option))
            check_decimal_comma(given->value, warning);
        else if (option->kind == OPTION_SETTING)
            check_thousands_comma(given->value, warning);
        if (*warning && plan)
            print_error("warning: %s: line %d: --%s %.80s %s", plan, given->line, option->name, given->value,
                        warning);
        else if (*warning)
            print_error("warning: --%s %.80s %s", option->name, given->value, warning);
    }
}
