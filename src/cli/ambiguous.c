#include "cli/ambiguous.h"

#include "util/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_time(const struct option_spec *option)
{
    return option->kind == OPTION_DURATION || (option->setting && option->setting->kind == VALUE_DURATION);
}

/* A latency or a pause between messages, which nobody means in seconds. */
static bool is_usually_microseconds(const struct option_spec *option)
{
    return option->offset == offsetof(struct options, test.thresholds.max_p50) ||
           option->offset == offsetof(struct options, test.thresholds.max_p99) ||
           option->setting == SETTING_OF(recv_delay) || option->setting == SETTING_OF(gap);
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
