#include "cmd/csv_read/figure.h"

#include "cmd/csv_read/date.h"
#include "util/units.h"

#include <math.h>
#include <string.h>

struct phrase show_value(enum unit unit, double value)
{
    if (isnan(value))
        return phrase("-");
    switch (unit) {
    case UNIT_SIZE:
        return show_bytes(value);
    case UNIT_TIME:
        return show_time(value);
    case UNIT_SECONDS:
        return phrase("%.6g s", value);
    case UNIT_GBIT:
        return phrase("%s Gbit/s", show_figure(value).text);
    case UNIT_RATE:
        return phrase("%s msg/s", show_amount(value).text);
    case UNIT_PERCENT:
        return phrase("%s%%", show_figure(value).text);
    case UNIT_NINES:
        return phrase("p%.7g", 100 - 100 * pow(10, -value));
    case UNIT_DATE:
        return show_date(value, "%Y-%m-%d %H:%M UTC");
    default:
        return value < 1e5 ? phrase("%.6g", value) : show_amount(value);
    }
}

static struct phrase without_zeros(struct phrase shown)
{
    char *point = strchr(shown.text, '.');

    if (point) {
        char *const rest = point + 1 + strspn(point + 1, "0123456789"), *end = rest;

        while (end[-1] == '0')
            end--;
        memmove(end - 1 == point ? point : end, rest, strlen(rest) + 1);
    }
    return shown;
}

struct phrase show_tick(enum unit unit, double value)
{
    if (unit == UNIT_NINES)
        return show_value(unit, value);
    if (value == 0)
        return phrase("0");
    if (unit == UNIT_SIZE && value < 0x1p62)
        return show_size(llround(value));
    if (unit == UNIT_GBIT)
        return phrase("%.*g", value < 1000 ? 3 : 5, value);
    return without_zeros(unit == UNIT_RATE ? show_amount(value) : show_value(unit, value));
}

enum figure rate_figure(const struct point *point)
{
    return test_of(point)->is_about_bandwidth && point->size != 0 ? FIGURE_GBIT : FIGURE_RATE;
}

struct phrase show_change(double percent)
{
    return isfinite(percent) ? phrase("%+.1f%%", percent) : phrase("-");
}

bool is_error_counter(enum figure figure)
{
    const size_t offset = figures[figure].offset, counters = offsetof(struct row, counters);

    return figure == FIGURE_LOST || (offset >= counters && offset < counters + sizeof(struct counters));
}
