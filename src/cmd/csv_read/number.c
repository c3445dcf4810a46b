#include "cmd/csv_read/number.h"

#include "util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 40, MAX_GROUPS = 8, EXACT_DIGITS = 15 };

/* Runs of digits, and what stands before each: '.', ',' or ' ' for any mark that only ever groups. */
struct digit_groups {
    char digits[MAX_DIGITS + 1], before[MAX_GROUPS];
    int lengths[MAX_GROUPS];
    int count, digit_count;
    uint64_t whole;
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
            groups->whole = groups->whole * 10 + (uint64_t)(*text - '0');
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

static double scaled(const struct digit_groups *groups, long exponent)
{
    static const double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};

    /* One division of exact numbers rounds as strtod does, in a tenth of its time. */
    if (groups->digit_count <= EXACT_DIGITS && exponent <= 0 && (size_t)-exponent < COUNT_OF(tens))
        return (double)groups->whole / tens[-exponent];
    return strtod(phrase("%se%ld", groups->digits, exponent).text, NULL);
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
    number->value = scaled(&groups, exponent - decimals);
    return true;
}

bool number_read(const char *text, struct cell_number *number)
{
    int64_t whole = 0;
    int length = 0;

    /* Most cells are a few digits. */
    for (; length < EXACT_DIGITS && is_digit(text[length]); length++)
        whole = whole * 10 + (text[length] - '0');
    *number = (struct cell_number){.value = (double)whole};
    return (length && !text[length]) || read_spelled(text, number);
}
