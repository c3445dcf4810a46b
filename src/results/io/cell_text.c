#include "results/io/cell_text.h"

#include "util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_DIGITS = 40, MAX_GROUPS = 8 };

/* Runs of digits, and what stands before each: '.', ',' or ' ' for any mark that only ever groups. */
struct digit_groups {
    char digits[MAX_DIGITS + 1], before[MAX_GROUPS];
    int lengths[MAX_GROUPS];
    int count, digit_count;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t separator_length(const char *text)
{
    static const char *const separators[] = {".", ",", " ", "'", "\u00a0", "\u202f", "\u2019"};

    for (size_t i = 0; *text && i < COUNT_OF(separators); i++)
        if (!strncmp(text, separators[i], strlen(separators[i])))
            return strlen(separators[i]);
    return 0;
}

/* Returns what follows the groups. */
static const char *split(const char *text, struct digit_groups *groups)
{
    for (groups->count = 1;; groups->count++) {
        for (; is_digit(*text) && groups->digit_count < MAX_DIGITS; text++) {
            groups->digits[groups->digit_count++] = *text;
            groups->lengths[groups->count - 1]++;
        }
        const size_t length = separator_length(text);
        if (!length || !is_digit(text[length]) || groups->count == MAX_GROUPS)
            return text;
        groups->before[groups->count] = (char)(*text == '.' || *text == ',' ? *text : ' ');
        text += length;
    }
}

static bool are_thousands(const struct digit_groups *groups, int count)
{
    for (int i = 1; i < count; i++)
        if (groups->lengths[i] != 3 || groups->before[i] != groups->before[1])
            return false;
    return count == 1 || (groups->lengths[0] >= 1 && groups->lengths[0] <= 3 && groups->digits[0] != '0');
}

/* How many of the digits are decimals, or -1 if the separators make no sense. */
static int count_decimals(const struct digit_groups *groups, bool has_exponent, struct cell_number *number)
{
    const int last = groups->count - 1;
    const char mark = groups->before[last];

    if (!last)
        return 0;
    if (mark == ' ' || (last > 1 && mark == groups->before[1])) {
        if (mark != ' ')
            number->mark = other_mark(mark);
        return are_thousands(groups, groups->count) ? 0 : -1;
    }
    if (!has_exponent && are_thousands(groups, groups->count))
        number->doubtful = mark;
    else
        number->mark = mark;
    return are_thousands(groups, last) ? groups->lengths[last] : -1;
}

static bool read_word(const char *text, struct cell_number *number)
{
    static const char *const nothing[] = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", NULL};
    static const char *const switches[] = {"false", "true", "no", "yes", NULL};

    number->value = NAN;
    if (word_index(nothing, text) != UNSET)
        return true;
    const int64_t index = word_index(switches, text);
    number->value = (double)(index % 2);
    return index != UNSET;
}

static bool read_spelled(const char *text, struct cell_number *number)
{
    struct digit_groups groups = {0};
    const char *rest = split(text + (*text == '+'), &groups);
    const bool has_exponent =
        (*rest == 'e' || *rest == 'E') && is_digit(rest[1 + (rest[1] == '+' || rest[1] == '-')]);
    long exponent = 0;

    *number = (struct cell_number){0};
    if (!groups.digit_count)
        return read_word(text, number);
    if (has_exponent) {
        char *end;

        exponent = strtol(rest + 1, &end, 10);
        rest = end;
    }
    const int decimals = count_decimals(&groups, has_exponent, number);
    if (*rest || decimals < 0 || exponent < -99 || exponent > 99)
        return false;
    number->rounded = exponent > decimals;
    number->value = strtod(phrase("%se%ld", groups.digits, exponent - decimals).text, NULL);
    return true;
}

bool number_read(const char *text, struct cell_number *number)
{
    const size_t digits = strspn(text, "0123456789");

    if (!digits || text[digits])
        return read_spelled(text, number);
    *number = (struct cell_number){.value = strtod(text, NULL)};
    return true;
}

enum { DAY = 86400, SPREADSHEET_DAY_OF_1970 = 25569 };

static const char *const plain_days[] = {"%Y-%m-%d",     "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y",  "%d.%m.%y",
                                         "%d %b %Y",     "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y",
                                         "%a, %d %b %Y", "%Y%m%d",   NULL};
static const char *const days_first[] = {"%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", NULL};
static const char *const months_first[] = {"%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", NULL};

static const char *read_clock(const char *text, struct tm *date)
{
    static const char *const clocks[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", "%H%M%S"};

    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        struct tm tried = *date;
        const char *rest = strptime(text, clocks[i], &tried);

        if (rest) {
            *date = tried;
            return rest;
        }
    }
    return text;
}

static double with_time_of_day(const char *text, struct tm date)
{
    text = read_clock(text + strspn(text, "Tt, "), &date);
    if (*text == '.' || *text == ',')
        text += 1 + strspn(text + 1, "0123456789");
    text += strspn(text, " ");
    if (*text && strcmp(text, "z") != 0 && strcmp(text, "UTC") != 0 && strcmp(text, "GMT") != 0) {
        text = strptime(text, "%z", &date);
        if (!text || *text)
            return NAN;
    }
    const long ahead = date.tm_gmtoff;
    return (double)(timegm(&date) - ahead);
}

static double read_as(const char *const *formats, const char *text)
{
    for (; *formats; formats++) {
        struct tm date = {0};
        const char *rest = strptime(text, *formats, &date);
        const double seconds = rest && date.tm_year >= 70 ? with_time_of_day(rest, date) : NAN;

        if (!isnan(seconds))
            return seconds;
    }
    return NAN;
}

double date_read(const char *text, bool day_first)
{
    struct cell_number number;

    if (number_read(text, &number) && number.value > SPREADSHEET_DAY_OF_1970 && number.value < 1e5)
        return round((number.value - SPREADSHEET_DAY_OF_1970) * DAY);
    if (number_read(text, &number) && number.value > 1e9 && number.value < 1e10)
        return floor(number.value);
    const double seconds = read_as(plain_days, text);
    return isnan(seconds) ? read_as(day_first ? days_first : months_first, text) : seconds;
}
