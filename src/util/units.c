#include "util/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

struct unit {
    const char *suffix;
    int64_t factor;
};

static const struct unit size_units[] = {
    {"", 1},      {"b", 1},        {"k", KIB},       {"kb", KIB},       {"kib", KIB},
    {"m", MIB},   {"mb", MIB},     {"mib", MIB},     {"g", GIB},        {"gb", GIB},
    {"gib", GIB}, {"t", KIB *GIB}, {"tb", KIB *GIB}, {"tib", KIB *GIB}, {NULL, 0},
};
static const struct unit count_units[] = {{"", 1}, {"k", 1000}, {"m", 1000000}, {"g", 1000000000}, {NULL, 0}};
static const struct unit rate_units[] = {
    {"", RATE_UNIT},   {"k", RATE_UNIT * 1000},   {"m", RATE_UNIT * 1000000},
    {"/s", RATE_UNIT}, {"k/s", RATE_UNIT * 1000}, {"m/s", RATE_UNIT * 1000000},
    {NULL, 0},
};
static const struct unit duration_units[] = {
    {"", SECOND},
    {"ns", 1},
    {"us", MICROSECOND},
    {"\xc2\xb5s", MICROSECOND},
    {"ms", MILLISECOND},
    {"s", SECOND},
    {"m", 60 * SECOND},
    {"min", 60 * SECOND},
    {"h", 3600 * SECOND},
    {"d", 86400 * SECOND},
    {NULL, 0},
};

static bool starts_a_number(const char *text)
{
    return isdigit((unsigned char)text[*text == '.']);
}

static bool parse_with(const struct unit *units, const char *text, int64_t *value)
{
    char *suffix;

    if (!starts_a_number(text))
        return false;
    const long double number = strtold(text, &suffix);
    while (*suffix == ' ')
        suffix++;
    while (units->suffix && strcasecmp(units->suffix, suffix) != 0)
        units++;
    const long double exact = number * (long double)units->factor;
    if (!units->suffix || exact > 0x1p62L || fabsl(exact - roundl(exact)) > fminl(1e-3L, exact / 2))
        return false;
    *value = llroundl(exact);
    return true;
}

bool parse_size(const char *text, int64_t *bytes)
{
    return parse_with(size_units, text, bytes);
}

bool parse_count(const char *text, int64_t *count)
{
    return parse_with(count_units, text, count);
}

bool parse_duration(const char *text, int64_t *ns)
{
    return parse_with(duration_units, text, ns);
}

bool parse_rate(const char *text, int64_t *thousandths)
{
    return parse_with(rate_units, text, thousandths);
}

bool parse_decimal(const char *text, double *value)
{
    char *end;

    *value = strtod(text, &end);
    return starts_a_number(text) && !*end && isfinite(*value);
}

struct phrase show_size(int64_t bytes)
{
    static const char *const suffixes[] = {"", "k", "M", "G", "T"};
    size_t i = 0;

    for (; bytes && bytes % KIB == 0 && i + 1 < COUNT_OF(suffixes); i++)
        bytes /= KIB;
    return phrase("%" PRId64 "%s", bytes, suffixes[i]);
}

static const struct unit *time_unit(double ns)
{
    static const struct unit units[] = {{"s", SECOND}, {"ms", MILLISECOND}, {"us", MICROSECOND}, {"ns", 1}};
    const struct unit *unit = units;

    while (unit->factor > 1 && ns < (double)unit->factor)
        unit++;
    return unit;
}

struct phrase show_duration(int64_t ns)
{
    const struct unit *unit = time_unit((double)ns);

    return ns ? phrase("%.15g%s", (double)ns / (double)unit->factor, unit->suffix) : phrase("0");
}

struct phrase show_figure(double value)
{
    int decimals = 0;

    for (double size = fabs(value); size > 0 && size < 99.95 && decimals < 9; size *= 10)
        decimals++;
    return phrase("%.*f", decimals, value);
}

struct phrase show_time(double ns)
{
    const struct unit *unit = time_unit(ns * 1.0005);

    return phrase("%s %s", show_figure(ns / (double)unit->factor).text, unit->suffix);
}

struct phrase show_bytes(double bytes)
{
    static const char *const suffixes[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    size_t i = 0;

    for (; bytes >= 1024 && i + 1 < COUNT_OF(suffixes); i++)
        bytes /= 1024;
    return phrase("%.4g %s", bytes, suffixes[i]);
}

struct phrase show_amount(double amount)
{
    static const char *const suffixes[] = {"", "k", "M", "G", "T"};
    size_t i = 0;

    for (; amount >= 999.5 && i + 1 < COUNT_OF(suffixes); i++)
        amount /= 1000;
    return phrase("%s%s", show_figure(amount).text, suffixes[i]);
}

struct phrase show_wait(double ns)
{
    const int64_t seconds = llround(ceil(fmin(ns / SECOND, 1e15)));

    if (seconds < 100)
        return phrase("%" PRId64 " s", seconds);
    return seconds < 3600 ? phrase("%" PRId64 " min %" PRId64 " s", seconds / 60, seconds % 60)
                          : phrase("%" PRId64 " h %" PRId64 " min", seconds / 3600, seconds / 60 % 60);
}
